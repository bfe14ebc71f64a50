"""Faces of nobody, mixed from two people's. They cost no data, but only a teacher can label them."""

from collections.abc import Callable

import cv2
import numpy as np

from faceverify.models.embedder import CROP_SIDE
from faceverify_training.faces.pack import Pack

_AT_HAND = 30_000
_VIEWS = 5  # the teacher costs as much as a training step, so each of its answers is used again
_PARTNERS = 300  # to either side, in the order of pose
_GRID_XY = np.dstack(np.meshgrid(*[np.arange(CROP_SIDE, dtype=np.float32)] * 2))


class Blends:
    """A numbered, endless series. The same number always gives the same face, so only its target is kept."""

    def __init__(self, pack: Pack, faces: np.ndarray, seed: int, teach: Callable[[np.ndarray], np.ndarray]) -> None:
        """`faces` repeats those that should be drawn more often."""
        self._pack, self._seed, self._teach = pack, seed, teach
        # A partner in the same pose gives one face rather than a double exposure. One from the same pack
        # lets a pack of a rare group of people yield more of that group.
        self._by_pose = faces[np.lexsort((pack.nose_offsets[faces], pack.sources[faces]))]
        self._targets: dict[int, np.ndarray] = {}

    def for_batch(
        self, batch_number: int, count: int, random: np.random.Generator
    ) -> tuple[list[np.ndarray], list[float], list[np.ndarray]]:
        """Crops, their nose offsets and their targets, from a window that moves along the series."""
        newest = (batch_number + 1) * count // _VIEWS + 3 * count
        crops, nose_offsets, targets = [], [], []
        for number in random.integers(max(0, newest - _AT_HAND), newest, count):
            crop, nose_offset = self._blend(number)
            crops.append(crop)
            nose_offsets.append(nose_offset)
            if (target := self._targets.get(number)) is None:
                target = self._targets[number] = self._teach(crop)
            targets.append(target)
        if len(self._targets) > 2 * _AT_HAND:
            kept = self._targets.copy().items()
            self._targets = {number: target for number, target in kept if number >= newest - _AT_HAND}
        return crops, nose_offsets, targets

    def _blend(self, number: int) -> tuple[np.ndarray, float]:
        random = np.random.default_rng([self._seed, 4, number])
        first = random.integers(len(self._by_pose))
        second = np.clip(first + random.integers(-_PARTNERS, _PARTNERS), 0, len(self._by_pose) - 1)
        pack, (first, second) = self._pack, self._by_pose[[first, second]]
        return _blended(pack[first], pack[second], random), pack.nose_offsets[first]


def _blended(first_rgb: np.ndarray, second_rgb: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Features mixed from both, then reshaped."""
    frame = (CROP_SIDE, CROP_SIDE)
    # Both fields are mirror-symmetric, as faces are.
    coarse = random.normal(0.5, random.uniform(0.1, 0.7), (6, 1)) + random.normal(0, 0.15, (6, 2))
    share = cv2.resize(np.hstack([coarse, coarse[:, ::-1]]).clip(0, 1).astype(np.float32), frame)
    mixed = cv2.blendLinear(first_rgb, second_rgb, share, 1 - share)
    push = random.normal(0, random.uniform(0.5, 2.2), (6, 3, 2))
    push = np.hstack([push, push[:, ::-1] * (-1, 1)]).astype(np.float32)
    source_xy = _GRID_XY + cv2.resize(push, frame, interpolation=cv2.INTER_CUBIC)
    return cv2.remap(mixed, source_xy[..., 0], source_xy[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
