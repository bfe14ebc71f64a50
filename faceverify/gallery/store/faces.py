"""Faces, their crops and their embeddings.

A face in a photo that is both enrolled and indexed is stored twice. Each row is the other's duplicate, and the table
`twins` links them. The indexed one takes the enrolled one's name.
"""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from faceverify.faces.results import Face
from faceverify.gallery.places import coincide, place_of
from faceverify.gallery.store.journal import Journal
from faceverify.gallery.store.labels import DUPLICATES_PERSON, IS_LABELLED
from faceverify.gallery.store.photos import KEPT_FOR_UNDO
from faceverify.gallery.store.records import NewFace, StoredFace, face_fields, short_tag
from faceverify.gallery.store.rows import FACES, REJECTIONS, Change, JournalledRepository, RowWriter
from faceverify.gallery.store.sql import (
    AMONG,
    BY_SEARCHABLE_INDEX,
    IS_COVERED,
    LAST_FACE,
    SEARCHABLE,
    Connection,
    as_blob,
    as_json,
    at_most,
    ids_and_vectors,
)

_PAGE, _CROPS_AT_ONCE = 20_000, 500
_SELECT = f"""
    SELECT id, hash, enrolled_from, geometry, code, coalesce(person, ({DUPLICATES_PERSON})), from_tag, outlier, tag
    FROM faces LEFT JOIN names ON face = id
"""
_NEW = "hash, enrolled_from, geometry, code, embedding"
_LIVE = "(enrolled_from IS NULL OR person IS NOT NULL)"


class Faces(JournalledRepository):
    def __init__(self, db: Connection, writer: RowWriter, journal: Journal) -> None:
        super().__init__(db, writer)
        self._journal = journal

    def add(self, content_hash: bytes, news: Iterable[NewFace], enrolled_from: str | None = None) -> list[int]:
        """Store the faces, link each to its duplicates, and give their numbers."""
        enrolled, face_ids = enrolled_from is not None, []
        others = self._where("hash = ? AND (enrolled_from IS NULL) = ?", content_hash, enrolled)
        for new in news:
            source = None if enrolled_from is None else os.fsencode(enrolled_from)
            values = content_hash, source, json.dumps(face_fields(new.face)), new.face.code, as_blob(new.embedding)
            face_id = self._one(f"INSERT INTO faces ({_NEW}) VALUES (?, ?, ?, ?, ?) RETURNING id", *values)
            self._writer.record([Change(FACES, None, {"id": face_id})])
            if new.jpeg is not None:
                self._run("INSERT INTO crops VALUES (?, ?)", face_id, new.jpeg)
            for other in others:
                if coincide(other.place, place_of(new.face)):
                    self.link_duplicates(*((other.row, face_id) if enrolled else (face_id, other.row)))
            face_ids.append(face_id)
        return face_ids

    def link_duplicates(self, in_library: int, enrolled: int) -> None:
        self._run("INSERT INTO twins VALUES (?, ?) ON CONFLICT DO NOTHING", in_library, enrolled)
        if rejections := self._writer.read(REJECTIONS, "face = ?", enrolled):
            self._writer.put(REJECTIONS, (row | {"face": in_library} for row in rejections))
            self._journal.copy(enrolled, in_library, REJECTIONS.name)

    def duplicate_links(self) -> list[tuple[int, int]]:
        return self._rows("SELECT in_library, enrolled FROM twins ORDER BY in_library, enrolled")

    def duplicates_of(self, face_ids: Iterable[int]) -> list[StoredFace]:
        linked = f"SELECT enrolled FROM twins WHERE in_library {AMONG} UNION "
        linked += f"SELECT in_library FROM twins WHERE enrolled {AMONG}"
        return self._where(f"id IN ({linked}) AND {_LIVE} ORDER BY id", *[as_json(face_ids)] * 2)

    def delete(self, face_ids: Iterable[int]) -> None:
        self._run(f"DELETE FROM faces WHERE id {AMONG}", as_json(face_ids))

    def redescribe(self, face_id: int, face: Face) -> None:
        """Store a face's new box and quality. Its code stays the same."""
        self._run("UPDATE faces SET geometry = ? WHERE id = ?", json.dumps(face_fields(face)), face_id)

    def pictures(self, face_ids: Iterable[int]) -> dict[int, bytes | int]:
        """By face, a key that is the same for the faces of one photo. Each track of a video has its own."""
        query = f"SELECT id, hash, json_extract(geometry, '$.start') IS NULL FROM faces WHERE id {AMONG}"
        return {face: digest if is_still else face for face, digest, is_still in self._rows(query, as_json(face_ids))}

    def set_tags(self, tag_by_face: dict[int, bytes | None]) -> None:
        self._db.executemany("UPDATE faces SET tag = ?2 WHERE id = ?1", tag_by_face.items())

    def shorten_tags(self, tags: Iterable[bytes]) -> None:
        """Cut these digests to one byte: enough to notice a changed tag, but too little to reveal the name."""
        self._db.executemany("UPDATE faces SET tag = ? WHERE tag = ?", [(short_tag(tag), tag) for tag in tags])

    def drop_folders_called(self, names: Iterable[str]) -> None:
        """Where a face was enrolled from a folder with one of these names, keep only its file's name."""
        slash, unwanted = os.fsencode(os.sep), set(map(os.fsencode, names))
        for face_id, path in self._rows("SELECT id, enrolled_from FROM faces WHERE instr(enrolled_from, ?) > 0", slash):
            *folders, file = path.split(slash)
            if not unwanted.isdisjoint(folders):
                self._run("UPDATE faces SET enrolled_from = ? WHERE id = ?", file, face_id)

    def person_tagged(self, tag: bytes) -> int | None:
        """The person who now has the faces with this tag, and who may have been renamed or merged since."""
        query = "SELECT person FROM faces JOIN names ON face = id WHERE tag = ? AND from_tag ORDER BY id LIMIT 1"
        return self._one(query, tag)

    def by_id(self, face_ids: Iterable[int]) -> dict[int, StoredFace]:
        return {face.row: face for face in self._where(f"id {AMONG} AND {_LIVE} ORDER BY id", as_json(face_ids))}

    def in_content(self, content_hash: bytes) -> list[StoredFace]:
        """All the faces of one file: indexed, enrolled and removed."""
        return self._where("hash = ? ORDER BY id", content_hash)

    def sharing_content(self, face_ids: Iterable[int]) -> list[StoredFace]:
        """All the faces in the files that hold one of these faces and at least one more."""
        others = "SELECT 1 FROM faces AS other WHERE other.hash = one.hash AND other.id != one.id"
        shared = f"SELECT hash FROM faces AS one WHERE id {AMONG} AND EXISTS ({others})"
        return self._where(f"hash IN ({shared}) AND {_LIVE} ORDER BY id", as_json(face_ids))

    def covered(self, face_ids: Iterable[int]) -> set[int]:
        return set(self._column(f"SELECT id FROM faces WHERE id {AMONG} AND {IS_COVERED}", as_json(face_ids)))

    def indexed_in(self, content_hash: bytes) -> list[StoredFace]:
        return self._where("hash = ? AND enrolled_from IS NULL ORDER BY id", content_hash)

    def indexed_with(self, face_ids: Iterable[int]) -> dict[bytes, list[StoredFace]]:
        """The indexed faces of each file that holds one of these faces, by content hash."""
        holding, faces = f"hash IN (SELECT hash FROM faces WHERE id {AMONG})", defaultdict(list)
        for face in self._where(f"{holding} AND enrolled_from IS NULL ORDER BY id", as_json(face_ids)):
            faces[face.hash].append(face)
        return dict(faces)

    def listing(self, content_hash: bytes | None, unnamed: bool, offset: int, limit: int | None) -> list[StoredFace]:
        """The faces of one indexed file; or else every face that has a name or an indexed photo."""
        named, values = f"(person IS NOT NULL OR EXISTS ({DUPLICATES_PERSON}))", [content_hash] if content_hash else []
        indexed = "enrolled_from IS NULL AND EXISTS (SELECT 1 FROM photos WHERE photos.hash = faces.hash)"
        which = f"hash = ? AND {indexed}" if content_hash else f"({named} OR {indexed})"
        page = "ORDER BY id LIMIT ? OFFSET ?"
        return self._where(f"{which} AND NOT (? AND {named}) {page}", *values, unnamed, at_most(limit), offset)

    def of_person(self, person: int, offset: int = 0, limit: int | None = None) -> list[StoredFace]:
        """The faces that were enrolled or named as this person."""
        return self._where("person = ? ORDER BY face LIMIT ? OFFSET ?", person, at_most(limit), offset)

    def confirmed_for(self, person: int) -> list[StoredFace]:
        """The indexed faces that are named as this person, directly or through an enrolled duplicate."""
        theirs = "SELECT face FROM names WHERE person = ?1"
        either = f"{theirs} UNION SELECT in_library FROM twins WHERE enrolled IN ({theirs})"
        found = self._where(f"id IN ({either}) AND enrolled_from IS NULL ORDER BY id", person)
        return [face for face in found if face.named_by == "duplicate" or face.person == person]

    def removed_from(self, person: int) -> list[StoredFace]:
        """The enrolled faces that were removed from this person, or rejected for them."""
        denied = "SELECT face FROM removals WHERE person = ?1 UNION SELECT face FROM rejections WHERE person = ?1"
        return self._where(f"id IN ({denied}) AND NOT {_LIVE}", person)

    def named_in_library(self) -> list[StoredFace]:
        named = "SELECT face FROM names UNION SELECT in_library FROM twins"
        return [face for face in self._where(f"id IN ({named}) AND enrolled_from IS NULL ORDER BY id") if face.person]

    def disputed(self) -> list[StoredFace]:
        return self._where("id IN (SELECT face FROM names WHERE from_tag AND outlier) ORDER BY id")

    def labelled(self, face_ids: Iterable[int]) -> set[int]:
        """Which of these faces have a label, or had one that an undo could restore."""
        return set(self._column(f"SELECT id FROM faces WHERE id {AMONG} AND ({IS_LABELLED})", as_json(face_ids)))

    def labelled_without_photo(self) -> list[int]:
        pathless = "SELECT hash FROM loose WHERE NOT EXISTS (SELECT 1 FROM photos WHERE hash = loose.hash)"
        return self._column(
            f"SELECT id FROM faces WHERE hash IN ({pathless}) AND enrolled_from IS NULL AND ({IS_LABELLED}) ORDER BY id"
        )

    def in_fresh_photos(self) -> list[int]:
        """The faces of the photos that this index added or changed, unless those were only copied or moved."""
        older = "SELECT 1 FROM photos AS older WHERE older.hash = photos.hash AND NOT older.fresh"
        fresh = f"SELECT hash FROM photos WHERE fresh AND NOT EXISTS ({older})"
        return self._column(f"SELECT id FROM faces WHERE hash IN ({fresh}) AND enrolled_from IS NULL ORDER BY id")

    def all(self) -> Iterator[StoredFace]:
        after = 0
        while page := self._where("id > ? ORDER BY id LIMIT ?", after, _PAGE):
            yield from page
            after = page[-1].row

    def all_crops(self) -> Iterator[bytes | None]:
        """Each face's JPEG, or None, in the order of `all`."""
        query = "SELECT id, (SELECT jpeg FROM crops WHERE face = id) FROM faces WHERE id > ? ORDER BY id LIMIT ?"
        after = 0
        while page := self._rows(query, after, _CROPS_AT_ONCE):
            yield from (jpeg for _, jpeg in page)
            after = page[-1][0]

    def crop(self, face_id: int) -> bytes | None:
        return self._one("SELECT jpeg FROM crops WHERE face = ?", face_id)

    def embeddings(self, face_ids: Iterable[int]) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of those faces that still exist, in rising order, and their embeddings."""
        query = f"SELECT id, embedding FROM faces WHERE id {AMONG} AND length(embedding) > 0 ORDER BY id"
        return ids_and_vectors(self._rows(query, as_json(face_ids)))

    def searchable_after(self, face_id: int) -> tuple[np.ndarray, np.ndarray]:
        """The next page of faces that a search can find. Ids only grow, so a cache catches up from its last one."""
        query = f"SELECT id, embedding FROM faces WHERE id > ? AND {SEARCHABLE} ORDER BY id LIMIT ?"
        return ids_and_vectors(self._rows(query, face_id, _PAGE))

    def count_searchable(self) -> int:
        return self._one(f"SELECT count(*) FROM faces {BY_SEARCHABLE_INDEX} WHERE {SEARCHABLE}")

    def count_indexed_in(self, content_hash: bytes) -> int:
        return self._one("SELECT count(*) FROM faces WHERE hash = ? AND enrolled_from IS NULL", content_hash)

    def count(self) -> int:
        denied = "SELECT face FROM removals UNION SELECT face FROM rejections"
        removed = f"SELECT count(*) FROM faces LEFT JOIN names ON face = id WHERE id IN ({denied}) AND NOT {_LIVE}"
        for_undo = f"SELECT count(*) FROM faces WHERE hash IN ({KEPT_FOR_UNDO}) AND enrolled_from IS NULL"
        return self._one(f"SELECT (SELECT count(*) FROM faces) - ({removed}) - ({for_undo})")

    def last_id(self) -> int:
        """The highest number that a face has ever had."""
        return self._one(LAST_FACE) or 0

    def _where(self, condition: str, *values: Any) -> list[StoredFace]:
        return [_stored(*row) for row in self._db.execute(f"{_SELECT} WHERE {condition}", values)]


def _stored(
    face_id: int,
    content_hash: bytes,
    source: bytes | None,
    geometry: str,
    code: str | None,
    person: int | None,
    from_tag: int | None,
    outlier: int | None,
    tag: bytes | None,
) -> StoredFace:
    return StoredFace(
        face_id,
        content_hash,
        None if source is None else os.fsdecode(source),
        geometry,
        code,
        person,
        None if person is None else "duplicate" if from_tag is None else "tag" if from_tag else "user",
        bool(outlier),
        tag,
    )
