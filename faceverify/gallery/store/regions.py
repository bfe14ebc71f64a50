"""The record of which names were written to which sidecars."""

import json
import os
from collections.abc import Iterable
from typing import Any

from faceverify.gallery.store.records import RegionRecord
from faceverify.gallery.store.sql import Repository


class Regions(Repository):
    def all(self) -> list[RegionRecord]:
        return self._where("TRUE")

    def in_sidecar(self, sidecar: str) -> list[RegionRecord]:
        return self._where("sidecar = ?", os.fsencode(sidecar))

    def at_area(self, area_xyxy: tuple[float, ...]) -> list[RegionRecord]:
        return self._where("area = ?", _as_text(area_xyxy))

    def of_person(self, person: int | None) -> list[RegionRecord]:
        """The regions that we wrote for a person. With None, those of forgotten people that are still to be erased."""
        return self._where("person IS NULL") if person is None else self._where("person = ?", person)

    def put(self, records: Iterable[RegionRecord]) -> None:
        """Store the records. One whose person was forgotten meanwhile is stored as still to be erased."""
        insert = "INSERT INTO regions VALUES (?, ?, ?, (SELECT id FROM people WHERE id = ?), ?) ON CONFLICT "
        insert += "(sidecar, area, digest) DO UPDATE SET person = excluded.person, copied = excluded.copied"
        self._db.executemany(insert, [(*_key(record), record.person, record.copied) for record in records])

    def delete(self, records: Iterable[RegionRecord]) -> None:
        self._db.executemany("DELETE FROM regions WHERE (sidecar, area, digest) = (?, ?, ?)", map(_key, records))

    def some_unrecorded(self) -> bool:
        """Whether a gallery of format 1 may have written sidecars that have not all been looked through."""
        return bool(self._one("SELECT unrecorded_sidecars FROM state"))

    def set_unrecorded(self, unrecorded: bool) -> None:
        self._run("UPDATE state SET unrecorded_sidecars = ?", unrecorded)

    def _where(self, condition: str, *values: Any) -> list[RegionRecord]:
        rows = self._rows(f"SELECT * FROM regions WHERE {condition} ORDER BY sidecar, area, digest", *values)
        return [
            RegionRecord(os.fsdecode(sidecar), tuple(json.loads(area)), digest, person, bool(copied))
            for sidecar, area, digest, person, copied in rows
        ]


def _key(record: RegionRecord) -> tuple[bytes, str, int]:
    return os.fsencode(record.sidecar), _as_text(record.area_xyxy), record.digest


def _as_text(area_xyxy: tuple[float, ...]) -> str:
    return json.dumps([round(side, 6) for side in area_xyxy])
