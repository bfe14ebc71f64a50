"""A named face in a photo's metadata."""

import math
from dataclasses import dataclass

Area = tuple[float, float, float, float]

_SAME_FACE_SHARE = 0.5  # of the smaller area; programs draw a face tighter or looser


@dataclass(frozen=True)
class Region:
    """`area_xyxy` is in shares, 0 to 1, of the pixels as stored: before the file's orientation is applied.

    `marked` says that its description is "faceverify", as in the regions that release 0.2.0 wrote.
    """

    name: str
    area_xyxy: Area
    marked: bool = False

    def same_place(self, other: "Region") -> bool:
        a, b = self.area_xyxy, other.area_xyxy
        common = (max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3]))
        return _size(common) > _SAME_FACE_SHARE * min(_size(a), _size(b))


def area_within_photo(left: float, top: float, width: float, height: float) -> Area | None:
    """None if nothing of it lies in the photo."""
    sides = (left, top, left + width, top + height)
    x1, y1, x2, y2 = (round(min(max(side, 0.0), 1.0), 6) for side in sides)
    return (x1, y1, x2, y2) if all(map(math.isfinite, sides)) and _size((x1, y1, x2, y2)) else None


def _size(area: Area) -> float:
    return max(area[2] - area[0], 0) * max(area[3] - area[1], 0)
