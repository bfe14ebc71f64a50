"""The folders that were indexed. None lies inside another."""

import os
from pathlib import PurePath

from faceverify.gallery.store.sql import Repository, paths_under


class Folders(Repository):
    def all(self) -> list[str]:
        return list(map(os.fsdecode, self._column("SELECT path FROM folders")))

    def add(self, folder: str) -> None:
        around = (PurePath(folder), *PurePath(folder).parents)
        if not any(self._one("SELECT 1 FROM folders WHERE path = ?", os.fsencode(path)) for path in around):
            self.remove(folder)
            self._run("INSERT INTO folders VALUES (?)", os.fsencode(folder))

    def add_those_with_photos(self) -> None:
        """For photos that came with no record of their folder. Any wider guess could index what nobody asked for."""
        for folder in sorted({path.rpartition(os.sep.encode())[0] for path in self._column("SELECT path FROM photos")}):
            if folder:
                self.add(os.fsdecode(folder))

    def remove(self, folder: str) -> int:
        """Those inside it too. Gives how many there were."""
        query = "DELETE FROM folders WHERE path = ? OR (path >= ? AND path < ?)"
        return self._run(query, os.fsencode(folder), *paths_under(folder))
