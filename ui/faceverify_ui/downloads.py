"""Files for the browser to save. They are streamed, since a ZIP may not fit in memory."""

import io
import os
import secrets
import tempfile
import threading
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from faceverify import FaceVerifyError, Gallery, PhotoError
from faceverify.media.sources import open_file
from faceverify.system.text import numbered, printable
from faceverify_ui.who import Who
from faceverify_ui.wording import explain

Answer = Callable[[], Response]

LINK_SECONDS = 3600
_LINKS = 64
_CHUNK_BYTES = 2**20


class Downloads:
    """Download links. Each is made when a visitor asks for it, cannot be guessed, and soon expires."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._links: dict[str, tuple[Answer, float]] = {}
        self.route = Route("/files/{token}", self._fetch)

    def link(self, answer: Answer) -> str:
        token = secrets.token_hex()
        with self._lock:
            self._links[token] = answer, time.monotonic() + LINK_SECONDS
            if len(self._links) > _LINKS:
                del self._links[next(iter(self._links))]
        return f"files/{token}"

    def revoke_all(self) -> None:
        with self._lock:
            self._links.clear()

    def _fetch(self, request: Request) -> Response:
        link = self._links.get(request.path_params["token"])
        return expired() if link is None or link[1] < time.monotonic() else private_response(link[0])


def expired() -> Response:
    """The reply for an expired link. A browser must not cache it, since a renewed link works again."""
    return private_response(lambda: PlainTextResponse("This link has expired. Reload the page that it came from.", 410))


def private_response(answer: Answer) -> Response:
    """The answer, or its error as a 404, with headers that keep the browser from storing it."""
    try:
        response = answer()
    except FaceVerifyError as error:
        response = PlainTextResponse(printable(explain(error)), 404)
    response.headers.update({"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"})
    return response


def path_list(paths: Sequence[str]) -> Response:
    return Response(_one_a_line(paths), media_type="text/plain", headers=_saved_as("photos.txt"))


def originals(paths: Sequence[str]) -> Response:
    files = _zipped((path, path) for path in paths)
    return StreamingResponse(files, media_type="application/zip", headers=_saved_as("photos.zip"))


def blurred(gallery: Gallery, paths: Sequence[str], spared: Sequence[Who]) -> Response:
    files = _zipped(_blurred_copies(gallery, paths, spared))
    return StreamingResponse(files, media_type="application/zip", headers=_saved_as("blurred.zip"))


def _blurred_copies(gallery: Gallery, paths: Sequence[str], spared: Sequence[Who]) -> Iterator[tuple[str, str | None]]:
    """Each photo with its blurred copy, which is on the disk only while it is being sent."""
    names, ids = [who.name for who in spared if not who.id], [who.id for who in spared]
    for path in paths:
        with tempfile.TemporaryDirectory() as folder:
            try:
                copy = gallery.blur(path, folder, except_=names, except_id=ids)[0].out
            except FaceVerifyError:  # Someone to be spared has left the gallery since the download began.
                copy = None
            yield path, copy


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


def _zipped(files: Iterable[tuple[str, str | None]]) -> Iterator[bytes]:
    """Stream a ZIP from pairs of a photo and the file to send for it. missing.txt lists those that fail."""
    pipe, missing, taken = _Pipe(), [], {"missing.txt"}
    with zipfile.ZipFile(pipe, "w") as archive:
        for photo, path in files:
            with ExitStack() as stack:
                try:
                    original = stack.enter_context(open_file(path)) if path else None
                except PhotoError:
                    original = None
                if path is None or original is None:
                    missing.append(photo)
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
    name = next(name for stem in numbered(file.stem) if (name := stem + file.suffix).casefold() not in taken)
    taken.add(name.casefold())
    return name
