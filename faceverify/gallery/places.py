"""A face's place in a photo or a video. It identifies the face when the file is read again, or after an erasure."""

from collections.abc import Iterable, Sequence

import numpy as np

from faceverify.faces.detections import overlaps
from faceverify.faces.results import Face, same_place, shared_seconds

Place = Sequence[float]
"""A box; in a video, followed by the start and the end."""


def place_of(face: Face) -> tuple[float, ...]:
    return face.box if face.start is None or face.end is None else (*face.box, face.start, face.end)


def coincide(place: Place, other: Place) -> bool:
    if len(place) == 4 or len(other) == 4:
        return same_place(place[:4], other[:4])
    # Another look at a video may pick another frame of the same track.
    shared = shared_seconds(place[4:], other[4:])
    shorter = min(place[5] - place[4], other[5] - other[4])
    return shared >= shorter / 2 and bool(overlaps(np.array(place[:4]), np.array([other[:4]]))[0] > 0.1)


def at_once(place: Place, other: Place) -> bool:
    """Whether two faces of one file are in view together, as those of a photo always are."""
    return len(place) == 4 or len(other) == 4 or shared_seconds(place[4:], other[4:]) >= 0


def at_any(place: Place, others: Iterable[Place]) -> bool:
    return any(coincide(place, other) for other in others)
