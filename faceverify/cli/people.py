"""`people`."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from faceverify.cli import options
from faceverify.cli.output import emit, tell
from faceverify.system.text import counted, printable

if TYPE_CHECKING:
    from faceverify.gallery.gallery import Gallery


@click.group(cls=options.Group)
def people() -> None:
    """List, rename, merge and forget people."""


@people.command("list")
@options.common
def list_people(opened: Gallery, as_json: bool) -> None:
    """List everyone in the gallery."""
    everyone = opened.people()
    for person in everyone:
        emit(person, as_json, f"{person.person}: {counted(person.photos, 'photo')}")
    if not everyone:
        tell(f"nobody is in {opened.path} yet; add someone with `faceverify enroll`")


@people.command()
@click.argument("name")
@click.argument("new_name")
@options.common
def rename(opened: Gallery, name: str, new_name: str, as_json: bool) -> None:
    """Change a person's name."""
    opened.rename(name, new_name)
    emit({"person": new_name}, as_json, f"renamed {name} to {new_name}")


@people.command()
@click.argument("name")
@click.argument("into")
@options.common
def merge(opened: Gallery, name: str, into: str, as_json: bool) -> None:
    """Give all of NAME's faces to INTO."""
    opened.merge(name, into)
    emit({"person": into}, as_json, f"merged {name} into {into}")


@people.command()
@click.argument("name")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@options.common
def forget(opened: Gallery, name: str, yes: bool, as_json: bool) -> None:
    """Erase a person's name and faces from the gallery. Photos are not touched."""
    if not yes:
        if not sys.stdin.isatty():
            raise click.UsageError("Forgetting cannot be undone; add --yes to confirm.")
        click.confirm(printable(f"Erase {name} and every face that looks like them?"), abort=True, err=True)
    erased = opened.forget(name)
    emit({"person": name, "faces": erased}, as_json, f"forgot {name} and {counted(erased, 'face')}")


COMMANDS = [people]
