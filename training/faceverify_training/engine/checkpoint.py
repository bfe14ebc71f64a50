"""A run's whole state in one file, replaced atomically."""

import json
import zipfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import keras
import numpy as np

from faceverify.errors import FaceVerifyError
from faceverify.models.card import CARD, COHORT
from faceverify.models.model import NETWORK_FILE
from faceverify.system.files import check_output, is_zip_with, replacing
from faceverify_training.networks.architectures import Architecture

FILE, CURVES, REPORT = "checkpoint.npz", "curves.png", "report.html"


@dataclass
class State:
    settings: dict[str, Any]  # must be the same for a run to resume
    earlier_stages: list[dict[str, Any]] = field(default_factory=list)
    step: int = 0
    seconds: float = 0.0
    failed_steps: int = 0  # with a loss that was not finite
    history: list[dict[str, float]] = field(default_factory=list)

    @property
    def stages(self) -> list[dict[str, Any]]:
        """How these weights came about, for the model's card."""
        return [*self.earlier_stages, {**self.settings, "steps": self.step, "seconds": round(self.seconds)}]


def named_weights(network: keras.Model) -> dict[str, keras.Variable]:
    return {f"{layer.name}/{weight.name}": weight for layer in network.layers for weight in layer.weights}


def check_run_output(folder: Path) -> None:
    """Refuse a folder in which a run would replace anything but its own earlier files."""
    for name in (FILE, CURVES, REPORT, CARD, COHORT, NETWORK_FILE):
        check_output(folder / name, "part of a training run", lambda _: _has_checkpoint(folder))


def _has_checkpoint(folder: Path) -> bool:
    return (folder / FILE).is_file() and is_zip_with(folder / FILE, "state.npy")


def save_checkpoint(folder: Path, state: State, arrays: dict[str, Any]) -> None:
    with replacing(folder / FILE) as file:
        np.savez(file, state=json.dumps(asdict(state)), **arrays)


def load_checkpoint(folder: Path) -> tuple[State, dict[str, np.ndarray]]:
    try:
        with np.load(folder / FILE) as file:
            arrays = dict(file)
        state = State(**json.loads(str(arrays.pop("state"))))
        if options := state.settings.get("architecture"):
            options["name"] = Architecture(options["name"]).name  # A run that stored a former name can resume.
        return state, arrays
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise FaceVerifyError(f"{folder}: no readable {FILE}; give the --out folder of a training run") from error
