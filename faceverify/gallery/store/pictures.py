"""Which distinct files are one picture, such as an original, its edit and its clip. They share a key."""

from collections.abc import Iterable

from faceverify.gallery.store.sql import AMONG, Repository, as_json


class Pictures(Repository):
    def key(self, content_hash: bytes) -> bytes | None:
        return self._one("SELECT picture FROM contents WHERE hash = ?", content_hash)

    def all_keys(self) -> dict[bytes, bytes]:
        return dict(self._rows("SELECT hash, picture FROM contents WHERE picture IS NOT NULL"))

    def keys_of_faces(self, face_ids: Iterable[int]) -> dict[bytes, bytes]:
        """The picture key of each content that holds one of these faces, if it has a key."""
        query = f"SELECT hash, picture FROM faces JOIN contents USING (hash) WHERE id {AMONG} AND picture IS NOT NULL"
        return dict(self._rows(query, as_json(face_ids)))

    def contents(self, content_hash: bytes) -> list[bytes]:
        """The contents of this one's picture, including itself."""
        query = "SELECT hash FROM contents WHERE picture = (SELECT picture FROM contents WHERE hash = ?) ORDER BY hash"
        return self._column(query, content_hash) or [content_hash]

    def join(self, content_hash: bytes, key: bytes) -> bool:
        """Give this key to a content and the rest of its picture. Gives whether anything changed."""
        if (earlier := self.key(content_hash)) != key:
            self._run("UPDATE contents SET picture = ? WHERE hash = ? OR picture = ?", key, content_hash, earlier)
        return earlier != key
