"""`gallery`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from faceverify.cli import options
from faceverify.cli.options import Settings
from faceverify.cli.output import emit, progress_bar
from faceverify.system.text import counted

if TYPE_CHECKING:
    from faceverify.gallery.gallery import Gallery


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
        emit(
            folder,
            settings.as_json,
            f"{folder.folder}: {counted(folder.photos, 'photo')}{' (missing)' * (not folder.present)}",
        )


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
@options.common
def write_xmp(settings: Settings) -> None:
    """Write named faces to XMP sidecar files beside the photos."""
    with progress_bar("Writing") as progress:
        results = settings.open_gallery().write_xmp(progress)
    for result in results:
        emit(result, settings.as_json, f"{result.sidecar}: {result.reason or 'up to date'}")


COMMANDS = [upkeep]
