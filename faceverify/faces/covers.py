"""Painting over faces. Blurring and pixelation can be partly undone, so a cover keeps only the face's mean colour."""

import cv2
import numpy as np

# Ellipses around a face, as multiples of its box.
_FACE = 1.15
_HEAD = 1.6  # takes in the ears and the hairline, and makes up for a rough box
_SOFT_EDGE = 0.25


def covered(rgb: np.ndarray, hidden_xyxy: np.ndarray, kept_xyxy: np.ndarray) -> np.ndarray:
    """A copy with an oval over each hidden box, the first on top.

    An oval's margin gives way to a kept face, but its middle never does.
    """
    result = rgb.copy()
    for box in hidden_xyxy[::-1]:
        inside, _ = _around(box, 1, rgb)
        window, (x, y) = _around(box, _HEAD + _SOFT_EDGE, rgb)
        if not rgb[inside].size:
            continue
        opacity = _oval(box, _HEAD, x, y)
        for kept in kept_xyxy:
            opacity *= 1 - _oval(kept, _FACE, x, y)
        opacity = np.maximum(opacity, _oval(box, _FACE, x, y))
        colour = np.full_like(result[window], np.round(cv2.mean(rgb[inside])[:3]))
        result[window] = cv2.blendLinear(colour, result[window], opacity, 1 - opacity)
    return result


def _around(
    box_xyxy: np.ndarray, multiple: float, rgb: np.ndarray
) -> tuple[tuple[slice, slice], tuple[np.ndarray, np.ndarray]]:
    """The part of the picture under an enlarged box, and the x and y of its pixels' centres."""
    centre, half = (box_xyxy[:2] + box_xyxy[2:]) / 2, multiple * (box_xyxy[2:] - box_xyxy[:2]) / 2
    corners = np.clip([np.floor(centre - half), np.ceil(centre + half)], 0, rgb.shape[1::-1]).astype(int)
    (left, top), (right, bottom) = corners
    return np.s_[top:bottom, left:right], (np.arange(left, right) + 0.5, np.arange(top, bottom)[:, None] + 0.5)


def _oval(box_xyxy: np.ndarray, multiple: float, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """1 inside the ellipse, and falling to 0 outside it."""
    x1, y1, x2, y2 = box_xyxy.tolist()
    across, down = (2 * x - x1 - x2) / max(x2 - x1, 1), (2 * y - y1 - y2) / max(y2 - y1, 1)
    radius = np.sqrt(np.float32(across**2) + np.float32(down**2))
    return np.clip(1 - (radius - multiple) / _SOFT_EDGE, 0, 1)
