"""A trained picture classifier, and the paper's ways of showing it a picture."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import keras
import numpy as np
from keras import layers

from faceverify.errors import FaceVerifyError, PhotoError
from faceverify.media.folders import labelled_photos
from faceverify.media.sources import PhotoSource
from faceverify.system.files import StrPath
from faceverify.system.workers import Progress, chunks, no_progress
from faceverify_training.engine.initial_weights import InitialWeights
from faceverify_training.engine.loop import predict
from faceverify_training.networks.architectures import build
from faceverify_training.networks.layers import Conv2D
from faceverify_training.pictures.data import centre_crop, rescaled, side_for

_GRID = 5


def fully_convolutional(network: keras.Model) -> keras.Model:
    """The dense layers as convolutions, so that a picture of any size gives a map of logits."""
    features = pictures = keras.Input((None, None, 3))
    window = (1, 1)
    for layer in network.layers[1:]:
        weights = layer.get_weights()
        if isinstance(layer, layers.Flatten):
            window = layer.input.shape[1:3]
        elif isinstance(layer, layers.Dense):
            convolution = Conv2D(layer.units, window, use_bias=layer.use_bias, name=layer.name)
            features = convolution(features)
            convolution.set_weights([weights[0].reshape(*window, -1, layer.units), *weights[1:]])
            window = (1, 1)
        elif not isinstance(layer, layers.Dropout | layers.GlobalAveragePooling2D):
            copied = type(layer).from_config(layer.get_config())
            features = copied(features)
            copied.set_weights(weights)
    return keras.Model(pictures, features)


class PictureClassifier:
    def __init__(
        self, network: keras.Model, classes: list[str], mean_rgb: Sequence[float], scales: Sequence[int]
    ) -> None:
        self.network, self.classes, self._mean_rgb = network, classes, np.array(mean_rgb, np.float32)
        self._size = network.input_shape[1]
        low, high = sorted(scales)
        around = (low - 32, low, low + 32) if low == high else (low, (low + high) / 2, high)
        self._sides = [side_for(scale, self._size) for scale in around]

    @classmethod
    def load(cls, run_folder: StrPath) -> "PictureClassifier":
        initial = InitialWeights(Path(run_folder))
        architecture = initial.architecture_of(("pictures",), "a classifier trained on a folder of classes")
        stage = initial.stages[-1]
        network = build(architecture, len(stage["classes"]), cosine_top=False)
        initial.restore(network)
        return cls(network, stage["classes"], stage["mean_rgb"], stage["scales"])

    def inputs(self, picture: PhotoSource) -> np.ndarray:
        """The picture's centre as a batch of one, ready for the network."""
        return self._centres(picture, self._sides[1:2])

    def labels(self, picture: PhotoSource, method: str = "single-scale") -> dict[str, float]:
        """The five likeliest classes, with their probabilities."""
        (chances,) = self._chances([picture], method)
        return {self.classes[best]: round(float(chances[best]), 4) for best in np.argsort(-chances)[:5]}

    def score(self, folder: Path, method: str, progress: Progress = no_progress) -> dict[str, float]:
        labelled = labelled_photos(folder)
        if unknown := {label for label, _ in labelled} - set(self.classes):
            raise FaceVerifyError(f"{folder}: the network was not trained on the class {min(unknown)}")
        return self.accuracy([(self.classes.index(label), path) for label, path in labelled], method, progress)

    def accuracy(
        self, labelled: Sequence[tuple[int, str]], method: str, progress: Progress = no_progress
    ) -> dict[str, float]:
        """Top-1 and top-5 accuracy. An unreadable picture counts as wrong."""
        ranks: list[int] = []
        for part in chunks(labelled, 32):
            ranks += self._ranks(part, method)
            progress(len(ranks), len(labelled))
        return {f"top{best}": float(np.mean(np.array(ranks) < best)) for best in (1, 5)}

    def _ranks(self, labelled: Sequence[tuple[int, str]], method: str) -> list[int]:
        try:
            chances = self._chances([path for _, path in labelled], method)
        except PhotoError:
            return [rank for one in labelled for rank in self._ranks([one], method)] if len(labelled) > 1 else [10**9]
        return [
            int(np.flatnonzero(np.argsort(-row) == label)[0]) for (label, _), row in zip(labelled, chances, strict=True)
        ]

    def _chances(self, pictures: Sequence[PhotoSource], method: str) -> np.ndarray:
        if method in ("single-scale", "multi-scale"):
            sides = self._sides if method == "multi-scale" else self._sides[1:2]
            batch = np.concatenate([self._centres(picture, sides) for picture in pictures])
            return _softmax(predict(self.network, batch)).reshape(len(pictures), len(sides), -1).mean(axis=1)
        ways = {
            "multi-crop": [self._multi_crop],
            "dense": [self._dense],
            "multi-crop-dense": [self._multi_crop, self._dense],
        }
        if method not in ways:
            raise FaceVerifyError(f"expected single-scale, multi-scale or one of {', '.join(ways)}, got {method}")
        scaled = ([rescaled(picture, side) - self._mean_rgb for side in self._sides] for picture in pictures)
        return np.array([np.mean([way(rgb) for way in ways[method] for rgb in sizes], axis=0) for sizes in scaled])

    def _centres(self, picture: PhotoSource, sides: Sequence[int]) -> np.ndarray:
        return (
            np.array([centre_crop(rescaled(picture, side), self._size, self._size) for side in sides]) - self._mean_rgb
        )

    def _multi_crop(self, rgb: np.ndarray) -> np.ndarray:
        tops, lefts = (np.linspace(0, length - self._size, _GRID, dtype=int) for length in rgb.shape[:2])
        crops = np.array([rgb[top : top + self._size, left : left + self._size] for top in tops for left in lefts])
        return _softmax(predict(self.network, np.concatenate([crops, crops[:, :, ::-1]]))).mean(axis=0)

    def _dense(self, rgb: np.ndarray) -> np.ndarray:
        return _softmax(predict(self._dense_network, np.array([rgb, rgb[:, ::-1]])).mean(axis=(1, 2))).mean(axis=0)

    @cached_property
    def _dense_network(self) -> keras.Model:
        return fully_convolutional(self.network)


def _softmax(logits: np.ndarray) -> np.ndarray:
    return keras.ops.convert_to_numpy(keras.ops.softmax(logits))
