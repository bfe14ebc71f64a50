"""Naming indexed faces by the face tags that other programs wrote."""

from contextlib import suppress
from dataclasses import replace

from faceverify.errors import FaceVerifyError
from faceverify.gallery.exchange.regions import faces_under, own_records
from faceverify.gallery.lookup import PersonKey
from faceverify.gallery.names import name_digest
from faceverify.gallery.store import Content, StoredFace, Transaction
from faceverify.media.metadata import Metadata


def apply_tags(tx: Transaction, content: Content, metadata: Metadata, sidecar: str | None) -> int:
    """Gives the number of faces named. A tag is applied once, and again only when it changes."""
    if not metadata.regions and (sidecar is None or metadata.sidecar_problem):
        return 0  # An editor that strips all metadata has not thereby said that the names are wrong.
    ours = own_records(tx, sidecar, metadata.regions) if sidecar else {}
    tx.regions.put(ours.values())  # The sidecar may have been moved or copied here.
    tags = [region for region in metadata.regions if region not in ours or ours[region].copied]
    faces = tx.faces.indexed_in(content.hash)
    names = {face.id: region.name for region, face in faces_under(tags, faces, metadata, content).items()}
    # Another copy of the photo may have a tag that this one lacks.
    has_copies = len(tx.photos.of_content(content.hash)) > 1
    return sum(_retag(tx, face, names.get(face.id)) for face in faces if face.id in names or not has_copies)


def _retag(tx: Transaction, face: StoredFace, name: str | None) -> bool:
    if face.tag == (tag := name_digest(name) if name else None):
        return False
    labels, person = tx.labels.of([face.id])[face.id], None
    if face.named_by in (None, "tag"):
        with suppress(FaceVerifyError):  # A name that cannot be shown, or that several people have, names nobody.
            if name and tag:
                key = PersonKey(name)
                known = key.find(tx)
                person = known.row if known else tx.faces.person_tagged(tag) or key.add(tx).row
        person = None if labels.denies(person) else person
        tx.labels.put({face.id: replace(labels, person=person, from_tag=person is not None)})
    tx.faces.set_tag(face.id, tag)
    return person is not None
