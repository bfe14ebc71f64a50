"""Which of a photo's faces is its subject."""

from typing import Literal

import numpy as np

from faceverify.errors import FaceVerifyError

FaceChoice = Literal["largest", "center"] | int | None
"""A rule, a position in the list that `detect` gives, or None for the one face that clearly dominates."""

NO_FACE = "no face found; use a photo that shows the face clearly"
SEVERAL_FACES = "several faces are equally prominent; pick one, or crop the photo"

_DOMINANCE = 2.0  # times the area of the next face


def choose_face(boxes_xyxy: np.ndarray, width: int, height: int, choice: FaceChoice) -> int | str:
    """The chosen face's position, or the reason why there is none."""
    if choice not in (None, "largest", "center") and not isinstance(choice, int):
        raise FaceVerifyError(f"expected the face to be largest, center or a number, got {choice!r}")
    if not len(boxes_xyxy):
        return NO_FACE
    if isinstance(choice, int):
        return choice if 0 <= choice < len(boxes_xyxy) else f"no face number {choice}; found {len(boxes_xyxy)}"
    if len(boxes_xyxy) == 1:
        return 0
    if choice == "center":
        return int(np.hypot(*(boxes_xyxy[:, :2] + boxes_xyxy[:, 2:] - (width, height)).T).argmin())
    areas = (boxes_xyxy[:, 2:] - boxes_xyxy[:, :2]).prod(axis=1)
    next_largest, largest = np.argsort(areas)[-2:]
    return int(largest) if choice == "largest" or areas[largest] >= _DOMINANCE * areas[next_largest] else SEVERAL_FACES
