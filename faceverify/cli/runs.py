"""What the commands that use Keras share: their options, and starting it quietly."""

import functools
import os
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from faceverify.cli import options
from faceverify.cli.options import FOLDER, NEW_FOLDER, Callback, Settings
from faceverify.cli.output import emit, progress_bar, tell
from faceverify.system.extras import require_extra

if TYPE_CHECKING:
    from faceverify_training.networks.architectures import Architecture


def _teacher(context: click.Context, option: click.Parameter, name: str | None) -> object:
    """The path of the teacher, which may be given by name as any other model may."""
    from faceverify.models.card import model_folder

    return None if name is None else click.Path(exists=True, path_type=Path)(model_folder(name), option, context)


POSITIVE = click.FloatRange(0, min_open=True)
out_option = click.option(
    "--out", required=True, type=NEW_FOLDER, help="Where to write. The same command resumes from here."
)
seed_option = click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
packs_argument = click.argument("packs", nargs=-1, required=True, type=FOLDER, metavar="PACK...")
licence_option = click.option(
    "--licence", default="That of the training photos", help="The weights' terms, for the card."
)
teaching_options = options.together(
    click.option(
        "--teacher", callback=_teacher, metavar="MODEL", help="Also learn the embeddings of this model or ONNX file."
    ),
    click.option(
        "--exclude", type=FOLDER, multiple=True, metavar="PACK", help="Leave out whom the teacher finds in PACK."
    ),
    click.option(
        "--blends",
        type=click.FloatRange(0, 0.9),
        default=0.25,
        show_default=True,
        help="With a teacher, the share of each batch that is faces mixed from two people's.",
    ),
    click.option(
        "--faults",
        type=click.FloatRange(0, 1),
        default=0.0,
        help="The share of each batch that gets a camera's fault: a wide lens, wrong proportions, shake and so on.",
    ),
    click.option(
        "--lighting", type=FOLDER, metavar="DIR", help="Faces under many lamps, whose shadows are one more fault."
    ),
)
shape_options = options.together(
    click.option("--width", type=POSITIVE, help="Multiplies every layer's channels.  [default: 1]"),
    click.option("--size", type=int, metavar="PIXELS", help="The side of the input."),
    click.option("--batch-norm/--no-batch-norm", default=None, help="Face training always has it."),
)


def with_shape(architecture: "Architecture", shape: dict[str, Any]) -> "Architecture":
    """The architecture, changed by those of `shape_options` that the user gave."""
    return replace(architecture, **{name: value for name, value in shape.items() if value is not None})


def progress_line(entry: dict[str, float]) -> str:
    return "  ".join(f"{name} {value:.6g}" for name, value in entry.items())


def load_keras() -> None:
    """Start Keras with standard error shut: TensorFlow's C++ prints notices there that no setting turns off."""
    require_extra("train")
    kept, sink = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(sink, 2)
    try:
        from faceverify_training.engine.devices import devices

        devices()
    finally:
        os.dup2(kept, 2)
        os.close(kept)
        os.close(sink)


def trains(command: Callback) -> Callback:
    """Gives a command the options of a training run, gathered into `run`."""

    @functools.wraps(command)
    def call(settings: Settings, **values: Any) -> Any:
        load_keras()
        from faceverify.models.card import model_folder
        from faceverify_training.engine.checkpoint import check_run_output
        from faceverify_training.engine.loop import Run

        def report(entry: dict[str, float]) -> None:
            emit(entry, settings.as_json, progress_line(entry))
            print(end="", flush=True)

        check_run_output(values["out"])
        values["start_from"] = values["start_from"] and model_folder(values["start_from"])
        given = {field.name: values.pop(field.name) for field in fields(Run) if field.name in values}
        with progress_bar("Training", unit="") as progress:
            return command(run=Run(**given, progress=progress, report=report, tell=tell), **values)

    return options.together(
        out_option,
        click.option(
            "--minutes", type=POSITIVE, default=60.0, show_default=True, help="The time budget, over all resumptions."
        ),
        click.option("--steps", type=click.IntRange(1), help="Stop after this many steps, if that comes first."),
        seed_option,
        click.option(
            "--start-from", metavar="MODEL", help="A run or model folder; `vgg16-face` and `detector` are shipped."
        ),
        click.option("--batch", type=click.IntRange(2), help="Pictures a step, on each device."),
        click.option("--rate", type=POSITIVE, help="The peak learning rate."),
        click.option(
            "--decay",
            type=click.FloatRange(0, 1),
            default=0.7,
            show_default=True,
            help="The share of the run over which the rate falls.",
        ),
        click.option(
            "--freeze", multiple=True, metavar="BLOCK", help="Keep these weights fixed, such as block1 or fc6."
        ),
        options.json_only,
    )(call)
