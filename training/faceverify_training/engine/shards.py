"""Several arrays, read as if they were joined, without the memory that joining them would take."""

from collections.abc import Sequence

import numpy as np


class Shards:
    """Rows are numbered on from one array to the next."""

    def __init__(self, arrays: Sequence[np.ndarray]) -> None:
        self._arrays = arrays
        self._starts = np.cumsum([0, *map(len, arrays)])

    def __getitem__(self, row: int) -> np.ndarray:
        shard = int(self._starts.searchsorted(row, side="right")) - 1
        return np.asarray(self._arrays[shard][row - self._starts[shard]])

    def take(self, rows: np.ndarray) -> np.ndarray:
        return np.stack([self[row] for row in rows])
