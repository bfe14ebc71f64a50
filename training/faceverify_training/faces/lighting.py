"""Real shadows for any face, from ratio images: one face under a lamp, divided by the same face lit evenly."""

from itertools import groupby
from pathlib import Path

import cv2
import numpy as np

from faceverify.errors import FaceVerifyError
from faceverify.faces.align import similarity_to_template
from faceverify.faces.pipeline import shared_pipeline
from faceverify.media.folders import labelled_photos
from faceverify.media.photos import read_photo
from faceverify.models.embedder import CROP_SIDE, unit_length
from faceverify_training.faces.faults import Fault, as_crop, tight_crop

_ALIKE = 24  # ratio images that count as one lamp
_CUT_TIGHTLY = 0.35  # of the parts of a batch, as Yale B's own photos are
_DARKEST = 12  # grey levels; a ratio to less than this would be noise


class Lighting:
    """`folder` has a subfolder for each person, who sat still before one camera under many lamps, as in Yale B."""

    def __init__(self, folder: Path) -> None:
        people = groupby(labelled_photos(folder), key=lambda photo: photo[0])
        self._ratios = np.array([ratio for _, photos in people for ratio in _ratios([path for _, path in photos])])
        if not len(self._ratios):
            raise FaceVerifyError(f"{folder}: no faces; expected a subfolder a person, with a photo for each lamp")
        self._directions = unit_length(self._ratios[:, 32::8, 24:96:8].reshape(len(self._ratios), -1))

    def __call__(self, random: np.random.Generator) -> Fault:
        """Light from one direction. Each face gets another person's shadows, so that their shape tells nothing."""
        alike = np.argsort(-(self._directions @ random.choice(self._directions)))[:_ALIKE]
        ambient, noise, is_grey = random.uniform(0, 0.4) ** 2, random.uniform(0.5, 2.5), random.random() < 0.5

        def harmed(crop_rgb: np.ndarray) -> np.ndarray:
            levels = crop_rgb.mean(axis=2, keepdims=True) if is_grey else crop_rgb
            lit = levels * (ambient + self._ratios[random.choice(alike), ..., None])
            exposure = random.uniform(110, 290) / max(np.quantile(lit[32:104:2, 24:88:2], 0.97), 1)
            return as_crop(exposure * lit + random.normal(2, noise, (CROP_SIDE, CROP_SIDE, 1)))

        cut = tight_crop(random)
        return (lambda crop_rgb: cut(harmed(crop_rgb))) if random.random() < _CUT_TIGHTLY else harmed


def _ratios(photos: list[str]) -> list[np.ndarray]:
    """One person's photos, aligned and divided by their mean, which stands for the evenly lit face."""
    pictures = [read_photo(photo).rgb for photo in photos]
    if len({picture.shape for picture in pictures}) > 1:
        raise FaceVerifyError(f"{Path(photos[0]).parent}: expected photos of one size, from a camera that stood still")
    greys = np.array([picture.mean(axis=2) for picture in pictures], np.float32)
    even = greys.mean(axis=0)
    found = shared_pipeline().find_faces((255 * even / max(even.max(), 1)).astype(np.uint8), "center")
    if not found.faces:
        return []
    turn, shift = similarity_to_template(found.faces[0].landmarks)
    matrix = np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])

    def aligned(grey: np.ndarray) -> np.ndarray:
        smooth = cv2.GaussianBlur(grey, (0, 0), 0.8 / abs(turn))
        return cv2.warpAffine(smooth, matrix, (CROP_SIDE, CROP_SIDE), borderMode=cv2.BORDER_REPLICATE)

    divisor = np.maximum(aligned(even), _DARKEST)
    return [aligned(grey) / divisor for grey in greys]
