"""Telling our own regions in sidecars from other programs', and erasing those of forgotten people.

A region is ours if the gallery has a record of writing it. The mark in the file is not enough: digiKam drops it.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from faceverify.errors import FaceVerifyError, GalleryError
from faceverify.faces.detections import overlaps
from faceverify.faces.pairing import greedy_pairs
from faceverify.gallery.lookup import PersonKey
from faceverify.gallery.names import name_digest
from faceverify.gallery.store import Content, RegionRecord, Store, StoredFace, Transaction, short_tag
from faceverify.media.folders import holds_media, list_folder, walk
from faceverify.media.metadata import Metadata, read_metadata
from faceverify.media.regions import Region
from faceverify.system.files import PUBLIC, partial_path, replacing

if TYPE_CHECKING:
    from faceverify.media.xmp import Xmp

Thing = TypeVar("Thing")

NAME_LEFT = "still holds a forgotten name ({})"  # takes a cause that `finish_erasures` gave
_TAG_OVERLAP = 0.2  # other programs draw larger boxes than ours
_REWRITTEN_OVERLAP = 0.7  # a program that saves our region again may round it to whole pixels


def short_digest(name: str) -> int:
    return int.from_bytes(name_digest(name)[:2])


def record_of(sidecar: str, region: Region, person: int | None, copied: bool = False) -> RegionRecord:
    return RegionRecord(sidecar, region.area_xyxy, short_digest(region.name), person, copied)


def placement(region: Region) -> tuple[tuple[float, ...], bytes]:
    """By this the gallery knows a tag that an edit left in the wrong place."""
    return region.area_xyxy, short_tag(name_digest(region.name))


def unlisted_mark(name: str) -> tuple[tuple[float, ...], bytes]:
    """Like a `placement` with no area: a name that a photo lists, of someone who was forgotten."""
    return (), short_tag(name_digest(name))


def fitting(regions: Iterable[Region], metadata: Metadata) -> list[Region]:
    return [region for region in regions if region.fits(metadata.stored_size, is_turned=metadata.orientation > 4)]


def faces_under(
    regions: Iterable[Region], faces: list[StoredFace], metadata: Metadata, content: Content
) -> dict[Region, StoredFace]:
    """Each region that still fits the picture, with the face that it lies on, if any."""
    return regions_at(fitting(regions, metadata), faces, [face.box for face in faces], metadata, content)


def tags_on_faces(
    tx: Transaction, regions: Iterable[Region], faces: list[StoredFace], metadata: Metadata, content: Content
) -> dict[Region, StoredFace]:
    """`faces_under`, without the regions that an edit left over someone else."""
    misplaced = tx.photos.misplaced_tags(content.hash)
    return {
        region: face
        for region, face in faces_under(regions, faces, metadata, content).items()
        if not misplaced or placement(region) not in misplaced or face.has_tag(name_digest(region.name))
    }


def regions_at(
    regions: Sequence[Region],
    things: Sequence[Thing],
    boxes: Sequence[Sequence[float]],
    metadata: Metadata,
    content: Content,
) -> dict[Region, Thing]:
    """Each region with the thing on whose box it lies, if any. Nothing gets two."""
    if not regions or not things:
        return {}
    shares = np.array(boxes) / ((content.width, content.height) * 2)
    overlap = np.array([overlaps(np.array(metadata.upright(region.area_xyxy)), shares) for region in regions])
    return {regions[row]: things[column] for row, column in greedy_pairs(overlap, allowed=overlap > _TAG_OVERLAP)}


def own_records(tx: Transaction, sidecar: str, regions: Iterable[Region]) -> dict[Region, RegionRecord]:
    """The regions that we wrote: to this sidecar, or to one that it is an exact copy of in that respect."""
    here, found = tx.regions.in_sidecar(sidecar), {}
    for region in regions:
        candidates = (*here, *tx.regions.at_area(region.area_xyxy))
        if record := next((record for record in candidates if is_record_of(record, region)), None):
            found[region] = record._replace(sidecar=sidecar, area_xyxy=region.area_xyxy)
    return found


def is_record_of(record: RegionRecord, region: Region) -> bool:
    overlap = overlaps(np.array(record.area_xyxy), np.array([region.area_xyxy]))[0]
    return record.digest == short_digest(region.name) and bool(overlap > _REWRITTEN_OVERLAP)


def to_erase(tx: Transaction, name: str | None) -> list[RegionRecord]:
    """The regions of forgotten people that are not yet known to be gone; with `name`, only those that had it."""
    return [record for record in tx.regions.of_person(None) if name is None or record.digest == short_digest(name)]


def finish_erasures(store: Store, look_everywhere: bool = False) -> dict[str, str]:
    """Gives the sidecars that could not be cleaned, each with the cause.

    With `look_everywhere`, the indexed folders are searched for sidecars that are no longer where they were written.
    """
    with store.reading() as tx:
        pending, roots = defaultdict(list), tx.folders.all()
        for record in to_erase(tx, None):
            pending[record.sidecar].append(record)
        still_indexed = {folder for folder in map(os.path.dirname, pending) if tx.photos.count(folder)}
    recorded, discovered = set(pending), set()
    if look_everywhere and (lost := [one for path in pending if not os.path.lexists(path) for one in pending[path]]):
        for record, sidecar in _copies_of(lost, roots):
            if sidecar not in recorded:
                pending[sidecar].append(record._replace(sidecar=sidecar))
                discovered.add((record.area_xyxy, record.digest))
        with store.writing() as tx:
            tx.regions.put(record for records in pending.values() for record in records)
    failures, finished, out_of_reach = {}, [], {}
    for sidecar, records in pending.items():
        try:
            if os.path.lexists(sidecar):
                _erase(sidecar, records)
            elif not holds_media(Path(sidecar).parent):
                out_of_reach[sidecar] = records
                continue
            partial_path(os.path.realpath(sidecar)).unlink(missing_ok=True)
            finished += records
        except (OSError, FaceVerifyError) as error:
            failures[sidecar] = cause_of(error)
    # A sidecar has moved if its regions turned up elsewhere. While its folder is still indexed, a copy that we wrote
    # ourselves does not show that: the folder may be on a drive that is only unplugged.
    cleaned = {(record.area_xyxy, record.digest) for record in finished}
    for sidecar, records in out_of_reach.items():
        is_indexed = str(Path(sidecar).parent) in still_indexed
        if all((one.area_xyxy, one.digest) in (discovered if is_indexed else cleaned) for one in records):
            finished += records
        elif is_indexed:
            failures[sidecar] = "its folder is missing; plug in the drive, index where it is now, or prune"
    if finished:
        with store.writing() as tx:
            tx.regions.delete(finished)
    return failures


def _erase(sidecar: str, records: list[RegionRecord]) -> None:
    from faceverify.media.xmp import read_xmp

    document = read_xmp(sidecar)
    if going := [region for region in document.regions() if any(is_record_of(one, region) for one in records)]:
        for region in going:
            document.remove(region, keywords=True)
        save(sidecar, document)


def _copies_of(records: list[RegionRecord], roots: list[str]) -> Iterator[tuple[RegionRecord, str]]:
    by_place = {(record.area_xyxy, record.digest): record for record in records}
    sidecars = (path for root in roots for listing in walk(root, lambda *_: None) for path in listing.sidecars)
    for sidecar, region in _regions_in(sidecars):
        if record := by_place.get((region.area_xyxy, short_digest(region.name))):
            yield record, sidecar


def _regions_in(sidecars: Iterable[str]) -> Iterator[tuple[str, Region]]:
    from faceverify.media.xmp import read_xmp

    for sidecar in sidecars:
        with suppress(FaceVerifyError):
            yield from ((sidecar, region) for region in read_xmp(sidecar).regions())


def save(sidecar: str, document: "Xmp") -> None:
    path = Path(sidecar).resolve()
    with replacing(path, path.stat().st_mode & 0o777 if path.exists() else PUBLIC) as file:
        file.write(document.to_bytes())


def cause_of(error: OSError | FaceVerifyError) -> str:
    """Without the file's name and the advice, which the caller gives."""
    cause = error.__cause__ if isinstance(error.__cause__, OSError) else error
    return (cause.strerror or str(cause)).lower() if isinstance(cause, OSError) else str(cause)


def record_earlier_sidecars(store: Store) -> None:
    """A gallery of format 1 marked its regions instead of recording them. Record those that are about its people."""
    with store.reading() as tx:
        if not tx.regions.some_unrecorded():
            return
        folders = {os.path.dirname(photo.path) for photos in tx.photos.all().values() for photo in photos}  # noqa: PTH120
    present = {folder: list_folder(folder) for folder in folders if holds_media(folder)}
    sidecars = (path for listing in present.values() for path in listing.sidecars)
    marked = [(sidecar, region) for sidecar, region in _regions_in(sidecars) if region.marked]
    photo_of = {file.sidecar: file.path for listing in present.values() for file in listing.media}
    with suppress(GalleryError), store.transaction("derive") as tx:
        for sidecar, region in marked:
            if not own_records(tx, sidecar, [region]) and (person := _person_of(tx, region, photo_of.get(sidecar))):
                tx.regions.put([record_of(sidecar, region, person)])
        tx.regions.set_unrecorded(len(present) < len(folders))


def _person_of(tx: Transaction, region: Region, path: str | None) -> int | None:
    """By the name; or, if they have been renamed since, by the face that the region lies on."""
    with suppress(FaceVerifyError):
        if person := PersonKey(region.name).find(tx):
            return person.row
        if path and (photo := tx.photos.at(path)) and (content := tx.photos.content(photo.hash)):
            under = faces_under([region], tx.faces.indexed_in(photo.hash), read_metadata(path), content)
            return under[region].person if under else None
    return None
