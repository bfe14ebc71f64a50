"""Small copies of whole photos. None is kept for a photo with no path, or that shows or lists someone forgotten."""

from faceverify.gallery.store.sql import Repository


class Thumbnails(Repository):
    def of(self, content_hash: bytes) -> bytes | None:
        return self._one("SELECT jpeg FROM thumbnails WHERE hash = ?", content_hash)

    def keep(self, content_hash: bytes, jpeg: bytes) -> None:
        at_a_path = self._one("SELECT 1 FROM photos WHERE hash = ? LIMIT 1", content_hash)
        unlisted = "SELECT 1 FROM misplaced_tags WHERE hash = ?1 AND area = '[]'"
        if at_a_path and not self._one(f"SELECT 1 FROM forgotten WHERE hash = ?1 UNION {unlisted}", content_hash):
            self._run("INSERT INTO thumbnails (hash, jpeg) VALUES (?, ?) ON CONFLICT DO NOTHING", content_hash, jpeg)

    def drop(self, content_hash: bytes) -> None:
        self._run("DELETE FROM thumbnails WHERE hash = ?", content_hash)
