"""Who is in a picture, where its files give no places; and the names that were inferred from that."""

from collections import defaultdict
from collections.abc import Iterable

from faceverify.gallery.store.rows import LISTED, JournalledRepository
from faceverify.gallery.store.sql import AMONG, as_json

# CROSS JOIN makes SQLite start from the photo's few faces, and not from the person's many.
_UNPLACED = """
    NOT EXISTS (SELECT 1 FROM faces AS one CROSS JOIN names WHERE face = one.id AND one.hash = listed.hash
    AND names.person = listed.person)
"""


class ListedPeople(JournalledRepository):
    def all(self) -> dict[bytes, list[int]]:
        people = defaultdict(list)
        for content_hash, person in self._rows("SELECT hash, person FROM listed_people ORDER BY hash, person"):
            people[content_hash].append(person)
        return dict(people)

    def of(self, content_hash: bytes) -> list[int]:
        return self._column("SELECT person FROM listed_people WHERE hash = ? ORDER BY person", content_hash)

    def contents_of(self, person: int) -> list[bytes]:
        return self._column("SELECT hash FROM listed_people WHERE person = ? ORDER BY hash", person)

    def put(self, content_hash: bytes, people: Iterable[int]) -> None:
        rows = ({"hash": content_hash, "person": person} for person in people)
        self._writer.replace(LISTED, rows, "hash = ?", content_hash)
        self.set_inferred_after(None)

    def any(self) -> bool:
        return bool(self._one("SELECT 1 FROM listed_people LIMIT 1"))

    def inferred_after(self) -> int | None:
        """The journal's latest step, or 0, when all names were last inferred. None if a list has changed since."""
        return self._one("SELECT inferred_after FROM state")

    def set_inferred_after(self, step: int | None) -> None:
        self._run("UPDATE state SET inferred_after = ?1 WHERE coalesce(inferred_after, -1) != coalesce(?1, -1)", step)

    def unplaced(self, face_ids: Iterable[int]) -> dict[int, list[int]]:
        """For each face, the people whom its photo lists without a face, except those ruled out for this one."""
        denied = " AND ".join(
            f"NOT EXISTS (SELECT 1 FROM {table} WHERE face = faces.id AND {table}.person = listed.person)"
            for table in ("rejections", "removals")
        )
        pairs = "SELECT id, person FROM faces JOIN listed_people AS listed USING (hash)"
        people = defaultdict(list)
        query = f"{pairs} WHERE id {AMONG} AND {_UNPLACED} AND {denied} ORDER BY id, person"
        for face_id, person in self._rows(query, as_json(face_ids)):
            people[face_id].append(person)
        return dict(people)

    def unplaced_contents(self, person: int) -> list[bytes]:
        """The contents that list this person, but have no face named as them."""
        return self._column(f"SELECT hash FROM listed_people AS listed WHERE person = ? AND {_UNPLACED}", person)

    def count_unsettled(self) -> int:
        """The number of indexed contents that have an unnamed face, and list someone who has no face there."""
        unnamed = "SELECT 1 FROM faces WHERE hash = listed.hash AND NOT EXISTS (SELECT 1 FROM names WHERE face = id)"
        indexed = "SELECT 1 FROM photos WHERE hash = listed.hash"
        query = f"SELECT count(DISTINCT hash) FROM listed_people AS listed WHERE {_UNPLACED}"
        return self._one(f"{query} AND EXISTS ({unnamed}) AND EXISTS ({indexed})")

    def examples(self, person: int, inferred: bool, limit: int) -> list[int]:
        """Some of a person's usable faces. Those with an inferred name are included only with `inferred`."""
        theirs = "SELECT id FROM names JOIN faces ON id = face WHERE person = ? AND code IS NULL AND NOT outlier"
        query = f"{theirs} AND (? OR NOT from_tag OR tag IS NOT NULL) ORDER BY face LIMIT ?"
        return self._column(query, person, inferred, limit)
