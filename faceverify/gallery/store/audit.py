"""The audit trail's records. Each refers to its person by a uid, so it holds no name or ID of its own."""

import time
from collections.abc import Iterable, Iterator
from functools import cached_property

from faceverify.gallery.store.records import AuditRow
from faceverify.gallery.store.sql import Repository, at_most

_COLUMNS = "time, nonce, action, uid, decision, code, api_key, expires_at"
_THEIRS = "uid IN (SELECT uid FROM uids WHERE person = ?)"
_PAGE = 5_000
_END_OF_TIME = 2**62


class Audit(Repository):
    @cached_property
    def gallery(self) -> bytes:
        """A random identity, which tells this gallery from one that is made later in the same place."""
        return self._one("SELECT identity FROM state")

    def uid_of(self, person: int) -> str | None:
        """A uid of the person that no merge brought, so that it stays theirs if the merge is undone."""
        uids = self._column("SELECT uid FROM uids WHERE person = ? ORDER BY uid", person)
        brought = "SELECT 1 FROM changes WHERE new_person = ? AND relation = 'uids' AND instr(new_row, ?) > 0"
        return next((uid for uid in uids if len(uids) == 1 or not self._one(brought, person, uid)), None)

    def add(self, rows: Iterable[AuditRow]) -> None:
        """Store the records that are new. A record about someone who has been forgotten is stored with no uid."""
        living = "(SELECT uid FROM uids WHERE uid = ? AND person IS NOT NULL)"
        insert = f"INSERT INTO audit ({_COLUMNS}) VALUES (?, ?, ?, {living}, ?, ?, ?, ?)"
        self._db.executemany(f"{insert} ON CONFLICT (time, nonce) DO NOTHING", list(rows))

    def listing(
        self, person: int | None, span: tuple[int | None, int | None], offset: int, limit: int | None
    ) -> list[tuple[AuditRow, int | None]]:
        """The records, oldest first, each with its person's row. `span` is in microseconds, without its end."""
        start, end = span
        which = "expires_at > ? AND time >= ? AND time < ?"
        values = [int(time.time()), start or 0, _END_OF_TIME if end is None else end]
        if person is not None:
            which, values = f"{which} AND {_THEIRS}", [*values, person]
        query = f"SELECT {_COLUMNS}, person FROM audit LEFT JOIN uids USING (uid) WHERE {which}"
        page = at_most(limit), offset
        rows = self._rows(f"{query} ORDER BY time, nonce LIMIT ? OFFSET ?", *values, *page)
        return [(AuditRow(*row[:-1]), row[-1]) for row in rows]

    def all(self) -> Iterator[AuditRow]:
        query = f"SELECT {_COLUMNS} FROM audit WHERE (time, nonce) > (?, ?) ORDER BY time, nonce LIMIT ?"
        last, now = (-1, -1), time.time()
        while page := [AuditRow(*row) for row in self._rows(query, *last, _PAGE)]:
            yield from (row for row in page if row.expires_at > now)
            last = page[-1].time, page[-1].nonce

    def take_out(self, person: int) -> None:
        """Remove the person's uids from their records, so that nothing ties those to them or to each other."""
        self._run(f"UPDATE audit SET uid = NULL WHERE {_THEIRS}", person)

    def has_overdue(self) -> bool:
        return bool(self._one("SELECT 1 FROM audit WHERE expires_at <= ? LIMIT 1", int(time.time())))

    def drop_some_overdue(self) -> None:
        """Delete one page of expired records, so that the transaction stays short."""
        some = "SELECT time, nonce FROM audit WHERE expires_at <= ? LIMIT ?"
        self._run(f"DELETE FROM audit WHERE (time, nonce) IN ({some})", int(time.time()), _PAGE)
