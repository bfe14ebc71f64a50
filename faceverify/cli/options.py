"""The kinds of command, and the options that several of them share."""

import functools
import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from faceverify import limits
from faceverify.cli.output import progress_bar

if TYPE_CHECKING:
    from faceverify.faces.pipeline import Pipeline
    from faceverify.gallery.gallery import Gallery

Callback = Callable[..., Any]

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
NEW_FOLDER = click.Path(file_okay=False, path_type=Path)
NUMBER = click.IntRange(1, 2**62)


class Command(click.Command):
    """Refuses an option that takes one value and is given twice, where Click would keep the last."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and isinstance(option, click.Option) and not (option.multiple or option.is_flag):
                raise _given_twice(ctx, option)
        return super().parse_args(ctx, args)


class Group(Command, click.Group):
    command_class = Command


def _given_twice(ctx: click.Context, option: click.Parameter) -> click.UsageError:
    return click.UsageError(f"{option.opts[0]} takes one value, but was given twice.", ctx)


@dataclass
class Settings:
    """The shared options, as Click's context object."""

    as_json: bool = False
    gallery: str | None = None
    model: str | None = None
    detector: str | None = None
    workers: int | None = None
    smallest_face: int | None = None
    liveness_model: str | None = None
    provider: str | None = None

    def pipeline(self) -> "Pipeline":
        from faceverify.faces.pipeline import shared_pipeline

        return shared_pipeline(
            self.model, self.detector, self.smallest_face, self.workers, self.liveness_model, self.provider
        )

    def open_gallery(self, **more: Any) -> "Gallery":
        """Open the gallery, and close it when the command ends."""
        from faceverify.gallery.gallery import Gallery

        context = click.get_current_context()
        migrating = context.with_resource(progress_bar("Moving the gallery to a new model", "faces", announce=True))
        return context.with_resource(Gallery(self.gallery, pipeline=self.pipeline(), on_migration=migrating, **more))


def _setting(*names: str, **details: Any) -> Callable[[Callback], Callback]:
    def remember(ctx: click.Context, option: click.Parameter, value: Any) -> None:
        settings, name = ctx.ensure_object(Settings), str(option.name)
        if value is not None and value is not False:
            if value is not True and getattr(settings, name) is not None:
                raise _given_twice(ctx, option)
            setattr(settings, name, value)

    return click.option(*names, expose_value=False, callback=remember, **details)


def _implied_by_its_model(ctx: click.Context, option: click.Parameter, given: bool) -> bool:
    """Turn `--liveness` on if a liveness model was named. Click handles absent options last."""
    return given or ctx.ensure_object(Settings).liveness_model is not None


def _parse_json(ctx: click.Context, option: click.Parameter, text: str | None) -> Any:
    try:
        return None if text is None else json.loads(text)
    except (ValueError, RecursionError) as error:
        raise click.BadParameter(f'expected JSON such as {{"team": "red"}} ({error}).') from error


def name_then(arguments: tuple[str, ...], exact_id: str | None, count: int, usage: str) -> list[Any]:
    """A person's name and `count` more arguments. The name is None where --id stands in for it."""
    if len(arguments) != count + 1 and not (exact_id and len(arguments) == count):
        raise click.UsageError(f"Give {usage}; --id can take the place of NAME.")
    return [None, *arguments][-count - 1 :]


def together(*options: Callable[[Callback], Callback]) -> Callable[[Callback], Callback]:
    return lambda callback: functools.reduce(lambda inner, option: option(inner), reversed(options), callback)


_json = _setting("--json", "as_json", is_flag=True, help="Print JSON Lines.")
_pass_settings = click.make_pass_decorator(Settings, ensure=True)

# Each of these two hands the command its `Settings` as the first argument.
json_only = together(_json, _pass_settings)
common = together(
    _json,
    _setting(
        "--gallery",
        metavar="FILE",
        help="The gallery, or a postgresql:// address.  [default: $FACEVERIFY_GALLERY, or in your data folder]",
    ),
    _setting("--model", metavar="DIR", help="A model folder to use instead of the shipped one."),
    _setting("--detector", metavar="FILE", help="An ONNX detector to use instead of the shipped one."),
    _setting("--provider", metavar="NAME", help="ONNX Runtime's execution provider for the face model."),
    _setting("--workers", type=click.IntRange(1, 256), metavar="N", help="Photos at once.  [default: every core]"),
    _pass_settings,
)

smallest_face = _setting(
    "--smallest-face",
    type=click.IntRange(limits.SMALLEST_FACE),
    metavar="PIXELS",
    help="Look for faces down to this height, and leave out smaller ones.  [default: look down to 60]",
)
liveness_model = _setting(
    "--liveness-model",
    metavar="PATH",
    help="A liveness model's folder or ONNX file.  [default: $FACEVERIFY_LIVENESS_MODEL, or the installed one]",
)
liveness = together(
    click.option(
        "--liveness",
        is_flag=True,
        callback=_implied_by_its_model,
        help="The photo is from a camera: refuse a print or a screen.",
    ),
    liveness_model,
)
face = click.option(
    "--face", type=click.Choice(["largest", "center"]), help="Which face to use when there are several."
)
far = click.option("--far", type=float, metavar="RATE", help="False-accept rate.  [default: 0.001]")
lowest_far = click.option(
    "--far", type=float, default=1e-3, show_default=True, help="The lowest false-accept rate that you need."
)
person_id = click.option("--id", metavar="ID", help="Pick the person by your own exact ID.")
force = click.option("--force", is_flag=True, help="Accept faces unlike the person's others, or like someone else's.")
metadata = click.option("--metadata", metavar="JSON", callback=_parse_json, help="Anything to keep with the person.")
face_numbers = click.argument("faces", nargs=-1, required=True, type=NUMBER, metavar="FACE...")
