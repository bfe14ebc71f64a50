"""Writing decisions to galleries in the background, so that no decision waits for a gallery's lock."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Iterable
from typing import Self

from faceverify import limits
from faceverify.errors import FaceVerifyError
from faceverify.gallery.store import AuditRow, Store, Transaction
from faceverify.reasons import Reason

_PAUSE_SECONDS = 0.25  # between batches, each of which costs a write to the disk
_LOG = logging.getLogger(__name__)


class Batch:
    """What waits to be written to one gallery. Each row comes with that gallery's identity, if it could be read."""

    def __init__(
        self, rows: Iterable[tuple[AuditRow, bytes | None]] = (), matches: Iterable[tuple[str, int]] = ()
    ) -> None:
        self.rows, self.matches = list(rows), dict(matches)  # the time of each uid's last match

    def write(self, tx: Transaction) -> None:
        tx.audit.add(row for row, gallery in self.rows if gallery in (tx.audit.gallery, None))
        tx.retention.note_matches(self.matches.items())


class AuditTrail:
    """Keeps a record of decisions and changes for so many `days`, in each gallery that is `audited` with it.

    A change is recorded in its own transaction. A decision is written a moment later, by a thread that tries again for
    as long as the gallery is locked. Close the trail to write what is left. With 0 days, it keeps no records.

    >>> with AuditTrail(days=30) as trail:
    ...     _ = gallery.audited(trail).verify("door.jpg", "Ada")
    >>> [(record.action, record.person, record.decision) for record in gallery.audit()]
    [('verify', 'Ada', 'same')]
    """

    def __init__(self, days: int = limits.AUDIT_DAYS) -> None:
        self.days = checked_days(days, least=0)
        self._waiting: dict[Store, Batch] = defaultdict(Batch)
        self._count, self._lost = 0, 0  # how many rows wait, and how many were dropped from a full queue
        self._lock, self._writing = threading.Lock(), threading.Lock()
        self._has_thread = False
        self._faults: dict[str, Reason] = {}  # by gallery, what the log last said; each outage gets one line

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Write what is left, waiting for a gallery's lock as a change would. The trail can be used again."""
        with self._writing:
            for store in list(self._waiting):
                self._write(store, wait=True)
            with self._lock:
                self._lost, self._count = self._lost + self._count, 0
                self._waiting.clear()
        self._report_lost()

    def add(self, store: Store, batch: Batch) -> None:
        with self._lock:
            waiting, rows = self._waiting[store], batch.rows[: limits.AUDIT_RECORDS_WAITING - self._count]
            waiting.rows += rows
            for uid, seconds in batch.matches.items():
                waiting.matches[uid] = max(seconds, waiting.matches.get(uid, 0))
            self._count += len(rows)
            self._lost += len(batch.rows) - len(rows)
            if not self._has_thread:
                threading.Thread(target=self._write_while_any_wait, daemon=True).start()
                self._has_thread = True

    def flush(self, store: Store) -> None:
        """Write this gallery's decisions now, unless it is locked."""
        with self._writing:
            self._write(store, wait=False)

    def _write_while_any_wait(self) -> None:
        while True:
            with self._lock:
                if not (stores := list(self._waiting)):
                    self._has_thread = False
                    return
            for store in stores:
                self.flush(store)
            time.sleep(_PAUSE_SECONDS)

    def _write(self, store: Store, wait: bool) -> None:
        with self._lock:
            if (batch := self._waiting.pop(store, None)) is None:
                return
            self._count -= len(batch.rows)
        try:
            if store.exists():
                with store.writing() if wait else store.writing_if_free() as tx:
                    batch.write(tx)
        except Exception as error:  # Whatever it is, the thread must live to write the other galleries' records.
            code = error.code if isinstance(error, FaceVerifyError) else Reason.INTERNAL
            if code != Reason.BUSY and self.days and self._faults.get(str(store.path)) != code:
                self._faults[str(store.path)] = code
                _LOG.warning("The audit trail cannot be written: %s", error)
            if code != Reason.READ_ONLY:
                self.add(store, batch)
        else:
            self._faults.pop(str(store.path), None)
            self._report_lost()
        finally:
            store.close()  # A deleted gallery stays on the disk for as long as its file is open.

    def _report_lost(self) -> None:
        with self._lock:
            lost, self._lost = self._lost, 0
        if lost:
            _LOG.warning("The audit trail lost %d records while a gallery could not be written", lost)


def checked_days(days: int, least: int) -> int:
    if not least <= days <= limits.MOST_DAYS or days != int(days):
        raise FaceVerifyError(f"expected a whole number of days from {least} to {limits.MOST_DAYS:,}, got {days}")
    return int(days)
