"""The replies that are not the library's own results, and every reply's form on the wire."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Generic, Literal, Self, TypeVar

from starlette.responses import Response

from faceverify.faces.results import Box, EmbeddedFaces, Face
from faceverify.models.embedder import unit_length
from faceverify.reasons import Reason
from faceverify.server.fields import Paged
from faceverify.system.text import printable

Item = TypeVar("Item")

NEXT_OFFSET = "X-Next-Offset"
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


@dataclass(frozen=True)
class Page(Generic[Item]):
    """It is sent as a plain array, with `next_offset` in a header."""

    items: list[Item]
    next_offset: int | None


def paged(wanted: Paged, listing: Callable[[int, int | None], list[Item]]) -> Page[Item]:
    """`listing` takes an offset and a limit. It is asked for one item too many, to learn whether there are more."""
    items = listing(wanted.offset, wanted.limit and wanted.limit + 1)
    more = wanted.limit and len(items) > wanted.limit
    return Page(items[: wanted.limit], wanted.offset + len(items) - 1 if more else None)


class Jpeg(Response):
    media_type = "image/jpeg"


class PrometheusText(Response):
    media_type = "text/plain; version=0.0.4"


def response_for(result: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    if isinstance(result, Response):
        return result
    if result is None:
        return Response(status_code=204)
    if isinstance(result, Page):
        more = {NEXT_OFFSET: str(result.next_offset)} if result.next_offset else None
        return response_for(result.items, status, more)
    text = json.dumps(result, default=vars, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    # A path that is not valid UTF-8 has no form in JSON.
    text = _SURROGATE.sub(lambda match: "\\" + printable(match[0]), text)
    return Response(text, status, headers, "application/json")
