"""From what a caller gives, a name, an ID or face numbers, to what the gallery holds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

from faceverify.errors import FaceVerifyError, UnknownPersonError
from faceverify.gallery.names import clean_id, clean_name, name_key, storable
from faceverify.gallery.results import GalleryFace, Info, Person
from faceverify.gallery.store import FORMAT, Store, StoredFace, StoredPerson, Template, Transaction
from faceverify.reasons import Reason

_IDS_LISTED = 20


@dataclass(frozen=True)
class PersonKey:
    """A name, an exact ID, or both. With a name, an empty ID picks the namesake who has none."""

    name: str | None
    id: str | None = None

    def __post_init__(self) -> None:
        if not clean_id(self.id) and self.name is None:
            raise FaceVerifyError("give a person's name or ID")
        object.__setattr__(self, "name", None if self.name is None else clean_name(self.name))

    @classmethod
    def optional(cls, name: str | None, exact_id: str | None) -> Self | None:
        return None if name is None and exact_id is None else cls(name, exact_id)

    @classmethod
    def exactly(cls, name: str, exact_id: str | None) -> Self:
        """A key that only one person can match: the holder of this ID, or else the one of this name who has none."""
        return cls(None, exact_id) if exact_id else cls(name, "")

    @classmethod
    def each(cls, names: str | Sequence[str] | None, exact_ids: str | Sequence[str] | None) -> list[Self]:
        """A key for each name and each ID. An empty ID adds no key, but makes the names pick people with no ID."""
        names, exact_ids = ([given] if isinstance(given, str) else list(given or ()) for given in (names, exact_ids))
        return [cls(name, "" if "" in exact_ids else None) for name in names] + [
            cls(None, one) for one in exact_ids if one
        ]

    def find(self, tx: Transaction) -> StoredPerson | None:
        if self.id:
            person = tx.people.with_id(self.id)
            if person and self.name and name_key(self.name) != name_key(person.name):
                message = f'the ID "{self.id}" belongs to someone who is not called "{self.name}"; check both'
                raise FaceVerifyError(message, Reason.CONFLICT)
            return person
        namesakes = [person for person in tx.people.called(str(self.name)) if self.id is None or person.id is None]
        if len(namesakes) > 1:
            choices = ", ".join(f'"{person.id or ""}"' for person in namesakes[:_IDS_LISTED])
            message = f'{len(namesakes)} people are called "{self.name}"; pick one by ID: {choices}'
            raise FaceVerifyError(message, Reason.AMBIGUOUS_NAME)
        return namesakes[0] if namesakes else None

    def require(self, tx: Transaction) -> StoredPerson:
        if (person := self.find(tx)) is None:
            who = f'with the ID "{self.id}"' if self.id else f'called "{self.name}"'
            raise UnknownPersonError(f"nobody {who} is in the gallery; check the list of people")
        return person

    def add(self, tx: Transaction) -> StoredPerson:
        """Add this person. One who is given by ID alone gets that ID as their name too."""
        return tx.people.add(self.name or clean_name(str(self.id)), self.id or None)


def require_template(tx: Transaction, key: PersonKey) -> tuple[StoredPerson, Template]:
    """The person and their template. An error repeats only the key, so it never reveals whose an ID is."""
    if (template := tx.people.template((person := key.require(tx)).row)) is None:
        raise FaceVerifyError(f'"{key.name or key.id}" has no usable photo left; enrol one', Reason.NO_FACE)
    return person, template


def require_faces(tx: Transaction, face_ids: int | Iterable[int]) -> list[StoredFace]:
    wanted = {face_ids} if isinstance(face_ids, int) else set(face_ids)
    found = tx.faces.by_id(wanted)
    if not wanted:
        raise FaceVerifyError("no face was given; choose one or more")
    if missing := wanted - found.keys():
        raise FaceVerifyError(f"no face {min(missing)} in the gallery; list the faces again", Reason.UNKNOWN_FACE)
    return [found[face_id] for face_id in sorted(wanted)]


def located(tx: Transaction, faces: list[StoredFace]) -> list[GalleryFace]:
    """Each face with its photo and its person."""
    paths = tx.photos.first_paths(face.row for face in faces if not face.enrolled)
    people = tx.people.by_row({face.person for face in faces if face.person})
    results = []
    for face in faces:
        path = face.enrolled_from if face.enrolled else paths.get(face.row)
        person = people.get(face.person or 0)
        name, exact_id = (person.name, person.id) if person else (None, None)
        box, time = face.box_and_time
        results.append(
            GalleryFace(face.row, path, box, face.enrolled, name, exact_id, time, face.disputed, inferred=face.inferred)
        )
    return results


def described(tx: Transaction, people: list[StoredPerson]) -> list[Person]:
    first_faces = tx.people.first_faces(person.row for person in people)
    results, dates = [], tx.retention.dates(person.row for person in people)
    for one in people:
        enrolled_at, matched_at = dates[one.row]
        days = _day_of(enrolled_at), None if matched_at is None else _day_of(matched_at)
        results.append(Person(one.name, one.photos, first_faces[one.row], one.id, one.metadata, one.row, *days))
    return results


def list_people(store: Store, containing: str, offset: int, limit: int | None) -> list[Person]:
    """A gallery that does not exist yet lists nobody."""
    if not store.exists():
        return []
    with store.reading() as tx:
        return described(tx, tx.people.listing(storable(containing, "text to look for"), offset, limit))


def gallery_info(tx: Transaction) -> Info:
    binding = tx.model.binding()
    name, fingerprint = (binding.name, binding.fingerprint) if binding else (None, None)
    return Info(tx.photos.count(), tx.faces.count(), tx.people.count(), name, fingerprint, FORMAT)


def _day_of(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, UTC).date().isoformat()
