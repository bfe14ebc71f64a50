"""One pass of a detector over one picture. The shipped network and YuNet have the same outputs."""

import functools
import math
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from faceverify.errors import ModelError
from faceverify.faces.detections import Detections
from faceverify.models.card import CARD, SHIPPED, Card
from faceverify.models.session import Session

SHIPPED_DETECTOR = SHIPPED / "detector"
STRIDES = (8, 16, 32)
OUTPUTS = [f"{kind}_{stride}" for stride in STRIDES for kind in ("cls", "obj", "bbox", "kps")]

SUSPECT_SCORE = 0.3  # from here up, a place is worth decoding the photo again for


@dataclass(frozen=True)
class DetectorSettings:
    """The `settings` of a detector's card. The defaults suit the cards that have none."""

    min_score: float = 0.6
    faint_score: float = 0.07  # from here up, a place is worth a close-up
    shrink: float = 0.64  # of a small photo; the network finds faces far smaller than can be recognised
    smallest_face: int = 15  # the least height, in the pixels that it is shown, at which it notices a face
    largest_face: int = 176  # in the pixels that it is shown; it is trained up to a little above this


_YUNET = DetectorSettings(faint_score=SUSPECT_SCORE, shrink=1.0)


class Detector:
    """`path` is a folder with a card, the ONNX file in such a folder, or a YuNet file."""

    def __init__(self, path: Path = SHIPPED_DETECTOR) -> None:
        folder = path if path.is_dir() else path.parent
        has_card = path.is_dir() or (path.name == "detector.onnx" and (folder / CARD).exists())
        self.card = card = Card(folder) if has_card else None
        self._path = card.onnx_path if card else path
        if card is None and not path.is_file():
            raise ModelError(f"{path}: no such detector; check the path")
        self.settings = DetectorSettings(**card.fields.get("settings", {})) if card else _YUNET
        self.fingerprint = card.fingerprint if card else f"{path.name} {path.stat().st_size}"
        self._session: Session | None = None

    def load(self) -> Session:
        if self._session is None:
            session = Session(self._path, self.card.network if self.card else None)
            if not set(OUTPUTS) <= set(session.output_names):
                raise ModelError(f"{self._path}: not a face detector with YuNet's outputs; give one that is")
            self._session = session
        return self._session

    def fixed_side(self) -> int | None:
        """The one size of picture that the network takes, if it takes no other."""
        return self.load().input_shape[2]

    def candidates(self, view_rgb: np.ndarray, least_score: float | None = None) -> Detections:
        """A detection for each cell of the output that may see a face, before non-maximum suppression."""
        view = self._padded(view_rgb)
        batch = view[None] if self.load().takes_bytes else cv2.dnn.blobFromImage(view, swapRB=True)
        outputs = self.load().run(batch, OUTPUTS)
        face, quality, boxes, landmarks = (np.concatenate(outputs[kind::4], axis=1)[0] for kind in range(4))
        squared_scores = (face * quality).ravel()
        (found,) = (squared_scores > (least_score or self.settings.faint_score) ** 2).nonzero()
        if not len(found):
            return Detections.joined()
        boxes, cells = boxes[found], cells_of(*view.shape[:2])[found]
        centres, halves = boxes[:, :2], np.exp(boxes[:, 2:]) / 2
        offsets = np.concatenate([centres - halves, centres + halves, landmarks[found]], axis=1).reshape(-1, 7, 2)
        return Detections((offsets + cells[..., :2]) * cells[..., 2:], np.sqrt(squared_scores[found]))

    def _padded(self, view: np.ndarray) -> np.ndarray:
        height, width = (self.fixed_side() or math.ceil(side / STRIDES[-1]) * STRIDES[-1] for side in view.shape[:2])
        if view.shape[:2] != (height, width):
            view = cv2.copyMakeBorder(view, 0, height - view.shape[0], 0, width - view.shape[1], cv2.BORDER_CONSTANT)
        return view


@functools.lru_cache(64)
def cells_of(height: int, width: int) -> np.ndarray:
    """The column, row and stride of each cell of the outputs, in their order."""
    grids = [np.mgrid[stride : stride + 1, : height // stride, : width // stride].reshape(3, -1) for stride in STRIDES]
    return np.ascontiguousarray(np.hstack(grids)[::-1].T, np.float32)[:, None]
