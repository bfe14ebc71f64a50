"""What the repositories share."""

import json
import os
import sqlite3
from collections.abc import Iterable
from typing import Any

import numpy as np

AMONG = "IN (SELECT value FROM json_each(?))"  # takes `as_json` of a list of any length
SEARCHABLE = "enrolled_from IS NULL AND code IS NULL"
IS_COVERED = "json_extract(geometry, '$.hindrance') IS 'covered'"


class Repository:
    def __init__(self, db: sqlite3.Connection) -> None:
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


def as_json(numbers: Iterable[int]) -> str:
    return json.dumps(list(map(int, numbers)))


def as_blob(embedding: np.ndarray | None) -> bytes:
    return b"" if embedding is None else embedding.astype("<f4").tobytes()


def ids_and_vectors(rows: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    """From rows that start with an id and an embedding."""
    ids = np.array([row[0] for row in rows], np.int64)
    return ids, np.frombuffer(b"".join([row[1] for row in rows]), "<f4").reshape(len(rows), -1 if rows else 0)


def paths_under(folder: str) -> tuple[bytes, bytes]:
    """The bounds for `path >= ? AND path < ?`. Paths are stored as bytes, since they need not be valid UTF-8."""
    prefix = os.fsencode(folder.rstrip(os.sep) + os.sep)
    return prefix, prefix[:-1] + bytes([prefix[-1] + 1])
