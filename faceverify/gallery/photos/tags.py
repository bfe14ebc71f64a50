"""Naming indexed faces by the face tags that other programs wrote."""

import functools
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from faceverify.errors import FaceVerifyError
from faceverify.gallery.exchange.own_regions import own_records
from faceverify.gallery.exchange.regions import tags_on_faces
from faceverify.gallery.lookup import PersonKey
from faceverify.gallery.names import name_digest
from faceverify.gallery.store import Content, StoredFace, StoredPerson, Transaction
from faceverify.media.metadata import Metadata


class Tagged(NamedTuple):
    """One path's content, with what the file and its sidecar say."""

    content: Content
    metadata: Metadata
    sidecar: str | None


def can_change_tags(metadata: Metadata, sidecar: str | None) -> bool:
    """Whether the file can add or withdraw tags. One whose metadata was stripped says nothing about its names."""
    return bool(metadata.regions or metadata.in_picasa or (sidecar and not metadata.sidecar_problem))


def apply_tags(tx: Transaction, photos: Iterable[Tagged]) -> int:
    """Name faces by their tags, and give the number named. A tag is applied once, and again only when it changes."""
    digest = functools.cache(lambda name: name and name_digest(name))
    person_called = functools.cache(functools.partial(_person_called, tx))
    latest = {face.row: (face, name) for photo in photos for face, name in _names_in(tx, *photo)}
    changed = [(face, name) for face, name in latest.values() if not face.has_tag(digest(name))]
    labels, named = tx.labels.of(face.row for face, _ in changed), {}
    for face, name in changed:
        if face.named_by in (None, "tag"):
            person = person_called(name) if name else None
            person = None if labels[face.row].denies(person) else person
            named[face.row] = replace(labels[face.row], person=person, from_tag=person is not None)
    tx.labels.put(named)
    tx.faces.set_tags({face.row: digest(name) for face, name in changed})
    return sum(said.from_tag for said in named.values())


def return_tags(tx: Transaction, person: StoredPerson, holder: int) -> None:
    """After a merge into `holder` is undone, give this person back the faces that were tagged with their name."""
    names = tx.people.all_names(person)
    digests = {name_digest(name) for name in names if [one.row for one in tx.people.ever_called(name)] == [person.row]}
    theirs = (face.row for face in tx.faces.of_person(holder) if face.named_by == "tag" and face.tag in digests)
    tx.labels.put(
        {
            face_id: said.named(None) if said.denies(person.row) else replace(said, person=person.row)
            for face_id, said in tx.labels.of(theirs).items()
        }
    )
    # The gallery does not keep which name a list gave, so the next index reads those again.
    listing = (photo for digest in tx.listed.contents_of(holder) for photo in tx.photos.of_content(digest))
    tx.photos.restamp(photo._replace(stamp="") for photo in listing)


def _names_in(
    tx: Transaction, content: Content, metadata: Metadata, sidecar: str | None
) -> list[tuple[StoredFace, str | None]]:
    """Each face that has another program's tag, with that name, and each face that has lost its tag, with None."""
    tags = list(metadata.regions)
    if sidecar and (ours := own_records(tx, sidecar, tags)):
        tx.regions.put(ours.values())  # The sidecar may have been moved or copied here.
        tags = [region for region in tags if region not in ours or ours[region].copied]
    faces = tx.faces.indexed_in(content.hash)
    placed = tags_on_faces(tx, tags, faces, metadata, content)
    names = {face.row: region.name for region, face in placed.items()}
    # A face that has moved from under its tag keeps the name. Another copy of the photo may have a tag that this lacks.
    unplaced = [name_digest(region.name) for region in tags if region not in placed]
    return [
        (face, names.get(face.row))
        for face in faces
        if face.row in names
        or (face.tag and not any(map(face.has_tag, unplaced)) and len(tx.photos.of_content(content.hash)) <= 1)
    ]


def _person_called(tx: Transaction, name: str) -> int | None:
    with suppress(FaceVerifyError):  # A name that cannot be shown, or that several people have, names nobody.
        known = (key := PersonKey(name)).find(tx)
        return known.row if known else tx.faces.person_tagged(name_digest(name)) or key.add(tx).row
    return None
