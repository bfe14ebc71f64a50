"""What happens around FastAPI's handling of each request: limits on uploads before it, and error replies after."""

import functools
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import ExitStack
from typing import Any

import anyio
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute

from faceverify import limits
from faceverify.errors import FaceVerifyError
from faceverify.reasons import Reason
from faceverify.server.failures import RequestError, as_request_error, first_fault, malformed, overloaded
from faceverify.server.forms import body_values, urlencoded_values
from faceverify.server.monitoring import REQUEST_ID
from faceverify.server.replies import refusal, response_for


class GuardedRoute(APIRoute):
    def __init__(self, path: str, endpoint: Callable[..., object], **options: Any) -> None:
        super().__init__(path, functools.wraps(endpoint)(lambda **given: response_for(endpoint(**given))), **options)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            request.scope["outcome"].route = self.path
            try:
                with ExitStack() as until_answered:
                    return await handle(await _checked(request, until_answered))
            except RequestValidationError as error:
                return refusal(request, first_fault(error.errors()))
            except FaceVerifyError as error:
                return refusal(request, as_request_error(error))
            except Exception as error:  # Starlette would log its message, which could quote the request.
                request.scope["outcome"].note_fault(error)
                message = f"a fault in the server; its log has the details under this reply's {REQUEST_ID}"
                return refusal(request, RequestError(message, Reason.INTERNAL))

        return guarded


class _ParsedRequest(Request):
    """Hands a form or a JSON body to FastAPI as parsed JSON, since its routes can take only one of the two."""

    def __init__(self, request: Request, values: dict[str, Any]) -> None:
        super().__init__({**request.scope, "headers": [(b"content-type", b"application/json"), *request.headers.raw]})
        self._values = values

    async def body(self) -> bytes:
        return b"{}"

    async def json(self) -> dict[str, Any]:
        return self._values


async def _checked(request: Request, until_answered: ExitStack) -> Request:
    # FastAPI would read the whole body before any dependency could turn a stranger away.
    await request.app.state.access.caller(request, "client" if request.method == "POST" else "anyone")
    for name, values in urlencoded_values(request.scope["query_string"]).items():
        if request.method == "POST":
            raise malformed("this endpoint takes its fields in the body", name)
        if len(values) > 1:
            raise malformed("takes one value, but was given twice", name)
    if request.method != "POST":
        return request
    chunks = _within_limits(request, until_answered)
    return _ParsedRequest(request, await body_values(request.headers.get("content-type", ""), chunks))


async def _within_limits(request: Request, until_answered: ExitStack) -> AsyncIterator[bytes]:
    """The body's chunks. They count against this process's limit from their arrival until the reply."""
    state, received, more = request.app.state, 0, True
    until_answered.callback(lambda: setattr(state, "bytes_held", state.bytes_held - received))
    _check_size(int(request.headers.get("content-length", 0)))
    while more:
        with anyio.move_on_after(limits.UPLOAD_PAUSE_SECONDS) as pause:
            message = await request.receive()
        if pause.cancelled_caught or message["type"] != "http.request":
            raise RequestError("the request's body stopped arriving; send it again", status=408)
        chunk, more = message.get("body", b""), message.get("more_body", False)
        received += len(chunk)
        state.bytes_held += len(chunk)
        _check_size(received)
        if state.bytes_held > limits.UPLOAD_BYTES_HELD:
            raise overloaded()
        yield chunk


def _check_size(size: int) -> None:
    if size > limits.UPLOAD_BYTES:
        message = f"the request is larger than the limit of {limits.UPLOAD_BYTES >> 20} MiB; send smaller photos"
        raise RequestError(message, Reason.TOO_LARGE)
