"""Faces, their crops and their embeddings."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from faceverify.faces.finder import Box, Face
from faceverify.gallery.store.database import Db, advance, as_json, one

SEARCHABLE = "enrolled_from IS NULL AND problem IS NULL"
EXACT_UP_TO = 50_000  # faces; a larger gallery keeps a compressed search index
_PAGE = 20_000


@dataclass(frozen=True)
class NewFace:
    face: Face
    unit_embedding: np.ndarray
    jpeg: bytes


@dataclass(frozen=True)
class StoredFace:
    id: int
    hash: bytes
    enrolled_from: str | None
    face: Face
    person: int | None

    @property
    def box(self) -> Box:
        return self.face.box


def as_blob(embedding: np.ndarray) -> bytes:
    return embedding.astype("<f4").tobytes()


def ids_and_vectors(rows: list[tuple[int, bytes]]) -> tuple[np.ndarray, np.ndarray]:
    ids = np.array([row[0] for row in rows], np.int64)
    return ids, np.frombuffer(b"".join([row[1] for row in rows]), "<f4").reshape(len(rows), -1 if rows else 0)


def face_from(geometry: dict[str, Any], problem: str | None) -> Face:
    x1, y1, x2, y2 = map(float, geometry["box"])
    landmarks = tuple((float(x), float(y)) for x, y in geometry["landmarks"])
    return Face((x1, y1, x2, y2), landmarks, float(geometry["score"]), problem)


def add(db: Db, content_hash: bytes, new: NewFace, enrolled_from: str | None = None) -> int:
    geometry = json.dumps({"box": new.face.box, "landmarks": new.face.landmarks, "score": new.face.score})
    source = None if enrolled_from is None else os.fsencode(enrolled_from)
    values = (content_hash, source, geometry, new.face.problem, as_blob(new.unit_embedding))
    face_id = db.execute("INSERT INTO faces VALUES (NULL, ?, ?, ?, ?, ?)", values).lastrowid
    assert face_id is not None
    db.execute("INSERT INTO crops VALUES (?, ?)", (face_id, new.jpeg))
    return face_id


def delete(db: Db, face_ids: Iterable[int]) -> None:
    if db.execute("DELETE FROM faces WHERE id IN (SELECT value FROM json_each(?))", (as_json(face_ids),)).rowcount:
        advance(db, "edits")


def _where(db: Db, condition: str, *values: Any) -> list[StoredFace]:
    query = "SELECT id, hash, enrolled_from, geometry, problem, person FROM faces LEFT JOIN names ON face = id"
    return [
        StoredFace(face_id, content, source and os.fsdecode(source), face_from(json.loads(geometry), problem), person)
        for face_id, content, source, geometry, problem, person in db.execute(f"{query} WHERE {condition}", values)
    ]


def by_id(db: Db, face_ids: Iterable[int]) -> dict[int, StoredFace]:
    return {face.id: face for face in _where(db, "id IN (SELECT value FROM json_each(?))", as_json(face_ids))}


def in_content(db: Db, content_hash: bytes, enrolled: bool = False) -> list[StoredFace]:
    return _where(db, "hash = ? AND (enrolled_from IS NOT NULL) = ? ORDER BY id", content_hash, enrolled)


def of_person(db: Db, person: int) -> list[StoredFace]:
    return _where(db, "person = ? ORDER BY id", person)


def every(db: Db) -> Iterator[StoredFace]:
    after = 0
    while page := _where(db, "id > ? ORDER BY id LIMIT ?", after, _PAGE):
        yield from page
        after = page[-1].id


def crop(db: Db, face_id: int) -> bytes | None:
    return one(db, "SELECT jpeg FROM crops WHERE face = ?", face_id)


def embeddings(db: Db, face_ids: Iterable[int]) -> tuple[np.ndarray, np.ndarray]:
    """The ids that still exist, and their embeddings."""
    query = "SELECT id, embedding FROM faces WHERE id IN (SELECT value FROM json_each(?))"
    return ids_and_vectors(db.execute(query, (as_json(face_ids),)).fetchall())


def searchable_after(db: Db, face_id: int) -> tuple[np.ndarray, np.ndarray]:
    """The next page of faces that a search can find. Ids only grow, so a cache catches up from its last one."""
    query = f"SELECT id, embedding FROM faces WHERE id > ? AND {SEARCHABLE} ORDER BY id LIMIT ?"
    return ids_and_vectors(db.execute(query, (face_id, _PAGE)).fetchall())


def count_searchable(db: Db) -> int:
    return one(db, f"SELECT count(*) FROM faces INDEXED BY searchable_faces WHERE {SEARCHABLE}")


def count(db: Db) -> int:
    return one(db, "SELECT count(*) FROM faces")


def count_in(db: Db, content_hash: bytes) -> int:
    return one(db, "SELECT count(*) FROM faces WHERE hash = ? AND enrolled_from IS NULL", content_hash)


def last_id(db: Db) -> int:
    return one(db, "SELECT max(id) FROM faces") or 0


def start_staging(db: Db) -> None:
    """New embeddings gather in a temporary table, so that a migration locks the gallery only to swap them in."""
    db.execute("DROP TABLE IF EXISTS temp.staged")
    db.execute("CREATE TEMP TABLE staged (face INTEGER PRIMARY KEY, embedding BLOB NOT NULL)")


def crops_to_stage(db: Db) -> list[tuple[int, bytes]]:
    query = (
        "SELECT face, jpeg FROM crops WHERE face > (SELECT ifnull(max(face), 0) FROM staged) ORDER BY face LIMIT 1024"
    )
    return db.execute(query).fetchall()


def stage(db: Db, face_ids: Iterable[int], unit_embeddings: np.ndarray) -> None:
    db.executemany("INSERT INTO staged VALUES (?, ?)", zip(face_ids, map(as_blob, unit_embeddings), strict=True))


def adopt_staged(db: Db) -> None:
    db.execute("UPDATE faces SET embedding = (SELECT embedding FROM staged WHERE face = id)")
    db.execute("DROP TABLE temp.staged")
    advance(db, "edits")
