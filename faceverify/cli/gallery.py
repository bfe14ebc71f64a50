"""`enroll`, `identify`, `index` and `search`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from faceverify.cli import options
from faceverify.cli.output import FAILED, box_text, emit, progress_bar, tell
from faceverify.system.text import counted

if TYPE_CHECKING:
    from faceverify.faces.choice import FaceChoice
    from faceverify.gallery.gallery import Gallery

_ESTIMATED = " (for this many people the threshold is an estimate)"


@click.command(cls=options.Command)
@click.argument("name", required=False)
@click.argument("photos", nargs=-1, metavar="[PHOTO]...")
@click.option("--folders", metavar="DIR", help="Enrol everyone in a folder with one subfolder a person.")
@click.option("--force", is_flag=True, help="Accept a face unlike the person's others, or like someone else's.")
@options.face
@options.common
def enroll(
    opened: Gallery,
    name: str | None,
    photos: tuple[str, ...],
    folders: str | None,
    force: bool,
    face: FaceChoice,
    as_json: bool,
) -> int:
    """Add a person to the gallery, from their photos."""
    with progress_bar("Enrolling") as progress:
        if folders is not None and name is None:
            results = opened.enroll_folders(folders, face=face, force=force, progress=progress)
        elif folders is None and name is not None and photos:
            results = opened.enroll(name, photos, face=face, force=force, progress=progress)
        else:
            raise click.UsageError("Give a name and photos, or --folders alone.")
    for result in results:
        if result.enrolled:
            emit(result, as_json, f"{result.photo}: {result.reason or 'enrolled'} as {result.person}")
        else:
            emit(result, as_json)
            tell(f"{result.photo}: not enrolled: {result.reason}")
    return 0 if folders or any(result.enrolled for result in results) else FAILED


@click.command(cls=options.Command)
@click.argument("photos", nargs=-1, required=True, metavar="PHOTO...")
@options.common
def identify(opened: Gallery, photos: tuple[str, ...], as_json: bool) -> int:
    """Name every enrolled person in photos."""
    read = 0
    with progress_bar("Identifying") as progress:
        for result in opened.identify_each(photos, progress) if len(photos) > 1 else [opened.identify(photos[0])]:
            names = ", ".join(f"{face.person or 'unknown'} {box_text(face.box)}" for face in result.faces)
            emit(
                result, as_json, f"{result.photo}: {result.reason or names or 'no face'}{_ESTIMATED * result.estimated}"
            )
            read += result.reason is None
    return 0 if read else FAILED


@click.command(cls=options.Command)
@click.argument("folders", nargs=-1, required=True, metavar="DIR...")
@click.option("--prune", is_flag=True, help="Also remove the photos of a folder that is missing or empty.")
@click.option("--cluster", metavar="ADDRESS", help="Spread the work over this Dask scheduler's workers.")
@options.common
def index(opened: Gallery, folders: tuple[str, ...], prune: bool, cluster: str | None, as_json: bool) -> None:
    """Bring the gallery up to date with folders of photos."""
    with progress_bar("Indexing") as progress:
        result = opened.index(*folders, prune=prune, cluster=cluster, progress=progress)
    for entry in () if as_json else result.skipped:
        emit(entry, as_json, f"skipped {entry.photo}: {entry.reason}")
    emit(result, as_json, result.summary())


@click.command(cls=options.Command)
@click.argument("photo", required=False)
@click.option("--person", metavar="NAME", help="Look for this enrolled person instead of the face in a photo.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="List only the best N photos.")
@options.face
@options.common
def search(
    opened: Gallery, photo: str | None, person: str | None, limit: int | None, face: FaceChoice, as_json: bool
) -> None:
    """List the indexed photos of a person, best first."""
    matches = opened.search(photo, person=person, face=face, limit=limit)
    for match in matches:
        emit(match, as_json, f"{match.similarity:.3f}  {match.photo}  face {match.face} {box_text(match.box)}")
    if not as_json:
        tell(f"{counted(len(matches), 'photo')} found{_ESTIMATED * any(match.estimated for match in matches)}")


COMMANDS = [enroll, identify, index, search]
