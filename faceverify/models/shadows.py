"""Brightening the shadows of a face in hard light, before a network sees it.

A network that learnt from evenly lit portraits all but ignores the dark side of such a face, though the features are
there. Stored embeddings depend on these constants, so a change to them needs a new setting in the model's card.
"""

import math

import cv2
import numpy as np

# Parts of the aligned frame. A shadow from one side falls on both; a dark mask or sunglasses darken only one.
_FOREHEAD, _FEATURES = np.s_[20:56:2, 30:82:2], np.s_[40:100:2, 30:82:2]
_EVEN = 0.5  # the least evenness at which a face is left as it is
_LEAST_GAMMA = 0.4  # a lower one shows more noise than face
_BLACK = 2  # grey levels; keeps a black face's ratio finite
_LEVELS = np.arange(256) / 255


def lift_shadows(crop_rgb: np.ndarray) -> np.ndarray:
    """The aligned crop under the gamma curve that makes its light even. An evenly lit one is returned as it is."""
    evenness = max(_evenness(crop_rgb[_FOREHEAD]), _evenness(crop_rgb[_FEATURES]))
    if evenness >= _EVEN:
        return crop_rgb
    gamma = max(_LEAST_GAMMA, math.log(_EVEN, evenness))
    return cv2.LUT(crop_rgb, (255 * _LEVELS**gamma).round().astype(np.uint8))


def _evenness(part_rgb: np.ndarray) -> float:
    """The ratio of the median grey level to the highlights. Dark skin or a dark exposure lowers both alike."""
    greys = np.sort(cv2.cvtColor(part_rgb, cv2.COLOR_RGB2GRAY), axis=None, kind="stable")
    median, highlight = (int(greys[int(share * len(greys))]) + _BLACK for share in (0.5, 0.95))
    return median / highlight
