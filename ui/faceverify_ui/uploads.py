"""Photos that a visitor brings. Each is analysed once, and the very face that was shown is the one passed on."""

import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import cv2
import streamlit as st

from faceverify import EmbeddedFaces, PhotoError, Pipeline, Reason
from faceverify.faces.capture import probe
from faceverify.media.photos import as_jpeg
from faceverify.media.pixels import Photo
from faceverify.media.sources import NamedBytes, photo_label
from faceverify_ui import controls, markup, wording
from faceverify_ui.site import Site

_SHOWN_SIDE = 1000


@dataclass(eq=False)
class Upload:
    """A photo's faces from the left, or a video's in order of appearance; or else the `problem` with the file."""

    name: str
    found: EmbeddedFaces | None = None
    picture: markup.Picture | None = None
    problem: str = ""
    chosen: int | None = None
    key: str = field(default_factory=lambda: uuid.uuid4().hex)

    @classmethod
    def of(cls, pipeline: Pipeline, source: NamedBytes | str, liveness: bool = False) -> Self:
        name = Path(photo_label(source)).name
        stills: list[Photo] = []
        try:
            (found,) = pipeline.embed([pipeline.find_faces(probe(source, liveness), on_decoded=stills.append)])
        except PhotoError as error:
            return cls(name, problem=f"{name}: {error.reason}.")
        picture = _preview(stills[0]) if stills else None
        places = [(face.start or 0, face.box) for face in found.faces]
        found = found.only(*sorted(range(len(places)), key=places.__getitem__))
        subject = [(face.time, face.box) for face in pipeline.find_faces(found, None).faces]
        chosen = next((row for row, face in enumerate(found.faces) if (face.time, face.box) in subject), None)
        return cls(name, found, picture, "" if found.faces else wording.advice(Reason.NO_FACE), chosen)

    @property
    def face(self) -> EmbeddedFaces | None:
        """The chosen face alone."""
        return None if self.found is None or self.chosen is None else self.found.only(self.chosen)

    @property
    def usable_face(self) -> EmbeddedFaces | None:
        return face if (face := self.face) and face.subject_code is None else None

    def choose(self, row: int) -> None:
        self.chosen = row

    def show(self, size: markup.Size = "usual", mark_chosen: bool = True) -> None:
        if self.picture and self.found:
            boxes = [face.box for face in self.found.faces]
            markup.photo(self.picture, boxes, self.chosen if mark_chosen else None, size)
        if self.problem:
            markup.notice(self.problem, "unsure" if self.found else "bad")


def _preview(photo: Photo) -> markup.Picture:
    ratio = min(1, _SHOWN_SIDE / max(photo.width, photo.height))
    size = [max(1, round(side * ratio)) for side in (photo.width, photo.height)]
    rgb = cv2.resize(photo.overview(_SHOWN_SIDE).rgb, size, interpolation=cv2.INTER_AREA)
    return markup.Picture(markup.inline(as_jpeg(rgb)), photo.width, photo.height)


@dataclass(eq=False)
class Tray:
    """Holds photos apart from the control that took them, whose state Streamlit drops whenever it is not drawn."""

    uploads: list[Upload] = field(default_factory=list)
    _arriving: list[NamedBytes] = field(default_factory=list)
    _key: str = field(default_factory=lambda: uuid.uuid4().hex)
    _shots: int = 0
    _liveness: bool = False

    def offer(self, site: Site, label: str, camera: bool, several: bool = False, liveness: bool = True) -> None:
        """With `liveness`, it has a switch for that check, which starts on for the camera and off for files."""
        if camera:
            # Without a resolution, a shot is as small as the control, and a click is lost while the control resizes.
            st.camera_input(label, f"camera {self._key}", on_change=self._receive, args=(True,), resolution="720p")
        else:
            key = f"files {self._key}"
            st.file_uploader(label, accept_multiple_files=several, key=key, on_change=self._receive, args=(False,))
        if site.gallery.pipeline.liveness_model is None:
            if camera and liveness:
                st.caption(wording.NO_LIVENESS)
            return
        self._liveness = liveness and st.toggle(
            "Refuse prints and screens",
            value=camera,
            key=f"liveness {st.session_state['page shown']} {label} {camera}",
            persist_state="session",
            help="Checks that the face was in front of the camera. It needs to see the shoulders and some of the room.",
        )

    def _receive(self, camera: bool) -> None:
        given = st.session_state.get(f"{'camera' if camera else 'files'} {self._key}") or []
        for file in given if isinstance(given, list) else [given]:
            self._shots += camera
            self._arriving.append(NamedBytes(file.getvalue(), f"Camera shot {self._shots}" if camera else file.name))
            self._key = uuid.uuid4().hex  # A new key empties the control.

    def analyse(self, site: Site) -> None:
        if self._arriving:
            with st.spinner("Looking for faces"):
                while self._arriving:
                    self.uploads.append(Upload.of(site.gallery.pipeline, self._arriving.pop(0), self._liveness))

    def drop(self, upload: Upload) -> None:
        self.uploads = [other for other in self.uploads if other is not upload]


def one_photo(site: Site, label: str, liveness: bool = True) -> Upload | None:
    """A photo that is kept for the session. No other is taken while it is there, so no answer outlives its photo."""
    tray: Tray = st.session_state.setdefault("photos", {}).setdefault((st.session_state["page shown"], label), Tray())
    with st.container():
        tray.analyse(site)
        if not tray.uploads:
            camera = st.toggle("Use the camera", key=f"use camera {label}", persist_state="session")
            tray.offer(site, label, camera, liveness=liveness)
            return None
        upload = tray.uploads[-1]
        with st.container(horizontal=True, vertical_alignment="center"):
            markup.lines(f"{label}: {upload.name}")
            st.button("Change", f"change {upload.key}", on_click=tray.uploads.clear)
    return upload


def pick_face(upload: Upload) -> None:
    """Show the photo, with a card for each face if there is a choice, and say what is wrong with the chosen one."""
    if (picked := upload.face) and picked.subject_code:
        markup.notice(wording.advice(picked.subject_code), "unsure")
    elif not (picked or upload.problem):
        markup.notice("There are several faces here. Which one is meant?", "unsure")
    upload.show()
    if (found := upload.found) and (len(found.faces) > 1 or upload.picture is None):
        for row in controls.grid(range(len(found.faces))):
            face, chosen = found.faces[row], row == upload.chosen
            when = "" if face.start is None else f"At {wording.clock(face.start)}"
            markup.face(markup.card(as_jpeg(found.crops_rgb[row]), when, wording.briefly(face.code), chosen=chosen))
            label, key = f"{'Using' if chosen else 'Use'} face {row + 1}", f"use {upload.key} {row}"
            st.button(label, key, on_click=upload.choose, args=(row,), disabled=chosen, width="stretch")
