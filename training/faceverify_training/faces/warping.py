"""Tools for changing a whole batch of aligned faces at once, in Keras's operations so that a GPU can do it."""

import math

import numpy as np
from keras import ops

from faceverify.models.embedder import CROP_SIDE
from faceverify_training.networks.layers import Tensor

PIXELS = np.arange(CROP_SIDE, dtype=np.float32)
X, Y = PIXELS[None, None, :, None], PIXELS[None, :, None, None]


class Draws:
    """Random numbers from a table that has a row for each face. Each draw uses up the next columns.

    Each draw is shaped to multiply a batch of pictures: one number a face, unless `shape` asks for more.
    """

    def __init__(self, table: Tensor) -> None:
        self._table, self._used = table, 0

    def uniform(self, low: float = 0.0, high: float = 1.0, shape: tuple[int, ...] = (1, 1, 1)) -> Tensor:
        first, self._used = self._used, self._used + math.prod(shape)
        return low + (high - low) * ops.reshape(self._table[:, first : self._used], (self._table.shape[0], *shape))

    def normal(self, deviation: Tensor, shape: tuple[int, ...] = (1, 1, 1)) -> Tensor:
        return deviation * math.sqrt(2) * ops.erfinv(self.uniform(-0.998, 0.998, shape))

    def chance(self, share: float) -> Tensor:
        """1 for that share of the faces, and 0 for the rest."""
        return ops.cast(self.uniform() < share, "float32")


def sampled(crops: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Each crop's colour at these places, between its four nearest pixels. The edges repeat."""
    count, channels = crops.shape[0], crops.shape[-1]
    x, y = (ops.clip(axis, 0, CROP_SIDE - 1.001) for axis in (x, y))
    left, top = ops.floor(x), ops.floor(y)
    crop_starts = np.arange(count, dtype=np.int32)[:, None, None] * CROP_SIDE**2
    corner = crop_starts + ops.cast(top * CROP_SIDE + left, "int32")[..., 0]
    pixels = ops.reshape(crops, (-1, channels))

    def along_row(offset: int) -> Tensor:
        first, second = (ops.cast(ops.take(pixels, corner + offset + step, axis=0), "float32") for step in (0, 1))
        return first + (x - left) * (second - first)

    upper = along_row(0)
    return upper + (y - top) * (along_row(CROP_SIDE) - upper)


def gaussian_weights(places: Tensor, centres: Tensor, deviation: Tensor) -> Tensor:
    """For each place, how much each of the centres counts toward it."""
    return ops.softmax(-0.5 * ops.square((places[:, None] - centres) / deviation), axis=-1)


def smooth_field(coarse: Tensor) -> Tensor:
    """A few rows and columns of values for each face, spread over the frame."""
    rows, columns = (
        gaussian_weights(PIXELS, (np.arange(cells, dtype=np.float32) + 0.5) * CROP_SIDE / cells, 50 / cells)
        for cells in coarse.shape[1:3]
    )
    return ops.einsum("yr,nrxk->nyxk", rows, ops.einsum("xc,nrck->nrxk", columns, coarse))
