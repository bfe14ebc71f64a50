"""Random changes that keep a face's identity: the same face as another day, camera and detector might give it."""

from functools import partial

import numpy as np
from keras import ops

from faceverify.models.embedder import CROP_SIDE, FLATTEST, Preprocessing
from faceverify_training.engine.devices import devices
from faceverify_training.faces.warping import PIXELS, Draws, X, Y, gaussian_weights, sampled, smooth_field
from faceverify_training.networks.layers import Tensor

_DRAWS = 16  # random numbers for each face in each step
_COVERED_JITTER = 1.8  # a detector is less sure of landmarks that it cannot see
_GREY = np.array([0.299, 0.587, 0.114], np.float32)
_NOISE_PICTURES = 8


class Variation:
    def __init__(self, preprocessing: Preprocessing) -> None:
        # Compiled as one, the steps take three times as long on a CPU, which then computes some of them repeatedly.
        compiled, refocused = devices().compiled, partial(_refocused_window, preprocessing=preprocessing)
        self._covered, self._moved, self._standardised = compiled(_covered), compiled(_moved), compiled(_standardised)
        self._steps = [compiled(_relit), compiled(_partly_hidden), compiled(refocused), compiled(_noisy)]

    def __call__(self, parts: list[Tensor], covers_rgba: Tensor, random: np.random.Generator) -> Tensor:
        """Network inputs from crops that come in several parts, and a cover for each crop."""
        first, *tables = random.random((1 + len(self._steps), len(covers_rgba), _DRAWS), np.float32)
        faces = self._moved(*self._covered(parts, covers_rgba), first)
        for step, table in zip(self._steps, tables, strict=True):
            faces = step(faces, table)
        return self._standardised(faces)


def _covered(parts: list[Tensor], covers_rgba: Tensor) -> tuple[Tensor, Tensor]:
    """The crops under their covers, and how opaque each cover is."""
    crops, covers = ops.cast(ops.concatenate(parts), "float32"), ops.cast(covers_rgba, "float32")
    opacity = covers[..., 3:] / 255
    crops = ops.cast(crops + opacity * (covers[..., :3] - crops) + 0.5, "uint8")
    return crops, ops.max(opacity[:, ::8, ::8], axis=(1, 2), keepdims=True)


def _moved(crops: Tensor, opacity: Tensor, table: Tensor) -> Tensor:
    draws = Draws(table)
    jitter = (1 + (_COVERED_JITTER - 1) * opacity) * draws.uniform(0.2, 1.5)
    zoom, tilt = ops.exp(draws.normal(0.025 * jitter)), draws.normal(0.03 * jitter)
    middle = (CROP_SIDE - 1) / 2
    across, down = (X - middle) * (1 - 2 * draws.chance(0.5)) * ops.exp(draws.normal(0.012)), Y - 68
    x = middle + zoom * (across - tilt * down) + draws.normal(1.2 * jitter)
    return sampled(crops, x, 68 + zoom * (down + tilt * across) + draws.normal(1.2 * jitter))


def _relit(faces: Tensor, table: Tensor) -> Tensor:
    draws = Draws(table)
    strength = draws.chance(0.7)
    gain = draws.normal(0.06, (1, 1, 3)) + draws.normal(0.12) + smooth_field(draws.normal(0.15, (2, 3, 1)))
    faces = 255 * ops.exp(ops.log(faces / 255 + 1e-3) * ops.exp(strength * draws.normal(0.2)) + strength * gain)
    grey = ops.sum(faces * _GREY, axis=-1, keepdims=True)
    saturation = (1 - draws.chance(0.08)) * (1 + strength * draws.normal(0.2))
    return ops.clip(grey + saturation * (faces - grey), 0, 255)


def _partly_hidden(faces: Tensor, table: Tensor) -> Tensor:
    """The faces, some hidden by a patch of one colour such as a hand, or by the edges of a tight photo."""
    draws = Draws(table)
    near = [ops.abs(axis - draws.uniform(8, 104)) < draws.uniform(5, 20) for axis in (X, Y)]
    patch = draws.chance(0.08) * ops.cast(near[0] & near[1], "float32")
    faces = faces + patch * (draws.uniform(0, 255, (1, 1, 3)) - faces)
    beside = (draws.uniform(0, 24) > X) | (draws.uniform(88, 112) < X)
    beyond = (draws.uniform(0, 30) > Y) | (draws.uniform(102, 112) < Y)
    return faces * (1 - draws.chance(0.06) * ops.cast(beside | beyond, "float32"))


def _refocused_window(faces: Tensor, table: Tensor, preprocessing: Preprocessing) -> Tensor:
    """The network's window at its size, blurred or sharpened, by one matrix for rows and one for columns."""
    left, top, right, bottom = preprocessing.window_xyxy
    draws = Draws(table)
    blurred = draws.chance(0.16)
    blur, sharpening = blurred * draws.uniform(0.5, 2.0), (1 - blurred) * draws.uniform(0, 0.6)
    for start, end, subscripts in ((left, right, "nij,nyjk->nyik"), (top, bottom, "nij,njxk->nixk")):
        step = (end - start) / preprocessing.size
        places = start - 0.5 + step * (np.arange(preprocessing.size, dtype=np.float32) + 0.5)
        deviation = ops.maximum(0.4 * step, blur * draws.uniform(0.7, 1.3))[:, 0]
        fine, coarse = (gaussian_weights(places, PIXELS, deviation + more) for more in (0.0, 0.6))
        faces = ops.einsum(subscripts, fine + sharpening[:, 0] * (fine - coarse), faces)
    return faces


def _noisy(faces: Tensor, table: Tensor) -> Tensor:
    draws = Draws(table)
    pictures = np.random.default_rng(0).standard_normal((_NOISE_PICTURES, *faces.shape[1:]), np.float32)
    noise = ops.take(pictures, ops.cast(draws.uniform(0, _NOISE_PICTURES - 0.01, ()), "int32"), axis=0)
    return ops.clip(faces + draws.chance(0.12) * draws.uniform(2, 12) * noise, 0, 255)


def _standardised(faces: Tensor) -> Tensor:
    faces = faces - ops.mean(faces, axis=(1, 2, 3), keepdims=True)
    return faces / ops.maximum(ops.sqrt(ops.mean(ops.square(faces), axis=(1, 2, 3), keepdims=True)), FLATTEST)
