"""A second opinion on each aligned crop: whether it is an upright face at all, and whether covered or distorted."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from faceverify.models.card import SHIPPED, Card
from faceverify.models.session import Session

SHIPPED_CHECK = SHIPPED / "face-check"
CHECK_SIDE, CHECK_OUTPUT = 56, "chances"


class Chances(NamedTuple):
    """The network's outputs, each from 0 to 1."""

    face: float
    mask: float
    sunglasses: float
    distorted: float  # by a lens or by wrong proportions, too far for the face to be judged


def halved(crop_rgb: np.ndarray) -> np.ndarray:
    """The crop at half its size, which is the network's input."""
    return cv2.resize(crop_rgb, (CHECK_SIDE, CHECK_SIDE), interpolation=cv2.INTER_AREA)


class FaceCheck:
    """The network that gives `Chances`. It sees only the crop, so it serves any detector and any face model."""

    def __init__(self, folder: Path = SHIPPED_CHECK) -> None:
        self._folder = folder
        self._session: Session | None = None

    def load(self) -> Session:
        if self._session is None:
            card = Card(self._folder)
            self._session = Session(card.onnx_path, card.network)
        return self._session

    def chances(self, crop_rgb: np.ndarray) -> Chances:
        (rows,) = self.load().run(halved(crop_rgb)[None], [CHECK_OUTPUT])
        return Chances(*rows[0].tolist())
