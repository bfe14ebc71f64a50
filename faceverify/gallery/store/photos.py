"""Indexed paths, the distinct contents behind them, and the markers of forgotten faces."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from faceverify.faces.finder import Box
from faceverify.gallery.store.database import Db, advance, meta, one, set_meta


@dataclass(frozen=True)
class Content:
    hash: bytes
    width: int
    height: int
    orientation: int
    unreadable: str | None


@dataclass(frozen=True, slots=True)
class Indexed:
    hash: bytes
    stamp: str
    own_drive: bool
    unreadable: str | None = None


_INDEXED = "SELECT path, hash, stamp, own_drive, unreadable FROM photos JOIN contents USING (hash)"


def content(db: Db, content_hash: bytes) -> Content | None:
    row = db.execute("SELECT * FROM contents WHERE hash = ?", (content_hash,)).fetchone()
    return row and Content(*row)


def every_content(db: Db) -> Iterator[Content]:
    return (Content(*row) for row in db.execute("SELECT * FROM contents"))


def add_content(db: Db, new: Content) -> bool:
    """False if the gallery already has it."""
    return db.execute("INSERT OR IGNORE INTO contents VALUES (?, ?, ?, ?, ?)", (*vars(new).values(),)).rowcount > 0


def at(db: Db, path: str) -> Indexed | None:
    row = db.execute(f"{_INDEXED} WHERE path = ?", (os.fsencode(path),)).fetchone()
    return row and Indexed(*row[1:])


def under(db: Db, folder: str) -> Iterator[tuple[str, Indexed]]:
    prefix = os.fsencode(folder.rstrip(os.sep) + os.sep)
    after = prefix[:-1] + bytes([prefix[-1] + 1])
    rows = db.execute(f"{_INDEXED} WHERE path >= ? AND path < ?", (prefix, after))
    return ((os.fsdecode(row[0]), Indexed(*row[1:])) for row in rows)


def put(db: Db, path: str, photo: Indexed) -> None:
    values = (os.fsencode(path), photo.hash, photo.stamp, photo.own_drive)
    db.execute("INSERT OR REPLACE INTO photos VALUES (?, ?, ?, ?)", values)


def remove(db: Db, paths: Iterable[str]) -> None:
    if db.executemany("DELETE FROM photos WHERE path = ?", [(os.fsencode(path),) for path in paths]).rowcount > 0:
        ask_for_sweep(db)


def paths_of(db: Db, content_hash: bytes) -> list[str]:
    return [os.fsdecode(path) for (path,) in db.execute("SELECT path FROM photos WHERE hash = ?", (content_hash,))]


def count(db: Db) -> int:
    """Of readable photos. Joining only the few unreadable ones is far faster."""
    unreadable = "SELECT count(*) FROM contents CROSS JOIN photos USING (hash) WHERE unreadable IS NOT NULL"
    return one(db, "SELECT count(*) FROM photos") - one(db, unreadable)


def sweep(db: Db) -> None:
    """Drop the contents that no path leads to, unless the user said something about one of their faces.

    Such a photo may only have been moved, and its names must be there when it turns up again.
    """
    if not meta(db, "needs_sweep"):
        return
    tables = ("names", "rejections", "splits")
    spoken_of = " OR ".join(f"EXISTS (SELECT 1 FROM {table} WHERE face = id)" for table in tables)
    loose = db.execute(f"""
        SELECT hash FROM contents WHERE hash NOT IN (SELECT hash FROM photos) AND NOT EXISTS (
            SELECT 1 FROM faces WHERE faces.hash = contents.hash AND enrolled_from IS NULL AND ({spoken_of})
        )
    """).fetchall()
    db.executemany("DELETE FROM faces WHERE hash = ? AND enrolled_from IS NULL", loose)
    db.executemany("DELETE FROM contents WHERE hash = ?", loose)
    set_meta(db, "needs_sweep", None)
    note_change(db)


def ask_for_sweep(db: Db) -> None:
    """Noted in the file, so that a scan that is killed leaves the sweeping to the next one."""
    set_meta(db, "needs_sweep", 1)


def note_change(db: Db) -> None:
    """Tell grouping that photos have come or gone."""
    advance(db, "edits")


def mark_forgotten(db: Db, content_hash: bytes, box: Box) -> None:
    db.execute("INSERT OR IGNORE INTO forgotten VALUES (?, ?)", (content_hash, json.dumps(box)))


def forgotten_boxes(db: Db, content_hash: bytes) -> list[Box]:
    return [
        tuple(json.loads(box)) for (box,) in db.execute("SELECT box FROM forgotten WHERE hash = ?", (content_hash,))
    ]


def every_forgotten(db: Db) -> Iterator[tuple[bytes, Box]]:
    return ((content_hash, json.loads(box)) for content_hash, box in db.execute("SELECT * FROM forgotten"))
