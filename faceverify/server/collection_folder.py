"""A folder of galleries: NAME.db, and in NAME.key the digest of its key. Every process reads the same files."""

import functools
import hashlib
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from faceverify.errors import FaceVerifyError, GalleryError
from faceverify.faces.pipeline import Pipeline
from faceverify.gallery.gallery import Gallery
from faceverify.reasons import Reason
from faceverify.system.files import replacing
from faceverify.system.network import is_secret

NAME = "[a-z0-9][a-z0-9_-]{0,62}"  # lower case, since some file systems ignore case
_DIGEST = "sha256:"  # Releases before 0.5 wrote the bare digest.
_KEPT = 32  # galleries, each with its people's templates in memory


@dataclass(frozen=True)
class Collection:
    collection: str


@dataclass(frozen=True)
class CollectionKey:
    """The server keeps only the key's digest, and cannot show the key again."""

    collection: str
    key: str


class Collections:
    def __init__(self, folder: Path, pipeline: Pipeline) -> None:
        self._folder = folder.absolute()
        self._kept = functools.lru_cache(_KEPT)(functools.partial(Gallery, pipeline=pipeline))

    def opened_by(self, key: str) -> str | None:
        """The collection that has this key. A key starts with its collection's name."""
        name = key.partition(".")[0]
        with suppress(FileNotFoundError):
            kept = self._key_file(name).read_text("latin-1") if re.fullmatch(NAME, name) else ""
            return name if is_secret(_digest(key), kept.removeprefix(_DIGEST)) else None
        return None

    def gallery(self, name: str) -> Gallery:
        """Close it after each use: a deleted file stays on disk for as long as any process has it open."""
        if not (path := self._folder / f"{name}.db").exists():
            # Taken for empty, it would have nobody to forget, and an enrolment would hide the loss with a new file.
            raise GalleryError(f"{path}: is missing", Reason.NO_GALLERY)
        return self._kept(path)

    def listing(self) -> list[Collection]:
        with self._on_disk():
            names = {file.stem for file in self._folder.iterdir() if re.fullmatch(rf"{NAME}\.(db|key)", file.name)}
        return [Collection(name) for name in sorted(names)]

    def create(self, name: str) -> CollectionKey:
        if self._files(name) or not self._claim(name):
            raise FaceVerifyError(f'the collection "{name}" exists; choose another name', Reason.CONFLICT)
        return self.replace_key(name)

    def replace_key(self, name: str) -> CollectionKey:
        self._require(name)
        key = f"{name}.{secrets.token_urlsafe(32)}"
        with self._on_disk(), replacing(self._key_file(name)) as file:
            file.write(f"{_DIGEST}{_digest(key)}".encode())
        return CollectionKey(name, key)

    def delete(self, name: str) -> None:
        files = self._require(name)
        self._kept.cache_clear()
        with self._on_disk():
            for file in files:
                file.unlink(missing_ok=True)

    def _claim(self, name: str) -> bool:
        """Of two requests at once, one gets the name."""
        with self._on_disk(), suppress(FileExistsError):
            self._key_file(name).touch(0o600, exist_ok=False)
            (self._folder / f"{name}.db").touch(0o600)  # From now on, a missing file is a lost one.
            return True
        return False

    def _key_file(self, name: str) -> Path:
        return self._folder / f"{name}.key"

    def _files(self, name: str) -> list[Path]:
        """The key first, so that a half-deleted collection admits nobody; the gallery last, so that it stays listed."""
        files = (self._folder / f"{name}.{end}" for end in ("key", "db-journal", "db-wal", "db-shm", "db"))
        return [file for file in files if file.exists()]

    def _require(self, name: str) -> list[Path]:
        if not (files := self._files(name)):
            raise FaceVerifyError(f'no collection is called "{name}"; check the list', Reason.UNKNOWN_COLLECTION)
        return files

    @contextmanager
    def _on_disk(self) -> Iterator[None]:
        try:
            yield
        except (OSError, FaceVerifyError) as error:
            raise GalleryError(f"{self._folder}: cannot be used; check the disk", Reason.UNWRITABLE) from error


def upgrade_folder(folder: Path) -> None:
    """Before 0.5, a collection had no gallery until someone was enrolled. Each gets one, and its key file says so."""
    for key_file in folder.glob("*.key"):
        with suppress(OSError, FaceVerifyError):  # A read-only folder is served as it is.
            if re.fullmatch("[0-9a-f]{64}", digest := key_file.read_text("latin-1")):
                with suppress(FileExistsError):
                    key_file.with_suffix(".db").touch(0o600, exist_ok=False)
                with replacing(key_file) as file:
                    file.write(f"{_DIGEST}{digest}".encode())


def _digest(key: str) -> str:
    """A key is 256 random bits, so it needs no slow hash."""
    return hashlib.sha256(key.encode()).hexdigest()
