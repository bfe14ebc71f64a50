"""Importing what has a time: people's dates, and the audit trail."""

import itertools
import time
from collections.abc import Iterable

from faceverify.gallery.exchange.archive import Reader, Record
from faceverify.gallery.names import clean_id
from faceverify.gallery.store import AuditRow, Dates, Transaction
from faceverify.reasons import Reason

_LATEST = 32_000_000_000  # seconds since 1970; every system can give the date of this
_ROWS_AT_ONCE = 5_000


def check_dated(reader: Reader, people: list[Record]) -> None:
    """Raises `ValueError` for a value that could be stored, but not read."""
    for seconds in (record[field] for record in people for field in ("enrolled_at", "matched_at")):
        if seconds is not None:
            _whole(seconds, _LATEST)
    for record in reader.table("audit"):
        _audit_row(record)


def store_dated(tx: Transaction, reader: Reader, people: Iterable[tuple[int | None, Record]]) -> None:
    """Store the dates and the audit trail. Each of `people` has their row in the gallery, or None if forgotten."""
    for row, one in people:
        if row:
            enrolled_at = int(time.time()) if one["enrolled_at"] is None else one["enrolled_at"]
            tx.retention.take_dates(row, Dates(enrolled_at, one["matched_at"]))
    rows = (row for row in map(_audit_row, reader.table("audit")) if row.expires_at > time.time())
    while some := list(itertools.islice(rows, _ROWS_AT_ONCE)):
        tx.audit.add(some)


def _audit_row(record: Record) -> AuditRow:
    return AuditRow(
        time=_whole(record["time"], _LATEST * 10**6),
        nonce=_whole(record["nonce"], 2**31),
        action=_text(record["action"]),
        uid=None if record["uid"] is None else _text(record["uid"]),
        decision=_text(record["decision"]),
        code=None if record["code"] is None else Reason(record["code"]),
        key=None if record["key"] is None else _text(record["key"]),
        expires_at=_whole(record["expires_at"], _LATEST),
    )


def _whole(value: object, end: int) -> int:
    if not (isinstance(value, int) and 0 <= value < end):
        raise ValueError("out of range")
    return value


def _text(value: object) -> str:
    if not (isinstance(value, str) and clean_id(value)):
        raise ValueError("not text")
    return value
