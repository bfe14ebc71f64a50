"""Training the face check, which ends by exporting it."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import keras
import numpy as np
from keras import layers, ops

from faceverify.faces.check import CHECK_OUTPUT, CHECK_SIDE, Chances
from faceverify.faces.detector import Detector
from faceverify.media.folders import photos_under
from faceverify.models.card import write_model_folder
from faceverify.system.files import replacing
from faceverify_training.detector.check_batches import UNKNOWN, CheckBatches
from faceverify_training.detector.mining import mined
from faceverify_training.detector.network import convolution
from faceverify_training.detector.wider import read_boxes
from faceverify_training.engine.checkpoint import State
from faceverify_training.engine.devices import Batch
from faceverify_training.engine.initial_weights import InitialWeights
from faceverify_training.engine.loop import Run, Task, building, train
from faceverify_training.engine.optimizer import Muon
from faceverify_training.export.quantise import Int8Graph
from faceverify_training.faces.pack import Pack
from faceverify_training.networks.layers import Tensor, normalised

_BATCH = 128
_LAYERS = ((32, 2), (32, 1), (64, 2), (64, 1))  # channels and stride, after the stem


def build_check() -> keras.Model:
    """Takes halved crops, RGB from 0 to 255, and gives the logit of each of `Chances`."""
    crops = keras.Input((CHECK_SIDE, CHECK_SIDE, 3), name="pictures")
    features = layers.Rescaling(1 / 64, -2.0, name="centre")(crops)
    features = convolution(features, "stem", 32, kernel=5, stride=3)
    for position, (channels, stride) in enumerate(_LAYERS, 1):
        features = convolution(features, f"conv{position}", channels, stride=stride)
    features = layers.Dense(64, use_bias=False, name="fc")(layers.Flatten(name="flatten")(features))
    logits = layers.Dense(len(Chances._fields), dtype="float32", name="logits")(normalised(features, "fc"))
    return keras.Model(crops, logits, name="check")


def train_check(
    scenes: Path,
    boxes: Path,
    portraits: Sequence[Path],
    masks: Path | None,
    negatives: Sequence[Path],
    teacher: Path,
    run: Run,
    licence: str,
) -> State:
    """Train, and write the int8 network with its card to the folder `model` inside `run.out`.

    `portraits` and `masks` are packs of bare and of masked faces. `teacher` screens the negatives for people.
    """
    initial, kept = InitialWeights(run.start_from), run.out / "mined.npz"
    if not kept.exists():
        pictures = [path for folder in negatives for path in photos_under(folder)]
        crops = mined(read_boxes(boxes, scenes), pictures, Detector(), Detector(teacher))
        run.out.mkdir(parents=True, exist_ok=True)
        with replacing(kept) as file:
            np.savez(file, allow_pickle=False, **crops)
    batches = CheckBatches(Pack(portraits), Pack([masks]) if masks else None, dict(np.load(kept)), run.seed)

    def sample(count: int) -> np.ndarray:
        return batches.batch(0, count)["crops"]

    with building(run):
        network = build_check()
        initial.restore(network, sample)
        optimizer = Muon(network, 0.008 if run.start_from else 0.015)
    size = run.batch or _BATCH
    settings = {"stage": "face check", "batch": size, "screened_by": teacher.name, **batches.counts}
    task = Task(
        network, partial(_loss, network), partial(batches.batch, size=size), optimizer, dict, settings, initial.stages
    )
    state = train(run, task)

    exact = build_check()
    exact.set_weights(network.get_weights())
    graph = Int8Graph(exact, sample(512).astype(np.float32))
    chances = graph.node("Sigmoid", [graph.reshaped(exact.get_layer("logits"), (0, -1))])
    card = {"training": state.stages, "licence": licence}
    write_model_folder(run.out / "model", "check.onnx", graph.serialised({CHECK_OUTPUT: chances}, rank=2), card)
    return state


def _loss(network: keras.Model, batch: Batch) -> Tensor:
    logits, labels = network(ops.cast(batch["crops"], "float32"), training=True), batch["labels"]
    known = ops.cast(ops.not_equal(labels, UNKNOWN), "float32")
    return ops.mean(ops.sum(known * ops.binary_crossentropy(labels * known, logits, from_logits=True), axis=1))
