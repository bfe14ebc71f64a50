"""From a photo to its aligned faces, decoding no more pixels than they need."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from faceverify import limits
from faceverify.errors import PhotoError
from faceverify.faces import quality
from faceverify.faces.align import CROP_SIDE, similarity_to_template, warp
from faceverify.faces.choice import FaceChoice, choose_face
from faceverify.faces.detect import LONG_SIDE, Detector
from faceverify.faces.detections import BOX, LANDMARKS, SCORE, heights, into_cutout, out_of_cutout
from faceverify.photos import PhotoSource, photo_label, read_photo
from faceverify.pixels import Cutout, Photo

Box = tuple[float, float, float, float]
Wanted = FaceChoice | Literal["all"]

# Faces' heights in pixels.
_ENOUGH_FACE = 56  # as decoded; smaller faces cost true accepts (benchmarks/poor_faces.py)
_AMPLE_FACE = 112  # as cut out; the aligned frame has no use for more
_WELL_SEEN_FACE = 48  # as searched; below it, landmarks are taken again from a close-up
_LEAST_FACE_TO_REFINE = 20
_CROWD, _CROWD_FACE = 4, 30  # as searched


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
    # Twice the size adds a tenth to the decoding, and spares most photos with small faces a second decoding.
    photo = read_photo(source, 2 * LONG_SIDE if wanted == "all" else LONG_SIDE)
    side = max(photo.width, photo.height)
    view_side = detector.view_side(side)
    rows = _detections(detector, photo, view_side)
    crowd_side = detector.view_side(side, 2 * LONG_SIDE)
    if crowd_side > view_side and np.sum(heights(rows) * view_side / side < _CROWD_FACE) >= _CROWD:
        # Where several faces are barely large enough to be found, others are not.
        photo, view_side = _with_scale(source, photo, max(crowd_side / side, _needed_scale(rows))), crowd_side
        rows = _detections(detector, photo, view_side)
    if len(rows) > limits.FACES_IN_PHOTO:
        raise PhotoError(photo_label(source), f"more faces than the limit of {limits.FACES_IN_PHOTO}; crop it")

    reason = None
    if wanted != "all":
        chosen = choose_face(_inside(rows, photo), photo.width, photo.height, wanted)
        rows, reason = (rows[:0], chosen) if isinstance(chosen, str) else (rows[chosen : chosen + 1], None)
    photo = _with_scale(source, photo, _needed_scale(rows))
    faces, crops = [], []
    for row, box, height in zip(rows, _inside(rows, photo), heights(rows).tolist(), strict=True):
        near = _surroundings(photo, row)
        there = into_cutout(near, row)
        if height * view_side / side < _WELL_SEEN_FACE and height > _LEAST_FACE_TO_REFINE:
            there = detector.look_closer(near.rgb, there)
            row = out_of_cutout(near, there)
        turn, shift = similarity_to_template(there[LANDMARKS])
        crops.append(warp(near.rgb, turn, shift, CROP_SIDE))
        faces.append(_face(box, row, quality.problem(crops[-1], CROP_SIDE / abs(turn) / near.scale)))
    return Found(photo.width, photo.height, photo.orientation, faces, crops, reason)


def _detections(detector: Detector, photo: Photo, view_side: int) -> np.ndarray:
    whole = photo.overview(view_side)
    return out_of_cutout(whole, detector.find(whole.rgb, view_side))


def _surroundings(photo: Photo, row: np.ndarray) -> Cutout:
    x1, y1, x2, y2 = row[BOX].tolist()
    size = max(x2 - x1, y2 - y1, 1)
    margin = 0.75 * size
    return photo.cutout((x1 - margin, y1 - margin, x2 + margin, y2 + margin), _AMPLE_FACE / size)


def _inside(rows: np.ndarray, photo: Photo) -> np.ndarray:
    return np.minimum(np.maximum(rows[:, BOX], 0), (photo.width, photo.height) * 2)


def _needed_scale(rows: np.ndarray) -> float:
    return min(1.0, _ENOUGH_FACE / max(1.0, float(heights(rows).min(initial=np.inf))))


def _with_scale(source: PhotoSource, photo: Photo, scale: float) -> Photo:
    return photo if scale <= photo.scale else read_photo(source, scale * max(photo.width, photo.height))


def _face(box: np.ndarray, row: np.ndarray, problem: str | None) -> Face:
    (x1, y1, x2, y2), points = box.round(1).tolist(), row[LANDMARKS].round(1).tolist()
    return Face(
        (x1, y1, x2, y2), tuple(zip(points[::2], points[1::2], strict=True)), round(row.item(SCORE), 3), problem
    )
