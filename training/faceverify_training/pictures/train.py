"""`train classifier` on a folder of classes."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import keras
from keras import ops

from faceverify_training.engine.checkpoint import State
from faceverify_training.engine.devices import Batch
from faceverify_training.engine.initial_weights import InitialWeights
from faceverify_training.engine.loop import Run, Task, building, flat_then_falling, train
from faceverify_training.engine.optimizer import Muon
from faceverify_training.networks.architectures import Architecture, build
from faceverify_training.networks.layers import Tensor
from faceverify_training.pictures.classifier import PictureClassifier
from faceverify_training.pictures.data import Pictures
from faceverify_training.pictures.transfer import load_applications_weights

_L2 = 5e-4
_PATIENCE = 4  # validations
_FIRST_FOUR = ("block1_conv1", "block2_conv1", "block3_conv1", "block3_conv2")


def falling_on_stalls(run: Run, state: State, spent: float) -> float:
    """Cut the rate to a tenth each time validation accuracy stalls. It reads the history, so it can resume."""
    share, best, waited = 1.0, -1.0, 0
    for accuracy in (entry["top1"] for entry in state.history if "top1" in entry):
        best, waited = (accuracy, 0) if accuracy > best else (best, waited + 1)
        if waited == _PATIENCE:
            share, waited = share / 10, 0
    return share


def train_on_pictures(
    folder: Path,
    run: Run,
    architecture: Architecture,
    paper: bool = False,
    scales: Sequence[int] = (256, 256),
    weights: Path | None = None,
) -> State:
    """Train a classifier on a folder of classes: with Muon and batch normalisation, or as the paper did."""
    initial = InitialWeights(run.start_from)
    if architecture.batch_norm is None:
        architecture = replace(architecture, batch_norm=not (paper or weights))
    data = Pictures(folder, architecture.design.size, scales, run.seed)
    with building(run):
        network = build(architecture, len(data.classes), cosine_top=False)
        if weights:
            load_applications_weights(network, weights)
        if run.start_from:
            initial.restore_some(network, partial(_is_inherited, initial, architecture, data.classes))
        optimizer = (
            keras.optimizers.SGD(0.01, momentum=0.9)
            if paper
            else Muon(network, 0.01 if architecture.batch_norm else 0.001)
        )

    def loss(batch: Batch) -> Tensor:
        logits = network(batch["pictures"], training=True)
        wrongness = ops.mean(ops.sparse_categorical_crossentropy(batch["labels"], logits, from_logits=True))
        kernels = [weight for weight in network.trainable_weights if paper and weight.name == "kernel"]
        return wrongness + _L2 / 2 * sum(ops.sum(ops.square(kernel)) for kernel in kernels)

    def validate() -> dict[str, float]:
        classifier = PictureClassifier(network, data.classes, data.mean_rgb.tolist(), scales)
        return classifier.accuracy(data.validation, "single-scale") if data.validation else {}

    size = run.batch or (256 if paper else 64)
    settings: dict[str, object] = {
        "stage": "pictures",
        "architecture": asdict(architecture),
        "recipe": "paper" if paper else "muon",
    }
    settings |= {"batch": size, "classes": data.classes, "mean_rgb": data.mean_rgb.tolist(), "scales": list(scales)}
    schedule, checks = (falling_on_stalls, 20) if paper else (flat_then_falling, 10)
    return train(
        run,
        Task(
            network,
            loss,
            partial(data.batch, size=size),
            optimizer,
            validate,
            settings,
            initial.stages,
            schedule,
            checks,
        ),
    )


def _is_inherited(initial: InitialWeights, architecture: Architecture, classes: list[str], weight_name: str) -> bool:
    """Whether to copy this weight. A deeper network takes only A's first four convolutions and dense layers.

    The top is copied only if the classes are the same.
    """
    if weight_name.startswith("top"):
        return initial.stages[-1].get("classes") == classes
    same_depth = initial.architecture is not None and initial.architecture.name == architecture.name
    return same_depth or weight_name.startswith((*_FIRST_FOUR, "fc"))
