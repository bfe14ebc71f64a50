"""The HTTP API: as thin as the CLI, with the same JSON fields."""

from faceverify.server.app import create_app, serve

__all__ = ["create_app", "serve"]
