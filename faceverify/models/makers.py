"""`model get`: a model folder made from its makers' own files, each checked against a pinned checksum."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from faceverify.errors import FaceVerifyError
from faceverify.models.card import CARD
from faceverify.models.installed import COMMERCIAL, MINIFASNET, installed_folder
from faceverify.models.known import add_model
from faceverify.models.liveness_card import MINIFASNET_SCALES, LivenessCard, Network, Thresholds
from faceverify.models.minifasnet import minifasnet_onnx
from faceverify.models.torch_file import read_arrays
from faceverify.system.downloads import PinnedFile
from faceverify.system.files import PUBLIC, StrPath, check_output, replacing
from faceverify.system.workers import Progress, no_progress

_GITHUB = "https://raw.githubusercontent.com"
_MINIVISION = f"{_GITHUB}/minivision-ai/Silent-Face-Anti-Spoofing/b6d5f04ad78778917853b25c778acef6d5626d15"
_YUNET = f"{_GITHUB}/ShiqiYu/libfacedetection.train/0047ac24afb1a50a0c6105001c89d1b5b805dbf1"
_SFACE = "https://huggingface.co/opencv/face_recognition_sface"


@dataclass(frozen=True)
class Installed:
    """`model` is the folder. `measured_on` and `agreement` are as from `add_model`, and None for a liveness model."""

    model: str
    name: str
    licence: str
    measured_on: str | None = None
    agreement: float | None = None


@dataclass(frozen=True)
class Published:
    """`write` makes the model folder from the files' contents, and gives what it measured of them."""

    licence: str
    files: tuple[PinnedFile, ...]
    write: Callable[[list[bytes], Path], tuple[str | None, float | None]]


def get_model(
    name: str, source: StrPath | None = None, out: StrPath | None = None, progress: Progress = no_progress
) -> Installed:
    """Install "minifasnet" or "commercial" in your data folder, or in `out`. Nothing is written unless all is right.

    `source`, or else `FACEVERIFY_MODEL_SOURCE`, is a folder that holds the makers' files, or the web address of one.
    Without either, the files are downloaded from their makers.
    """
    if name not in PUBLISHED:
        raise FaceVerifyError(f"expected the model's name to be {' or '.join(PUBLISHED)}, got {name!r}")
    model, folder = PUBLISHED[name], Path(out) if out else installed_folder(name)
    source = os.fspath(source) if source else os.environ.get("FACEVERIFY_MODEL_SOURCE")
    contents: list[bytes] = []
    total = sum(file.size for file in model.files)
    for file in model.files:
        contents.append(file.content(source, lambda done, _: progress(sum(map(len, contents)) + done, total)))
    progress(total, total)
    return Installed(str(folder), name, model.licence, *model.write(contents, folder))


def _write_minifasnet(contents: list[bytes], folder: Path) -> tuple[None, None]:
    check_output(folder / CARD, "MiniFASNet's card", lambda card: b'"name": "minifasnet"' in card.read_bytes())
    graphs = [minifasnet_onnx(read_arrays(content)) for content in contents]
    networks = [
        Network(file=f"minifasnet-{scale}.onnx", scale=scale, sha256=hashlib.sha256(graph).hexdigest())
        for scale, graph in zip(MINIFASNET_SCALES, graphs, strict=True)
    ]
    folder.mkdir(parents=True, exist_ok=True)
    # The card goes first: without it, a folder that a kill left with one network would pass for a whole model.
    LivenessCard(folder, networks, Thresholds()).write(name=MINIFASNET, licence=PUBLISHED[MINIFASNET].licence)
    for network, graph in zip(networks, graphs, strict=True):
        with replacing(folder / network.file, PUBLIC) as file:
            file.write(graph)
    return None, None


def _write_commercial(contents: list[bytes], folder: Path) -> tuple[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        yunet, sface = files = Path(scratch, "yunet.onnx"), Path(scratch, "sface.onnx")
        for file, content in zip(files, contents, strict=True):
            file.write_bytes(content)
        added = add_model(sface, folder, commercial=yunet)
    return added.measured_on, added.agreement


PUBLISHED = {
    MINIFASNET: Published(
        f"Apache-2.0, from Minivision ({_MINIVISION}/LICENSE)",
        (
            PinnedFile(
                f"{_MINIVISION}/resources/anti_spoof_models",
                1_849_453,
                {"2.7_80x80_MiniFASNetV2.pth": "a5eb02e1843f19b5386b953cc4c9f011c3f985d0ee2bb9819eea9a142099bec0"},
            ),
            PinnedFile(
                f"{_MINIVISION}/resources/anti_spoof_models",
                1_856_130,
                {"4_0_0_80x80_MiniFASNetV1SE.pth": "84ee1d37d96894d5e82de5a57df044ef80a58be2b218b5ed7cdfd875ec2f5990"},
            ),
        ),
        _write_minifasnet,
    ),
    COMMERCIAL: Published(
        f"Apache-2.0, for both SFace ({_SFACE}) and YuNet ({_YUNET}/LICENSE)",
        (
            PinnedFile(
                f"{_YUNET}/onnx",
                322_906,
                {"yunet_n_dynamic.onnx": "104ee26c71d5c270ce79a6b3dced91c91013260d29a6bf18f9296c5b8c4c2b12"},
            ),
            PinnedFile(
                f"{_SFACE}/resolve/main",
                38_696_353,
                {
                    "face_recognition_sface_2021dec.onnx": (
                        "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79"
                    ),
                    "face_recognition_sface_2021dec_int8bq.onnx": (
                        "fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee"
                    ),
                },
            ),
        ),
        _write_commercial,
    ),
}
