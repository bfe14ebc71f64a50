"""Indexed paths, the distinct contents behind them, and the places of forgotten faces.

The table `loose` lists the contents that may have no path left, so that `sweep` need not look at every content.
"""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from faceverify.gallery.places import Place, coincide
from faceverify.gallery.store.labels import IS_LABELLED
from faceverify.gallery.store.records import Content, IndexedPhoto, Mark
from faceverify.gallery.store.rows import FORGOTTEN, PHOTOS, Change, JournalledRepository
from faceverify.gallery.store.sql import AMONG, as_json, paths_under

_COLUMNS = "path, hash, stamp, taken"
_CONTENTS = f"SELECT {', '.join(Content._fields)} FROM contents"
_UNWANTED = f"""
    SELECT hash FROM loose WHERE NOT EXISTS (SELECT 1 FROM photos WHERE hash = loose.hash)
    AND NOT EXISTS (SELECT 1 FROM faces WHERE hash = loose.hash AND enrolled_from IS NULL AND ({IS_LABELLED}))
"""
_IN_JOURNAL = "EXISTS (SELECT 1 FROM changes WHERE content = loose.hash)"
KEPT_FOR_UNDO = f"{_UNWANTED} AND {_IN_JOURNAL}"  # the contents that are kept only so that an undo can restore them


class Photos(JournalledRepository):
    sweep_due = False

    def content(self, content_hash: bytes) -> Content | None:
        return next((Content(*row) for row in self._rows(f"{_CONTENTS} WHERE hash = ?", content_hash)), None)

    def contents(self) -> Iterator[Content]:
        return (Content(*row) for row in self._db.execute(f"{_CONTENTS} ORDER BY hash"))

    def kept_for_undo(self) -> set[bytes]:
        return set(self._column(KEPT_FOR_UNDO))

    def can_return(self, content_hash: bytes) -> bool:
        """Whether an undo could give this content a path again."""
        return bool(self._one("SELECT 1 FROM changes WHERE content = ? LIMIT 1", content_hash))

    def put_content(self, content: Content) -> None:
        update = "UPDATE SET (width, height, detector, smallest_face) = (?2, ?3, ?4, ?5)"
        insert = f"INSERT INTO contents ({', '.join(Content._fields)}) VALUES (?1, ?2, ?3, ?4, ?5)"
        self._run(f"{insert} ON CONFLICT (hash) DO {update}", *content)
        self._run("INSERT INTO loose VALUES (?) ON CONFLICT DO NOTHING", content.hash)  # until it has a path

    def at(self, path: str) -> IndexedPhoto | None:
        return next(iter(self._where("path = ?", os.fsencode(path))), None)

    def of_content(self, content_hash: bytes) -> list[IndexedPhoto]:
        return self._where("hash = ?", content_hash)

    def of_faces(self, face_ids: Iterable[int]) -> dict[bytes, list[IndexedPhoto]]:
        """The paths of the photos that hold these faces, by content hash."""
        return _by_hash(self._where(f"hash IN (SELECT hash FROM faces WHERE id {AMONG})", as_json(face_ids)))

    def first_paths(self, face_ids: Iterable[int]) -> dict[int, str]:
        """The first path of each face's photo. A face whose photo has no path is left out."""
        first = "SELECT path FROM photos WHERE hash = faces.hash ORDER BY path LIMIT 1"
        query = f"SELECT id, ({first}) FROM faces WHERE id {AMONG}"
        return {face_id: os.fsdecode(path) for face_id, path in self._db.execute(query, (as_json(face_ids),)) if path}

    def hashes_by_path(self) -> dict[str, bytes]:
        return {os.fsdecode(path): digest for path, digest in self._db.execute("SELECT path, hash FROM photos")}

    def all(self) -> dict[bytes, list[IndexedPhoto]]:
        return _by_hash(self._where("TRUE"))

    def under(self, folder: str) -> list[IndexedPhoto]:
        return self._where("path >= ? AND path < ?", *paths_under(folder))

    def stamps_under(self, folder: str, detector: str, smallest_face: int) -> dict[str, str | None]:
        """Each path's stamp. It is None if the photo was searched with another detector, or for larger faces only."""
        stamp = "CASE WHEN detector = ? AND smallest_face <= ? THEN stamp END"
        query = f"SELECT path, {stamp} FROM photos JOIN contents USING (hash) WHERE path >= ? AND path < ?"
        return {os.fsdecode(path): at for path, at in self._rows(query, detector, smallest_face, *paths_under(folder))}

    def count(self, folder: str | None = None) -> int:
        if folder is None:
            return self._one("SELECT count(*) FROM photos")
        return self._one("SELECT count(*) FROM photos WHERE path >= ? AND path < ?", *paths_under(folder))

    def put(self, photo: IndexedPhoto, fresh: bool) -> None:
        update = "UPDATE SET (hash, stamp, taken, fresh) = (?2, ?3, ?4, photos.fresh OR ?5)"
        self._run("DELETE FROM loose WHERE hash = ?", photo.hash)
        values = os.fsencode(photo.path), photo.hash, photo.stamp, photo.taken, fresh
        self._run(f"INSERT INTO photos VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (path) DO {update}", *values)

    def restamp(self, photos: Iterable[IndexedPhoto]) -> None:
        """Store each photo's stamp, if its path still has that content."""
        rows = [(photo.stamp, os.fsencode(photo.path), photo.hash) for photo in photos]
        self._db.executemany("UPDATE photos SET stamp = ? WHERE path = ? AND hash = ?", rows)

    def older_copies_of_fresh(self) -> list[str]:
        """The paths that a fresh photo may have been moved from."""
        return [photo.path for photo in self._where("NOT fresh AND hash IN (SELECT hash FROM photos WHERE fresh)")]

    def a_date_of(self, content_hash: bytes) -> str | None:
        """A date from one of the content's first few paths, so that a file with thousands of copies costs no more."""
        few = "SELECT taken FROM photos WHERE hash = ? ORDER BY path LIMIT 16"
        return self._one(f"SELECT max(taken) FROM ({few}) AS few", content_hash)

    def fresh_contents(self) -> set[bytes]:
        return set(self._column("SELECT hash FROM photos WHERE fresh"))

    def settle(self) -> None:
        """Clear `fresh`, which marks the photos that were added or changed since an index last ran to its end."""
        self._run("UPDATE photos SET fresh = FALSE WHERE fresh")

    def remove(self, paths: Iterable[str]) -> None:
        olds = (self._writer.current(PHOTOS, {"path": os.fsencode(path)}) for path in paths)
        self._writer.apply([Change(PHOTOS, old, None) for old in olds])
        self.sweep_due = True

    def sweep(self) -> None:
        """After a removal, drop the contents that no path leads to, unless a face in them is labelled.

        Such a photo may only have been moved, and its names must be there when it turns up again. A content with
        misplaced tags keeps only those, since its tags would otherwise name the wrong face or a forgotten person.
        """
        if self.sweep_due:
            self._run("DELETE FROM loose WHERE EXISTS (SELECT 1 FROM photos WHERE hash = loose.hash)")
            self._run("DELETE FROM thumbnails WHERE hash IN (SELECT hash FROM loose)")
            unwanted = self._rows(f"{_UNWANTED} AND NOT {_IN_JOURNAL}")
            self._db.executemany("DELETE FROM faces WHERE hash = ? AND enrolled_from IS NULL", unwanted)
            has_marks = "EXISTS (SELECT 1 FROM misplaced_tags WHERE hash = contents.hash)"
            self._db.executemany(f"DELETE FROM contents WHERE hash = ? AND NOT {has_marks}", unwanted)
            self._db.executemany("DELETE FROM listed_people WHERE hash = ?", unwanted)
            self._db.executemany("UPDATE contents SET detector = NULL, picture = NULL WHERE hash = ?", unwanted)

    def forgotten(self, content_hash: bytes) -> list[Mark]:
        rows = self._rows("SELECT box, signature FROM forgotten WHERE hash = ? ORDER BY box", content_hash)
        return [Mark(tuple(json.loads(place)), signature) for place, signature in rows]

    def all_forgotten(self) -> dict[bytes, list[Mark]]:
        marks = defaultdict(list)
        query = "SELECT hash, box, signature FROM forgotten ORDER BY hash, box"
        for content_hash, place, signature in self._rows(query):
            marks[content_hash].append(Mark(tuple(json.loads(place)), signature))
        return dict(marks)

    def mark_forgotten(self, content_hash: bytes, mark: Mark) -> None:
        """Mark a face as forgotten, and drop the thumbnail that shows it. An existing mark keeps its signature."""
        self._run("DELETE FROM thumbnails WHERE hash = ?", content_hash)
        insert = "INSERT INTO forgotten VALUES (?, ?, ?) ON CONFLICT (hash, box) DO UPDATE SET signature = "
        insert += "coalesce(forgotten.signature, excluded.signature)"
        self._run(insert, content_hash, json.dumps(mark.place), mark.signature)

    def unmark_forgotten(self, content_hash: bytes, place: Place | None = None) -> None:
        """Remove the mark at one place, or all the photo's marks. The next index then looks at the photo again."""
        rows = self._writer.read(FORGOTTEN, "hash = ?", content_hash)
        if rows := [row for row in rows if place is None or coincide(place, json.loads(row["box"]))]:
            self._writer.apply([Change(FORGOTTEN, row, None) for row in rows])
            self._run("UPDATE contents SET detector = NULL WHERE hash = ?", content_hash)

    def misplaced_tags(self, content_hash: bytes) -> set[tuple[tuple[float, ...], bytes]]:
        """The tags that must not name a face in this content, each as its area and its `short_tag`."""
        rows = self._rows("SELECT area, tag FROM misplaced_tags WHERE hash = ?", content_hash)
        return {(tuple(json.loads(area)), tag) for area, tag in rows}

    def add_misplaced_tags(self, content_hash: bytes, tags: Iterable[tuple[tuple[float, ...], bytes]]) -> None:
        rows = [(content_hash, json.dumps(area), tag) for area, tag in tags]
        self._db.executemany("INSERT INTO misplaced_tags VALUES (?, ?, ?) ON CONFLICT DO NOTHING", rows)

    def crashed(self) -> dict[bytes, str]:
        """The contents that crashed a decoder, each with the release under which it did."""
        return dict(self._rows("SELECT hash, version FROM crashes"))

    def set_crashed(self, content_hash: bytes, version: str | None) -> None:
        self._run("DELETE FROM crashes WHERE hash = ?", content_hash)
        if version is not None:
            self._run("INSERT INTO crashes VALUES (?, ?)", content_hash, version)

    def _where(self, condition: str, *values: Any) -> list[IndexedPhoto]:
        rows = self._db.execute(f"SELECT {_COLUMNS} FROM photos WHERE {condition} ORDER BY path", values)
        return [IndexedPhoto(os.fsdecode(path), *rest) for path, *rest in rows]


def _by_hash(photos: list[IndexedPhoto]) -> dict[bytes, list[IndexedPhoto]]:
    grouped = defaultdict(list)
    for photo in photos:
        grouped[photo.hash].append(photo)
    return grouped
