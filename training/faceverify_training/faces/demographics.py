"""Age, sex and origin, from file names in UTKFace's form. recipes/arrange.py gives FairFace's photos such names."""

import re
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np

_NAME = re.compile(r"(\d{1,3})_([01])_([0-4])_\d{15,}")
_AGES = [(0, 3), (4, 12), (13, 19), (20, 39), (40, 59), (60, 120)]
_ONE_AGE_FROM = [3, 10, 20, 30, 40, 50, 60, 70]  # FairFace's bands


def groups_of(photos: Sequence[str] | np.ndarray) -> dict[str, np.ndarray]:
    """Which photos are in each age group, and in each group of adults by sex or by origin."""
    age, sex, origin = _labels(photos)
    groups = {f"Aged {low} to {high}": (age >= low) & (age <= high) for low, high in _AGES}
    for column, names in ((sex, ["Male", "Female"]), (origin, ["White", "Black", "Asian", "Indian", "Other"])):
        groups |= {f"{name} adults": (age >= 20) & (column == number) for number, name in enumerate(names)}
    return groups


def alike_sets(photos: Sequence[str] | np.ndarray, sources: np.ndarray | int = 0) -> list[np.ndarray]:
    """The rows of each set of photos that share a source, an age, a sex and an origin."""
    age, sex, origin = _labels(photos)
    traits = np.column_stack([np.searchsorted(_ONE_AGE_FROM, age, "right"), sex, origin, sources + 0 * age])
    return [np.flatnonzero((traits == each).all(axis=1) & (age >= 0)) for each in np.unique(traits[age >= 0], axis=0)]


def _labels(photos: Sequence[str] | np.ndarray) -> np.ndarray:
    matches = (_NAME.match(PurePath(photo).name) for photo in photos)
    return np.array([match.groups() if match else (-1, -1, -1) for match in matches], int).T
