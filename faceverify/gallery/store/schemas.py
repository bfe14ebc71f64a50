"""Collections in PostgreSQL. Each is a schema that holds a gallery, and beside it the digests of its keys."""

from dataclasses import replace
from typing import Any

from faceverify.errors import FaceVerifyError, GalleryError
from faceverify.gallery.store.address import SCHEMA_CHARACTERS, Address
from faceverify.gallery.store.postgres import PostgreSQL
from faceverify.gallery.store.postgres_pool import pool_for
from faceverify.reasons import Reason


class CollectionSchemas:
    """With the address's schema `faceverify`, the collection `acme` is in the schema `faceverify__acme`."""

    def __init__(self, address: Address) -> None:
        self._address, self._prefix, self._pool = address, f"{address.schema}__", pool_for(address)

    def location(self, name: str) -> Address:
        return replace(self._address, schema=self._prefix + name)

    def names(self) -> list[str]:
        query = "SELECT schemaname FROM pg_tables WHERE tablename = 'gallery_format' AND starts_with(schemaname, $1)"
        return [schema.removeprefix(self._prefix) for (schema,) in self._rows(query, self._prefix)]

    def has(self, name: str) -> bool:
        return self._fits(name) and PostgreSQL(self.location(name)).exists()

    def is_lost(self, name: str) -> bool:
        return False  # Its keys would have gone with it.

    def create(self, name: str) -> bool:
        if not self._fits(name):
            room = max(0, SCHEMA_CHARACTERS - len(self._prefix))
            raise FaceVerifyError(f"in this database a collection's name has up to {room} characters; shorten it")
        return PostgreSQL(self.location(name)).create()

    def delete(self, name: str) -> None:
        PostgreSQL(self.location(name)).drop()

    def keys(self, collection: str) -> dict[str, tuple[str, str]]:
        try:
            query = f"SELECT name, digest, rights FROM {self._keys_table(collection)}"
            rows = self._rows(query) if self._fits(collection) else []
        except GalleryError as error:
            if error.code != Reason.NO_GALLERY:
                raise
            return {}
        return {name: (digest, rights) for name, digest, rights in rows}

    def key(self, collection: str, name: str) -> tuple[str, str] | None:
        return self.keys(collection).get(name)

    def put_key(self, collection: str, name: str, digest: str, rights: str) -> None:
        insert = f"INSERT INTO {self._keys_table(collection)} VALUES ($1, $2, $3) ON CONFLICT (name)"
        self._rows(f"{insert} DO UPDATE SET (digest, rights) = ($2, $3) RETURNING 1", name, digest, rights)

    def delete_key(self, collection: str, name: str) -> None:
        self._rows(f"DELETE FROM {self._keys_table(collection)} WHERE name = $1 RETURNING 1", name)

    def _fits(self, name: str) -> bool:
        return len(self._prefix + name) <= SCHEMA_CHARACTERS

    def _keys_table(self, collection: str) -> str:
        return f"{self.location(collection).identifier}.api_keys"

    def _rows(self, statement: str, *values: Any) -> list[Any]:
        with self._pool.connection(self._address, statement, *values) as cursor:
            return cursor.fetchall()
