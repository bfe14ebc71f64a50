"""The pictures and faces that a grid shows, and the links through which the browser fetches each one."""

import hashlib
import secrets
import threading
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route

from faceverify import FaceVerifyError, Gallery, PhotoError, Reason
from faceverify.gallery.results import GalleryFace
from faceverify.media.photos import as_jpeg, read_photo
from faceverify.media.sources import is_video, open_file
from faceverify.system.text import printable
from faceverify_ui import markup, wording
from faceverify_ui.downloads import LINK_SECONDS, expired, private_response
from faceverify_ui.who import Who

_SHOWN_SIDE = 4096
_MOST_CROPS = 60


class Tile(NamedTuple):
    """A picture, or a face in one. An enrolled face has no `photo`, since only its crop is kept.

    `who` is whom the face is shown as, and `owner` whose name it has; they differ for a guess.
    Tiles in a row with the same `section` stand under that heading. `start` is where a video begins to play.
    """

    photo: str | None
    face: int | None = None
    who: Who | None = None
    owner: Who | None = None
    label: str = ""
    note: str = ""
    section: str = ""
    taken: str | None = None
    start: float | None = None
    copies: tuple[str, ...] = ()

    @classmethod
    def of_face(cls, face: GalleryFace, section: str = "") -> "Tile":
        owner = Who.of(face) if face.person else None
        who = owner or (Who.of(face.guess) if face.guess else None)
        return cls(None if face.enrolled else face.photo, face.face, who, owner, section=section, start=face.time)

    def named(self) -> "Tile":
        """This tile with a label that says who it is. The ID goes in the note, since a long name is cut short."""
        if self.who is None:
            return self
        note = ", ".join(filter(None, [self.who.id and f"ID {printable(self.who.id)}", self.note]))
        return self._replace(label=printable(self.who.name) + "?" * (self.who != self.owner), note=note)


def _name(who: Who | None, owner: Who | None) -> str:
    return "" if who is None else str(who) if who == owner else f"{who}?"


class TileLinks:
    """Only a tile that a page has shown can be fetched, by a key that cannot be guessed and soon expires."""

    def __init__(self, gallery: Gallery) -> None:
        self._gallery, self._secret, self._lock = gallery, secrets.token_bytes(), threading.Lock()
        self._offered: dict[str, tuple[Tile, float]] = {}
        self._next_purge = 0.0
        self.route = Route("/tiles/{key}/{part}", self._fetch)

    def offer(self, tiles: Iterable[Tile]) -> dict[str, Tile]:
        """Make the tiles fetchable, and give them by key. A tile gets the same key each time."""
        keyed, now = {self._key(tile): tile for tile in tiles}, time.monotonic()
        with self._lock:
            if now > self._next_purge:
                self._offered = {key: offer for key, offer in self._offered.items() if offer[1] > now}
                self._next_purge = now + LINK_SECONDS
            self._offered.update((key, (tile, now + LINK_SECONDS)) for key, tile in keyed.items())
        return keyed

    def revoke_all(self) -> None:
        with self._lock:
            self._offered = {}

    def _key(self, tile: Tile) -> str:
        identity = ascii((tile.photo, tile.face or tile.who)).encode()
        return hashlib.blake2b(identity, digest_size=12, key=self._secret).hexdigest()

    def _fetch(self, request: Request) -> Response:
        offer, part = self._offered.get(request.path_params["key"]), _PARTS.get(request.path_params["part"])
        if offer is None or part is None or offer[1] < time.monotonic():
            return expired()
        return private_response(lambda: part(self._gallery, offer[0]))


def _jpeg(content: bytes | None) -> Response:
    if content is None:
        raise FaceVerifyError("this face is no longer in the gallery", Reason.NOT_FOUND)
    return Response(content, media_type="image/jpeg")


def _crop(gallery: Gallery, tile: Tile) -> Response:
    return _jpeg(gallery.crop(tile.face or 0))


def _thumbnail(gallery: Gallery, tile: Tile) -> Response:
    """The photo's thumbnail, or the face's crop if none was kept and the photo cannot be read."""
    try:
        return _jpeg(gallery.thumbnail(tile.photo) if tile.photo else None)
    except FaceVerifyError:
        return _crop(gallery, tile)


def _path(tile: Tile) -> str:
    if tile.photo is None:
        raise FaceVerifyError("the gallery has only this face, and not its photo", Reason.NOT_FOUND)
    try:
        with open_file(tile.photo):
            return tile.photo
    except PhotoError as error:
        advice = "plug its drive in, or index its folder again if it was moved"
        raise FaceVerifyError(f"this file cannot be reached; {advice}", Reason.NOT_FOUND) from error


def _large(gallery: Gallery, tile: Tile) -> Response:
    """The photo as an upright JPEG, since browsers cannot show HEIC, TIFF or raw. Boxes refer to X-Photo-Size."""
    photo = read_photo(_path(tile), _SHOWN_SIDE)
    response = _jpeg(as_jpeg(photo.overview(_SHOWN_SIDE).rgb))
    response.headers["X-Photo-Size"] = f"{photo.width} {photo.height}"
    return response


def _original(gallery: Gallery, tile: Tile) -> Response:
    kind = "video/mp4" if is_video(path := _path(tile)) else "application/octet-stream"
    return FileResponse(path, media_type=kind, filename=printable(Path(path).name))


def _details(gallery: Gallery, tile: Tile) -> Response:
    """What the viewer says of a picture, and its faces from the left."""
    faces = gallery.faces_in(tile.photo) if tile.photo else gallery.faces([tile.face or 0])
    faces.sort(key=lambda face: (face.time or 0, face.box))
    described = [_described(gallery, face, row < _MOST_CROPS) for row, face in enumerate(faces)]
    return JSONResponse(
        {
            "path": printable(tile.photo or ""),
            "taken": (tile.taken or "").replace("T", " ")[:16],
            "copies": list(map(printable, tile.copies)),
            "isVideo": tile.photo is not None and is_video(tile.photo),
            "start": tile.start or 0,
            "faces": described,
            "found": tile.face,
            "foundAs": tile.who and {"who": tile.who, "label": _name(tile.who, None), "tone": "unsure"},
        }
    )


def _described(gallery: Gallery, face: GalleryFace, with_crop: bool) -> dict[str, object]:
    tile, crop = Tile.of_face(face), gallery.crop(face.face) if with_crop else None
    return {
        "face": face.face,
        "box": face.box,
        "who": tile.who,
        "owner": tile.owner,
        "disputed": face.disputed,
        "label": _name(tile.who, tile.owner),
        "tone": "good" if tile.owner else "unsure" if tile.who else "plain",
        "crop": crop and markup.inline(crop),
        "time": face.time,
        "when": "" if face.time is None else wording.clock(face.time),
        "listed": face.listed,
    }


_PARTS = {"crop": _crop, "thumbnail": _thumbnail, "large": _large, "original": _original, "details": _details}
