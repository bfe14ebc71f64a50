"""`model summary`, and `classify` for networks trained on pictures."""

from pathlib import Path
from typing import Any

import click

from faceverify.cli import options
from faceverify.cli.output import FAILED, emit, progress_bar, say
from faceverify.cli.runs import load_keras, shape_options
from faceverify.errors import PhotoError

_method = click.option(
    "--method",
    type=click.Choice(["single-scale", "multi-scale", "multi-crop", "dense", "multi-crop-dense"]),
    default="single-scale",
    show_default=True,
    help="How a picture is shown to the network.",
)


@click.group(cls=options.Group)
def model() -> None:
    """Describe a network, or score a picture classifier."""


@model.command()
@click.argument("name")
@shape_options
@click.option("--classes", type=click.IntRange(1), default=1000, show_default=True)
@click.option("--plot", type=click.Path(dir_okay=False, path_type=Path), help="Draw the network to this picture file.")
@options.json_only
def summary(name: str, classes: int, plot: Path | None, as_json: bool, **form: Any) -> None:
    """List the layers of vgg11, vgg11-lrn, vgg13, vgg16-c, vgg16, vgg19, nin or vgg16-face."""
    load_keras()
    from faceverify_training.networks.architectures import Architecture
    from faceverify_training.networks.summary import draw, summarise

    result = summarise(Architecture(name, **form), classes)
    if plot:
        draw(result, plot)
    for layer in () if as_json else result.layers:
        say(f"{layer.name:<20}{layer.kind:<28}{'x'.join(map(str, layer.shape)):<14}{layer.parameters:>12,}")
    emit(result, as_json, f"{name}: {result.parameters:,} parameters")


@model.command()
@click.argument("run", type=options.FOLDER)
@click.argument("folder", type=options.FOLDER, metavar="DIR")
@_method
@options.json_only
def score(run: Path, folder: Path, method: str, as_json: bool) -> None:
    """Measure a picture classifier's top-1 and top-5 accuracy on a folder of classes."""
    load_keras()
    from faceverify_training.pictures.classifier import PictureClassifier

    with progress_bar("Scoring") as progress:
        result = PictureClassifier.load(run).score(folder, method, progress)
    emit(result, as_json, "top-1 {top1:.1%}, top-5 {top5:.1%}".format(**result))


@click.command(cls=options.Command)
@click.argument("run", type=options.FOLDER)
@click.argument("pictures", nargs=-1, required=True, metavar="PICTURE...")
@_method
@options.json_only
def classify(run: Path, pictures: tuple[str, ...], method: str, as_json: bool) -> int:
    """Label pictures with a network that `train classifier` trained on a folder of classes."""
    load_keras()
    from faceverify_training.pictures.classifier import PictureClassifier

    classifier, read = PictureClassifier.load(run), 0
    for picture in pictures:
        try:
            labels, reason = classifier.labels(picture, method), None
        except PhotoError as error:
            labels, reason = {}, error.reason
        text = reason or ", ".join(f"{label} {chance:.0%}" for label, chance in labels.items())
        emit({"photo": picture, "labels": labels, "reason": reason}, as_json, f"{picture}: {text}")
        read += reason is None
    return 0 if read else FAILED


COMMANDS = [model, classify]
