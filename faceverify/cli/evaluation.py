"""`evaluate` and `calibrate`."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import click

from faceverify.cli import options
from faceverify.cli.options import Settings
from faceverify.cli.output import emit, progress_bar, say
from faceverify.system.text import one_in

if TYPE_CHECKING:
    from faceverify.faces.choice import FaceChoice
    from faceverify.models.calibration import Calibration


@click.command(cls=options.Command)
@click.argument("folder", required=False, metavar="[DIR]")
@click.option(
    "--pairs", metavar="FILE", help="Compare only these pairs: CSV with columns a, b and same, or LFW's list."
)
@click.option(
    "--far", type=float, multiple=True, default=(1e-2, 1e-3, 1e-4), show_default=True, help="Report true accepts here."
)
@click.option("--report", metavar="FILE.html", help="Also write curves and the worst mistakes to one HTML file.")
@click.option("--model", "models", multiple=True, metavar="DIR", help="A model folder. Repeat it to compare several.")
@options.face
@options.common
def evaluate(
    settings: Settings,
    folder: str | None,
    pairs: str | None,
    far: tuple[float, ...],
    report: str | None,
    models: tuple[str, ...],
    face: FaceChoice,
) -> None:
    """Measure error rates on a folder with one subfolder a person."""
    from faceverify.evaluation.evaluate import evaluate
    from faceverify.evaluation.report import figure_rows

    pipelines = [replace(settings, model=model).pipeline() for model in models] or [settings.pipeline()]
    with progress_bar("Evaluating") as progress:
        results = evaluate(
            folder, pairs=pairs, pipelines=pipelines, rates=far, report=report, face=face or "center", progress=progress
        )
    for model, result in zip(models or [pipelines[0].model.name], results, strict=True):
        emit({"model": model, **vars(result)}, settings.as_json, f"{'Model':<36}{model}")
        for name, value in () if settings.as_json else figure_rows(result):
            say(f"{name:<36}{value}")


# Its own --model takes the place of the shared one, which may be given only once.
evaluate.params = [parameter for parameter in evaluate.params if parameter.name != "model"]


@click.command(cls=options.Command)
@click.argument("folder", metavar="DIR")
@click.option("--out", required=True, metavar="MODEL", help="The model folder to write; use it with --model.")
@click.option("--onnx", type=options.FILE, help="Calibrate this ArcFace-style network instead of --model.")
@click.option(
    "--cohort",
    type=options.FOLDER,
    metavar="DIR",
    help="Photos of many strangers, so that thresholds follow the faces.",
)
@options.lowest_far
@options.common
def calibrate(settings: Settings, folder: str, out: str, onnx: str | None, cohort: str | None, far: float) -> None:
    """Fit thresholds to your own labelled photos, or to another model."""
    from faceverify.evaluation.calibrate import calibrate

    with progress_bar("Calibrating") as progress:
        result = calibrate(
            folder, out, pipeline=settings.pipeline(), far=far, onnx=onnx, cohort=cohort, progress=progress
        )
    emit_calibration(result, out, settings.as_json)


def emit_calibration(calibration: Calibration, out: object, as_json: bool, **more: object) -> None:
    fields = {name: value for name, value in vars(calibration).items() if not name.endswith("_counts")}
    emit({"model": str(out), **more, **fields}, as_json, f"wrote {out}, calibrated on {calibration.people} people")
    rows = zip(calibration.rates, calibration.thresholds, calibration.true_accepts, strict=True)
    for rate, threshold, accepts in () if as_json else rows:
        say(f"  {one_in(rate):<14} false accepts: threshold {threshold:.3f}, true accepts {accepts:.1%}")


COMMANDS = [evaluate, calibrate]
