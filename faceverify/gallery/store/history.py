"""The steps that `undo` can take back, each with how its faces and people were before."""

import itertools
import json
import sqlite3
from collections.abc import Iterable

from faceverify import limits
from faceverify.gallery.store.groups import Groups
from faceverify.gallery.store.labels import LabelTables
from faceverify.gallery.store.people import People
from faceverify.gallery.store.records import Labels, StoredPerson
from faceverify.gallery.store.sql import AMONG, Repository, as_json


class History(Repository):
    _grown = False

    def __init__(self, db: sqlite3.Connection, people: People, labels: LabelTables, groups: Groups) -> None:
        super().__init__(db)
        self._people, self._labels, self._groups = people, labels, groups

    def record(
        self,
        action: str,
        person: StoredPerson | None,
        face_ids: Iterable[int] = (),
        changing: Iterable[StoredPerson] = (),
        added: bool = False,
    ) -> None:
        """Call it before the step. `changing` are those whose details will change; `added`, that `person` is new."""
        face_ids, self._grown = list(face_ids), True
        labels, numbers = self._labels.of(face_ids), self._groups.numbers(face_ids)
        step = self._one("INSERT INTO history VALUES (NULL, ?, ?) RETURNING step", action, person and person.row)
        rows = [(step, face, json.dumps(vars(labels[face]) | {"group": numbers.get(face)})) for face in face_ids]
        self._db.executemany("INSERT INTO history_faces VALUES (?, ?, ?)", rows)
        people: dict[int, str | None] = {said.person: None for said in labels.values() if said.person}
        if person:
            people[person.row] = "null" if added else None
        for one in changing:
            people[one.row] = json.dumps(one._asdict() | {"uids": list(self._people.uids(one.row))})
        self._db.executemany("INSERT INTO history_people VALUES (?, ?, ?)", [(step, *one) for one in people.items()])

    def last(self) -> tuple[int, str, StoredPerson | None, list[int]] | None:
        """The latest step's number, action, person and faces."""
        for step, action, row in self._rows("SELECT * FROM history ORDER BY step DESC LIMIT 1"):
            face_ids = self._column("SELECT face FROM history_faces WHERE step = ? ORDER BY face", step)
            return step, action, self._people.by_row([row or 0]).get(row), face_ids
        return None

    def undo(self, step: int) -> None:
        subject = self._one("SELECT person FROM history WHERE step = ?", step)
        query = "SELECT person, earlier FROM history_people WHERE step = ? AND earlier IS NOT NULL ORDER BY person != ?"
        people = {row: json.loads(earlier) for row, earlier in self._rows(query, step, subject)}
        for earlier in filter(None, people.values()):
            uids = earlier.pop("uids")
            self._people.put(self._without_clashes(StoredPerson(**earlier)))
            self._people.add_uids(earlier["row"], uids, take=True)
        labels, numbers = {}, {}
        for face, text in self._rows("SELECT face, labels FROM history_faces WHERE step = ?", step):
            fields = json.loads(text)
            numbers[face] = fields.pop("group")
            labels[face] = Labels(**fields | {"sides": {int(split): side for split, side in fields["sides"].items()}})
        self._labels.put(labels)
        self._groups.look_again(numbers)
        self._groups.put({face: number for face, number in numbers.items() if number})
        for row in (row for row, earlier in people.items() if earlier is None):
            self._people.delete_if_unused(row)
        self._run("DELETE FROM history WHERE step = ?", step)

    def forget(self, person: int) -> None:
        """Drop every step about a person, and about those who were merged into them."""
        people = [person]
        while people:
            steps = as_json(self._column(f"SELECT step FROM history_people WHERE person {AMONG}", as_json(people)))
            merged = f"step {AMONG} AND earlier IS NOT NULL AND person NOT IN (SELECT id FROM people)"
            people = self._column(f"SELECT person FROM history_people WHERE {merged}", steps)
            self._drop(steps)

    def trim(self) -> None:
        if self._grown:
            self._drop(as_json(self._column("SELECT step FROM history ORDER BY step DESC")[limits.UNDO_STEPS :]))

    def _drop(self, steps: str) -> None:
        """An enrolled face that was removed loses its crop and embedding with the last step that could restore it."""
        face_ids = as_json(self._column(f"SELECT face FROM history_faces WHERE step {AMONG}", steps))
        self._run(f"DELETE FROM history WHERE step {AMONG}", steps)
        kept = "EXISTS (SELECT 1 FROM names WHERE face = id) OR EXISTS (SELECT 1 FROM history_faces WHERE face = id)"
        emptied = f"UPDATE faces SET embedding = x'' WHERE id {AMONG} AND enrolled_from IS NOT NULL AND NOT ({kept})"
        self._run(f"DELETE FROM crops WHERE face {AMONG}", as_json(self._column(f"{emptied} RETURNING id", face_ids)))

    def _without_clashes(self, person: StoredPerson) -> StoredPerson:
        """Someone may have been enrolled under the same ID or name since. The one who returns then gets a number."""
        if person.id is not None and (holder := self._people.with_id(person.id)) and holder.row != person.row:
            person = person._replace(id=None)
        names = itertools.chain([person.name], (f"{person.name} ({number})" for number in itertools.count(2)))

        def is_free(name: str) -> bool:
            return all(other.id is not None or other.row == person.row for other in self._people.called(name))

        return person if person.id is not None else person._replace(name=next(filter(is_free, names)))
