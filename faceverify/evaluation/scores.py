"""A protocol's pairs, scored."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from faceverify.errors import FaceVerifyError, PhotoError
from faceverify.evaluation.protocols import Protocol
from faceverify.faces.pipeline import Seen

UNDECIDED = -2.0  # below every similarity, so that no threshold accepts it
_ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class Scores:
    protocol: Protocol
    similarity: np.ndarray  # pair by pair
    usable: np.ndarray  # photo by photo

    @property
    def decided(self) -> np.ndarray:
        return self.similarity > UNDECIDED


def score_sights(protocol: Protocol, sights: Iterable[Seen | PhotoError]) -> Scores:
    found = {
        row: seen.unit_embeddings[0] for row, seen in enumerate(sights) if isinstance(seen, Seen) and not seen.problem
    }
    if not found:
        raise FaceVerifyError("none of the photos has a usable face; check their paths")
    usable = np.isin(np.arange(len(protocol.photos)), list(found))
    unit_embeddings = np.zeros((len(usable), len(next(iter(found.values())))), np.float32)
    unit_embeddings[usable] = list(found.values())
    return score_embeddings(protocol, unit_embeddings, usable)


def score_embeddings(protocol: Protocol, unit_embeddings: np.ndarray, usable: np.ndarray) -> Scores:
    first, second = protocol.first, protocol.second
    similarity = np.empty(len(first), np.float32)
    if len(first) > len(usable) ** 2 / 50:
        # Most pairs are wanted, and a matrix product is far faster than gathering rows.
        for start in range(0, len(usable), _ROWS_AT_ONCE):
            (pairs,) = np.nonzero((first >= start) & (first < start + _ROWS_AT_ONCE))
            block = unit_embeddings[start : start + _ROWS_AT_ONCE] @ unit_embeddings.T
            similarity[pairs] = block[first[pairs] - start, second[pairs]]
    else:
        for part in (slice(start, start + 2**14) for start in range(0, len(first), 2**14)):
            similarity[part] = np.einsum("ij,ij->i", unit_embeddings[first[part]], unit_embeddings[second[part]])
    similarity = similarity.round(4)  # As in a verdict.
    similarity[~(usable[first] & usable[second])] = UNDECIDED
    return Scores(protocol, similarity, usable)
