"""Whether a face shows enough to be judged. Faces that do not resemble each other more than anyone."""

import cv2
import numpy as np

# Where false accepts between two such faces begin to rise, by benchmarks/poor_faces.py on the people set aside.
_SMALLEST_FRAME = 30
_LEAST_SHARPNESS = 0.34
_LEAST_CONTRAST = 7.0

TOO_SMALL = "the face is too small to judge; move closer"
TOO_BLURRED = "the face is too blurred to judge; hold still, or use a sharper photo"
TOO_DARK = "the face is too dark or washed out to judge; use better light"


def contrast_and_sharpness(crop_rgb: np.ndarray) -> tuple[float, float]:
    """The spread of grey levels over the features, and how much of that spread is fine detail."""
    # At half size, which averages away a dim sensor's noise that would pass for detail.
    grey = cv2.resize(cv2.cvtColor(crop_rgb[38:102, 28:84], cv2.COLOR_RGB2GRAY).astype(np.float32), (28, 32))
    contrast = cv2.meanStdDev(grey)[1].item()
    detail = cv2.meanStdDev(cv2.Laplacian(grey, cv2.CV_32F)[1:-1, 1:-1])[1].item()
    return contrast, detail / max(contrast, 1e-3)


def problem(crop_rgb: np.ndarray, frame_pixels: float) -> str | None:
    """Why the face cannot be judged, if so. `frame_pixels` is the crop's side in the photo's own pixels."""
    if frame_pixels < _SMALLEST_FRAME:
        return TOO_SMALL
    contrast, sharpness = contrast_and_sharpness(crop_rgb)
    if contrast < _LEAST_CONTRAST:
        return TOO_DARK
    return TOO_BLURRED if sharpness < _LEAST_SHARPNESS else None
