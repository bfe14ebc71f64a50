"""What the repositories share.

Their SQL is what SQLite and PostgreSQL both accept, with `?` or `?1` for values. The few phrases that have no common
form are written here as SQLite has them, and `postgres.py` puts its own in their place.
"""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np

AMONG = "IN (SELECT value FROM json_each(?))"  # takes `as_json` of a list of any length
FACES_AS_JSON = "json_group_array(face)"
LAST_FACE = "SELECT seq FROM sqlite_sequence WHERE name = 'faces'"
BY_SEARCHABLE_INDEX = "INDEXED BY searchable_faces"
KEY_IS_NOT_ASCII = "length(key) < length(CAST(key AS BLOB))"
SEARCH_CACHE = "SELECT checksum, CAST(faces AS BLOB), CAST(codes AS BLOB) FROM search_cache"

SEARCHABLE = "enrolled_from IS NULL AND code IS NULL"
IS_COVERED = "coalesce(json_extract(geometry, '$.hindrance'), '') = 'covered'"


class Cursor(Protocol):
    @property
    def rowcount(self) -> int: ...

    def fetchall(self) -> list[Any]: ...

    def __iter__(self) -> Iterator[Any]: ...


class Connection(Protocol):
    def execute(self, statement: str, values: Sequence[Any] = ..., /) -> Cursor: ...

    def executemany(self, statement: str, rows: Iterable[Sequence[Any]], /) -> object: ...


class Numbers(str):
    """A JSON list of integers, which PostgreSQL is sent as an array."""


class Repository:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def _one(self, query: str, *values: Any) -> Any:
        """The first column of the first row, or None."""
        rows = self._db.execute(query, values).fetchall()
        return rows[0][0] if rows else None

    def _column(self, query: str, *values: Any) -> list[Any]:
        return [value for (value,) in self._db.execute(query, values)]

    def _rows(self, query: str, *values: Any) -> list[Any]:
        return self._db.execute(query, values).fetchall()

    def _run(self, statement: str, *values: Any) -> int:
        """Gives the number of rows changed."""
        return self._db.execute(statement, values).rowcount


def as_json(numbers: Iterable[int]) -> Numbers:
    return Numbers(json.dumps(list(map(int, numbers))))


def at_most(limit: int | None) -> int:
    """The value for `LIMIT ?`. None means no limit."""
    return 2**62 if limit is None else limit


def new_epoch() -> bytes:
    return os.urandom(8)


def as_blob(embedding: np.ndarray | None) -> bytes:
    return b"" if embedding is None else embedding.astype("<f4").tobytes()


def ids_and_vectors(rows: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    """An array of row numbers and one of embeddings, from rows that start with those two columns."""
    ids = np.array([row[0] for row in rows], np.int64)
    return ids, np.frombuffer(b"".join([row[1] for row in rows]), "<f4").reshape(len(rows), -1 if rows else 0)


def paths_under(folder: str) -> tuple[bytes, bytes]:
    """The bounds for `path >= ? AND path < ?`. Paths are stored as bytes, since they need not be valid UTF-8."""
    prefix = os.fsencode(folder.rstrip(os.sep) + os.sep)
    return prefix, prefix[:-1] + bytes([prefix[-1] + 1])
