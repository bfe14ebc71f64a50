"""Names without places: noting whom a file lists, and inferring which face is whose.

An inferred name is stored as a tag's is, on a face that has no tag. Any tag, and the user's word, replaces it.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from faceverify.errors import FaceVerifyError
from faceverify.gallery.exchange.regions import unlisted_mark
from faceverify.gallery.lookup import PersonKey
from faceverify.gallery.photos.assignment import Known, Listed, assign
from faceverify.gallery.photos.pictures import same_faces
from faceverify.gallery.store import StoredFace, Transaction
from faceverify.models.calibration import Calibration

_EXAMPLES = 64


class Lists:
    """Stores the lists that one run of `index` reads. The copies of a photo may each have their own."""

    def __init__(self) -> None:
        self._read: dict[bytes, tuple[int, set[int]]] = {}  # by content: the paths read so far, and their people
        self.changed: set[bytes] = set()

    def store(self, tx: Transaction, content_hash: bytes, names: Iterable[str], people: dict[str, int | None]) -> None:
        """`people` remembers whom each name stands for, within one transaction."""
        before, forgotten = set(tx.listed.of(content_hash)), tx.photos.misplaced_tags(content_hash)
        paths, earlier = self._read.get(content_hash, (0, set()))
        listed = earlier & before  # Another program may have merged or forgotten someone since.
        for name in names:
            if forgotten and unlisted_mark(name) in forgotten:
                # A mark is one byte, so it may fit the name of someone else who was listed all along.
                listed |= before & {person.row for person in tx.people.ever_called(name)}
            else:
                if name not in people:
                    people[name] = _person_called(tx, name)
                listed.update(filter(None, [people[name]]))
        self._read[content_hash] = paths + 1, listed
        if before - listed and len(tx.photos.of_content(content_hash)) > paths + 1:
            listed = listed | before
        if listed != before:
            tx.listed.put(content_hash, listed)
            self.changed.add(content_hash)


def _person_called(tx: Transaction, name: str) -> int | None:
    with suppress(FaceVerifyError):  # A name that cannot be shown, or that several people have, names nobody.
        key = PersonKey(name)
        people = [known] if (known := key.find(tx)) else tx.people.ever_called(name) or [key.add(tx)]
        return people[0].row if len(people) == 1 else None
    return None


def forget_listings(tx: Transaction, person: int, names: Sequence[str]) -> None:
    """Mark these names as forgotten in the photos that list them, so that reading those again does not restore them."""
    for content_hash in tx.listed.contents_of(person):
        tx.photos.add_misplaced_tags(content_hash, map(unlisted_mark, names))
        tx.thumbnails.drop(content_hash)


def settle_names(tx: Transaction, read: set[bytes], lists: Lists, some_gone: bool, calibration: Calibration) -> int:
    """Infer names after an index.

    Any changed list or correction may affect other photos, so then all are inferred anew.
    """
    is_outdated = tx.listed.any() and (some_gone or tx.listed.inferred_after() != (tx.journal.latest() or 0))
    afresh = is_outdated or lists.changed or any(map(tx.listed.of, read))
    return infer_names(tx, read, calibration, lists.changed if afresh else None)


def after_undo(tx: Transaction, step: int, calibration: Calibration) -> None:
    """Take back what an index has inferred from that step."""
    if tx.listed.any() and (tx.listed.inferred_after() or 0) >= step:
        infer_names(tx, (), calibration, relisted=())


def infer_names(
    tx: Transaction, hashes: Iterable[bytes], calibration: Calibration, relisted: Collection[bytes] | None = None
) -> int:
    """Infer names in the pictures of these contents. Gives the number of faces that get a new name.

    `relisted` are the contents whose lists have changed. If it is given, every picture with a list is inferred anew.
    """
    afresh, relisted = relisted is not None, relisted or ()
    listed = tx.listed.all() if afresh else {}
    pictures = {tuple(tx.pictures.contents(content_hash)) for content_hash in {*hashes, *listed}}
    if not afresh:
        listed = {one: people for contents in pictures for one in contents if (people := tx.listed.of(one))}
    pictures = {
        contents for contents in pictures if len(contents) > 1 or contents[0] in listed or contents[0] in relisted
    }
    faces = {one: tx.faces.indexed_in(one) for contents in sorted(pictures) for one in contents}
    open_faces = {face.row: face for some in faces.values() for face in some if face.person is None or face.inferred}
    labels = tx.labels.of(open_faces)
    ruled_out = tx.labels.ruled_out(open_faces)

    def allows(face: StoredFace, person: int) -> bool:
        said = labels[face.row]
        return not (face.tag or said.ignored or said.denies(person) or (face.row, person) in ruled_out)

    photos, denied = [], set[tuple[int, int]]()
    for content_hash, people in sorted(listed.items()):
        if tx.photos.of_content(content_hash) or tx.photos.can_return(content_hash):
            placed = {face.person for face in faces[content_hash] if face.row not in open_faces}
            unnamed = [face for face in faces[content_hash] if face.row in open_faces]
            photos.append(Listed([face.row for face in unnamed], [one for one in people if one not in placed]))
            denied.update((face.row, one) for face in unnamed for one in people if not allows(face, one))
    names = _assigned(tx, photos, denied, calibration, open_faces, afresh)

    for contents in (contents for contents in pictures if len(contents) > 1):
        given = {
            face.row: names.get(face.row) if face.row in open_faces else face.person
            for one in contents
            for face in faces[one]
        }
        for face, other in same_faces(tx, [faces[one] for one in contents], calibration) if any(given.values()) else ():
            person, is_said = given[face.row], face.row not in open_faces
            if person and other.row in open_faces and allows(other, person) and (is_said or other.row not in names):
                names[other.row] = person

    changed = {face.row: names.get(face.row) for face in open_faces.values() if face.person != names.get(face.row)}
    tx.labels.put({one: replace(labels[one], person=person, from_tag=bool(person)) for one, person in changed.items()})
    if afresh:
        tx.listed.set_inferred_after(tx.journal.latest() or 0)
    return sum(map(bool, changed.values()))


def _assigned(
    tx: Transaction,
    photos: list[Listed],
    denied: set[tuple[int, int]],
    calibration: Calibration,
    open_faces: Collection[int],
    afresh: bool,
) -> dict[int, int]:
    """Like `assign`, but the photos hold face numbers instead of rows of the embeddings."""
    photos = [photo for photo in photos if photo.faces and photo.names]
    face_ids, embeddings = tx.faces.embeddings(face_id for photo in photos for face_id in photo.faces)
    row_of, known = {face_id: row for row, face_id in enumerate(face_ids.tolist())}, {}
    for person in {person for photo in photos for person in photo.names}:
        if examples := [one for one in tx.listed.examples(person, not afresh, _EXAMPLES) if one not in open_faces]:
            known[person] = Known(np.mean(tx.faces.embeddings(examples)[1], axis=0), len(examples))
    by_row = [Listed([row_of[face_id] for face_id in photo.faces], photo.names) for photo in photos]
    denied_rows = {(row_of[face_id], person) for face_id, person in denied if face_id in row_of}
    return {int(face_ids[row]): one for row, one in assign(embeddings, by_row, calibration, known, denied_rows).items()}


def candidates(tx: Transaction, groups: Sequence[Sequence[int]]) -> list[tuple[str, ...]]:
    """For each set of faces, the names that most of their photos list without a face; the commonest first."""
    unplaced = tx.listed.unplaced(face_id for faces in groups for face_id in faces)
    people = tx.people.by_row({person for some in unplaced.values() for person in some})
    found = []
    for faces in groups:
        lists = [unplaced[face_id] for face_id in faces if face_id in unplaced]
        counts = Counter(person for some in lists for person in some)
        ranked = sorted(counts, key=lambda person: (-counts[person], people[person].name))
        found.append(tuple(people[person].name for person in ranked if 2 * counts[person] >= len(lists)))
    return found
