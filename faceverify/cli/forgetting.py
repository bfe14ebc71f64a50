"""The commands that erase people: `people forget`, `people expire` and `gallery apply-erasures`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import click

from faceverify import limits
from faceverify.cli import options
from faceverify.cli.options import Settings
from faceverify.cli.output import emit, face_text, person_text, say, tell
from faceverify.system.text import counted, printable

if TYPE_CHECKING:
    from faceverify.gallery.results import Forgetting

_confirmation = options.together(
    click.option("--yes", is_flag=True, help="Do not ask first."),
    click.option("--dry-run", is_flag=True, help="List every face and sidecar that would go, and erase nothing."),
)


@click.command(cls=options.Command)
@click.argument("name", required=False)
@options.person_id
@_confirmation
@click.option("--shown", metavar="TOKEN", help="A dry run's token. Refuse if what would go has changed since.")
@options.common
def forget(settings: Settings, name: str | None, id: str | None, yes: bool, dry_run: bool, shown: str | None) -> None:
    """Erase a person's name and faces, for good. Photos are not touched."""
    _require_confirmation(yes, dry_run)
    gallery = settings.open_gallery()
    plan = gallery.forget(name, id=id, dry_run=True)
    if dry_run:
        emit(plan, settings.as_json)
        _list(plan, (lambda line: None) if settings.as_json else say)
        return
    if not yes:
        _list(plan, tell)
        click.confirm(printable(f"Erase {plan.person} and {counted(len(plan.faces), 'face')}?"), abort=True, err=True)
    erased = gallery.forget(name, id=id, shown=(None if yes else plan) if shown is None else shown)
    _report(plan, erased, settings.as_json)


@click.command(cls=options.Command)
@click.option(
    "--unused-for",
    type=click.IntRange(1, limits.MOST_DAYS),
    required=True,
    metavar="DAYS",
    help="The whole days that have passed since their enrolment and their last match.",
)
@_confirmation
@options.common
def expire(settings: Settings, unused_for: int, yes: bool, dry_run: bool) -> None:
    """Forget everyone who has not been matched for that long. Anyone who is named in an indexed photo stays."""
    _require_confirmation(yes, dry_run)
    if not _forget_each(partial(settings.open_gallery().expire, unused_for), yes, dry_run, settings.as_json):
        tell(f"nobody has been idle for {counted(unused_for, 'day')}")


@click.command("apply-erasures", cls=options.Command)
@click.argument("file")
@_confirmation
@options.common
def apply_erasures(settings: Settings, file: str, yes: bool, dry_run: bool) -> None:
    """Forget again those in a list of erasures, after a backup has brought them back."""
    _require_confirmation(yes, dry_run)
    if not _forget_each(partial(settings.open_gallery().apply_erasures, file), yes, dry_run, settings.as_json):
        tell("nobody on the list is in the gallery")


def _require_confirmation(yes: bool, dry_run: bool) -> None:
    if not (yes or dry_run or sys.stdin.isatty()):
        raise click.UsageError("Forgetting cannot be undone; add --yes to confirm, or --dry-run to see what would go.")


def _forget_each(erase: Callable[..., list[Forgetting]], yes: bool, dry_run: bool, as_json: bool) -> int:
    """Preview, confirm and erase. Gives the number of people who were due."""
    plans, write = erase(dry_run=True), say if dry_run else tell
    for plan in plans if dry_run or not yes else ():
        if dry_run and as_json:
            emit(plan, as_json)
        else:
            write(f"forget {person_text(plan.person, plan.id)}")
            _list(plan, lambda line: write(f"  {line}"))
    if not dry_run:
        if plans and not yes:
            click.confirm(f"Erase {counted(len(plans), 'person', 'people')}?", abort=True, err=True)
        for plan in (erased := erase(shown=plans)):
            _report(plan, len(plan.faces), as_json)
        if spared := len(plans) - len(erased):
            tell(f"passed over {counted(spared, 'person', 'people')}, matched or changed since the list was made")
    return len(plans)


def _report(plan: Forgetting, erased: int, as_json: bool) -> None:
    result = {"person": plan.person, "id": plan.id, "faces": erased, "near": plan.near, "named_in": plan.named_in}
    result["unsearched"] = plan.unsearched
    emit(result, as_json, f"forgot {plan.person} and {counted(erased, 'face')}")
    if as_json:
        return
    if plan.unsearched:
        tell("These folders are missing or empty and could not be searched. Sidecars there may still hold the name:")
        for folder in plan.unsearched:
            tell(f"  {folder}")
    if plan.named_in:
        tell("Other programs wrote the name in these files, which were left. Take it out with the program that did:")
        for path in plan.named_in:
            tell(f"  {path}")
    if plan.near:
        tell("These near matches were left. To erase some, give them a name with `people name`, and forget that name:")
        for face in plan.near:
            tell(f"  {face_text(face)}")


def _list(plan: Forgetting, write: Callable[[str], None]) -> None:
    for face in plan.faces:
        write(f"erase {face_text(face)}")
    for sidecar in plan.sidecars:
        write(f"erase the name in {sidecar}")
    for path in plan.named_in:
        write(f"leave the name that another program wrote in {path}")
    for face in plan.near:
        write(f"leave near match {face_text(face)}")
    for folder in plan.unsearched:
        write(f"cannot look in {folder}, which is missing or empty; if its drive is unplugged, plug it in first")
