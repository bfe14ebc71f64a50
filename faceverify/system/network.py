"""Who may reach the web UI and the HTTP API. Both servers sit behind the one guard here."""

import hmac
import ipaddress
import json
import os
import re
import socket
from collections.abc import Awaitable, Callable, Collection, MutableMapping
from typing import Any
from urllib.parse import urlsplit

from faceverify.errors import FaceVerifyError
from faceverify.reasons import Reason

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


def listen(host: str, port: int, reuse_port: bool = False) -> socket.socket:
    """A listening socket. Left to open it themselves, the servers exit with a verdict's code if the port is taken."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, reuse_port=reuse_port)
    except OSError as error:
        raise FaceVerifyError(f"cannot listen on {host}, port {port} ({error.strerror}); choose another") from error


def url_of(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def check_address(host: str, port: int) -> str:
    """The server's URL, once it is known to be free."""
    listen(host, port).close()
    return url_of(host, port)


def clean_origin(url: str) -> str:
    """A site as browsers name it in the Origin header: in lower case, with no path and no default port."""
    parts = re.fullmatch(r"(https?)://([a-z0-9._-]+|\[[0-9a-f:]+\])(:\d+)?/?", url.lower())
    if not parts:
        raise FaceVerifyError(f"expected one site to allow, such as https://app.example.com, got {url!r}")
    scheme, name, port = parts.groups("")
    return f"{scheme}://{name}{'' if (scheme, port) in (('http', ':80'), ('https', ':443')) else port}"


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
    """ASGI middleware that turns away other sites' pages, except those of `allowed_origins`."""

    def __init__(self, app: App, has_secret: bool, allowed_origins: Collection[str] = ()) -> None:
        self._app, self._has_secret, self._allowed_origins = app, has_secret, allowed_origins

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope.get("headers", ())}

        async def send_unframed(message: Message) -> None:
            if message["type"] == "http.response.start":
                # In a frame, another page could steer the user's clicks.
                message["headers"] = [*message.get("headers", ()), (b"x-frame-options", b"SAMEORIGIN")]
            await send(message)

        origin = None if headers.get("origin") in self._allowed_origins else headers.get("origin")
        if scope["type"] == "lifespan" or not foreign_page(headers.get("host", ""), origin, self._has_secret):
            await self._app(scope, receive, send_unframed)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            error = "requests from other sites are refused; use this server's own address"
            body = json.dumps({"error": error, "code": Reason.FORBIDDEN, "field": None})
            await send(
                {"type": "http.response.start", "status": 403, "headers": [(b"content-type", b"application/json")]}
            )
            await send({"type": "http.response.body", "body": body.encode()})
