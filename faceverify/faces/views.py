"""Running a detector over a picture of any size: in tiles where it is large, and again smaller for large faces."""

import itertools
import math

import cv2
import numpy as np

from faceverify.faces.align import smoothed
from faceverify.faces.detections import Detections
from faceverify.faces.detector import Detector

SMALLEST_VIEW = 128

_TILE = 1280
_STEP = 4  # between the sizes at which a picture is searched


def candidates_in(detector: Detector, rgb: np.ndarray, long_side: int) -> Detections:
    """What the detector sees in a copy of this size and in smaller ones, in the pixels of `rgb`, unsuppressed."""
    view, settings = resized(rgb, long_side), detector.settings
    found = _in_tiles(detector, view)
    if long_side > max(settings.largest_face, SMALLEST_VIEW) and 2 * min(view.shape[:2]) > settings.largest_face:
        # A close-up outgrows the network's field of view, so large faces come from a smaller copy.
        large = candidates_in(detector, view, max(SMALLEST_VIEW, long_side // _STEP))
        large = large[large.longer_sides > 0.8 * settings.largest_face]
        if large.best_score >= settings.min_score:
            found = found[found.longer_sides <= settings.largest_face]
        found = Detections.joined([found, large])
    return found.transformed((rgb.shape[1] / view.shape[1], rgb.shape[0] / view.shape[0]))


def faces_in(detector: Detector, rgb: np.ndarray) -> Detections:
    """The detector's own opinion of a small picture, with no second look."""
    side = max(SMALLEST_VIEW, min(640, round(detector.settings.shrink * max(rgb.shape[:2]))))
    return candidates_in(detector, rgb, side).suppressed(detector.settings.min_score)


def resized(rgb: np.ndarray, long_side: int) -> np.ndarray:
    height, width = rgb.shape[:2]
    ratio = long_side / max(height, width)
    if ratio == 1:
        return rgb
    size = max(1, round(width * ratio)), max(1, round(height * ratio))
    # Halving is several times faster than area averaging at an arbitrary ratio.
    while rgb.shape[1] > 3 * size[0] and rgb.shape[0] > 3 * size[1]:
        rgb = cv2.resize(rgb, (rgb.shape[1] // 2, rgb.shape[0] // 2))
    return cv2.resize(smoothed(rgb, rgb.shape[1] / size[0]), size)


def _in_tiles(detector: Detector, view: np.ndarray) -> Detections:
    side = detector.fixed_side() or _TILE
    if max(view.shape[:2]) <= side:
        return detector.candidates(view)
    overlap, parts = min(detector.settings.largest_face, side // 2), []
    for rows, columns in itertools.product(*(_spans(length, side, overlap) for length in view.shape[:2])):
        (top, bottom, *own_y), (left, right, *own_x) = rows, columns
        found = detector.candidates(view[top:bottom, left:right]).transformed(shift_xy=(left, top))
        first_xy, last_xy = zip(own_x, own_y, strict=True)
        parts.append(found[np.flatnonzero(((found.centres_xy >= first_xy) & (found.centres_xy <= last_xy)).all(1))])
    return Detections.joined(parts)


def _spans(length: int, side: int, overlap: int) -> list[tuple[int, int, float, float]]:
    """Each tile's start and end, then the range in which a face's centre must lie for the tile to see it whole."""
    count = max(1, math.ceil((length - overlap) / (side - overlap)))
    step = math.ceil((length - overlap) / count)
    # The ranges overlap too, since two tiles never quite agree on where a centre is.
    margin = 0.4 * overlap
    return [
        (start, end, start + margin if start else -math.inf, end - margin if end < length else math.inf)
        for start, end in ((number * step, (number + 1) * step + overlap) for number in range(count))
    ]
