"""Pictures streamed from a folder of classes, with the paper's augmentation."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from faceverify.errors import FaceVerifyError, PhotoError
from faceverify.media.folders import labelled_photos
from faceverify.media.photos import read_photo
from faceverify.media.sources import PhotoSource
from faceverify_training.engine.devices import Batch
from faceverify_training.faces.pack import place_in_split

PAPER_CROP = 224
_VALIDATION_SHARE, _MOST_VALIDATION = 0.1, 1000
_COLOUR_SAMPLE = 2000
_TRIES = 100


def rescaled(picture: PhotoSource, shorter_side: int) -> np.ndarray:
    rgb = read_photo(picture, 2 * shorter_side).rgb
    ratio = shorter_side / min(rgb.shape[:2])
    # A panorama is cut to four squares, or its enlargement could fill the memory.
    rgb = centre_crop(rgb, *(min(side, 4 * min(rgb.shape[:2])) for side in rgb.shape[:2]))
    size = [max(shorter_side, round(side * ratio)) for side in rgb.shape[1::-1]]
    return cv2.resize(rgb, size, interpolation=cv2.INTER_AREA if ratio < 1 else cv2.INTER_LINEAR)


def centre_crop(rgb: np.ndarray, height: int, width: int) -> np.ndarray:
    top, left = (rgb.shape[0] - height) // 2, (rgb.shape[1] - width) // 2
    return rgb[top : top + height, left : left + width]


def side_for(scale: float, size: int) -> int:
    """The paper's scales are for a 224-pixel crop; other input sizes keep the proportion."""
    return max(size, round(scale * size / PAPER_CROP))


class Pictures:
    """Only paths stay in memory, so the set may be of any size."""

    def __init__(self, folder: Path, size: int, scales: Sequence[int], seed: int) -> None:
        labelled = labelled_photos(folder)
        self.classes = sorted({label for label, _ in labelled})
        if len(self.classes) < 2:
            raise FaceVerifyError(f"{folder}: classifying takes two or more subfolders of pictures")
        self._folder, self._size, self._scales, self._seed = folder, size, sorted(scales), seed
        number = {label: position for position, label in enumerate(self.classes)}
        share = min(_VALIDATION_SHARE, _MOST_VALIDATION / len(labelled))
        self.training: list[tuple[int, str]] = []
        self.validation: list[tuple[int, str]] = []
        for label, path in labelled:
            held_out = place_in_split(f"{label}/{Path(path).name}", seed) < share
            (self.validation if held_out else self.training).append((number[label], path))
        random = np.random.default_rng(seed)
        pixels = np.array(
            [self._draw(8, random)[1][:8, :8] for _ in range(min(_COLOUR_SAMPLE, len(labelled)))]
        ).reshape(-1, 3)
        self.mean_rgb = pixels.mean(axis=0).round(2)
        self._colour_variances, self._colour_axes = np.linalg.eigh(np.cov(pixels.T / 255))

    def batch(self, number: int, size: int) -> Batch:
        random, side = np.random.default_rng([self._seed, number]), self._size
        pictures, labels = np.empty((size, side, side, 3), np.float32), np.empty(size, np.int32)
        for row in range(size):
            labels[row], rgb = self._draw(side_for(random.uniform(self._scales[0], self._scales[1]), side), random)
            top, left = (random.integers(length - side + 1) for length in rgb.shape[:2])
            crop = rgb[top : top + side, left : left + side]
            # The colour shift of Krizhevsky et al. (2012), along the principal axes of the set's pixels.
            shift = 255 * self._colour_axes @ (self._colour_variances * random.normal(0, 0.1, 3))
            crop = cv2.flip(crop, 1) if random.random() < 0.5 else crop
            pictures[row] = cv2.add(crop.astype(np.float32), np.append(shift - self.mean_rgb, 0))
        return {"pictures": pictures, "labels": labels}

    def _draw(self, shorter_side: int, random: np.random.Generator) -> tuple[int, np.ndarray]:
        for row in random.integers(len(self.training), size=_TRIES):
            label, path = self.training[row]
            try:
                return label, rescaled(path, shorter_side)
            except PhotoError:
                continue
        raise FaceVerifyError(f"{self._folder}: hardly any of its pictures can be read")
