"""A run's history as a picture and as TensorBoard events."""

from pathlib import Path

from PIL import Image, ImageDraw
from tensorboard.summary import Writer

from faceverify.system.files import replacing
from faceverify_training.engine.checkpoint import CURVES

_WIDTH, _HEIGHT, _MARGIN = 640, 180, 56
_TITLES = {
    "rate": "learning rate",
    "loss": "training loss",
    "tar_at_0.01": "validation: true accepts at 1 false accept in 100",
    "tar_at_0.001": "validation: true accepts at 1 false accept in 1,000",
    "top1": "validation: top-1 accuracy",
    "top5": "validation: top-5 accuracy",
}


def write_curves(folder: Path, history: list[dict[str, float]]) -> None:
    """Redraw curves.png, and add the newest entry to the events under logs/."""
    names = [name for name in history[-1] if name not in ("step", "seconds")]
    writer = Writer(str(folder / "logs"))
    for name in names:
        writer.add_scalar(name, history[-1][name], int(history[-1]["step"]))
    writer.close()

    picture = Image.new("RGB", (_WIDTH, _HEIGHT * len(names)), "white")
    draw = ImageDraw.Draw(picture, "RGB")
    for row, name in enumerate(names):
        top, bottom, right = row * _HEIGHT + 28, (row + 1) * _HEIGHT - 20, _WIDTH - 16
        low, high = min(entry[name] for entry in history), max(entry[name] for entry in history)
        points = [
            (
                _MARGIN + (right - _MARGIN) * entry["step"] / history[-1]["step"],
                bottom - (bottom - top) * (entry[name] - low) / (high - low or 1),
            )
            for entry in history
        ]
        draw.rectangle((_MARGIN, top, right, bottom), outline="silver")
        draw.line(points, "royalblue", 2)
        draw.circle(points[-1], 3, "royalblue")
        draw.text((_MARGIN, top - 18), f"{_TITLES.get(name, name)}: {history[-1][name]:.4g}", "black")
        draw.text((_MARGIN - 4, top), f"{high:.3g}", "gray", anchor="ra")
        draw.text((_MARGIN - 4, bottom), f"{low:.3g}", "gray", anchor="rd")
        draw.text((right, bottom + 3), f"step {history[-1]['step']:.0f}", "gray", anchor="ra")
    with replacing(folder / CURVES) as file:
        picture.save(file, "PNG")
