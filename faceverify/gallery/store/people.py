"""People, and their templates."""

import json
import secrets
from collections.abc import Iterable
from typing import Any

import numpy as np

from faceverify.gallery.names import name_key, unaccented
from faceverify.gallery.store.records import StoredPerson, Template
from faceverify.gallery.store.sql import AMONG, Repository, as_blob, as_json, ids_and_vectors
from faceverify.verification.templates import inliers, template_of


class People(Repository):
    def called(self, name: str) -> list[StoredPerson]:
        return self._where("key = ? ORDER BY exact_id", name_key(name))

    def with_id(self, exact_id: str) -> StoredPerson | None:
        return next(iter(self._where("exact_id = ?", exact_id)), None)

    def by_row(self, rows: Iterable[int]) -> dict[int, StoredPerson]:
        return {person.row: person for person in self._where(f"id {AMONG}", as_json(rows))}

    def listing(self, containing: str = "", offset: int = 0, limit: int | None = None) -> list[StoredPerson]:
        """By name. `containing` is part of a name, with or without its accents, or a whole ID."""
        self.refresh_templates()
        self._db.create_function("unaccented", 1, unaccented, deterministic=True)
        # Only the few keys with more bytes than characters are worth a call into Python.
        plain = "CASE WHEN ?1 != '' AND length(key) < length(CAST(key AS BLOB)) THEN unaccented(key) ELSE key END"
        values = unaccented(name_key(containing)), containing, -1 if limit is None else limit, offset
        return self._where(f"instr({plain}, ?1) OR exact_id = ?2 ORDER BY key, exact_id LIMIT ?3 OFFSET ?4", *values)

    def first_faces(self, rows: Iterable[int]) -> dict[int, int]:
        query = "SELECT value, (SELECT min(face) FROM names WHERE person = value) FROM json_each(?)"
        return dict(self._rows(query, as_json(rows)))

    def count(self) -> int:
        return self._one("SELECT count(*) FROM people")

    def add(
        self, name: str, exact_id: str | None = None, metadata: Any = None, uids: Iterable[str] = ()
    ) -> StoredPerson:
        insert = "INSERT INTO people (name, key, exact_id, metadata) VALUES (?, ?, ?, ?) RETURNING id"
        row = self._one(insert, name, name_key(name), exact_id, _as_text(metadata))
        self.add_uids(row, list(uids) or [secrets.token_hex(12)])
        return StoredPerson(row, name, exact_id, metadata, 0)

    def put(self, person: StoredPerson) -> None:
        """Change a person, or bring back one who was merged away."""
        columns = "name, key, exact_id, metadata"
        update = f"UPDATE SET ({columns}) = (?2, ?3, ?4, ?5)"
        values = person.row, person.name, name_key(person.name), person.id, _as_text(person.metadata)
        self._run(
            f"INSERT INTO people (id, {columns}) VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (id) DO {update}", *values
        )

    def delete(self, row: int) -> None:
        """Their uids are left to mark someone forgotten, and their regions to be erased from the sidecars."""
        self._run("DELETE FROM people WHERE id = ?", row)

    def delete_into(self, row: int, into: int) -> None:
        for table in ("uids", "regions"):
            self._run(f"UPDATE {table} SET person = ? WHERE person = ?", into, row)
        self.delete(row)

    def delete_if_unused(self, row: int) -> None:
        if not self._one("SELECT 1 FROM names WHERE person = ? LIMIT 1", row):
            self._run("DELETE FROM uids WHERE person = ?", row)
            self.delete(row)

    def uids(self, row: int | None = None) -> dict[str, int | None]:
        """Of one person, or of all, with None for the forgotten."""
        if row is None:
            return dict(self._rows("SELECT * FROM uids"))
        return dict(self._rows("SELECT * FROM uids WHERE person = ?", row))

    def add_uids(self, row: int | None, uids: Iterable[str], take: bool = False) -> None:
        """`take` also takes those that someone else has."""
        insert = f"INSERT OR {'REPLACE' if take else 'IGNORE'} INTO uids VALUES (?, ?)"
        self._db.executemany(insert, [(uid, row) for uid in uids])

    def template(self, row: int) -> Template | None:
        self.refresh_templates()
        found = self._rows("SELECT template, quality FROM people WHERE id = ? AND template IS NOT NULL", row)
        return Template(np.frombuffer(found[0][0], "<f4"), found[0][1]) if found else None

    def templates(self, rows: Iterable[int]) -> tuple[np.ndarray, np.ndarray]:
        query = f"SELECT id, template FROM people WHERE id {AMONG} AND template IS NOT NULL"
        return ids_and_vectors(self._rows(query, as_json(rows)))

    def refresh_templates(self) -> None:
        """Of the people whose faces changed, whom the schema's triggers mark."""
        for row, alike in self._rows("SELECT id, alike FROM people, state WHERE stale AND alike IS NOT NULL"):
            theirs = "FROM names JOIN faces ON id = face WHERE person = ?"
            columns = "id, embedding, hash, NOT from_tag, ifnull(json_extract(geometry, '$.quality'), 1)"
            faces = self._rows(f"SELECT {columns} {theirs} AND code IS NULL ORDER BY id", row)
            template, quality, outliers = None, 0.0, np.empty(0, int)
            if faces:
                (ids, embeddings), (_, _, photos, trusted, qualities) = ids_and_vectors(faces), zip(*faces, strict=True)
                kept = inliers(embeddings, list(photos), np.array(trusted, bool), alike)
                template, outliers = as_blob(template_of(embeddings[kept])), ids[~kept]
                quality = float(np.array(qualities)[kept].max())
            else:
                self._run("UPDATE state SET people_epoch = randomblob(8)")
            self._run(
                f"UPDATE names SET outlier = NOT outlier WHERE person = ? AND outlier != (face {AMONG})",
                row,
                as_json(outliers),
            )
            photo_count = self._one(f"SELECT count(DISTINCT hash) {theirs}", row)
            revision = self._one("UPDATE state SET revision = revision + 1 RETURNING revision")
            update = "UPDATE people SET (template, quality, photos, revision, stale) = (?, ?, ?, ?, 0) WHERE id = ?"
            self._run(update, template, quality, photo_count, revision, row)

    def _where(self, condition: str, *values: Any) -> list[StoredPerson]:
        rows = self._db.execute(f"SELECT id, name, exact_id, metadata, photos FROM people WHERE {condition}", values)
        return [
            StoredPerson(row, name, exact, text and json.loads(text), count) for row, name, exact, text, count in rows
        ]


def _as_text(metadata: Any) -> str | None:
    return None if metadata is None else json.dumps(metadata)
