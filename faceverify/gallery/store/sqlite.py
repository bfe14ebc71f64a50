"""The SQLite file: connections, locks and journals."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path
from urllib.parse import quote

from faceverify.errors import GalleryError
from faceverify.gallery.names import unaccented
from faceverify.gallery.store.database import BUSY, MISSING, MOMENT_SECONDS, PATIENCE_SECONDS, Access
from faceverify.gallery.store.upgrades import FORMAT, format_of, upgrade
from faceverify.reasons import Reason
from faceverify.system.files import create, note_database

_MEMORY = "PRAGMA temp_store = MEMORY; PRAGMA cache_size = -32000"
_SETTINGS = f"PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; {_MEMORY}"

_DAMAGED = Reason.BAD_GALLERY, "damaged, or not a faceverify gallery; restore a backup, or choose another file"
_READ_ONLY = Reason.READ_ONLY, "cannot be opened or changed; check that the file and its folder are writable"
_ADVICE = {
    sqlite3.SQLITE_BUSY: BUSY,
    sqlite3.SQLITE_FULL: (Reason.UNWRITABLE, "the disk is full; free some space and run this again"),
    sqlite3.SQLITE_IOERR: (Reason.UNWRITABLE, "the disk failed or is full; check it and run this again"),
    sqlite3.SQLITE_READONLY: _READ_ONLY,
    sqlite3.SQLITE_CANTOPEN: _READ_ONLY,
}
_vacuuming = threading.Lock()  # SQLite has one folder for temporary files in the whole process.


class SQLite:
    """A connection for each transaction under way.

    At rest a gallery has SQLite's rollback journal, so it is one file, opens on read-only media, and has no log in
    which a forgotten face could linger. A long transaction turns the write-ahead log on so that it holds up no reader,
    and the last connection to leave turns it off.
    """

    is_shared = False

    def __init__(self, path: Path, missing_ok: bool) -> None:
        self.path, self._missing_ok = path, missing_ok
        self._lock, self._writer, self._memory_lock = threading.Lock(), threading.Lock(), threading.Lock()
        self._idle: list[sqlite3.Connection] = []
        self._file: tuple[int, int] | None = None  # the one that the idle connections are to
        self._changed: int | None = None
        self._memory: sqlite3.Connection | None = None
        self._memory_of: int | None = None  # when the file that it is a copy of was last changed
        if sqlite3.sqlite_version_info < (3, 35):
            needed = f"a gallery needs SQLite 3.35 or later, and this Python has {sqlite3.sqlite_version}"
            raise GalleryError(
                f"{needed}; upgrade SQLite, or use a Python from python.org, uv or conda", Reason.INVALID
            )
        note_database(path)

    def __del__(self) -> None:
        """Close the connections. Each refers to itself, so it would keep its file until a full garbage collection."""
        for db in filter(None, (*self._idle, self._memory)):
            db.close()

    @property
    def origin(self) -> object:
        return self._file

    def exists(self) -> bool:
        return self.path.exists()

    def close(self) -> None:
        """Close the idle connections. A copy in memory stays, since it holds no file and is slow to make again."""
        with self._lock:
            while self._idle:
                self._idle.pop().close()

    @contextmanager
    def transaction(self, access: Access, long: bool = False, wait: bool = True) -> Iterator[sqlite3.Connection]:
        with self._connection(access, long, wait) as db, db:
            db.execute("BEGIN" if access == "read" else "BEGIN IMMEDIATE")
            yield db

    def purge(self, wait: bool) -> None:
        """Rewrites the file. Deleted rows are zeroed anyway, but moving rows between pages leaves copies of them."""
        folder = os.fsencode(self.path.resolve().parent).decode(errors="replace").replace("'", "''")
        with self._connection("write", True, wait) as db, _vacuuming:
            # The working copy holds every face, so it stays beside the gallery, or failing that in memory.
            with suppress(sqlite3.OperationalError):
                db.executescript(f"PRAGMA temp_store_directory = '{folder}'; PRAGMA temp_store = FILE")
            try:
                db.execute("PRAGMA cache_size = -1000")  # Each page passes once, quickest within the processor's cache.
                db.execute("VACUUM")
            finally:
                db.executescript(f"PRAGMA temp_store_directory = ''; {_MEMORY}")
            if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise self._error(*BUSY)

    @contextmanager
    def _connection(self, access: Access, long: bool, wait: bool) -> Iterator[sqlite3.Connection]:
        try:
            with self._turn(wait) if access != "read" else nullcontext():
                db = self._from_file(access)
                if db is None:
                    with self._memory_lock:
                        yield self._in_memory()
                    return
                file = self._file
                try:
                    if not wait:
                        db.execute(f"PRAGMA busy_timeout = {1000 * MOMENT_SECONDS:.0f}")
                    if long and self._is_writable():
                        _start_log(db)
                    yield db
                finally:
                    self._give_back(db, file, long, wait)
        except sqlite3.DatabaseError as error:
            raise self._error(*_ADVICE.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, _DAMAGED)) from error

    @contextmanager
    def _turn(self, wait: bool) -> Iterator[None]:
        """Queue this process's writers on a lock, since SQLite would make them poll."""
        if not self._writer.acquire(timeout=PATIENCE_SECONDS if wait else MOMENT_SECONDS):
            raise self._error(*BUSY)
        try:
            yield
        finally:
            self._writer.release()

    def _from_file(self, access: Access) -> sqlite3.Connection | None:
        """A connection to the file that is at the path now, in the present format; None to use the copy in memory."""
        if access == "create" and not self.path.exists():
            self._create()
        status = self.path.stat() if self.path.exists() else None
        if self._file != (file := status and (status.st_dev, status.st_ino)):
            self.close()
            self._file, self._memory = file, None
        if status is None:
            if not self._missing_ok:
                raise self._error(*MISSING)
            return None
        if access in ("write", "create") and not self._is_writable():
            raise self._error(*_READ_ONLY)
        if self._memory and self._memory_of == status.st_mtime_ns and not self._is_writable():
            return None
        with self._lock:
            db = self._idle.pop() if self._idle else _connect(_uri(self.path))
        try:
            if self._changed != status.st_mtime_ns:
                self._changed = status.st_mtime_ns
                # SQLite would keep its cached pages if a backup with the same change counter were copied over the file.
                with self._lock:
                    for connection in (db, *self._idle):
                        connection.execute("PRAGMA shrink_memory")
            version = format_of(db, self.path)
            if (version < FORMAT or access == "derive") and not self._is_writable():
                db.close()
                return None
            if version == 0:
                create(self.path)
            if version < FORMAT:
                upgrade(db, self.path)
        except BaseException:
            db.close()
            raise
        return db

    def _in_memory(self) -> sqlite3.Connection:
        changed = self.path.stat().st_mtime_ns if self._file else None
        if (memory := self._memory) is None or self._memory_of != changed:
            memory = in_memory(self.path if self._file else None)
            self._memory, self._memory_of = memory, changed
        return memory

    def _give_back(self, db: sqlite3.Connection, file: object, long: bool, waited: bool) -> None:
        with suppress(sqlite3.DatabaseError):
            if has_log := _journal(db) == "wal":
                if long:
                    db.execute("PRAGMA wal_checkpoint")  # Unlike leaving the log, this holds up no reader.
                db.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE")
            if has_log or not waited:
                db.execute(f"PRAGMA busy_timeout = {1000 * PATIENCE_SECONDS}")
            with self._lock:
                if file == self._file:
                    self._idle.append(db)
                    return
        db.close()  # Kept open, it would keep the others from leaving the log.

    def _create(self) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            create(self.path)
        except OSError as error:
            advice = f"cannot be created ({error.strerror}); choose another place"
            raise self._error(Reason.UNWRITABLE, advice) from error

    def _is_writable(self) -> bool:
        return os.access(self.path, os.W_OK) and os.access(self.path.resolve().parent, os.W_OK)

    def _error(self, code: Reason, advice: str) -> GalleryError:
        return GalleryError(f"{self.path}: {advice}", code)


def in_memory(path: Path | None = None) -> sqlite3.Connection:
    """A copy of a gallery in the present format, or else an empty one."""
    memory = _connect(":memory:")
    if path:
        with closing(_connect(_uri(path))) as original:
            original.backup(memory)
    upgrade(memory, path or Path())
    return memory


def _uri(path: os.PathLike[str]) -> str:
    """The file's URI, with an empty authority: SQLite takes no host, so a Windows share must be part of the path."""
    posix = os.fsencode(path).replace(os.fsencode(os.sep), b"/")
    return f"file://{'' if posix.startswith(b'/') else '/'}{quote(posix)}?mode=rw"


def _connect(uri: str) -> sqlite3.Connection:
    db = sqlite3.connect(uri, PATIENCE_SECONDS, isolation_level=None, check_same_thread=False, uri=True)
    db.executescript(_SETTINGS)
    db.create_function("unaccented", 1, unaccented, deterministic=True)
    return db


def _journal(db: sqlite3.Connection) -> str:
    return db.execute("PRAGMA journal_mode").fetchall()[0][0]


def _start_log(db: sqlite3.Connection) -> None:
    """Turn on the write-ahead log, if the drive allows. It retries, since another connection may turn it off."""
    for _ in range(20):
        try:
            db.executescript("PRAGMA journal_mode = WAL; SELECT 1 FROM state")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                raise
            return  # The transaction itself will wait for the lock, or report it.
        if _journal(db) == "wal":
            return
        time.sleep(0.005)
