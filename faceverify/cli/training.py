"""`train`."""

from __future__ import annotations

import functools
import os
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from faceverify.cli import options
from faceverify.cli.evaluation import emit_calibration
from faceverify.cli.options import FILE, FOLDER, NEW_FOLDER, Command
from faceverify.cli.output import emit, progress_bar, say
from faceverify.extras import require_extra

if TYPE_CHECKING:
    from faceverify_training.loop import Run

_POSITIVE = click.FloatRange(0, min_open=True)
_out = click.option("--out", required=True, type=NEW_FOLDER, help="Where to write. The same command resumes from here.")
_seed = click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
_packs = click.argument("packs", nargs=-1, required=True, type=FOLDER, metavar="PACK...")
_licence = click.option("--licence", default="That of the training photos", help="The weights' terms, for the card.")
_teaching = options.together(
    click.option(
        "--teacher",
        type=click.Path(exists=True, path_type=Path),
        help="Also learn this ONNX file's embeddings.",
    ),
    click.option(
        "--exclude",
        type=FOLDER,
        multiple=True,
        metavar="PACK",
        help="Leave out whom the teacher finds in PACK.",
    ),
)
shape = options.together(
    click.option("--width", type=_POSITIVE, default=1.0, help="Multiplies every layer's channels."),
    click.option("--size", type=int, metavar="PIXELS", help="The side of the input."),
    click.option("--batch-norm/--no-batch-norm", default=None, help="Face training always has it."),
)


def load_keras() -> None:
    """Start Keras with standard error shut: TensorFlow's C++ prints notices there that no setting turns off."""
    require_extra("train")
    kept, sink = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(sink, 2)
    try:
        from faceverify_training.devices import devices

        devices()
    finally:
        os.dup2(kept, 2)
        os.close(kept)
        os.close(sink)


def _trains(command: Command) -> Command:
    """Gives a command the options of a training run, gathered into `run`."""

    @functools.wraps(command)
    def call(as_json: bool, **values: Any) -> Any:
        load_keras()
        from faceverify_training.loop import Run

        def report(entry: dict[str, float]) -> None:
            emit(entry, as_json, "  ".join(f"{name} {value:.6g}" for name, value in entry.items()))
            print(end="", flush=True)

        start = values["start_from"]
        values["start_from"] = start and _model_folder(start)
        settings = {field.name: values.pop(field.name) for field in fields(Run) if field.name in values}
        with progress_bar("Training", unit="") as progress:
            return command(run=Run(**settings, progress=progress, report=report), **values)

    return options.together(
        _out,
        click.option(
            "--minutes",
            type=_POSITIVE,
            default=60.0,
            show_default=True,
            help="The time budget, over all resumptions.",
        ),
        click.option("--steps", type=click.IntRange(1), help="Stop after this many steps, if that comes first."),
        _seed,
        click.option(
            "--start-from",
            metavar="MODEL",
            help="A run or model folder; `vgg16-face` and `detector` are shipped.",
        ),
        click.option("--batch", type=click.IntRange(2), help="Pictures a step, on each device."),
        click.option("--rate", type=_POSITIVE, help="The peak learning rate."),
        click.option(
            "--decay",
            type=click.FloatRange(0, 1),
            default=0.7,
            show_default=True,
            help="The share of the run over which the rate falls.",
        ),
        click.option(
            "--freeze",
            multiple=True,
            metavar="BLOCK",
            help="Keep these weights fixed, such as block1 or fc6.",
        ),
        options.as_json,
    )(call)


def _model_folder(name: str) -> Path:
    shipped = Path(__file__).parent.parent / "models" / name
    return shipped if name in ("vgg16-face", "detector") and not Path(name).exists() else Path(name)


class _Train(click.Group):
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        return super().resolve_command(ctx, args if args[0] in self.commands else ["all", *args])


@click.group(cls=_Train)
def train() -> None:
    """Train models, stage by stage. `train DIR` is short for `train all DIR`."""


@train.command("all")
@click.argument("folder", type=FOLDER, metavar="DIR")
@click.option(
    "--out", type=NEW_FOLDER, default="faceverify-model", show_default=True, help="The model folder to write."
)
@click.option("--from-scratch", is_flag=True, help="Start from random weights instead of --model.")
@click.option("--minutes", type=_POSITIVE, default=20.0, show_default=True, help="The time budget for training.")
@_seed
@options.common
def whole_way(
    folder: Path,
    out: Path,
    from_scratch: bool,
    minutes: float,
    seed: int,
    as_json: bool,
    model: str | None,
    detector: str | None,
) -> None:
    """Go from one subfolder a person to a calibrated model and a report."""
    load_keras()
    from faceverify.faces.pipeline import Pipeline
    from faceverify_training.loop import Run
    from faceverify_training.whole_way import train_on_folder

    with progress_bar("Training", unit="") as progress:
        result = train_on_folder(
            folder, Run(out, minutes, seed=seed, progress=progress), Pipeline(model, detector), from_scratch
        )
    emit(result, as_json)
    for sentence in () if as_json else (*result.findings, f"The model is in {out}, with report.html."):
        say(sentence)


@train.command()
@click.argument("folder", type=FOLDER, metavar="DIR")
@_out
@click.option(
    "--aside",
    type=click.FloatRange(0, 1),
    default=0.05,
    show_default=True,
    help="The share of people kept for calibration.",
)
@click.option(
    "--unlabelled",
    is_flag=True,
    help="Take every face and no names; such faces serve a teacher and the detector.",
)
@click.option("--minutes", type=_POSITIVE, help="Stop after this long; the same command continues.")
@_seed
@options.common
def prepare(
    folder: Path,
    out: Path,
    aside: float,
    unlabelled: bool,
    minutes: float | None,
    seed: int,
    as_json: bool,
    detector: str | None,
    workers: int | None,
) -> None:
    """Detect, align and pack the faces in a folder with one subfolder a person."""
    from faceverify.faces.pipeline import load_detector
    from faceverify_training.prepare import prepare

    with progress_bar("Preparing") as progress:
        packed = prepare(
            folder,
            out,
            load_detector(detector),
            labelled=not unlabelled,
            aside=aside,
            seed=seed,
            minutes=minutes,
            workers=workers,
            progress=progress,
        )
    text = "{faces} faces of {people} people from {photos} photos; {faces_aside} faces set aside"
    emit(packed, as_json, text.format(**vars(packed)))


@train.command()
@click.argument("sources", nargs=-1, required=True, type=FOLDER, metavar="PACK... | DIR")
@click.option("--architecture", "name", metavar="NAME", help="[default: vgg16-face for packs, vgg16 for pictures]")
@shape
@_teaching
@click.option(
    "--recipe",
    type=click.Choice(["muon", "paper"]),
    default="muon",
    show_default=True,
    help="How to train on pictures.",
)
@click.option(
    "--scale",
    type=click.IntRange(224),
    nargs=2,
    default=(256, 256),
    show_default=True,
    help="Pictures' shorter side is drawn from this range, for a 224-pixel crop.",
)
@click.option("--weights", type=FILE, help="Start from a Keras Applications file for vgg16 or vgg19.")
@_trains
def classifier(
    run: Run,
    sources: tuple[Path, ...],
    name: str | None,
    teacher: Path | None,
    exclude: tuple[Path, ...],
    recipe: str,
    scale: tuple[int, int],
    weights: Path | None,
    **form: Any,
) -> None:
    """Train a network to classify the people in packs, or the pictures in a folder of classes."""
    from faceverify_training.architectures import FACE_NETWORK, Architecture
    from faceverify_training.face_stages import train_classifier
    from faceverify_training.pack import is_pack
    from faceverify_training.pictures.train import train_on_pictures

    if len(sources) > 1 or is_pack(sources[0]):
        if recipe == "paper" or weights:
            raise click.UsageError("--recipe paper and --weights take a folder of pictures, not a pack.")
        train_classifier(sources, run, Architecture(name or FACE_NETWORK, **form), teacher, exclude)
    elif teacher or exclude:
        raise click.UsageError("--teacher takes a pack; make one with `faceverify train prepare`.")
    else:
        architecture = Architecture(name or "vgg16", **form) if name or not run.start_from else None
        train_on_pictures(sources[0], run, architecture, recipe == "paper", scale, weights)


@train.command()
@_packs
@click.option("--loss", type=click.Choice(["contrastive", "triplet"]), default="contrastive", show_default=True)
@click.option(
    "--mining",
    type=click.Choice(["semi-hard", "hard"]),
    default="semi-hard",
    show_default=True,
    help="For triplets.",
)
@_teaching
@_trains
def siamese(
    run: Run, packs: tuple[Path, ...], loss: str, mining: str, teacher: Path | None, exclude: tuple[Path, ...]
) -> None:
    """Remove the top of --start-from, and train the rest as twin towers."""
    from faceverify_training.face_stages import train_siamese

    train_siamese(packs, run, f"{loss}-{mining}" if loss == "triplet" else loss, teacher, exclude)


@train.command()
@click.argument("run_folder", type=FOLDER, metavar="RUN")
@_packs
@click.option("--out", required=True, type=NEW_FOLDER, help="The model folder to write.")
@click.option("--far", type=float, default=1e-3, show_default=True, help="The lowest false-accept rate that you need.")
@click.option(
    "--headroom",
    type=click.FloatRange(1),
    default=1.0,
    help="Set thresholds for rates this many times lower than stated.",
)
@_licence
@options.common
def export(
    run_folder: Path,
    packs: tuple[Path, ...],
    out: Path,
    far: float,
    headroom: float,
    licence: str,
    as_json: bool,
    detector: str | None,
) -> None:
    """Write a run's network as an int8 model, calibrated on the packs' people set aside."""
    load_keras()
    from faceverify.faces.pipeline import load_detector
    from faceverify_training.export import export

    with progress_bar("Calibrating") as progress:
        result = export(
            run_folder,
            packs,
            out,
            load_detector(detector),
            far=far,
            headroom=headroom,
            licence=licence,
            progress=progress,
        )
    emit_calibration(result.calibration, out, as_json, agreement=result.agreement)


@train.command("detector")
@click.option("--scenes", required=True, type=FOLDER, help="Photos with labelled boxes, such as WIDER FACE's images.")
@click.option("--boxes", required=True, type=FILE, help="Their boxes, in WIDER FACE's list format.")
@click.option(
    "--portraits",
    required=True,
    multiple=True,
    type=FOLDER,
    metavar="PACK",
    help="Portraits to paste and cut.",
)
@click.option("--negatives", required=True, multiple=True, type=FOLDER, help="Pictures without people.")
@click.option("--teacher", required=True, type=FILE, help="A detector to take landmarks from.")
@_licence
@_trains
def train_detector(run: Run, **data: Any) -> None:
    """Train a face detector, and export it to the folder `model` in --out."""
    from faceverify_training.detector.train import train_detector

    train_detector(run=run, **data)


COMMANDS = [train]
