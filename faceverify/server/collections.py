"""Collections: galleries that one server keeps apart, each with its own keys."""

import functools
import hashlib
import re
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, cast

from faceverify.errors import FaceVerifyError, GalleryError
from faceverify.faces.pipeline import Pipeline
from faceverify.gallery.gallery import Gallery
from faceverify.gallery.store import Location, collection_schemas
from faceverify.reasons import Reason
from faceverify.server.collection_folder import DEFAULT_KEY, NAME, CollectionFolder
from faceverify.server.failures import RequestError, malformed
from faceverify.server.rights import Rights
from faceverify.system.network import is_secret

_KEPT = 32  # galleries, each with its people's templates in memory
_KEY = re.compile(rf"({NAME})\.(?:({NAME})\.)?[^.]+")


@dataclass(frozen=True)
class Collection:
    collection: str


@dataclass(frozen=True)
class NamedKey:
    collection: str
    name: str
    rights: Rights


@dataclass(frozen=True)
class CollectionKey(NamedKey):
    """The server keeps only the key's digest, and cannot show the key again."""

    key: str


class Storage(Protocol):
    """A folder or a database, which every process reads afresh. A key is stored as its digest and its rights."""

    def location(self, name: str) -> Location: ...

    def names(self) -> list[str]: ...

    def has(self, name: str) -> bool: ...

    def is_lost(self, name: str) -> bool:
        """Whether the collection has keys, but its gallery is missing."""

    def create(self, name: str) -> bool:
        """Make a collection, or give False if the name is taken. Of two calls at once, only one succeeds."""

    def delete(self, name: str) -> None: ...

    def keys(self, collection: str) -> dict[str, tuple[str, str]]: ...

    def key(self, collection: str, name: str) -> tuple[str, str] | None: ...

    def put_key(self, collection: str, name: str, digest: str, rights: str) -> None: ...

    def delete_key(self, collection: str, name: str) -> None: ...


class Collections:
    def __init__(self, where: Location, pipeline: Pipeline) -> None:
        self._storage: Storage = CollectionFolder(where) if isinstance(where, Path) else collection_schemas(where)
        self._kept = functools.lru_cache(_KEPT)(functools.partial(Gallery, pipeline=pipeline))
        self.location = self._storage.location

    def opened_by(self, key: str) -> NamedKey | None:
        """The key that this token is, or None. A token starts with its collection's name, and then any key name."""
        if not (parts := _KEY.fullmatch(key)):
            return None
        collection, name = parts[1], parts[2] or DEFAULT_KEY
        digest, rights = self._storage.key(collection, name) or ("", "")
        return NamedKey(collection, name, cast(Rights, rights)) if is_secret(_digest(key), digest) else None

    def gallery(self, name: str) -> Gallery:
        """A collection's gallery. Close it after each use, since a deleted file stays on disk while it is open."""
        if self._storage.is_lost(name):
            # If it were read as empty, `forget` would find nobody, and an enrolment would hide the loss.
            raise GalleryError(f"{self.location(name)}: is missing", Reason.NO_GALLERY)
        return self._kept(self.location(name))

    def listing(self) -> list[Collection]:
        return [Collection(name) for name in sorted(self._storage.names())]

    def create(self, name: str) -> CollectionKey:
        if not self._storage.create(name):
            raise FaceVerifyError(f'the collection "{name}" exists; choose another name', Reason.CONFLICT)
        return self.replace_key(name)

    def delete(self, name: str) -> None:
        self._require(name)
        self._kept.cache_clear()
        self._storage.delete(name)

    def keys(self, collection: str) -> list[NamedKey]:
        self._require(collection)
        stored = sorted(self._storage.keys(collection).items())
        return [NamedKey(collection, name, cast(Rights, rights)) for name, (_, rights) in stored]

    def replace_key(self, collection: str, name: str = DEFAULT_KEY, rights: Rights | None = None) -> CollectionKey:
        """Make a new key. Without `rights` it keeps those of the key it replaces; a new default key gets all."""
        earlier: dict[str, Rights] = {DEFAULT_KEY: "everything"}
        earlier |= {key.name: key.rights for key in self.keys(collection)}
        if (rights := rights or earlier.get(name)) is None:
            raise malformed("required for a new key; give match, enroll or everything", "rights")
        key = ".".join([collection, *[name] * (name != DEFAULT_KEY), secrets.token_urlsafe(32)])
        self._storage.put_key(collection, name, _digest(key), rights)
        return CollectionKey(collection, name, rights, key)

    def delete_key(self, collection: str, name: str) -> None:
        if name not in [key.name for key in self.keys(collection)]:
            raise RequestError(f'no key of "{collection}" is called "{name}"; check the list', Reason.NOT_FOUND, "name")
        self._storage.delete_key(collection, name)

    def _require(self, name: str) -> None:
        if not self._storage.has(name):
            raise FaceVerifyError(f'no collection is called "{name}"; check the list', Reason.UNKNOWN_COLLECTION)


def _digest(key: str) -> str:
    """The SHA-256 of a key. A key is 256 random bits, so it needs no slow hash."""
    return hashlib.sha256(key.encode()).hexdigest()
