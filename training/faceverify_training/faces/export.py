"""`train export`: a run's network, without its top, as a calibrated int8 model folder."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np
from faceverify.faces.detect import Detector

from faceverify.errors import FaceVerifyError
from faceverify.evaluation.calibrate import LabelledFaces, calibration_of, labelled_faces
from faceverify.models.calibration import DEFAULT_FAR, Calibration
from faceverify.models.embedder import Embedder, unit_length
from faceverify.models.model import write_model
from faceverify.system.workers import Progress, no_progress
from faceverify_training.engine.initial_weights import InitialWeights
from faceverify_training.engine.loop import predict
from faceverify_training.export.quantise import Int8Graph
from faceverify_training.faces.augment import varied_face
from faceverify_training.faces.batches import face_preprocessing
from faceverify_training.faces.pack import NO_PERSON, Pack
from faceverify_training.networks.architectures import build, remove_top

_GOOD_AGREEMENT, _LEAST_AGREEMENT = 0.995, 0.99
_SAMPLE_PIXELS = 256 * 96**2
_MOST_CALIBRATION_PHOTOS = 20_000
_THUMBNAIL_SIDE = 64


@dataclass(frozen=True)
class Exported:
    agreement: float  # the mean cosine between the int8 and the Keras embeddings
    calibration: Calibration


def people_aside(pack: Pack, detector: Detector, progress: Progress = no_progress) -> LabelledFaces:
    """Found again in their photos as a user's would be, since thresholds depend on the detector's alignment."""
    aside = pack.aside & (pack.people != NO_PERSON)
    if not aside.any():
        raise FaceVerifyError(f"{pack.folders[0]}: nobody was set aside to calibrate on; prepare with a larger --aside")
    # Thumbnails among full-size photos would set the thresholds for a quality that users do not bring.
    large = aside & (pack.detections[:, 3] - pack.detections[:, 1] > _THUMBNAIL_SIDE + 6)
    rows = np.flatnonzero(large if large.sum() > aside.sum() / 2 else aside)[:_MOST_CALIBRATION_PHOTOS]
    return labelled_faces([(str(pack.people[row]), str(pack.photos[row])) for row in rows], detector, progress=progress)


def mean_with_mirror(tower: keras.Model, inputs: np.ndarray) -> np.ndarray:
    """What an exported network computes. The mirror image adds about three points of true accepts."""
    return (predict(tower, inputs) + predict(tower, inputs[:, :, ::-1])) / 2


def export(
    run_folder: Path,
    packs: Sequence[Path],
    out: Path,
    detector: Detector,
    *,
    far: float = DEFAULT_FAR,
    headroom: float = 1.0,
    licence: str = "That of the training photos",
    progress: Progress = no_progress,
) -> Exported:
    initial, pack = InitialWeights(run_folder), Pack(packs)
    if (architecture := initial.architecture) is None or initial.stages[-1]["stage"] not in ("classifier", "siamese"):
        raise FaceVerifyError(f"{run_folder}: not a run of a face network; give one of `train classifier` or `siamese`")
    aside = people_aside(pack, detector, progress)
    preprocessing, random = face_preprocessing(architecture.design.size), np.random.default_rng(0)
    count = max(16, _SAMPLE_PIXELS // preprocessing.size**2)
    sample = preprocessing(
        [varied_face(pack[row], random) for row in random.choice(np.flatnonzero(~pack.aside), count)]
    )
    tower = remove_top(build(architecture, classes=2, cosine_top=True))
    initial.restore(tower, lambda _: sample)
    crops = aside.crops_rgb[:: 1 + len(aside.crops_rgb) // count]
    exact = unit_length(mean_with_mirror(tower, preprocessing(crops)))
    for weight_bits in (7, 8):
        graph = Int8Graph(tower, sample, weight_bits, mirrored=True)
        both = graph.reshaped(tower.layers[-1], (2, -1, exact.shape[1]))
        network = graph.serialised({"embeddings": graph.node("ReduceMean", [both], axes=[0], keepdims=0)}, rank=2)
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "model.onnx").write_bytes(network)
            embed = Embedder(Path(scratch, "model.onnx"), preprocessing)
        if (agreement := float(np.mean(np.sum(embed(crops) * exact, axis=1)))) >= _GOOD_AGREEMENT:
            break
    if not agreement >= _LEAST_AGREEMENT:
        raise FaceVerifyError(
            f"{run_folder}: its int8 embeddings agree only to a cosine of {agreement:.3f}, "
            f"not {_LEAST_AGREEMENT}; train it for longer"
        )
    calibration = calibration_of(embed, aside, far, headroom=headroom)
    about = {
        "name": architecture.name,
        "licence": licence,
        "training": initial.stages,
        "int8_agreement": round(agreement, 4),
    }
    write_model(out, network, preprocessing, calibration, about)
    return Exported(round(agreement, 4), calibration)
