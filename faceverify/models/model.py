"""A model folder, loaded: the network, how to feed it, and what its scores mean."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from faceverify.calibration import Calibration
from faceverify.faces.align import CROP_SIDE
from faceverify.faces.embed import Embedder, Preprocessing
from faceverify.models.card import damaged_card, read_card, write_model_folder

SHIPPED_MODEL = Path(__file__).parent / "vgg16-face"
NETWORK_FILE = "model.onnx"


class Model:
    def __init__(self, folder: Path = SHIPPED_MODEL) -> None:
        self.folder = folder.resolve()
        self.card, self.onnx_path = read_card(folder)
        self.fingerprint: str = self.card["fingerprint"]
        try:
            self.name = str(self.card["name"])
            self.calibration = Calibration(**self.card["calibration"])
            self.embed = Embedder(self.onnx_path, Preprocessing(**self.card["preprocessing"]))
            self.dimension = self.embed(np.zeros((1, CROP_SIDE, CROP_SIDE, 3), np.uint8)).shape[1]
        except Exception as error:  # A card that disagrees with its network can fail in any library below.
            raise damaged_card(folder) from error

    @property
    def is_shipped(self) -> bool:
        return self.folder == SHIPPED_MODEL.resolve()


def write_model(
    folder: Path, network: bytes, preprocessing: Preprocessing, calibration: Calibration, about: dict[str, Any]
) -> None:
    """`about` holds the card's name, licence and training."""
    card = about | {"preprocessing": asdict(preprocessing), "calibration": asdict(calibration)}
    write_model_folder(folder, NETWORK_FILE, network, card)
