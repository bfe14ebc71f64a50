"""What was said about a face passes to the same face in an edited photo, or in a second look at the same one.

It passes because the shot is the same, by its embedding or its pixels, and never because the path and the box are.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from faceverify.gallery import shots
from faceverify.gallery.exchange.regions import faces_under, placement, regions_at
from faceverify.gallery.names import name_digest
from faceverify.gallery.places import coincide, place_of
from faceverify.gallery.results import LostName
from faceverify.gallery.store import Content, Mark, NewFace, StoredFace, Transaction
from faceverify.media.metadata import Metadata
from faceverify.models.calibration import Calibration
from faceverify.models.embedder import unit_length
from faceverify.system.workers import chunks

_FACES_AT_ONCE = 4096
_SAME_TRACK_FAR = 1e-5  # the frame is one of the track's own, so this can be strict
_BETWEEN_SAMPLES = 1.1  # seconds, by which a track's ends may differ after a cut


class Edit(NamedTuple):
    """A path whose content changed."""

    path: str
    old_hash: bytes
    new_hash: bytes
    successors: dict[int, int]  # by labelled face of the old content, the same face in the new


class Sighting(NamedTuple):
    """An earlier version's face, found again at `time` in the edited video."""

    time: float
    embedding: np.ndarray


def store_faces(tx: Transaction, content: Content, found: list[NewFace], same_shot: float) -> int:
    """Replace a photo's stored faces with those just found, keeping their labels. Forgotten faces are left out.

    Gives the number of faces that are new.
    """
    earlier = tx.faces.indexed_in(content.hash) if tx.photos.content(content.hash) else []
    tx.photos.put_content(content)
    marks, fresh = tx.photos.forgotten(content.hash), []
    for new in found:
        place = place_of(new.face)
        if mark := next((mark for mark in marks if coincide(mark.place, place)), None):
            tx.photos.mark_forgotten(content.hash, Mark(mark.place, shots.signature_of(new.face, new.jpeg or b"")))
        elif (old := next((face for face in earlier if coincide(face.place, place)), None)) is None:
            fresh.append(new)
        else:
            earlier.remove(old)
            (embedding,) = unit_length(tx.faces.embeddings([old.row])[1])
            if old.code == new.face.code and embedding @ unit_length(np.asarray(new.embedding)) >= same_shot:
                tx.faces.redescribe(old.row, new.face)
            else:
                tx.pass_on(old.row, tx.faces.add(content.hash, [new])[0], keep=False)
                tx.faces.delete([old.row])
    tx.faces.add(content.hash, fresh)
    # An earlier face that is large enough but was not found again was a false detection, unless it is labelled.
    if missed := {face.row for face in earlier if face.box[3] - face.box[1] >= (content.smallest_face or 0)}:
        tx.faces.delete(missed - tx.faces.labelled(missed))
    return len(fresh)


def mark_of(tx: Transaction, face: StoredFace) -> Mark:
    jpeg = tx.faces.crop(face.row)
    return Mark(face.place, shots.signature_of(face.face, jpeg) if jpeg else None)


def signatures_in(tx: Transaction, content_hash: bytes) -> list[bytes]:
    """The pixel signatures of the faces to recognise after an edit: the labelled and the forgotten ones."""
    faces = tx.faces.indexed_in(content_hash)
    labelled = tx.faces.labelled(face.row for face in faces)
    marks = [mark_of(tx, face) for face in faces if face.row in labelled] + tx.photos.forgotten(content_hash)
    return [mark.signature for mark in marks if mark.signature]


def inherit_in_place(
    tx: Transaction,
    path: str,
    old: Content,
    new: Content,
    metadata: Metadata,
    sightings: Mapping[bytes, Sighting],
    calibration: Calibration,
) -> Edit:
    """Pass the labels of a file's old content to the same faces in its new content.

    The old content keeps its labels for now, since a copy of it may be elsewhere.
    """
    olds, news = tx.faces.indexed_in(old.hash), tx.faces.indexed_in(new.hash)
    labelled = tx.faces.labelled(face.row for face in olds) | {face.row for face in olds if face.tag}
    successors = dict(_by_embedding(tx, sorted(labelled), [face.row for face in news], calibration.same_shot))

    unmatched = [face for face in olds if face.row in labelled - successors.keys()]
    marks = [mark_of(tx, face) for face in unmatched] + tx.photos.forgotten(old.hash)
    free = [face for face in news if face.row not in successors.values()]
    same = {face: row for row, face in _by_sighting(tx, marks, sightings, free, calibration)}
    same |= {face: row for row, face in _by_pixels(tx, marks, old, free, new)}
    for face, row in same.items():
        if row < len(unmatched):
            successors[unmatched[row].row] = face.row
        elif face.person is None:
            tx.photos.mark_forgotten(new.hash, mark_of(tx, face))
            tx.faces.delete([face.row])

    _note_misplaced_tags(tx, old, new, metadata, successors, calibration)
    for face_id, successor in successors.items():
        tx.pass_on(face_id, successor, keep=True)
    return Edit(path, old.hash, new.hash, successors)


def _note_misplaced_tags(
    tx: Transaction,
    old: Content,
    new: Content,
    metadata: Metadata,
    successors: dict[int, int],
    calibration: Calibration,
) -> None:
    """Record the tags that an editor left in place while it moved the pixels, and that now lie over someone else."""
    regions = metadata.regions
    before = regions_at(regions, olds := tx.faces.indexed_in(old.hash), [face.box for face in olds], metadata, old)
    now = faces_under(regions, tx.faces.indexed_in(new.hash), metadata, new)
    misplaced = tx.photos.misplaced_tags(old.hash)
    for region, face in before.items():
        if face.has_tag(name_digest(region.name)):
            under = now[region].row if region in now else None
            if not under or not (under == successors.get(face.row) or _are_alike(tx, face.row, under, calibration)):
                misplaced.add(placement(region))
    marks = tx.photos.forgotten(old.hash)
    misplaced.update(map(placement, regions_at(regions, marks, [mark.place[:4] for mark in marks], metadata, old)))
    tx.photos.add_misplaced_tags(new.hash, misplaced)


def _are_alike(tx: Transaction, face_id: int, other: int, calibration: Calibration) -> bool:
    _, embeddings = tx.faces.embeddings([face_id, other])
    return len(embeddings) == 2 and bool(embeddings[0] @ embeddings[1] >= calibration.one_to_one().score)


def adopt_orphans(tx: Transaction, edits: Sequence[Edit], fresh: list[int], calibration: Calibration) -> None:
    """Pass the labels of faces whose photo is gone to the same faces among `fresh`, as after a renamed edit."""
    if not fresh:
        return
    orphans = tx.faces.by_id(tx.faces.labelled_without_photo())
    known = {face_id: successor for edit in edits for face_id, successor in edit.successors.items()}
    # A face that was aligned badly in the edit would spoil a template, so there the earlier one stays too.
    pairs = {face: known[face] for face in orphans.keys() & known if _are_alike(tx, face, known[face], calibration)}
    similar = dict(_by_embedding(tx, sorted(orphans.keys() - known), fresh, calibration.same_shot))
    faces = tx.faces.by_id(similar.values())
    pairs |= {one: other for one, other in similar.items() if _is_same_shot(tx, orphans[one], faces[other])}
    for face_id, successor in pairs.items():
        tx.pass_on(face_id, successor, keep=tx.photos.can_return(orphans[face_id].hash))


def _is_same_shot(tx: Transaction, face: StoredFace, other: StoredFace) -> bool:
    """Whether the pixels agree too, since two photos from one sitting can have embeddings as similar as an edit's.

    A video is not checked, because its best frame may change.
    """
    old, new = tx.photos.content(face.hash), tx.photos.content(other.hash)
    return face.in_video or bool(old and new and any(_by_pixels(tx, [mark_of(tx, face)], old, [other], new)))


def lost_names(tx: Transaction, edits: Sequence[Edit]) -> Iterator[LostName]:
    """The names that an edit left on no face of the photo, nor of a copy of it."""
    for edit in edits:
        if not tx.photos.of_content(edit.old_hash):
            before, now = ({face.person or 0 for face in tx.faces.indexed_in(digest)} for digest in edit[1:3])
            yield from (LostName(edit.path, one.name, one.id) for one in tx.people.by_row(before - now).values())


def _by_embedding(
    tx: Transaction, face_ids: Sequence[int], candidates: Sequence[int], least: float
) -> Iterator[tuple[int, int]]:
    """Each face with its most similar candidate, if that is the same face saved again."""
    for some in chunks(face_ids, _FACES_AT_ONCE):
        ids, embeddings = tx.faces.embeddings(some)
        best, chosen = np.full(len(ids), least), np.zeros(len(ids), np.int64)
        for other_ids, others in map(tx.faces.embeddings, chunks(candidates, _FACES_AT_ONCE)):
            if len(other_ids):
                similarities = unit_length(embeddings) @ unit_length(others).T
                chosen = np.where(similarities.max(axis=1) >= best, other_ids[similarities.argmax(axis=1)], chosen)
                best = np.maximum(best, similarities.max(axis=1))
        yield from zip(ids[chosen > 0].tolist(), chosen[chosen > 0].tolist(), strict=True)


def _by_sighting(
    tx: Transaction,
    marks: list[Mark],
    sightings: Mapping[bytes, Sighting],
    tracks: list[StoredFace],
    calibration: Calibration,
) -> Iterator[tuple[int, StoredFace]]:
    """Pairs of an index into `marks` and a track that shows that mark's face, at about the time of its frame."""
    for row, mark in enumerate(marks):
        if len(mark.place) > 4 and (seen := sightings.get(mark.signature or b"")):
            reach = mark.place[5] - mark.place[4] + _BETWEEN_SAMPLES
            near = {
                one.row: one
                for one in tracks
                if one.in_video and one.place[4] - reach <= seen.time <= one.place[5] + reach
            }
            for face_id, embedding in zip(*tx.faces.embeddings(near), strict=True):
                if embedding @ seen.embedding >= calibration.at(_SAME_TRACK_FAR).score:
                    yield row, near[face_id]


def _by_pixels(
    tx: Transaction, marks: list[Mark], old: Content, faces: list[StoredFace], new: Content
) -> Iterator[tuple[int, StoredFace]]:
    """Pairs of an index into `marks` and a face whose pixels agree with that mark's signature."""
    signed = {row: mark.signature for row, mark in enumerate(marks) if mark.signature}
    for face in faces if signed else ():
        sizes, jpeg = ((old.width, old.height), (new.width, new.height)), tx.faces.crop(face.row) or b""
        agreements = shots.agreements(list(signed.values()), sizes[0], face.face, jpeg, sizes[1])
        if agreements.max() >= shots.SAME_SHOT:
            yield list(signed)[agreements.argmax()], face
