"""`enroll`, `identify`, `index` and `search`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from faceverify.cli import options
from faceverify.cli.options import Settings
from faceverify.cli.output import FAILED, box_text, clock, emit, person_text, progress_bar, say, tell
from faceverify.system.text import counted

if TYPE_CHECKING:
    from faceverify.gallery.results import Enrolment, Identified, Identity, Match

_ESTIMATED = " (for this many people the threshold is an estimate)"


@click.command(cls=options.Command)
@click.argument("name", required=False)
@click.argument("photos", nargs=-1, metavar="[PHOTO]...")
@click.option("--folders", metavar="DIR", help="Enrol everyone in a folder with one subfolder a person.")
@click.option("--id", metavar="ID", help="Your own exact ID for the person. People with IDs may share a name.")
@options.metadata
@click.option("--replace", is_flag=True, help="Remove the person's other enrolled faces.")
@click.option("--allow-unlike", is_flag=True, help="Accept a face unlike the person's others, or a covered first one.")
@click.option("--allow-duplicate", is_flag=True, help="Accept a face that matches someone else.")
@click.option("--force", is_flag=True, help="Both of those.")
@options.face
@options.liveness
@options.common
def enroll(
    settings: Settings,
    name: str | None,
    photos: tuple[str, ...],
    folders: str | None,
    id: str | None,
    metadata: Any,
    replace: bool,
    **checks: Any,
) -> int:
    """Add a person to the gallery, from their photos or a short clip.

    With --id, the name may be left out.
    """
    if name is not None and Path(name).suffix and Path(name).is_file():
        if not id:
            raise click.UsageError(f"{name} is a file; give the person's name first.")
        photos = (name, *photos)
        name = None
    with progress_bar("Enrolling") as progress:
        if folders is not None and (name, id, metadata, replace) == (None, None, None, False):
            results = settings.open_gallery().enroll_folders(folders, progress=progress, **checks)
        elif folders is None and photos:
            gallery = settings.open_gallery()
            results = gallery.enroll(
                name, photos, id=id, metadata=metadata, replace=replace, progress=progress, **checks
            )
        else:
            raise click.UsageError("Give a name and photos, or --folders alone.")
    for result in results:
        emit(result, settings.as_json, _enrolled_text(result) if result.enrolled else "")
        if not result.enrolled:
            score = f" (similarity {result.candidate.similarity:.3f})" if result.candidate else ""
            tell(f"{result.photo}: not enrolled: {result.reason}{score}")
    return 0 if any(result.enrolled for result in results) else FAILED


def _enrolled_text(result: Enrolment) -> str:
    return f"{result.photo}: {result.reason or 'enrolled'} as {person_text(result.person, result.id)}"


@click.command(cls=options.Command)
@click.argument("photos", nargs=-1, required=True, metavar="PHOTO...")
@click.option("--far", type=float, metavar="RATE", help="The rate at which a stranger is named.  [default: 0.01]")
@click.option("--top", type=click.IntRange(1, 100), metavar="K", help="Also list each face's K nearest people.")
@click.option("--burst", is_flag=True, help="The photos are frames of one moment; give one answer for them all.")
@options.smallest_face
@options.liveness
@options.common
def identify(
    settings: Settings, photos: tuple[str, ...], far: float | None, top: int | None, burst: bool, liveness: bool
) -> int:
    """Name every enrolled person in photos or videos."""
    from faceverify.faces.capture import Burst

    gallery, read = settings.open_gallery(), 0
    with progress_bar("Identifying") as progress:
        many = len(photos) > 1 and not burst
        for result in (
            gallery.identify_each(photos, progress, far=far, top=top or 0, liveness=liveness)
            if many
            else [gallery.identify(Burst(*photos), far=far, top=top or 0, liveness=liveness)]
        ):
            _emit_identified(result, settings.as_json, burst)
            read += result.reason is None
    return 0 if read else FAILED


def _emit_identified(result: Identified, as_json: bool, is_burst: bool) -> None:
    """A line for a photo or a burst; for a video, a line for each track."""
    timed = (face for face in result.faces if face.start is not None and not is_burst)
    tracks = sorted(timed, key=lambda face: face.start or 0)
    for track in tracks:
        text = f"{result.photo}: {clock(track.start)} to {clock(track.end)} {_identity_text(track)}"
        emit({"photo": result.photo, **vars(track), "estimated": result.estimated}, as_json, text)
    if not tracks:
        names = ", ".join(map(_identity_text, result.faces))
        emit(result, as_json, f"{result.photo}: {result.reason or names or 'no face'}{_ESTIMATED * result.estimated}")
    for face in () if as_json else result.faces:
        for one in face.candidates:
            say(
                f"  {box_text(face.box)} {one.similarity:.3f} {person_text(one.person, one.id)}{' passes' * one.passes}"
            )


def _identity_text(face: Identity) -> str:
    unnamed = f"undecided ({face.reason})" if face.reason else "unknown"
    return f"{person_text(face.person, face.id) if face.person else unnamed} {box_text(face.box)}"


@click.command(cls=options.Command)
@click.argument("folders", nargs=-1, metavar="[DIR]...")
@click.option("--prune", is_flag=True, help="Also remove the photos of a folder that is missing or empty.")
@click.option("--again", is_flag=True, help="Look afresh at unchanged photos.")
@click.option("--exclude", multiple=True, metavar="GLOB", help="Leave out these files or folders, now and later.")
@click.option("--include", multiple=True, metavar="GLOB", help="Take back an earlier --exclude.")
@click.option("--restore", multiple=True, metavar="PHOTO", help="Find this photo's forgotten faces again.")
@click.option("--cluster", metavar="ADDRESS", help="Spread the work over this Dask scheduler's workers.")
@options.smallest_face
@options.common
def index(settings: Settings, folders: tuple[str, ...], **how: Any) -> None:
    """Bring the gallery up to date with folders of photos and videos; with no DIR, all that were indexed before."""
    with progress_bar("Indexing") as progress:
        result = settings.open_gallery().index(*folders, progress=progress, **how)
    for entry in () if settings.as_json else result.skipped:
        say(f"skipped {entry.photo}: {entry.reason}")
    for lost in () if settings.as_json else result.lost:
        say(f"lost the name {person_text(lost.person, lost.id)}: their face is no longer found in {lost.photo}")
    emit(result, settings.as_json, result.summary())
    if result.unplaced and not settings.as_json:
        tell(
            f"{counted(result.unplaced, 'photo')} with a listed name that has no face yet; "
            "see `faceverify groups` and `faceverify gallery faces --unnamed`"
        )
    if result.disputed:
        tell(f"{counted(result.disputed, 'tag')} unlike that person's other faces; see `faceverify people disputed`")


@click.command(cls=options.Command)
@click.argument("photo", required=False)
@click.option("--person", multiple=True, metavar="NAME", help="Look for this enrolled person. Repeat it for several.")
@click.option("--id", multiple=True, metavar="ID", help="The same, by your own exact ID.")
@click.option("--any", is_flag=True, help="List photos of any of those people, not only of all together.")
@click.option("--after", metavar="DATE", help="Taken on or after 2019, 2019-07 or 2019-07-04.")
@click.option("--before", metavar="DATE", help="Taken before the start of that year, month or day.")
@click.option("--maybe", is_flag=True, help="Add near matches.")
@click.option("--alone", is_flag=True, help="Only pictures with nobody else in them.")
@click.option("--without", multiple=True, metavar="NAME", help="Leave out the pictures that this person is in.")
@click.option("--confirmed", is_flag=True, help="Only faces that have the name, and no guesses.")
@click.option("--sort", type=click.Choice(["similarity", "date"]), default="similarity", help="Best or oldest first.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="List only the first N pictures.")
@click.option("--copy-to", type=options.NEW_FOLDER, metavar="DIR", help="Copy the files here. Nothing is overwritten.")
@click.option("--by", type=click.Choice(["year"]), help="Copy into a subfolder for each year, and one for the undated.")
@click.option("--jpeg", is_flag=True, help="Convert the copies of photos that are not JPEG.")
@options.face
@options.common
def search(settings: Settings, photo: str | None, **request: Any) -> int:
    """List the indexed photos and videos of a person, best first."""
    matches = settings.open_gallery().search(photo, **request)
    for match in matches:
        emit(match, settings.as_json, _match_text(match))
    if not settings.as_json:
        tell(f"{counted(len(matches), 'photo')} found{_ESTIMATED * any(match.estimated for match in matches)}")
    if matches.undated:
        tell(f"{counted(matches.undated, 'undated picture')} left out; search without dates to see them")
    uncopied = dict.fromkeys(match.photo for match in matches if request["copy_to"] and match.copy is None)
    for path in uncopied:
        tell(f"error: {path}: missing or unreadable, so not copied; plug in the drive, or index again")
    return FAILED if uncopied else 0


def _match_text(match: Match) -> str:
    when = "" if match.time is None else f" at {clock(match.time)}"
    notes = "  maybe" * match.maybe + f"  and {counted(len(match.copies), 'other file')}" * bool(match.copies)
    return f"{match.similarity:.3f}  {match.photo}{when}  face {match.face} {box_text(match.box)}{notes}"


COMMANDS = [enroll, identify, index, search]
