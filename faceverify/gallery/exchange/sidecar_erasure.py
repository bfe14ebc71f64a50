"""Erasing forgotten people's names from the sidecars to which we wrote them."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from faceverify.errors import FaceVerifyError
from faceverify.gallery.exchange.own_regions import is_record_of, regions_in, short_digest
from faceverify.gallery.store import RegionRecord, Store, Transaction
from faceverify.media.folders import holds_media, walk
from faceverify.system.files import cause_of, partial_path

NAME_LEFT = "may still hold a name that was forgotten or undone ({})"  # takes a cause that `finish_erasures` gave


def to_erase(tx: Transaction, name: str | None) -> list[RegionRecord]:
    """The regions of forgotten people that may still be in a sidecar. With `name`, only those with that name."""
    return [record for record in tx.regions.of_person(None) if name is None or record.digest == short_digest(name)]


def finish_erasures(store: Store, look_everywhere: bool = False) -> dict[str, str]:
    """Erase forgotten names from sidecars. Gives those that could not be cleaned, each with the cause.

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
    from faceverify.media.xmp import read_xmp, write_xmp

    document = read_xmp(sidecar)
    if going := [region for region in document.regions() if any(is_record_of(one, region) for one in records)]:
        for region in going:
            document.remove(region, keywords=True)
        write_xmp(sidecar, document)


def _copies_of(records: list[RegionRecord], roots: list[str]) -> Iterator[tuple[RegionRecord, str]]:
    by_place = {(record.area_xyxy, record.digest): record for record in records}
    sidecars = (path for root in roots for listing in walk(root, lambda *_: None) for path in listing.sidecars)
    for sidecar, region in regions_in(sidecars):
        if record := by_place.get((region.area_xyxy, short_digest(region.name))):
            yield record, sidecar
