"""`train classifier` and `train siamese`: classify people, remove the top, train the rest as twin towers."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from keras import ops

from faceverify.errors import FaceVerifyError
from faceverify_training.engine.checkpoint import State
from faceverify_training.engine.devices import Batch
from faceverify_training.engine.initial_weights import InitialWeights, widen
from faceverify_training.engine.loop import Run, Task, building, train
from faceverify_training.engine.optimizer import Muon
from faceverify_training.faces.batches import BLEND_SHARE, FaceData
from faceverify_training.faces.network import FaceNetwork
from faceverify_training.faces.validation import true_accepts
from faceverify_training.networks.architectures import Architecture, twin_towers
from faceverify_training.networks.layers import Tensor, unit_rows
from faceverify_training.networks.losses import (
    contrastive_loss,
    length_loss,
    margin_softmax,
    teacher_loss,
    triplet_loss,
)

_BATCH = 256
_RATE_FROM_RANDOM = 0.01
_TEACHER_WEIGHT = 60.0
# Each loss, with the weight of the distillation loss that is added to it.
_SIAMESE_LOSSES: dict[str, tuple[Callable[[Tensor, Tensor], Tensor], float]] = {
    "contrastive": (contrastive_loss, 4.0),
    "triplet-semi-hard": (triplet_loss, 1.5),
    "triplet-hard": (partial(triplet_loss, hard=True), 1.5),
}


def train_classifier(
    packs: Sequence[Path],
    run: Run,
    architecture: Architecture | None = None,
    teacher: Path | None = None,
    exclude: Sequence[Path] = (),
    blends: float = BLEND_SHARE,
    faults: float = 0.0,
    lighting: Path | None = None,
) -> State:
    """Train a VGG to tell the packs' people apart, from random weights unless the run starts from a model.

    Without `architecture`, it is that of the model to start from; with both, it is a wider form of the model's.
    """
    initial = InitialWeights(run.start_from)
    architecture = _architecture(architecture, initial)
    data = _face_data(packs, architecture, run, teacher, exclude, blends, faults, lighting)
    with building(run):
        face_network = _started(architecture, initial, data, data.class_count)
        classifier, tower = face_network.classifier, face_network.network
        top = classifier.get_layer("top")
        if data.has_teacher:
            top.kernel.assign(4 * data.class_means.T)
        optimizer = Muon(classifier, 0.004 if run.start_from else _RATE_FROM_RANDOM)

    def loss(batch: Batch) -> Tensor:
        embeddings = tower(batch["faces"], training=True)
        classifying = margin_softmax(top(embeddings), batch["people"], batch["margin"])
        # `classifying` averages over real faces only, so the teacher's loss is scaled up to match.
        return classifying + _TEACHER_WEIGHT / (1 - blends) * _toward_teacher(unit_rows(embeddings), batch)

    size = run.batch or _BATCH
    settings = {"stage": "classifier", "architecture": asdict(architecture), "batch": size, **data.settings}
    validate = partial(true_accepts, face_network, data.pack)
    return train(
        run, Task(classifier, loss, partial(data.shuffled, size=size), optimizer, validate, settings, initial.stages)
    )


def train_siamese(
    packs: Sequence[Path],
    run: Run,
    loss_name: str = "contrastive",
    teacher: Path | None = None,
    exclude: Sequence[Path] = (),
    architecture: Architecture | None = None,
    blends: float = BLEND_SHARE,
    faults: float = 0.0,
    lighting: Path | None = None,
    label_weight: float = 1.0,
) -> State:
    """Train the network of `run.start_from` without its top, or a random one, as both towers of a Siamese network.

    `label_weight` scales what is learnt from people's labels, beside what is learnt from the teacher.
    """
    initial = InitialWeights(run.start_from)
    architecture = _architecture(architecture, initial)
    data = _face_data(packs, architecture, run, teacher, exclude, blends, faults, lighting, label_weight)
    with building(run):
        face_network = _started(architecture, initial, data)
        tower = face_network.network
        siamese = twin_towers(tower)
        optimizer = Muon(tower, 0.001 if run.start_from else _RATE_FROM_RANDOM)

    def loss(batch: Batch) -> Tensor:
        # Alternate faces go to each tower, so both see every person; pairs are then mined across the batch.
        left, right = siamese([batch["faces"][0::2], batch["faces"][1::2]], training=True)
        embeddings = ops.reshape(ops.stack([left, right], axis=1), (-1, left.shape[-1]))
        unit_embeddings = unit_rows(embeddings)
        pairing, teacher_weight = _SIAMESE_LOSSES[loss_name]
        pairs = label_weight * pairing(unit_embeddings, batch["people"])
        lengths = length_loss(embeddings, batch["lengths"]) if "lengths" in batch else 0.0
        return pairs + teacher_weight * (_toward_teacher(unit_embeddings, batch) + lengths)

    size = 2 * ((run.batch or _BATCH) // 2)
    settings = {"stage": "siamese", "loss": loss_name, "architecture": asdict(architecture), "batch": size}
    settings |= {"label_weight": label_weight}
    validate = partial(true_accepts, face_network, data.pack)
    batches = partial(data.grouped, size=size)
    return train(run, Task(tower, loss, batches, optimizer, validate, settings | data.settings, initial.stages))


def _architecture(given: Architecture | None, initial: InitialWeights) -> Architecture:
    return replace(given or initial.architecture or Architecture(), batch_norm=True)


def _started(architecture: Architecture, initial: InitialWeights, data: FaceData, people: int = 2) -> FaceNetwork:
    face_network = FaceNetwork(architecture, people)
    if initial.architecture in (None, architecture):
        initial.restore(face_network.network, data.sample)
    else:
        narrow = FaceNetwork(initial.architecture).network
        initial.restore(narrow, data.sample)
        widen(narrow, face_network.network)
    return face_network


def _face_data(
    packs: Sequence[Path],
    architecture: Architecture,
    run: Run,
    teacher: Path | None,
    exclude: Sequence[Path],
    blends: float,
    faults: float,
    lighting: Path | None,
    label_weight: float = 1.0,
) -> FaceData:
    design = architecture.design
    if not design.dense:
        raise FaceVerifyError(f"{architecture.name} only classifies pictures; choose a VGG for faces")
    size, dimension = design.size, design.dense[-1]
    return FaceData(
        packs, size, dimension, run.seed, run.progress, teacher, exclude, blends, faults, lighting, label_weight
    )


def _toward_teacher(unit_embeddings: Tensor, batch: Batch) -> Tensor:
    return teacher_loss(unit_embeddings, batch["targets"]) if "targets" in batch else 0.0
