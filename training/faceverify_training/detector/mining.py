"""What the detector takes for faces, rightly or wrongly, as the face check would be shown it."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from faceverify.faces.align import similarity_to_template, warp
from faceverify.faces.check import CHECK_SIDE, FaceCheck, halved
from faceverify.faces.detections import Detections, overlaps
from faceverify.faces.detector import SUSPECT_SCORE, Detector
from faceverify.media.photos import read_photo
from faceverify.models.embedder import CROP_SIDE
from faceverify_training.detector.targets import SCORE

# A picture "of nobody" is taken to show somebody if the teacher's score times the shipped check's chance reaches this.
# Either alone would also be this high for many dogs.
_SOMEBODY = 0.7
_LOW_SCORE = 0.025  # the detector errs too seldom to teach from its sure mistakes alone
_LEAST_HEIGHT = 24


def mined(
    scenes: dict[str, np.ndarray], negatives: Iterable[str], detector: Detector, teacher: Detector
) -> dict[str, np.ndarray]:
    """Crops of `faces` by the scenes' labels, and of `non_faces` from the scenes and the pictures of nobody."""
    faces, non_faces = [], []
    for number, (path, listed) in enumerate(scenes.items()):
        rgb = read_photo(path).rgb
        # The faces that the detector misses are the ones that the check most needs to be shown.
        marked = Detections(listed[:, :SCORE].reshape(-1, 7, 2), listed[:, SCORE])
        faces += _crops(rgb, marked[(marked.heights >= _LEAST_HEIGHT) & ~np.isnan(listed).any(axis=1)][:30])
        for finder, scale in ((detector, 0.9), (detector, (0.55, 0.35)[number % 2]), (teacher, 0.4)):
            found = _suspects(finder, rgb, scale)
            overlap = np.array([overlaps(box, listed).max() for box in found.boxes_xyxy])
            faces += _crops(rgb, found[(overlap > 0.5) & (found.scores > SUSPECT_SCORE)][-12:])
            non_faces += _crops(rgb, found[overlap < 0.05][:6])
    check = FaceCheck()
    for path in negatives:
        non_faces += _non_faces(read_photo(path, 320).rgb, detector, teacher, check)
    shape = (-1, CHECK_SIDE, CHECK_SIDE, 3)
    return {
        "faces": np.array(faces, np.uint8).reshape(shape),
        "non_faces": np.array(non_faces, np.uint8).reshape(shape),
    }


def _non_faces(rgb: np.ndarray, detector: Detector, teacher: Detector, check: FaceCheck) -> Iterator[np.ndarray]:
    side = max(rgb.shape)
    for quarters, view_side in ((0, 320), (0, 256), (0, 176), (0, 128), (1 + side % 3, 160)):
        turned = np.ascontiguousarray(np.rot90(rgb, quarters))
        found = _suspects(detector, turned, view_side / side)[:3]
        for crop in _crops(turned, found):
            framed = cv2.copyMakeBorder(crop, 4, 4, 4, 4, cv2.BORDER_REPLICATE)
            if teacher.candidates(framed).best_score * check.chances(crop).face < _SOMEBODY:
                yield crop


def _suspects(detector: Detector, rgb: np.ndarray, scale: float) -> Detections:
    view = cv2.resize(rgb, None, fx=scale, fy=scale)
    found = detector.candidates(view, _LOW_SCORE).suppressed(_LOW_SCORE, most=80).transformed(1 / scale)
    return found[found.heights >= _LEAST_HEIGHT]


def _crops(rgb: np.ndarray, found: Detections) -> list[np.ndarray]:
    return [halved(warp(rgb, *similarity_to_template(points), CROP_SIDE)) for points in found.landmarks_xy]
