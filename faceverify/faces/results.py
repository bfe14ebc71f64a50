"""What the pipeline's stages give."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from faceverify.errors import PhotoError
from faceverify.faces.detections import overlaps
from faceverify.reasons import Reason, sentence

Box = tuple[float, float, float, float]

SAME_PLACE_OVERLAP = 0.4


@dataclass(frozen=True)
class Face:
    """One face, in the upright photo's pixels.

    `box` is x1, y1, x2, y2, and `landmarks` are the eyes, nose tip and mouth corners. `score` is the detector's.
    `yaw` is in degrees, and `quality` runs from 0 to 1. `code` and `problem` say why the face cannot be judged, if so;
    `hindrance` is `covered` or `turned` where it can, but less surely.
    A face in a video is seen from `start` to `end`, and best at `time`, all in seconds.
    A face in a `Capture` has a `code` unless it is `live`; `liveness` is its median score over that many `frames`.

    >>> (face,) = detect("ada1.jpg")
    >>> face.problem, abs(face.yaw) < 30, face.quality > 0.5
    (None, True, True)
    """

    box: Box
    landmarks: tuple[tuple[float, float], ...]
    score: float
    code: Reason | None = None
    yaw: float = 0.0
    quality: float = 1.0
    hindrance: Reason | None = None
    time: float | None = None
    start: float | None = None
    end: float | None = None
    live: bool | None = None
    liveness: float | None = None
    frames: int | None = None  # None unless it was checked for liveness
    problem: str | None = field(default=None, init=False)  # Without a default, the OpenAPI schema would omit it.

    def __post_init__(self) -> None:
        object.__setattr__(self, "problem", sentence(self.code))

    @property
    def failed_liveness(self) -> bool:
        """Whether it was checked, and not found to be live."""
        return self.frames is not None and not self.live


def same_place(box: Sequence[float], other: Sequence[float]) -> bool:
    """Whether two boxes in one picture are one face, perhaps found by different detectors."""
    return bool(overlaps(np.array(box), np.array([other]))[0] > SAME_PLACE_OVERLAP)


def shared_seconds(span: Sequence[float], other: Sequence[float]) -> float:
    """How long two spans of a video, each a start and an end, overlap. It is negative if there is a gap between."""
    return min(span[1], other[1]) - max(span[0], other[0])


@dataclass(frozen=True)
class AlignedFaces:
    """The wanted faces of one photo or video, each with its aligned crop. Where there is none, `code` says why.

    It can be given wherever a photo can, so that a face that was shown is not looked for again.

    >>> found = Pipeline().find_faces("party.jpg")
    >>> leftmost = min(range(3), key=lambda row: found.faces[row].box)
    >>> verify(found.only(leftmost), "ada1.jpg").decision
    'same'
    """

    photo: str  # its name in results
    path: str | None  # absolute, if it came from a file
    hash: bytes | None
    width: int
    height: int
    faces: list[Face]
    crops_rgb: list[np.ndarray]
    code: Reason | None

    def only(self, *positions: int) -> Self:
        """The same photo with just these faces."""
        faces, crops = [self.faces[row] for row in positions], [self.crops_rgb[row] for row in positions]
        return replace(self, faces=faces, crops_rgb=crops)

    @property
    def subject_code(self) -> Reason | None:
        """Why the one face that was asked for is missing or cannot be judged."""
        return self.faces[0].code if self.faces else self.code or Reason.NO_FACE

    def require_subject(self) -> Self:
        if self.subject_code:
            raise PhotoError(self.photo, code=self.subject_code)
        return self


@dataclass(frozen=True)
class EmbeddedFaces(AlignedFaces):
    """Aligned faces with a row of `embeddings` for each, from the model whose fingerprint is `model`.

    >>> analysis = Pipeline().analyse("party.jpg")
    >>> len(analysis.faces), len(analysis.embeddings)
    (3, 3)
    """

    embeddings: np.ndarray
    model: str

    def only(self, *positions: int) -> Self:
        return replace(super().only(*positions), embeddings=self.embeddings[list(positions)])
