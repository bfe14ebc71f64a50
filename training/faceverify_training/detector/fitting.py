"""The steps that training the detector and training the face check share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import keras
import numpy as np

from faceverify.models.card import write_model_folder
from faceverify_training.engine.checkpoint import State
from faceverify_training.engine.devices import Batch
from faceverify_training.engine.initial_weights import InitialWeights
from faceverify_training.engine.loop import Run, Task, building, train
from faceverify_training.engine.optimizer import Muon
from faceverify_training.networks.layers import Tensor

Batches = Callable[[int, int], Batch]
"""Takes a batch's number and size. The network's input is the batch's `pictures`."""

_CALIBRATION_PICTURES = 384


@dataclass(frozen=True)
class Recipe:
    stage: str
    build: Callable[[], keras.Model]
    loss: Callable[[keras.Model, Batch], Tensor]
    as_onnx: Callable[[keras.Model, np.ndarray], bytes]  # takes a sample of inputs
    file: str
    batch: int
    first_rate: float  # from random weights
    further_rate: float

    def fit(self, batches: Batches, data: dict[str, Any], run: Run) -> tuple[keras.Model, State]:
        """Train the network. `data` says what the batches are made from, for the model's card."""
        initial, size = InitialWeights(run.start_from), run.batch or self.batch
        with building(run):
            network = self.build()
            initial.restore(network, partial(_sample, batches))
            optimizer = Muon(network, self.further_rate if run.start_from else self.first_rate)
        settings, loss = {"stage": self.stage, "batch": size, **data}, partial(self.loss, network)
        task = Task(network, loss, lambda number: batches(number, size), optimizer, dict, settings, initial.stages)
        return network, train(run, task)

    def fit_and_export(self, batches: Batches, data: dict[str, Any], run: Run, card: dict[str, Any]) -> State:
        """Train, and write the int8 network with its card to the folder `model` inside `run.out`."""
        network, state = self.fit(batches, data, run)
        exact = self.build()
        exact.set_weights(network.get_weights())
        exported = self.as_onnx(exact, _sample(batches, _CALIBRATION_PICTURES).astype(np.float32))
        write_model_folder(run.out / "model", self.file, exported, {"training": state.stages, **card})
        return state


def _sample(batches: Batches, count: int) -> np.ndarray:
    return batches(0, count)["pictures"]
