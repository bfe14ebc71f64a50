"""`calibrate`: thresholds from labelled photos, for one of our models or for anyone's ONNX file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from faceverify.errors import FaceVerifyError
from faceverify.evaluation.protocols import all_pairs
from faceverify.evaluation.scores import score_embeddings, usable_subjects
from faceverify.faces.pipeline import Pipeline, shared_pipeline
from faceverify.media.folders import labelled_photos
from faceverify.models.calibration import DEFAULT_FAR, Calibration, fit_calibration
from faceverify.models.embedder import Crops
from faceverify.models.foreign import fit_embedder, self_contained
from faceverify.models.model import check_same_network, write_model
from faceverify.system.files import StrPath
from faceverify.system.workers import Progress, chunks, no_progress, ordered_map

Embed = Callable[[Crops], np.ndarray]


@dataclass(frozen=True)
class LabelledFaces:
    photos: list[str]
    people: np.ndarray
    crops_rgb: list[np.ndarray]
    qualities: np.ndarray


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
    embed: Embed, faces: LabelledFaces, far: float, workers: int | None = None, headroom: float = 1.0
) -> Calibration:
    scores = score_embeddings(all_pairs(faces.photos, faces.people), embeddings_of(embed, faces.crops_rgb, workers))
    same, people = scores.protocol.same, int(faces.people.max()) + 1
    return fit_calibration(scores.score[same], scores.score[~same], people, len(faces.photos), far, headroom)


def calibrate(
    folder: StrPath,
    out: StrPath,
    *,
    pipeline: Pipeline | None = None,
    far: float = DEFAULT_FAR,
    onnx: StrPath | None = None,
    progress: Progress = no_progress,
) -> Calibration:
    """Write a model folder whose thresholds come from these people, unless they are too few to support `far`.

    The network is the pipeline's, or else the `onnx` file.
    """
    pipeline = pipeline or shared_pipeline()
    if onnx is not None and pipeline.settings["model"] is not None:
        raise FaceVerifyError("give either a model folder or an ONNX file to calibrate")
    model = pipeline.model
    network = model.card.network if onnx is None else self_contained(onnx)
    check_same_network(Path(out), network)
    faces = labelled_faces(labelled_photos(folder), pipeline, progress)
    if onnx is None:
        embedder, cohort, about = model.load(), model.cohort, model.card.fields
    else:
        embedder, cohort = fit_embedder(onnx, faces.crops_rgb, faces.people), None
        about = {"name": Path(onnx).stem, "licence": f"That of {Path(onnx).name}", "training": []}
    calibration = calibration_of(model.embed if onnx is None else embedder, faces, far, pipeline.workers)
    write_model(Path(out), network, embedder.preprocessing, calibration, about, cohort)
    return calibration
