"""Measure the networks that `model add` knows: python -m faceverify_training.recipes.measure_known NAME FILE PACK...

The packs are those of the shipped recipe. The results go into faceverify/models/measured/.
With the name `commercial` the file is SFace's, and an extra pack comes first: FairFace, prepared with YuNet.
"""

import hashlib
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from faceverify.evaluation.calibrate import Embed, LabelledFaces
from faceverify.faces.pipeline import Pipeline
from faceverify.models.embedder import Embedder, Preprocessing
from faceverify.models.foreign import picture_session, self_contained
from faceverify.models.known import AVERAGE_FACES, KNOWN, write_commercial_measurements, write_measurements
from faceverify_training.faces.pack import Pack
from faceverify_training.faces.thresholds import Kinds, fit_thresholds, gather_kinds

NETWORKS = {
    "w600k_mbf": (
        Preprocessing(mean=(127.5,) * 3, deviation=(127.5,) * 3, channels_first=True),
        "Non-commercial research only (InsightFace)",
        "a third party's int8 copy of InsightFace's file, turned back to floats",
    ),
    "sface": (
        Preprocessing(mean=(0.0,) * 3, channels_first=True),
        "Apache-2.0 (OpenCV's model zoo)",
        "face_recognition_sface_2021dec_int8bq.onnx",
    ),
}
FACES_A_KIND = 300  # fewer than for our own network, which is several times as fast
_COMMERCIAL_FACES_A_KIND = 450  # its cohort has fewer kinds
_AVERAGED = ("Aged 0 to 3", "Aged 60 to 120", "Asian adults", "Black adults")


def measure(name: str, file: Path, kinds: Kinds, aside: LabelledFaces, faster: Embed | None = None) -> None:
    """`faster` is the same network in another runtime."""
    preprocessing, licence, copy = NETWORKS[name]
    embedder = Embedder(picture_session(file, self_contained(file)), preprocessing)
    if not (KNOWN / AVERAGE_FACES).exists():
        KNOWN.mkdir(exist_ok=True)
        means = [np.mean(kinds.cohort[kind].crops_rgb[:100], axis=0) for kind in _AVERAGED]
        Image.fromarray(np.hstack(means).round().astype(np.uint8)).save(KNOWN / AVERAGE_FACES)
    cohort, calibration = fit_thresholds(faster or embedder.outputs, kinds, aside)
    assert cohort is not None
    measured_on = f"{copy} (SHA-256 {hashlib.sha256(file.read_bytes()).hexdigest()[:16]})"
    write_measurements(KNOWN / name, embedder, cohort, calibration, licence, measured_on)


def measure_commercial(file: Path, fairface: Pack, kinds: Kinds, aside: LabelledFaces) -> None:
    """The cohort comes from FairFace alone. The thresholds are held to the same `kinds` as any other model's."""
    embedder = Embedder(picture_session(file, self_contained(file)), NETWORKS["sface"][0])
    kinds = replace(kinds, cohort=gather_kinds(fairface, _COMMERCIAL_FACES_A_KIND).cohort)
    cohort, calibration = fit_thresholds(embedder.outputs, kinds, aside)
    assert cohort is not None
    write_commercial_measurements(KNOWN / "sface", cohort, calibration)


if __name__ == "__main__":
    from faceverify_training.faces.export import people_aside

    name, file, *folders = sys.argv[1:]
    pack = Pack(folders[1:] if name == "commercial" else folders)
    faces = gather_kinds(pack, FACES_A_KIND), people_aside(pack, Pipeline())
    if name == "commercial":
        measure_commercial(Path(file), Pack(folders[:1]), *faces)
    else:
        measure(name, Path(file), *faces)
