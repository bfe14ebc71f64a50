"""All use of FAISS: the search index over indexed faces, and neighbours for grouping."""

import contextlib
import math
import zlib

import faiss
import numpy as np

from faceverify.errors import GalleryError
from faceverify.gallery.store import faces
from faceverify.gallery.store.database import Database, Db, generation, read_search_cache, write_search_cache
from faceverify.gallery.store.faces import EXACT_UP_TO

_CANDIDATES = 250
_CODE_ERROR = 0.12  # about four deviations of a compressed score from the exact one
_TRAINING_FACES = 4096
_UNSAVED_FACES = 10_000
_CENSUS_FACES, _CENSUS_NEIGHBOURS = 100, 200


class FaceIndex:
    """A cache over the database. Exact while small; beyond that, two bits a value, with exact re-ranking."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._stamp: tuple[int, int] | None = None
        self._reset()

    def _reset(self) -> None:
        self._index: faiss.Index | None = None
        self._ids = np.empty(0, np.int64)
        self._saved = 0
        self._census = (0, 1.0)

    def above(self, db: Db, query: np.ndarray, similarity: float) -> tuple[np.ndarray, np.ndarray]:
        """Every face at least this similar, as ids and exact scores."""
        if not self._catch_up(db):
            return self._ids, np.empty(0, np.float32)
        assert self._index is not None
        least, count = similarity - (1e-4 if isinstance(self._index, faiss.IndexFlat) else _CODE_ERROR), _CANDIDATES
        # The compressed index has no search by range, so ask for more until the last answer is too far.
        while (found := self._index.search(query[None], count))[0][0, -1] >= least and count < len(self._ids):
            count *= 8
        # Deleted faces stay in the index until it is rebuilt, and drop out here.
        ids, unit_embeddings = faces.embeddings(db, self._ids[found[1][(found[0] >= least) & (found[1] >= 0)]].tolist())
        scores = unit_embeddings @ query if len(ids) else np.empty(0, np.float32)
        return ids[scores >= similarity], scores[scores >= similarity]

    def estimate_people(self, db: Db, same_person: float) -> float:
        """Someone with k faces here counts 1/k for each of them; a sample of faces gives the mean of that."""
        total = self._catch_up(db)
        if total and not self._census[0] <= total <= 1.1 * self._census[0]:
            assert self._index is not None
            _, sample = faces.embeddings(db, self._ids[np.linspace(0, total - 1, min(total, _CENSUS_FACES), dtype=int)])
            alike = (self._index.search(sample, _CENSUS_NEIGHBOURS)[0] >= same_person).sum(axis=1) if len(sample) else 1
            self._census = (total, float(np.mean(1 / np.maximum(alike, 1))))
        return total * self._census[1]

    def save(self) -> None:
        """Keep a large index in the gallery, so that the next process need not build it."""
        with self._database.reading() as db:
            if faces.last_id(db) <= EXACT_UP_TO or self._catch_up(db) <= max(EXACT_UP_TO, self._saved + _UNSAVED_FACES):
                return
        # A gallery that is read-only or busy is only slower without its cache.
        with contextlib.suppress(GalleryError), self._database.writing() as db:
            self._saved = self._catch_up(db)
            if self._index is not None:
                ids, codes = self._ids.astype("<i8").tobytes(), faiss.serialize_index(self._index).tobytes()
                write_search_cache(db, zlib.crc32(codes, zlib.crc32(ids)), ids, codes)

    def _catch_up(self, db: Db) -> int:
        if self._stamp != (stamp := (generation(db), self._database.failures)):
            self._stamp = stamp
            self._load(db)
        while len((page := faces.searchable_after(db, int(self._ids[-1]) if len(self._ids) else 0))[0]):
            if self._index is None:
                self._index = faiss.IndexFlatIP(page[1].shape[1])
            self._index.add(page[1])
            self._ids = np.concatenate([self._ids, page[0]])
            if len(self._ids) > EXACT_UP_TO and isinstance(self._index, faiss.IndexFlat):
                self._index = _compressed(self._index.reconstruct_n())
        return len(self._ids)

    def _load(self, db: Db) -> None:
        self._reset()
        checksum, ids, codes = read_search_cache(db) or (None, b"", b"")
        if checksum == zlib.crc32(codes, zlib.crc32(ids)):
            with contextlib.suppress(RuntimeError):  # Written by a FAISS that this one cannot read.
                self._index = faiss.deserialize_index(np.frombuffer(codes, np.uint8))
                self._ids = np.frombuffer(ids, "<i8")
                self._saved = len(self._ids)
        if self._saved > 2 * EXACT_UP_TO and self._saved > 2 * faces.count_searchable(db):
            self._reset()


def _compressed(unit_embeddings: np.ndarray) -> faiss.Index:
    """A scan over 4-bit codes. Unlike cells or graphs it needs no retraining as the gallery grows or drifts."""
    dimension = unit_embeddings.shape[1]
    index = faiss.IndexPQFastScan(dimension, dimension // (2 - dimension % 2), 4, faiss.METRIC_INNER_PRODUCT)
    index.train(unit_embeddings[:: max(1, len(unit_embeddings) // _TRAINING_FACES)])
    index.add(unit_embeddings)
    return index


def neighbours(unit_embeddings: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's nearest rows, as scores and positions; -1 where there are too few."""
    total, dimension = unit_embeddings.shape
    index: faiss.Index = faiss.IndexFlatIP(dimension)
    if total > EXACT_UP_TO // 2:
        cells = round(math.sqrt(total))
        index = faiss.IndexIVFFlat(index, dimension, cells, faiss.METRIC_INNER_PRODUCT)
        index.nprobe = 24
        index.train(unit_embeddings[:: max(1, total // (50 * cells))])
    index.add(unit_embeddings)
    return index.search(unit_embeddings, count)
