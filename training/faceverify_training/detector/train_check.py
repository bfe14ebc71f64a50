"""Training the face check, which ends by exporting it."""

from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np
from keras import layers, ops

from faceverify.faces.check import CHECK_OUTPUT, CHECK_SIDE, Chances
from faceverify.faces.detector import Detector
from faceverify.media.folders import photos_under
from faceverify.system.files import replacing
from faceverify_training.detector.check_batches import UNKNOWN, CheckBatches
from faceverify_training.detector.fitting import Recipe
from faceverify_training.detector.mining import mined
from faceverify_training.detector.network import convolution
from faceverify_training.detector.teachers import open_teacher
from faceverify_training.detector.wider import read_faces
from faceverify_training.engine.checkpoint import State
from faceverify_training.engine.devices import Batch
from faceverify_training.engine.loop import Run
from faceverify_training.export.quantise import Int8Graph
from faceverify_training.faces.lighting import Lighting
from faceverify_training.faces.pack import Pack
from faceverify_training.networks.layers import Tensor, normalised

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
    lighting: Path | None = None,
) -> State:
    """Train, and write the int8 network with its card to the folder `model` inside `run.out`.

    `portraits` and `masks` are packs of bare and of masked faces. `teacher` screens the negatives for people.
    """
    kept = run.out / "mined.npz"
    if not kept.exists():
        pictures = [path for folder in negatives for path in photos_under(folder)]
        crops = mined(read_faces(boxes, scenes), pictures, Detector(), open_teacher(teacher))
        run.out.mkdir(parents=True, exist_ok=True)
        with replacing(kept) as file:
            np.savez(file, **crops)  # type: ignore[arg-type]
    real_masks, shadows = Pack([masks]) if masks else None, Lighting(lighting) if lighting else None
    batches = CheckBatches(Pack(portraits), real_masks, dict(np.load(kept)), run.seed, shadows)

    data = {"screened_by": teacher.name, **batches.counts}
    return CHECK.fit_and_export(batches.batch, data, run, {"licence": licence})


def _loss(network: keras.Model, batch: Batch) -> Tensor:
    logits, labels = network(ops.cast(batch["pictures"], "float32"), training=True), batch["labels"]
    known = ops.cast(ops.not_equal(labels, UNKNOWN), "float32")
    return ops.mean(ops.sum(known * ops.binary_crossentropy(labels * known, logits, from_logits=True), axis=1))


def _as_onnx(network: keras.Model, crops: np.ndarray) -> bytes:
    graph = Int8Graph(network, crops)
    chances = graph.node("Sigmoid", [graph.reshaped(network.get_layer("logits"), (0, -1))])
    return graph.serialised({CHECK_OUTPUT: chances}, rank=2)


CHECK = Recipe("face check", build_check, _loss, _as_onnx, "check.onnx", 128, first_rate=0.015, further_rate=0.008)
