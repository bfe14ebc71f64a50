"""Clustering faces into likely people, by agglomeration along their nearest neighbours."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np

from faceverify.gallery.matching.rules import Rules
from faceverify.models.calibration import Threshold
from faceverify.models.embedder import lengths
from faceverify.verification.templates import stretched

_ROUNDS = 5
_MOST_OTHERS = 32
_PAIRS_AT_ONCE = 2**12


@dataclass(slots=True)
class Cluster:
    """Faces, given by their rows in the embeddings. `others` are faces that are known to be someone else's."""

    rows: list[int]
    pictures: set[Hashable]
    sides: dict[int, int] = field(default_factory=dict)
    others: list[int] = field(default_factory=list)
    covered: int = 0


class Clusters:
    """Starts from `faces` and joins them. Two faces of one picture, or that the user split, are never joined."""

    def __init__(self, embeddings: np.ndarray, faces: Sequence[Cluster]) -> None:
        self._of = list(faces)
        # A cluster's values are in the row of its first face.
        self._totals, self._templates = embeddings.copy(), embeddings.copy()
        self._total_lengths = lengths(self._totals).tolist()

    def keep_together(self, rows: Sequence[int]) -> None:
        for row in rows[1:]:
            self._join(self._of[rows[0]], self._of[row])

    def link(self, pairs: np.ndarray, rules: Rules, threshold: Threshold, rise: float) -> None:
        """Join the two clusters of each pair of rows if their templates match, taking the surest pairs first.

        `rise` is added to the threshold for two clusters that have no others to show how alike people are here.
        """
        for lead in (*np.linspace(max(0, rules.clear - threshold.score), 0, _ROUNDS).tolist(), 0):
            leaders = np.array([cluster.rows[0] for cluster in self._of])
            pairs = _distinct(leaders[pairs], len(leaders))
            parts = np.array_split(pairs, 1 + len(pairs) // _PAIRS_AT_ONCE)
            scores = np.concatenate([np.einsum("ij,ij->i", *self._templates[part.T]) for part in parts])
            order = np.argsort(-scores, kind="stable")
            for row, other_row in pairs[order[scores[order] >= threshold.score + lead]].tolist():
                one, other = self._of[row], self._of[other_row]
                if (
                    one is not other
                    and _may_join(one, other)
                    and self._lead(one, other, rules, threshold, rise) >= lead
                ):
                    self._join(one, other)

    def _lead(self, one: Cluster, other: Cluster, rules: Rules, threshold: Threshold, rise: float) -> float:
        """By how much the score between two clusters exceeds their threshold."""
        first, second = self._templates[one.rows[0]], self._templates[other.rows[0]]
        both_covered = one.covered * other.covered / (len(one.rows) * len(other.rows))
        needed = threshold.score + rules.covered_rise(threshold, both_covered)
        if not (one.others or other.others):
            return float(first @ second) - needed - rise
        across = np.concatenate([self._others_of(other) @ first, self._others_of(one) @ second])
        return float(first @ second) - rules.against_others(needed, across)

    def _others_of(self, cluster: Cluster) -> np.ndarray:
        return self._templates[list({self._of[row].rows[0] for row in cluster.others})]

    def rows(self) -> list[list[int]]:
        return [cluster.rows for row, cluster in enumerate(self._of) if cluster.rows[0] == row]

    def _join(self, one: Cluster, other: Cluster) -> None:
        large, small = (one, other) if len(one.rows) >= len(other.rows) else (other, one)
        into, leaving = large.rows[0], small.rows[0]
        large.rows += small.rows
        large.pictures |= small.pictures
        large.sides |= small.sides
        large.others = list(dict.fromkeys(large.others + small.others))[:_MOST_OTHERS]
        large.covered += small.covered
        self._totals[into] += self._totals[leaving]
        self._total_lengths[into] += self._total_lengths[leaving]
        count = len(large.rows)
        self._templates[into] = stretched(self._totals[into] / count, self._total_lengths[into] / count)
        for row in small.rows:
            self._of[row] = large


def _distinct(pairs: np.ndarray, count: int) -> np.ndarray:
    low, high = np.sort(pairs, axis=1).T
    return np.stack(np.divmod(np.unique((low * count + high)[low != high]), count), axis=1)


def _may_join(one: Cluster, other: Cluster) -> bool:
    split_apart = any(one.sides.get(split, side) != side for split, side in other.sides.items())
    return one.pictures.isdisjoint(other.pictures) and not split_apart
