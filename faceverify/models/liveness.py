"""Running the networks that tell a person from a print or a screen, as their card describes them."""

import hashlib
from pathlib import Path

import cv2
import numpy as np

from faceverify.errors import ModelError
from faceverify.media.pixels import Photo
from faceverify.models.liveness_card import Network, read_liveness_card
from faceverify.models.session import Session

# The detector that MiniFASNet was made with gives a square of the same area as our tall box, lower by this share of
# our box's height. Medians over 288 of CelebA's faces, against the shipped detector and YuNet alike.
_SQUARE_DROP = 0.06
_LEAST_WINDOW = 224  # pixels; a larger photo's window is first halved to about a webcam's size


class LivenessModel:
    """Liveness networks, loaded from a model folder, a MiniFASNet file, or a folder of such files."""

    def __init__(self, path: Path) -> None:
        card = read_liveness_card(path)
        self.thresholds = card.thresholds
        self._networks = [_LoadedNetwork(card.folder / network.file, network) for network in card.networks]

    def score(self, photo: Photo, box_xyxy: tuple[float, ...]) -> float:
        """From 0, a print or a screen, to 1, a person before the camera: the mean of the networks' chances."""
        return float(np.mean([network.chance(network.view(photo, box_xyxy)) for network in self._networks]))


class _LoadedNetwork:
    def __init__(self, file: Path, settings: Network) -> None:
        self._settings, self._session = settings, Session(file)
        if settings.sha256 not in (None, hashlib.sha256(file.read_bytes()).hexdigest()):
            raise ModelError(f"{file}: differs from the file that its card describes; get the model again")
        shape = self._session.input_shape
        self._channels_first = shape[1:2] == [3]
        try:
            height, width = shape[2:] if self._channels_first else shape[1:3]
            self._size = settings.size or width or 0, settings.size or height or 0
            blank = np.zeros((*self._size[::-1], 3), np.uint8)
            classes = self._output(blank)
            self._needs_softmax = len(classes) > 1 and (classes.min() < 0 or abs(classes.sum() - 1) > 1e-4)
            chance = self.chance(blank)
        except Exception as error:  # Settings that disagree with the network can fail in any library below.
            raise ModelError(f"{file}: not MiniFASNet, nor as a card describes it; see docs/liveness.md") from error
        if not 0 <= chance <= 1:
            raise ModelError(f"{file}: expected a chance from 0 to 1 or a score for each class, got {chance:g}")

    def view(self, photo: Photo, box_xyxy: tuple[float, ...]) -> np.ndarray:
        """The RGB picture that the network is shown."""
        (width, height), scale = np.subtract(box_xyxy[2:], box_xyxy[:2]), self._settings.scale
        centre_xy = np.add(box_xyxy[:2], box_xyxy[2:]) / 2
        if self._settings.crop == "surroundings":
            window = _window(photo, centre_xy, surrounding_sides(photo, box_xyxy, scale))
            return cv2.resize(window, self._size, interpolation=cv2.INTER_AREA)
        side = min(scale * np.sqrt(width * height), photo.width, photo.height)
        window = _window(photo, np.add(centre_xy, (0, _SQUARE_DROP * height)), np.array([side, side]))
        return cv2.resize(window, self._size)  # Bilinear, as in MiniFASNet's training: it keeps the fine texture.

    def chance(self, view_rgb: np.ndarray) -> float:
        classes = self._output(view_rgb)
        if self._needs_softmax:
            classes = np.exp(classes - np.logaddexp.reduce(classes))
        return float(classes[self._settings.live_class])

    def _output(self, view_rgb: np.ndarray) -> np.ndarray:
        settings = self._settings
        pixels = (view_rgb[..., :: -1 if settings.bgr else 1] - np.array(settings.mean)) / settings.deviation
        batch = (pixels.transpose(2, 0, 1) if self._channels_first else pixels)[None]
        batch = batch.astype(np.uint8 if self._session.takes_bytes else np.float32)
        return self._session.run(batch, [settings.output or self._session.output_names[0]])[0].ravel()


def surrounding_sides(photo: Photo, box_xyxy: tuple[float, ...], face_heights: float) -> np.ndarray:
    """The width and height of a square of that many face heights, or of as much of it as the photo has."""
    return np.minimum(face_heights * (box_xyxy[3] - box_xyxy[1]), (photo.width, photo.height))


def _window(photo: Photo, centre_xy: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """The part of the photo with these sides. It is moved inside the photo, since padding would look like an edge."""
    corner = np.clip(centre_xy - sides / 2, 0, np.maximum((photo.width, photo.height) - sides, 0))
    least_scale = _LEAST_WINDOW / sides.min()
    cutout = photo.with_scale(least_scale / 2).cutout((*corner, *(corner + sides)), least_scale)
    left, top = np.maximum(corner * cutout.scale - cutout.corner_xy, 0).astype(int)
    width, height = np.ceil(sides * cutout.scale).astype(int)
    return cutout.rgb[top : top + height, left : left + width]
