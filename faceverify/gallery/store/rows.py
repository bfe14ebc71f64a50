"""The tables that hold what the user said, and the one way of writing to them, which the journal sees."""

import json
import time
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from faceverify.gallery.store.sql import Connection, Repository

Row = dict[str, Any]


class Table(NamedTuple):
    """A table's columns that are not derived. `face`, `person` and `content` name the columns that refer to those."""

    name: str
    key: tuple[str, ...]
    others: tuple[str, ...] = ()
    blobs: tuple[str, ...] = ()
    face: str | None = None
    person: str | None = None
    content: str | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        return self.key + self.others

    def key_of(self, row: Row) -> tuple[Any, ...]:
        return tuple(row[column] for column in self.key)

    def encoded(self, row: Row | None) -> str | None:
        return row and json.dumps(row | {column: row[column] and row[column].hex() for column in self.blobs})  # type: ignore[return-value]

    def decoded(self, text: str | None, face: int | None) -> Row | None:
        """A stored row. `face` replaces its own, since changes are copied to the same face in an edited photo."""
        if text is None:
            return None
        row = json.loads(text) | ({self.face: face} if self.face else {})
        return row | {column: row[column] and bytes.fromhex(row[column]) for column in self.blobs}


PEOPLE = Table("people", ("id",), ("name", "key", "exact_id", "metadata", "enrolled_at"), person="id")
UIDS = Table("uids", ("uid",), ("person",), person="person")
FORMER_NAMES = Table("former_names", ("person", "name"), person="person")
# A step only ever adds a face, so the journal needs no copy of its crop or its embedding.
FACES = Table("faces", ("id",), face="id")
NAMES = Table("names", ("face",), ("person", "from_tag"), face="face", person="person")
REJECTIONS = Table("rejections", ("face", "person"), face="face", person="person")
REMOVALS = Table("removals", ("face", "person"), face="face", person="person")
SPLITS = Table("splits", ("face", "split"), ("side",), face="face")
IGNORED = Table("ignored", ("face",), face="face")
# Groups are derived, but the user knows them by their numbers. So a step that moves faces between them records it.
GROUPED = Table("grouped", ("face",), ("number",), face="face")
FOLDERS = Table("folders", ("path",), ("unfinished",), blobs=("path",))
PHOTOS = Table("photos", ("path",), ("hash", "stamp", "taken"), ("path", "hash"), content="hash")
FORGOTTEN = Table("forgotten", ("hash", "box"), ("signature",), ("hash", "signature"))
REGIONS = Table("regions", ("sidecar", "area", "digest"), ("person", "copied"), ("sidecar",), person="person")
LISTED = Table("listed_people", ("hash", "person"), blobs=("hash",), person="person", content="hash")
EXCLUSIONS = Table("exclusions", ("folder", "pattern"), blobs=("folder",))

LABELS = (NAMES, REJECTIONS, REMOVALS, SPLITS, IGNORED)
TABLES = {
    table.name: table
    for table in (
        PEOPLE,
        UIDS,
        FORMER_NAMES,
        FACES,
        *LABELS,
        GROUPED,
        FOLDERS,
        PHOTOS,
        FORGOTTEN,
        REGIONS,
        LISTED,
        EXCLUSIONS,
    )
}


class Change(NamedTuple):
    """One row, before and after. None stands for no row."""

    table: Table
    old: Row | None
    new: Row | None

    @property
    def row(self) -> Row:
        return self.new or self.old or {}

    @property
    def face(self) -> int | None:
        return self.row.get(self.table.face or "")

    @property
    def people(self) -> list[int | None]:
        """The person that the row refers to before the change, and after it."""
        return [(row or {}).get(self.table.person or "") for row in (self.old, self.new)]


class RowWriter(Repository):
    """Writes rows, and after `begin` records each in the journal. A step exists only once a row has changed."""

    step: int | None = None
    people_added = 0  # less those deleted
    _action: str | None = None
    _recorded = 0

    def begin(self, action: str, resuming: int | None = None) -> None:
        self._action = action
        self.step = self._one("SELECT id FROM steps WHERE id = ?", resuming) if resuming else None
        self._recorded = self._one("SELECT max(number) FROM changes WHERE step = ?", self.step) or 0

    def read(self, table: Table, where: str, *values: Any) -> list[Row]:
        rows = self._rows(f"SELECT {', '.join(table.columns)} FROM {table.name} WHERE {where}", *values)
        return [dict(zip(table.columns, row, strict=True)) for row in rows]

    def current(self, table: Table, row: Row) -> Row | None:
        """The row that has this one's key now."""
        return next(iter(self.read(table, " AND ".join(f"{one} = ?" for one in table.key), *table.key_of(row))), None)

    def replace(self, table: Table, rows: Iterable[Row], where: str, *values: Any) -> int:
        """Put these rows in place of all that meet the condition. Gives how many met it."""
        olds = {table.key_of(row): row for row in self.read(table, where, *values)}
        news = {table.key_of(row): row for row in rows}
        self.apply([Change(table, olds.get(key), news.get(key)) for key in olds | news])
        return len(olds)

    def delete(self, table: Table, where: str, *values: Any) -> int:
        return self.replace(table, (), where, *values)

    def put(self, table: Table, rows: Iterable[Row]) -> None:
        self.apply([Change(table, self.current(table, row), row) for row in rows])

    def apply(self, changes: Sequence[Change]) -> None:
        """Write and record the changes, which must all be to one table."""
        if not (changes := [change for change in changes if change.old != change.new]):
            return
        self.record(changes)
        name, key, others = (table := changes[0].table)[:3]
        this_row = " AND ".join(f"{column} = ?" for column in key)
        update = ", ".join(f"{column} = excluded.{column}" for column in others)
        insert = f"INSERT INTO {name} ({', '.join(table.columns)}) VALUES ({', '.join('?' * len(table.columns))})"
        deleted = [table.key_of(change.row) for change in changes if not change.new]
        self._db.executemany(f"DELETE FROM {name} WHERE {this_row}", deleted)
        self._db.executemany(
            f"{insert} ON CONFLICT ({', '.join(key)}) DO {f'UPDATE SET {update}' if others else 'NOTHING'}",
            [[new[column] for column in table.columns] for _, _, new in changes if new],
        )

    def record(self, changes: Sequence[Change]) -> None:
        """Record changes that the caller wrote itself, as it must where the database generates their keys."""
        self.people_added += sum((old is None) - (new is None) for table, old, new in changes if table is PEOPLE)
        if self._action and changes:
            insert = "INSERT INTO steps (action, time) VALUES (?, ?) RETURNING id"
            self.step = self.step or self._one(insert, self._action, int(time.time()))
            store_changes(self._db, self.step, changes, self._recorded + 1)
            self._recorded += len(changes)


def store_changes(db: Connection, step: int, changes: Iterable[Change], first_number: int = 1) -> None:
    rows = (
        (
            *(step, number, change.table.name, change.table.encoded(change.old), change.table.encoded(change.new)),
            *(change.face, change.row.get(change.table.content or ""), *change.people),
        )
        for number, change in enumerate(changes, first_number)
    )
    db.executemany("INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)


class JournalledRepository(Repository):
    def __init__(self, db: Connection, writer: RowWriter) -> None:
        super().__init__(db)
        self._writer = writer
