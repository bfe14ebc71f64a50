"""Collections in a folder. The gallery is NAME.db, its default key is in NAME.key, and any other in NAME.KEY.key.

Keys stay out of the gallery, so that restoring its backup brings back none that was withdrawn.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from faceverify.errors import FaceVerifyError, GalleryError
from faceverify.reasons import Reason
from faceverify.system.files import replacing

NAME = "[a-z0-9][a-z0-9_-]{0,62}"  # lower case, since some file systems ignore case
DEFAULT_KEY = "default"
_DIGEST = "sha256:"  # Releases before 0.5 wrote the bare digest.
_FILE = re.compile(rf"(?P<collection>{NAME})\.(?:db|(?:(?P<key>{NAME})\.)?key)")


class CollectionFolder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()

    def location(self, name: str) -> Path:
        return self._folder / f"{name}.db"

    def names(self) -> list[str]:
        with self._on_disk():
            files = (_FILE.fullmatch(file.name) for file in self._folder.iterdir())
            return list({parts["collection"] for parts in files if parts})

    def has(self, name: str) -> bool:
        return bool(self._files(name))

    def is_lost(self, name: str) -> bool:
        return not self.location(name).exists()

    def create(self, name: str) -> bool:
        if self.has(name):
            return False
        with self._on_disk(), suppress(FileExistsError):
            self._key_file(name, DEFAULT_KEY).touch(0o600, exist_ok=False)
            self.location(name).touch(0o600)  # From now on, a missing file is a lost one.
            return True
        return False

    def delete(self, name: str) -> None:
        with self._on_disk():
            for file in self._files(name):
                file.unlink(missing_ok=True)

    def keys(self, collection: str) -> dict[str, tuple[str, str]]:
        return {name: key for name in self._key_names(collection) if (key := self.key(collection, name))}

    def key(self, collection: str, name: str) -> tuple[str, str] | None:
        with suppress(FileNotFoundError):
            if words := self._key_file(collection, name).read_text("latin-1").removeprefix(_DIGEST).split():
                return words[0], words[1] if words[1:] else "everything"
        return None

    def put_key(self, collection: str, name: str, digest: str, rights: str) -> None:
        with self._on_disk(), replacing(self._key_file(collection, name)) as file:
            file.write(f"{_DIGEST}{digest} {rights}".encode())

    def delete_key(self, collection: str, name: str) -> None:
        with self._on_disk():
            self._key_file(collection, name).unlink(missing_ok=True)

    def _key_file(self, collection: str, name: str) -> Path:
        return self._folder / (f"{collection}.key" if name == DEFAULT_KEY else f"{collection}.{name}.key")

    def _key_names(self, collection: str) -> list[str]:
        files = (_FILE.fullmatch(file.name) for file in self._folder.glob(f"{collection}.*key"))
        return [parts["key"] or DEFAULT_KEY for parts in files if parts]

    def _files(self, name: str) -> list[Path]:
        """A collection's files in the order to delete them: keys first, so that a half-deleted one admits nobody."""
        gallery = (self._folder / f"{name}.{end}" for end in ("db-journal", "db-wal", "db-shm", "db"))
        return [self._key_file(name, key) for key in self._key_names(name)] + [one for one in gallery if one.exists()]

    @contextmanager
    def _on_disk(self) -> Iterator[None]:
        try:
            yield
        except (OSError, FaceVerifyError) as error:
            raise GalleryError(f"{self._folder}: cannot be used; check the disk", Reason.UNWRITABLE) from error


def upgrade_folder(folder: Path) -> None:
    """Give each collection from before 0.5 its gallery file, and mark its key file as upgraded."""
    for key_file in folder.glob("*.key"):
        with suppress(OSError, FaceVerifyError):  # A read-only folder is served as it is.
            if re.fullmatch("[0-9a-f]{64}", digest := key_file.read_text("latin-1")):
                with suppress(FileExistsError):
                    key_file.with_suffix(".db").touch(0o600, exist_ok=False)
                with replacing(key_file) as file:
                    file.write(f"{_DIGEST}{digest}".encode())
