"""`gallery`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from faceverify.cli import options
from faceverify.cli.forgetting import apply_erasures
from faceverify.cli.options import Settings
from faceverify.cli.output import emit, face_text, person_text, progress_bar, tell
from faceverify.system.text import counted

if TYPE_CHECKING:
    from faceverify.gallery.gallery import Gallery
    from faceverify.gallery.results import GalleryFace


@click.group("gallery", cls=options.Group)
def upkeep() -> None:
    """Inspect, export, import and migrate a gallery."""


def _emit_info(gallery: Gallery, as_json: bool, prefix: str = "") -> None:
    info = gallery.info()
    counts = (
        counted(info.photos, "indexed photo"),
        counted(info.faces, "face"),
        counted(info.people, "person", "people"),
    )
    emit(info, as_json, f"{prefix}{gallery.path}: {', '.join(counts)}; model {info.model}")


@upkeep.command()
@options.common
def info(settings: Settings) -> None:
    """Count what the gallery holds."""
    _emit_info(settings.open_gallery(), settings.as_json)


@upkeep.command()
@click.option("--remove", metavar="DIR", help="Drop this folder's photos from the gallery. No file is touched.")
@options.common
def folders(settings: Settings, remove: str | None) -> None:
    """List the indexed folders, or drop one."""
    gallery = settings.open_gallery()
    if remove is not None:
        photos = gallery.remove_folder(remove)
        emit(
            {"folder": remove, "removed": photos}, settings.as_json, f"removed {remove} and {counted(photos, 'photo')}"
        )
        return
    for folder in gallery.folders():
        notes = " (missing)" * (not folder.present) + " (unfinished; index it again)" * (not folder.finished)
        notes += "".join(f'; excluding "{one}"' for one in folder.exclude)
        emit(folder, settings.as_json, f"{folder.folder}: {counted(folder.photos, 'photo')}{notes}")


@upkeep.command()
@click.argument("photo", required=False)
@click.option("--unnamed", is_flag=True, help="List only the faces that have no name.")
@options.common
def faces(settings: Settings, photo: str | None, unnamed: bool) -> None:
    """List the faces of an indexed photo, or all faces, with their numbers."""
    gallery = settings.open_gallery()
    found = gallery.faces(photo=photo, unnamed=unnamed)
    metadata = {(person.person, person.id): person.metadata for person in gallery.people()}
    for face in found:
        fields = vars(face) | {"metadata": metadata.get((face.person or "", face.id))}
        emit(fields, settings.as_json, f"{face_text(face)}  {_whose(face)}")
    if not settings.as_json:
        tell(f"{counted(len(found), 'face')}; name one with `faceverify people name FACE --person NAME`")


def _whose(face: GalleryFace) -> str:
    if face.person:
        return person_text(face.person, face.id)
    like = f", like {person_text(face.guess.person, face.guess.id)}" if face.guess else ""
    return f"unnamed{like}" + f"; the photo lists {', '.join(face.listed)}" * bool(face.listed)


@upkeep.command()
@click.argument("file")
@options.common
def export(settings: Settings, file: str) -> None:
    """Write the gallery to a portable ZIP file."""
    (gallery := settings.open_gallery()).export_to(file)
    _emit_info(gallery, settings.as_json, "exported ")


@upkeep.command("import")
@click.argument("file")
@options.common
def import_(settings: Settings, file: str) -> None:
    """Add an exported gallery to this one."""
    with progress_bar("Importing", "faces") as progress:
        (gallery := settings.open_gallery()).import_from(file, progress)
    _emit_info(gallery, settings.as_json, "imported into ")


@upkeep.command()
@options.common
def migrate(settings: Settings) -> None:
    """Embed every face again with --model, keeping every name. `--model vgg16-face` is the shipped one."""
    with progress_bar("Migrating", "faces") as progress:
        (gallery := settings.open_gallery()).migrate(progress=progress)
    _emit_info(gallery, settings.as_json, "migrated ")


@upkeep.command("write-xmp")
@click.option("--dry-run", is_flag=True, help="List what would be written, and write nothing.")
@options.common
def write_xmp(settings: Settings, dry_run: bool) -> None:
    """Write named faces to XMP sidecar files beside the photos."""
    with progress_bar("Writing") as progress:
        results = settings.open_gallery().write_xmp(progress, dry_run=dry_run)
    for result in results:
        would = f"would write {', '.join(result.people) or 'no name'}" if dry_run and result.changed else None
        outcome = "; ".join(filter(None, (would, result.reason))) or "up to date"
        emit(result, settings.as_json, f"{result.sidecar}: {outcome}")
    if not results:
        tell("nothing to write; guessed and inferred names are not written, so name some faces first")


@upkeep.command()
@click.option("--out", metavar="FILE", help="Add them to this list, which is kept apart from the backups.")
@options.common
def erasures(settings: Settings, out: str | None) -> None:
    """List the random identifiers of those who were forgotten, for `apply-erasures`."""
    listed = settings.open_gallery().erasures(out)
    for erasure in listed if out is None or settings.as_json else ():
        emit(erasure, as_json=True)  # The list has this one form, however it is saved.
    if out is not None:
        tell(f"{out} has this gallery's {counted(len(listed), 'erasure')}")


upkeep.add_command(apply_erasures)
COMMANDS = [upkeep]
