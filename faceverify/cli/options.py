"""Options that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from faceverify.gallery.gallery import Gallery

Command = Callable[..., Any]

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
NEW_FOLDER = click.Path(file_okay=False, path_type=Path)

face = click.option(
    "--face", type=click.Choice(["largest", "center"]), help="Which face to use when there are several."
)
far = click.option("--far", type=float, metavar="RATE", help="False-accept rate.  [default: 0.001]")
lowest_far = click.option(
    "--far", type=float, default=1e-3, show_default=True, help="The lowest false-accept rate that you need."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
gallery = click.option(
    "--gallery", metavar="FILE", help="The gallery.  [default: $FACEVERIFY_GALLERY, or in your data folder]"
)
model = click.option("--model", metavar="DIR", help="A model folder to use instead of the shipped one.")
detector = click.option("--detector", metavar="FILE", help="An ONNX detector to use instead of the shipped one.")
workers = click.option(
    "--workers", type=click.IntRange(1, 256), metavar="N", help="Photos at once.  [default: every core]"
)


def together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: functools.reduce(lambda inner, option: option(inner), reversed(options), command)


def common(command: Command) -> Command:
    """The options that every command takes, so that a script can pass the same ones to all.

    A command is handed those that it names as parameters. One that names `opened` is handed the open Gallery.
    """
    parameters = command.__code__.co_varnames[: command.__code__.co_argcount]

    @functools.wraps(command)
    def call(**values: Any) -> Any:
        shared = {name: values.pop(name) for name in ("as_json", "gallery", "model", "detector", "workers")}
        values |= {name: value for name, value in shared.items() if name in parameters}
        if "opened" not in parameters:
            return command(**values)
        with open_gallery(shared["gallery"], shared["model"], shared["detector"], shared["workers"]) as opened:
            return command(opened=opened, **values)

    return together(as_json, gallery, model, detector, workers)(call)


def open_gallery(path: str | None, model: str | None, detector: str | None, workers: int | None) -> "Gallery":
    from faceverify.gallery.gallery import Gallery

    return Gallery(path, model=model, detector=detector, workers=workers)
