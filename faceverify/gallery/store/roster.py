"""Finding the people nearest to a face, among templates that are kept in memory."""

import threading

import numpy as np

from faceverify.gallery.store.people import People
from faceverify.gallery.store.sql import Connection, Repository, ids_and_vectors

_PAGE = 10_000
_FEW = 8  # up to this many, repeated `argmax` is quicker than `argpartition`


class RosterCache:
    """The committed templates, shared by a process's transactions."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.reset(None)

    def reset(self, epoch: bytes | None) -> None:
        self.epoch, self.revision = epoch, 0
        self._row_of: dict[int, int] = {}
        self._people, self._templates = np.empty(0, np.int64), np.empty((0, 0), np.float32)

    def update(self, people: np.ndarray, templates: np.ndarray) -> None:
        rows = [self._row_of.setdefault(person, len(self._row_of)) for person in people.tolist()]
        if len(self._row_of) > len(self._people):
            # Room to spare keeps a bulk enrolment from copying every template for each new person.
            earlier, self._people = self._templates, np.resize(self._people, 2 * len(self._row_of))
            self._templates = np.empty((len(self._people), templates.shape[1]), np.float32)
            self._templates[: len(earlier), : earlier.shape[1]] = earlier
        self._people[rows], self._templates[rows] = people, templates

    def nearest(self, embeddings: np.ndarray, count: int) -> np.ndarray:
        """Everyone who is among the nearest to any of the embeddings."""
        if (total := len(self._row_of)) <= count:
            return self._people[:total]
        return self._people[_best_columns(embeddings @ self._templates[:total].T, count)].ravel()


class Roster(Repository):
    """Finds the nearest people, through the cache.

    `seen` is the cache's revision from before the transaction began; a gallery with an older one has been restored. The
    cache may still be ahead of the gallery, since a transaction that began later can have updated it.
    """

    def __init__(self, db: Connection, people: People, cache: RosterCache, seen: int, writing: bool) -> None:
        super().__init__(db)
        self._people, self._cache, self._seen = people, cache, seen
        self._committed = self._version() if writing else None  # A reader can ask later, and mostly need not.

    def nearest(self, embeddings: np.ndarray, count: int) -> list[list[tuple[int, np.ndarray]]]:
        """For each embedding, up to `count` people, best first, each with their template."""
        epoch, revision = self._committed = self._committed or self._version()
        self._people.refresh_templates()
        # What this transaction changed may yet be rolled back, so it stays out of the cache.
        changed = self._column("SELECT id FROM people WHERE revision > ?", revision)
        with self._cache.lock:
            self._catch_up(epoch, revision)
            ahead = max(0, self._cache.revision - revision)  # Each revision is one person's.
            candidates = self._cache.nearest(embeddings, count + len(changed) + ahead + 1).tolist()
        people, templates = self._people.templates({*candidates, *changed})
        if not len(people):
            return [[] for _ in embeddings]
        nearest = _best_columns(embeddings @ templates.T, min(count, len(people)))
        return [[(int(people[row]), templates[row]) for row in rows] for rows in nearest.tolist()]

    def _version(self) -> tuple[bytes, int]:
        return self._rows("SELECT people_epoch, revision FROM state")[0]

    def _catch_up(self, epoch: bytes, revision: int) -> None:
        cache = self._cache
        if cache.epoch != epoch or revision < min(self._seen, cache.revision):
            cache.reset(epoch)
        if (after := cache.revision) >= revision:
            return
        newer = "revision > ? AND revision <= ? AND template IS NOT NULL ORDER BY revision LIMIT ?"
        while page := self._rows(f"SELECT id, template, revision FROM people WHERE {newer}", after, revision, _PAGE):
            cache.update(*ids_and_vectors(page))
            after = page[-1][2]
        if self._version() == (epoch, revision):  # Otherwise some committed templates may have been out of sight.
            cache.revision = revision


def _best_columns(scores: np.ndarray, count: int) -> np.ndarray:
    """The columns of each row's `count` highest scores, best first. It overwrites `scores`."""
    if count > _FEW:
        best = np.sort(np.argpartition(scores, -count, axis=1)[:, -count:])
        return np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, 1), kind="stable"), 1)
    best = np.empty((len(scores), count), np.intp)
    for column in best.T:
        column[:] = scores.argmax(axis=1)
        scores[np.arange(len(scores)), column] = -np.inf
    return best
