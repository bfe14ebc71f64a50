"""Indexed files for the browser to fetch. They are streamed, since a video or a ZIP may not fit in memory."""

import hmac
import io
import itertools
import os
import secrets
import threading
import time
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from faceverify import PhotoError
from faceverify.media.photos import as_jpeg, read_photo
from faceverify.media.sources import is_video, open_file
from faceverify.system.text import printable

Answer = Callable[[Sequence[str]], Response]

_LINKS, _LINK_SECONDS = 256, 3600
_LONGEST_SIDE = 8192
_CHUNK_BYTES = 2**20


class Downloads:
    """Only what a page has shown can be fetched, through a link that cannot be guessed and soon expires."""

    def __init__(self) -> None:
        self._key, self._lock = secrets.token_bytes(), threading.Lock()
        self._links: dict[str, tuple[Answer, Sequence[str], float]] = {}
        self.route = Route("/files/{token}", self._fetch)

    def link(self, answer: Answer, *paths: str) -> str:
        token = hmac.digest(self._key, ascii((answer.__name__, paths)).encode(), "sha256").hex()
        with self._lock:
            self._links.pop(token, None)
            self._links[token] = answer, paths, time.monotonic() + _LINK_SECONDS
            if len(self._links) > _LINKS:
                del self._links[next(iter(self._links))]
        return f"files/{token}"

    def revoke_all(self) -> None:
        with self._lock:
            self._links.clear()

    def _fetch(self, request: Request) -> Response:
        link = self._links.get(request.path_params["token"])
        if link is None or link[2] < time.monotonic():
            return PlainTextResponse("This link has expired. Reload the page that it came from.", 404)
        try:
            response = link[0](link[1])
        except PhotoError as error:
            return PlainTextResponse(printable(str(error)), 404)
        response.headers.update({"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"})
        return response


def full_photo(paths: Sequence[str]) -> Response:
    """Upright and as a JPEG, since browsers cannot show HEIC, TIFF or raw files."""
    rgb = read_photo(paths[0], _LONGEST_SIDE).overview(_LONGEST_SIDE).rgb
    return Response(as_jpeg(rgb), media_type="image/jpeg")


def whole_video(paths: Sequence[str]) -> Response:
    if not is_video(paths[0]):
        raise PhotoError(paths[0], "no longer there; check the drive")
    return FileResponse(paths[0], media_type="video/mp4", filename=printable(Path(paths[0]).name))


def path_list(paths: Sequence[str]) -> Response:
    return Response(_one_a_line(paths), media_type="text/plain", headers=_saved_as("photos.txt"))


def originals(paths: Sequence[str]) -> Response:
    return StreamingResponse(_zipped(paths), media_type="application/zip", headers=_saved_as("photos.zip"))


def _saved_as(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}


def _one_a_line(paths: Sequence[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\n" for path in paths)


class _Pipe(io.RawIOBase):
    """Holds what was written until it is taken."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []

    def write(self, chunk: bytes) -> int:  # type: ignore[override]
        self._chunks.append(bytes(chunk))
        return len(chunk)

    def take(self) -> bytes:
        chunks, self._chunks = self._chunks, []
        return b"".join(chunks)


def _zipped(paths: Sequence[str]) -> Iterator[bytes]:
    """Files that cannot be opened are listed in missing.txt."""
    pipe, missing, taken = _Pipe(), [], {"missing.txt"}
    with zipfile.ZipFile(pipe, "w") as archive:
        for path in paths:
            with ExitStack() as stack:
                try:
                    original = stack.enter_context(open_file(path))
                except PhotoError:
                    missing.append(path)
                    continue
                entry = zipfile.ZipInfo.from_file(path, _free_name(path, taken), strict_timestamps=False)
                copy = stack.enter_context(archive.open(entry, "w"))
                while chunk := original.read(_CHUNK_BYTES):
                    copy.write(chunk)
                    yield pipe.take()
        if missing:
            archive.writestr("missing.txt", _one_a_line(missing))
    yield pipe.take()


def _free_name(path: str, taken: set[str]) -> str:
    file = Path(printable(Path(path).name).replace("\\", "_"))
    numbered = (f"{file.stem} ({number}){file.suffix}" for number in itertools.count(2))
    name = next(name for name in itertools.chain([file.name], numbered) if name.casefold() not in taken)
    taken.add(name.casefold())
    return name
