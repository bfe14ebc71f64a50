"""From a request's query string, form or JSON body to its typed fields, within the limits on uploads."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json
from starlette.datastructures import UploadFile
from starlette.formparsers import FormParser, MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request

from faceverify import limits
from faceverify.media.sources import NamedBytes
from faceverify.reasons import Reason
from faceverify.server.failures import RequestError, malformed
from faceverify.server.fields import JSON_BODY, MAY_BE_EMPTY, REPEATABLE, Fields
from faceverify.server.queues import overloaded


class _InMemoryParser(MultiPartParser):
    spool_max_size = limits.UPLOAD_BYTES  # Starlette would send every phone's photo through a temporary file.


class Parser:
    """Counts the bytes that this process's requests hold, from their arrival until they are answered."""

    def __init__(self) -> None:
        self._held = 0

    @asynccontextmanager
    async def fields(self, request: Request, model: type[Fields]) -> AsyncIterator[Fields]:
        received = 0

        async def body() -> AsyncGenerator[bytes, None]:
            nonlocal received
            _check_size(int(request.headers.get("content-length", 0)))
            async for chunk in _arriving(request):
                received += len(chunk)
                self._held += len(chunk)
                _check_size(received)
                if self._held > limits.UPLOAD_BYTES_HELD:
                    raise overloaded()
                yield chunk

        try:
            if request.method != "POST":
                given = [*request.path_params.items(), *request.query_params.multi_items()]
                yield _validated(model, _gathered(model, given))
            elif request.query_params:
                raise malformed("this endpoint takes its fields in the body", next(iter(request.query_params)))
            else:
                yield await _from_body(request, body(), model)
        finally:
            self._held -= received


async def _arriving(request: Request) -> AsyncIterator[bytes]:
    chunks = request.stream()
    try:
        while True:
            async with asyncio.timeout(limits.UPLOAD_PAUSE_SECONDS):
                chunk = await anext(chunks, None)
            if chunk is None:
                return
            yield chunk
    except (TimeoutError, ClientDisconnect):
        raise RequestError("the request's body stopped arriving; send it again", status=408) from None


def _check_size(size: int) -> None:
    if size > limits.UPLOAD_BYTES:
        message = f"the request is larger than the limit of {limits.UPLOAD_BYTES >> 20} MiB; send smaller photos"
        raise RequestError(message, Reason.TOO_LARGE)


async def _from_body(request: Request, body: AsyncGenerator[bytes, None], model: type[Fields]) -> Fields:
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind in ("multipart/form-data", "application/x-www-form-urlencoded"):
        return _validated(model, _gathered(model, await _form(request, body, kind == "multipart/form-data")))
    content = b"".join([chunk async for chunk in body])
    if content and kind != "application/json":
        raise RequestError("set Content-Type to multipart/form-data or application/json", status=415)
    try:
        values = from_json(content or b"{}", allow_inf_nan=False)
    except ValueError as error:
        raise malformed(f"the body is not JSON ({error})") from error
    if not isinstance(values, dict):
        raise malformed("the body must be a JSON object")
    return _validated(model, values, JSON_BODY)


async def _form(request: Request, body: AsyncGenerator[bytes, None], multipart: bool) -> list[tuple[str, Any]]:
    parser = _InMemoryParser(request.headers, body) if multipart else FormParser(request.headers, body)
    try:
        form = await parser.parse()
    except MultiPartException as error:
        # Starlette stops at 1,000 files, before the fields' own limit is applied.
        if isinstance(parser, MultiPartParser) and len(parser.items) >= parser.max_files:
            message = f"too many parts; the limit is {limits.UPLOAD_FILES} files"
            raise RequestError(message, Reason.TOO_LARGE) from error
        raise malformed(f"the form cannot be read ({error.message})") from error
    items = [(name, _content(value)) for name, value in form.multi_items()]
    await form.close()
    return items


def _content(value: str | UploadFile) -> str | NamedBytes:
    if isinstance(value, str):
        return value
    upload = NamedBytes(value.file.read(), value.filename or "")
    return upload if upload or upload.name else ""  # A browser sends a file input that was left empty.


def _gathered(model: type[Fields], given: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, value in given:
        marks = model.model_fields[name].metadata if name in model.model_fields else [MAY_BE_EMPTY]
        if isinstance(value, str) and not value and MAY_BE_EMPTY not in marks:
            continue
        if REPEATABLE in marks:
            values.setdefault(name, []).append(value)
        elif name in values and name in model.model_fields:
            raise malformed("takes one value, but was given twice", name)
        else:
            values[name] = value
    return values


def _validated(model: type[Fields], values: dict[str, Any], context: str | None = None) -> Fields:
    if unknown := [name for name in values if name not in model.model_fields]:
        raise malformed(f"no such field; expected {', '.join(model.model_fields) or 'none'}", unknown[0][:100])
    try:
        return model.model_validate(values, strict=context == JSON_BODY, context=context)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        raise malformed(first["msg"][:1].lower() + first["msg"][1:], str(first["loc"][0])) from None
