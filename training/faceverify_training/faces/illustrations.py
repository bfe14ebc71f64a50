"""Pictures of what a face network has learnt, as RGB arrays."""

import colorsys

import cv2
import numpy as np
from sklearn.manifold import TSNE

from faceverify.evaluation.calibrate import Embed
from faceverify.models.embedder import CROP_SIDE, Crops

_FILTER_SIDE, _FILTERS_A_ROW = 48, 16
_MAP_SIDE, _THUMBNAIL_SIDE, _FRAME = 900, 40, 3
_PATCH, _PATCH_STEP = 28, 14


def filter_sheet(kernel: np.ndarray) -> np.ndarray:
    """A first layer's filters side by side, each scaled so that grey is zero."""
    filters = kernel.transpose(3, 0, 1, 2)
    filters = np.round(127.5 + 127.5 * filters / (abs(filters).max(axis=(1, 2, 3), keepdims=True) + 1e-12))
    pitch, columns = _FILTER_SIDE + 6, min(len(filters), _FILTERS_A_ROW)
    sheet = np.full((-(-len(filters) // columns) * pitch, columns * pitch, 3), 255, np.uint8)
    for number, weights in enumerate(filters):
        top, left = (pitch * place + 3 for place in divmod(number, columns))
        enlarged = cv2.resize(weights, (_FILTER_SIDE, _FILTER_SIDE), interpolation=cv2.INTER_NEAREST)
        sheet[top : top + _FILTER_SIDE, left : left + _FILTER_SIDE] = enlarged
    return sheet


def embedding_map(unit_embeddings: np.ndarray, crops_rgb: Crops, people: np.ndarray) -> np.ndarray:
    """The faces laid out by t-SNE, framed in a colour for each person."""
    layout = TSNE(perplexity=min(20, len(people) / 3), init="random", method="exact", random_state=0)
    places, side = layout.fit_transform(unit_embeddings), _THUMBNAIL_SIDE + 2 * _FRAME
    corners = (places - places.min(axis=0)) / (np.ptp(places, axis=0) + 1e-9) * (_MAP_SIDE - side)
    picture = np.full((_MAP_SIDE, _MAP_SIDE, 3), 255, np.uint8)
    for (left, top), crop, person in zip(corners.astype(int), crops_rgb, people, strict=True):
        tile = picture[top : top + side, left : left + side]
        tile[:] = 255 * np.array(colorsys.hsv_to_rgb(person * 0.618 % 1, 0.9, 0.95 - 0.3 * (person % 2)))
        tile[_FRAME:-_FRAME, _FRAME:-_FRAME] = cv2.resize(crop, (_THUMBNAIL_SIDE,) * 2, interpolation=cv2.INTER_AREA)
    return picture


def occlusion_sensitivity(embed: Embed, crop_rgb: np.ndarray, other_rgb: np.ndarray) -> np.ndarray:
    """Pixel by pixel, how far the two faces' similarity falls when that part of the first is hidden.

    After Zeiler and Fergus (2014).
    """
    starts = range(0, CROP_SIDE - _PATCH + 1, _PATCH_STEP)
    patches = np.zeros((len(starts) ** 2, CROP_SIDE, CROP_SIDE), bool)
    for patch, (top, left) in zip(patches, ((top, left) for top in starts for left in starts), strict=True):
        patch[top : top + _PATCH, left : left + _PATCH] = True
    hidden = np.where(patches[..., None], crop_rgb.mean(axis=(0, 1)).astype(np.uint8), crop_rgb)
    other, whole, *rest = embed([other_rgb, crop_rgb, *hidden])
    return np.tensordot(whole @ other - np.array(rest) @ other, patches, 1) / patches.sum(axis=0)


def matching_parts(embed: Embed, first_rgb: np.ndarray, second_rgb: np.ndarray) -> np.ndarray:
    """The two faces side by side, tinted red on the parts that add most to their similarity."""
    falls = np.hstack(
        [occlusion_sensitivity(embed, first_rgb, second_rgb), occlusion_sensitivity(embed, second_rgb, first_rgb)]
    )
    share = 0.75 * cv2.GaussianBlur(falls.clip(0) / max(falls.max(), 1e-6), (0, 0), 4)[..., None] ** 2
    return (np.hstack([first_rgb, second_rgb]) * (1 - share) + share * (255, 0, 0)).astype(np.uint8)
