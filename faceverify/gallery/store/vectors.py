"""All use of FAISS: the search index over indexed faces. Most commands never need it, so it is imported late."""

import contextlib
import math
import threading
import zlib
from collections.abc import Callable, Container
from typing import Any

import numpy as np

from faceverify.gallery.store.faces import Faces
from faceverify.gallery.store.sql import SEARCH_CACHE, Connection, Repository

EXACT_UP_TO = 50_000  # faces; a larger gallery keeps a compressed index in its file
_UNSAVED_FACES = 10_000
_UNSAVED_EXACT = 3  # an unsaved index stays exact up to this multiple, since compressing costs more than a search
_CANDIDATES = 250
_CODE_ERROR = 0.12  # about four deviations of a compressed score from the exact one
_TRAINING_FACES = 4096
_SAMPLE_FACES, _SAMPLE_NEIGHBOURS = 100, 200
_FEW_FACES = 10_000  # among more, the estimate of people is kept until they grow by a tenth


class IndexCache:
    """The FAISS index that a process's transactions share. Deleted faces stay in it until it is rebuilt."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.reset(None)

    def reset(self, epoch: bytes | None) -> None:
        self.epoch = epoch
        self.index: Any = None
        self.ids = np.empty(0, np.int64)
        self.saved = 0
        self.estimate = (0, 1.0)

    @property
    def is_exact(self) -> bool:
        import faiss

        return not isinstance(self.index, faiss.IndexPQFastScan)

    def compress(self) -> None:
        if self.is_exact:
            self.index = _compressed(self.index.reconstruct_n())


class FaceIndex(Repository):
    """Searches exactly in a small gallery. A large one is searched at two bits a value, then re-ranked exactly.

    A transaction that adds or deletes faces must search first, or a rollback would leave the cache wrong.
    """

    def __init__(self, db: Connection, faces: Faces, cache: IndexCache) -> None:
        super().__init__(db)
        self._faces, self._cache, self._used = faces, cache, False

    def above(self, query: np.ndarray, least_score: float, known: Container[int] = ()) -> tuple[np.ndarray, np.ndarray]:
        """The numbers and embeddings of the faces that score at least `least_score`, except those in `known`."""
        with self._cache.lock:
            cache, count = self._cache, _CANDIDATES
            if not self._catch_up():
                return cache.ids, np.empty((0, len(query)), np.float32)
            least = least_score - (1e-4 if cache.is_exact else _CODE_ERROR)
            # The compressed index has no search by range, so ask for more until the last answer is too far.
            while (found := cache.index.search(query[None], count))[0][0, -1] >= least and count < len(cache.ids):
                count *= 8
            candidates = cache.ids[found[1][(found[0] >= least) & (found[1] >= 0)]]
        ids, embeddings = self._faces.embeddings(one for one in candidates.tolist() if one not in known)
        embeddings = embeddings.reshape(-1, len(query))
        passing = embeddings @ query >= least_score
        return ids[passing], embeddings[passing]

    def neighbours(self, embeddings: np.ndarray, count: int, least_score: float) -> tuple[np.ndarray, np.ndarray]:
        """Each embedding's nearest faces, and their rough scores. A face that scores too low is given as 0."""
        with self._cache.lock:
            cache = self._cache
            if not self._catch_up():
                return np.zeros((len(embeddings), count), np.int64), np.zeros((len(embeddings), count))
            if by_cells := len(embeddings) > EXACT_UP_TO // 2:
                ids, scores, rows = self._search_by_cells(embeddings, count)
            else:
                ids, (scores, rows) = cache.ids, cache.index.search(embeddings, count)
            least = least_score - (1e-4 if cache.is_exact and not by_cells else _CODE_ERROR)
        return np.where((rows >= 0) & (scores >= least), ids[rows], 0), scores

    def estimate_people(self, same_among: Callable[[int], float]) -> float:
        """Estimate how many people the indexed faces show.

        A person with k faces counts 1/k for each, and a sample gives the mean of that. `same_among` gives the score at
        which two of so many faces count as one person's.
        """
        with self._cache.lock:
            cache, total = self._cache, self._catch_up()
            if total and not cache.estimate[0] <= total <= cache.estimate[0] * (1.1 if total > _FEW_FACES else 1):
                sample = self.sample()
                scores = cache.index.search(sample, _SAMPLE_NEIGHBOURS)[0] if len(sample) else np.zeros((1, 1))
                cache.estimate = (total, float(np.mean(1 / np.maximum((scores >= same_among(total)).sum(axis=1), 1))))
            return total * cache.estimate[1]

    def sample(self) -> np.ndarray:
        """The embeddings of some faces, spread evenly over the library."""
        with self._cache.lock:
            total = self._catch_up()
            places = np.linspace(0, total - 1, min(total, _SAMPLE_FACES), dtype=int)
            return self._faces.embeddings(self._cache.ids[places])[1]

    def prepare(self) -> None:
        """Build a large gallery's index now, so that the first search need not."""
        if self._faces.last_id() > EXACT_UP_TO:
            with self._cache.lock:
                self._catch_up()

    def leave_unsaved(self) -> None:
        """Do not save the index after this transaction, since the erasure that follows would discard it."""
        self._used = False

    def is_worth_saving(self) -> bool:
        return self._used and len(self._cache.ids) > max(EXACT_UP_TO, self._cache.saved + _UNSAVED_FACES)

    def save(self) -> None:
        import faiss

        with self._cache.lock:
            cache = self._cache
            # If faces were erased since it was built, the next search builds it again; this need not.
            if cache.epoch == self._one("SELECT faces_epoch FROM state") and self._catch_up() > EXACT_UP_TO:
                cache.compress()
                ids, codes = cache.ids.astype("<i8").tobytes(), faiss.serialize_index(cache.index).tobytes()
                self._run("DELETE FROM search_cache")
                self._run("INSERT INTO search_cache VALUES (?, ?, ?)", zlib.crc32(codes, zlib.crc32(ids)), ids, codes)
                cache.saved = len(cache.ids)

    def _catch_up(self) -> int:
        import faiss

        cache, epoch, self._used = self._cache, self._one("SELECT faces_epoch FROM state"), True
        if cache.epoch != epoch or cache.ids[-1:].sum() > self._faces.last_id():
            self._load(epoch)
        while len((page := self._faces.searchable_after(int(cache.ids[-1:].sum())))[0]):
            cache.index = cache.index or faiss.IndexFlatIP(page[1].shape[1])
            cache.index.add(page[1])
            cache.ids = np.concatenate([cache.ids, page[0]])
            if len(cache.ids) > _UNSAVED_EXACT * EXACT_UP_TO:
                cache.compress()
        return len(cache.ids)

    def _load(self, epoch: bytes) -> None:
        import faiss

        cache = self._cache
        cache.reset(epoch)
        for checksum, ids, codes in self._rows(SEARCH_CACHE):
            mostly_deleted = len(ids) // 8 > 2 * max(EXACT_UP_TO, self._faces.count_searchable())
            if checksum == zlib.crc32(codes, zlib.crc32(ids)) and not mostly_deleted:
                with contextlib.suppress(RuntimeError):  # Written by a FAISS that this one cannot read.
                    cache.index = faiss.deserialize_index(np.frombuffer(codes, np.uint8))
                    cache.ids = np.frombuffer(ids, "<i8")
                    cache.saved = len(cache.ids)

    def _search_by_cells(self, embeddings: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Search through a temporary inverted file, which is quicker than a full scan for very many queries."""
        import faiss

        dimension, cells = embeddings.shape[1], round(math.sqrt(len(self._cache.ids)))
        index = faiss.index_factory(dimension, f"IVF{cells},{_codes(dimension)}", faiss.METRIC_INNER_PRODUCT)
        faiss.extract_index_ivf(index).nprobe = 24
        index.train(self._faces.embeddings(self._cache.ids[:: max(1, len(self._cache.ids) // (50 * cells))])[1])
        ids = np.empty(0, np.int64)
        while len((page := self._faces.searchable_after(int(ids[-1:].sum())))[0]):
            index.add(page[1])
            ids = np.concatenate([ids, page[0]])
        # Each query has a table of 8 kB while it is searched.
        parts = [index.search(part, count) for part in np.array_split(embeddings, 1 + len(embeddings) // 8192)]
        scores, rows = map(np.concatenate, zip(*parts, strict=True))
        return ids, scores, rows


def _codes(dimension: int) -> str:
    """FAISS's name for four bits to each pair of values, laid out for its fast scan."""
    return f"PQ{dimension // (2 - dimension % 2)}x4fs"


def _compressed(embeddings: np.ndarray) -> Any:
    """An index that scans 4-bit codes. Unlike cells or graphs, it needs no retraining as the gallery changes."""
    import faiss

    dimension = embeddings.shape[1]
    index = faiss.index_factory(dimension, _codes(dimension), faiss.METRIC_INNER_PRODUCT)
    index.train(embeddings[:: max(1, len(embeddings) // _TRAINING_FACES)])
    index.add(embeddings)
    return index
