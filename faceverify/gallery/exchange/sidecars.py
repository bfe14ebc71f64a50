"""`write-xmp`: named faces as regions in XMP sidecars, in the Metadata Working Group's form."""

import functools
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from faceverify.errors import FaceVerifyError
from faceverify.gallery.exchange.own_regions import own_records, record_earlier_sidecars, record_of
from faceverify.gallery.exchange.regions import faces_under, tags_on_faces
from faceverify.gallery.exchange.sidecar_erasure import NAME_LEFT, finish_erasures
from faceverify.gallery.names import name_key
from faceverify.gallery.results import Sidecar
from faceverify.gallery.store import Content, RegionRecord, Store, StoredFace, Transaction
from faceverify.media import folders
from faceverify.media.bundles import bundle_of
from faceverify.media.captions import captions_of
from faceverify.media.folders import MediaFile
from faceverify.media.metadata import Metadata, read_metadata
from faceverify.media.regions import Region
from faceverify.media.sources import content_hash
from faceverify.media.xmp import Xmp, read_xmp, write_xmp
from faceverify.reasons import Reason, sentence
from faceverify.system.files import cause_of
from faceverify.system.workers import Progress, chunks

_PHOTOS_A_TRANSACTION = 200


@dataclass
class _Update:
    photo: str
    sidecar: str
    document: Xmp | None = None  # None if the file needs no change
    records: list[RegionRecord] = field(default_factory=list)
    obsolete: list[RegionRecord] = field(default_factory=list)
    code: Reason | None = None
    reason: str | None = None
    people: tuple[str, ...] = ()

    def result(self, dry_run: bool) -> Sidecar:
        changed = self.document is not None and self.code is not Reason.UNWRITABLE
        written = self.code is None and not (dry_run and changed)
        return Sidecar(self.photo, self.sidecar, written, self.reason, self.code, changed, self.people)


def write_sidecars(store: Store, progress: Progress, dry_run: bool = False) -> list[Sidecar]:
    """Write each indexed photo's named faces beside it, and clear our regions where a name has gone."""
    record_earlier_sidecars(store)
    files_in = functools.lru_cache(64)(folders.files_in)
    with store.reading(long=True) as tx:
        paths = _photos_to_visit(tx, files_in)
    results, done = [], 0
    for some in chunks(paths, _PHOTOS_A_TRANSACTION):
        with store.reading() as tx:
            updates = [_planned(tx, path, files_in(os.path.dirname(path)).get(path)) for path in some]  # noqa: PTH120
        if not dry_run:
            _save_all(store, updates)
        results += [update.result(dry_run) for update in updates]
        progress(done := done + len(some), len(paths))
    for sidecar, cause in () if dry_run else finish_erasures(store).items():
        results.append(Sidecar(sidecar, sidecar, False, NAME_LEFT.format(cause), Reason.UNWRITABLE))
    return results


def _save_all(store: Store, updates: list[_Update]) -> None:
    # Recorded first, so that after a kill the gallery still knows of every name that may be in a file.
    with store.writing() as tx:
        tx.regions.put(record for update in updates if update.document for record in update.records)
    saved = [update for update in updates if _saved(update)]
    with store.writing() as tx:
        tx.regions.delete(record for update in saved for record in update.obsolete)
        tx.regions.put(record for update in saved for record in update.records)


def _photos_to_visit(tx: Transaction, files_in: Callable[[str], dict[str, MediaFile]]) -> list[str]:
    """The photos that have a named face, or whose sidecar has one of our regions."""
    named = tx.photos.of_faces(face.row for face in tx.faces.named_in_library() if not (face.in_video or face.inferred))
    paths = {photo.path for photos in named.values() for photo in photos}
    written = {record.sidecar for record in tx.regions.all() if not record.copied}
    for folder in set(map(os.path.dirname, written)):
        files = files_in(folder).values()
        paths |= {file.path for file in files if file.sidecar in written and tx.photos.at(file.path)}
    return sorted(paths)


def _planned(tx: Transaction, path: str, file: MediaFile | None) -> _Update:
    photo = tx.photos.at(path)
    update = _Update(path, file.sidecar or file.new_sidecar if file else f"{path}.xmp")
    if bundle := bundle_of(os.path.realpath(update.sidecar)):
        reason = f"not written, since {bundle} belongs to another program; export the photo from that, and index it"
        return _Update(path, update.sidecar, code=Reason.UNWRITABLE, reason=reason)
    try:
        if not (file and photo and (content := tx.photos.content(photo.hash))):
            raise FaceVerifyError("the photo is missing; index again")
        if not photo.stamp.startswith(f"{Path(path).stat().st_size} ") and content_hash(path) != photo.hash:
            raise FaceVerifyError("the photo has changed; index again")
        _edit(tx, update, file, content)
    except (OSError, FaceVerifyError) as error:
        return _Update(path, update.sidecar, code=Reason.UNREADABLE, reason=f"left as it is: {cause_of(error)}")
    return update


def _edit(tx: Transaction, update: _Update, file: MediaFile, content: Content) -> None:
    metadata, faces = read_metadata(file.path), tx.faces.indexed_in(content.hash)
    document = read_xmp(file.sidecar) if file.sidecar else Xmp()
    present = set(document.regions(metadata.stored_size))
    if not document.has_region_list():
        _show_what_it_would_hide(tx, document, file, metadata, content, faces)
    before = document.regions(metadata.stored_size)
    records = own_records(tx, update.sidecar, before)
    ours = [region for region, record in records.items() if not record.copied]
    theirs = tags_on_faces(tx, [region for region in before if region not in ours], faces, metadata, content)
    their_names = {face.row: region.name for region, face in theirs.items()}
    own_regions = {face.row: region for region, face in faces_under(ours, faces, metadata, content).items()}

    people, kept = tx.people.by_row({face.person for face in faces if face.person}), {}
    to_add = []
    for face in (face for face in faces if face.person):
        name = people[face.person or 0].name
        if other := their_names.get(face.row):
            if name_key(other) != name_key(name):
                update.code, update.reason = Reason.CONFLICT, sentence(Reason.CONFLICT, person=other)
        elif face.row in own_regions and own_regions[face.row].name == name:
            kept[own_regions[face.row]] = face.person
        elif face.named_by != "tag":
            to_add.append((face, name))
    for region in (region for region in ours if region not in kept):
        document.remove(region)
    for face, name in to_add:
        shares = tuple(
            side / length for side, length in zip(face.box, (content.width, content.height) * 2, strict=True)
        )
        earlier = set(document.regions())
        document.add(Region(name, metadata.as_stored(shares), marked=True), metadata.stored_size)
        kept |= dict.fromkeys(set(document.regions()) - earlier, face.person)  # as it will be read back

    update.records = [record_of(update.sidecar, region, person) for region, person in kept.items()]
    update.people = tuple(sorted(region.name for region in kept))
    update.obsolete = [record for record in tx.regions.in_sidecar(update.sidecar) if not record.copied]
    if to_add or any(region not in kept for region in ours):
        update.document = document
        copied = ((region, face) for region, face in theirs.items() if region not in present)
        for region, face in copied:
            if person := face.person if face.named_by == "tag" else _row_called(tx, region.name):
                update.records.append(record_of(update.sidecar, region, person, copied=True))


def _show_what_it_would_hide(
    tx: Transaction, document: Xmp, file: MediaFile, metadata: Metadata, content: Content, faces: list[StoredFace]
) -> None:
    """Copy the photo's own metadata into a new sidecar, since other programs will read only the sidecar."""
    if file.sidecar is None and file.shared_sidecar:
        document.merge_missing(read_xmp(file.shared_sidecar))
        shared = document.regions(metadata.stored_size)
        on_faces = faces_under(shared, faces, metadata, content)
        ours = own_records(tx, file.shared_sidecar, shared)
        for region in (region for region in shared if region in ours or region not in on_faces):
            document.remove(region)  # The others are about another photo of the same name.
    if metadata.embedded and (metadata.regions or file.sidecar is None):
        with suppress(FaceVerifyError):
            document.merge_missing(Xmp(metadata.embedded))
    if file.sidecar is None:
        document.add_captions(captions_of(file.path))
    forgotten = tx.photos.forgotten(content.hash)
    for region in document.regions(metadata.stored_size) if forgotten else ():
        if region not in faces_under([region], faces, metadata, content):
            document.remove(region, keywords=True)


def _row_called(tx: Transaction, name: str) -> int | None:
    return next((person.row for person in tx.people.called(name)), None)


def _saved(update: _Update) -> bool:
    try:
        if update.document:
            write_xmp(update.sidecar, update.document)
    except (OSError, FaceVerifyError) as error:
        update.code, update.reason = Reason.UNWRITABLE, f"left as it is: {cause_of(error)}"
        return False
    return True
