"""What decisions and changes leave behind: the day of a person's last match, and records in the audit trail."""

import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from faceverify import limits
from faceverify.errors import FaceVerifyError, GalleryError
from faceverify.gallery.lookup import PersonKey
from faceverify.gallery.names import clean_id
from faceverify.gallery.people.audit_trail import AuditTrail, Batch
from faceverify.gallery.photos.search import Date, moment
from faceverify.gallery.results import AuditRecord
from faceverify.gallery.store import DAY, AuditRow, Store, StoredPerson, Transaction
from faceverify.reasons import Reason

_MATCHES = ("same", "arrived")
_LATE_MATCHES = AuditTrail(days=0)  # Someone who comes once a year would expire if a lock cost them that match.
_EPOCH, _MICROSECOND = datetime.fromtimestamp(0, UTC), timedelta(microseconds=1)


class Outcome(NamedTuple):
    decision: str
    code: Reason | None = None
    gallery: bytes | None = None
    uid: str | None = None
    is_first_match_today: bool = False


def today() -> int:
    """The start of today in UTC, as seconds since 1970."""
    return int(time.time()) // DAY * DAY


def outcome(tx: Transaction, person: StoredPerson | None, decision: str, code: Reason | None = None) -> Outcome:
    if person is None:
        return Outcome(decision, code, tx.audit.gallery)
    is_first = decision in _MATCHES and (tx.retention.dates([person.row])[person.row].matched_at or 0) < today()
    return Outcome(decision, code, tx.audit.gallery, tx.audit.uid_of(person.row), is_first)


def person_shown(tx: Transaction, name: str | None, exact_id: str | None) -> StoredPerson | None:
    """The person whom a result names."""
    return None if name is None else PersonKey.exactly(name, exact_id).find(tx)


class Recorder:
    """Writes the audit trail, or with no `trail` only matches and erasures. `key` names the caller's key."""

    def __init__(self, store: Store, trail: AuditTrail | None = None, key: str | None = None) -> None:
        self._store, self._trail, self._key = store, trail, clean_id(key)
        self._days = trail.days if trail else 0

    def decisions(self, action: str, outcomes: list[Outcome]) -> None:
        """Record what a reading transaction decided. Call it after that transaction has ended."""
        matches = [(one.uid, int(time.time())) for one in outcomes if one.uid and one.is_first_match_today]
        rows = self._rows(action, outcomes, self._days) if self._days else []
        batch = Batch(zip(rows, (one.gallery for one in outcomes), strict=False), matches)
        if not (batch.rows or matches):
            return
        if self._trail:
            self._trail.add(self._store, batch)
        else:
            try:
                with self._store.writing_if_free() as tx:
                    batch.write(tx)
            except GalleryError as error:
                if error.code == Reason.BUSY:
                    _LATE_MATCHES.add(self._store, batch)

    def refused(self, action: str, key: PersonKey | None, codes: Iterable[Reason | None]) -> None:
        """Record a refusal. An unknown name or ID is not kept, since it may be that of someone forgotten."""
        if self._days:
            refusal = Outcome("refused")
            with suppress(FaceVerifyError), self._store.reading() as tx:
                refusal = outcome(tx, None, "refused")  # for a key that `find` refuses
                refusal = outcome(tx, key.find(tx) if key else None, "refused")
            self.decisions(action, [refusal._replace(code=code) for code in codes])

    @contextmanager
    def refusals(self, action: str, key: PersonKey | None = None) -> Iterator[None]:
        try:
            yield
        except FaceVerifyError as error:
            if not isinstance(error, GalleryError):
                self.refused(action, key, [error.code])
            raise

    def change(
        self,
        tx: Transaction,
        action: str,
        person: StoredPerson | None,
        decision: str = "done",
        code: Reason | None = None,
    ) -> None:
        if self._days:
            tx.audit.add(self._rows(action, [outcome(tx, person, decision, code)], self._days))

    def step(self, tx: Transaction) -> None:
        """Record the journal's step, if this transaction made one."""
        if self._days and tx.journal.step:
            step = tx.journal.described(tx.journal.step)
            self.change(tx, step.action, step.person)

    def erasure(self, tx: Transaction, action: str) -> None:
        """Record that someone was erased, but not who. This is done even with no trail."""
        tx.audit.add(self._rows(action, [Outcome("erased")], self._days or limits.AUDIT_DAYS))

    def flush(self) -> None:
        if self._trail:
            self._trail.flush(self._store)

    def _rows(self, action: str, outcomes: list[Outcome], days: int) -> list[AuditRow]:
        now = time.time()
        microseconds, expires_at = int(now * 1e6), int(now) + days * DAY
        return [
            AuditRow(microseconds + place, secrets.randbits(31), action, uid, decision, code, self._key, expires_at)
            for place, (decision, code, _, uid, _) in enumerate(outcomes)
        ]


def read_trail(
    tx: Transaction, key: PersonKey | None, span: tuple[Date | None, Date | None], offset: int, limit: int | None
) -> list[AuditRecord]:
    start, end = (None if date is None else _microseconds(date) for date in span)
    rows = tx.audit.listing(key.require(tx).row if key else None, (start, end), offset, limit)
    people = tx.people.by_row({person for _, person in rows if person})
    return [_described(row, people.get(person or 0)) for row, person in rows]


def _described(row: AuditRow, person: StoredPerson | None) -> AuditRecord:
    when = (_EPOCH + row.time * _MICROSECOND).isoformat(timespec="milliseconds")
    name, exact_id = (person.name, person.id) if person else (None, None)
    return AuditRecord(when, row.action, name, exact_id, row.decision, Reason(row.code) if row.code else None, row.key)


def _microseconds(date: Date) -> int:
    """A date as microseconds since 1970. Like a record's `time`, it may have a time zone and a fraction."""
    start = datetime.fromisoformat(str(moment(date)))
    with suppress(ValueError):  # A year or a month has neither.
        start = datetime.fromisoformat(date.strip() if isinstance(date, str) else date.isoformat())
    return (start.replace(tzinfo=start.tzinfo or UTC) - _EPOCH) // _MICROSECOND
