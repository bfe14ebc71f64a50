"""`train detector`, which ends by exporting what it trained."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

import keras
import numpy as np
from keras import ops

from faceverify.faces.detector import STRIDES, Detector, DetectorSettings
from faceverify.models.card import write_model_folder
from faceverify_training.detector import targets
from faceverify_training.detector.network import HEADS, build_detector
from faceverify_training.detector.tiles import Tiles
from faceverify_training.detector.wider import read_boxes
from faceverify_training.engine.checkpoint import State
from faceverify_training.engine.devices import Batch
from faceverify_training.engine.initial_weights import InitialWeights
from faceverify_training.engine.loop import Run, Task, building, train
from faceverify_training.engine.optimizer import Muon
from faceverify_training.export.quantise import Int8Graph
from faceverify_training.faces.pack import Pack
from faceverify_training.networks.layers import Tensor

_BATCH = 64
_BOX_WEIGHT, _LANDMARK_WEIGHT = 1.0, 2.0


def train_detector(
    scenes: Path,
    boxes: Path,
    portraits: Sequence[Path],
    negatives: Sequence[Path],
    teacher: Path,
    run: Run,
    licence: str,
) -> State:
    """Train, and write the int8 detector with its card to the folder `model` inside `run.out`."""
    initial = InitialWeights(run.start_from)
    tiles = Tiles(read_boxes(boxes, scenes), Pack(portraits), negatives, Detector(teacher), run.seed)

    def sample(count: int) -> np.ndarray:
        return np.concatenate([tiles.batch(number, 32)["tiles"] for number in range(count // 32)])

    with building(run):
        network = build_detector()
        initial.restore(network, sample)
        optimizer = Muon(network, 0.005 if run.start_from else 0.012)
    size = run.batch or _BATCH
    settings = {"stage": "detector", "batch": size, "landmarks_from": teacher.name, **tiles.counts}
    task = Task(
        network, partial(_loss, network), partial(tiles.batch, size=size), optimizer, dict, settings, initial.stages
    )
    state = train(run, task)

    exact = build_detector()
    exact.set_weights(network.get_weights())
    card = {"settings": asdict(DetectorSettings()), "training": state.stages, "licence": licence}
    write_model_folder(run.out / "model", "detector.onnx", _as_onnx(exact, sample(256)), card)
    return state


def _loss(network: keras.Model, batch: Batch) -> Tensor:
    maps, wanted = network(ops.cast(batch["tiles"], "float32"), training=True), batch["targets"]
    levels = [ops.concatenate([maps[f"{head}_{stride}"] for head in HEADS], axis=-1) for stride in STRIDES]
    cells = ops.concatenate([ops.reshape(level, (ops.shape(level)[0], -1, 15)) for level in levels], axis=1)
    is_face = wanted[..., targets.IS_FACE]
    scoring = ops.binary_crossentropy(is_face, cells[..., 0], from_logits=True) * wanted[..., targets.SCORE_WEIGHT]
    errors = ops.abs(cells[..., targets.OFFSETS] - wanted[..., targets.OFFSETS])
    boxing = (
        _BOX_WEIGHT
        * ops.sum(errors[..., :4] * np.array([1, 1, 2, 2], np.float32), axis=-1)
        * wanted[..., targets.BOX_WEIGHT]
    )
    marking = _LANDMARK_WEIGHT * ops.sum(errors[..., 4:], axis=-1) * wanted[..., targets.LANDMARK_WEIGHT]
    return ops.sum(scoring + boxing + marking) / ops.maximum(ops.sum(is_face), 1.0)


def _as_onnx(network: keras.Model, tiles: np.ndarray) -> bytes:
    graph, outputs = Int8Graph(network, tiles.astype(np.float32)), {}
    for stride in STRIDES:
        for head, channels in HEADS.items():
            name = f"{head}_{stride}"
            outputs[name] = graph.reshaped(network.get_layer(name), (0, -1, channels))
        # YuNet's score is the root of the product of two outputs; ours has one, given twice.
        outputs[f"obj_{stride}"] = outputs[f"cls_{stride}"] = graph.node("Sigmoid", [outputs[f"cls_{stride}"]])
    return graph.serialised(outputs, rank=3)
