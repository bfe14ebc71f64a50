"""`verify`."""

from __future__ import annotations

import csv
import sys
from typing import TYPE_CHECKING

import click

from faceverify.cli import options
from faceverify.cli.options import Settings
from faceverify.cli.output import DIFFERENT, SAME, UNDECIDED, emit, progress_bar
from faceverify.system.text import one_in, spreadsheet_cell

if TYPE_CHECKING:
    from faceverify.faces.choice import FaceChoice
    from faceverify.verification.verdicts import Verdict

_COLUMNS = ("a", "b", "decision", "similarity", "threshold", "reason", "code")
_EXIT_CODES = {"same": SAME, "different": DIFFERENT, "undecided": UNDECIDED}


@click.command(cls=options.Command)
@click.argument("photos", nargs=-1, metavar="[A [B]]")
@click.option("--person", metavar="NAME", help="Compare photo A with this enrolled person.")
@click.option("--pairs", metavar="FILE", help="Compare each row of a CSV file with columns a and b.")
@click.option("--burst", is_flag=True, help="A is several frames of one moment: all the photos, or all but B.")
@options.person_id
@options.far
@options.face
@options.liveness
@options.common
def verify(
    settings: Settings,
    photos: tuple[str, ...],
    person: str | None,
    pairs: str | None,
    burst: bool,
    id: str | None,
    far: float | None,
    face: FaceChoice,
    liveness: bool,
) -> int:
    """Say whether two photos show the same person. --liveness checks A, and not B."""
    from faceverify.faces.capture import Burst

    enrolled = person is not None or id is not None
    frames = photos if enrolled else photos[:-1]
    if pairs is not None and not (photos or enrolled or burst):
        _verify_list(settings, pairs, far, face, liveness)
        return 0
    if pairs is not None or not frames or (len(frames) > 1 and not burst):
        raise click.UsageError(
            "Give two photos, one photo with --person or --id, or --pairs alone; for several frames, add --burst."
        )
    a = Burst(*frames) if burst else frames[0]
    if enrolled:
        verdict = settings.open_gallery().verify(a, person, id=id, far=far, face=face, liveness=liveness)
    else:
        from faceverify.verification.verify import verify

        verdict = verify(a, photos[-1], far=far, face=face, liveness=liveness, pipeline=settings.pipeline())
    emit(verdict, settings.as_json, _in_words(verdict))
    return _EXIT_CODES[verdict.decision]


def _in_words(verdict: Verdict) -> str:
    if verdict.reason:
        return f"{verdict.decision}: {verdict.reason}"
    rate = f"{'an estimated ' * verdict.estimated}{one_in(verdict.far)} false accepts"
    return f"{verdict.decision}: similarity {verdict.similarity:.3f}, threshold {verdict.threshold:.3f} for {rate}"


def _verify_list(settings: Settings, path: str, far: float | None, face: FaceChoice, liveness: bool) -> None:
    from faceverify.verification.pair_list import read_pairs, resolve
    from faceverify.verification.verify import verify_pairs

    rows, table = read_pairs(path), csv.writer(sys.stdout, lineterminator="\n")
    with progress_bar("Verifying") as progress:
        pairs = [(resolve(row.a, path), resolve(row.b, path)) for row in rows]
        verdicts = verify_pairs(
            pairs, far=far, face=face, liveness=liveness, pipeline=settings.pipeline(), progress=progress
        )
        if not settings.as_json:
            table.writerow(_COLUMNS)
        for row, verdict in zip(rows, verdicts, strict=True):
            fields = vars(verdict) | {"a": row.a, "b": row.b}
            if not (row.a and row.b):
                fields["reason"] = f"line {row.line} has no photo in column {'b' if row.a else 'a'}"
            if settings.as_json:
                emit(fields, as_json=True)
            else:
                cells = (fields[column] for column in _COLUMNS)
                table.writerow(spreadsheet_cell(cell) if isinstance(cell, str) else cell for cell in cells)


COMMANDS = [verify]
