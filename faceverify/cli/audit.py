"""`audit`."""

import click

from faceverify import limits
from faceverify.cli import options
from faceverify.cli.options import Settings
from faceverify.cli.output import emit, person_text, tell

audit_days = click.option(
    "--audit-days",
    type=click.IntRange(0, limits.MOST_DAYS),
    default=limits.AUDIT_DAYS,
    show_default=True,
    metavar="DAYS",
    help="How long to keep each new record of the audit trail. 0 keeps none.",
)


@click.command(cls=options.Command)
@click.argument("name", required=False)
@options.person_id
@click.option("--after", metavar="DATE", help="From the start of this year, month, day or minute, in UTC.")
@click.option("--before", metavar="DATE", help="Until the start of this one.")
@options.common
def audit(settings: Settings, name: str | None, id: str | None, after: str | None, before: str | None) -> None:
    """List recorded decisions and changes, newest last; with NAME or --id, only that person's."""
    records = settings.open_gallery().audit(name, id=id, after=after, before=before)
    for record in records:
        who = f" {person_text(record.person, record.id)}" if record.person else ""
        details = f" ({record.code})" * bool(record.code) + f", key {record.key}" * bool(record.key)
        emit(record, settings.as_json, f"{record.time} {record.action}{who}: {record.decision}{details}")
    if not records:
        tell("no records; `serve` and `watch` keep them, and `people forget` records each erasure")


COMMANDS = [audit]
