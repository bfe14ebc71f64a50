"""`model get`, `model add` and `model summary`, and `classify` for networks trained on pictures."""

from pathlib import Path
from typing import Any

import click

from faceverify.cli import options
from faceverify.cli.options import Settings
from faceverify.cli.output import FAILED, emit, progress_bar, say
from faceverify.cli.runs import load_keras, shape_options, with_shape
from faceverify.errors import PhotoError
from faceverify.models import installed

_method = click.option(
    "--method",
    type=click.Choice(["single-scale", "multi-scale", "multi-crop", "dense", "multi-crop-dense"]),
    default="single-scale",
    show_default=True,
    help="How a picture is shown to the network.",
)


@click.group(cls=options.Group)
def model() -> None:
    """Get or add another network, describe one, or score a picture classifier."""


@model.command()
@click.argument("name", type=click.Choice(installed.NAMES), metavar="NAME")
@click.option(
    "--from",
    "source",
    metavar="DIR",
    help="Take the makers' files from this folder, or from this web address.  [default: $FACEVERIFY_MODEL_SOURCE]",
)
@click.option(
    "--out", type=options.NEW_FOLDER, metavar="DIR", help="The folder to write.  [default: in your data folder]"
)
@options.json_only
def get(settings: Settings, name: str, source: str | None, out: Path | None) -> None:
    """Download a model from its makers, check it and install it.

    NAME is minifasnet, for liveness, or commercial: SFace with YuNet, whose licences allow commercial use.
    """
    from faceverify.models.makers import get_model

    with progress_bar(f"Getting {name}", unit="") as progress:
        got = get_model(name, source, out, progress)
    emit(got, settings.as_json, f"installed {name} in {got.model}")
    if not settings.as_json:
        say(f"  licence: {got.licence}")


@model.command()
@click.argument("file", type=options.FILE)
@click.option("--out", required=True, metavar="DIR", help="The model folder to write; use it with --model.")
@click.option("--commercial", type=options.FILE, metavar="YUNET", help="With SFace: use no weights but its and these.")
@options.json_only
def add(settings: Settings, file: Path, out: str, commercial: Path | None) -> None:
    """Make a model folder from an ONNX file of w600k_mbf or SFace, with no photos needed."""
    from faceverify.models.known import add_model

    added = add_model(file, out, commercial=commercial)
    emit({"model": out, **vars(added)}, settings.as_json, f"wrote {out}: {added.name}")
    if not settings.as_json:
        say(f"  licence: {added.licence}")
        say(f"  thresholds measured on {added.measured_on}; your file agrees with it to {added.agreement:.3f}")


@model.command()
@click.argument("name", metavar="NAME | RUN")
@shape_options
@click.option("--classes", type=click.IntRange(1), default=1000, show_default=True)
@click.option("--plot", type=click.Path(dir_okay=False, path_type=Path), help="Draw the network to this picture file.")
@options.json_only
def summary(settings: Settings, name: str, classes: int, plot: Path | None, **shape: Any) -> None:
    """List the layers in a run, a model folder or the shipped `vgg16-face`, or those of a named network.

    The names are vgg11, vgg11-lrn, vgg13, vgg16-c, vgg16, vgg19, nin, vgg16-face-narrow and vgg16-face-wide.
    """
    load_keras()
    from faceverify.models.card import model_folder
    from faceverify_training.networks.architectures import DESIGNS, Architecture
    from faceverify_training.networks.summary import draw, summarise, summary_of
    from faceverify_training.trained import load_trained

    if name in DESIGNS or not model_folder(name).is_dir():
        result = summarise(with_shape(Architecture(name), shape), classes)
    elif any(value is not None for value in shape.values()):
        raise click.UsageError("a trained network has its own shape; leave out --width, --size and --batch-norm.")
    else:
        result = summary_of(load_trained(name).network, name)
    if plot:
        draw(result, plot)
    for layer in () if settings.as_json else result.layers:
        say(f"{layer.name:<20}{layer.kind:<28}{'x'.join(map(str, layer.shape)):<14}{layer.parameters:>12,}")
    emit(result, settings.as_json, f"{name}: {result.parameters:,} parameters, {result.multiply_adds:,} multiply-adds")


@model.command()
@click.argument("run", type=options.FOLDER)
@click.argument("folder", type=options.FOLDER, metavar="DIR")
@_method
@options.json_only
def score(settings: Settings, run: Path, folder: Path, method: str) -> None:
    """Measure a picture classifier's top-1 and top-5 accuracy on a folder of classes."""
    load_keras()
    from faceverify_training.pictures.classifier import PictureClassifier

    with progress_bar("Scoring") as progress:
        result = PictureClassifier.load(run).score(folder, method, progress)
    emit(result, settings.as_json, "top-1 {top1:.1%}, top-5 {top5:.1%}".format(**result))


@click.command(cls=options.Command)
@click.argument("run", type=options.FOLDER)
@click.argument("pictures", nargs=-1, required=True, metavar="PICTURE...")
@_method
@options.json_only
def classify(settings: Settings, run: Path, pictures: tuple[str, ...], method: str) -> int:
    """Label pictures with a network that `train classifier` trained on a folder of classes."""
    load_keras()
    from faceverify_training.pictures.classifier import PictureClassifier

    classifier, read = PictureClassifier.load(run), 0
    for picture in pictures:
        try:
            labels, reason, code = classifier.labels(picture, method), None, None
        except PhotoError as error:
            labels, reason, code = {}, error.reason, error.code
        text = reason or ", ".join(f"{label} {chance:.0%}" for label, chance in labels.items())
        emit(
            {"photo": picture, "labels": labels, "reason": reason, "code": code}, settings.as_json, f"{picture}: {text}"
        )
        read += reason is None
    return 0 if read else FAILED


COMMANDS = [model, classify]
