"""A live camera. Its frames are posted to a route of their own, so the page is redrawn only when a shot is taken."""

import secrets
import threading
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from faceverify import Gallery
from faceverify.media.sources import NamedBytes
from faceverify.system.text import printable
from faceverify_ui.components import Component
from faceverify_ui.components.photo import Mark
from faceverify_ui.markup import Tone
from faceverify_ui.wording import explain

_FRAME_BYTES = 4 * 2**20
_CAMERA = Component("camera", "faces_on_photo")


@dataclass(frozen=True)
class View:
    """What is drawn on one frame and said above it. `steps` are the wanted shots, and whether each is taken."""

    heading: str = ""
    text: str = ""
    tone: Tone = "plain"
    marks: Sequence[Mark] = ()
    steps: Sequence[tuple[str, bool]] = ()
    note: str = ""


Shot = Sequence[NamedBytes]
"""One frame, or the frames of a burst."""


class Camera:
    """One use of a visitor's camera. Its URL cannot be guessed, and works only while this object exists.

    A subclass says what it sees in each frame, and may add to `shots` and set `done`. No other frame is kept.
    """

    def __init__(self, gallery: Gallery, liveness: bool) -> None:
        self.gallery, self.liveness = gallery, liveness
        self.shots: list[Shot] = []
        self.done = False
        self._token, self._lock = secrets.token_urlsafe(32), threading.Lock()
        _OPEN[self._token] = self

    def see(self, frame: NamedBytes) -> View:
        raise NotImplementedError

    def shoot(self, frame: NamedBytes) -> None:
        """The visitor pressed the shutter."""
        self.shots.append([frame])
        self.done = True

    def show(self, shots_shown: int, on_close: Callable[[], object]) -> None:
        """Draw the camera. The page is redrawn when it has more shots than `shots_shown`, or is done."""
        data = {"url": f"camera/{self._token}", "shots": shots_shown}
        _CAMERA.show(self._token, data, close=lambda _: on_close(), shot=lambda _: None)

    def answer(self, jpeg: bytes, shoot: bool) -> dict[str, object]:
        frame, view = NamedBytes(jpeg, "Camera shot"), View("Got it", tone="good")
        with self._lock:
            try:
                if shoot and not self.done:
                    self.shoot(frame)
                view = view if self.done else self.see(frame)
            except Exception as error:
                view = View(text=explain(error), tone="bad")
            words = {name: printable(getattr(view, name)) for name in ("heading", "text", "note", "tone")}
            faces = [mark.as_data() for mark in view.marks]
            return words | {"faces": faces, "steps": view.steps, "shots": len(self.shots), "done": self.done}


_OPEN = weakref.WeakValueDictionary[str, Camera]()


async def _receive(request: Request) -> Response:
    if (camera := _OPEN.get(request.path_params["token"])) is None:
        return PlainTextResponse("This camera was closed.", 404)
    jpeg = b""
    try:
        async for chunk in request.stream():
            if len(jpeg := jpeg + chunk) > _FRAME_BYTES:
                return PlainTextResponse("This frame is too large.", 413)
    except ClientDisconnect:
        return Response(status_code=400)
    return JSONResponse(await run_in_threadpool(camera.answer, jpeg, "shoot" in request.query_params))


ROUTE = Route("/camera/{token}", _receive, methods=["POST"])
