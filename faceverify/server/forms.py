"""What a request's body or query string holds, as names and values.

Starlette's own forms spool uploads to disk, ignore a part's charset, and accept a form that was cut short.
"""

import codecs
import json
import re
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, unquote

from pydantic_core import from_json
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from faceverify import limits
from faceverify.media.sources import NamedBytes
from faceverify.reasons import Reason
from faceverify.server.failures import NOT_TEXT, RequestError, malformed

_MOST_VALUES, _MOST_JSON_VALUES, _LONGEST_URLENCODED = 1000, 1_000_000, 2**20
_FIRST_NAME = re.compile(rb"[\w%.+\[\]-]{0,200}([=&]|\Z)")
_ENCODED_FILE_NAME = re.compile(rb";\s*filename\*=\"?utf-8'[^']*'([^;\"]*)", re.IGNORECASE)
_NOT_CHARSETS = ("idna", "punycode", "unicode-escape", "raw-unicode-escape")  # Python's own; some take quadratic time


class JsonObject(dict[str, Any]):
    """A JSON body. A form is a plain dictionary, with a list of texts or files for each name."""


async def body_values(content_type: str, chunks: AsyncIterator[bytes]) -> dict[str, Any]:
    kind, options = parse_options_header(content_type)
    if kind == b"multipart/form-data":
        return _by_name(part.named_value() for part in await _parts(chunks, options.get(b"boundary")))
    content, charset = b"".join([chunk async for chunk in chunks]), options.get(b"charset")
    # `curl -d` gives this type to JSON and to a bare photo too.
    if kind == b"application/x-www-form-urlencoded" and _FIRST_NAME.match(content):
        return urlencoded_values(content, charset)
    if content and kind != b"application/json":
        raise RequestError("send a multipart form, or JSON with the Content-Type application/json", status=415)
    if not isinstance(values := parsed_json(_text(content, charset) or content or "{}"), dict):
        raise malformed("the body must be a JSON object")
    return JsonObject(values)


def parsed_json(text: str | bytes, field: str | None = None) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(values := dict(pairs)) < len(pairs):
            raise malformed("this key is given twice", field or Counter(key for key, _ in pairs).most_common(1)[0][0])
        return values

    try:
        content = text.encode() if isinstance(text, str) else text
        if sum(map(content.count, b",[{")) > _MOST_JSON_VALUES:
            raise RequestError(f"more than the limit of {_MOST_JSON_VALUES:,} JSON values", Reason.TOO_LARGE, field)
        from_json(content, allow_inf_nan=False)  # It refuses broken text and deep nesting, but not a repeated key.
        return json.loads(content, object_pairs_hook=without_repeats)
    except ValueError as error:
        raise malformed(f'expected JSON such as {{"team": "red"}} ({error})', field) from None


def urlencoded_values(content: bytes, charset: bytes | None = None) -> dict[str, list[Any]]:
    if len(content) > _LONGEST_URLENCODED:
        message = f"a form with no files is limited to {_LONGEST_URLENCODED >> 20} MiB; send a multipart form"
        raise RequestError(message, Reason.TOO_LARGE)
    _check_count(content.count(b"&") + 1)
    pairs = parse_qsl(content.decode("latin-1"), keep_blank_values=True, encoding="latin-1")
    values = _by_name((name, _text(value.encode("latin-1"), charset)) for name, value in pairs)
    if unreadable := [name for name in values if None in values[name]]:
        raise malformed(NOT_TEXT, unreadable[0])
    return values


class _Part:
    def __init__(self) -> None:
        self.headers: dict[bytes, bytes] = {}
        self.content = bytearray()

    def named_value(self) -> tuple[str, str | NamedBytes]:
        """The field's name, and its text or file. A file may have no name; an empty file input gives empty text."""
        disposition = self.headers.get(b"content-disposition", b"")
        names = {key: value.decode(errors="replace") for key, value in parse_options_header(disposition)[1].items()}
        if b"name" not in names:
            raise malformed("the form cannot be read: a part has no name")
        encoded = _ENCODED_FILE_NAME.search(disposition)
        file_name = unquote(encoded[1]) if encoded else names.get(b"filename", "")
        kind, options = parse_options_header(self.headers.get(b"content-type"))
        is_file = file_name or (self.content and kind.startswith((b"image/", b"video/")))
        text = None if is_file else _text(self.content, options.get(b"charset"))
        return names[b"name"], NamedBytes(bytes(self.content), file_name) if text is None else text


async def _parts(chunks: AsyncIterator[bytes], boundary: bytes | None) -> list[_Part]:
    if not boundary:
        raise malformed("the form's Content-Type lacks its boundary; let your HTTP client set that header")
    parts: list[_Part] = []
    header, value, ended = bytearray(), bytearray(), list[bool]()

    def begin_part() -> None:
        parts.append(_Part())
        _check_count(len(parts))

    def end_header() -> None:
        parts[-1].headers[bytes(header).lower()] = bytes(value)
        del header[:], value[:]

    callbacks: Any = {
        "on_part_begin": begin_part,
        "on_header_field": lambda data, start, end: header.extend(data[start:end]),
        "on_header_value": lambda data, start, end: value.extend(data[start:end]),
        "on_header_end": end_header,
        "on_part_data": lambda data, start, end: parts[-1].content.extend(data[start:end]),
        "on_end": lambda: ended.append(True),
    }
    with suppress(FormParserError):
        parser = MultipartParser(boundary, callbacks)
        async for chunk in chunks:
            parser.write(chunk)
    if not ended:
        raise malformed("the form cannot be read: it is cut short, has another boundary, or its lines lack CRLF")
    return parts


def _text(content: bytes | bytearray, charset: bytes | None) -> str | None:
    """The content as text, or None if it is not valid in the charset, which is UTF-8 unless given."""
    with suppress(LookupError, ValueError):
        if (codec := codecs.lookup((charset or b"utf-8").decode()).name) not in _NOT_CHARSETS:
            return content.decode("utf-8-sig" if codec == "utf-8" else codec)
    return None


def _by_name(pairs: Iterable[tuple[str, Any]]) -> dict[str, list[Any]]:
    values = defaultdict(list)
    for name, value in pairs:
        values[name].append(value)
    return values


def _check_count(values: int) -> None:
    if values > _MOST_VALUES:
        message = f"more than the limit of {_MOST_VALUES} values, of which {limits.UPLOAD_FILES} files; send fewer"
        raise RequestError(message, Reason.TOO_LARGE)
