"""What a liveness model is made of: one or several networks, each with its crop and its output."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from faceverify.errors import ModelError
from faceverify.models.card import CARD, FORMAT, Card
from faceverify.system.files import PUBLIC, replacing

MINIFASNET_SIDE = 80
MINIFASNET_SCALES = 2.7, 4.0  # of the plain network, and of the one with squeeze-and-excitation


def _require(entry: object, field: str, holds: bool, expected: str) -> None:
    if not holds:
        raise ValueError(f"expected {field} to be {expected}, got {getattr(entry, field)!r}")


@dataclass(frozen=True, kw_only=True)
class Network:
    """One entry of a card's `networks`. The defaults are MiniFASNet's; docs/liveness.md describes each field."""

    file: str
    scale: float
    crop: Literal["square", "surroundings"] = "square"
    size: int | None = None
    bgr: bool = True
    mean: float | list[float] = 0
    deviation: float | list[float] = 1
    output: str | None = None
    live_class: int = 1
    sha256: str | None = None

    def __post_init__(self) -> None:
        _require(self, "file", isinstance(self.file, str), "a file's name")
        _require(self, "scale", isinstance(self.scale, int | float) and self.scale >= 1, "a number from 1 up")
        _require(self, "crop", self.crop in ("square", "surroundings"), '"square" or "surroundings"')
        _require(self, "bgr", isinstance(self.bgr, bool), "true or false")
        _require(self, "live_class", isinstance(self.live_class, int) and self.live_class >= 0, "a whole number")


@dataclass(frozen=True)
class Thresholds:
    """A score of `live` or more is live, one under `not_live` is not, and one between them is undecided.

    MiniFASNet's makers take the likeliest of three classes, which is surely "live" above a half, and surely not below
    a third.
    """

    live: float = 1 / 2
    not_live: float = 1 / 3

    def __post_init__(self) -> None:
        for name in ("live", "not_live"):
            _require(self, name, isinstance(getattr(self, name), int | float), "a number")
        _require(self, "live", 0 < self.not_live <= self.live <= 1, "such that 0 < not_live <= live <= 1")


@dataclass(frozen=True)
class LivenessCard:
    folder: Path
    networks: list[Network]
    thresholds: Thresholds

    def write(self, **about: str) -> None:
        networks = [asdict(network) for network in self.networks]
        fields = {"format": FORMAT, **about, "networks": networks, "thresholds": asdict(self.thresholds)}
        with replacing(self.folder / CARD, PUBLIC) as file:
            file.write(json.dumps(fields, indent=1).encode() + b"\n")


def read_liveness_card(path: Path) -> LivenessCard:
    """A folder's card, or the one that MiniFASNet's ONNX file or a folder of such files implies."""
    if not (path / CARD).exists():
        return _implied_by_files(path)
    try:
        fields = json.loads((path / CARD).read_bytes())
        return _as_written(path, fields) if "networks" in fields else _of_trained_network(Card(path))
    except (ValueError, TypeError, RecursionError) as error:
        raise ModelError(f"{path / CARD}: not a liveness model's card ({error}); mend it") from error


def _as_written(folder: Path, fields: dict[str, Any]) -> LivenessCard:
    if fields.get("format", FORMAT) > FORMAT:
        raise ModelError(f"{folder}: made by a newer faceverify; upgrade to use it")
    if not (networks := [Network(**network) for network in fields["networks"]]):
        raise ValueError("it lists no network")
    return LivenessCard(folder, networks, Thresholds(**fields.get("thresholds", {})))


def _of_trained_network(card: Card) -> LivenessCard:
    """The card of a network that release 0.4 trained. All had one design, so it gives only thresholds."""
    if "thresholds" not in (calibration := card.fields.get("calibration", {})) or "rates" in calibration:
        raise ModelError(f"{card.folder}: holds another kind of model; give a liveness model")
    _ = card.network  # Reading it checks it against the card.
    network = Network(file=card.onnx_path.name, scale=3, crop="surroundings", bgr=False, live_class=0)
    return LivenessCard(card.folder, [network], Thresholds(**calibration["thresholds"]))


def _implied_by_files(path: Path) -> LivenessCard:
    """A card for MiniFASNet's files. Names vary, so the one with squeeze-and-excitation is told by its sigmoid."""
    files = sorted(path.glob("*.onnx")) if path.is_dir() else [path] * path.is_file()
    if not files:
        raise ModelError(f"{path}: holds no liveness model; check the path, or run `faceverify model get minifasnet`")
    networks = [
        Network(file=file.name, scale=MINIFASNET_SCALES[b"Sigmoid" in file.read_bytes()], size=MINIFASNET_SIDE)
        for file in files
    ]
    return LivenessCard(files[0].parent, networks, Thresholds())
