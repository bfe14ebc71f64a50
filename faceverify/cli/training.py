"""`train`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from faceverify.cli import options
from faceverify.cli.evaluation import emit_calibration
from faceverify.cli.options import FILE, FOLDER, NEW_FOLDER, Settings
from faceverify.cli.output import emit, progress_bar, say, tell
from faceverify.cli.runs import (
    POSITIVE,
    licence_option,
    load_keras,
    out_option,
    packs_argument,
    progress_line,
    seed_option,
    shape_options,
    teaching_options,
    trains,
    with_shape,
)

if TYPE_CHECKING:
    from faceverify_training.engine.loop import Run
    from faceverify_training.networks.architectures import Architecture


class _Train(options.Group):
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
@click.option("--minutes", type=POSITIVE, default=20.0, show_default=True, help="The time budget for training.")
@seed_option
@options.common
def train_on_folder(settings: Settings, folder: Path, out: Path, from_scratch: bool, minutes: float, seed: int) -> None:
    """Go from one subfolder a person to a calibrated model and a report."""
    load_keras()
    from faceverify_training.engine.loop import Run
    from faceverify_training.faces.train_folder import train_on_folder

    with progress_bar("Training", unit="") as progress:
        run = Run(
            out, minutes, seed=seed, progress=progress, report=lambda entry: tell(progress_line(entry)), tell=tell
        )
        result = train_on_folder(folder, run, settings.pipeline(), from_scratch)
    emit(result, settings.as_json)
    for sentence in () if settings.as_json else (*result.findings, f"The model is in {out}, with report.html."):
        say(sentence)


@train.command()
@click.argument("folder", type=FOLDER, metavar="DIR")
@out_option
@click.option(
    "--aside",
    type=click.FloatRange(0, 1),
    default=0.05,
    show_default=True,
    help="The share of people kept for calibration; at least 10 of 20 or more, unless it is 0.",
)
@click.option(
    "--unlabelled", is_flag=True, help="Take every face and no names; such faces serve a teacher and the detector."
)
@click.option("--minutes", type=POSITIVE, help="Stop after this long; the same command continues.")
@seed_option
@options.common
def prepare(settings: Settings, folder: Path, out: Path, unlabelled: bool, **more: Any) -> None:
    """Detect, align and pack the faces in a folder with one subfolder a person."""
    from faceverify_training.faces.prepare import prepare

    with progress_bar("Preparing", announce=True) as progress:
        packed = prepare(folder, out, settings.pipeline(), labelled=not unlabelled, progress=progress, **more)
    text = "{faces} faces of {people} people from {photos} photos; {faces_aside} faces set aside"
    emit(packed, settings.as_json, text.format(**vars(packed)))


_architecture_options = options.together(
    click.option(
        "--architecture",
        "name",
        metavar="NAME",
        help="[default: that of --start-from, or vgg16-face-narrow for packs and vgg16 for pictures]",
    ),
    shape_options,
)


def _architecture(run: Run, shape: dict[str, Any], default: str) -> Architecture:
    """The architecture of --start-from, or else the default, changed only by the options that were given."""
    from faceverify_training.engine.initial_weights import InitialWeights
    from faceverify_training.networks.architectures import Architecture

    return with_shape(InitialWeights(run.start_from).architecture or Architecture(default), shape)


def _train_on_faces(
    stage: Callable[..., object], packs: tuple[Path, ...], run: Run, shape: dict[str, Any], **more: Any
) -> None:
    from faceverify_training.faces.finish import train_and_finish
    from faceverify_training.networks.architectures import FACE_NETWORK

    train = partial(stage, packs, run, architecture=_architecture(run, shape, FACE_NETWORK), **more)
    train_and_finish(train, packs, run, Settings().pipeline())


@train.command()
@click.argument("sources", nargs=-1, required=True, type=FOLDER, metavar="PACK... | DIR")
@_architecture_options
@teaching_options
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
@trains
def classifier(
    run: Run,
    sources: tuple[Path, ...],
    teacher: Path | None,
    exclude: tuple[Path, ...],
    blends: float,
    faults: float,
    lighting: Path | None,
    recipe: str,
    scale: tuple[int, int],
    weights: Path | None,
    **shape: Any,
) -> None:
    """Train a network to classify the people in packs, or the pictures in a folder of classes."""
    from faceverify_training.faces.pack import is_pack
    from faceverify_training.faces.stages import train_classifier
    from faceverify_training.pictures.train import train_on_pictures

    if len(sources) > 1 or is_pack(sources[0]):
        if recipe == "paper" or weights:
            raise click.UsageError("--recipe paper and --weights take a folder of pictures, not a pack.")
        teaching = {"teacher": teacher, "exclude": exclude, "blends": blends, "faults": faults, "lighting": lighting}
        _train_on_faces(train_classifier, sources, run, shape, **teaching)
    elif teacher or exclude or faults or lighting:
        raise click.UsageError("--teacher takes a pack, as --faults does; make one with `faceverify train prepare`.")
    else:
        train_on_pictures(sources[0], run, _architecture(run, shape, "vgg16"), recipe == "paper", scale, weights)


@train.command()
@packs_argument
@click.option("--loss", type=click.Choice(["contrastive", "triplet"]), default="contrastive", show_default=True)
@click.option(
    "--mining", type=click.Choice(["semi-hard", "hard"]), default="semi-hard", show_default=True, help="For triplets."
)
@click.option(
    "--label-weight", type=POSITIVE, default=1.0, show_default=True, help="How much labels count beside the teacher."
)
@_architecture_options
@teaching_options
@trains
def siamese(
    run: Run,
    packs: tuple[Path, ...],
    loss: str,
    mining: str,
    label_weight: float,
    teacher: Path | None,
    exclude: tuple[Path, ...],
    blends: float,
    faults: float,
    lighting: Path | None,
    **shape: Any,
) -> None:
    """Train twin towers: --start-from without its top, or else random weights."""
    from faceverify_training.faces.stages import train_siamese

    loss_name = f"{loss}-{mining}" if loss == "triplet" else loss
    teaching = {"teacher": teacher, "exclude": exclude, "blends": blends, "faults": faults, "lighting": lighting}
    _train_on_faces(train_siamese, packs, run, shape, loss_name=loss_name, label_weight=label_weight, **teaching)


@train.command()
@click.argument("run_folder", type=FOLDER, metavar="RUN")
@packs_argument
@click.option("--out", required=True, type=NEW_FOLDER, help="The model folder to write.")
@options.lowest_far
@click.option(
    "--headroom",
    type=click.FloatRange(1),
    default=1.0,
    help="Set thresholds for rates this many times lower than stated.",
)
@licence_option
@options.common
def export(settings: Settings, run_folder: Path, packs: tuple[Path, ...], out: Path, **more: Any) -> None:
    """Write a run's network as a model folder, calibrated on the packs' people set aside."""
    load_keras()
    from faceverify_training.faces.export import export

    with progress_bar("Calibrating") as progress:
        result = export(run_folder, packs, out, settings.pipeline(), progress=progress, **more)
    emit_calibration(result.calibration, out, settings.as_json, precision=result.precision, agreement=result.agreement)
    for note in result.notes:
        tell(note)


_scene_options = options.together(
    click.option("--scenes", required=True, type=FOLDER, help="Photos with labelled boxes, such as WIDER FACE's."),
    click.option("--boxes", required=True, type=FILE, help="Their boxes, in WIDER FACE's list format."),
    click.option("--portraits", required=True, multiple=True, type=FOLDER, metavar="PACK", help="A pack of portraits."),
    click.option("--negatives", required=True, multiple=True, type=FOLDER, help="Pictures without people."),
    click.option("--teacher", required=True, type=FILE, help="Another detector, to label faces."),
    licence_option,
)


@train.command("detector")
@_scene_options
@trains
def train_detector(run: Run, **data: Any) -> None:
    """Train a face detector, and export it to the folder `model` in --out."""
    from faceverify_training.detector.train import train_detector

    train_detector(run=run, **data)


@train.command("check")
@_scene_options
@click.option("--masks", type=FOLDER, metavar="PACK", help="A pack of faces in real masks.")
@click.option("--lighting", type=FOLDER, metavar="DIR", help="Faces under many lamps, whose shadows are no cover.")
@trains
def train_check(run: Run, **data: Any) -> None:
    """Train the network that checks what the detector found, and export it to the folder `model` in --out."""
    from faceverify_training.detector.train_check import train_check

    train_check(run=run, **data)


COMMANDS = [train]
