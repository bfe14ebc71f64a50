"""Adding an export to a gallery, all or nothing. Where the two disagree, the gallery's labels are kept."""

import base64
import itertools
import os
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from faceverify.errors import FaceVerifyError
from faceverify.faces.pipeline import Pipeline
from faceverify.gallery.bound_store import BoundStore
from faceverify.gallery.crops import embed_stored
from faceverify.gallery.exchange.archive import Reader, Record
from faceverify.gallery.exchange.dated import check_dated, store_dated
from faceverify.gallery.exchange.regions import unlisted_mark
from faceverify.gallery.lookup import PersonKey
from faceverify.gallery.names import clean_id, clean_metadata, clean_name, name_digest
from faceverify.gallery.places import Place, at_any, coincide
from faceverify.gallery.shots import SIGNATURE_BYTES
from faceverify.gallery.store import (
    Content,
    IndexedPhoto,
    Labels,
    Mark,
    NewFace,
    RegionRecord,
    StoredFace,
    StoredPerson,
    Transaction,
    face_from,
    place_from,
)
from faceverify.media.dates import iso_time
from faceverify.reasons import Reason
from faceverify.system.files import StrPath, checked_path
from faceverify.system.workers import Progress

_FACES_AT_ONCE = 512
_FORGOTTEN = 0  # in place of a person's row
_DAMAGE = (zipfile.BadZipFile, zlib.error, OSError, EOFError, StopIteration, RuntimeError)
_BAD_VALUES = (LookupError, ValueError, TypeError, AttributeError, OverflowError)


@dataclass(slots=True)
class _Incoming:
    """A face of the export. Its labels refer to people by their line in the export, counted from 1."""

    hash: bytes
    enrolled_from: str | None
    place: Place
    labels: Labels
    tag: bytes | None
    duplicates: tuple[int, ...]
    has_crop: bool
    own: StoredFace | None = None  # the same face in the gallery
    forgotten: bool = False
    embedding: np.ndarray | None = None

    @property
    def owners(self) -> list[int]:
        return _owners(self.labels) if self.labels.person or self.enrolled_from is not None else []


def import_gallery(bound: BoundStore, path: StrPath, progress: Progress) -> None:
    try:
        with zipfile.ZipFile(checked_path(path)) as archive:
            pipeline = bound.ready(if_new=(reader := Reader(archive)).model)
            job = _Import(reader, pipeline)  # Damage shows now, before a gallery is created or locked.
            if bound.store.exists():
                with bound.reading(pipeline, long=True) as tx:
                    job.match(tx)
            job.embed(progress)
            with bound.transaction(pipeline, "create", long=True, if_new=reader.model) as tx:
                job.match(tx)
                job.embed(progress)
                job.store(tx)
    except FileNotFoundError as error:
        raise FaceVerifyError(f"{path}: no such file; check the path", Reason.UNREADABLE) from error
    except (*_DAMAGE, *_BAD_VALUES) as error:
        message = f"{path}: damaged, or not a gallery export; nothing was imported"
        raise FaceVerifyError(message, Reason.UNREADABLE) from error


class _Import:
    def __init__(self, reader: Reader, pipeline: Pipeline) -> None:
        self._reader, self._pipeline = reader, pipeline
        small = ("people", "forgotten_people", "folders", "photos", "forgotten", "regions")
        self._tables = {name: list(reader.table(name)) for name in small}
        self._faces = list(map(_incoming, reader.table("faces")))
        check_dated(reader, self._tables["people"])
        self._matched_at: object = None

    def match(self, tx: Transaction) -> None:
        """Find each face in the gallery, unless nothing has changed there since the last time."""
        if self._matched_at == (state := (tx.faces.last_id(), tx.faces.count(), tx.journal.latest())):
            return
        self._matched_at, forgotten = state, tx.photos.all_forgotten()
        by_photo = defaultdict(list)
        for own in tx.faces.all():
            by_photo[own.hash, own.enrolled].append(own)
        owners, labels = self._known_people(tx), tx.labels.of()

        def is_theirs(face: _Incoming, own: StoredFace) -> bool:
            return not {owners.get(number) for number in face.owners}.isdisjoint(_owners(labels[own.row]))

        def take(face: _Incoming, fits: Callable[[_Incoming, StoredFace], bool]) -> StoredFace | None:
            others = by_photo.get((face.hash, face.enrolled_from is not None), [])
            for own in others:
                if ((there := own.place) == face.place or coincide(there, face.place)) and fits(face, own):
                    others.remove(own)
                    return own
            return None

        # One photo can be enrolled under several accounts, or again after a removal. Each account's own comes first.
        for face in self._faces:
            face.own = None if face.enrolled_from is None else take(face, is_theirs)
        for face in self._faces:
            face.own = face.own or take(face, lambda *_: True)
            face.forgotten = not face.own and at_any(face.place, (mark.place for mark in forgotten.get(face.hash, ())))

    def _known_people(self, tx: Transaction) -> dict[int, int | None]:
        """Map each person's number in the export to their row in the gallery, found by uid, ID or name."""
        uids, rows = tx.people.uids(), {}
        for number, record in enumerate(self._tables["people"], 1):
            row = next(filter(None, map(uids.get, record["uids"])), None)
            rows[number] = row or ((namesake := _namesake(tx, record)) and namesake.row)
        return rows

    def embed(self, progress: Progress) -> None:
        """Embed the faces that the gallery lacks."""
        lacking = [
            face.has_crop and face.embedding is None and not (face.own or face.forgotten) for face in self._faces
        ]
        pairs, done = itertools.compress(zip(self._faces, self._reader.table("faces"), strict=True), lacking), 0
        while any(lacking) and (some := list(itertools.islice(pairs, _FACES_AT_ONCE))):
            embeddings = embed_stored(self._pipeline, [_jpeg(record) or b"" for _, record in some])
            for (face, record), embedding in zip(some, embeddings, strict=True):
                face_from(record, record["code"])  # so that damage here, too, shows before a gallery is created
                face.embedding = embedding
            progress(done := done + len(some), sum(lacking))

    def store(self, tx: Transaction) -> None:
        rows = self._store_people(tx)
        superseded = self._store_photos(tx)
        self._store_lists(tx, rows)
        self._store_faces(tx, rows, superseded)
        for number, record in enumerate(self._tables["people"], 1):
            if rows[number] is None:
                names = record["person"], *record["former_names"]
                tx.faces.shorten_tags(name_digest(name) for name in names if not tx.people.ever_called(name))
        tx.people.add_uids(None, [str(record["uid"]) for record in self._tables["forgotten_people"]])
        store_dated(tx, self._reader, [(rows[number], one) for number, one in enumerate(self._tables["people"], 1)])
        for record in self._tables["forgotten"]:
            x1, y1, x2, y2, *times = map(float, record["box"])
            mark = Mark((x1, y1, x2, y2, *times), record["signature"] and bytes.fromhex(record["signature"]))
            if mark.signature is not None and len(mark.signature) != SIGNATURE_BYTES:
                raise ValueError("not a signature")
            faces = tx.faces.indexed_in(content_hash := bytes.fromhex(record["hash"]))
            if not at_any(mark.place, (face.place for face in faces)):  # It may have been restored since.
                tx.photos.mark_forgotten(content_hash, mark)
        for record in self._tables["regions"]:
            x1, y1, x2, y2 = map(float, record["area_xyxy"])
            person = None if record["person"] is None else rows[record["person"] + 1]
            sidecar, digest = record["sidecar"], int(record["digest"])
            if not any(
                (own.digest, own.area_xyxy) == (digest, (x1, y1, x2, y2)) for own in tx.regions.in_sidecar(sidecar)
            ):
                tx.regions.put([RegionRecord(sidecar, (x1, y1, x2, y2), digest, person, bool(record["copied"]))])
        if self._reader.unrecorded_sidecars and self._tables["photos"]:
            tx.regions.set_unrecorded(True)

    def _store_people(self, tx: Transaction) -> dict[int | None, int | None]:
        """Add the new people. Maps each number in the export to a row in the gallery, or to None if forgotten."""
        theirs, uids = defaultdict(list), tx.people.uids()
        for face in self._faces:
            theirs[face.labels.person].append(face)
        rows: dict[int | None, int | None] = {None: None}
        for number, record in enumerate(self._tables["people"], 1):
            name, exact_id, faces = clean_name(record["person"]), clean_id(record["id"]), theirs[number]
            if record["uids"] and all(uid in uids for uid in record["uids"]):
                rows[number] = next(filter(None, map(uids.get, record["uids"])), None)
                continue
            namesake = _namesake(tx, record)
            # An export of format 1 has no uids, so there the faces show who was renamed or forgotten since.
            owner = _present_owner(faces)
            if known := [uids[uid] for uid in record["uids"] if uid in uids]:
                rows[number] = next(filter(None, known), None)
            elif namesake:
                rows[number] = namesake.row
            elif owner == _FORGOTTEN or (owner and not record["uids"]):
                rows[number] = None if owner == _FORGOTTEN else owner
            else:
                rows[number] = row = tx.people.add(
                    name, exact_id, clean_metadata(record["metadata"]), record["uids"]
                ).row
                tx.people.add_former_names(row, map(clean_name, record["former_names"]))
                if record["enrolled_at"] is not None:
                    tx.retention.set_enrolled(row, record["enrolled_at"])
            tx.people.add_uids(rows[number], map(str, record["uids"]))
        return rows

    def _store_photos(self, tx: Transaction) -> dict[bytes, bytes]:
        """Store contents, paths and folders. Gives, for each photo edited since the export, its old and new hash."""
        own, superseded = {content.hash for content in tx.photos.contents()}, dict[bytes, bytes]()
        at_path = tx.photos.hashes_by_path()
        placed = set(at_path.values())
        for record in self._tables["photos"]:
            digest = bytes.fromhex(record["hash"])
            if digest not in own:
                smallest_face = record["smallest_face"] and int(record["smallest_face"])
                size = max(1, int(record["width"])), max(1, int(record["height"]))
                tx.photos.put_content(
                    Content(digest, *size, record["detector"] and str(record["detector"]), smallest_face)
                )
                misplaced = ((tuple(map(float, area)), bytes.fromhex(tag)) for area, tag in record["misplaced_tags"])
                tx.photos.add_misplaced_tags(digest, misplaced)
            if record["picture"] and not tx.pictures.key(digest):
                tx.pictures.join(digest, bytes.fromhex(record["picture"]))
            for path in record["paths"]:
                if path in at_path:
                    superseded |= {} if digest in placed else {digest: at_path[path]}
                elif digest not in placed or os.path.lexists(path):  # Otherwise it has been moved since.
                    taken = record["taken"].get(path)
                    tx.photos.put(IndexedPhoto(path, digest, "", iso_time(str(taken))), fresh=False)
        own_folders = tx.folders.all()
        for record in self._tables["folders"]:
            if tx.photos.count(folder := str(record["folder"])) or os.path.lexists(folder):
                tx.folders.add(folder)
                theirs = [(str(within), str(pattern)) for within, pattern in record["exclusions"]]
                tx.folders.set_exclusions(tx.folders.exclusions() + ([] if folder in own_folders else theirs))
        if self._reader.format == 1:
            tx.folders.add_those_with_photos()
        return superseded

    def _store_lists(self, tx: Transaction, rows: dict[int | None, int | None]) -> None:
        """Store who is listed in each photo. A person forgotten since gets a mark, so no index restores the name."""
        for record in (record for record in self._tables["photos"] if record["listed"]):
            digest, numbers = bytes.fromhex(record["hash"]), [int(line) + 1 for line in record["listed"]]
            if not tx.listed.of(digest):
                tx.listed.put(digest, filter(None, (rows[number] for number in numbers)))
            for person in (self._tables["people"][number - 1] for number in numbers if rows[number] is None):
                tx.photos.add_misplaced_tags(digest, map(unlisted_mark, (person["person"], *person["former_names"])))

    def _store_faces(self, tx: Transaction, rows: dict[int | None, int | None], superseded: dict[bytes, bytes]) -> None:
        own_labels, changed, face_ids = tx.labels.of(), dict[int, Labels](), list[int | None]()
        splits: dict[int, int] = defaultdict(tx.labels.new_split)
        lacking = any(not (face.own or face.forgotten) for face in self._faces)
        for face, record in zip(
            self._faces, self._reader.table("faces") if lacking else itertools.repeat({}), strict=False
        ):
            of_forgotten = face.owners and not any(map(rows.get, face.owners))
            face_id = face.own.row if face.own else None
            if not (
                face_id
                or face.forgotten
                or of_forgotten
                or _is_repeat(tx, face, rows, changed)
                or _is_outdated(tx, face, superseded)
            ):
                jpeg = None if face.embedding is None else _jpeg(record)
                new = NewFace(face_from(record, record["code"]), face.embedding, jpeg)
                (face_id,) = tx.faces.add(face.hash, [new], face.enrolled_from)
                if face.tag:
                    tx.faces.set_tags({face_id: face.tag})
                for duplicate in filter(None, (face_ids[line] for line in face.duplicates)):
                    tx.faces.link_duplicates(
                        *((face_id, duplicate) if face.enrolled_from is None else (duplicate, face_id))
                    )
            face_ids.append(face_id)
            if face_id and face.labels is not _NO_LABELS and not (face.own and face.own.removed):
                own = own_labels[face_id]
                theirs = replace(
                    face.labels,
                    person=rows[face.labels.person],
                    rejected=list(filter(None, (rows[number] for number in face.labels.rejected))),
                    removed=list(filter(None, (rows[number] for number in face.labels.removed))),
                    sides=own.sides or {splits[split]: side for split, side in face.labels.sides.items()},
                )
                if (merged := own.filled_from(theirs)) != own:
                    changed[face_id] = merged
                    if merged.from_tag and face.tag and face.own and not face.own.tag:
                        tx.faces.set_tags({face_id: face.tag})
        tx.labels.put(changed)


_NO_LABELS = Labels()


def _owners(labels: Labels) -> list[int]:
    """The people whose `forget` erases an enrolled face: its person, or those from whom it was taken."""
    return [labels.person] if labels.person else labels.denied


def _present_owner(faces: list[_Incoming]) -> int | None:
    """The row of the person who now has half or more of these faces, or `_FORGOTTEN` if that many were forgotten."""
    owners = Counter(_FORGOTTEN if face.forgotten else face.own and face.own.person for face in faces)
    return next((owner for owner, count in owners.items() if owner is not None and 2 * count >= len(faces)), None)


def _namesake(tx: Transaction, record: Record) -> StoredPerson | None:
    return PersonKey.exactly(record["person"], record["id"]).find(tx)


def _is_repeat(tx: Transaction, face: _Incoming, rows: dict[int | None, int | None], given: dict[int, Labels]) -> bool:
    """Whether its person has this enrolled face already, as when two accounts that shared a photo were merged."""
    if face.enrolled_from is None or (person := rows[face.labels.person]) is None:
        return False
    enrolled = (own for own in tx.faces.in_content(face.hash) if own.enrolled)
    return at_any(face.place, (own.place for own in enrolled if person in (own.person, given.get(own.row, own).person)))


def _is_outdated(tx: Transaction, face: _Incoming, superseded: dict[bytes, bytes]) -> bool:
    """Whether the photo was edited since the export, and this face is labelled or forgotten in the new version."""
    if face.enrolled_from is not None or (newer := superseded.get(face.hash)) is None:
        return False
    faces = tx.faces.indexed_in(newer)
    labelled = tx.faces.labelled(own.row for own in faces)
    return at_any(
        face.place,
        [*(own.place for own in faces if own.row in labelled), *(mark.place for mark in tx.photos.forgotten(newer))],
    )


def _incoming(record: Record) -> _Incoming:
    labels, source, has_crop = _labels(record), record["enrolled_from"], record["jpeg"] is not None
    if not has_crop and (source is None or labels.person):
        raise ValueError("only a removed face has no crop")
    has_crop &= source is None or bool(labels.person)  # No undo here could bring a removed face back.
    tag, duplicates = record["tag"] and bytes.fromhex(record["tag"]), tuple(record["twins"])
    return _Incoming(bytes.fromhex(record["hash"]), source, place_from(record), labels, tag, duplicates, has_crop)


def _labels(record: Record) -> Labels:
    if record["named"] is None and not any(map(record.__getitem__, ("rejected", "removed", "splits", "ignored"))):
        return _NO_LABELS
    return Labels(
        None if record["named"] is None else int(record["named"]) + 1,
        bool(record["from_tag"]),
        [int(number) + 1 for number in record["rejected"]],
        [int(number) + 1 for number in record["removed"]],
        {int(split): int(side) for split, side in record["splits"].items()},
        bool(record["ignored"]),
    )


def _jpeg(record: Record) -> bytes | None:
    return record["jpeg"] and base64.b64decode(record["jpeg"], validate=True)
