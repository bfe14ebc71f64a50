"""`serve`."""

from pathlib import Path

import click

from faceverify import limits
from faceverify.cli import options
from faceverify.cli.audit import audit_days
from faceverify.cli.options import Settings
from faceverify.system.extras import require_extra


@click.command(cls=options.Command)
@click.option("--host", default="127.0.0.1", show_default=True, help="Off loopback, set FACEVERIFY_SECRET.")
@click.option("--port", type=click.IntRange(1, 65535), default=8000, show_default=True)
@click.option("--collections", type=options.NEW_FOLDER, help="Also serve a folder of galleries, each with its own key.")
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
    collections: Path | None,
    origins: tuple[str, ...],
    processes: int,
    queue: int,
    audit_days: int,
) -> None:
    """Offer the HTTP API."""
    require_extra("server")
    from faceverify.server import Service, serve
    from faceverify.system.network import secret_for

    with settings.open_gallery(missing_ok=True) as gallery:
        gallery.ready()  # A migration is done once, here, and not by each process.
    service = Service(
        gallery.path, settings.pipeline(), secret_for(host), collections, origins, processes, queue, audit_days
    )
    serve(service, host, port)


COMMANDS = [serve]
