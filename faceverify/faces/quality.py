"""Whether a face shows enough to be judged. Two faces that do not would often pass as one person."""

import cv2
import numpy as np

from faceverify.faces.align import yaw
from faceverify.faces.close_up import Crop
from faceverify.faces.results import Face
from faceverify.reasons import Reason

# Where false accepts between two such faces begin to rise, by benchmarks/poor_faces.py on the people set aside.
_SMALLEST_FRAME = 30
_LEAST_SHARPNESS = 0.34
_LEAST_CONTRAST = 7.0
_FAR_TURNED = 55  # degrees
_COVERED_CHANCE = 0.9
_DISTORTED_CHANCE = 0.8  # reached by 1 of 13,000 ordinary portraits set aside


def contrast_and_sharpness(crop_rgb: np.ndarray) -> tuple[float, float]:
    """The spread of grey levels over the features, and how much of that spread is fine detail."""
    # At half size, which averages away a dim sensor's noise that would pass for detail.
    grey = cv2.resize(cv2.cvtColor(crop_rgb[38:102, 28:84], cv2.COLOR_RGB2GRAY).astype(np.float32), (28, 32))
    contrast = cv2.meanStdDev(grey)[1].item()
    detail = cv2.meanStdDev(cv2.Laplacian(grey, cv2.CV_32F)[1:-1, 1:-1])[1].item()
    return contrast, detail / max(contrast, 1e-3)


def judged(box_xyxy: np.ndarray, landmarks_xy: np.ndarray, score: float, crop: Crop) -> Face:
    (contrast, sharpness), angle = contrast_and_sharpness(crop.rgb), yaw(landmarks_xy)
    code, hindrance = _why_unusable(crop, contrast, sharpness), _hindrance(crop, angle)
    quality = 0.0 if code else _quality(crop, angle, contrast, sharpness)
    box, landmarks = tuple(box_xyxy.round(1).tolist()), tuple(map(tuple, landmarks_xy.round(1).tolist()))
    return Face(box, landmarks, round(score, 3), code, round(angle, 1), round(quality, 3), hindrance)


def _quality(crop: Crop, angle: float, contrast: float, sharpness: float) -> float:
    """A face's quality. Each factor is about the share of a true pair's score that one fault in one face leaves.

    They were read off the scores of VGGFace2's training people, with their real turns and sunglasses and made faults.
    A lower quality can lower a pair's threshold, so a mask counts only when it is sure: a doubtful one is often a beard
    or a shadow. Doubtful sunglasses count in part, since on CelebA they lower scores as sure ones do.
    """
    return (
        (1 - 0.6 * min(1, abs(angle) / 75) ** 2)
        * (1 - 0.38 * (crop.chances.mask >= _COVERED_CHANCE))
        * (1 - 0.25 * crop.chances.sunglasses)
        * _rising(crop.frame, _SMALLEST_FRAME, 64, 0.85)
        * _rising(sharpness, _LEAST_SHARPNESS, 0.75, 0.72)
        * _rising(contrast, _LEAST_CONTRAST, 20, 0.9)
    )


def _rising(measure: float, least: float, ample: float, worst: float) -> float:
    return min(1.0, worst + (1 - worst) * (measure - least) / (ample - least))


def _hindrance(crop: Crop, angle: float) -> Reason | None:
    if max(crop.chances.mask, crop.chances.sunglasses) >= _COVERED_CHANCE:
        return Reason.COVERED
    return Reason.TURNED if abs(angle) > _FAR_TURNED else None


def _why_unusable(crop: Crop, contrast: float, sharpness: float) -> Reason | None:
    if crop.frame < _SMALLEST_FRAME:
        return Reason.TOO_SMALL
    if contrast < _LEAST_CONTRAST:
        return Reason.TOO_DARK
    if sharpness < _LEAST_SHARPNESS:
        return Reason.TOO_BLURRED
    return Reason.DISTORTED if crop.chances.distorted >= _DISTORTED_CHANCE else None
