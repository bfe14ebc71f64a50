"""Opening out the crowded parts of a teacher's embedding space.

A teacher that was trained on adults gives all infants much the same embedding, and a student network would copy that.
Taking away what a tight cluster has in common leaves what tells its faces apart.
"""

import numpy as np
from sklearn.cluster import MiniBatchKMeans

from faceverify.models.embedder import unit_length

_CLUSTERS = 256
_FACES_A_CLUSTER = 100  # with fewer, a cluster could be one person
_SOFTNESS = 0.04
_FULLY_CROWDED = 0.08  # a cluster's whole mean is subtracted if it is this much longer than the median cluster's


class Spreading:
    def __init__(self, unit_embeddings: np.ndarray) -> None:
        self._fitted = len(unit_embeddings) >= _CLUSTERS * _FACES_A_CLUSTER
        if not self._fitted:
            return
        sample = unit_embeddings[:: 1 + len(unit_embeddings) // 100_000]
        clusters = MiniBatchKMeans(_CLUSTERS, batch_size=4096, random_state=0).fit(sample)
        self._directions = unit_length(clusters.cluster_centers_)
        shares = self._shares(sample)
        means = shares.T @ sample / (shares.sum(axis=0)[:, None] + 1e-6)
        lengths = np.linalg.norm(means, axis=1, keepdims=True)
        crowding = np.clip((lengths - np.median(lengths)) / _FULLY_CROWDED, 0, 1)
        self._common = crowding * means + (1 - crowding) * sample.mean(axis=0)

    def __call__(self, unit_embeddings: np.ndarray) -> np.ndarray:
        if not self._fitted:
            return unit_embeddings
        return unit_length(unit_embeddings - self._shares(unit_embeddings) @ self._common)

    def _shares(self, unit_embeddings: np.ndarray) -> np.ndarray:
        weights = np.exp(unit_embeddings @ self._directions.T / _SOFTNESS)
        return weights / weights.sum(axis=1, keepdims=True)
