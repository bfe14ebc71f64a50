"""Several frames as one probe, and marking what a camera took so that its faces are checked for liveness."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from faceverify import limits
from faceverify.errors import FaceVerifyError
from faceverify.faces.results import AlignedFaces
from faceverify.media.sources import PhotoSource


class Burst:
    """Photos of one moment, which can be given wherever a photo can. Each person counts once, by their best frames.

    >>> gallery.verify(Burst("webcam.jpg", "blurred.jpg", "webcam2.jpg"), "Ada").decision
    'same'
    """

    def __init__(self, *frames: PhotoSource | AlignedFaces) -> None:
        if not 1 <= len(frames) <= limits.UPLOAD_FILES:
            raise FaceVerifyError(f"expected 1 to {limits.UPLOAD_FILES} frames in a burst, got {len(frames)}")
        if any(isinstance(frame, list | tuple | Burst) for frame in frames):
            raise FaceVerifyError(f"expected one frame to each argument, as in {type(self).__name__}(*frames)")
        self.frames = frames


class Capture(Burst):
    """One photo, one clip, or the frames of a burst, from a camera. It can be given wherever a photo can.

    A face in it that is not found to be live gets a `code`, and so is never "same", named or enrolled.

    >>> gallery.verify(Capture("webcam.jpg"), "Ada").decision, gallery.verify(Capture("phone.jpg"), "Ada").code.value
    ('same', 'not_live')
    """


Source = PhotoSource | AlignedFaces | Burst


def listed(photos: Any) -> Iterable[Source]:
    """The photos as an iterable, even if only one was given."""
    return photos if isinstance(photos, Iterable) and not isinstance(photos, str | bytes | np.ndarray) else [photos]


def frames_of(photo: Source) -> Sequence[PhotoSource | AlignedFaces]:
    return photo.frames if isinstance(photo, Burst) else (photo,)


def probe(photo: Source, liveness: bool) -> Source:
    """The photo as a `Capture` if `liveness` is asked for, or else unchanged."""
    return Capture(*frames_of(photo)) if liveness else photo
