"""Cohort normalisation: taking from an embedding what it shares with strangers who are like it.

A network gives two masked faces, two profiles or two infants similar embeddings, whoever they are. The cohort is a
few hundred cluster means, each of many people, so it holds no real person's embedding.
"""

import io
from dataclasses import dataclass
from typing import Self

import numpy as np

from faceverify.models.embedder import lengths, unit_length

_LENGTH_POWER = 0.3  # on the people set aside, more gained little on portraits and lost on covered faces


@dataclass(frozen=True)
class Cohort:
    """The clusters, one a row. A face belongs to each by the softmax of its dot products with `keys`."""

    keys: np.ndarray
    shared: np.ndarray  # what is subtracted
    weights: np.ndarray  # below 1 where strangers' scores still vary more than on portraits
    full_length: float = 0.0  # a shorter output of the network loses weight too

    def __call__(self, outputs: np.ndarray) -> np.ndarray:
        """Normalised embeddings. The length of each is its weight, so that one threshold suits their dot products."""
        unit_embeddings = unit_length(outputs)
        shares = memberships(unit_embeddings, self.keys)
        residuals = unit_length(unit_embeddings - np.einsum("fc,cv->fv", shares, self.shared))
        weights = (shares * self.weights).sum(axis=1) * length_weights(outputs, self.full_length)
        return (residuals * weights[:, None]).astype(np.float32)

    def to_bytes(self) -> bytes:
        """The cohort's file. With no full length it has no such column, so one of format 2 keeps its fingerprint."""
        full_length = np.full((len(self.keys), int(self.full_length > 0)), self.full_length)
        columns = [self.keys, self.shared, self.weights, full_length]
        np.save(file := io.BytesIO(), np.column_stack(columns).astype(np.float16))
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        table = np.load(io.BytesIO(content)).astype(np.float32)
        size = (table.shape[1] - 1) // 2
        keys, shared, weights, full_length = np.hsplit(table, [size, 2 * size, 2 * size + 1])
        return cls(keys.copy(), shared.copy(), weights[:, 0].copy(), float(full_length.max(initial=0)))


def length_weights(outputs: np.ndarray, full_length: float) -> np.ndarray:
    """A weight below 1 for each short output. Turned and covered faces give those, and pass more often."""
    return np.maximum(1, full_length / lengths(outputs)) ** -_LENGTH_POWER


def memberships(unit_embeddings: np.ndarray, keys: np.ndarray) -> np.ndarray:
    # With `@`, BLAS's threads would wait for busy cores, and the last digits would depend on the size of the batch.
    logits = np.einsum("fv,cv->fc", unit_embeddings, keys)
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
