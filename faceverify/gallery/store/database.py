"""Opening the file, transactions, and the values that describe the gallery as a whole."""

import json
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

from faceverify.errors import GalleryError

FORMAT = 1
_APPLICATION_ID = int.from_bytes(b"FACE")
_PATIENCE_SECONDS = 15

_DAMAGED = "damaged, or not a faceverify gallery; restore a backup, or choose another file"
_READ_ONLY = "cannot be opened or changed; check that the file and its folder are writable"
_ADVICE = {
    sqlite3.SQLITE_BUSY: "locked by another program; try again when it has finished",
    sqlite3.SQLITE_FULL: "the disk is full; free some space and run this again",
    sqlite3.SQLITE_IOERR: "the disk failed or is full; check it and run this again",
    sqlite3.SQLITE_READONLY: _READ_ONLY,
    sqlite3.SQLITE_CANTOPEN: _READ_ONLY,
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
}

Db = sqlite3.Connection


class Database:
    """One connection, shared by threads in turn.

    It keeps SQLite's rollback journal rather than a write-ahead log: a gallery at rest is then one file,
    opens on read-only media, and has no log in which a forgotten face could linger.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.failures = 0  # Caches may hold what a rolled-back transaction wrote, so they watch this.
        self._lock = threading.RLock()
        self._connection: Db | None = None

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    def reading(self) -> AbstractContextManager[Db]:
        return self._transaction("BEGIN")

    def writing(self, create: bool = False) -> AbstractContextManager[Db]:
        return self._transaction("BEGIN IMMEDIATE", create)

    def exclusive_to_thread(self) -> AbstractContextManager[object]:
        """Keep this process's other threads out across several transactions."""
        return self._lock

    def scrub(self) -> None:
        """Rewrite the file. Deleted rows are zeroed anyway, but moving rows between pages leaves copies."""
        with self._lock, self._explained():
            self._connected().execute("VACUUM")
            with self.writing() as db:
                set_meta(db, "needs_scrub", None)

    @contextmanager
    def _transaction(self, begin: str, create: bool = False) -> Iterator[Db]:
        with self._lock, self._explained():
            db = self._connected(create)
            if db.in_transaction:
                yield db
                return
            db.execute(begin)
            try:
                yield db
                db.commit()
            except BaseException:
                self.failures += begin != "BEGIN"
                db.rollback()
                raise

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            advice = _ADVICE.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, f"{error}: {_DAMAGED}")
            raise GalleryError(f"{self.path}: {advice}") from error

    def _connected(self, create: bool = False) -> Db:
        if self._connection is None:
            if not self.path.exists():
                self._create(create)
            uri = f"{self.path.absolute().as_uri()}?mode=rw"
            db = sqlite3.connect(uri, _PATIENCE_SECONDS, isolation_level=None, check_same_thread=False, uri=True)
            try:
                self._prepare(db)
            except BaseException:
                db.close()
                raise
            self._connection = db
            if meta(db, "needs_scrub"):  # A `forget` was interrupted. If this fails too, the next opening tries.
                with suppress(GalleryError):
                    self.scrub()
        return self._connection

    def _create(self, allowed: bool) -> None:
        if not allowed:
            raise GalleryError(f"{self.path}: no gallery here yet; enroll someone or index a folder first")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))
        except OSError as error:
            raise GalleryError(f"{self.path}: cannot be created ({error.strerror}); choose another place") from error

    def _prepare(self, db: Db) -> None:
        db.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA cache_size = -32000")
        if _is_blank(db):
            db.execute("BEGIN IMMEDIATE")
            if _is_blank(db):  # Unless another process came first.
                self.path.chmod(0o600)
                for statement in Path(__file__).with_name("schema.sql").read_text().split(";\n"):
                    db.execute(statement)
                db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                db.execute(f"PRAGMA user_version = {FORMAT}")
            db.commit()
        if one(db, "PRAGMA application_id") != _APPLICATION_ID:
            raise GalleryError(f"{self.path}: {_DAMAGED}")
        if one(db, "PRAGMA user_version") > FORMAT:
            raise GalleryError(f"{self.path}: made by a newer faceverify; upgrade to open it")


def _is_blank(db: Db) -> bool:
    return not one(db, "SELECT count(*) FROM sqlite_schema")


def one(db: Db, query: str, *values: Any) -> Any:
    """The first column of the first row, or None."""
    row = db.execute(query, values).fetchone()
    return row[0] if row else None


def as_json(numbers: Iterable[int]) -> str:
    """A list of any length as one parameter, for `IN (SELECT value FROM json_each(?))`."""
    return json.dumps([int(number) for number in numbers])


def meta(db: Db, key: str) -> Any:
    return one(db, "SELECT value FROM meta WHERE key = ?", key)


def set_meta(db: Db, key: str, value: Any) -> None:
    db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, value))


def advance(db: Db, counter: str) -> int:
    value = (meta(db, counter) or 0) + 1
    set_meta(db, counter, value)
    return value


def generation(db: Db) -> int:
    """Changes when every cache must start again: after a migration, and when someone is forgotten."""
    return meta(db, "generation") or 0


def start_generation(db: Db) -> None:
    advance(db, "generation")
    db.execute("DELETE FROM search_cache")


def read_search_cache(db: Db) -> tuple[int, bytes, bytes] | None:
    query = "SELECT checksum, CAST(faces AS BLOB), CAST(codes AS BLOB) FROM search_cache WHERE generation = ?"
    return db.execute(query, (generation(db),)).fetchone()


def write_search_cache(db: Db, checksum: int, faces: bytes, codes: bytes) -> None:
    db.execute("DELETE FROM search_cache")
    db.execute("INSERT INTO search_cache VALUES (?, ?, ?, ?)", (generation(db), checksum, faces, codes))
