"""`evaluate`: a model's error rates on labelled photos."""

from collections.abc import Sequence

from faceverify.errors import FaceVerifyError
from faceverify.evaluation import protocols
from faceverify.evaluation.metrics import Evaluation, measure
from faceverify.evaluation.report import write_report
from faceverify.evaluation.scores import score_sights
from faceverify.faces.choice import FaceChoice
from faceverify.faces.pipeline import Pipeline
from faceverify.system.files import StrPath
from faceverify.system.workers import Progress, no_progress


def evaluate(
    folder: StrPath | None = None,
    *,
    pairs: StrPath | None = None,
    rates: Sequence[float] = (1e-2, 1e-3, 1e-4),
    report: StrPath | None = None,
    face: FaceChoice = "center",
    model: StrPath | None = None,
    detector: StrPath | None = None,
    workers: int | None = None,
    progress: Progress = no_progress,
) -> Evaluation:
    """Measure on every pair in a folder with one subfolder a person, or on the pairs in a list."""
    if pairs is not None:
        protocol = protocols.from_list(pairs, folder)
    elif folder is not None:
        protocol = protocols.from_folders(folder)
    else:
        raise FaceVerifyError("give a folder with one subfolder a person, or a list of pairs")
    pipeline = Pipeline(model, detector)
    scores = score_sights(protocol, pipeline.see_each(protocol.photos, face, workers, progress))
    evaluation = measure(scores, pipeline.model.calibration.one_to_one(), rates)
    if report is not None:
        write_report(report, evaluation, scores, pipeline, face)
    return evaluation
