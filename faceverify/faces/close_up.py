"""The second look at one place in a photo: the detector again from close by, the aligned crop, and the face check."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from faceverify.faces.align import similarity_to_template, warp
from faceverify.faces.check import Chances, FaceCheck
from faceverify.faces.detections import Detections
from faceverify.faces.detector import Detector
from faceverify.media.pixels import Cutout, Photo
from faceverify.models.embedder import CROP_SIDE

_CLOSE_UP, _CLOSE_UP_FACE = 96, 68
_MARGIN = 0.6  # of a box's longer side
# Faces' heights in pixels.
_ENOUGH_FACE = 56  # as decoded; smaller faces cost true accepts (benchmarks/poor_faces.py)
_AMPLE_FACE = 160  # as cut out; above the aligned frame's size, so that the last shrinking is the smooth one


class Crop(NamedTuple):
    rgb: np.ndarray
    frame: float  # its side in the full-size photo's pixels
    chances: Chances


@dataclass(frozen=True, slots=True)
class CheckedDetections(Detections):
    """Detections with the crops that the check passed, so aligning them in the same `photo` is free."""

    crops: Sequence[Crop]
    photo: Photo

    def __getitem__(self, which: int | np.integer | slice | np.ndarray) -> "CheckedDetections":
        rows = np.atleast_1d(np.arange(len(self))[which])
        return CheckedDetections(self.points_xy[rows], self.scores[rows], [self.crops[row] for row in rows], self.photo)


def crops_of(check: FaceCheck, photo: Photo, faces: Detections) -> Sequence[Crop]:
    if isinstance(faces, CheckedDetections) and faces.photo is photo:
        return faces.crops
    photo = photo.with_scale(scale_for(float(faces.heights.min(initial=np.inf))))
    return [cropped(check, surroundings(photo, face.boxes_xyxy[0]), face) for face in faces]


def scale_for(face_height: float) -> float:
    """The least scale of decoding that leaves a face of this height enough pixels."""
    return _ENOUGH_FACE / max(_ENOUGH_FACE, face_height)


def _around(box_xyxy: np.ndarray) -> tuple[float, ...]:
    """The box with enough of a margin for any close-up or crop of its face."""
    x1, y1, x2, y2 = box_xyxy.tolist()
    margin = _MARGIN * max(x2 - x1, y2 - y1, 1)
    return x1 - margin, y1 - margin, x2 + margin, y2 + margin


def surroundings(photo: Photo, box_xyxy: np.ndarray) -> Cutout:
    x1, y1, x2, y2 = box_xyxy.tolist()
    return photo.cutout(_around(box_xyxy), _AMPLE_FACE / max(x2 - x1, y2 - y1, 1))


def only_surroundings(photo: Photo, box_xyxy: np.ndarray) -> Cutout:
    """`surroundings`, trimmed to the margin around the box. For a small photo, that function gives the whole photo."""
    near = surroundings(photo, box_xyxy)
    corners, size = np.reshape(_around(box_xyxy), (2, 2)) * near.scale - near.corner_xy, np.array(near.rgb.shape[1::-1])
    first = np.clip(corners[0] - 1, 0, size - 1).astype(int)
    (left, top), (right, bottom) = first, np.clip(corners[1] + 1, first + 1, size).astype(int)
    return Cutout(near.rgb[top:bottom, left:right], near.scale, (near.corner_xy[0] + left, near.corner_xy[1] + top))


def cropped(check: FaceCheck, near: Cutout, face: Detections) -> Crop:
    turn, shift = similarity_to_template(face.into(near).landmarks_xy)
    rgb = warp(near.rgb, turn, shift, CROP_SIDE)
    return Crop(rgb, CROP_SIDE / abs(turn) / near.scale, check.chances(rgb))


def seen_closely(detector: Detector, near: Cutout, face: Detections) -> Detections:
    """The face as the detector sees it upright and large, or nothing. One seen small has rough landmarks."""
    there = face.into(near)
    turn, _ = similarity_to_template(there.landmarks_xy)
    turn *= _CLOSE_UP_FACE / (abs(turn) * max(there.longer_sides[0], 1))
    shift = _CLOSE_UP * (0.5 + 0.5j) - turn * complex(*there.centres_xy[0])
    found = detector.candidates(warp(near.rgb, turn, shift, _CLOSE_UP))
    central = abs(found.centres_xy - _CLOSE_UP / 2).max(axis=1) < _CLOSE_UP_FACE / 4
    found = found[central & (found.longer_sides > _CLOSE_UP_FACE / 2)].suppressed(0, most=1)
    if not len(found):
        return found
    points = (found.points_xy[0] @ (1, 1j) - shift) / turn
    # The box stays upright in the photo: it takes the close-up's centre and size, and keeps its shape.
    half = complex(*(there.points_xy[0, 1] - there.points_xy[0, 0])) * found.longer_sides[0] / _CLOSE_UP_FACE / 2
    points[:2] = (points[0] + points[1]) / 2 + np.array([-half, half])
    return Detections(points.view(float).reshape(1, 7, 2), found.scores).out_of(near)
