"""The HTTP API: as thin as the CLI, with the same JSON fields."""

from faceverify.server.app import create_app
from faceverify.server.launch import serve
from faceverify.server.service import Service

__all__ = ["Service", "create_app", "serve"]
