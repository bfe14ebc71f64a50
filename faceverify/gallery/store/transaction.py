"""Transactions, which hand out the repositories and keep the invariants between them."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from faceverify.errors import GalleryError
from faceverify.gallery.store.address import Address, Location
from faceverify.gallery.store.audit import Audit
from faceverify.gallery.store.database import Access, Database
from faceverify.gallery.store.faces import Faces
from faceverify.gallery.store.folders import Folders
from faceverify.gallery.store.groups import Groups
from faceverify.gallery.store.journal import Journal
from faceverify.gallery.store.labels import LabelTables
from faceverify.gallery.store.listed import ListedPeople
from faceverify.gallery.store.model import BoundModel
from faceverify.gallery.store.people import People
from faceverify.gallery.store.photos import Photos
from faceverify.gallery.store.pictures import Pictures
from faceverify.gallery.store.regions import Regions
from faceverify.gallery.store.retention import Retention
from faceverify.gallery.store.roster import Roster, RosterCache
from faceverify.gallery.store.rows import RowWriter
from faceverify.gallery.store.sql import Connection
from faceverify.gallery.store.sqlite import SQLite
from faceverify.gallery.store.thumbnails import Thumbnails
from faceverify.gallery.store.vectors import FaceIndex, IndexCache
from faceverify.reasons import Reason
from faceverify.system.extras import require_extra

if TYPE_CHECKING:
    from faceverify.gallery.store.schemas import CollectionSchemas

Result = TypeVar("Result")

_ERASURE_PATIENCE_SECONDS = 120


class Transaction:
    def __init__(self, db: Connection, roster: RosterCache, index: IndexCache, seen: int, writing: bool) -> None:
        self._db, writer = db, RowWriter(db)
        self._erased_names: set[str] = set()
        self.model = BoundModel(db)
        self.people = People(db, writer, writing)
        self.journal = Journal(db, writer, self.people)
        self.folders = Folders(db, writer)
        self.photos = Photos(db, writer)
        self.faces = Faces(db, writer, self.journal)
        self.labels = LabelTables(db, writer)
        self.pictures = Pictures(db)
        self.thumbnails = Thumbnails(db)
        self.listed = ListedPeople(db, writer)
        self.groups = Groups(db, writer)
        self.regions = Regions(db)
        self.audit = Audit(db)
        self.retention = Retention(db)
        self.roster = Roster(db, self.people, roster, seen, writing)
        self.index = FaceIndex(db, self.faces, index)

    def undo(self, step: int) -> None:
        face_ids = self.journal.described(step).face_ids
        self.journal.undo(step)
        self.groups.drop_named(face_ids)
        self.folders.drop_inner()

    def pass_on(self, face_id: int, successor: int, keep: bool) -> None:
        """Give a face's labels, and their undo history, to the same face in another version of the photo."""
        self.labels.pass_on(face_id, successor, keep)
        self.journal.copy(face_id, successor)
        if not keep:
            self.journal.leave_out(face_id)

    def erase(self, person: int, face_ids: list[int]) -> None:
        """Delete a person and faces for good: from the journal and every cache, and at `Store.scrub` from the file."""
        names = self.people.all_names(self.people.by_row([person])[person])
        self.journal.forget(person)
        self.faces.delete(face_ids)
        self.journal.drop_empty_steps()
        self.audit.take_out(person)
        self.people.delete(person)
        self._erased_names.update(names)
        self.photos.sweep_due = True
        self.model.drop_caches()
        self._db.execute("UPDATE state SET needs_scrub = TRUE")

    def needs_scrub(self) -> bool:
        return bool(self._db.execute("SELECT needs_scrub FROM state").fetchall()[0][0])

    def _finish(self) -> None:
        if names := [name for name in self._erased_names if not self.people.ever_called(name)]:
            self.faces.drop_folders_called(names)  # It reads every face, so once for all who were erased.
        self.journal.trim()
        self.photos.sweep_due |= self.journal.released_contents
        self.photos.sweep()
        self.people.refresh_templates()
        self.people.store_count()


class Store:
    """A gallery's database and caches. With `missing_ok`, a gallery that does not exist reads as an empty one."""

    def __init__(self, path: Location, missing_ok: bool = False) -> None:
        self.path = path
        self._database = database_at(path, missing_ok)
        self.exists, self.is_shared = self._database.exists, self._database.is_shared
        self._caches: tuple[object, RosterCache, IndexCache] = None, RosterCache(), IndexCache()
        if self.exists():
            with self.reading():  # A damaged or newer file is refused now, and an older one upgraded.
                pass
            with suppress(GalleryError):  # A `forget` may have been interrupted. If this fails, the next opening tries.
                self.scrub(wait=False)

    def close(self) -> None:
        self._database.close()

    def reading(self, long: bool = False) -> AbstractContextManager[Transaction]:
        """A reading transaction. Pass `long` for one that may take a while, so that it holds up no other."""
        return self.transaction("read", long)

    def writing(self, long: bool = False) -> AbstractContextManager[Transaction]:
        return self.transaction("write", long)

    def writing_if_free(self) -> AbstractContextManager[Transaction]:
        """A write that can wait for another time. It soon gives up as `busy`, since readers would queue behind it."""
        return self.transaction("write", wait=False)

    @contextmanager
    def transaction(self, access: Access, long: bool = False, wait: bool = True) -> Iterator[Transaction]:
        origin, roster, index = self._caches
        seen = roster.revision
        with self._database.transaction(access, long, wait) as db:
            if origin != self._database.origin:
                self._caches = origin, roster, index = self._database.origin, RosterCache(), IndexCache()
            yield (transaction := Transaction(db, roster, index, seen, access != "read"))
            if access != "read":
                transaction._finish()
        if transaction.index.is_worth_saving():
            # A gallery that is read-only or busy is only slower without its cache.
            with suppress(GalleryError), self._database.transaction("write", wait=False) as db:
                Transaction(db, roster, index, seen, True).index.save()

    def scrub(self, wait: bool = True) -> None:
        """Purge the database if something was erased from it since the last time."""
        with self._database.transaction("read") as db:
            due = db.execute("SELECT faces_epoch FROM state WHERE needs_scrub").fetchall()
        if due:
            self._database.purge(wait)
            with self._database.transaction("write") as db:
                db.execute("UPDATE state SET needs_scrub = FALSE WHERE faces_epoch = ?", due[0])


def database_at(path: Location, missing_ok: bool = False) -> Database:
    if isinstance(path, Path):
        return SQLite(path, missing_ok)
    require_extra("postgres")
    from faceverify.gallery.store.postgres import PostgreSQL

    return PostgreSQL(path, missing_ok)


def collection_schemas(address: Address) -> "CollectionSchemas":
    require_extra("postgres")
    from faceverify.gallery.store.schemas import CollectionSchemas

    return CollectionSchemas(address)


def despite_others(finishing: Callable[[], Result]) -> Result:
    """Run the work that follows an erasure, retrying while another `forget` holds a lock that SQLite won't wait for."""
    deadline = time.monotonic() + _ERASURE_PATIENCE_SECONDS
    while True:
        try:
            return finishing()
        except GalleryError as error:
            if error.code != Reason.BUSY:
                raise
            if time.monotonic() > deadline:
                advice = "another program keeps it from being wiped from the file; forget again when that has finished"
                raise GalleryError(f"erased from the gallery, but {advice}", Reason.BUSY) from error
        time.sleep(0.05)
