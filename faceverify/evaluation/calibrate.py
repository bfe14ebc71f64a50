"""`calibrate`: thresholds from labelled photos, for one of our models or for anyone's ONNX file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from faceverify.errors import FaceVerifyError
from faceverify.evaluation.cohort import few_of_each, fit_cohort
from faceverify.evaluation.protocols import all_pairs
from faceverify.evaluation.scores import score_embeddings, usable_subjects
from faceverify.faces.pipeline import Pipeline, shared_pipeline
from faceverify.media.folders import labelled_photos, photos_under
from faceverify.models.calibration import DEFAULT_FAR, Calibration, fit_calibration, fit_different_below
from faceverify.models.cohort import Cohort
from faceverify.models.embedder import Crops, unit_length
from faceverify.models.foreign import fit_embedder, picture_session, self_contained
from faceverify.models.model import check_same_model, check_same_network, write_model
from faceverify.system.files import StrPath
from faceverify.system.workers import Progress, chunks, no_progress, ordered_map

Embed = Callable[[Crops], np.ndarray]

_MOST_COHORT_PHOTOS = 30_000


@dataclass(frozen=True)
class LabelledFaces:
    photos: list[str]
    people: np.ndarray
    crops_rgb: list[np.ndarray]
    qualities: np.ndarray

    def only(self, rows: np.ndarray) -> "LabelledFaces":
        photos, crops = [self.photos[row] for row in rows], [self.crops_rgb[row] for row in rows]
        return LabelledFaces(photos, np.unique(self.people[rows], return_inverse=True)[1], crops, self.qualities[rows])


def labelled_faces(
    labelled: Sequence[tuple[str, str]], pipeline: Pipeline, progress: Progress = no_progress
) -> LabelledFaces:
    """The central face of each (label, path), where it can be judged."""
    found = pipeline.find_faces_in_each([path for _, path in labelled], "center", progress=progress)
    kept = [(*labelled[row], photo.crops_rgb[0], photo.faces[0].quality) for row, photo in usable_subjects(found)]
    labels, photos, crops, qualities = zip(*kept, strict=True)
    return LabelledFaces(list(photos), np.unique(labels, return_inverse=True)[1], list(crops), np.array(qualities))


def embeddings_of(embed: Embed, crops_rgb: Crops, workers: int | None = None) -> np.ndarray:
    return np.concatenate(list(ordered_map(embed, chunks(list(crops_rgb), 64), workers)))


def calibration_of(
    embed: Embed,
    faces: LabelledFaces,
    far: float,
    workers: int | None = None,
    headroom: float = 1.0,
    least: float = 0.0,
) -> Calibration:
    """A calibration from all pairs of these faces. `headroom` and `least` are as in `fit_calibration`."""
    pairs = all_pairs(faces.photos, faces.people)
    scores = score_embeddings(pairs, embeddings_of(embed, faces.crops_rgb, workers))
    true, people = scores.score[pairs.same], int(faces.people.max()) + 1
    calibration = fit_calibration(true, scores.score[~pairs.same], people, len(faces.photos), far, headroom, least)
    pair_qualities = faces.qualities[pairs.first[pairs.same]] * faces.qualities[pairs.second[pairs.same]]
    return replace(calibration, different_below=fit_different_below(true, pair_qualities))


def calibrate(
    folder: StrPath,
    out: StrPath,
    *,
    pipeline: Pipeline | None = None,
    far: float = DEFAULT_FAR,
    onnx: StrPath | None = None,
    cohort: StrPath | None = None,
    progress: Progress = no_progress,
) -> Calibration:
    """Write a model folder whose thresholds come from these people, unless they are too few to support `far`.

    The network is the pipeline's, or else the `onnx` file. `cohort` is a folder of many other people's photos, which
    makes the threshold follow each pair; without it a model keeps its own cohort, and so its fingerprint.
    """
    pipeline = pipeline or shared_pipeline()
    if onnx is not None and pipeline.settings.model is not None:
        raise FaceVerifyError("give either a model folder or an ONNX file to calibrate")
    model = pipeline.model
    network = model.card.network if onnx is None else self_contained(onnx)
    session = None if onnx is None else picture_session(onnx, network, pipeline.settings.provider)
    check_same_network(Path(out), network)
    if cohort is not None and model.folder == Path(out).resolve():
        raise FaceVerifyError(
            f"{out}: a new cohort makes a new model, and a gallery may need this one; choose another --out"
        )
    strangers = None if cohort is None else _cohort_photos(cohort)
    faces = labelled_faces(labelled_photos(folder), pipeline, progress)
    if onnx is None or session is None:
        embedder, fitted, about = model.load(), model.cohort, model.card.fields
    else:
        embedder, fitted = fit_embedder(onnx, session, faces.crops_rgb, faces.people), None
        about = {"name": Path(onnx).stem, "licence": f"That of {Path(onnx).name}", "training": []}
    if strangers is not None:
        others = labelled_faces(strangers, pipeline, progress)
        fitted = fit_cohort(embeddings_of(embedder.outputs, others.crops_rgb, pipeline.workers), others.people)
    check_same_model(Path(out), network, embedder.preprocessing, fitted)
    calibration = calibration_of(with_cohort(embedder.outputs, fitted), faces, far, pipeline.workers)
    write_model(Path(out), network, embedder.preprocessing, calibration, about, fitted)
    return calibration


def with_cohort(outputs: Embed, cohort: Cohort | None) -> Embed:
    return lambda crops_rgb: (cohort or unit_length)(outputs(crops_rgb))


def _cohort_photos(folder: StrPath) -> list[tuple[str, str]]:
    """A label and a path for each photo. A subfolder is one person, and so is each photo outside any."""
    photos = [(Path(path).relative_to(folder).parts[0], path) for path in photos_under(folder)]
    if not photos:
        raise FaceVerifyError(f"{folder}: no photos for the cohort; check the path")
    rows = few_of_each(np.array([label for label, _ in photos]))
    return [photos[row] for row in rows[:: 1 + len(rows) // _MOST_COHORT_PHOTOS]]
