"""What was said about a face passes to the same face in an edited photo, or in a second look at the same one."""

from collections.abc import Iterator, Sequence

import numpy as np

from faceverify.gallery.places import at_any, coincide, place_of
from faceverify.gallery.store import Content, Mark, NewFace, Transaction
from faceverify.models.embedder import unit_length
from faceverify.system.workers import chunks

_FACES_AT_ONCE = 4096


def store_faces(tx: Transaction, content: Content, found: list[NewFace], same_shot: float, again: bool) -> int:
    """Store what a look at a photo found, in place of an earlier look's. Gives the number of faces that are new.

    Forgotten faces are left out, unless the user asked to look `again`.
    """
    earlier = tx.faces.indexed_in(content.hash) if tx.photos.content(content.hash) else []
    if forgotten := [mark.place for mark in tx.photos.forgotten(content.hash)]:
        found = [new for new in found if again or not at_any(place_of(new.face), forgotten)]
        for new in found:
            tx.photos.unmark_forgotten(content.hash, place_of(new.face))
    tx.photos.put_content(content)
    fresh = []
    for new in found:
        if (old := next((face for face in earlier if coincide(face.place, place_of(new.face))), None)) is None:
            fresh.append(new)
            continue
        earlier.remove(old)
        (embedding,) = unit_length(tx.faces.embeddings([old.id])[1])
        if old.code == new.face.code and embedding @ unit_length(np.asarray(new.embedding)) >= same_shot:
            tx.faces.redescribe(old.id, new.face)
        else:
            tx.pass_on(old.id, tx.faces.add(content.hash, [new])[0], keep=False)
            tx.faces.delete([old.id])
    tx.faces.add(content.hash, fresh)
    # What this look should have found and did not was no face, unless the user says otherwise.
    if missed := {face.id for face in earlier if face.box[3] - face.box[1] >= (content.smallest_face or 0)}:
        tx.faces.delete(missed - tx.faces.labelled(missed))
    return len(fresh)


def inherit_in_place(tx: Transaction, old_hash: bytes, new: Content, same_shot: float) -> None:
    """For a path whose content changed. The old version keeps its labels, since a copy of it may be elsewhere."""
    heirs, old = tx.faces.indexed_in(new.hash), tx.photos.content(old_hash)
    if old and abs(new.width * old.height - new.height * old.width) < 0.01 * new.width * old.height:
        # A forgotten face left no embedding to recognise it by, so it is known by its place alone.
        ratio = new.width / old.width
        places = [(*(side * ratio for side in place[:4]), *place[4:]) for place, _ in tx.photos.forgotten(old_hash)]
        for heir in (heir for heir in heirs if heir.person is None and at_any(heir.place, places)):
            tx.photos.mark_forgotten(new.hash, Mark(heir.place, None))
            tx.faces.delete([heir.id])
    labelled = tx.faces.labelled(face.id for face in tx.faces.indexed_in(old_hash))
    for face_id, heir_id in _same_shots(tx, sorted(labelled), [heir.id for heir in heirs], same_shot):
        tx.pass_on(face_id, heir_id, keep=True)


def adopt_orphans(tx: Transaction, heirs: list[int], same_shot: float) -> None:
    """Labelled faces whose photo is gone hand over to the same face among `heirs`, as after a rename with an edit."""
    if heirs:
        for face_id, heir_id in list(_same_shots(tx, tx.faces.labelled_without_photo(), heirs, same_shot)):
            tx.pass_on(face_id, heir_id, keep=tx.photos.can_return(tx.faces.by_id([face_id])[face_id].hash))


def _same_shots(
    tx: Transaction, face_ids: Sequence[int], heirs: Sequence[int], least: float
) -> Iterator[tuple[int, int]]:
    """Each face with its most similar heir, if that is the same face saved again."""
    for some in chunks(face_ids, _FACES_AT_ONCE):
        ids, embeddings = tx.faces.embeddings(some)
        best, chosen = np.full(len(ids), least), np.zeros(len(ids), np.int64)
        for heir_ids, heir_embeddings in map(tx.faces.embeddings, chunks(heirs, _FACES_AT_ONCE)):
            if len(heir_ids):
                similarities = unit_length(embeddings) @ unit_length(heir_embeddings).T
                chosen = np.where(similarities.max(axis=1) >= best, heir_ids[similarities.argmax(axis=1)], chosen)
                best = np.maximum(best, similarities.max(axis=1))
        yield from zip(ids[chosen > 0].tolist(), chosen[chosen > 0].tolist(), strict=True)
