"""Greedy one-to-one matching, such as of tracks with faces, or of tags with faces."""

from collections.abc import Iterator

import numpy as np


def greedy_pairs(scores: np.ndarray, allowed: np.ndarray) -> Iterator[tuple[int, int]]:
    """The row and column of each allowed pair, best score first. No row or column is used twice."""
    remaining = np.where(allowed, scores, -np.inf)
    while remaining.max(initial=-np.inf) > -np.inf:
        row, column = divmod(int(remaining.argmax()), remaining.shape[1])
        remaining[row] = remaining[:, column] = -np.inf
        yield row, column
