"""`evaluate`: the error rates of one or more models on the same labelled photos."""

from collections.abc import Sequence
from dataclasses import replace

from faceverify.errors import FaceVerifyError
from faceverify.evaluation import protocols
from faceverify.evaluation.metrics import Evaluation, check_measurable, gains, measure
from faceverify.evaluation.report import Measured, check_report_output, write_report
from faceverify.evaluation.scores import score_photos
from faceverify.faces.choice import FaceChoice
from faceverify.faces.pipeline import Pipeline, shared_pipeline
from faceverify.system.files import StrPath
from faceverify.system.workers import Progress, no_progress


def evaluate(
    folder: StrPath | None = None,
    *,
    pairs: StrPath | None = None,
    pipelines: Sequence[Pipeline] = (),
    rates: Sequence[float] = (1e-2, 1e-3, 1e-4),
    report: StrPath | None = None,
    face: FaceChoice = "center",
    progress: Progress = no_progress,
) -> list[Evaluation]:
    """Measure on every pair in a folder with one subfolder a person, or on the pairs in a list.

    The result has an item for each pipeline, by default the shipped one. All but the first hold their `gains` over it.
    """
    if report is not None:
        check_report_output(report)
    if pairs is not None:
        protocol = protocols.from_list(pairs, folder)
    elif folder is not None:
        protocol = protocols.from_folders(folder)
    else:
        raise FaceVerifyError("give a folder with one subfolder a person, or a list of pairs")
    check_measurable(protocol, rates)
    measured: list[Measured] = []
    for pipeline in pipelines or [shared_pipeline()]:
        scores = score_photos(protocol, pipeline, face, progress)
        evaluation = measure(scores, pipeline.model.calibration.bare_pair(), rates)
        if measured:
            evaluation = replace(evaluation, gains=gains(measured[0].scores, scores, rates))
        measured.append(Measured(evaluation, scores, pipeline))
    if report is not None:
        write_report(report, measured, face)
    return [one.evaluation for one in measured]
