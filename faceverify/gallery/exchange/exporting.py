"""A gallery as a ZIP with no embeddings, so that any model or program can read it."""

import base64
import json
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from faceverify.gallery.exchange.archive import FORMAT, Record, write_table
from faceverify.gallery.store import Labels, Store, StoredPerson, Transaction, face_fields
from faceverify.system.files import StrPath, check_output, is_zip_with, replacing


def export_gallery(store: Store, path: StrPath) -> None:
    check_output(path, "an earlier export", lambda file: is_zip_with(file, "format.jsonl"))
    with (
        store.reading(long=True) as tx,
        replacing(path) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        people, uids = tx.people.listing(), defaultdict(list)
        numbers: dict[int | None, int] = {person.row: number for number, person in enumerate(people)}
        for uid, row in tx.people.uids().items():
            uids[row].append(uid)
        former_names, left_out = defaultdict(list), tx.photos.kept_for_undo()
        for row, name in tx.people.former_names():
            former_names[row].append(name)
        dates = tx.retention.dates(person.row for person in people)
        write_table(archive, "format", [_head(tx)])
        rows = (
            {"person": name, "id": exact_id, "metadata": metadata, "uids": uids[row], "former_names": former_names[row]}
            | dates[row]._asdict()
            for row, name, exact_id, metadata, _ in people
        )
        write_table(archive, "people", rows)
        write_table(archive, "forgotten_people", ({"uid": uid} for uid in uids[None]))
        write_table(archive, "folders", _folders(tx))
        write_table(archive, "photos", _photos(tx, numbers, left_out))
        write_table(archive, "faces", _faces(tx, people, numbers, left_out))
        marks = (
            {"hash": digest.hex(), "box": place, "signature": signature and signature.hex()}
            for digest, some in tx.photos.all_forgotten().items()
            for place, signature in some
        )
        write_table(archive, "forgotten", marks)
        regions = (record._asdict() | {"person": numbers.get(record.person)} for record in tx.regions.all())
        write_table(archive, "regions", regions)
        write_table(archive, "audit", (row._asdict() for row in tx.audit.all()))


def _head(tx: Transaction) -> Record:
    model, binding = None, tx.model.binding()
    if binding and binding.folder is not None:
        model = binding._asdict() | {"calibration": binding.calibration and asdict(binding.calibration)}
    return {"faceverify_gallery": FORMAT, "unrecorded_sidecars": tx.regions.some_unrecorded(), "model": model}


def _folders(tx: Transaction) -> Iterator[Record]:
    exclusions = tx.folders.exclusions()
    for folder in tx.folders.all():
        yield {"folder": folder, "exclusions": [one for one in exclusions if Path(one[0]).is_relative_to(folder)]}


def _photos(tx: Transaction, numbers: dict[int | None, int], left_out: set[bytes]) -> Iterator[Record]:
    """The lines of photos.jsonl.

    A content in `left_out` is stored only for an undo, so its line has just what outlasts that: its misplaced tags.
    """
    photos, listed, pictures = tx.photos.all(), tx.listed.all(), tx.pictures.all_keys()
    for content in tx.photos.contents():
        misplaced, is_left_out = sorted(tx.photos.misplaced_tags(content.hash)), content.hash in left_out
        if is_left_out and not misplaced:
            continue
        record = content._asdict() | {
            "hash": content.hash.hex(),
            "paths": [photo.path for photo in photos[content.hash]],
            "taken": {photo.path: photo.taken for photo in photos[content.hash] if photo.taken},
            "misplaced_tags": [(area, tag.hex()) for area, tag in misplaced],
            "listed": sorted(numbers[person] for person in listed.get(content.hash, ())),
            "picture": pictures[content.hash].hex() if content.hash in pictures else None,
        }
        yield (record | {"detector": None, "listed": [], "picture": None}) if is_left_out else record


def _faces(
    tx: Transaction, people: list[StoredPerson], numbers: dict[int | None, int], left_out: set[bytes]
) -> Iterator[Record]:
    """The lines of faces.jsonl. Each refers to a person, or to a duplicate, by its line number in its file, from 0."""

    def said(labels: Labels) -> Record:
        named, rejected = numbers.get(labels.person), sorted(numbers[row] for row in labels.rejected)
        return {
            "person": None if named is None else people[named].name,
            "not": [people[number].name for number in rejected],
            "named": named,
            "rejected": rejected,
            "removed": sorted(numbers[row] for row in labels.removed),
            "from_tag": labels.from_tag,
            "splits": labels.sides,
            "ignored": labels.ignored,
        }

    all_labels, lines, duplicates = tx.labels.of(), dict[int, int](), defaultdict(list)
    for pair in tx.faces.duplicate_links():
        duplicates[max(pair)].append(min(pair))
    for stored, crop in zip(tx.faces.all(), tx.faces.all_crops(), strict=True):
        if stored.hash in left_out and not stored.enrolled:
            continue
        labels, jpeg = all_labels.get(stored.row) or Labels(), None if stored.removed else crop
        lines[stored.row] = len(lines)
        own = {
            "code": stored.code,
            "hash": stored.hash.hex(),
            "enrolled_from": "" if stored.removed else stored.enrolled_from,
            "tag": stored.tag and stored.tag.hex(),
            "twins": [lines[duplicate] for duplicate in duplicates.get(stored.row, ()) if duplicate in lines],
        }
        # Format 1 stored no quality.
        geometry = fields if "quality" in (fields := json.loads(stored.geometry)) else face_fields(stored.face)
        yield geometry | own | said(labels) | {"jpeg": jpeg and base64.b64encode(jpeg).decode()}
