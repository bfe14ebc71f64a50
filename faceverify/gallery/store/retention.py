"""When people were enrolled and last matched, who is idle, and who was erased."""

from collections.abc import Iterable

from faceverify.gallery.store.records import DAY, Dates
from faceverify.gallery.store.sql import AMONG, Repository, as_json, at_most

_IN_INDEXED_PHOTOS = """
    EXISTS (SELECT 1 FROM listed_people WHERE person = people.id) OR EXISTS (
        SELECT 1 FROM names JOIN faces ON faces.id = face WHERE person = people.id
        AND (enrolled_from IS NULL OR EXISTS (SELECT 1 FROM twins WHERE enrolled = face))
    )
"""


class Retention(Repository):
    def dates(self, people: Iterable[int]) -> dict[int, Dates]:
        rows = self._rows(f"SELECT id, enrolled_at, matched_at FROM people WHERE id {AMONG}", as_json(people))
        return {person: Dates(*dates) for person, *dates in rows}

    def set_enrolled(self, person: int, enrolled_at: int) -> None:
        self._run("UPDATE people SET enrolled_at = ? WHERE id = ?", enrolled_at, person)

    def note_matches(self, times_by_uid: Iterable[tuple[str, int]]) -> None:
        """A later match that is noted already stays."""
        whose = "id = (SELECT person FROM uids WHERE uid = ?) AND coalesce(matched_at, 0) < ?"
        days = [(uid, time - time % DAY) for uid, time in times_by_uid]
        self._db.executemany(f"UPDATE people SET matched_at = ? WHERE {whose}", [(day, uid, day) for uid, day in days])

    def idle(self, since: int, among: Iterable[int] | None = None) -> list[int]:
        """Those who were neither enrolled nor matched since then, and whom no indexed photo names."""
        unused = "enrolled_at < ? AND coalesce(matched_at, 0) < ?"
        query = f"SELECT id FROM people WHERE {unused} AND NOT ({_IN_INDEXED_PHOTOS})"
        if among is None:
            return self._column(f"{query} ORDER BY id", since, since)
        return self._column(f"{query} AND id {AMONG} ORDER BY id", since, since, as_json(among))

    def erased(self, offset: int, limit: int | None) -> list[str]:
        query = "SELECT uid FROM uids WHERE person IS NULL ORDER BY uid LIMIT ? OFFSET ?"
        return self._column(query, at_most(limit), offset)
