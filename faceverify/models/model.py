"""A face model's folder, loaded: the network, how to feed it, and what its scores mean."""

import threading
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from faceverify.errors import FaceVerifyError, ModelError
from faceverify.models.calibration import Calibration
from faceverify.models.card import SHIPPED, Card, check_model_output, holds_another_model, write_model_folder
from faceverify.models.cohort import Cohort
from faceverify.models.embedder import CROP_SIDE, Crops, Embedder, Preprocessing, unit_length
from faceverify.models.session import Session, provider_failure

SHIPPED_MODEL = SHIPPED / "vgg16-face"
NETWORK_FILE = "model.onnx"


class Model:
    """Reads and checks the card at once, and starts the network when it is first needed."""

    def __init__(self, folder: Path = SHIPPED_MODEL, provider: str | None = None) -> None:
        self._provider = provider
        self.folder = folder.resolve()
        self.is_shipped = self.folder == SHIPPED_MODEL.resolve()
        self.card = card = Card(folder)
        self.fingerprint = card.fingerprint
        # A folder for commercial use brings its own, and is used with none of the shipped networks.
        self.detector: str | None = card.fields.get("detector")
        try:
            self.name = str(card.fields["name"])
            self.calibration = Calibration(**card.fields["calibration"])
            self.preprocessing = Preprocessing.from_json(card.fields["preprocessing"])
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise card.damaged from error
        self._embedder: Embedder | None = None
        self._loading = threading.Lock()

    @cached_property
    def cohort(self) -> Cohort | None:
        try:
            return Cohort.from_bytes(self.card.cohort) if self.card.cohort else None
        except ValueError as error:
            raise self.card.damaged from error

    def load(self) -> Embedder:
        """The network alone, without the cohort."""
        if self._embedder is None:  # A process that was forked since may have found the lock held.
            with self._loading:
                self._embedder = self._embedder or self._started()
        return self._embedder

    def load_meanwhile(self) -> None:
        """Start the network on another thread, while the caller looks for faces. `load` reports any failure."""

        def load() -> None:
            with suppress(FaceVerifyError):
                self.load()

        if self._embedder is None:
            threading.Thread(target=load).start()

    def _started(self) -> Embedder:
        network = self.card.network
        try:
            embedder = Embedder(Session(self.card.onnx_path, network, self._provider), self.preprocessing)
            embedder(np.zeros((1, CROP_SIDE, CROP_SIDE, 3), np.uint8))
        except Exception as error:  # A card that disagrees with its network can fail in any library below.
            raise provider_failure(self.folder, self._provider) if self._provider else self.card.damaged from error
        return embedder

    def embed(self, crops_rgb: Crops) -> np.ndarray:
        """A row for each aligned crop. The dot product of two is their score, and its cosine their similarity."""
        if not len(crops_rgb):
            return np.empty((0, 0), np.float32)
        return (self.cohort or unit_length)(self.load().outputs(crops_rgb))


def check_same_network(folder: Path, network: bytes) -> None:
    """The part of `check_same_model` that can be done before the preprocessing and the cohort are fitted."""
    check_model_output(folder, NETWORK_FILE)
    if (folder / NETWORK_FILE).exists() and (folder / NETWORK_FILE).read_bytes() != network:
        raise another_model(folder)


def check_same_model(folder: Path, network: bytes, preprocessing: Preprocessing, cohort: Cohort | None) -> None:
    """Refuse to write a model over anything but another calibration of itself."""
    if holds_another_model(folder, network, preprocessing.to_json(), cohort.to_bytes() if cohort else b""):
        raise another_model(folder)


def another_model(folder: Path) -> ModelError:
    return ModelError(f"{folder}: holds another model, which a gallery may need; choose another --out")


def write_model(
    folder: Path,
    network: bytes,
    preprocessing: Preprocessing,
    calibration: Calibration,
    about: dict[str, Any],
    cohort: Cohort | None = None,
) -> None:
    """Write a model folder. `about` holds the card's name, licence and training."""
    fields = about | {"preprocessing": preprocessing.to_json(), "calibration": asdict(calibration)}
    write_model_folder(folder, NETWORK_FILE, network, fields, cohort.to_bytes() if cohort else b"")
