"""The networks that tell a person from a print or a screen: MiniFASNet's files, or a trained one with its card."""

from pathlib import Path
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from faceverify.errors import ModelError
from faceverify.media.pixels import Photo
from faceverify.models.card import CARD, Card
from faceverify.models.session import Session

VIEW_SIDE, VIEW_HEIGHTS, LIVENESS_OUTPUT = 112, 3.0, "liveness"

_MINIFASNET_SHAPE, _MINIFASNET_LIVE_CLASS = [3, 80, 80], 1


class Thresholds(NamedTuple):
    """A score of `live` or more is live, one under `not_live` is not, and one between them is undecided."""

    live: float
    not_live: float


class LivenessModel(Protocol):
    thresholds: Thresholds

    def score(self, photo: Photo, box_xyxy: tuple[float, ...]) -> float:
        """From 0, a print or a screen, to 1, a person before the camera."""


def load_liveness_model(path: Path) -> LivenessModel:
    """From a model folder, a MiniFASNet file, or a folder of such files."""
    if (path / CARD).exists():
        return TrainedLiveness(path)
    files = sorted(path.glob("*.onnx")) if path.is_dir() else [path]
    if not files:
        raise ModelError(f"{path}: holds no liveness model; give a model folder, or MiniFASNet's ONNX files")
    return MiniFASNet(files)


class TrainedLiveness:
    """A network from `faceverify train liveness`."""

    def __init__(self, folder: Path) -> None:
        card = Card(folder)
        self._session = Session(card.onnx_path, card.network)
        if self._session.output_names != [LIVENESS_OUTPUT]:
            raise ModelError(f"{folder}: holds another kind of model; give a liveness model")
        self.thresholds = Thresholds(**card.fields["calibration"]["thresholds"])

    def score(self, photo: Photo, box_xyxy: tuple[float, ...]) -> float:
        return self._session.run(surroundings(photo, box_xyxy)[None], [LIVENESS_OUTPUT])[0].item()


class MiniFASNet:
    """Minivision's Silent-Face-Anti-Spoofing networks. With several files, their chances are averaged."""

    # Its makers take the likeliest of three classes, which is surely "live" above a half and surely not below a third.
    thresholds = Thresholds(live=1 / 2, not_live=1 / 3)

    def __init__(self, files: list[Path]) -> None:
        self._networks = [(_minifasnet_session(file), _minifasnet_reach(file)) for file in files]

    def score(self, photo: Photo, box_xyxy: tuple[float, ...]) -> float:
        sides = np.subtract(box_xyxy[2:], box_xyxy[:2])
        chances = []
        for session, reach in self._networks:
            rgb = _window(photo, box_xyxy, sides * min(reach, *np.divide((photo.width, photo.height), sides)))
            planes_bgr = cv2.resize(rgb, (80, 80)).transpose(2, 0, 1)[None, ::-1].astype(np.float32)
            (classes,) = session.run(planes_bgr, session.output_names[:1])[0]
            if classes.min() < 0 or abs(classes.sum() - 1) > 1e-4:  # Some exports end before the softmax.
                classes = np.exp(classes - np.logaddexp.reduce(classes))
            chances.append(classes[_MINIFASNET_LIVE_CLASS])
        return float(np.mean(chances))


def view_sides(photo: Photo, box_xyxy: tuple[float, ...]) -> np.ndarray:
    """The width and height of a face's surroundings: a square of three face heights, or as much as the photo has."""
    return np.minimum(VIEW_HEIGHTS * (box_xyxy[3] - box_xyxy[1]), (photo.width, photo.height))


def surroundings(photo: Photo, box_xyxy: tuple[float, ...]) -> np.ndarray:
    """A trained network's input. It is moved inside the photo, since padding would look like a print's edge."""
    rgb = _window(photo, box_xyxy, view_sides(photo, box_xyxy))
    return cv2.resize(rgb, (VIEW_SIDE, VIEW_SIDE), interpolation=cv2.INTER_AREA)


def _window(photo: Photo, box_xyxy: tuple[float, ...], sides: np.ndarray) -> np.ndarray:
    """The part of the photo with these sides that is nearest to being centred on the box."""
    centre = np.add(box_xyxy[:2], box_xyxy[2:]) / 2
    corner = np.clip(centre - sides / 2, 0, np.maximum((photo.width, photo.height) - sides, 0))
    least_scale = 2 * VIEW_SIDE / sides.min()
    cutout = photo.with_scale(least_scale / 2).cutout((*corner, *(corner + sides)), least_scale)
    left, top = np.maximum(corner * cutout.scale - cutout.corner_xy, 0).astype(int)
    width, height = np.ceil(sides * cutout.scale).astype(int)
    return cutout.rgb[top : top + height, left : left + width]


def _minifasnet_session(file: Path) -> Session:
    session = Session(file)
    if session.input_shape[1:] != _MINIFASNET_SHAPE:
        raise ModelError(f"{file}: not a MiniFASNet, which takes 80x80 pictures; give only MiniFASNet's ONNX files")
    return session


def _minifasnet_reach(file: Path) -> float:
    """How many times the face's box it was trained to see. Copies go by many names, so the graph has to tell.

    Of the two published networks, only the wider one has squeeze-and-excitation blocks, and so a sigmoid.
    """
    return 4.0 if b"Sigmoid" in file.read_bytes() else 2.7
