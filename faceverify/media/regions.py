"""A named face in a photo's metadata."""

import math
from dataclasses import dataclass, field

Area = tuple[float, float, float, float]

_SAME_FACE_SHARE = 0.5  # of the smaller area; programs draw a face tighter or looser
_SAME_SHAPE = 0.03  # a raw file's sensor, its preview and the developed picture differ by a few rows


@dataclass(frozen=True)
class Region:
    """`area_xyxy` is in shares, 0 to 1, of the pixels as stored: before the file's orientation is applied.

    `marked` says that its description is "faceverify", as in the regions that we write. `applied_to` is the width and
    height that the picture had when its regions were written, if the file says.
    """

    name: str
    area_xyxy: Area
    marked: bool = field(default=False, compare=False)
    applied_to: tuple[float, float] | None = field(default=None, compare=False)

    def fits(self, stored_size: tuple[int, int], is_turned: bool) -> bool:
        """Whether the picture still has the shape that it had. Some programs give a turned photo's upright size."""
        if self.applied_to is None or not all(stored_size):
            return True
        then, now = self.applied_to[0] / self.applied_to[1], stored_size[0] / stored_size[1]
        return any(abs(shape / now - 1) < _SAME_SHAPE for shape in ((then, 1 / then) if is_turned else (then,)))

    def same_place(self, other: "Region") -> bool:
        a, b = self.area_xyxy, other.area_xyxy
        common = (max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3]))
        return _size(common) > _SAME_FACE_SHARE * min(_size(a), _size(b))


def area_within_photo(left: float, top: float, width: float, height: float) -> Area | None:
    """The area clipped to the photo, or None if nothing of it lies inside."""
    sides = (left, top, left + width, top + height)
    x1, y1, x2, y2 = (round(min(max(side, 0.0), 1.0), 6) for side in sides)
    return (x1, y1, x2, y2) if all(map(math.isfinite, sides)) and _size((x1, y1, x2, y2)) else None


def _size(area: Area) -> float:
    return max(area[2] - area[0], 0) * max(area[3] - area[1], 0)
