"""The latest grouping of unnamed faces, and the user's splits that every grouping obeys."""

import json
from collections import defaultdict
from collections.abc import Iterable

from faceverify.gallery.store.database import Db, advance, meta, set_meta
from faceverify.gallery.store.faces import SEARCHABLE, last_id

Sides = dict[int, int]  # split -> the side of it that a face is on


def inputs_stamp(db: Db) -> str:
    """Changes whenever grouping again could give another answer."""
    return f"{last_id(db)}:{meta(db, 'edits')}"


def is_current(db: Db) -> bool:
    return meta(db, "grouped_at") == inputs_stamp(db)


def candidates(db: Db) -> list[tuple[int, bytes]]:
    """The id and content hash of each unnamed face that can be judged and whose photo is still there."""
    present = "EXISTS (SELECT 1 FROM photos WHERE photos.hash = faces.hash)"
    unnamed = "id NOT IN (SELECT face FROM names)"
    return db.execute(
        f"SELECT id, hash FROM faces WHERE {SEARCHABLE} AND {unnamed} AND {present} ORDER BY id"
    ).fetchall()


def replace(db: Db, groups: Iterable[list[int]], stamp: str) -> None:
    """A group's number is its lowest face id. Faces named or deleted since `stamp` are left out."""
    db.execute("DELETE FROM grouped")
    query = (
        "INSERT INTO grouped SELECT id, ? FROM faces WHERE id = ? AND NOT EXISTS (SELECT 1 FROM names WHERE face = id)"
    )
    db.executemany(query, ((group[0], face_id) for group in map(sorted, groups) for face_id in group))
    set_meta(db, "grouped_at", stamp)


def listing(db: Db) -> list[tuple[int, list[int]]]:
    query = "SELECT number, json_group_array(face) FROM grouped GROUP BY number ORDER BY count(*) DESC, number"
    return [(number, json.loads(face_ids)) for number, face_ids in db.execute(query)]


def members(db: Db, number: int) -> list[int]:
    return [face_id for (face_id,) in db.execute("SELECT face FROM grouped WHERE number = ?", (number,))]


def fellows(db: Db, face_id: int) -> list[int]:
    """The face's whole group, itself included; nothing if it is in none."""
    query = "SELECT face FROM grouped WHERE number = (SELECT number FROM grouped WHERE face = ?)"
    return [fellow for (fellow,) in db.execute(query, (face_id,))]


def split(db: Db, staying: list[int], leaving: list[int]) -> None:
    number = new_split(db)
    for side, face_ids in enumerate((staying, leaving)):
        for face_id in face_ids:
            put_sides(db, face_id, {number: side})
        db.executemany(
            "UPDATE grouped SET number = ? WHERE face = ?", [(min(face_ids), face_id) for face_id in face_ids]
        )
        if len(face_ids) == 1:
            db.execute("DELETE FROM grouped WHERE face = ?", face_ids)


def new_split(db: Db) -> int:
    return advance(db, "splits")


def put_sides(db: Db, face_id: int, sides: Sides) -> None:
    db.executemany("INSERT OR IGNORE INTO splits VALUES (?, ?, ?)", [(face_id, *side) for side in sides.items()])


def sides_of(db: Db, face_id: int) -> Sides:
    return dict(db.execute("SELECT split, side FROM splits WHERE face = ?", (face_id,)))


def every_side(db: Db) -> dict[int, Sides]:
    sides: dict[int, Sides] = defaultdict(dict)
    for face_id, number, side in db.execute("SELECT face, split, side FROM splits"):
        sides[face_id][number] = side
    return sides
