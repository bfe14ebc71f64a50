"""Five landmarks put a face into the 112x112 ArcFace frame."""

import math

import cv2
import numpy as np
from numpy.typing import ArrayLike

# Eyes, nose tip and mouth corners, from the picture's left to its right (Deng et al., 2019).
TEMPLATE_XY = np.array(
    [[38.2946, 51.6963], [73.5318, 51.5014], [56.0252, 71.7366], [41.5493, 92.3655], [70.7299, 92.2041]]
)
_TEMPLATE = TEMPLATE_XY[:, 0] + 1j * TEMPLATE_XY[:, 1]
_TEMPLATE_CENTRE = complex(_TEMPLATE.mean())
_TEMPLATE_SPREAD = _TEMPLATE - _TEMPLATE_CENTRE
PROFILE_NOSE_OFFSET = 13  # about as far as it gets
_EYE_SPAN_TO_NOSE_DEPTH = 2.4  # the eyes' distance apart, over how far the nose tip stands before them
_HARMLESS_SHRINKING = 1.6


def similarity_to_template(landmarks_xy: ArrayLike) -> tuple[complex, complex]:
    """The least-squares `turn` and `shift` for which turn * (x + iy) + shift lands on the template."""
    points = np.ascontiguousarray(landmarks_xy, np.float64).view(np.complex128).ravel()
    centre = complex(points.sum()) / len(points)
    spread = points - centre
    turn = complex(np.vdot(spread, _TEMPLATE_SPREAD)) / (float(np.vdot(spread, spread).real) or 1.0) or 1.0
    return turn, _TEMPLATE_CENTRE - turn * centre


def nose_offset(landmarks_xy: ArrayLike) -> float:
    """How far the nose lies to the picture's right in the aligned frame: about 0 when frontal."""
    turn, shift = similarity_to_template(landmarks_xy)
    return (turn * complex(*np.reshape(landmarks_xy, (5, 2))[2]) + shift).real - _TEMPLATE[2].real


def yaw(landmarks_xy: ArrayLike) -> float:
    """A rough angle in degrees: 0 when facing the camera, 90 in a profile that looks to the picture's right.

    As a head turns, the eyes draw together by the angle's cosine and the nose swings out by its sine.
    """
    left_eye, right_eye, nose, *mouth = (complex(*point) for point in np.reshape(landmarks_xy, (5, 2)).tolist())
    across = 1j * (sum(mouth) - left_eye - right_eye).conjugate()
    swing = ((nose - (left_eye + right_eye + sum(mouth)) / 4) * across).real
    return math.degrees(math.atan2(_EYE_SPAN_TO_NOSE_DEPTH * swing, abs(((right_eye - left_eye) * across).real)))


def smoothed(rgb: np.ndarray, shrinking: float) -> np.ndarray:
    """The picture without the detail that would turn into moiré when it is sampled at every `shrinking` pixels."""
    if shrinking < _HARMLESS_SHRINKING:
        return rgb
    side = 3 if shrinking < 2.2 else 5
    return cv2.GaussianBlur(rgb, (side, side), 0)


def warp(rgb: np.ndarray, turn: complex, shift: complex, side: int) -> np.ndarray:
    """A square picture in which the pixel at x + iy has moved to turn * (x + iy) + shift."""
    if 1 / abs(turn) >= _HARMLESS_SHRINKING:
        # Bilinear sampling alone would alias a large face, so average and smooth its surroundings first.
        centre = (side / 2 * (1 + 1j) - shift) / turn
        reach = (side / 2 + 2) * (abs(turn.real) + abs(turn.imag)) / abs(turn) ** 2
        left, top = max(0, int(centre.real - reach)), max(0, int(centre.imag - reach))
        near = rgb[top : max(0, int(centre.imag + reach)), left : max(0, int(centre.real + reach))]
        factor = max(1, int(1 / abs(turn) / _HARMLESS_SHRINKING))
        rows, columns = near.shape[0] // factor, near.shape[1] // factor
        if rows and columns:
            near = cv2.resize(near[: rows * factor, : columns * factor], (columns, rows), interpolation=cv2.INTER_AREA)
            shift += turn * complex(left + (factor - 1) / 2, top + (factor - 1) / 2)
            turn *= factor
            rgb = smoothed(near, 1 / abs(turn))
    matrix = np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
    return cv2.warpAffine(rgb, matrix, (side, side))
