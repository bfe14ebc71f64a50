"""Whether a face shows enough to be judged. Faces that do not resemble each other more than anyone."""

import cv2
import numpy as np

from faceverify.faces.align import yaw
from faceverify.faces.results import Face
from faceverify.reasons import Reason

# Where false accepts between two such faces begin to rise, by benchmarks/poor_faces.py on the people set aside.
_SMALLEST_FRAME = 30
_LEAST_SHARPNESS = 0.34
_LEAST_CONTRAST = 7.0
_FAR_TURNED = 45  # degrees


def contrast_and_sharpness(crop_rgb: np.ndarray) -> tuple[float, float]:
    """The spread of grey levels over the features, and how much of that spread is fine detail."""
    # At half size, which averages away a dim sensor's noise that would pass for detail.
    grey = cv2.resize(cv2.cvtColor(crop_rgb[38:102, 28:84], cv2.COLOR_RGB2GRAY).astype(np.float32), (28, 32))
    contrast = cv2.meanStdDev(grey)[1].item()
    detail = cv2.meanStdDev(cv2.Laplacian(grey, cv2.CV_32F)[1:-1, 1:-1])[1].item()
    return contrast, detail / max(contrast, 1e-3)


def judged(box_xyxy: np.ndarray, landmarks_xy: np.ndarray, score: float, crop_rgb: np.ndarray, frame: float) -> Face:
    """`frame` is the crop's side in the photo's own pixels."""
    code, angle = _why_unusable(crop_rgb, frame), yaw(landmarks_xy)
    quality = 0 if code else 1 - 0.7 * (angle / 90) ** 2
    hindrance = Reason.TURNED if abs(angle) > _FAR_TURNED else None
    box, landmarks = tuple(box_xyxy.round(1).tolist()), tuple(map(tuple, landmarks_xy.round(1).tolist()))
    return Face(box, landmarks, round(score, 3), code, round(angle, 1), round(quality, 3), hindrance)


def _why_unusable(crop_rgb: np.ndarray, frame: float) -> Reason | None:
    if frame < _SMALLEST_FRAME:
        return Reason.TOO_SMALL
    contrast, sharpness = contrast_and_sharpness(crop_rgb)
    if contrast < _LEAST_CONTRAST:
        return Reason.TOO_DARK
    return Reason.TOO_BLURRED if sharpness < _LEAST_SHARPNESS else None
