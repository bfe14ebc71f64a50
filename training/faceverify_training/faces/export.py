"""`train export`: a run's network, without its top, as a calibrated model folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from faceverify.errors import FaceVerifyError
from faceverify.evaluation.calibrate import LabelledFaces, labelled_faces
from faceverify.faces.pipeline import Pipeline
from faceverify.models.calibration import DEFAULT_FAR, RATES, Calibration, people_needed
from faceverify.models.card import check_model_output
from faceverify.models.embedder import Crops, Embedder
from faceverify.models.model import NETWORK_FILE, write_model
from faceverify.models.session import Session
from faceverify.system.workers import Progress, no_progress
from faceverify_training.engine.initial_weights import InitialWeights
from faceverify_training.export.graph import FloatGraph, Graph
from faceverify_training.export.quantise import Int8Graph
from faceverify_training.faces.augment import degraded
from faceverify_training.faces.network import FaceNetwork
from faceverify_training.faces.pack import Pack
from faceverify_training.faces.thresholds import fit_thresholds

LICENCE = "That of the training photos"
LOOSEST_FAR = RATES[1]  # a calibration holds every rate that its people support, and at least this one
_LEAST_AGREEMENT = 0.99
_SAMPLE_PIXELS = 256 * 96**2
_THUMBNAIL_SIDE = 64


@dataclass(frozen=True)
class Exported:
    precision: str  # int8 or float32
    agreement: float  # the mean cosine between the int8 and the Keras embeddings
    calibration: Calibration

    @property
    def notes(self) -> list[str]:
        shortfall = f"In int8 its embeddings agreed only to a cosine of {self.agreement}, not {_LEAST_AGREEMENT}"
        return [] if self.precision == "int8" else [f"{shortfall}, so the model is in floats: larger and slower."]


def people_aside(
    pack: Pack, pipeline: Pipeline, progress: Progress = no_progress, most_photos: int = 20_000
) -> LabelledFaces:
    """The faces of the people set aside, detected again, since thresholds depend on the detector's alignment."""
    rows = pack.labelled_aside
    _require_enough(pack, pack.people[rows])
    # Thumbnails among full-size photos would set the thresholds for a quality that users do not bring.
    large = pack.detections[rows, 3] - pack.detections[rows, 1] > _THUMBNAIL_SIDE + 6
    rows = rows[large] if large.mean() > 0.5 else rows
    if len(rows) > most_photos:
        rows = np.sort(np.random.default_rng(0).choice(rows, most_photos, replace=False))
    if not any(Path(photo).exists() for photo in pack.photos[rows]):
        raise FaceVerifyError(f"{pack.photos[rows[0]]}: the pack's photos are gone; prepare it where they are now")
    aside = labelled_faces([(str(pack.people[row]), str(pack.photos[row])) for row in rows], pipeline, progress)
    _require_enough(pack, aside.people)
    return aside


def _require_enough(pack: Pack, people: np.ndarray) -> None:
    count = len(set(people))
    if len(people) == count or count < people_needed(LOOSEST_FAR, len(people) / count):
        raise FaceVerifyError(
            f"{pack.folders[0]}: too little data to calibrate on, with {count} people set aside; "
            "prepare about 20 people or more with several photos each, and an --aside above 0"
        )


def export(
    run_folder: Path,
    packs: Sequence[Path],
    out: Path,
    pipeline: Pipeline,
    *,
    far: float = DEFAULT_FAR,
    headroom: float = 1.0,
    licence: str = LICENCE,
    aside: LabelledFaces | None = None,
    progress: Progress = no_progress,
) -> Exported:
    """Write a run's network as a calibrated model folder. Pass `aside` if `people_aside` has been called already."""
    check_model_output(out, NETWORK_FILE)
    initial, pack = InitialWeights(run_folder), Pack(packs)
    trained = FaceNetwork.restored(initial)
    aside = aside or people_aside(pack, pipeline, progress)
    sample = quantising_sample(trained, pack)
    crops = aside.crops_rgb[:: 1 + len(aside.crops_rgb) // len(sample)]
    network, precision, agreement = _smallest_faithful_form(trained, sample, crops)
    embed = Embedder(Session(out / NETWORK_FILE, network), trained.preprocessing)
    cohort, calibration = fit_thresholds(embed.outputs, pack, aside, far, headroom)
    about: dict[str, object] = {"name": trained.architecture.name, "licence": licence, "training": initial.stages}
    about |= {"precision": precision, "int8_agreement": agreement}
    write_model(out, network, trained.preprocessing, calibration, about, cohort)
    return Exported(precision, agreement, calibration)


def quantising_sample(trained: FaceNetwork, pack: Pack) -> np.ndarray:
    """Network inputs in good light and bad, on which to measure the range of each layer's output."""
    random, count = np.random.default_rng(0), max(16, _SAMPLE_PIXELS // max(96, trained.preprocessing.size) ** 2)
    return trained.preprocessing([degraded(pack[row], random) for row in random.integers(len(pack), size=count)])


def as_onnx(trained: FaceNetwork, graph: Graph) -> bytes:
    """The network as an ONNX file. With a mirror pass, its output is the mean of the two passes."""
    last, mirrored = trained.network.layers[-1], trained.architecture.design.mirror_pass
    output = graph.reshaped(last, (2,) * mirrored + (-1, last.output.shape[-1]))
    output = graph.node("ReduceMean", [output], axes=[0], keepdims=0) if mirrored else output
    return graph.serialised({"embeddings": output}, rank=2)


def _smallest_faithful_form(trained: FaceNetwork, sample: np.ndarray, crops_rgb: Crops) -> tuple[bytes, str, float]:
    exact, mirrored = trained.embed(crops_rgb), trained.architecture.design.mirror_pass
    network = as_onnx(trained, Int8Graph(trained.network, sample, mirrored))
    rounded = Embedder(Session(NETWORK_FILE, network), trained.preprocessing)(crops_rgb)
    agreement = round(float(np.mean(np.sum(rounded * exact, axis=1))), 4)
    if agreement >= _LEAST_AGREEMENT:
        return network, "int8", agreement
    return as_onnx(trained, FloatGraph(trained.network, mirrored)), "float32", agreement
