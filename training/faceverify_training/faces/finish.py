"""Ending a face run with a model and a report, so that its folder can be given as `--model`."""

from collections.abc import Callable, Sequence
from pathlib import Path

from faceverify.errors import FaceVerifyError
from faceverify.faces.pipeline import Pipeline
from faceverify_training.engine.checkpoint import REPORT
from faceverify_training.engine.devices import devices
from faceverify_training.engine.loop import Run
from faceverify_training.faces.export import LOOSEST_FAR, export, people_aside
from faceverify_training.faces.pack import Pack
from faceverify_training.faces.report import measured_on, write_run_report

_MOST_PHOTOS = 3000


def train_and_finish(train: Callable[[], object], packs: Sequence[Path], run: Run, pipeline: Pipeline) -> None:
    """Train, then export and report. If the packs cannot calibrate a model, the user is told before training."""
    pack, aside = Pack(packs), None
    if devices().first_replica == 0:
        try:
            aside = people_aside(pack, pipeline, most_photos=_MOST_PHOTOS)
        except FaceVerifyError as error:
            run.tell(f"this run will leave a checkpoint, but no model or report: {error}")
    train()
    if aside:
        notes = export(run.out, packs, run.out, pipeline, far=LOOSEST_FAR, aside=aside).notes
        write_run_report(measured_on(aside, with_model(pipeline, run.out)), aside, run.start_from, notes)
        run.tell(" ".join([*notes, f"The model is in {run.out}, with {REPORT}."]))


def with_model(pipeline: Pipeline, folder: Path) -> Pipeline:
    return pipeline.with_model(folder)
