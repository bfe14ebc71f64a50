"""`serve`."""

from typing import TYPE_CHECKING

import click

from faceverify import limits
from faceverify.cli import options
from faceverify.cli.audit import audit_days
from faceverify.cli.options import Settings
from faceverify.system.extras import require_extra

if TYPE_CHECKING:
    from faceverify.faces.pipeline import Pipeline

_NON_COMMERCIAL = "These weights are for non-commercial use only; `faceverify model get commercial` installs others."


@click.command(cls=options.Command)
@click.option("--host", default="127.0.0.1", show_default=True, help="Off loopback, set FACEVERIFY_SECRET.")
@click.option("--port", type=click.IntRange(1, 65535), default=8000, show_default=True)
@click.option(
    "--collections",
    metavar="DIR",
    envvar="FACEVERIFY_COLLECTIONS",
    help="Also serve galleries with their own keys, from a folder or a postgresql:// address.",
)
@click.option("--allow-origin", "origins", metavar="URL", multiple=True, help="Admit this site's pages.")
@click.option("--processes", type=click.IntRange(1, 256), default=1, show_default=True, help="Worker processes.")
@click.option(
    "--queue",
    type=click.IntRange(0),
    default=limits.WAITING_REQUESTS,
    show_default=True,
    help="Requests of one kind that may wait in each process; more get status 503.",
)
@audit_days
@options.liveness_model
@options.common
def serve(
    settings: Settings,
    host: str,
    port: int,
    collections: str | None,
    origins: tuple[str, ...],
    processes: int,
    queue: int,
    audit_days: int,
) -> None:
    """Offer the HTTP API."""
    require_extra("server")
    from faceverify.gallery.store import location_of
    from faceverify.server import Service, serve
    from faceverify.system.network import secret_for

    with settings.open_gallery(missing_ok=True) as gallery:
        pipeline = gallery.ready()  # A migration is done once, here, and not by each process.
    secret, where = secret_for(host), location_of(collections) if collections else None
    service = Service(gallery.path, settings.pipeline(), secret, where, origins, processes, queue, audit_days)
    in_use = [pipeline, service.pipeline] if collections else [pipeline]  # A new collection takes the second.
    serve(service, host, port, _NON_COMMERCIAL if any(map(_is_non_commercial, in_use)) else None)


def _is_non_commercial(pipeline: "Pipeline") -> bool:
    """Whether any network in use bars commercial use. The shipped face check does, if it runs."""
    licences = (card.fields.get("licence", "") for card in (pipeline.model.card, pipeline.detector.card) if card)
    return not pipeline.model.detector or any("non-commercial" in str(licence).lower() for licence in licences)


COMMANDS = [serve]
