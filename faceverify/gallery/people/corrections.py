"""The user's corrections to people and faces. Each change here is one step that `undo` can take back."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from faceverify.errors import FaceVerifyError
from faceverify.gallery.lookup import PersonKey, require_faces
from faceverify.gallery.matching.matcher import Matcher
from faceverify.gallery.names import clean_id, clean_metadata, clean_name
from faceverify.gallery.people.checks import FORCE, check_merging, check_naming
from faceverify.gallery.photos.listed import infer_names
from faceverify.gallery.photos.pictures import in_every_file
from faceverify.gallery.places import coincide
from faceverify.gallery.store import Labels, StoredFace, StoredPerson, Transaction
from faceverify.models.calibration import Calibration
from faceverify.reasons import Reason


def rename(tx: Transaction, key: PersonKey, new_name: str) -> None:
    person = key.require(tx)
    _change(tx, "rename", person, person._replace(name=clean_name(new_name)))


def update(tx: Transaction, key: PersonKey, new_id: str | None, metadata: Any) -> StoredPerson:
    person = changed = key.require(tx)
    if new_id is not None:
        changed = changed._replace(id=clean_id(new_id))
    if metadata is not None:
        changed = changed._replace(metadata=clean_metadata(metadata))
    _change(tx, "update", person, changed)
    return changed


def _change(tx: Transaction, action: str, person: StoredPerson, changed: StoredPerson) -> None:
    other = PersonKey.exactly(changed.name, changed.id).find(tx)
    if other and other.row != person.row:
        taken = f'the ID "{changed.id}"' if changed.id else f'"{changed.name}"'
        raise FaceVerifyError(f"{taken} is already in the gallery; merge the two, or choose another", Reason.CONFLICT)
    tx.journal.begin(action)
    tx.people.put(changed)


def merge(tx: Transaction, calibration: Calibration, key: PersonKey, into_key: PersonKey, force: bool) -> None:
    """Give one person's faces to another, who also takes their ID and metadata where they have none."""
    person, into = key.require(tx), into_key.require(tx)
    if person.row == into.row:
        raise FaceVerifyError(f'"{key.name or key.id}" and "{into_key.name or into_key.id}" are already one person')
    if not force:
        check_merging(Matcher(tx, calibration), person, into)
    labels = tx.labels.of(tx.labels.about(person.row))
    tx.journal.begin("merge")
    merged = {face_id: _with_person_replaced(said, person.row, into.row) for face_id, said in labels.items()}
    enrolled: dict[bytes, list[StoredFace]] = defaultdict(list)
    for face in tx.faces.of_person(into.row):
        enrolled[face.hash] += [face] * face.enrolled
    for face in (face for face in tx.faces.of_person(person.row) if face.enrolled):
        for same in (same for same in enrolled[face.hash] if coincide(face.place, same.place)):
            # Both were enrolled from this photo. The earlier face stays, so taking back the later enrolment is safe.
            merged[max(face.row, same.row)] = Labels(removed=[into.row])
    tx.labels.put(merged)
    tx.retention.take_dates(into.row, tx.retention.dates([person.row])[person.row])
    tx.people.delete_into(person, into.row)
    tx.people.put(
        into._replace(id=into.id or person.id, metadata=person.metadata if into.metadata is None else into.metadata)
    )


def _with_person_replaced(labels: Labels, person: int, into: int) -> Labels:
    named = into if labels.person == person else labels.person
    rejected, removed = (
        sorted({into if other == person else other for other in people} - {named or 0})
        for people in (labels.rejected, labels.removed)
    )
    return replace(labels, person=named, rejected=rejected, removed=removed)


def name_faces(tx: Transaction, calibration: Calibration, face_ids: Iterable[int], key: PersonKey, force: bool) -> int:
    """Name the faces. Unless forced, those rejected for this person are left out, and the rest must match."""
    given, known = require_faces(tx, face_ids), key.find(tx)
    rejected = set() if force or not known else tx.labels.rejected_faces(known.row)
    if not (given := [face for face in given if face.row not in rejected]):
        raise FaceVerifyError(
            f'you said that these faces are not "{key.name or key.id}"; {FORCE}', Reason.UNLIKE_PERSON
        )
    tx.journal.begin("name")
    person = known or key.add(tx)
    everywhere = [face for face in in_every_file(tx, given, calibration) if face.row not in rejected]
    # An indexed face that takes its name from an enrolled duplicate needs no label of its own.
    faces = [face for face in _with_duplicates(tx, everywhere) if face.named_by != "duplicate"]
    if faces := [face for face in faces if face.person != person.row or face.named_by == "tag"]:
        hashes = {face.hash for face in faces}
        # A name that was only inferred for another face in these photos gives way.
        rivals = [
            one.row
            for one in tx.faces.sharing_content(face.row for face in faces)
            if one.inferred and one.person == person.row
        ]
        tx.labels.put({face_id: said.named(None) for face_id, said in tx.labels.of(rivals).items()})
        labels = tx.labels.of(face.row for face in faces)
        if not force:
            tx.labels.put({face.row: labels[face.row].named(None) for face in faces if face.person})
            check_naming(Matcher(tx, calibration), person, [face.row for face in faces if face.face.code is None])
        tx.labels.put({face.row: labels[face.row].named(person.row) for face in faces})
        infer_names(tx, hashes, calibration)
    return len(given)


def reject(tx: Transaction, face_ids: int | Iterable[int], key: PersonKey | None) -> None:
    """Record that the faces are not this person. With no `key`, each is rejected from its own person or group."""
    faces, person = _with_duplicates(tx, require_faces(tx, face_ids)), key.require(tx) if key else None
    faces += _in_other_files(tx, faces, also_unnamed=bool(person))
    unnamed = [] if person else [face.row for face in faces if face.person is None]
    numbers = tx.groups.numbers(unnamed)
    if ungrouped := next((face_id for face_id in unnamed if not numbers.get(face_id)), None):
        raise FaceVerifyError(f"face {ungrouped} has no name and no group; say which person it is not")
    groups = tx.groups.members({number for number in numbers.values() if number})
    labels = tx.labels.of(face.row for face in faces)
    tx.journal.begin("reject")
    for face in faces:
        if wrong := person.row if person else face.person:
            said = labels[face.row].named(None) if labels[face.row].person == wrong else labels[face.row]
            labels[face.row] = replace(said, rejected=[*said.rejected, wrong])
    tx.labels.put(labels)
    for members in groups.values():
        # Faces rejected from a group are not thereby said to be one person, but nothing keeps them apart either.
        tx.labels.split(set(members) - set(unnamed), set(members) & set(unnamed))
    tx.groups.look_again(unnamed)


def remove_faces(tx: Transaction, face_ids: int | Iterable[int], key: PersonKey | None = None) -> int:
    """Unname the faces without rejecting them. With `key`, they must all be that person's."""
    given, person = require_faces(tx, face_ids), key.require(tx) if key else None
    for face in given:
        if face.person is None or (person and face.person != person.row):
            whose = f'one of "{person.name}"' if person else "named"
            raise FaceVerifyError(f"face {face.row} is not {whose}; list the faces again", Reason.UNKNOWN_FACE)
    tx.journal.begin("remove")
    take_from_people(tx, given + _in_other_files(tx, given, also_unnamed=False))
    return len(given)


def take_from_people(tx: Transaction, named: list[StoredFace]) -> None:
    faces = _with_duplicates(tx, named)
    labels = tx.labels.of(face.row for face in faces)
    tx.labels.put(
        {
            face.row: replace(labels[face.row].named(None), removed=[*labels[face.row].removed, face.person or 0])
            for face in faces
        }
    )


def _in_other_files(tx: Transaction, faces: list[StoredFace], also_unnamed: bool) -> list[StoredFace]:
    """The same faces in the other files of their pictures, where they have the same names."""
    if not ((binding := tx.model.binding()) and binding.calibration):
        return []
    people = {face.person for face in faces if face.person}
    others = in_every_file(tx, faces, binding.calibration)[len(faces) :]
    return [face for face in others if face.person in people or also_unnamed]


def _with_duplicates(tx: Transaction, faces: list[StoredFace]) -> list[StoredFace]:
    """These faces, and the duplicates that have the same names, since a correction must hold for both."""
    people = {face.person for face in faces if face.person}
    duplicates = [
        duplicate for duplicate in tx.faces.duplicates_of(face.row for face in faces) if duplicate.person in people
    ]
    return list({face.row: face for face in (*faces, *duplicates)}.values())
