"""`ui`."""

from __future__ import annotations

from pathlib import Path

import click

from faceverify.cli import options
from faceverify.cli.options import Settings


@click.command(cls=options.Command)
@click.option("--host", default="127.0.0.1", show_default=True, help="Off loopback, set FACEVERIFY_SECRET.")
@click.option("--port", type=click.IntRange(1, 65535), default=8501, show_default=True)
@click.option("--folder", "folders", type=options.FOLDER, multiple=True, help="Visitors may index only these folders.")
@options.liveness_model
@options.common
def ui(settings: Settings, host: str, port: int, folders: tuple[Path, ...]) -> None:
    """Enrol, verify and browse in a web browser."""
    from faceverify_ui.launch import launch

    launch(settings.open_gallery(missing_ok=True), host, port, folders)


COMMANDS = [ui]
