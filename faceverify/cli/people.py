"""`people`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from faceverify.cli import options
from faceverify.cli.forgetting import expire, forget
from faceverify.cli.options import Settings, name_then
from faceverify.cli.output import emit, face_text, person_text, tell
from faceverify.system.text import counted

if TYPE_CHECKING:
    from faceverify.gallery.results import Person

_person = options.together(click.argument("name", required=False), options.person_id)


@click.group(cls=options.Group)
def people() -> None:
    """List, change, merge, forget and expire people. --id can take the place of a NAME."""


@people.command("list")
@options.common
def list_people(settings: Settings) -> None:
    """List everyone in the gallery."""
    gallery = settings.open_gallery()
    everyone = gallery.people()
    for person in everyone:
        emit(person, settings.as_json, _summary(person))
    if not everyone:
        tell(f"nobody is in {gallery.path} yet; add someone with `faceverify enroll`")


@people.command()
@_person
@options.common
def show(settings: Settings, name: str | None, id: str | None) -> None:
    """List a person's faces."""
    gallery = settings.open_gallery()
    person = gallery.person(name, id=id)
    for face in gallery.faces_of(name, id=id):
        emit(vars(face) | {"metadata": person.metadata}, settings.as_json, face_text(face))
    if not settings.as_json:
        matched = f"last matched on {person.matched_on}" if person.matched_on else "never matched"
        tell(f"{_summary(person)}; enrolled on {person.enrolled_on}, {matched}")


def _summary(person: Person) -> str:
    return f"{person_text(person.person, person.id)}: {counted(person.photos, 'photo')}"


@people.command()
@options.common
def disputed(settings: Settings) -> None:
    """List the tagged faces that are unlike their person's others."""
    for face in settings.open_gallery().disputed():
        emit(face, settings.as_json, f"{person_text(str(face.person), face.id)}: {face_text(face)}")


@people.command()
@options.face_numbers
@click.option("--person", metavar="NAME", help="Whose they are; someone new or enrolled.")
@options.person_id
@options.force
@options.common
def name(settings: Settings, faces: tuple[int, ...], person: str | None, id: str | None, force: bool) -> None:
    """Give faces to a person, from whoever had them."""
    named = settings.open_gallery().name_faces(faces, person, id=id, force=force)
    emit(
        {"person": person, "id": id, "faces": named}, settings.as_json, f"named {counted(named, 'face')} {person or id}"
    )


@people.command()
@options.face_numbers
@click.option("--person", metavar="NAME", help="Refuse unless the faces are all this person's.")
@options.person_id
@options.common
def remove(settings: Settings, faces: tuple[int, ...], person: str | None, id: str | None) -> None:
    """Take faces away from their person."""
    removed = settings.open_gallery().remove_faces(faces, person, id=id)
    emit({"faces": faces}, settings.as_json, f"removed {counted(removed, 'face')}")


@people.command()
@click.argument("names", nargs=-1, metavar="NAME NEW_NAME")
@options.person_id
@options.common
def rename(settings: Settings, names: tuple[str, ...], id: str | None) -> None:
    """Change a person's name."""
    name, new_name = name_then(names, id, 1, "NAME and NEW_NAME")
    settings.open_gallery().rename(name, new_name, id=id)
    emit({"person": new_name, "id": id}, settings.as_json, f"renamed {name or id} to {new_name}")


@people.command()
@_person
@click.option("--new-id", metavar="ID", help="The ID to give them; an empty one takes theirs away.")
@options.metadata
@options.common
def update(settings: Settings, name: str | None, id: str | None, new_id: str | None, metadata: Any) -> None:
    """Change a person's ID or metadata."""
    if new_id is None and metadata is None:
        raise click.UsageError("Give --new-id or --metadata.")
    person = settings.open_gallery().update(name, id=id, new_id=new_id, metadata=metadata)
    emit(person, settings.as_json, f"updated {person_text(person.person, person.id)}")


@people.command()
@click.argument("names", nargs=-1, metavar="NAME INTO")
@options.person_id
@click.option("--into-id", metavar="ID", help="Pick INTO by ID.")
@options.force
@options.common
def merge(settings: Settings, names: tuple[str, ...], id: str | None, into_id: str | None, force: bool) -> None:
    """Give all of NAME's faces to INTO."""
    name, into, *_ = (*name_then(names, id, 0 if into_id and len(names) < 2 else 1, "NAME and INTO"), None)
    settings.open_gallery().merge(name, into, id=id, into_id=into_id, force=force)
    emit({"person": into, "id": into_id}, settings.as_json, f"merged {name or id} into {into or into_id}")


people.add_command(forget)
people.add_command(expire)
COMMANDS = [people]
