"""`liveness` and `watch`: the commands for a camera."""

from __future__ import annotations

import gc
import os
import sys
from contextlib import closing, nullcontext, suppress
from datetime import datetime
from typing import TYPE_CHECKING

import click

from faceverify.cli import options
from faceverify.cli.audit import audit_days
from faceverify.cli.options import Settings
from faceverify.cli.output import DIFFERENT, FAILED, SAME, UNDECIDED, clock, emit, person_text, progress_bar, tell
from faceverify.reasons import Reason

if TYPE_CHECKING:
    from faceverify.faces.choice import FaceChoice
    from faceverify.verification.liveness import Liveness
    from faceverify.verification.visits import Event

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


@click.command(cls=options.Command)
@click.argument("sources", nargs=-1, metavar="SOURCE")  # Click would repeat a surplus argument, password and all.
@click.option("--far", type=float, metavar="RATE", help="The share of strangers' visits to be named.  [default: 0.01]")
@options.smallest_face
@audit_days
@options.liveness
@options.common
def watch(settings: Settings, sources: tuple[str, ...], far: float | None, audit_days: int, liveness: bool) -> None:
    """Print a line when someone arrives before a camera, and one when they leave.

    SOURCE is a camera's number, an rtsp or http address, or a video file. Without it, FACEVERIFY_WATCH_SOURCE is
    used, which keeps a password out of the list of processes. Stop with Ctrl-C.

    Enrolled people's events are also kept in the gallery's audit trail. Nothing is kept about a stranger.
    """
    from faceverify.gallery.people.audit_trail import AuditTrail
    from faceverify.media.streams import is_live
    from faceverify.system.repeating import hourly

    if len(sources) > 1 or not (source := sources[0] if sources else os.environ.get("FACEVERIFY_WATCH_SOURCE")):
        raise click.UsageError("Give one SOURCE: a camera's number, an rtsp or http address, or a video file.")
    is_endless, gallery, context = is_live(source), settings.open_gallery(), click.get_current_context()
    context.with_resource(hourly(gallery.tidy))
    events = gallery.audited(context.with_resource(AuditTrail(audit_days))).watch(
        source, far=far, liveness=liveness, notify=tell
    )
    gc.set_threshold(2_000)  # The limit that suits short commands would let garbage pile up for minutes.
    if is_endless and not liveness:
        tell("a print or a screen would be named; add --liveness to refuse those")
    with closing(events), suppress(KeyboardInterrupt) if is_endless else nullcontext():
        for event in events:
            when = f"{datetime.now():%Y-%m-%d %H:%M:%S}" if is_endless else clock(event.time)
            emit(event, settings.as_json, f"{when} {event.event}: {_who(event)}")
            sys.stdout.flush()


def _who(event: Event) -> str:
    if event.person:
        return person_text(event.person, event.id)
    return f"someone ({event.reason})" if event.reason else "a stranger"


COMMANDS = [liveness, watch]
