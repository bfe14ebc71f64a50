"""Telling the regions that we wrote to sidecars from other programs'.

A region is ours if the gallery has a record of writing it. The mark in the file is not enough: digiKam drops it.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np

from faceverify.errors import FaceVerifyError, GalleryError
from faceverify.faces.detections import overlaps
from faceverify.gallery.exchange.regions import faces_under
from faceverify.gallery.lookup import PersonKey
from faceverify.gallery.names import name_digest
from faceverify.gallery.store import RegionRecord, Store, Transaction
from faceverify.media.folders import holds_media, list_folder
from faceverify.media.metadata import read_metadata
from faceverify.media.regions import Region

_REWRITTEN_OVERLAP = 0.7  # a program that saves our region again may round it to whole pixels


def short_digest(name: str) -> int:
    return int.from_bytes(name_digest(name)[:2])


def record_of(sidecar: str, region: Region, person: int | None, copied: bool = False) -> RegionRecord:
    return RegionRecord(sidecar, region.area_xyxy, short_digest(region.name), person, copied)


def own_records(tx: Transaction, sidecar: str, regions: Iterable[Region]) -> dict[Region, RegionRecord]:
    """The regions that we wrote, each with its record. A region in a copy of one of our sidecars counts too."""
    here, found = tx.regions.in_sidecar(sidecar), {}
    for region in regions:
        candidates = (*here, *tx.regions.at_area(region.area_xyxy))
        if record := next((record for record in candidates if is_record_of(record, region)), None):
            found[region] = record._replace(sidecar=sidecar, area_xyxy=region.area_xyxy)
    return found


def is_record_of(record: RegionRecord, region: Region) -> bool:
    overlap = overlaps(np.array(record.area_xyxy), np.array([region.area_xyxy]))[0]
    return record.digest == short_digest(region.name) and bool(overlap > _REWRITTEN_OVERLAP)


def regions_in(sidecars: Iterable[str]) -> Iterator[tuple[str, Region]]:
    from faceverify.media.xmp import read_xmp

    for sidecar in sidecars:
        with suppress(FaceVerifyError):
            yield from ((sidecar, region) for region in read_xmp(sidecar).regions())


def record_earlier_sidecars(store: Store) -> None:
    """Record the regions that a gallery of format 1 wrote about its people, which it only marked."""
    with store.reading() as tx:
        if not tx.regions.some_unrecorded():
            return
        folders = tx.folders.with_photos()
    present = {folder: list_folder(folder) for folder in folders if holds_media(folder)}
    sidecars = (path for listing in present.values() for path in listing.sidecars)
    marked = [(sidecar, region) for sidecar, region in regions_in(sidecars) if region.marked]
    photo_of = {file.sidecar: file.path for listing in present.values() for file in listing.media}
    with suppress(GalleryError), store.transaction("derive") as tx:
        for sidecar, region in marked:
            if not own_records(tx, sidecar, [region]) and (person := _person_of(tx, region, photo_of.get(sidecar))):
                tx.regions.put([record_of(sidecar, region, person)])
        tx.regions.set_unrecorded(len(present) < len(folders))


def _person_of(tx: Transaction, region: Region, path: str | None) -> int | None:
    """The row of a region's person, found by its name or, after a renaming, by the face under it."""
    with suppress(FaceVerifyError):
        if person := PersonKey(region.name).find(tx):
            return person.row
        if path and (photo := tx.photos.at(path)) and (content := tx.photos.content(photo.hash)):
            under = faces_under([region], tx.faces.indexed_in(photo.hash), read_metadata(path), content)
            return under[region].person if under else None
    return None
