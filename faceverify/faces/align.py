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
    """A rough angle in degrees: 0 when facing the camera, 90 in a profile that looks to the picture's right."""
    return math.degrees(math.asin(max(-1, min(1, nose_offset(landmarks_xy) / (1.5 * PROFILE_NOSE_OFFSET)))))


def warp(rgb: np.ndarray, turn: complex, shift: complex, side: int) -> np.ndarray:
    """A square picture in which the pixel at x + iy has moved to turn * (x + iy) + shift."""
    factor = int(0.25 + 1 / abs(turn))
    if factor > 1:
        # Bilinear sampling alone would alias a large face, so average blocks of its surroundings first.
        centre = (side / 2 * (1 + 1j) - shift) / turn
        reach = 0.75 * side / abs(turn)
        left, top = max(0, int(centre.real - reach)), max(0, int(centre.imag - reach))
        near = rgb[top : max(0, int(centre.imag + reach)), left : max(0, int(centre.real + reach))]
        rows, columns = near.shape[0] // factor, near.shape[1] // factor
        if rows and columns:
            rgb = cv2.resize(near[: rows * factor, : columns * factor], (columns, rows), interpolation=cv2.INTER_AREA)
            shift += turn * complex(left + (factor - 1) / 2, top + (factor - 1) / 2)
            turn *= factor
    matrix = np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
    return cv2.warpAffine(rgb, matrix, (side, side))
