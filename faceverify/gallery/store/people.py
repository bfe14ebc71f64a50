"""People, and their templates."""

import json
import secrets
import time
from collections.abc import Iterable
from typing import Any

import numpy as np

from faceverify.gallery.names import name_key, unaccented
from faceverify.gallery.store.model import BoundModel
from faceverify.gallery.store.records import StoredPerson, Template
from faceverify.gallery.store.rows import (
    FORMER_NAMES,
    LISTED,
    PEOPLE,
    REGIONS,
    UIDS,
    Change,
    JournalledRepository,
    Row,
    RowWriter,
)
from faceverify.gallery.store.sql import (
    AMONG,
    IS_COVERED,
    KEY_IS_NOT_ASCII,
    Connection,
    as_blob,
    as_json,
    at_most,
    ids_and_vectors,
    new_epoch,
)
from faceverify.models.calibration import Calibration
from faceverify.verification.templates import consistency, inliers, shaping, template_of


class People(JournalledRepository):
    def __init__(self, db: Connection, writer: RowWriter, writing: bool) -> None:
        super().__init__(db, writer)
        self._writing = writing

    @staticmethod
    def name_columns(name: str) -> Row:
        return {"name": name, "key": name_key(name)}

    def called(self, name: str) -> list[StoredPerson]:
        return self._where("key = ? ORDER BY exact_id NULLS FIRST", name_key(name))

    def ever_called(self, name: str) -> list[StoredPerson]:
        """The people who have this name, or had it before a renaming or a merge."""
        earlier = {row for row, former in self.former_names() if name_key(former) == name_key(name)}
        return self._where(f"key = ? OR id {AMONG} ORDER BY id", name_key(name), as_json(earlier))

    def with_id(self, exact_id: str) -> StoredPerson | None:
        return next(iter(self._where("exact_id = ?", exact_id)), None)

    def by_row(self, rows: Iterable[int]) -> dict[int, StoredPerson]:
        return {person.row: person for person in self._where(f"id {AMONG}", as_json(rows))}

    def listing(self, containing: str = "", offset: int = 0, limit: int | None = None) -> list[StoredPerson]:
        """The people, sorted by name. `containing` is part of a name, with or without accents, or a whole ID."""
        self.refresh_templates()
        # Only the few keys with more bytes than characters are worth the slow function.
        plain = f"CASE WHEN ?1 != '' AND {KEY_IS_NOT_ASCII} THEN unaccented(key) ELSE key END"
        values = unaccented(name_key(containing)), containing, at_most(limit), offset
        page = "ORDER BY key, exact_id NULLS FIRST LIMIT ?3 OFFSET ?4"
        return self._where(f"instr({plain}, ?1) > 0 OR exact_id = ?2 {page}", *values)

    def first_faces(self, rows: Iterable[int]) -> dict[int, int]:
        query = f"SELECT id, (SELECT min(face) FROM names WHERE person = id) FROM people WHERE id {AMONG}"
        return dict(self._rows(query, as_json(rows)))

    def count(self) -> int:
        return self._one("SELECT people FROM state") + self._writer.people_added

    def store_count(self) -> None:
        if added := self._writer.people_added:
            self._run("UPDATE state SET people = people + ?", added)
            self._writer.people_added = 0

    def add(
        self, name: str, exact_id: str | None = None, metadata: Any = None, uids: Iterable[str] = ()
    ) -> StoredPerson:
        insert = "INSERT INTO people (name, key, exact_id, metadata, enrolled_at) VALUES (?, ?, ?, ?, ?) RETURNING id"
        row = self._one(insert, name, name_key(name), exact_id, _as_text(metadata), int(time.time()))
        self._writer.record([Change(PEOPLE, None, self._writer.current(PEOPLE, {"id": row}))])
        self.add_uids(row, list(uids) or [secrets.token_hex(12)])
        return StoredPerson(row, name, exact_id, metadata, 0)

    def put(self, person: StoredPerson) -> None:
        (old,) = self._writer.read(PEOPLE, "id = ?", person.row)
        new = old | self.name_columns(person.name) | {"exact_id": person.id, "metadata": _as_text(person.metadata)}
        self._writer.apply([Change(PEOPLE, old, new)])
        if old["key"] != new["key"]:
            self.add_former_names(person.row, [old["name"]])

    def former_names(self, row: int | None = None) -> list[tuple[int, str]]:
        """Pairs of a person's row and a former name, for one person or for all."""
        query = "SELECT person, name FROM former_names WHERE person = coalesce(?, person) ORDER BY person, name"
        return self._rows(query, row)

    def all_names(self, person: StoredPerson) -> list[str]:
        """The person's name, and then their former ones."""
        return [person.name, *(name for _, name in self.former_names(person.row))]

    def add_former_names(self, row: int, names: Iterable[str]) -> None:
        self._writer.put(FORMER_NAMES, ({"person": row, "name": name} for name in names))

    def has_faces(self, row: int) -> bool:
        """Whether a face or a photo's list refers to the person. Removed faces count, so `forget` can reach them."""
        each = (f"SELECT 1 FROM {table} WHERE person = ?" for table in ("names", "removals", "listed_people"))
        return bool(self._one(f"{' UNION ALL '.join(each)} LIMIT 1", row, row, row))

    def delete(self, row: int) -> None:
        """Delete a person. Their uids stay to mark them forgotten, and their regions stay to be erased."""
        self._writer.delete(PEOPLE, "id = ?", row)

    def delete_unmarked(self, row: int) -> None:
        """Delete a person and their uids, as if they had never been added."""
        self._run("DELETE FROM uids WHERE person = ?", row)
        self.delete(row)

    def delete_into(self, person: StoredPerson, into: int) -> None:
        for table in (UIDS, REGIONS, LISTED):
            theirs = self._writer.read(table, "person = ?", person.row)
            self._writer.put(table, (row | {"person": into} for row in theirs))
        self.add_former_names(into, set(self.all_names(person)))
        for table in (FORMER_NAMES, LISTED):
            self._writer.delete(table, "person = ?", person.row)
        self.delete(person.row)

    def uids(self, row: int | None = None) -> dict[str, int | None]:
        """Each uid with its person's row, or None if forgotten; for one person or for all."""
        if row is None:
            return dict(self._rows("SELECT uid, person FROM uids ORDER BY uid"))
        return dict(self._rows("SELECT uid, person FROM uids WHERE person = ? ORDER BY uid", row))

    def add_uids(self, row: int | None, uids: Iterable[str]) -> None:
        """Give the person those of these uids that are not stored yet. With no `row`, they mark someone forgotten."""
        insert = "INSERT INTO uids (uid, person) VALUES (?, ?) ON CONFLICT DO NOTHING"
        self._db.executemany(insert, [(uid, row) for uid in uids])

    def template(self, row: int) -> Template | None:
        return self.whole_templates([row]).get(row)

    def whole_templates(self, rows: Iterable[int]) -> dict[int, Template]:
        self.refresh_templates()
        columns = "id, template, quality, consistency, covered"
        found = self._rows(f"SELECT {columns} FROM people WHERE id {AMONG} AND template IS NOT NULL", as_json(rows))
        return {row: Template(np.frombuffer(template, "<f4"), *rest) for row, template, *rest in found}

    def around(self, row: int | None, count: int) -> list[int]:
        """This person and `count` people added on each side of them. With None, the latest `2 * count` people."""
        if row is None:
            return self._column("SELECT id FROM people ORDER BY id DESC LIMIT ?", 2 * count)
        before = "SELECT id FROM (SELECT id FROM people WHERE id <= ?1 ORDER BY id DESC LIMIT ?2 + 1) AS earlier"
        after = "SELECT id FROM (SELECT id FROM people WHERE id > ?1 ORDER BY id LIMIT ?2) AS later"
        return self._column(f"{before} UNION ALL {after}", row, count)

    def templates(self, rows: Iterable[int]) -> tuple[np.ndarray, np.ndarray]:
        query = f"SELECT id, template FROM people WHERE id {AMONG} AND template IS NOT NULL ORDER BY id"
        return ids_and_vectors(self._rows(query, as_json(rows)))

    def refresh_templates(self) -> None:
        """Remake the templates that triggers marked stale. Each writer does so, and readers never need to."""
        stale = self._column("SELECT id FROM people WHERE stale ORDER BY id") if self._writing else []
        if not (stale and (binding := BoundModel(self._db).binding()) and (calibration := binding.calibration)):
            return
        # One change to `state` for all, since PostgreSQL keeps every version of a row until the transaction ends.
        last = self._one("UPDATE state SET revision = revision + ? RETURNING revision", len(stale))
        revisions = enumerate(stale, last - len(stale) + 1)
        has_template = [self._refresh(row, revision, calibration) for revision, row in revisions]
        if not all(has_template):
            self._run("UPDATE state SET people_epoch = ?", new_epoch())

    def _refresh(self, row: int, revision: int, calibration: Calibration) -> bool:
        """Remake one person's template, and give whether they have one."""
        theirs = "FROM names JOIN faces ON id = face WHERE person = ?"
        quality = "coalesce(CAST(json_extract(geometry, '$.quality') AS DOUBLE PRECISION), 1)"
        columns = f"id, embedding, hash, NOT from_tag, {quality}, {IS_COVERED}"
        faces = self._rows(f"SELECT {columns} {theirs} AND code IS NULL ORDER BY id", row)
        values: tuple[object, ...] = None, 0, 1, 0
        outliers = np.empty(0, int)
        if faces:
            template, outliers = _template_and_outliers(faces, calibration)
            values = as_blob(template.embedding), *template[1:]
        flipped = f"UPDATE names SET outlier = NOT outlier WHERE person = ? AND outlier != (face {AMONG})"
        self._run(flipped, row, as_json(outliers))
        derived = f"(?, ?, ?, ?, (SELECT count(DISTINCT hash) {theirs}), ?, FALSE)"
        update = f"UPDATE people SET (template, quality, consistency, covered, photos, revision, stale) = {derived}"
        self._run(f"{update} WHERE id = ?", *values, row, revision, row)
        return bool(faces)

    def _where(self, condition: str, *values: Any) -> list[StoredPerson]:
        rows = self._db.execute(f"SELECT id, name, exact_id, metadata, photos FROM people WHERE {condition}", values)
        return [
            StoredPerson(row, name, exact, text and json.loads(text), count) for row, name, exact, text, count in rows
        ]


def _template_and_outliers(faces: list[Any], calibration: Calibration) -> tuple[Template, np.ndarray]:
    """A template, and the faces that are unlike the person's others. The template may omit more than those."""
    ids, embeddings = ids_and_vectors(faces)
    _, _, photos, trusted, qualities, covered = zip(*faces, strict=True)
    given = embeddings, list(photos), np.array(trusted, bool)
    kept = shaping(*given, calibration)
    quality, share = float(np.array(qualities)[kept].max()), float(np.array(covered)[kept].mean())
    alike = kept if kept.all() else kept | inliers(*given, calibration.alike())
    return Template(template_of(embeddings[kept]), quality, consistency(embeddings), share), ids[~alike]


def _as_text(metadata: Any) -> str | None:
    return None if metadata is None else json.dumps(metadata)
