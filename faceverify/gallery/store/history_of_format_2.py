"""Format 2 kept, for each step, how its faces and people were before it. This turns that into the journal's changes.

The steps are read backwards from the present, since the state after a step is the state before the next.
"""

import json
import sqlite3
import time
from collections.abc import Iterator
from typing import Any

from faceverify.gallery.names import name_digest
from faceverify.gallery.store.people import People
from faceverify.gallery.store.rows import (
    GROUPED,
    IGNORED,
    NAMES,
    PEOPLE,
    REGIONS,
    REJECTIONS,
    REMOVALS,
    SPLITS,
    UIDS,
    Change,
    Row,
    RowWriter,
    Table,
    store_changes,
)


class _Past:
    """The rows as they were, while the steps are gone through backwards."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.now = RowWriter(db)
        self._rows: dict[tuple[str, str, Any], list[Row]] = {}

    def rows(self, table: Table, column: str, value: Any) -> list[Row]:
        if (table.name, column, value) not in self._rows:
            self._rows[table.name, column, value] = self.now.read(table, f"{column} = ?", value)
        return self._rows[table.name, column, value]

    def were(self, table: Table, column: str, value: Any, rows: list[Row]) -> list[Change]:
        olds, news = ({table.key_of(row): row for row in some} for some in (rows, self.rows(table, column, value)))
        self._rows[table.name, column, value] = rows
        return [Change(table, olds.get(key), news.get(key)) for key in olds | news if olds.get(key) != news.get(key)]


def convert_history(db: sqlite3.Connection) -> None:
    past = _Past(db)
    for step, action, subject in db.execute("SELECT * FROM history ORDER BY step DESC").fetchall():
        query = "SELECT person, earlier FROM history_people WHERE step = ? AND earlier IS NOT NULL ORDER BY person = ?"
        people = {row: json.loads(earlier) for row, earlier in db.execute(query, (step, subject))}
        changes = [change for row in people if not people[row] for change in past.were(PEOPLE, "id", row, [])]
        for face, labels in db.execute("SELECT face, labels FROM history_faces WHERE step = ?", (step,)).fetchall():
            for table, rows in _label_rows(face, json.loads(labels)).items():
                changes += past.were(table, "face", face, rows)
        for earlier in filter(None, people.values()):
            changes += _person_changes(past, action, subject, earlier)
            db.execute(
                "INSERT INTO former_names SELECT id, ?1 FROM people WHERE name != ?1 AND id = "
                "(SELECT person FROM uids WHERE uid = ?2) ON CONFLICT DO NOTHING",
                (earlier["name"], earlier["uids"][0]),
            )
        if changes:
            db.execute("INSERT INTO steps VALUES (?, ?, ?)", (step, action, int(time.time())))
            store_changes(db, step, changes)
    for name in ("history_faces", "history_people", "history"):
        db.execute(f"DROP TABLE {name}")


def _label_rows(face: int, labels: dict[str, Any]) -> dict[Table, list[Row]]:
    named = {"face": face, "person": labels["person"], "from_tag": int(labels["from_tag"])}
    return {
        GROUPED: [{"face": face, "number": labels["group"]}] if labels["group"] else [],
        NAMES: [named] if labels["person"] else [],
        REJECTIONS: [{"face": face, "person": person} for person in labels["rejected"]],
        REMOVALS: [{"face": face, "person": person} for person in labels["removed"]],
        SPLITS: [{"face": face, "split": int(split), "side": side} for split, side in labels["sides"].items()],
        IGNORED: [{"face": face}] if labels["ignored"] else [],
    }


def _person_changes(past: _Past, action: str, subject: int, earlier: dict[str, Any]) -> Iterator[Change]:
    row, name = earlier["row"], People.name_columns(earlier["name"])
    metadata = None if earlier["metadata"] is None else json.dumps(earlier["metadata"])
    (later,) = past.rows(PEOPLE, "id", row) or [{"id": row, "enrolled_at": int(time.time())}]
    if row != subject:  # They were merged away.
        for uid in earlier["uids"]:
            yield from past.were(UIDS, "uid", uid, [{"uid": uid, "person": row}])
        digest = int.from_bytes(name_digest(earlier["name"])[:2])
        for region in past.now.read(REGIONS, "person = ? AND digest = ?", subject, digest):
            yield Change(REGIONS, region | {"person": row}, region)
    # An enrolment, which was no step, may have changed the metadata since.
    rest = {} if action == "rename" and "name" in later else {"exact_id": earlier["id"], "metadata": metadata}
    yield from past.were(PEOPLE, "id", row, [later | name | rest])
