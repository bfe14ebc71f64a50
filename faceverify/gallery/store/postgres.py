"""A gallery in a schema of a PostgreSQL database."""

import functools
import hashlib
import itertools
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import psycopg

from faceverify.errors import FaceVerifyError, GalleryError
from faceverify.gallery.store import sql
from faceverify.gallery.store.address import Address
from faceverify.gallery.store.database import MISSING, MOMENT_SECONDS, NEWER, PATIENCE_SECONDS, Access
from faceverify.gallery.store.postgres_pool import pool_for
from faceverify.gallery.store.sqlite import in_memory
from faceverify.gallery.store.upgrades import FORMAT
from faceverify.reasons import Reason

_PHRASES = {
    sql.AMONG: "= ANY(?)",
    sql.FACES_AS_JSON: "json_agg(face)::text",
    sql.LAST_FACE: "SELECT last_value FROM faces_id_seq WHERE is_called",
    sql.BY_SEARCHABLE_INDEX: "",
    sql.KEY_IS_NOT_ASCII: "length(key) < octet_length(key)",
    sql.SEARCH_CACHE: "SELECT checksum, faces, codes FROM search_cache",
}
# A restart may be a failover or a recovery to an earlier time, and a restored table has a new number.
_FORMAT_AND_ORIGIN = "SELECT version, tableoid, extract(epoch FROM pg_postmaster_start_time()) FROM gallery_format"
_TABLES = "SELECT oid::regclass::text FROM pg_class WHERE relnamespace = to_regnamespace($1) AND relkind = 'r'"


class PostgreSQL:
    """A reader has a snapshot and waits for nobody. A writer holds an advisory lock, so revisions commit in order."""

    is_shared = True

    def __init__(self, address: Address, missing_ok: bool = False) -> None:
        self.origin: object = None
        self._address, self._missing_ok, self._pool = address, missing_ok, pool_for(address)
        self._schema = address.identifier
        self._lock_key = int.from_bytes(hashlib.sha256(f"faceverify {address.schema}".encode()).digest()[:7])
        self._was_there = False

    def exists(self) -> bool:
        query = "SELECT to_regclass($1) IS NOT NULL"
        with self._pool.connection(self._address, query, f"{self._schema}.gallery_format") as cursor:
            self._was_there = cursor.fetchall()[0][0]
        return self._was_there

    def close(self) -> None:
        """There is nothing to close, since an idle connection holds nothing of the gallery."""

    @contextmanager
    def transaction(self, access: Access, long: bool = False, wait: bool = True) -> Iterator[sql.Connection]:
        if (access == "create" or not self._was_there) and not self.exists():
            if access == "create":
                self.create()
            elif self._missing_ok:
                with closing(in_memory()) as empty:
                    yield empty
                return
            else:
                raise self._error(*MISSING)
        begin = self._as_reader() if access == "read" else self._as_writer(wait)
        self._was_there = False
        with self._pool.connection(self._address, f"{begin}; {_FORMAT_AND_ORIGIN}") as cursor:
            self._was_there = True
            while cursor.nextset():
                pass
            ((version, *self.origin),) = cursor.fetchall()
            if version > FORMAT:
                raise self._error(*NEWER)
            try:
                yield _Connection(cursor.connection)
            except FaceVerifyError:
                if access == "read":  # After a rollback, psycopg would prepare every statement again.
                    cursor.connection.commit()
                raise
            cursor.connection.commit()

    def create(self) -> bool:
        """Create the gallery's tables. Gives False if they are there already."""
        with self._pool.connection(self._address, self._as_writer()) as cursor:
            if tables := [table for (table,) in cursor.execute(_TABLES, [self._schema])]:
                if "gallery_format" in tables:
                    return False
                raise self._error(Reason.BAD_GALLERY, "the schema holds another program's tables; choose another")
            if cursor.connection.info.parameter_status("server_encoding") != "UTF8":
                raise self._error(Reason.BAD_GALLERY, "the database is not in UTF-8; create one with ENCODING 'UTF8'")
            # A role that may create no schema can still fill one that was made for it.
            if not cursor.execute("SELECT 1 FROM pg_namespace WHERE nspname = $1", [self._address.schema]).rowcount:
                cursor.execute(f"CREATE SCHEMA {self._schema}")
            cursor.execute(f"{_tables_script()}; INSERT INTO gallery_format VALUES ({FORMAT})", prepare=False)
            cursor.connection.commit()
        return True

    def drop(self) -> None:
        with self._pool.connection(self._address, self._as_writer()) as cursor:
            cursor.execute(f"DROP SCHEMA IF EXISTS {self._schema} CASCADE")
            cursor.connection.commit()

    def purge(self, wait: bool) -> None:
        """Frees the space of deleted rows. Only VACUUM FULL would wipe it, and that stops every reader."""
        with self._pool.connection(self._address, _TABLES, self._schema) as cursor:
            if tables := [table for (table,) in cursor]:
                cursor.execute(f"VACUUM (SKIP_LOCKED, TRUNCATE FALSE) {', '.join(tables)}", prepare=False)

    def _as_reader(self) -> str:
        return f"BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY; SET LOCAL search_path = {self._schema}"

    def _as_writer(self, wait: bool = True) -> str:
        """The SQL that begins a write.

        It takes no snapshot, since that would date from before the wait for the lock.
        """
        patience = round(1000 * (PATIENCE_SECONDS if wait else MOMENT_SECONDS))
        settings = f"SET LOCAL search_path = {self._schema}; SET LOCAL lock_timeout = {patience}"
        return f"BEGIN ISOLATION LEVEL READ COMMITTED; {settings}; SELECT pg_advisory_xact_lock({self._lock_key})"

    def _error(self, code: Reason, advice: str) -> GalleryError:
        return GalleryError(f"{self._address}: {advice}", code)


class _Connection:
    def __init__(self, db: psycopg.Connection) -> None:
        self._db = db

    def execute(self, statement: str, values: Sequence[Any] = ()) -> sql.Cursor:
        return self._db.execute(_translated(statement), values, binary=True)

    def executemany(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        if rows := list(rows):
            self._db.cursor().executemany(_translated(statement), rows)


@functools.cache
def _translated(statement: str) -> str:
    for phrase, ours in _PHRASES.items():
        statement = statement.replace(phrase, ours)
    numbers = itertools.count(1)
    return re.sub(r"\?(\d*)", lambda mark: f"${mark[1] or next(numbers)}", statement)


@functools.cache
def _tables_script() -> str:
    marks = "".join(filter(unicodedata.combining, map(chr, range(sys.maxunicode + 1))))
    return Path(__file__).with_name(f"postgres{FORMAT}.sql").read_text().replace("COMBINING_MARKS", marks)
