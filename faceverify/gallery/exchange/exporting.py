"""A gallery as a ZIP with no embeddings, so that any model or program can read it."""

import base64
import zipfile
from collections import defaultdict
from collections.abc import Iterator

from faceverify.gallery.exchange.archive import FORMAT, Record, write_table
from faceverify.gallery.store import Labels, Store, StoredPerson, Transaction, face_fields
from faceverify.system.files import StrPath, check_output, is_zip_with, replacing

_NO_LABELS = Labels()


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
        head = {"faceverify_gallery": FORMAT, "unrecorded_sidecars": tx.regions.some_unrecorded()}
        write_table(archive, "format", [head])
        rows = ({"person": one.name, "id": one.id, "metadata": one.metadata, "uids": uids[one.row]} for one in people)
        write_table(archive, "people", rows)
        write_table(archive, "forgotten_people", ({"uid": uid} for uid in uids[None]))
        write_table(archive, "folders", ({"folder": folder} for folder in tx.folders.all()))
        write_table(archive, "photos", _photos(tx))
        write_table(archive, "faces", _faces(tx, people, numbers))
        places = ((digest, place) for digest, some in tx.photos.all_forgotten().items() for place in some)
        write_table(archive, "forgotten", ({"hash": digest.hex(), "box": place} for digest, place in places))
        regions = (record._asdict() | {"person": numbers.get(record.person)} for record in tx.regions.all())
        write_table(archive, "regions", regions)


def _photos(tx: Transaction) -> Iterator[Record]:
    photos = tx.photos.all()
    for content in tx.photos.contents():
        yield content._asdict() | {
            "hash": content.hash.hex(),
            "paths": [photo.path for photo in photos[content.hash]],
            "taken": {photo.path: photo.taken for photo in photos[content.hash] if photo.taken},
        }


def _faces(tx: Transaction, people: list[StoredPerson], numbers: dict[int | None, int]) -> Iterator[Record]:
    """People are given by their line in people.jsonl, and twins by their line here, both from 0."""
    all_labels, lines, twins = tx.labels.of(), {}, defaultdict(list)
    for pair in tx.faces.twin_links():
        twins[max(pair)].append(min(pair))
    for line, stored in enumerate(tx.faces.all()):
        labels, lines[stored.id] = all_labels.get(stored.id) or _NO_LABELS, line
        named, rejected = numbers.get(labels.person), sorted(numbers[row] for row in labels.rejected)
        jpeg = tx.faces.crop(stored.id)
        yield face_fields(stored.face) | {
            "code": stored.face.code,
            "hash": stored.hash.hex(),
            "enrolled_from": "" if stored.removed else stored.enrolled_from,
            "person": None if named is None else people[named].name,
            "not": [people[number].name for number in rejected],
            "named": named,
            "rejected": rejected,
            "removed": sorted(numbers[row] for row in labels.removed),
            "from_tag": labels.from_tag,
            "tag": stored.tag and stored.tag.hex(),
            "splits": labels.sides,
            "ignored": labels.ignored,
            "twins": [lines[twin] for twin in twins.get(stored.id, ())],
            "jpeg": jpeg and base64.b64encode(jpeg).decode(),
        }
