"""A gallery as a ZIP of JSON Lines and JPEG crops, with no embeddings, so that any model or program can read it."""

import base64
import contextlib
import itertools
import json
import zipfile
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from faceverify.errors import FaceVerifyError
from faceverify.gallery.core import Core, embed_stored
from faceverify.gallery.matching import at_any, same_place
from faceverify.gallery.store import faces, groups, people, photos
from faceverify.gallery.store.database import Db
from faceverify.models.model import Model
from faceverify.system.files import StrPath, replacing

_FORMAT = 1
_LONGEST_LINE = 2**20
_FACES_AT_ONCE = 512
_BAD_VALUES = (LookupError, ValueError, TypeError, AttributeError, OverflowError)

Record = dict[str, Any]


def export_gallery(core: Core, path: StrPath) -> None:
    if Path(path).exists() and Path(path).stat().st_size and not _is_export(path):
        raise FaceVerifyError(f"{path}: exists and is not an earlier export; choose another name")
    with (
        core.database.reading() as db,
        replacing(path) as scratch,
        zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        names = people.names_by_id(db)
        _write(archive, "format", [{"faceverify_gallery": _FORMAT}])
        _write(archive, "people", ({"person": name} for name in names.values()))
        _write(archive, "photos", (_content_record(db, content) for content in photos.every_content(db)))
        _write(archive, "faces", (_face_record(db, face, names) for face in faces.every(db)))
        _write(archive, "forgotten", ({"hash": digest.hex(), "box": box} for digest, box in photos.every_forgotten(db)))


def _is_export(path: StrPath) -> bool:
    with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return "format.jsonl" in archive.namelist()
    return False


def _write(archive: zipfile.ZipFile, name: str, records: Iterable[Record]) -> None:
    with archive.open(f"{name}.jsonl", "w", force_zip64=True) as file:
        for record in records:
            file.write(json.dumps(record).encode() + b"\n")


def _content_record(db: Db, content: photos.Content) -> Record:
    return vars(content) | {"hash": content.hash.hex(), "paths": photos.paths_of(db, content.hash)}


def _face_record(db: Db, stored: faces.StoredFace, names: dict[int, str]) -> Record:
    return vars(stored.face) | {
        "hash": stored.hash.hex(),
        "enrolled_from": stored.enrolled_from,
        "person": stored.person and names[stored.person],
        "not": sorted(names[person] for person in people.rejected_people(db, stored.id)),
        "splits": groups.sides_of(db, stored.id),
        "jpeg": base64.b64encode(faces.crop(db, stored.id) or b"").decode(),
    }


def import_gallery(core: Core, path: StrPath) -> None:
    """Add an export to the gallery, all or nothing. Where the two disagree, the gallery's own word stands."""
    model = core.pipeline().model
    try:
        with zipfile.ZipFile(path) as archive:
            if next(_read(archive, "format"))["faceverify_gallery"] > _FORMAT:
                raise FaceVerifyError(f"{path}: made by a newer faceverify; upgrade to import it")
            for name in ("people", "photos", "faces", "forgotten"):
                deque(_read(archive, name), 0)  # Damage shows now, before a gallery is created or locked.
            with core.writing(model, create=True) as db:
                _Import(db, model, core.workers).run(archive)
    except FileNotFoundError as error:
        raise FaceVerifyError(f"{path}: no such file; check the path") from error
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, StopIteration, RuntimeError, *_BAD_VALUES) as error:
        raise FaceVerifyError(f"{path}: damaged, or not a gallery export; nothing was imported") from error


def _read(archive: zipfile.ZipFile, name: str) -> Iterator[Record]:
    with archive.open(f"{name}.jsonl") as file:
        while line := file.readline(_LONGEST_LINE):
            yield json.loads(line)


class _Import:
    def __init__(self, db: Db, model: Model, workers: int | None) -> None:
        self._db, self._model, self._workers = db, model, workers
        self._last_own_face = faces.last_id(db)
        self._splits: dict[str, int] = {}
        self._renamed: set[int] = set()

    def run(self, archive: zipfile.ZipFile) -> None:
        db = self._db
        for record in _read(archive, "people"):
            people.find_or_add(db, record["person"])
        for record in _read(archive, "photos"):
            digest = bytes.fromhex(record["hash"])
            width, height, orientation = (int(record[key]) for key in ("width", "height", "orientation"))
            photos.add_content(db, photos.Content(digest, width, height, orientation, record["unreadable"]))
            for path in record["paths"]:
                if not photos.at(db, path):
                    photos.put(db, path, photos.Indexed(digest, "", False))
        records = _read(archive, "faces")
        while some := list(itertools.islice(records, _FACES_AT_ONCE)):
            self._add_faces(some)
        for record in _read(archive, "forgotten"):
            x1, y1, x2, y2 = map(float, record["box"])
            photos.mark_forgotten(db, bytes.fromhex(record["hash"]), (x1, y1, x2, y2))
        for person in self._renamed:
            people.refresh(db, person)
        photos.note_change(db)

    def _add_faces(self, records: Iterable[Record]) -> None:
        """Only the faces that the gallery lacks are embedded."""
        db, lacking = self._db, []
        for record in records:
            digest, source = bytes.fromhex(record["hash"]), record["enrolled_from"]
            face = faces.face_from(record, record["problem"])
            if source is None and at_any(face.box, photos.forgotten_boxes(db, digest)):
                continue
            in_photo = faces.in_content(db, digest, enrolled=source is not None)
            if twins := [own for own in in_photo if own.id <= self._last_own_face and same_place(own.box, face.box)]:
                self._add_word(record, twins[0].id, twins[0].person)
            else:
                lacking.append((record, digest, face))
        if not lacking:
            return
        jpegs = [base64.b64decode(record["jpeg"], validate=True) for record, _, _ in lacking]
        unit_embeddings = embed_stored(self._model, jpegs, self._workers)
        for (record, digest, face), embedding, jpeg in zip(lacking, unit_embeddings, jpegs, strict=True):
            face_id = faces.add(db, digest, faces.NewFace(face, embedding, jpeg), record["enrolled_from"])
            self._add_word(record, face_id, None)

    def _add_word(self, record: Record, face_id: int, own_name: int | None) -> None:
        """What the user said about the face, where the gallery says nothing else."""
        db = self._db
        person = people.require(db, record["person"]) if record["person"] else None
        if person and not own_name and person not in people.rejected_people(db, face_id):
            people.assign(db, [face_id], person)
            self._renamed.add(person)
        for rejected in {people.require(db, name) for name in record["not"]} - {own_name}:
            people.reject(db, face_id, rejected)
        for split, side in () if groups.sides_of(db, face_id) else record["splits"].items():
            self._splits[split] = self._splits.get(split) or groups.new_split(db)
            groups.put_sides(db, face_id, {self._splits[split]: int(side)})
