"""Who may reach the web UI and the HTTP API. Both servers sit behind the one guard here."""

import hmac
import ipaddress
import json
import os
import socket
from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any
from urllib.parse import urlsplit

from faceverify.errors import FaceVerifyError

SECRET_VARIABLE = "FACEVERIFY_SECRET"
_SHORTEST_SECRET = 16

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Message, Receive, Send], Awaitable[None]]


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def secret_for(host: str) -> str | None:
    """The secret that visitors must give. It comes from the environment, since anyone can read a command line."""
    secret = os.environ.get(SECRET_VARIABLE) or None
    if (secret or not is_loopback(host)) and len(secret or "") < _SHORTEST_SECRET:
        raise FaceVerifyError(
            f"to listen on {host}, set {SECRET_VARIABLE} to {_SHORTEST_SECRET} or more random characters"
        )
    return secret


def check_address(host: str, port: int) -> str:
    """The server's URL, once it is known to be free. The servers themselves would exit with a verdict's code."""
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise FaceVerifyError(f"cannot listen on {host}, port {port} ({error.strerror}); choose another") from error
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def is_secret(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode(errors="replace"))


def foreign_page(host: str, origin: str | None, has_secret: bool) -> bool:
    """Whether a request may come from another site's page in the user's browser.

    Such a page either sends its own Origin, or has pointed its own name at this machine, which shows in Host.
    """
    try:
        renamed = not has_secret and not is_loopback(urlsplit(f"//{host}").hostname or "")
        return renamed or (origin is not None and urlsplit(origin).netloc.lower() != host.lower())
    except ValueError:
        return True


class SameSiteOnly:
    """ASGI middleware that turns away other sites' pages."""

    def __init__(self, app: App, has_secret: bool) -> None:
        self._app, self._has_secret = app, has_secret

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope.get("headers", ())}

        async def send_unframed(message: Message) -> None:
            if message["type"] == "http.response.start":
                # In a frame, another page could steer the user's clicks.
                message["headers"] = [*message.get("headers", ()), (b"x-frame-options", b"SAMEORIGIN")]
            await send(message)

        if scope["type"] == "lifespan" or not foreign_page(
            headers.get("host", ""), headers.get("origin"), self._has_secret
        ):
            await self._app(scope, receive, send_unframed)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            body = json.dumps({"error": "requests from other sites are refused; use this server's own address"})
            await send(
                {"type": "http.response.start", "status": 403, "headers": [(b"content-type", b"application/json")]}
            )
            await send({"type": "http.response.body", "body": body.encode()})
