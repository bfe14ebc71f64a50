"""Clustering faces into likely people, by agglomeration along their nearest neighbours."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from faceverify.models.embedder import lengths
from faceverify.verification.templates import stretched


@dataclass(slots=True)
class _Cluster:
    rows: list[int]
    total: np.ndarray
    total_length: float
    pictures: set[Hashable]
    sides: dict[int, int]

    def mean(self) -> np.ndarray:
        return self.total / len(self.rows)

    def template(self) -> np.ndarray:
        return stretched(self.mean(), self.total_length / len(self.rows))


class Clusters:
    """Two faces of one picture never share a cluster, nor do faces that the user split."""

    def __init__(self, embeddings: np.ndarray, pictures: Sequence[Hashable], sides: Sequence[dict[int, int]]) -> None:
        self._embeddings = embeddings
        self._of = [
            _Cluster([row], embeddings[row], length, {pictures[row]}, dict(sides[row]))
            for row, length in enumerate(lengths(embeddings).tolist())
        ]

    def keep_together(self, rows: Sequence[int]) -> None:
        for row in rows[1:]:
            self._join(self._of[rows[0]], self._of[row])

    def link(self, pairs: np.ndarray, least_mean_score: float, least_template_score: float) -> None:
        """Average linkage along pairs of rows, closest first; then join the clusters whose templates agree."""
        self._link(self._embeddings, pairs, _Cluster.mean, least_mean_score)
        for _ in range(2):
            leaders = np.array([cluster.rows[0] for cluster in self._of])
            templates = np.empty_like(self._embeddings)
            for leader in np.unique(leaders).tolist():
                templates[leader] = self._of[leader].template()
            self._link(templates, leaders[pairs], _Cluster.template, least_template_score)

    def _link(
        self, vectors: np.ndarray, pairs: np.ndarray, summary: Callable[[_Cluster], np.ndarray], least_score: float
    ) -> None:
        """Along the pairs whose vectors score enough, join two clusters if their summaries still do."""
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]
        parts = np.array_split(pairs, 1 + len(pairs) // 2**12)
        scores = np.concatenate([np.einsum("ij,ij->i", *vectors[part.T]) for part in parts])
        order = np.argsort(-scores, kind="stable")
        for row, other_row in pairs[order[scores[order] >= least_score]].tolist():
            one, other = self._of[row], self._of[other_row]
            if one is not other and summary(one) @ summary(other) >= least_score and _may_join(one, other):
                self._join(one, other)

    def rows(self) -> list[list[int]]:
        return [cluster.rows for row, cluster in enumerate(self._of) if cluster.rows[0] == row]

    def _join(self, one: _Cluster, other: _Cluster) -> None:
        large, small = (one, other) if len(one.rows) >= len(other.rows) else (other, one)
        large.rows += small.rows
        large.total = large.total + small.total
        large.total_length += small.total_length
        large.pictures |= small.pictures
        large.sides |= small.sides
        for row in small.rows:
            self._of[row] = large


def _may_join(one: _Cluster, other: _Cluster) -> bool:
    split_apart = any(one.sides.get(split, side) != side for split, side in other.sides.items())
    return one.pictures.isdisjoint(other.pictures) and not split_apart
