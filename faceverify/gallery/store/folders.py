"""The folders that were indexed. None lies inside another."""

import os
from collections.abc import Iterable
from pathlib import PurePath

from faceverify.gallery.store.rows import EXCLUSIONS, FOLDERS, JournalledRepository
from faceverify.gallery.store.sql import paths_under


class Folders(JournalledRepository):
    def all(self) -> list[str]:
        return list(map(os.fsdecode, self._column("SELECT path FROM folders ORDER BY path")))

    def add(self, folder: str) -> None:
        around = (PurePath(folder), *PurePath(folder).parents)
        if not any(self._one("SELECT 1 FROM folders WHERE path = ?", os.fsencode(path)) for path in around):
            self.remove(folder)
            self._writer.put(FOLDERS, [{"path": os.fsencode(folder), "unfinished": False}])

    def unfinished(self) -> set[str]:
        """The folders in which an index began to read files, and has not run to its end."""
        return set(map(os.fsdecode, self._column("SELECT path FROM folders WHERE unfinished")))

    def set_unfinished(self, folders: Iterable[str], unfinished: bool) -> None:
        for folder in folders:
            self._run("UPDATE folders SET unfinished = ? WHERE path = ?", unfinished, os.fsencode(folder))

    def with_photos(self) -> set[str]:
        """The folders, at any depth, that directly hold an indexed photo."""
        folders = set(map(os.path.dirname, self._column("SELECT path FROM photos")))
        return set(map(os.fsdecode, folders))

    def add_those_with_photos(self) -> None:
        """Add the folders that directly hold photos, where none was recorded. A parent could hold unwanted ones."""
        for folder in sorted(self.with_photos()):
            if PurePath(folder).name:  # A drive's root would take in every file on it.
                self.add(folder)

    def remove(self, folder: str) -> int:
        """Drop a folder and those inside it, and give how many that was."""
        where = "path = ? OR (path >= ? AND path < ?)"
        return self._writer.delete(FOLDERS, where, os.fsencode(folder), *paths_under(folder))

    def exclusions(self) -> list[tuple[str, str]]:
        """Pairs of a folder and a pattern that is excluded in it."""
        rows = self._rows("SELECT folder, pattern FROM exclusions ORDER BY folder, pattern")
        return [(os.fsdecode(folder), pattern) for folder, pattern in rows]

    def set_exclusions(self, exclusions: Iterable[tuple[str, str]]) -> None:
        rows = ({"folder": os.fsencode(folder), "pattern": pattern} for folder, pattern in exclusions)
        self._writer.replace(EXCLUSIONS, rows, "true")

    def drop_inner(self) -> None:
        """Drop the folders that lie inside another, as an undo can leave them."""
        for folder in self.all():
            self._writer.delete(FOLDERS, "path > ? AND path < ?", *paths_under(folder))
