"""Aligned crops become unit-length embeddings."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import cv2
import numpy as np

from faceverify.models.session import Session
from faceverify.models.shadows import lift_shadows
from faceverify.system.workers import chunks

CROP_SIDE = 112  # of the aligned frame that ArcFace-style networks share
Crops = Sequence[np.ndarray] | np.ndarray

_BATCH = 16
FLATTEST = 4.0  # grey levels; keeps a blank crop from being stretched into noise


@dataclass(frozen=True)
class Preprocessing:
    """How a network wants its crops. Without `mean`, each crop is standardised by its own statistics."""

    size: int = CROP_SIDE  # the height; the width keeps the window's proportions
    window_xyxy: tuple[int, ...] = (0, 0, CROP_SIDE, CROP_SIDE)
    mean: tuple[float, ...] | None = None
    deviation: tuple[float, ...] = (1.0, 1.0, 1.0)
    bgr: bool = False
    channels_first: bool = False
    lifts_shadows: bool = field(default=False, repr=False)  # The repr is part of a teacher's fingerprint.

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        """The settings in a card. JSON's lists become tuples, so that equal settings compare equal."""
        settings: dict[str, Any] = {name: tuple(one) if isinstance(one, list) else one for name, one in fields.items()}
        return cls(**settings)

    def to_json(self) -> dict[str, Any]:
        """The settings for a card. `lifts_shadows` is left out unless set, so that earlier fingerprints stay."""
        return {name: one for name, one in asdict(self).items() if one or name != "lifts_shadows"}

    def __call__(self, crops_rgb: Crops) -> np.ndarray:
        left, top, right, bottom = self.window_xyxy
        width = round(self.size * (right - left) / (bottom - top))
        batch = np.empty((len(crops_rgb), self.size, width, 3), np.float32)
        for crop, pixels in zip(crops_rgb, batch, strict=True):
            window = (lift_shadows(crop) if self.lifts_shadows else crop)[top:bottom, left:right]
            if window.shape[:2] != (self.size, width):
                filtering = cv2.INTER_AREA if self.size < len(window) else cv2.INTER_LINEAR
                window = cv2.resize(window, (width, self.size), interpolation=filtering)
            pixels[:] = window
            if self.mean is None:
                mean, deviation = cv2.meanStdDev(window.reshape(self.size, -1))
                pixels -= mean.item()
                pixels *= 1 / max(deviation.item(), FLATTEST)
        if self.bgr:
            batch = batch[..., ::-1]
        if self.mean is not None:
            # Tiled over a row, because numpy is slow to broadcast along an axis of three.
            rows = batch.reshape(-1, width * 3)
            rows -= np.tile(np.array(self.mean, np.float32), width)
            rows /= np.tile(np.array(self.deviation, np.float32), width)
            batch = rows.reshape(batch.shape)
        return np.ascontiguousarray(batch.transpose(0, 3, 1, 2) if self.channels_first else batch)


class Embedder:
    def __init__(self, session: Session, preprocessing: Preprocessing) -> None:
        self._session = session
        self.preprocessing = preprocessing

    def __call__(self, crops_rgb: Crops) -> np.ndarray:
        """One unit-length row for each of one or more crops."""
        return unit_length(self.outputs(crops_rgb))

    def outputs(self, crops_rgb: Crops) -> np.ndarray:
        """The rows as the network gives them. They are shorter where it could see less of the face."""
        return self._in_batches(crops_rgb, self.preprocessing)

    def outputs_of_inputs(self, inputs: np.ndarray) -> np.ndarray:
        """Like `outputs`, for crops that are preprocessed already."""
        return self._in_batches(inputs, np.array)

    def _in_batches(self, faces: Crops, prepare: Callable[[Crops], np.ndarray]) -> np.ndarray:
        session = self._session
        batches = map(prepare, chunks(list(faces), session.input_shape[0] or _BATCH))
        return np.concatenate([session.run(one, session.output_names[:1])[0].reshape(len(one), -1) for one in batches])


def lengths(embeddings: np.ndarray) -> np.ndarray:
    return np.sqrt((embeddings * embeddings).sum(axis=-1) + 1e-20)


def unit_length(embeddings: np.ndarray) -> np.ndarray:
    return embeddings / lengths(embeddings)[..., None]
