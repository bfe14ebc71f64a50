"""From a photo to its aligned faces, decoding no more pixels than they need."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from faceverify import limits
from faceverify.errors import PhotoError
from faceverify.faces import quality
from faceverify.faces.align import CROP_SIDE, similarity_to_template, warp
from faceverify.faces.choice import FaceChoice, choose_face
from faceverify.faces.detect import BOX, LANDMARKS, LONG_SIDE, SCORE, Detector
from faceverify.photos import Photo, PhotoSource, photo_label, read_photo

Box = tuple[float, float, float, float]
Wanted = FaceChoice | Literal["all"]

_ENOUGH_FRAME_PIXELS = 56


@dataclass(frozen=True)
class Face:
    """In the upright photo's pixels. `problem` says why the face cannot be judged, if so."""

    box: Box
    landmarks: tuple[tuple[float, float], ...]
    score: float
    problem: str | None


@dataclass(frozen=True)
class Found:
    """A photo's wanted faces with their crops; when there are none, `reason` says why."""

    width: int
    height: int
    orientation: int
    faces: list[Face]
    crops_rgb: list[np.ndarray]
    reason: str | None


def find_faces(detector: Detector, source: PhotoSource, wanted: Wanted = "all") -> Found:
    photo = read_photo(source, LONG_SIDE)
    rows = detector.find(photo.rgb, photo.scale).astype(float)
    if len(rows) > limits.FACES_IN_PHOTO:
        raise PhotoError(
            photo_label(source), f"more faces than the limit of {limits.FACES_IN_PHOTO}; crop it"
        )
    rows[:, :SCORE] /= photo.scale
    rows[:, BOX] = np.minimum(np.maximum(rows[:, BOX], 0), (photo.width, photo.height) * 2)
    reason = None
    if wanted != "all":
        chosen = choose_face(rows[:, BOX], photo.width, photo.height, wanted)
        rows, reason = (rows[:0], chosen) if isinstance(chosen, str) else (rows[chosen : chosen + 1], None)

    fits = [similarity_to_template(row[LANDMARKS]) for row in rows]
    needed_scale = min(1, max((_ENOUGH_FRAME_PIXELS * abs(turn) / CROP_SIDE for turn, _ in fits), default=0))
    if needed_scale > photo.scale:
        photo = read_photo(source, needed_scale * max(photo.width, photo.height))
    crops = [_crop(photo, turn, shift) for turn, shift in fits]
    faces = [
        _face(row, quality.problem(crop, CROP_SIDE / abs(turn)))
        for row, crop, (turn, _) in zip(rows, crops, fits, strict=True)
    ]
    return Found(photo.width, photo.height, photo.orientation, faces, crops, reason)


def _crop(photo: Photo, turn: complex, shift: complex) -> np.ndarray:
    return warp(photo.rgb, turn / photo.scale, shift, CROP_SIDE)


def _face(row: np.ndarray, problem: str | None) -> Face:
    x1, y1, x2, y2, *points = row[:SCORE].round(1).tolist()
    return Face(
        (x1, y1, x2, y2),
        tuple(zip(points[::2], points[1::2], strict=True)),
        round(row.item(SCORE), 3),
        problem,
    )
