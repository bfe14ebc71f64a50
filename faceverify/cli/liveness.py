"""`liveness`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from faceverify.cli import options
from faceverify.cli.options import Settings
from faceverify.cli.output import DIFFERENT, FAILED, SAME, UNDECIDED, emit, progress_bar
from faceverify.reasons import Reason

if TYPE_CHECKING:
    from faceverify.faces.choice import FaceChoice
    from faceverify.verification.liveness import Liveness

_EXIT_CODES = {True: SAME, False: DIFFERENT, None: UNDECIDED}


@click.command(cls=options.Command)
@click.argument("photos", nargs=-1, required=True, metavar="PHOTO...")
@click.option("--burst", is_flag=True, help="The photos are frames of one moment; give one answer for them all.")
@options.face
@options.liveness_model
@options.common
def liveness(settings: Settings, photos: tuple[str, ...], burst: bool, face: FaceChoice) -> int:
    """Tell a person before the camera from a print or a screen.

    For one photo, clip or burst, the exit code is 0 if live, 1 if not live and 3 if undecided.
    """
    from faceverify.faces.capture import Burst
    from faceverify.verification.liveness import liveness, liveness_each

    if burst or len(photos) == 1:
        result = liveness(Burst(*photos), face=face, pipeline=settings.pipeline())
        emit(result, settings.as_json, _in_words(result))
        return _EXIT_CODES[result.live]
    read = 0
    with progress_bar("Checking") as progress:
        for result in liveness_each(photos, face=face, pipeline=settings.pipeline(), progress=progress):
            emit(result, settings.as_json, _in_words(result))
            read += result.code != Reason.UNREADABLE
    return 0 if read else FAILED


def _in_words(result: Liveness) -> str:
    if result.live is None:
        return f"{result.photo}: undecided: {result.reason}"
    answer = "live" if result.live else "not live"
    return f"{result.photo}: {answer}: score {result.score:.3f}, threshold {result.threshold:.3f}"


COMMANDS = [liveness]
