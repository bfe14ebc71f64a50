"""A decoded photo, and upright cutouts of it. Turning and copying all of a large one costs half as much as decoding."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import cv2
import numpy as np

ORIENTATIONS = range(1, 9)  # EXIF's; from 5 up, rows and columns change places
_FLIPS = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}  # OpenCV's code for the flip that then remains
_CHEAP_PIXELS = 2**20

Side = TypeVar("Side", int, float)


@dataclass(frozen=True)
class Cutout:
    """The point at x, y of the full-size upright photo is at (x, y) * scale - corner_xy here."""

    rgb: np.ndarray
    scale: float
    corner_xy: tuple[float, float] = (0, 0)


@dataclass(frozen=True)
class Photo:
    """`width` and `height` are upright and full-size. `scale` is below 1 when a JPEG was decoded smaller."""

    as_stored: np.ndarray  # RGB
    scale: float
    width: int
    height: int
    orientation: int
    decode_again: Callable[[float], "Photo"] | None = None  # takes the longer side

    @classmethod
    def of_stored(cls, rgb: np.ndarray, scale: float, width: int, height: int, orientation: int) -> "Photo":
        """`width` and `height` are the full size before the orientation is applied."""
        width, height = (height, width) if orientation >= 5 else (width, height)
        return cls(rgb, scale, width, height, orientation)

    def has_more(self, least_scale: float) -> bool:
        """Whether the photo was decoded at less than this scale, and can be decoded larger."""
        return least_scale > self.scale and self.decode_again is not None

    def with_scale(self, least_scale: float) -> "Photo":
        """This photo, decoded again if it was decoded smaller than that."""
        if least_scale <= self.scale or self.decode_again is None:
            return self
        return self.decode_again(least_scale * max(self.width, self.height))

    @cached_property
    def rgb(self) -> np.ndarray:
        """All that was decoded, upright."""
        return self._upright(self.as_stored)

    def cutout(self, box_xyxy: tuple[float, ...], least_scale: float) -> Cutout:
        """The pixels under a box, given in upright full-size pixels. A small photo is given whole.

        The cutout may be shrunk, but not below `least_scale`.
        """
        width, height = self.as_stored.shape[:2][:: 1 if self.orientation >= 5 else -1]
        if width * height <= _CHEAP_PIXELS:
            return Cutout(self.rgb, self.scale)
        halvings = int(max(1, min(self.scale / least_scale, width, height))).bit_length() - 1
        factor = 2**halvings
        left, right = _whole_blocks(box_xyxy[0] * self.scale, box_xyxy[2] * self.scale, factor, width)
        top, bottom = _whole_blocks(box_xyxy[1] * self.scale, box_xyxy[3] * self.scale, factor, height)
        x1, y1, x2, y2 = box_as_stored((left, top, right, bottom), width, height, self.orientation)
        part = self.as_stored[y1:y2, x1:x2]
        for _ in range(halvings):  # Halving is several times faster than any other ratio.
            part = cv2.resize(part, (part.shape[1] // 2, part.shape[0] // 2), interpolation=cv2.INTER_LINEAR_EXACT)
        return Cutout(self._upright(part), self.scale / factor, (left / factor, top / factor))

    def overview(self, long_side: int) -> Cutout:
        """The whole photo; shrunk, but not to a longer side below `long_side`."""
        return self.cutout((0, 0, self.width, self.height), long_side / max(self.width, self.height))

    def _upright(self, rgb: np.ndarray) -> np.ndarray:
        rgb = cv2.transpose(rgb) if self.orientation >= 5 else rgb
        return cv2.flip(rgb, _FLIPS[self.orientation]) if self.orientation in _FLIPS else rgb


def box_as_stored(
    box_xyxy: tuple[Side, ...], width: Side, height: Side, orientation: int
) -> tuple[Side, Side, Side, Side]:
    """Where a box of the upright photo lies before the orientation tag is applied."""
    x1, y1, x2, y2 = box_xyxy
    if orientation in (2, 3, 6, 7):
        x1, x2 = width - x2, width - x1
    if orientation in (3, 4, 7, 8):
        y1, y2 = height - y2, height - y1
    return (y1, x1, y2, x2) if orientation >= 5 else (x1, y1, x2, y2)


def _whole_blocks(start: float, end: float, block: int, limit: int) -> tuple[int, int]:
    """Narrow a range to a whole number of blocks inside the photo, and at least one.

    A partial block would fall at the other end of a mirrored photo.
    """
    first = min(max(0, int(start)), limit - block)
    return first, first + block * max(1, (min(round(end), limit) - first) // block)
