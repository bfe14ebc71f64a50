"""What goes into the repositories and comes out of them."""

import json
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from faceverify.faces.results import Box, Face
from faceverify.models.calibration import Calibration
from faceverify.reasons import Reason

DAY = 86_400  # seconds


class Binding(NamedTuple):
    """The model that made a gallery's embeddings."""

    fingerprint: str
    name: str
    folder: str | None  # None for the shipped model
    calibration: Calibration | None  # None until an upgraded gallery has met its model


class Content(NamedTuple):
    """One distinct file, however many paths lead to it, and how it was searched for faces."""

    hash: bytes
    width: int
    height: int
    detector: str | None
    smallest_face: int | None


class IndexedPhoto(NamedTuple):
    path: str
    hash: bytes
    stamp: str  # changes when the file or its sidecar does
    taken: str | None


class NewFace(NamedTuple):
    face: Face
    embedding: np.ndarray | None  # None, like the crop, for an enrolled face that was removed
    jpeg: bytes | None


class StoredFace(NamedTuple):
    row: int  # the number by which users know the face; `face_id` in arguments
    hash: bytes
    enrolled_from: str | None
    geometry: str  # `face_fields` as JSON. It is parsed only on demand, since that is slow.
    code: str | None
    person: int | None
    named_by: Literal["user", "tag", "duplicate"] | None
    outlier: bool
    tag: bytes | None

    @property
    def face(self) -> Face:
        return face_from(json.loads(self.geometry), self.code)

    @property
    def box(self) -> Box:
        return self.box_and_time[0]

    @property
    def box_and_time(self) -> tuple[Box, float | None]:
        fields = json.loads(self.geometry)
        return _box_from(fields), fields.get("time")

    @property
    def in_video(self) -> bool:
        return '"time"' in self.geometry

    @property
    def place(self) -> tuple[float, ...]:
        return place_from(json.loads(self.geometry))

    def has_tag(self, tag: bytes | None) -> bool:
        """Whether this is the face's tag. The stored digest may have been cut to a `short_tag`."""
        return tag.startswith(self.tag) if tag and self.tag else tag == self.tag

    @property
    def enrolled(self) -> bool:
        return self.enrolled_from is not None

    @property
    def inferred(self) -> bool:
        """Whether its name was worked out from a list of the people in the picture, or from another of its files."""
        return self.named_by == "tag" and self.tag is None

    @property
    def disputed(self) -> bool:
        return self.named_by == "tag" and self.outlier

    @property
    def confirmed(self) -> int | None:
        """The face's person, unless only a disputed tag names them."""
        return None if self.disputed else self.person

    @property
    def removed(self) -> bool:
        """Whether it is an enrolled face with no person. It is kept for an undo, and so that no import restores it."""
        return self.enrolled and self.person is None


class StoredPerson(NamedTuple):
    row: int
    name: str
    id: str | None
    metadata: Any
    photos: int


class StoredStep(NamedTuple):
    number: int
    action: str
    person: StoredPerson | None
    face_ids: list[int]
    folder: str | None


class Dates(NamedTuple):
    """When a person was enrolled and last matched, in seconds since 1970. A match is rounded down to its day."""

    enrolled_at: int
    matched_at: int | None


class AuditRow(NamedTuple):
    time: int  # in microseconds
    nonce: int
    action: str
    uid: str | None
    decision: str
    code: str | None
    key: str | None
    expires_at: int


class Mark(NamedTuple):
    """Where a forgotten face is. `signature` identifies that shot (see `shots.py`); earlier formats had none."""

    place: tuple[float, ...]
    signature: bytes | None


class Template(NamedTuple):
    embedding: np.ndarray
    quality: float  # of its best face
    consistency: float = 1.0  # the mean score between two of the person's faces
    covered: float = 0.0  # the share of its faces that are partly hidden


@dataclass(frozen=True)
class Labels:
    """All that was said about one face. People are given by their rows."""

    person: int | None = None
    from_tag: bool = False
    rejected: list[int] = field(default_factory=list)
    removed: list[int] = field(default_factory=list)
    sides: dict[int, int] = field(default_factory=dict)  # split -> the side of it that the face is on
    ignored: bool = False

    @property
    def denied(self) -> list[int]:
        return self.rejected + self.removed

    def denies(self, person: int | None) -> bool:
        return person in self.denied

    def named(self, person: int | None) -> Self:
        """These labels after the user names the face, which overrides what was said before."""
        return replace(self.yielding_to(person), person=person, ignored=False)

    def yielding_to(self, person: int | None) -> Self:
        """These labels without a tag's name, and without any rejection or removal for this person."""
        rejected, removed = ([other for other in people if other != person] for people in (self.rejected, self.removed))
        return replace(
            self, person=None if self.from_tag else self.person, from_tag=False, rejected=rejected, removed=removed
        )

    def filled_from(self, other: Self) -> Self:
        """These labels, with their gaps filled from `other`. On either side, the user's label outranks a tag."""
        named = self
        if self.person is None or (
            self.from_tag and not other.from_tag and (other.person or other.denies(self.person))
        ):
            named = replace(other, person=None, from_tag=False) if self.denies(other.person) else other
        return replace(
            named,
            rejected=sorted({*self.rejected, *other.rejected} - {named.person or 0}),
            removed=sorted({*self.removed, *other.removed} - {named.person or 0}),
            sides=self.sides or other.sides,
            ignored=(self.ignored or other.ignored) and named.person is None,
        )


class RegionRecord(NamedTuple):
    """A name that we wrote to a sidecar. `person` is None once they are forgotten."""

    sidecar: str
    area_xyxy: tuple[float, ...]
    digest: int
    person: int | None
    copied: bool = False


def short_tag(tag: bytes) -> bytes:
    return tag[:1]


def face_fields(face: Face) -> dict[str, Any]:
    """What is stored and exported of a face, besides its code."""
    return {name: value for name, value in vars(face).items() if value is not None and name not in ("code", "problem")}


def face_from(fields: dict[str, Any], code: str | None) -> Face:
    optional = "yaw", "quality", "time", "start", "end"
    numbers: dict[str, Any] = {name: float(fields[name]) for name in optional if name in fields}
    return Face(
        _box_from(fields),
        tuple([(float(x), float(y)) for x, y in fields["landmarks"]]),
        float(fields["score"]),
        Reason(code) if code else None,
        hindrance=Reason(fields["hindrance"]) if "hindrance" in fields else None,
        **numbers,
    )


def place_from(fields: dict[str, Any]) -> tuple[float, ...]:
    """A face's place from its stored fields; the same as `place_of` gives for a `Face`."""
    box = _box_from(fields)
    return (*box, float(fields["start"]), float(fields["end"])) if "start" in fields and "end" in fields else box


def _box_from(fields: dict[str, Any]) -> Box:
    x1, y1, x2, y2 = map(float, fields["box"])
    return x1, y1, x2, y2


def code_of_format_1(problem: str) -> Reason:
    """The code for a `problem` of format 1, which stored one of three sentences."""
    return next((Reason(f"too_{word}") for word in ("small", "dark") if word in problem), Reason.TOO_BLURRED)
