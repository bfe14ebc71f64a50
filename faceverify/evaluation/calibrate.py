"""`calibrate`: thresholds from labelled photos, for one of our models or for anyone's ONNX file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from faceverify.errors import FaceVerifyError, PhotoError
from faceverify.evaluation.protocols import all_pairs
from faceverify.evaluation.scores import score_embeddings
from faceverify.faces.detect import Detector
from faceverify.faces.finder import find_faces
from faceverify.faces.pipeline import load_detector, load_model
from faceverify.models.calibration import DEFAULT_FAR, Calibration, fit_calibration
from faceverify.models.embedder import Embedder
from faceverify.models.foreign import fit_embedder, self_contained
from faceverify.models.model import NETWORK_FILE, write_model
from faceverify.system.files import StrPath, labelled_photos
from faceverify.system.workers import Progress, chunks, no_progress, ordered_map


@dataclass(frozen=True)
class LabelledFaces:
    photos: list[str]
    people: np.ndarray
    crops_rgb: list[np.ndarray]


def labelled_faces(
    labelled: Sequence[tuple[str, str]],
    detector: Detector,
    workers: int | None = None,
    progress: Progress = no_progress,
) -> LabelledFaces:
    """The central face of each (label, path), where it can be judged."""

    def crop_of(photo: tuple[str, str]) -> np.ndarray | None:
        try:
            found = find_faces(detector, photo[1], "center")
        except PhotoError:
            return None
        return found.crops_rgb[0] if found.faces and not found.faces[0].problem else None

    kept = []
    for done, (photo, crop) in enumerate(zip(labelled, ordered_map(crop_of, labelled, workers), strict=True), 1):
        progress(done, len(labelled))
        if crop is not None:
            kept.append((*photo, crop))
    if not kept:
        raise FaceVerifyError("none of the photos has a usable face; check their paths")
    labels, photos, crops = zip(*kept, strict=True)
    return LabelledFaces(list(photos), np.unique(labels, return_inverse=True)[1], list(crops))


def calibration_of(
    embed: Embedder, faces: LabelledFaces, far: float, workers: int | None = None, headroom: float = 1.0
) -> Calibration:
    unit_embeddings = np.concatenate(list(ordered_map(embed, chunks(faces.crops_rgb, 64), workers)))
    scores = score_embeddings(all_pairs(faces.photos, faces.people), unit_embeddings, np.ones(len(faces.photos), bool))
    same, people = scores.protocol.same, int(faces.people.max()) + 1
    return fit_calibration(scores.similarity[same], scores.similarity[~same], people, len(faces.photos), far, headroom)


def calibrate(
    folder: StrPath,
    out: StrPath,
    *,
    far: float = DEFAULT_FAR,
    onnx: StrPath | None = None,
    model: StrPath | None = None,
    detector: StrPath | None = None,
    workers: int | None = None,
    progress: Progress = no_progress,
) -> Calibration:
    """Write a model folder whose thresholds come from these people, unless they are too few to support `far`."""
    if onnx is not None and model is not None:
        raise FaceVerifyError("give either a model folder or an ONNX file to calibrate")
    faces = labelled_faces(labelled_photos(folder), load_detector(detector), workers, progress)
    if onnx is None:
        loaded = load_model(model)
        embed, network, about = loaded.embed, loaded.onnx_path.read_bytes(), loaded.card
    else:
        embed, network = fit_embedder(onnx, faces.crops_rgb, faces.people), self_contained(onnx)
        about = {"name": Path(onnx).stem, "licence": f"That of {Path(onnx).name}", "training": []}
    calibration = calibration_of(embed, faces, far, workers)
    existing = Path(out, NETWORK_FILE)
    if existing.exists() and existing.read_bytes() != network:
        raise FaceVerifyError(f"{out}: holds another model, which a gallery may need; choose another --out")
    write_model(Path(out), network, embed.preprocessing, calibration, about)
    return calibration
