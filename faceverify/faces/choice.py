"""Which of a photo's faces is its subject."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from faceverify.errors import FaceVerifyError
from faceverify.faces.detections import overlaps
from faceverify.faces.results import SAME_PLACE_OVERLAP, AlignedFaces
from faceverify.reasons import Reason

FaceChoice = Literal["largest", "center"] | int | np.integer | Sequence[float] | np.ndarray | None
"""A rule, a position in the list that `detect` gives, a box, or None for the one face that clearly dominates."""

Wanted = FaceChoice | Literal["all"]

_DOMINANCE = 2.0  # times the area of the next face


def plain(wanted: Wanted) -> Wanted:
    """The choice with Python's numbers in place of NumPy's, whose arrays cannot be compared with a word."""
    return wanted.tolist() if isinstance(wanted, np.ndarray | np.generic) else wanted


def names_one_face(wanted: Wanted) -> bool:
    """Whether the choice refers to what `detect` gave, so that the photo must be searched in the same way."""
    return wanted is not None and not isinstance(wanted, str)


def choose_face(boxes_xyxy: np.ndarray, width: int, height: int, choice: Wanted) -> int | Reason:
    """The chosen face's position, or the reason why there is none."""
    choice = plain(choice)
    if choice not in (None, "largest", "center") and not isinstance(choice, int) and np.shape(choice) != (4,):
        raise FaceVerifyError(f"expected the face to be largest, center, a number or a box, got {choice!r}")
    if not len(boxes_xyxy):
        return Reason.NO_FACE
    if isinstance(choice, int):
        return choice if 0 <= choice < len(boxes_xyxy) else Reason.NO_SUCH_FACE
    if names_one_face(choice):
        overlap = overlaps(np.array(choice, float), boxes_xyxy)
        return int(overlap.argmax()) if overlap.max() > SAME_PLACE_OVERLAP else Reason.NO_SUCH_FACE
    if len(boxes_xyxy) == 1:
        return 0
    if choice == "center":
        return int(np.hypot(*(boxes_xyxy[:, :2] + boxes_xyxy[:, 2:] - (width, height)).T).argmin())
    areas = (boxes_xyxy[:, 2:] - boxes_xyxy[:, :2]).prod(axis=1)
    next_largest, largest = np.argsort(areas)[-2:]
    dominates = choice == "largest" or areas[largest] >= _DOMINANCE * areas[next_largest]
    return int(largest) if dominates else Reason.SEVERAL_FACES


def choose_among(found: AlignedFaces, wanted: Wanted) -> AlignedFaces:
    """Like `choose_face`, for faces that are aligned already."""
    if plain(wanted) == "all" or not found.faces:
        return found
    chosen = choose_face(np.array([face.box for face in found.faces]), found.width, found.height, wanted)
    return replace(found.only(), code=chosen) if isinstance(chosen, Reason) else found.only(chosen)
