"""What a gallery's methods return. The field names are also the JSON of the CLI and the HTTP API."""

from dataclasses import dataclass, field
from typing import Any

from faceverify.faces.results import Box
from faceverify.reasons import Reason
from faceverify.system.text import counted


@dataclass(frozen=True)
class Candidate:
    """An enrolled person whom a face resembles. It `passes` if it is alike enough to be given their name."""

    person: str
    id: str | None
    similarity: float
    threshold: float
    passes: bool
    metadata: Any


@dataclass(frozen=True)
class Enrolment:
    """What became of one photo. With the code `duplicate`, `candidate` is whom the face is enrolled as already."""

    photo: str
    person: str
    enrolled: bool
    reason: str | None
    face: int | None = None
    code: Reason | None = None
    id: str | None = None
    metadata: Any = None
    candidate: Candidate | None = None


@dataclass(frozen=True)
class Identity:
    """One face. `similarity` and `threshold` are for the named person, or else for the nearest one.

    `code` and `reason` say why the face cannot be judged, if so. The code is `look_alike` where two people fit about
    equally, and `candidates` then lists both. In a video it is seen from `start` to `end`.
    """

    box: Box
    person: str | None
    similarity: float | None
    reason: str | None
    code: Reason | None
    id: str | None
    metadata: Any
    threshold: float | None
    candidates: tuple[Candidate, ...]
    time: float | None
    start: float | None
    end: float | None


@dataclass(frozen=True)
class Identified:
    """A photo's faces. `threshold` is that of two ordinary portraits; each face has its own."""

    photo: str
    faces: tuple[Identity, ...]
    threshold: float
    estimated: bool
    reason: str | None = None
    code: Reason | None = None


@dataclass(frozen=True)
class Match:
    """A picture, or a stretch of a video, that shows whom a search was for.

    `confirmed` means that the user or a tag named this face, and `maybe` that it is only a near match.
    Where several `people` were asked for together, the face is that of the least certain one.
    `present` is everyone who is known to be in the picture, and `copies` are its other files.
    `copy` is where the file was copied, if that was asked for and could be done.
    """

    photo: str
    box: Box
    similarity: float
    face: int
    confirmed: bool
    threshold: float
    estimated: bool
    maybe: bool
    person: str | None
    id: str | None
    metadata: Any
    people: tuple[str, ...]
    taken: str | None
    time: float | None
    start: float | None
    end: float | None
    copy: str | None = None
    present: tuple[str, ...] = ()
    copies: tuple[str, ...] = ()


class Matches(list[Match]):
    """`undated` counts the pictures that a search with dates left out because they have none."""

    undated = 0


@dataclass(frozen=True)
class Skipped:
    photo: str
    reason: str
    code: Reason


@dataclass(frozen=True)
class LostName:
    """A person who was named in a photo, and whose face was not found again after the file changed."""

    photo: str
    person: str
    id: str | None


@dataclass(frozen=True)
class Indexing:
    """Counts of paths. `faces` counts those in the added and changed ones, and any that a second look found.

    `ignored` counts the other files by suffix, `tagged` the faces that tags named in this run, and `disputed` all the
    tags that disagree with their person's other faces. `inferred` counts the faces that this run named from a list of
    the people in their picture, or from another of its files; `unplaced` counts all the photos that have an unnamed
    face and list someone who has none. `left_out` are the folders and files passed over.
    """

    added: int
    changed: int
    removed: int
    unchanged: int
    faces: int
    skipped: tuple[Skipped, ...]
    ignored: dict[str, int]
    tagged: int
    disputed: int
    lost: tuple[LostName, ...] = ()
    inferred: int = 0
    unplaced: int = 0
    left_out: tuple[str, ...] = ()

    def summary(self) -> str:
        paths = (
            f"{self.added:,} added, {self.changed:,} changed, {self.removed:,} removed, {self.unchanged:,} unchanged"
        )
        parts = [f"{paths}, {len(self.skipped):,} skipped", f"{counted(self.faces, 'face')} in the files read"]
        if self.tagged:
            parts.append(f"{self.tagged:,} named by tags")
        if self.inferred:
            parts.append(f"{self.inferred:,} named by inference")
        if self.left_out:
            parts.append(f"{counted(len(self.left_out), 'folder or file', 'folders or files')} left out")
        if self.lost:
            parts.append(f"{counted(len(self.lost), 'name')} lost")
        if self.ignored:
            parts.append(f"ignored {', '.join(f'{count:,} {kind}' for kind, count in self.ignored.items())}")
        return "; ".join(parts)


@dataclass(frozen=True)
class Folder:
    """An indexed folder. It is not `present` while it is missing, as when its drive is unplugged.

    It is not `finished` while it is being indexed, or if that was stopped midway.
    """

    folder: str
    photos: int
    present: bool
    exclude: tuple[str, ...] = ()
    finished: bool = True


@dataclass(frozen=True)
class Picture:
    """An indexed photo or video. `copies` are its other indexed files, such as an edit or a Live Photo's clip."""

    photo: str
    taken: str | None
    copies: tuple[str, ...] = ()


@dataclass(frozen=True)
class Person:
    """An enrolled person. `face` is their first face, and `number` the gallery's own, which is never reused.

    `enrolled_on` and `matched_on` are the days, in UTC, of their first enrolment and of their last match.
    """

    person: str
    photos: int
    face: int | None
    id: str | None
    metadata: Any
    number: int = field(default=0, compare=False)
    enrolled_on: str = field(default="", compare=False)
    matched_on: str | None = field(default=None, compare=False)


@dataclass(frozen=True)
class GalleryFace:
    """A stored face. `photo` is None when it has a name but its photo is no longer in any indexed folder.

    It is `disputed` if a tag named it, and it is unlike that person's other faces. For a face that you have not named,
    `faces_in` gives the `guess` that searches and `identify` go by, and the names that its photo has `listed` with no
    face. A name is `inferred` if it was worked out from such a list, or from another file of the picture.
    """

    face: int
    photo: str | None
    box: Box
    enrolled: bool
    person: str | None
    id: str | None
    time: float | None
    disputed: bool
    guess: Candidate | None = None
    inferred: bool = False
    listed: tuple[str, ...] = ()


@dataclass(frozen=True)
class Group:
    """`suggestion` is the enrolled person whom the faces match, if any.

    `listed` are the names that their photos list with no face, the most often listed first.
    """

    group: int
    faces: tuple[int, ...]
    suggestion: Candidate | None
    listed: tuple[str, ...] = ()


@dataclass(frozen=True)
class Step:
    """A change that can be undone.

    The `action` is enroll, name, reject, remove, split, ignore, restore, rename, update, merge or remove_folder.
    `person` is None unless it concerns one person, and `folder` unless it removed one.
    """

    step: int
    action: str
    person: str | None
    id: str | None
    faces: tuple[int, ...]
    folder: str | None = None


@dataclass(frozen=True)
class Forgetting:
    """What `forget` erases: `faces`, and the name in `sidecars`. The `near` matches are left for review.

    `named_in` lists the files in the indexed folders in which other programs wrote the name; they are not changed.
    `unsearched` lists the indexed folders that are missing or empty, as on an unplugged drive; the name may stay there.
    `token` stands for the person and the faces, and can be given to `forget` as what was `shown`.
    """

    person: str
    id: str | None
    faces: tuple[GalleryFace, ...]
    sidecars: tuple[str, ...]
    near: tuple[GalleryFace, ...]
    named_in: tuple[str, ...] = ()
    token: str = ""
    unsearched: tuple[str, ...] = ()


@dataclass(frozen=True)
class Erasure:
    """The random identifier of someone who was forgotten. It says who they were only to a backup that holds them."""

    uid: str


@dataclass(frozen=True)
class AuditRecord:
    """A decision or a change. `time` is in UTC, `action` is the command's name, and `key` names the caller's key.

    `person` and `id` are as they are now. They are None if it concerned nobody who is still in the gallery.
    """

    time: str
    action: str
    person: str | None
    id: str | None
    decision: str
    code: Reason | None
    key: str | None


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
    """`written` means that the sidecar now has all our names for the photo; otherwise `reason` says why not.

    `changed` means that the file was written in this run, or in a dry run that it would be.
    `people` are the names that we have in it.
    """

    photo: str
    sidecar: str
    written: bool
    reason: str | None
    code: Reason | None
    changed: bool = False
    people: tuple[str, ...] = ()
