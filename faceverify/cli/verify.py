"""`verify`."""

from __future__ import annotations

import csv
import sys
from typing import TYPE_CHECKING, Any

import click

from faceverify.cli import options
from faceverify.cli.output import DIFFERENT, SAME, UNDECIDED, emit, progress_bar
from faceverify.text import one_in, spreadsheet_cell

if TYPE_CHECKING:
    from faceverify.faces.choice import FaceChoice
    from faceverify.verification import Verdict

_COLUMNS = ("a", "b", "decision", "similarity", "threshold", "reason")
_EXIT_CODES = {"same": SAME, "different": DIFFERENT, "undecided": UNDECIDED}


@click.command()
@click.argument("photos", nargs=-1, metavar="[A [B]]")
@click.option("--person", metavar="NAME", help="Compare photo A with this enrolled person.")
@click.option("--pairs", metavar="FILE", help="Compare each row of a CSV file with columns a and b.")
@options.far
@options.face
@options.common
def verify(
    photos: tuple[str, ...],
    person: str | None,
    pairs: str | None,
    far: float | None,
    face: FaceChoice,
    as_json: bool,
    gallery: str | None,
    model: str | None,
    detector: str | None,
    workers: int | None,
) -> int:
    """Say whether two photos show the same person."""
    given = (len(photos), person is not None, pairs is not None)
    if given not in ((2, False, False), (1, True, False), (0, False, True)):
        raise click.UsageError("Give two photos, one photo with --person, or --pairs alone.")
    if pairs is not None:
        _verify_list(pairs, as_json, far=far, face=face, model=model, detector=detector, workers=workers)
        return 0
    if person is not None:
        with options.open_gallery(gallery, model, detector, workers) as opened:
            verdict = opened.verify(photos[0], person, far=far, face=face)
    else:
        from faceverify import verification

        verdict = verification.verify(photos[0], photos[1], far=far, face=face, model=model, detector=detector)
    emit(verdict, as_json, _in_words(verdict))
    return _EXIT_CODES[verdict.decision]


def _in_words(verdict: Verdict) -> str:
    if verdict.decision == "undecided":
        return f"undecided: {verdict.reason}"
    rate = f"{'an estimated ' * verdict.estimated}{one_in(verdict.far)} false accepts"
    return f"{verdict.decision}: similarity {verdict.similarity:.3f}, threshold {verdict.threshold:.3f} for {rate}"


def _verify_list(path: str, as_json: bool, **settings: Any) -> None:
    from faceverify.pair_list import read_pairs, resolve
    from faceverify.verification import verify_pairs

    rows, table = read_pairs(path), csv.writer(sys.stdout, lineterminator="\n")
    with progress_bar("Verifying") as progress:
        verdicts = verify_pairs(
            [(resolve(row.a, path), resolve(row.b, path)) for row in rows], progress=progress, **settings
        )
        if not as_json:
            table.writerow(_COLUMNS)
        for row, verdict in zip(rows, verdicts, strict=True):
            fields = vars(verdict) | {"a": row.a, "b": row.b}
            if not (row.a and row.b):
                fields["reason"] = f"line {row.line} has no photo in column {'b' if row.a else 'a'}"
            if as_json:
                emit(fields, as_json)
            else:
                cells = (fields[column] for column in _COLUMNS)
                table.writerow(spreadsheet_cell(cell) if isinstance(cell, str) else cell for cell in cells)


COMMANDS = [verify]
