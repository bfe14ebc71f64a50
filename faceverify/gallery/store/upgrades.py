"""Numbered steps that bring a gallery of any earlier format, or an empty file, to the present one."""

import json
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path

from faceverify.errors import GalleryError
from faceverify.faces.results import same_place
from faceverify.gallery.store.database import NEWER
from faceverify.gallery.store.folders import Folders
from faceverify.gallery.store.history_of_format_2 import convert_history
from faceverify.gallery.store.records import code_of_format_1
from faceverify.gallery.store.rows import RowWriter

FORMAT = 3
_APPLICATION_ID = int.from_bytes(b"FACE")
_PAGE_BYTES = 32_768  # `forget` rewrites a file in a third of the time that SQLite's usual 4,096 would take.


def format_of(db: sqlite3.Connection, path: Path) -> int:
    """The format of a gallery file, or 0 if the file is empty."""
    query = "SELECT *, EXISTS (SELECT 1 FROM sqlite_schema) FROM pragma_application_id, pragma_user_version"
    ((application, version, has_tables),) = db.execute(query).fetchall()
    if has_tables and application != _APPLICATION_ID:
        raise sqlite3.DatabaseError("another program's database")
    if version > FORMAT:
        raise GalleryError(f"{path}: {NEWER[1]}", NEWER[0])
    return version if has_tables else 0


def upgrade(db: sqlite3.Connection, path: Path) -> None:
    """Bring a file to the present format. Each step is one transaction, so a kill leaves a whole gallery."""
    db.create_function("code_of", 1, code_of_format_1)
    db.create_function("now", 0, lambda: int(time.time()))
    db.create_function("same_place", 2, lambda *both: same_place(*(json.loads(face)["box"] for face in both)))
    db.execute(f"PRAGMA page_size = {_PAGE_BYTES}")  # A file that has pages already keeps its own size.
    db.execute("PRAGMA foreign_keys = OFF")  # Rebuilding a table would otherwise delete all that refers to it.
    for step in range(1, FORMAT + 1):
        with db:
            db.execute("BEGIN IMMEDIATE")
            if format_of(db, path) < step:
                for statement in _statements(Path(__file__).with_name(f"format{step}.sql").read_text()):
                    db.execute(statement)
                if step == 3:  # The repositories know only the present tables.
                    convert_history(db)
                    if not (folders := Folders(db, RowWriter(db))).all():
                        folders.add_those_with_photos()
                db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                db.execute(f"PRAGMA user_version = {step}")
    db.execute("PRAGMA foreign_keys = ON")


def _statements(script: str) -> Iterator[str]:
    """Split a script into statements. Python's `executescript` would commit the open transaction first."""
    statement = ""
    for line in script.splitlines(keepends=True):
        if sqlite3.complete_statement(statement := statement + line):
            yield statement
            statement = ""
