"""`groups` and its corrections, and `undo`."""

import click

from faceverify.cli import options
from faceverify.cli.options import NUMBER, Settings
from faceverify.cli.output import emit, face_text, person_text, say, tell
from faceverify.system.text import counted

_group_numbers = click.argument("numbers", nargs=-1, required=True, type=NUMBER, metavar="GROUP...")


@click.group(cls=options.Group, invoke_without_command=True)
@click.option("--ignored", is_flag=True, help="List the groups that you chose to ignore.")
@options.common
def groups(settings: Settings, ignored: bool) -> None:
    """List groups of unnamed faces that seem to be one person."""
    if click.get_current_context().invoked_subcommand:
        return
    gallery = settings.open_gallery()
    found = gallery.groups(ignored=ignored)
    located = {face.face: face for face in gallery.faces(face for group in found for face in group.faces)}
    for group in found:
        faces, match = [located[face] for face in group.faces if face in located], group.suggestion
        text = (
            f"group {group.group}: {len(faces)} faces{f', like {person_text(match.person, match.id)}' if match else ''}"
        )
        if group.listed:
            text += (
                f"; is it {' or '.join(group.listed)}? Its photos list {'them' if group.listed[1:] else 'that name'}"
            )
        emit(vars(group) | {"faces": faces}, settings.as_json, text)
        for face in () if settings.as_json else faces:
            say(f"  {face_text(face)}")
    if not settings.as_json:
        tell(f"{counted(len(found), 'group')}; name one with `faceverify groups name GROUP NAME`")


@groups.command()
@click.argument("group", type=NUMBER)
@click.argument("name", required=False)
@options.person_id
@options.force
@options.common
def name(settings: Settings, group: int, name: str | None, id: str | None, force: bool) -> None:
    """Give a group's faces a name."""
    named = settings.open_gallery().name_group(group, name, id=id, force=force)
    emit({"person": name, "id": id, "faces": named}, settings.as_json, f"named {counted(named, 'face')} {name or id}")


@groups.command()
@click.argument("group", type=NUMBER)
@options.face_numbers
@options.common
def split(settings: Settings, group: int, faces: tuple[int, ...]) -> None:
    """Move faces out of a group, and keep them out."""
    new = settings.open_gallery().split_group(group, faces)
    text = f"moved {counted(len(faces), 'face')} out of group {group}{f' into group {new}' if new else ''}"
    emit({"group": group, "faces": faces, "new_group": new}, settings.as_json, text)


@groups.command()
@options.face_numbers
@click.option("--person", metavar="NAME", help="Whom the faces are not.  [default: their own person or group]")
@options.person_id
@options.common
def reject(settings: Settings, faces: tuple[int, ...], person: str | None, id: str | None) -> None:
    """Say that faces are not this person, or not of their group."""
    settings.open_gallery().reject(faces, person, id=id)
    for face in faces:
        emit({"face": face, "person": person, "id": id}, settings.as_json, f"rejected face {face}")


@groups.command()
@_group_numbers
@options.common
def ignore(settings: Settings, numbers: tuple[int, ...]) -> None:
    """Hide groups of strangers from review."""
    faces = settings.open_gallery().ignore_groups(numbers)
    emit({"groups": numbers, "faces": faces}, settings.as_json, f"ignored {counted(faces, 'face')}")


@groups.command()
@_group_numbers
@options.common
def restore(settings: Settings, numbers: tuple[int, ...]) -> None:
    """Show ignored groups again."""
    faces = settings.open_gallery().restore_groups(numbers)
    emit({"groups": numbers, "faces": faces}, settings.as_json, f"restored {counted(faces, 'face')}")


@click.command(cls=options.Command)
@options.common
def undo(settings: Settings) -> None:
    """Take back the last change: an enrolment, a correction, or a folder's removal."""
    step = settings.open_gallery().undo()
    about = [person_text(step.person, step.id)] if step.person else []
    about += [counted(len(step.faces), "face")] if step.faces else []
    about += [step.folder] if step.folder else []
    emit(step, settings.as_json, f"undid {step.action.replace('_', ' ')}: {', '.join(about)}".rstrip(": "))


COMMANDS = [groups, undo]
