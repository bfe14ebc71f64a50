"""Checks made before a request's body is read."""

from fastapi import HTTPException
from fastapi.responses import JSONResponse
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from faceverify import limits
from faceverify.system.network import is_secret

_OPEN_PATHS = ("/health", "/docs", "/openapi.json")
_TOO_LARGE = f"the request is larger than the limit of {limits.UPLOAD_BYTES >> 20} MiB; send smaller photos"


class TokenAndSize:
    def __init__(self, app: ASGIApp, secret: str | None) -> None:
        self._app, self._secret = app, secret

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > limits.UPLOAD_BYTES:
                raise HTTPException(413, _TOO_LARGE)
            return message

        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive_within_limit, send)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        scheme, _, token = headers.get("authorization", "").partition(" ")
        admitted = self._secret is None or (scheme.lower() == "bearer" and is_secret(token, self._secret))
        if not admitted and scope["path"] not in _OPEN_PATHS:
            error = {"error": "send the server's secret as `Authorization: Bearer SECRET`"}
            return JSONResponse(error, 401, {"WWW-Authenticate": "Bearer"})
        if int(headers.get("content-length", 0)) > limits.UPLOAD_BYTES:
            return JSONResponse({"error": _TOO_LARGE}, 413)
        return None
