"""`gallery`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from faceverify.cli import options
from faceverify.cli.output import emit, progress_bar
from faceverify.system.text import counted

if TYPE_CHECKING:
    from faceverify.gallery.gallery import Gallery


@click.group("gallery")
def upkeep() -> None:
    """Inspect, export, import and migrate a gallery."""


def _emit_info(opened: Gallery, as_json: bool, prefix: str = "") -> None:
    info = opened.info()
    counts = (
        counted(info.photos, "indexed photo"),
        counted(info.faces, "face"),
        counted(info.people, "person", "people"),
    )
    emit(info, as_json, f"{prefix}{opened.path}: {', '.join(counts)}; model {info.model}")


@upkeep.command()
@options.common
def info(opened: Gallery, as_json: bool) -> None:
    """Count what the gallery holds."""
    _emit_info(opened, as_json)


@upkeep.command()
@click.argument("file")
@options.common
def export(opened: Gallery, file: str, as_json: bool) -> None:
    """Write the gallery to a portable ZIP file."""
    opened.export_to(file)
    _emit_info(opened, as_json, "exported ")


@upkeep.command("import")
@click.argument("file")
@options.common
def import_(opened: Gallery, file: str, as_json: bool) -> None:
    """Add an exported gallery to this one."""
    opened.import_from(file)
    _emit_info(opened, as_json, "imported into ")


@upkeep.command()
@options.common
def migrate(opened: Gallery, model: str | None, as_json: bool) -> None:
    """Embed every face again with --model, keeping every name."""
    with progress_bar("Migrating", "faces") as progress:
        opened.migrate(model, progress)
    _emit_info(opened, as_json, "migrated ")


@upkeep.command("write-xmp")
@options.common
def write_xmp(opened: Gallery, as_json: bool) -> None:
    """Write named faces to XMP sidecar files beside the photos."""
    for result in opened.write_xmp():
        emit(result, as_json, f"{result.sidecar}: {result.reason or 'up to date'}")


COMMANDS = [upkeep]
