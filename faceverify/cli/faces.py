"""`detect` and `embed`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from faceverify.cli import options
from faceverify.cli.options import Settings
from faceverify.cli.output import FAILED, box_text, emit, progress_bar, tell
from faceverify.errors import PhotoError

if TYPE_CHECKING:
    from faceverify.faces.choice import FaceChoice
    from faceverify.faces.results import Face


@click.command(cls=options.Command)
@click.argument("photos", nargs=-1, required=True, metavar="PHOTO...")
@options.smallest_face
@options.common
def detect(settings: Settings, photos: tuple[str, ...]) -> int:
    """Find the faces in photos."""
    read = 0
    with progress_bar("Detecting") as progress:
        for found in settings.pipeline().find_faces_in_each(photos, progress=progress):
            if not isinstance(found, PhotoError):
                faces, reason, code = found.faces, None, None
            elif len(photos) > 1:
                faces, reason, code = [], found.reason, found.code
            else:
                raise found
            text = f"{found.photo}: {reason or ', '.join(map(_in_words, faces)) or 'no face'}"
            emit({"photo": found.photo, "faces": faces, "reason": reason, "code": code}, settings.as_json, text)
            read += reason is None
    return 0 if read else FAILED


def _in_words(face: Face) -> str:
    return f"{box_text(face.box)} score {face.score:.2f} yaw {face.yaw:.0f} quality {face.quality:.2f}"


@click.command(cls=options.Command)
@click.argument("photos", nargs=-1, required=True, metavar="PHOTO...")
@click.option("--out", required=True, metavar="FILE.npz", help="Gets the arrays embeddings, photos, boxes and usable.")
@options.face
@options.common
def embed(settings: Settings, photos: tuple[str, ...], out: str, face: FaceChoice) -> None:
    """Write an embedding of every face, for other tools."""
    from faceverify.faces.shortcuts import write_embeddings

    with progress_bar("Embedding") as progress:
        count, errors = write_embeddings(settings.pipeline(), photos, out, face or "all", progress)
    for error in errors:
        tell(f"skipped {error}")
    skipped = [{"photo": error.photo, "reason": error.reason, "code": error.code} for error in errors]
    emit({"out": out, "faces": count, "skipped": skipped}, settings.as_json, f"wrote {count} embeddings to {out}")


COMMANDS = [detect, embed]
