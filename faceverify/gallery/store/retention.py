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
        for uid, time in times_by_uid:
            if person := self._one("SELECT person FROM uids WHERE uid = ?", uid):
                self.note_match(person, time)

    def note_match(self, person: int, time: int | None) -> None:
        """Store the day of a match, unless a later one is stored already."""
        if time is not None:
            update = "UPDATE people SET matched_at = ?1 WHERE id = ?2 AND coalesce(matched_at, 0) < ?1"
            self._run(update, time - time % DAY, person)

    def note_use(self, person: int, time: int) -> None:
        """Count another use, such as a new photo, as a match, if it is on a later day than the enrolment."""
        if time // DAY > self.dates([person])[person].enrolled_at // DAY:
            self.note_match(person, time)

    def take_dates(self, person: int, dates: Dates) -> None:
        """Add the dates from a merge or an import, so that neither makes an active person look idle."""
        self.note_use(person, dates.enrolled_at)
        self.note_match(person, dates.matched_at)

    def idle(self, since: int, among: Iterable[int] | None = None) -> list[int]:
        """The people who were neither enrolled nor matched since then, and whom no indexed photo names."""
        unused = "enrolled_at < ? AND coalesce(matched_at, 0) < ?"
        query = f"SELECT id FROM people WHERE {unused} AND NOT ({_IN_INDEXED_PHOTOS})"
        if among is None:
            return self._column(f"{query} ORDER BY id", since, since)
        return self._column(f"{query} AND id {AMONG} ORDER BY id", since, since, as_json(among))

    def erased(self, offset: int, limit: int | None) -> list[str]:
        query = "SELECT uid FROM uids WHERE person IS NULL ORDER BY uid LIMIT ? OFFSET ?"
        return self._column(query, at_most(limit), offset)
