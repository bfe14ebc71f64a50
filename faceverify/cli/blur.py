"""`blur`."""

from __future__ import annotations

import click

from faceverify.cli import options
from faceverify.cli.options import Settings
from faceverify.cli.output import FAILED, emit, progress_bar, tell
from faceverify.system.text import counted


@click.command(cls=options.Command)
@click.argument("photos", nargs=-1, required=True, metavar="PHOTO...")
@click.option("--out", required=True, metavar="DIR", help="The folder for the copies. Nothing in it is overwritten.")
@click.option("--except", "except_", multiple=True, metavar="NAME", help="Leave this person visible. May be repeated.")
@click.option("--only", multiple=True, metavar="NAME", help="Hide only whoever may be this person. May be repeated.")
@click.option("--except-id", multiple=True, metavar="ID", help="Like --except, by your own exact ID.")
@click.option("--only-id", multiple=True, metavar="ID", help="Like --only, by your own exact ID.")
@options.common
def blur(settings: Settings, photos: tuple[str, ...], out: str, **people: tuple[str, ...]) -> int:
    """Write copies of photos with the faces hidden, and no location or tags.

    It can miss a face, so look at a copy before you share it.
    """
    from faceverify.faces.blurring import blur as blur_everyone

    with progress_bar("Hiding faces") as progress:
        if any(people.values()):
            copies = settings.open_gallery().blur(photos, out, progress=progress, **people)
        else:
            copies = blur_everyone(photos, out, pipeline=settings.pipeline(), progress=progress)
    for copy in copies:
        doubts = f" and {counted(copy.doubtful, 'doubtful place')}" if copy.doubtful else ""
        text = f"{copy.photo}: hid {counted(copy.hidden, 'face')}{doubts}, kept {copy.kept}: {copy.out}"
        emit(copy, settings.as_json, text if copy.out else "")
        if not copy.out:
            tell(f"{copy.photo}: not copied: {copy.reason}")
    return 0 if any(copy.out for copy in copies) else FAILED


COMMANDS = [blur]
