"""`groups` and its corrections."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from faceverify.cli import options
from faceverify.cli.output import box_text, emit, say, tell
from faceverify.system.text import counted

if TYPE_CHECKING:
    from faceverify.gallery.gallery import Gallery

_NUMBER = click.IntRange(1, 2**62)


@click.group(invoke_without_command=True)
@options.common
def groups(as_json: bool, gallery: str | None, model: str | None, detector: str | None, workers: int | None) -> None:
    """List groups of unnamed faces that seem to be one person."""
    if click.get_current_context().invoked_subcommand:
        if gallery:
            raise click.UsageError("Put --gallery after the subcommand's name.")
        return
    with options.open_gallery(gallery, model, detector, workers) as opened:
        found = opened.groups()
        for group in found:
            faces = opened.faces(group.faces)
            emit({"group": group.group, "faces": faces}, as_json, f"group {group.group}: {len(faces)} faces")
            for face in () if as_json else faces:
                say(f"  face {face.face}  {face.photo} {box_text(face.box)}")
    if not as_json:
        tell(f"{counted(len(found), 'group')}; name one with `faceverify groups name GROUP NAME`")


@groups.command()
@click.argument("group", type=_NUMBER)
@click.argument("name")
@options.common
def name(opened: Gallery, group: int, name: str, as_json: bool) -> None:
    """Give a group's faces a name."""
    named = opened.name_group(group, name)
    emit({"person": name, "faces": named}, as_json, f"named {counted(named, 'face')} {name}")


@groups.command()
@click.argument("group", type=_NUMBER)
@click.argument("faces", nargs=-1, required=True, type=_NUMBER, metavar="FACE...")
@options.common
def split(opened: Gallery, group: int, faces: tuple[int, ...], as_json: bool) -> None:
    """Move faces out of a group, for good."""
    opened.split_group(group, faces)
    emit({"group": group, "faces": faces}, as_json, f"moved {counted(len(faces), 'face')} out of group {group}")


@groups.command()
@click.argument("face", type=_NUMBER)
@click.option("--person", metavar="NAME", help="Whom the face is not.  [default: its own person or group]")
@options.common
def reject(opened: Gallery, face: int, person: str | None, as_json: bool) -> None:
    """Say that a face is not this person, or not one of its group."""
    opened.reject(face, person)
    emit({"face": face, "person": person}, as_json, f"rejected face {face}")


COMMANDS = [groups]
