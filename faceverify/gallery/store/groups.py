"""The groups of unnamed faces."""

import json
from collections.abc import Iterable

from faceverify.gallery.store.labels import DUPLICATES_PERSON
from faceverify.gallery.store.rows import GROUPED, JournalledRepository
from faceverify.gallery.store.sql import AMONG, BY_SEARCHABLE_INDEX, FACES_AS_JSON, SEARCHABLE, as_json, at_most

_PRESENT = "EXISTS (SELECT 1 FROM photos WHERE photos.hash = faces.hash)"
_UNNAMED = f"NOT EXISTS (SELECT 1 FROM names WHERE face = faces.id) AND NOT EXISTS ({DUPLICATES_PERSON})"
_GROUPABLE = f"{_PRESENT} AND {_UNNAMED}"
# The few faces whose photo is gone. Listing them is far quicker than checking each member's photo.
_PATHLESS = f"SELECT id FROM loose CROSS JOIN faces WHERE faces.hash = loose.hash AND NOT {_PRESENT}"


class Groups(JournalledRepository):
    def waiting(self, among: Iterable[int] | None = None) -> list[int]:
        """The unnamed faces that can be judged and that no grouping has looked at yet."""
        unseen = "NOT EXISTS (SELECT 1 FROM grouped WHERE face = faces.id)"
        if among is not None:
            these = f"id {AMONG} AND {SEARCHABLE} AND {unseen} AND {_GROUPABLE}"
            return self._column(f"SELECT id FROM faces WHERE {these} ORDER BY id", as_json(among))
        new = f"SELECT id FROM faces {BY_SEARCHABLE_INDEX} WHERE {SEARCHABLE} AND {unseen}"
        return self._column(f"SELECT id FROM faces WHERE id IN ({new}) AND {_GROUPABLE} ORDER BY id")

    def numbers(self, face_ids: Iterable[int]) -> dict[int, int | None]:
        """The group number of each face that grouping has looked at, or None if it joined no group."""
        query = f"SELECT face, number FROM grouped WHERE face {AMONG} AND face NOT IN ({_PATHLESS})"
        return dict(self._rows(query, as_json(face_ids)))

    def members(self, numbers: Iterable[int]) -> dict[int, list[int]]:
        return dict(self._listed(f"number {AMONG}", "ORDER BY number", as_json(numbers)))

    def listing(self, ignored: bool, offset: int, limit: int | None) -> list[tuple[int, list[int]]]:
        """Each group's number and faces, the largest group first. A group is ignored if any face in it is."""
        hidden = "SELECT number FROM ignored JOIN grouped USING (face) WHERE number IS NOT NULL"
        order = "HAVING count(*) > 1 ORDER BY count(*) DESC, number LIMIT ? OFFSET ?"
        return self._listed(f"(number IN ({hidden})) = ?", order, ignored, at_most(limit), offset)

    def version(self) -> object:
        """A value that changes when faces are grouped, and with every step that the user takes or undoes."""
        return self._rows("SELECT last_group, (SELECT count(*) FROM grouped), (SELECT max(id) FROM steps) FROM state")

    def new_numbers(self, count: int) -> range:
        last = self._one("UPDATE state SET last_group = last_group + ? RETURNING last_group", count)
        return range(last - count + 1, last + 1)

    def put(self, number_by_face: dict[int, int | None]) -> None:
        """Store each face's group. Faces that were named or deleted meanwhile are left out."""
        face_ids = self._column(f"SELECT id FROM faces WHERE id {AMONG} AND {_GROUPABLE}", as_json(number_by_face))
        rows = [{"face": face_id, "number": number_by_face[face_id]} for face_id in face_ids]
        self._writer.replace(GROUPED, rows, f"face {AMONG}", as_json(face_ids))

    def look_again(self, face_ids: Iterable[int]) -> None:
        self._writer.delete(GROUPED, f"face {AMONG}", as_json(face_ids))

    def drop_named(self, face_ids: Iterable[int]) -> None:
        """Take named faces out of their groups. An undo can put back a face that a tag has named since."""
        self.look_again(self._column(f"SELECT id FROM faces WHERE id {AMONG} AND NOT ({_UNNAMED})", as_json(face_ids)))

    def _listed(self, condition: str, order: str, *values: object) -> list[tuple[int, list[int]]]:
        present = f"number IS NOT NULL AND face NOT IN ({_PATHLESS})"
        query = f"SELECT number, {FACES_AS_JSON} FROM grouped WHERE {present} AND {condition} GROUP BY number"
        return [(number, sorted(json.loads(faces))) for number, faces in self._rows(f"{query} {order}", *values)]
