"""`model summary`: a network's layers as a table or a drawing."""

import math
from dataclasses import dataclass
from pathlib import Path

import keras
from PIL import Image, ImageDraw, ImageFont

from faceverify.errors import FaceVerifyError
from faceverify.system.files import has_photo_suffix, replacing
from faceverify_training.networks.architectures import Architecture, build

_ROW, _WIDTH = 30, 760
_COLOURS = {"Conv2D": "#bcd9f5", "MaxPooling2D": "#f7d3ad", "Dense": "#c5e8c0", "CosineDense": "#c5e8c0"}


@dataclass(frozen=True)
class LayerRow:
    name: str
    kind: str
    shape: tuple[int, ...]
    parameters: int


@dataclass(frozen=True)
class Summary:
    name: str
    parameters: int
    layers: list[LayerRow]


def summarise(architecture: Architecture, classes: int) -> Summary:
    with keras.StatelessScope(initialize_variables=False):  # Shapes are enough; 138 million values are not needed.
        network = build(architecture, classes)
    rows = [
        LayerRow(layer.name, type(layer).__name__, tuple(layer.output.shape[1:]), layer.count_params())
        for layer in network.layers
    ]
    return Summary(architecture.name, sum(row.parameters for row in rows), rows)


def draw(summary: Summary, path: Path) -> None:
    """One bar a layer, wider for more values. Activations and normalisation are left out."""
    if not has_photo_suffix(path.name):
        raise FaceVerifyError(f"{path}: expected a picture's name, such as network.png")
    rows = [row for row in summary.layers if row.kind not in ("ReLU", "BatchNormalization")]
    picture = Image.new("RGB", (_WIDTH, _ROW * (len(rows) + 2)), "white")
    pen, font, middle = ImageDraw.Draw(picture), ImageFont.load_default(14), _WIDTH // 2
    pen.text((middle, _ROW * 0.7), f"{summary.name}: {summary.parameters:,} parameters", "black", font, "mm")
    pen.line((middle, 2 * _ROW, middle, _ROW * (len(rows) + 1)), "gray")
    for position, row in enumerate(rows, 2):
        y, half = _ROW * position, 20 + 9 * math.log2(math.prod(row.shape))
        pen.rounded_rectangle(
            (middle - half, y - 12, middle + half, y + 12), 5, _COLOURS.get(row.kind, "#e6e6e6"), "gray"
        )
        pen.text((middle, y), " x ".join(map(str, row.shape)), "black", font, "mm")
        pen.text((12, y), row.name, "black", font, "lm")
        pen.text((_WIDTH - 12, y), f"{row.parameters:,}" if row.parameters else "", "black", font, "rm")
    with replacing(path, 0o644) as scratch:
        picture.save(scratch)
