"""Searching a whole photo for faces: at which sizes, turns and places to run the detector."""

from collections.abc import Sequence

import cv2
import numpy as np

from faceverify.faces.align import similarity_to_template, warp
from faceverify.faces.detections import Detections, overlaps
from faceverify.faces.detector import Detector
from faceverify.faces.results import Box
from faceverify.media.pixels import Cutout, Photo

LONG_SIDE = 640
SMALLEST_FACE = 60

_SURE_SCORE = 0.8
_SMALLEST_VIEW = 128
_TURNED_VIEW = 320
_CLOSE_UP, _CLOSE_UP_FACE = 96, 68
_CROWD, _CROWD_FACE = 4, 30  # as searched
_WELL_SEEN_FACE = 48  # as searched; below it, landmarks are taken again from a close-up
_LEAST_FACE_TO_REFINE = 20
# Faces' heights in pixels.
_ENOUGH_FACE = 56  # as decoded; smaller faces cost true accepts (benchmarks/poor_faces.py)
_AMPLE_FACE = 112  # as cut out; the aligned frame has no use for more


def search_photo(
    detector: Detector, photo: Photo, smallest_face: int, hints: Sequence[Box] = (), subject_only: bool = False
) -> Detections:
    """The faces in a photo, in its upright, full-size pixels, best first.

    `hints` are places, as shares of the upright photo, where a tag says that there is a face.
    With `subject_only`, faces that could not be the photo's subject may be missed.
    """
    side = max(photo.width, photo.height)
    view_side = _view_side(detector, side, LONG_SIDE)
    found = _in_cutout(detector, photo.overview(view_side), view_side)
    crowd_side = _view_side(detector, side, 2 * LONG_SIDE)
    if crowd_side > view_side and np.sum(found.heights * view_side / side < _CROWD_FACE) >= _CROWD:
        # Where several faces are barely large enough to be found, others are not.
        view_side = crowd_side
        found = _in_cutout(detector, photo.with_scale(view_side / side).overview(view_side), view_side)
    for hint in np.reshape(hints, (-1, 4)) * ((photo.width, photo.height) * 2):
        if overlaps(hint, found.boxes_xyxy).max(initial=0) < 0.2:
            near = surroundings(photo.with_scale(_ENOUGH_FACE / max(hint[3] - hint[1], 1)), hint)
            found = Detections.joined([found, _in_cutout(detector, near, _SMALLEST_VIEW)])
            found = found.suppressed(detector.settings.min_score)
    rough = (found.heights * view_side / side < _WELL_SEEN_FACE) & (found.heights > _LEAST_FACE_TO_REFINE)
    if not rough.any():
        return found
    photo = with_enough_detail(photo, found[rough])
    return Detections.joined(
        _refined(detector, photo, face) if is_rough else face for face, is_rough in zip(found, rough, strict=True)
    )


def with_enough_detail(photo: Photo, faces: Detections) -> Photo:
    """The photo, decoded again if these faces have too few pixels in it."""
    return photo.with_scale(min(1.0, _ENOUGH_FACE / max(1.0, float(faces.heights.min(initial=np.inf)))))


def surroundings(photo: Photo, box_xyxy: np.ndarray) -> Cutout:
    x1, y1, x2, y2 = box_xyxy.tolist()
    size = max(x2 - x1, y2 - y1, 1)
    margin = 0.75 * size
    return photo.cutout((x1 - margin, y1 - margin, x2 + margin, y2 + margin), _AMPLE_FACE / size)


def _view_side(detector: Detector, photo_side: int, limit: int) -> int:
    """The longer side of the copy that is searched."""
    return round(min(max(detector.settings.shrink * photo_side, _SMALLEST_VIEW), limit, detector.fixed_side() or limit))


def _in_cutout(detector: Detector, cutout: Cutout, view_side: int) -> Detections:
    view = _resized(cutout.rgb, view_side)
    faces = _at_two_sizes(detector, view)
    if faces.best_score < _SURE_SCORE:
        faces = _overflowing_or_turned(detector, view, faces)
    return faces.transformed(np.divide(cutout.rgb.shape[1::-1], view.shape[1::-1])).out_of(cutout)


def _refined(detector: Detector, photo: Photo, face: Detections) -> Detections:
    """The same detection with landmarks from an upright close-up: a face seen small has rough ones."""
    near = surroundings(photo, face.boxes_xyxy[0])
    there = face.into(near)
    turn, _ = similarity_to_template(there.landmarks_xy)
    turn *= _CLOSE_UP_FACE / (abs(turn) * max(there.longer_sides[0], 1))
    shift = _CLOSE_UP * (0.5 + 0.5j) - turn * complex(*there.points_xy[0, :2].mean(axis=0))
    found = detector.candidates(warp(near.rgb, turn, shift, _CLOSE_UP)).suppressed(detector.settings.min_score)
    central = found[abs(found.points_xy[:, :2].sum(axis=1) - _CLOSE_UP).max(axis=1) < _CLOSE_UP_FACE / 2]
    if not len(central):
        return face
    points = (central.landmarks_xy[0] @ (1, 1j) - shift) / turn
    there.landmarks_xy[0] = np.stack([points.real, points.imag], axis=1)
    return there.out_of(near)


def _at_two_sizes(detector: Detector, view: np.ndarray) -> Detections:
    candidates, side = detector.candidates(view), max(view.shape[:2])
    min_score, largest_face = detector.settings.min_score, detector.settings.largest_face
    if side > largest_face:
        # A close-up outgrows the network's field of view, so large faces come from a smaller copy.
        small_side = max(_SMALLEST_VIEW, side // 4)
        large = detector.candidates(_resized(view, small_side)).transformed(side / small_side)
        large = large[large.longer_sides > 0.8 * largest_face]
        if large.best_score >= min_score:
            candidates = candidates[candidates.longer_sides <= largest_face]
            for top_left, bottom_right in large.suppressed(_SURE_SCORE).points_xy[:, :2]:
                # Seen that close, an eye or a nostril can pass for a small face.
                corners = candidates.points_xy[:, :2]
                inside = ((corners > top_left) & (corners < bottom_right)).all(axis=(1, 2))
                candidates = candidates[~inside | (candidates.longer_sides > (bottom_right[1] - top_left[1]) / 2)]
        candidates = Detections.joined([candidates, large])
    return candidates.suppressed(min_score)


def _overflowing_or_turned(detector: Detector, view: np.ndarray, faces: Detections) -> Detections:
    """Look for a face that overflows the frame, or lies on its side or head with no tag to say so."""
    side = max(view.shape[:2])
    if not len(faces):
        margin = _SMALLEST_VIEW // 8
        inner = _resized(view, _SMALLEST_VIEW - 2 * margin)
        framed = _at_two_sizes(detector, np.pad(inner, ((margin, margin), (margin, margin), (0, 0))))
        framed = framed.transformed(shift_xy=-margin).transformed(side / max(inner.shape[:2]))
        faces = framed[framed.longer_sides > side / 2]
    small = _resized(view, min(side, _TURNED_VIEW))
    for quarters in (1, 2, 3):
        turned = _at_two_sizes(detector, np.rot90(small, quarters))
        if turned.best_score > max(_SURE_SCORE, faces.best_score):
            if small is not view:
                turned = _at_two_sizes(detector, np.rot90(view, quarters))
            faces = turned.turned_back(quarters, view.shape[1], view.shape[0])
    return faces


def _resized(rgb: np.ndarray, long_side: int) -> np.ndarray:
    height, width = rgb.shape[:2]
    ratio = long_side / max(height, width)
    if ratio == 1:
        return rgb
    size = max(1, round(width * ratio)), max(1, round(height * ratio))
    # Halving is several times faster than area averaging at an arbitrary ratio.
    while rgb.shape[1] > 2 * size[0] and rgb.shape[0] > 2 * size[1]:
        rgb = cv2.resize(rgb, (rgb.shape[1] // 2, rgb.shape[0] // 2))
    return cv2.resize(rgb, size)
