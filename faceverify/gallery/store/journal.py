"""The steps that `undo` can take back. A step is the rows that it changed, so nothing here knows an action by name.

Indexing and importing are not steps. If they have changed a row since, undoing a step keeps their change.
"""

import os
import time
from collections.abc import Collection, Iterable

from faceverify import limits
from faceverify.gallery.store.people import People
from faceverify.gallery.store.records import DAY, StoredStep
from faceverify.gallery.store.rows import (
    FOLDERS,
    GROUPED,
    NAMES,
    PEOPLE,
    TABLES,
    Change,
    JournalledRepository,
    Row,
    RowWriter,
)
from faceverify.gallery.store.sql import AMONG, Connection, as_json
from faceverify.system.text import numbered

_SAID = f"relation != '{GROUPED.name}'"


class Journal(JournalledRepository):
    released_contents = False  # whether this transaction dropped a step that kept a removed folder's faces

    def __init__(self, db: Connection, writer: RowWriter, people: People) -> None:
        super().__init__(db, writer)
        self._people = people

    def begin(self, action: str, resuming: int | None = None) -> None:
        """The rest of the transaction is one step, or is added to the one that it is `resuming`."""
        self._writer.begin(action, resuming)

    @property
    def step(self) -> int | None:
        """The number of this transaction's step, or None until it has changed anything."""
        return self._writer.step

    def latest(self) -> int | None:
        return self._one("SELECT max(id) FROM steps")

    def steps(self) -> list[int]:
        """The numbers of the steps, the latest first."""
        return self._column("SELECT id FROM steps ORDER BY id DESC")

    def described(self, step: int) -> StoredStep:
        face_ids = self._column(f"SELECT DISTINCT face FROM changes WHERE step = ? AND face > 0 AND {_SAID}", step)
        folders = [os.fsdecode(change.row["path"]) for change in self._changes(step, FOLDERS.name)]
        return StoredStep(
            step,
            self._one("SELECT action FROM steps WHERE id = ?", step),
            next(iter(self._people.by_row([self._subject(step) or 0]).values()), None),
            sorted(face_ids),
            os.path.commonpath(folders) if folders else None,
        )

    def undo(self, step: int) -> None:
        for change in self._changes(step):
            self._invert(step, change)
        self._drop([step])

    def faces_added(self, step: int) -> set[int]:
        return set(self._column("SELECT face FROM changes WHERE step = ? AND relation = 'faces'", step))

    def people_deleted(self, step: int) -> list[int]:
        query = "SELECT old_person FROM changes WHERE step = ? AND relation = 'people' AND new_row IS NULL"
        return self._column(query, step)

    def steps_that_added(self, face_ids: Iterable[int]) -> list[int]:
        """The steps that added any of these faces, the latest first."""
        query = f"SELECT DISTINCT step FROM changes WHERE face {AMONG} AND relation = 'faces' ORDER BY step DESC"
        return self._column(query, as_json(face_ids))

    def is_built_on(self, step: int) -> bool:
        """Whether a later step changed, or enrolled anew, a photo that this one took from its person."""
        enrolled = "FROM changes JOIN faces ON id = face WHERE enrolled_from IS NOT NULL"
        taken = f"SELECT hash {enrolled} AND step = ? AND relation = 'names' AND new_row IS NULL"
        return bool(self._one(f"SELECT 1 {enrolled} AND step > ? AND hash IN ({taken}) LIMIT 1", step, step))

    def copy(self, face_id: int, to_face: int, relation: str | None = None) -> None:
        """Copy a face's recorded changes to another face, so that an undo does the same to both."""
        columns = "step, number, relation, old_row, new_row, old_person, new_person"
        theirs = f"SELECT ?, {columns} FROM changes WHERE face = ? AND relation = coalesce(?, relation)"
        self._run(f"INSERT INTO changes (face, {columns}) {theirs} ON CONFLICT DO NOTHING", to_face, face_id, relation)

    def leave_out(self, face_id: int) -> None:
        self._run("DELETE FROM changes WHERE face = ?", face_id)

    def forget(self, person: int) -> None:
        """Drop all that concerns a person, and those who were merged into them. The rest can still be undone."""
        people, more = set[int](), {person}
        while more - people:
            people |= more
            merged = f"SELECT old_person FROM changes WHERE relation = 'uids' AND new_person {AMONG}"
            more = set(self._column(merged, as_json(people)))
        concerned, values = f"old_person {AMONG} OR new_person {AMONG}", [as_json(people)] * 2
        steps = self._column(f"SELECT DISTINCT step FROM changes WHERE {concerned}", *values)
        self._drop([step for step in steps if self._subject(step) in people])
        # An indexed face that passed from them to someone else stays, and taking that back leaves it unnamed.
        passed = f"relation = 'names' AND old_person {AMONG} AND NOT new_person {AMONG}"
        indexed = "EXISTS (SELECT 1 FROM faces WHERE id = face AND enrolled_from IS NULL)"
        self._run(f"UPDATE changes SET old_row = NULL, old_person = NULL WHERE {passed} AND {indexed}", *values)
        self._run(f"DELETE FROM changes WHERE {concerned}", *values)
        self.drop_empty_steps()

    def drop_empty_steps(self) -> None:
        """Drop the steps that have only changes to groups left. Deleting a face deletes its changes too."""
        said = f"SELECT 1 FROM changes WHERE step = steps.id AND {_SAID}"
        self._drop(self._column(f"SELECT id FROM steps WHERE NOT EXISTS ({said})"))

    def drop_if_unused(self, person: int) -> None:
        """Delete someone who has no face, and to whom no undo could give one back. They are not thereby forgotten."""
        restorable = "SELECT 1 FROM changes WHERE relation = 'names' AND old_person = ? LIMIT 1"
        if not (self._people.has_faces(person) or self._one(restorable, person)):
            self.forget(person)
            self._people.delete_unmarked(person)

    def trim(self) -> None:
        if self.step:
            self._drop(self.steps()[limits.UNDO_STEPS :])
            self.drop_overdue()

    def overdue(self) -> list[int]:
        return self._column("SELECT id FROM steps WHERE time <= ?", int(time.time()) - limits.UNDO_DAYS * DAY)

    def drop_overdue(self) -> None:
        self._drop(self.overdue())

    def _drop(self, steps: Collection[int]) -> None:
        """Delete steps. A removed enrolled face that no step can now restore loses its crop, embedding and path."""
        if not steps:
            return
        face_ids = as_json(self._column(f"SELECT face FROM changes WHERE step {AMONG} AND face > 0", as_json(steps)))
        with_content = f"SELECT 1 FROM changes WHERE step {AMONG} AND content IS NOT NULL LIMIT 1"
        self.released_contents |= bool(self._one(with_content, as_json(steps)))
        self._run(f"DELETE FROM steps WHERE id {AMONG}", as_json(steps))
        kept = "EXISTS (SELECT 1 FROM names WHERE face = id) OR EXISTS (SELECT 1 FROM changes WHERE face = id)"
        removed = f"id {AMONG} AND enrolled_from IS NOT NULL AND NOT ({kept})"
        emptied = f"UPDATE faces SET embedding = ?, enrolled_from = ? WHERE {removed}"
        emptied_ids = self._column(f"{emptied} RETURNING id", b"", b"", face_ids)
        self._run(f"DELETE FROM crops WHERE face {AMONG}", as_json(emptied_ids))

    def _subject(self, step: int) -> int | None:
        """The one person whom a step gave something to, or else the one whom it took something from."""
        for column in ("new_person", "old_person"):
            query = f"SELECT DISTINCT {column} FROM changes WHERE step = ? AND {column} IS NOT NULL LIMIT 2"
            if people := self._column(query, step):
                return people[0] if len(people) == 1 else None
        return None

    def _changes(self, step: int, relation: str | None = None) -> list[Change]:
        """A step's changes, the last first."""
        query = (
            "SELECT relation, face, old_row, new_row FROM changes WHERE step = ? AND relation = coalesce(?, relation)"
        )
        return [
            Change(TABLES[name], TABLES[name].decoded(old, face), TABLES[name].decoded(new, face))
            for name, face, old, new in self._rows(f"{query} ORDER BY number DESC", step, relation)
        ]

    def _invert(self, step: int, change: Change) -> None:
        table, old, new = change
        now = self._writer.current(table, change.row)
        if table is PEOPLE and old is None:
            if not (self._people.has_faces(change.row["id"]) or self._is_mentioned_after(step, change.row["id"])):
                self._people.delete_unmarked(change.row["id"])
            return
        if now == new or (now and table is GROUPED) or (now and old and table is NAMES and now["from_tag"]):
            target = old  # A group is only a guess, and a tag ranks below what the user said.
        elif now and old and new:
            target = {column: old[column] if value == new[column] else value for column, value in now.items()}
        else:
            return
        person = Change(table, None, target).people[1]
        if table is PEOPLE and target:
            self._writer.apply([Change(table, now, self._without_clashes(target))])
        elif person is None or self._people.by_row([person]):
            self._writer.apply([Change(table, now, target)])

    def _is_mentioned_after(self, step: int, person: int) -> bool:
        query = "SELECT 1 FROM changes WHERE (old_person = ? OR new_person = ?) AND step > ? LIMIT 1"
        return bool(self._one(query, person, person, step))

    def _without_clashes(self, row: Row) -> Row:
        """The row of a person whom an undo restores. If someone took their ID it is dropped; a name gets a number."""
        if (
            row["exact_id"] is not None
            and (holder := self._people.with_id(row["exact_id"]))
            and holder.row != row["id"]
        ):
            row = row | {"exact_id": None}
        names = numbered(row["name"])

        def is_free(name: str) -> bool:
            return all(other.id is not None or other.row == row["id"] for other in self._people.called(name))

        return row if row["exact_id"] is not None else row | People.name_columns(next(filter(is_free, names)))
