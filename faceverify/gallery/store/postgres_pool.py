"""A process's connections to one PostgreSQL database, and its errors as `GalleryError`."""

import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg import errors
from psycopg.adapt import Dumper
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus
from psycopg.types.numeric import Int8BinaryDumper

from faceverify.errors import FaceVerifyError, GalleryError
from faceverify.gallery.store.address import Address, malformed_address
from faceverify.gallery.store.database import BUSY, MISSING, PATIENCE_SECONDS
from faceverify.gallery.store.sql import Numbers
from faceverify.reasons import Reason

# Defaults that the address can override. A database that falls silent is given up within about 20 seconds.
_OPTIONS = {
    **{"connect_timeout": 5, "tcp_user_timeout": 20_000, "fallback_application_name": "faceverify"},
    **{"keepalives_idle": 10, "keepalives_interval": 3, "keepalives_count": 3},
}
# The database drops a silent client as quickly, since that client could keep the writer's lock for hours.
# A plan is kept while an import grows its tables from nothing, so it must use the indexes whatever their size was.
_SESSION = f"""
    SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 3; SET tcp_keepalives_count = 3;
    SET tcp_user_timeout = 20000; SET lock_timeout = '{PATIENCE_SECONDS}s'; SET client_encoding = UTF8;
    SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET jit = off
"""
_ADVICE: dict[type[psycopg.Error], tuple[Reason, str]] = {
    errors.LockNotAvailable: BUSY,
    errors.DeadlockDetected: BUSY,
    errors.QueryCanceled: (Reason.BUSY, "the database cancelled the work; check its statement_timeout, and try again"),
    errors.DiskFull: (Reason.UNWRITABLE, "the database's disk is full; free some space and run this again"),
    errors.ReadOnlySqlTransaction: (Reason.READ_ONLY, "the database is read-only; give the address of the primary"),
    errors.InsufficientPrivilege: (Reason.READ_ONLY, "this role may not do that; use the one that owns the schema"),
    errors.UndefinedTable: MISSING,
}


class Pool:
    """Idle connections, which all the galleries in a database share. They close with the last of those.

    psycopg's own pool connects in the background, so a wrong password or a lost database would show only as a timeout.
    """

    def __init__(self, address: Address) -> None:
        try:
            self._options: dict[str, Any] = _OPTIONS | conninfo_to_dict(address.url)
        except (psycopg.Error, UnicodeError):
            raise malformed_address() from None  # libpq's message quotes the address.
        self._idle: dict[int, list[psycopg.Connection]] = {}  # by process, since a fork must not use its parent's
        weakref.finalize(self, _close, self._idle)

    @contextmanager
    def connection(self, address: Address, first: str, *values: Any) -> Iterator[psycopg.Cursor]:
        """Run the `first` statements, which must be safe to repeat, and give their cursor.

        A transaction that the caller leaves open is rolled back.
        """
        idle = self._idle.setdefault(os.getpid(), [])
        with _explained(address):
            while True:
                db, is_new = self._take(idle)
                try:
                    try:
                        cursor = db.execute(first, values, prepare=bool(values))
                    except psycopg.OperationalError:
                        if is_new or not db.broken:
                            raise
                        _close(self._idle)  # The database has restarted since they were used.
                        continue
                    yield cursor
                    return
                finally:
                    _give_back(db, idle)

    def _take(self, idle: list[psycopg.Connection]) -> tuple[psycopg.Connection, bool]:
        with suppress(IndexError):
            return idle.pop(), False
        try:
            db = psycopg.connect(autocommit=True, cursor_factory=psycopg.RawCursor, **self._options)
        except psycopg.ProgrammingError:  # an option with a value that it cannot have
            raise malformed_address() from None
        db.prepare_threshold, db.prepared_max = 1, 500
        db.adapters.register_dumper(int, Int8BinaryDumper)  # One type whatever the value, and so one plan.
        db.adapters.register_dumper(Numbers, _NumbersDumper)
        db.execute(_SESSION, prepare=False)
        return db, True


_pools = weakref.WeakValueDictionary[str, Pool]()


def pool_for(address: Address) -> Pool:
    return _pools.setdefault(address.url, Pool(address))


class _NumbersDumper(Dumper):
    oid = psycopg.adapters.types["int8"].array_oid

    def dump(self, numbers: Numbers) -> bytes:
        return f"{{{numbers[1:-1]}}}".encode()


def _give_back(db: psycopg.Connection, idle: list[psycopg.Connection]) -> None:
    if db.info.transaction_status in (TransactionStatus.INTRANS, TransactionStatus.INERROR):
        with suppress(psycopg.Error):
            db.rollback()
    if db.info.transaction_status == TransactionStatus.IDLE:
        idle.append(db)
    else:
        db.close()


def _close(idle: dict[int, list[psycopg.Connection]]) -> None:
    with suppress(LookupError):
        while True:
            idle[os.getpid()].pop().close()


@contextmanager
def _explained(address: Address) -> Iterator[None]:
    try:
        yield
    except (psycopg.DataError, errors.ProgramLimitExceeded) as error:
        message = "a value is too large for PostgreSQL, or holds a NUL character; nothing was changed"
        raise FaceVerifyError(message) from error
    except psycopg.Error as error:
        cause = str(error).partition("\n")[0].rpartition("failed: ")[2].removeprefix("FATAL:").strip()
        other = Reason.BAD_GALLERY, f"damaged, or not a faceverify gallery ({cause}); restore a backup"
        if isinstance(error, psycopg.OperationalError) or error.diag.severity_nonlocalized == "FATAL":
            other = (
                Reason.UNAVAILABLE,
                f"cannot reach the database ({cause}); check the address and the server",
            )
        code, advice = _ADVICE.get(type(error), other)
        raise GalleryError(f"{address}: {advice}", code) from error
