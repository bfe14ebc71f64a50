"""`model summary`: a network's layers as a table or a drawing."""

import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import keras
from PIL import ExifTags, Image, ImageDraw, ImageFont

from faceverify.errors import FaceVerifyError
from faceverify.system.files import PUBLIC, check_output, replacing
from faceverify_training.networks.architectures import Architecture, build

_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}
_SOFTWARE = "faceverify model summary"  # in the EXIF data, by which an earlier drawing is told from a photo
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
    multiply_adds: int  # for one pass over one picture
    layers: list[LayerRow]


def summarise(architecture: Architecture, classes: int) -> Summary:
    with keras.StatelessScope(initialize_variables=False):  # Shapes are enough; 138 million values are not needed.
        network = build(architecture, classes)
    keras.utils.clear_session(free_memory=False)  # Or Keras would give them values when it next builds a network.
    return summary_of(network, architecture.name)


def summary_of(network: keras.Model, name: str) -> Summary:
    rows = [
        LayerRow(layer.name, type(layer).__name__, tuple(layer.output.shape[1:]), layer.count_params())
        for layer in network.layers
    ]
    weighted = (layer for layer in network.layers if hasattr(layer, "kernel"))
    multiply_adds = sum(math.prod([*layer.kernel.shape, *layer.output.shape[1:-1]]) for layer in weighted)
    return Summary(name, sum(row.parameters for row in rows), multiply_adds, rows)


def _is_drawing(path: Path) -> bool:
    with suppress(OSError, Image.DecompressionBombError), Image.open(path) as picture:
        return picture.getexif().get(ExifTags.Base.Software) == _SOFTWARE
    return False


def draw(summary: Summary, path: Path) -> None:
    """One bar a layer, wider for more values. Activations and normalisation are left out."""
    check_output(path, "a drawing of a network", _is_drawing)
    if path.suffix.lower() not in _FORMATS:
        raise FaceVerifyError(f"{path}: expected a name that ends in one of {', '.join(_FORMATS)}")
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
    exif = Image.Exif()
    exif[ExifTags.Base.Software] = _SOFTWARE
    with replacing(path, PUBLIC) as file:
        picture.save(file, _FORMATS[path.suffix.lower()], exif=exif)
