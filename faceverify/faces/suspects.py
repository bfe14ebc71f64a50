"""Every place that may be a face, for a caller to whom a missed face is worse than a false one."""

import math
from collections.abc import Iterator

import numpy as np

from faceverify.faces.check import FaceCheck
from faceverify.faces.close_up import cropped, seen_closely, surroundings
from faceverify.faces.detections import Detections, overlaps
from faceverify.faces.detector import Detector
from faceverify.faces.search import LEAST_FOR_CLOSE_UP, log_odds
from faceverify.faces.views import SMALLEST_VIEW, candidates_in, resized
from faceverify.media.pixels import Cutout, Photo

# Chosen on every fifth of 1,239 WIDER FACE training photos; benchmarks/blur.py measures the result.
_LEAST_EVIDENCE, _LEAST_EVIDENCE_TURNED = -6.0, 3.0
# A large false face spoils more, and a large true one is easier to see, so more is asked above a share of the photo.
_LARGE, _RISE_A_DOUBLING = 0.1, 3.0
_FOUND_ALREADY = 0.6  # overlap


def doubtful_boxes(detector: Detector, check: FaceCheck, photo: Photo, known_xyxy: np.ndarray) -> np.ndarray:
    """More boxes that may be faces. They are judged as in `search_photo`, but on far less evidence."""
    boxes, large = known_xyxy, _LARGE * max(photo.width, photo.height)
    for candidates, least in _looks(detector, photo):
        for face in candidates.suppressed(detector.settings.faint_score):
            box, height = face.boxes_xyxy[0], float(face.heights[0])
            is_part = ((known_xyxy[:, :2] <= box[:2]) & (known_xyxy[:, 2:] >= box[2:])).all(axis=1).any()
            if not is_part and overlaps(box, boxes).max(initial=0) < _FOUND_ALREADY:
                near = surroundings(photo, box)
                closely = seen_closely(detector, near, face) if height >= LEAST_FOR_CLOSE_UP else face
                opinions = face.best_score, closely.best_score, cropped(check, near, face).chances.face
                for_its_size = min(0, _LEAST_EVIDENCE + _RISE_A_DOUBLING * math.log2(max(1, height / large)))
                if sum(map(log_odds, opinions)) >= max(least, for_its_size):
                    boxes = np.vstack([boxes, box])
    return boxes[len(known_xyxy) :]


def _looks(detector: Detector, photo: Photo) -> Iterator[tuple[Detections, float]]:
    """The photo at three sizes and in three more turns, each with the evidence that a place seen there needs."""
    side = max(photo.rgb.shape[:2])
    full, half, quarter = (max(SMALLEST_VIEW, side // factor) for factor in (1, 2, 4))
    smaller = Cutout(resized(photo.rgb, half), photo.scale * half / side)
    whole = Cutout(photo.rgb, photo.scale)
    for view, view_side in ((whole, full), (smaller, half), (smaller, quarter)):
        yield candidates_in(detector, view.rgb, view_side).out_of(view), _LEAST_EVIDENCE
    for quarters in (1, 2, 3):
        turned = candidates_in(detector, np.rot90(smaller.rgb, quarters), half)
        yield turned.turned_back(quarters, *smaller.rgb.shape[1::-1]).out_of(smaller), _LEAST_EVIDENCE_TURNED
