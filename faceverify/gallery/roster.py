"""Every person's template in memory, kept in step with the database."""

import numpy as np

from faceverify.gallery.store import people
from faceverify.gallery.store.database import Database, Db, generation, meta

# A mean embedding is shorter the more its photos differ. Left short it would reject members; stretched to unit
# length it would accept more strangers than one photo does. docs/model.md has the rates at this compromise.
_STRETCH = 0.75


def as_query(mean_embeddings: np.ndarray) -> np.ndarray:
    """A template whose scores can be held to the thresholds that were calibrated on single photos."""
    return mean_embeddings / (np.linalg.norm(mean_embeddings, axis=-1, keepdims=True) + 1e-9) ** _STRETCH


class Roster:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._stamp: object = None
        self._revision = 0
        self._row_of: dict[int, int] = {}
        self._ids = np.empty(0, np.int64)
        self._templates = np.empty((0, 0), np.float32)

    def scores(self, db: Db, unit_embeddings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The people's ids, and a row of their scores for each embedding."""
        self._catch_up(db)
        count = len(self._row_of)
        if not count:
            return self._ids[:0], np.empty((len(unit_embeddings), 0), np.float32)
        return self._ids[:count], unit_embeddings @ self._templates[:count].T

    def _catch_up(self, db: Db) -> None:
        if self._stamp != (stamp := (generation(db), meta(db, "people_deleted"), self._database.failures)):
            self._stamp, self._revision, self._row_of, self._ids = stamp, 0, {}, self._ids[:0]
        ids, means = people.templates_since(db, self._revision)
        self._revision = meta(db, "people_revision") or 0
        if not len(ids):
            return
        rows = [self._row_of.setdefault(person, len(self._row_of)) for person in ids.tolist()]
        if len(self._row_of) > len(self._ids):
            # Doubling keeps a bulk enrolment from copying every template for each new person.
            self._ids = np.resize(self._ids, 2 * len(self._row_of))
            self._templates = np.resize(self._templates, (len(self._ids), means.shape[1]))
        self._ids[rows], self._templates[rows] = ids, as_query(means)
