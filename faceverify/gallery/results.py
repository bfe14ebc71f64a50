"""What a gallery's methods return. The field names are also the JSON of the CLI and the HTTP API."""

from dataclasses import dataclass

from faceverify.faces.finder import Box
from faceverify.system.text import counted


@dataclass(frozen=True)
class Enrolment:
    photo: str
    person: str
    enrolled: bool
    reason: str | None
    face: int | None = None


@dataclass(frozen=True)
class Identity:
    """`similarity` is to the named person, or else to the nearest one."""

    box: Box
    person: str | None
    similarity: float | None
    reason: str | None


@dataclass(frozen=True)
class Identified:
    photo: str
    faces: tuple[Identity, ...]
    threshold: float
    estimated: bool
    reason: str | None = None


@dataclass(frozen=True)
class Match:
    """`confirmed` means that the user named this face."""

    photo: str
    box: Box
    similarity: float
    face: int
    confirmed: bool
    threshold: float
    estimated: bool


@dataclass(frozen=True)
class Skipped:
    photo: str
    reason: str


@dataclass(frozen=True)
class Indexing:
    """Counts of paths; `faces` counts the faces in the added and changed ones."""

    added: int
    changed: int
    removed: int
    unchanged: int
    faces: int
    skipped: tuple[Skipped, ...]

    def summary(self) -> str:
        paths = (
            f"{self.added:,} added, {self.changed:,} changed, {self.removed:,} removed, {self.unchanged:,} unchanged"
        )
        return f"{paths}, {len(self.skipped):,} skipped; {counted(self.faces, 'new face')}"


@dataclass(frozen=True)
class Person:
    person: str
    photos: int
    face: int | None


@dataclass(frozen=True)
class GalleryFace:
    """`photo` is None when the face has a name but its photo is no longer in any indexed folder."""

    face: int
    photo: str | None
    box: Box
    enrolled: bool


@dataclass(frozen=True)
class Group:
    group: int
    faces: tuple[int, ...]


@dataclass(frozen=True)
class Info:
    photos: int
    faces: int
    people: int
    model: str | None
    fingerprint: str | None
    format: int


@dataclass(frozen=True)
class Sidecar:
    photo: str
    sidecar: str
    written: bool
    reason: str | None
