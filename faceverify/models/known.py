"""`model add`: other people's networks, whose cohort and calibration ship with the package but whose weights do not."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from faceverify.errors import ModelError
from faceverify.models.calibration import Calibration
from faceverify.models.card import COHORT, DETECTOR, SHIPPED, check_model_output
from faceverify.models.cohort import Cohort
from faceverify.models.embedder import CROP_SIDE, Embedder, Preprocessing
from faceverify.models.foreign import picture_session, self_contained
from faceverify.models.model import NETWORK_FILE, another_model, check_same_model, check_same_network, write_model
from faceverify.models.session import Session
from faceverify.system.files import StrPath

KNOWN = SHIPPED / "measured"
AVERAGE_FACES = "average-faces.png"  # side by side, each the mean of many people's aligned faces
_MEASUREMENTS, _OUTPUTS = "measurements.json", "outputs.npy"
# Of a network whose licence allows such use: a cohort whose photos allow it too, and the calibration with that.
_COMMERCIAL, _COMMERCIAL_COHORT = "commercial.json", "commercial-cohort.npy"
_COHORT_CREDIT = "its cohort is made from FairFace (Karkkainen and Joo, 2021; CC BY 4.0)"
_LEAST_AGREEMENT = 0.85  # for each face; int8 and float copies reach 0.97, and unrelated networks about 0


@dataclass(frozen=True)
class Added:
    """`measured_on` names the copy that was calibrated, and `agreement` is the least cosine with its outputs."""

    name: str
    licence: str
    measured_on: str
    agreement: float


def add_model(file: StrPath, out: StrPath, known: Path = KNOWN, *, commercial: StrPath | None = None) -> Added:
    """Make the model folder `out` from an ONNX file of w600k_mbf or SFace, in floats or int8. No photos are needed.

    The network is recognised by its outputs, whatever the file is called. Any other raises `ModelError`.

    `commercial` is a YuNet file, to go with SFace. The folder then holds that detector and a cohort made from
    FairFace, and is used with none of the shipped networks, so that all its weights are licensed for commercial use.
    """
    network = self_contained(file)
    session = picture_session(file, network)
    check_same_network(Path(out), network)
    if commercial:
        _check_yunet(commercial)
        check_model_output(Path(out), DETECTOR)
    folders = sorted(path.parent for path in known.glob(f"*/{_MEASUREMENTS}"))
    for folder in folders:
        fields = json.loads((folder / _MEASUREMENTS).read_bytes())
        preprocessing, calibration = Preprocessing.from_json(fields.pop("preprocessing")), fields.pop("calibration")
        agreement = _agreement(session, preprocessing, np.load(folder / _OUTPUTS), known)
        if agreement >= _LEAST_AGREEMENT:
            if commercial:
                if not (folder / _COMMERCIAL).exists():
                    raise ModelError(f"{file}: {fields['name']} is not licensed for commercial use; give SFace")
                calibration = json.loads((folder / _COMMERCIAL).read_bytes())
                fields["licence"] += f"; {_COHORT_CREDIT}"
            cohort = Cohort.from_bytes((folder / (_COMMERCIAL_COHORT if commercial else COHORT)).read_bytes())
            check_same_model(Path(out), network, preprocessing, cohort)
            if Path(out, NETWORK_FILE).exists() and Path(out, DETECTOR).exists() != bool(commercial):
                raise another_model(Path(out))
            added = Added(**fields, agreement=agreement)
            about = {**asdict(added), "training": []} | ({"detector": commercial} if commercial else {})
            write_model(Path(out), network, preprocessing, Calibration(**calibration), about, cohort)
            return added
    raise ModelError(
        f"{file}: not a network that has been measured ({', '.join(folder.name for folder in folders)}); "
        "fit it to labelled photos with `faceverify calibrate DIR --onnx FILE --out MODEL`"
    )


def write_measurements(
    folder: Path, embedder: Embedder, cohort: Cohort, calibration: Calibration, licence: str, measured_on: str
) -> None:
    """Write what `add_model` needs to know a network, in a folder of its name beside the average faces."""
    fields = {"name": folder.name, "licence": licence, "measured_on": measured_on}
    settings = {"preprocessing": embedder.preprocessing.to_json(), "calibration": asdict(calibration)}
    folder.mkdir(exist_ok=True)
    (folder / _MEASUREMENTS).write_text(json.dumps(fields | settings) + "\n")
    (folder / COHORT).write_bytes(cohort.to_bytes())
    np.save(folder / _OUTPUTS, embedder(_average_faces(folder.parent)).astype(np.float16))


def write_commercial_measurements(folder: Path, cohort: Cohort, calibration: Calibration) -> None:
    """Write a cohort and calibration for commercial use, beside a network's other measurements."""
    (folder / _COMMERCIAL_COHORT).write_bytes(cohort.to_bytes())
    (folder / _COMMERCIAL).write_text(json.dumps(asdict(calibration)) + "\n")


def _check_yunet(file: StrPath) -> None:
    session = Session(file)
    if "kps_8" not in session.output_names or session.takes_bytes:  # Ours has the same outputs, but takes bytes.
        raise ModelError(f"{file}: not YuNet; give an ONNX file of that detector")


def _average_faces(known: Path) -> list[np.ndarray]:
    with Image.open(known / AVERAGE_FACES) as strip:
        return np.hsplit(np.asarray(strip), strip.width // CROP_SIDE)


def _agreement(session: Session, preprocessing: Preprocessing, expected: np.ndarray, known: Path) -> float:
    faces = _average_faces(known)
    sides = zip(session.input_shape[1:], preprocessing(faces[:1]).shape[1:], strict=True)
    if any(side not in (None, given) for side, given in sides):
        return 0.0
    outputs = Embedder(session, preprocessing)(faces)
    return round(float((outputs * expected).sum(axis=1).min()), 4) if outputs.shape == expected.shape else 0.0
