"""People, and what the user said about which faces are theirs."""

from collections.abc import Iterable

import numpy as np

from faceverify.errors import UnknownPersonError
from faceverify.gallery.names import clean_name, name_key
from faceverify.gallery.store.database import Db, advance, one
from faceverify.gallery.store.faces import as_blob, ids_and_vectors

_RULED_OUT = """
    SELECT face, person FROM rejections WHERE {column} = ?1 UNION
    SELECT face, person FROM (
        SELECT theirs.face AS face, names.person AS person FROM splits AS ours JOIN names ON names.face = ours.face
        JOIN splits AS theirs ON theirs.split = ours.split AND theirs.side != ours.side
        WHERE theirs.face NOT IN (SELECT face FROM names)
    ) WHERE {column} = ?1
"""


def find(db: Db, name: str) -> int | None:
    return one(db, "SELECT id FROM people WHERE key = ?", name_key(clean_name(name)))


def require(db: Db, name: str) -> int:
    if (person := find(db, name)) is None:
        raise UnknownPersonError(f'nobody called "{name}" is in the gallery; check the list of people')
    return person


def find_or_add(db: Db, name: str) -> int:
    name = clean_name(name)
    return find(db, name) or one(db, "INSERT INTO people (name, key) VALUES (?, ?) RETURNING id", name, name_key(name))


def name_of(db: Db, person: int) -> str:
    return one(db, "SELECT name FROM people WHERE id = ?", person)


def listing(db: Db, containing: str = "") -> list[tuple[str, int, int | None]]:
    """Each person's name, number of photos and first face."""
    first = "SELECT min(face) FROM names WHERE person = id"
    query = f"SELECT name, photos, ({first}) FROM people WHERE instr(key, ?) ORDER BY key"
    return db.execute(query, (name_key(containing.strip()),)).fetchall()


def names_by_id(db: Db) -> dict[int, str]:
    return dict(db.execute("SELECT id, name FROM people ORDER BY key"))


def count(db: Db) -> int:
    return one(db, "SELECT count(*) FROM people")


def rename(db: Db, person: int, name: str) -> None:
    db.execute("UPDATE people SET name = ?, key = ? WHERE id = ?", (name, name_key(name), person))


def merge(db: Db, person: int, into: int) -> None:
    db.execute("UPDATE names SET person = ? WHERE person = ?", (into, person))
    db.execute("UPDATE OR IGNORE rejections SET person = ? WHERE person = ?", (into, person))
    db.execute(
        "DELETE FROM rejections WHERE person = ?1 AND face IN (SELECT face FROM names WHERE person = ?1)", (into,)
    )
    delete(db, person)
    refresh(db, into)


def delete(db: Db, person: int) -> None:
    db.execute("DELETE FROM people WHERE id = ?", (person,))
    advance(db, "people_deleted")


def name_faces(db: Db, face_ids: Iterable[int], person: int) -> None:
    assign(db, face_ids, person)
    refresh(db, person)


def assign(db: Db, face_ids: Iterable[int], person: int) -> None:
    """Name faces, leaving it to the caller to `refresh` the person afterwards."""
    rows = [(face_id, person) for face_id in face_ids]
    db.executemany("INSERT OR REPLACE INTO names VALUES (?, ?)", rows)
    db.executemany("DELETE FROM rejections WHERE face = ? AND person = ?", rows)
    db.executemany("DELETE FROM grouped WHERE face = ?", [row[:1] for row in rows])


def reject(db: Db, face_id: int, person: int) -> None:
    db.execute("INSERT OR IGNORE INTO rejections VALUES (?, ?)", (face_id, person))
    if db.execute("DELETE FROM names WHERE face = ? AND person = ?", (face_id, person)).rowcount:
        refresh(db, person)
        advance(db, "edits")


def unsay(db: Db, face_id: int) -> None:
    """Drop everything that the user said about a face."""
    person = one(db, "SELECT person FROM names WHERE face = ?", face_id)
    for table in ("names", "rejections", "splits"):
        db.execute(f"DELETE FROM {table} WHERE face = ?", (face_id,))
    if person:
        refresh(db, person)


def rejected_faces(db: Db, person: int) -> set[int]:
    return {face_id for (face_id,) in db.execute("SELECT face FROM rejections WHERE person = ?", (person,))}


def rejected_people(db: Db, face_id: int) -> set[int]:
    return {person for (person,) in db.execute("SELECT person FROM rejections WHERE face = ?", (face_id,))}


def ruled_out_faces(db: Db, person: int) -> set[int]:
    """Faces rejected for this person, and unnamed ones that were split from one of theirs."""
    return {face_id for face_id, _ in db.execute(_RULED_OUT.format(column="person"), (person,))}


def ruled_out_people(db: Db, face_id: int) -> set[int]:
    return {person for _, person in db.execute(_RULED_OUT.format(column="face"), (face_id,))}


def refresh(db: Db, person: int) -> None:
    """Bring a person's template up to date with their faces."""
    theirs = "FROM names JOIN faces ON id = face WHERE person = ?"
    ids, vectors = ids_and_vectors(
        db.execute(f"SELECT id, embedding {theirs} AND problem IS NULL", (person,)).fetchall()
    )
    template = as_blob(vectors.mean(axis=0)) if len(ids) else None
    photos = one(db, f"SELECT count(DISTINCT hash) {theirs}", person)
    query = "UPDATE people SET photos = ?, template = ?, revision = ? WHERE id = ?"
    db.execute(query, (photos, template, advance(db, "people_revision"), person))
    if template is None:
        advance(db, "people_deleted")


def template(db: Db, person: int) -> np.ndarray | None:
    blob = one(db, "SELECT template FROM people WHERE id = ?", person)
    return None if blob is None else np.frombuffer(blob, "<f4")


def templates_since(db: Db, revision: int) -> tuple[np.ndarray, np.ndarray]:
    query = "SELECT id, template FROM people WHERE revision > ? AND template IS NOT NULL"
    return ids_and_vectors(db.execute(query, (revision,)).fetchall())
