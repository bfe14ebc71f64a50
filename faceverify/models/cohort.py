"""Cohort normalisation: taking from an embedding what it shares with strangers who are like it.

A network gives two masked faces, two profiles or two infants similar embeddings, whoever they are. The cohort is a
few hundred cluster means, each of many people, so it holds no real person's embedding.
"""

import io
from dataclasses import dataclass
from typing import Self

import numpy as np

from faceverify.models.embedder import unit_length


@dataclass(frozen=True)
class Cohort:
    """Cluster by cluster. A face belongs to each by the softmax of its dot products with `keys`."""

    keys: np.ndarray
    shared: np.ndarray  # what is subtracted
    weights: np.ndarray  # below 1 where strangers' scores still vary more than on portraits

    def __call__(self, unit_embeddings: np.ndarray) -> np.ndarray:
        """Normalised embeddings. The length of each is its weight, so that one threshold suits their dot products."""
        # In single precision, the last digits would depend on how many faces come in one batch.
        unit_embeddings = unit_embeddings.astype(np.float64)
        shares = memberships(unit_embeddings, self.keys)
        residuals = unit_length(unit_embeddings - shares @ self.shared)
        return (residuals * (shares @ self.weights)[:, None]).astype(np.float32)

    def to_bytes(self) -> bytes:
        np.save(file := io.BytesIO(), np.column_stack([self.keys, self.shared, self.weights]).astype(np.float16))
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        table = np.load(io.BytesIO(content)).astype(np.float64)
        keys, shared = np.hsplit(table[:, :-1], 2)
        return cls(keys.copy(), shared.copy(), table[:, -1].copy())


def memberships(unit_embeddings: np.ndarray, keys: np.ndarray) -> np.ndarray:
    logits = unit_embeddings @ keys.T
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
