"""Small copies of whole photos. A photo with a forgotten face has none, and nor has one that is at no path."""

from faceverify.gallery.store.sql import Repository


class Thumbnails(Repository):
    def of(self, content_hash: bytes) -> bytes | None:
        return self._one("SELECT jpeg FROM thumbnails WHERE hash = ?", content_hash)

    def keep(self, content_hash: bytes, jpeg: bytes) -> None:
        at_a_path = self._one("SELECT 1 FROM photos WHERE hash = ? LIMIT 1", content_hash)
        if at_a_path and not self._one("SELECT 1 FROM forgotten WHERE hash = ? LIMIT 1", content_hash):
            self._run("INSERT INTO thumbnails (hash, jpeg) VALUES (?, ?) ON CONFLICT DO NOTHING", content_hash, jpeg)
