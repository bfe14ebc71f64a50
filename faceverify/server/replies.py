"""The replies that are not the library's own results, and every reply's form on the wire."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeVar

from fastapi import Request, Response

from faceverify.faces.results import Box, EmbeddedFaces, Face
from faceverify.models.embedder import unit_length
from faceverify.reasons import Reason
from faceverify.server.failures import RequestError
from faceverify.server.fields import Paged
from faceverify.system.text import printable

Item = TypeVar("Item")

NEXT_OFFSET = "X-Next-Offset"
_MORE = {"description": "The `offset` of the next page; absent on the last", "schema": {"type": "integer"}}
PAGED: dict[int | str, dict[str, Any]] = {200: {"headers": {NEXT_OFFSET: _MORE}}}
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Health:
    status: Literal["ok"]


@dataclass(frozen=True)
class Detected:
    photo: str
    faces: list[Face]


@dataclass(frozen=True)
class EmbeddedFace:
    box: Box
    embedding: list[float]
    problem: str | None
    code: Reason | None


@dataclass(frozen=True)
class Embedded:
    """`code` says why no face was chosen, if so."""

    photo: str
    model: str
    faces: list[EmbeddedFace]
    code: Reason | None

    @classmethod
    def of(cls, analysis: EmbeddedFaces) -> Self:
        pairs = zip(analysis.faces, unit_length(analysis.embeddings).tolist(), strict=True)
        faces = [EmbeddedFace(face.box, embedding, face.problem, face.code) for face, embedding in pairs]
        return cls(analysis.photo, analysis.model, faces, analysis.code)


class Page(list[Item]):
    next_offset: int | None


def paged(wanted: Paged, listing: Callable[[int, int | None], list[Item]]) -> Page[Item]:
    """`listing` takes an offset and a limit. It is asked for one item too many, to learn whether there are more."""
    items = listing(wanted.offset, wanted.limit and wanted.limit + 1)
    page = Page(items[: wanted.limit])
    page.next_offset = wanted.offset + len(page) if len(items) > len(page) else None
    return page


def response_for(result: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """A result as the command line's JSON. Pydantic's would lack the fields that a result computes."""
    if isinstance(result, Response):
        return result
    if result is None:
        return Response(status_code=204)
    if isinstance(result, Page) and result.next_offset:
        headers = {NEXT_OFFSET: str(result.next_offset)}
    text = json.dumps(result, default=vars, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    # A path that is not valid UTF-8 has no form in JSON.
    text = _SURROGATE.sub(lambda match: "\\" + printable(match[0]), text)
    return Response(text, status, headers, "application/json")


def refusal(request: Request, error: RequestError) -> Response:
    request.scope["outcome"].code = error.code
    return response_for(error.failure, error.status, error.headers)
