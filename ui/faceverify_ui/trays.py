"""Taking photos from a visitor, as files or from the camera, and whether they are checked for liveness."""

import uuid
from dataclasses import dataclass, field

import streamlit as st

from faceverify.media.sources import NamedBytes
from faceverify_ui import cameras, markup, state
from faceverify_ui.components.camera import Camera
from faceverify_ui.site import Site
from faceverify_ui.uploads import Upload

_LIVENESS = _FROM_CAMERA, _ALWAYS, _NEVER = "From the camera", "In files too", "Never"


def liveness_setting(site: Site) -> None:
    """One choice for all pages. Photos that are on a page already are checked again when it changes."""
    if site.gallery.pipeline.liveness_model is None:
        st.caption("A print or a screen would pass. To refuse those, run `faceverify model get minifasnet`.")
        return
    about = "The liveness check needs to see the shoulders and some of the room."
    st.radio(
        "Refuse prints and screens", _LIVENESS, key="liveness", horizontal=True, persist_state="session", help=about
    )


@dataclass(eq=False)
class Tray:
    """Holds photos apart from the control that took them, whose state Streamlit drops whenever it is not drawn.

    Only a tray of `probes` is ever checked for liveness.
    """

    kind_of_camera: type[Camera]
    probes: bool = True
    uploads: list[Upload] = field(default_factory=list)
    _arriving: list[tuple[list[NamedBytes], bool]] = field(default_factory=list)  # with whether a camera took them
    _key: str = field(default_factory=lambda: uuid.uuid4().hex)
    _shots_taken: int = 0  # from the camera that is open

    @property
    def camera(self) -> Camera | None:
        """The tray's open camera, if any. It closes when the visitor leaves the page."""
        return state.visit().get("cameras", {}).get(self)

    def open_camera(self, site: Site) -> None:
        camera = self.kind_of_camera(site.gallery, self._checks(site, from_camera=True))
        state.visit()["cameras"], self._shots_taken = {self: camera}, 0
        state.visit().pop("message", None)  # On a phone, its bar would cover the camera's buttons.

    def close_camera(self) -> None:
        self._take_shots()
        state.visit().get("cameras", {}).pop(self, None)

    def analyse(self, site: Site) -> None:
        """Find the faces in the photos that have arrived. Call this before the page shows any of them."""
        if (camera := self.camera) and camera.done:
            self.close_camera()
        self._take_shots()
        if (camera := self.camera) and camera.liveness != self._checks(site, from_camera=True):
            self.open_camera(site)
        if self._arriving or any(one.liveness != self._checks(site, one.from_camera) for one in self.uploads):
            with st.spinner("Looking for faces"):
                self.uploads = [self._up_to_date(site, upload) for upload in self.uploads]
                while self._arriving:
                    frames, from_camera = self._arriving[0]
                    upload = Upload.of(site.gallery.pipeline, *frames, liveness=self._checks(site, from_camera))
                    upload.from_camera = from_camera
                    self.uploads.append(upload)
                    del self._arriving[0]  # Only now, since a key or a click ends this run at any use of Streamlit.

    def offer(self, site: Site, label: str, several: bool = False) -> None:
        if camera := self.camera:
            camera.show(self._shots_taken, self.close_camera)
            return
        st.file_uploader(label, accept_multiple_files=several, key=f"files {self._key}", on_change=self._take_files)
        key, icon = f"camera {id(self)}", ":material/photo_camera:"
        st.button("Use the camera", key, on_click=self.open_camera, args=(site,), icon=icon, width="stretch")

    def drop(self, upload: Upload) -> None:
        self.uploads = [other for other in self.uploads if other is not upload]

    def _checks(self, site: Site, from_camera: bool) -> bool:
        setting = st.session_state.get("liveness", _FROM_CAMERA)
        is_wanted = setting == _ALWAYS or (from_camera and setting != _NEVER)
        return self.probes and is_wanted and site.gallery.pipeline.liveness_model is not None

    def _up_to_date(self, site: Site, upload: Upload) -> Upload:
        if upload.liveness == (liveness := self._checks(site, upload.from_camera)):
            return upload
        again = Upload.of(site.gallery.pipeline, *upload.frames, liveness=liveness)
        again.from_camera = upload.from_camera
        again.chosen = upload.chosen if again.boxes == upload.boxes else again.chosen
        return again

    def _take_files(self) -> None:
        given = st.session_state.get(f"files {self._key}") or []
        for file in given if isinstance(given, list) else [given]:
            self._arriving.append(([NamedBytes(file.getvalue(), file.name)], False))
            self._key = uuid.uuid4().hex  # A new key empties the control.

    def _take_shots(self) -> None:
        if camera := self.camera:
            shots = camera.shots[self._shots_taken :]
            self._arriving += [(list(shot), True) for shot in shots]
            self._shots_taken += len(shots)


def one_photo(site: Site, label: str, liveness: bool = True, camera: type[Camera] = cameras.Manual) -> Upload | None:
    """Ask for one photo, and keep it for the session. It must be removed before another, so no answer is stale."""
    trays = st.session_state.setdefault("photos", {})
    tray: Tray = trays.setdefault((st.session_state["page shown"], label), Tray(camera, liveness))
    with st.container():
        tray.analyse(site)
        if not tray.uploads:
            tray.offer(site, label)
            return None
        upload = tray.uploads[-1]
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            markup.lines(upload.name)
            if upload.from_camera:
                st.button("Try again", f"again {upload.key}", on_click=_shoot_again, args=(site, tray))
            st.button("Change", f"change {upload.key}", on_click=tray.uploads.clear)
    return upload


def _shoot_again(site: Site, tray: Tray) -> None:
    tray.uploads.clear()
    tray.open_camera(site)
