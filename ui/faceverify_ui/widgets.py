"""Controls that several pages share."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn, TypeVar

import numpy as np
import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from faceverify.errors import PhotoError
from faceverify.faces.choice import NO_FACE, choose_face
from faceverify.faces.pipeline import Seen
from faceverify.media.photos import NamedBytes, as_jpeg
from faceverify.system.text import printable
from faceverify_ui import markup
from faceverify_ui.markup import Preview
from faceverify_ui.site import Site

Item = TypeVar("Item")

_PAGE = 20
_REMEMBERED_PHOTOS = 64


@dataclass(frozen=True)
class Picked:
    """An uploaded photo and the face in it that is meant."""

    photo: NamedBytes
    seen: Seen
    face: int

    @property
    def jpeg(self) -> bytes:
        return as_jpeg(self.seen.crops_rgb[self.face])


def as_photo(upload: UploadedFile) -> NamedBytes:
    return NamedBytes(upload.getvalue(), upload.name)


def photo_input(label: str) -> UploadedFile | None:
    if st.toggle("Use the camera", key=f"camera {label}"):
        return st.camera_input(label)
    return st.file_uploader(label)


def pick_face(site: Site, upload: UploadedFile) -> Picked | None:
    """Show the photo with its faces, asking which is meant if there are several. Says why if none will do."""
    photo = as_photo(upload)
    try:
        seen, preview = _seen(site, upload.file_id, photo)
    except PhotoError as error:
        markup.notice(str(error), "bad")
        return None
    boxes = np.array([face.box for face in seen.faces])
    left_to_right = sorted(range(len(boxes)), key=lambda face: boxes[face, 0])
    numbers = {face: str(number) if len(boxes) > 1 else "" for number, face in enumerate(left_to_right, 1)}
    markup.photo_with_boxes(preview, [(seen.faces[face].box, number) for face, number in numbers.items()])
    if not seen.faces:
        markup.notice(markup.sentence(NO_FACE), "unsure")
        return None
    dominant = choose_face(boxes, seen.width, seen.height, None)
    face = dominant if isinstance(dominant, int) else None
    if len(boxes) > 1:
        start = None if face is None else left_to_right.index(face)
        face = st.radio(
            "Which face?", left_to_right, start, numbers.__getitem__, f"face {upload.file_id}", horizontal=True
        )
        if face is None:
            st.caption("This photo is not used until you pick a face.")
    if face is not None and (problem := seen.faces[face].problem):
        markup.notice(markup.sentence(problem), "unsure")
        return None
    return None if face is None else Picked(photo, seen, face)


def _seen(site: Site, file_id: str, photo: NamedBytes) -> tuple[Seen, Preview]:
    """Every click runs the page again, so a visitor's latest photos are remembered."""
    pipeline = site.gallery.pipeline
    remembered: dict[tuple[str, str], tuple[Seen, Preview]] = st.session_state.setdefault("seen", {})
    if (key := (file_id, pipeline.model.fingerprint)) not in remembered:
        remembered[key] = pipeline.see(photo), Preview.of(photo)
        if len(remembered) > _REMEMBERED_PHOTOS:
            del remembered[next(iter(remembered))]
    return remembered[key]


def person_input(site: Site, label: str = "Person", besides: str | None = None) -> str | None:
    names = [person.person for person in site.gallery.people() if person.person != besides]
    if not names:
        st.info(f"Nobody{' else' if besides else ''} is enrolled yet. Add someone on the Enrol page.")
        return None
    return st.selectbox(label, names, None, placeholder="Type or choose a name")


def folder_input(site: Site, label: str) -> Path | None:
    """A folder on the server's machine; only one of those named at launch, if the server is shared."""
    if site.folders is None:
        typed = st.text_input(label, placeholder="~/Pictures").strip().strip('"')
        return Path(os.path.expanduser(typed)) if typed else None  # noqa: PTH111 (pathlib raises on an unknown ~user)
    if not site.folders:
        st.info("This server offers no folders. To offer one, start it with `--folder DIR`.")
        return None
    chosen = st.selectbox(label, site.folders, format_func=lambda folder: printable(str(folder)))
    return chosen if chosen in site.folders else None


def paged(items: Sequence[Item], noun: str, size: int = _PAGE, key: object = "") -> Sequence[Item]:
    pages = math.ceil(len(items) / size)
    label = f"Page of {noun}, 1 to {pages:,}"
    page = st.number_input(label, 1, pages, key=f"{label} {key}", width=200) if pages > 1 else 1
    return items[(page - 1) * size : page * size]


def grid(items: Sequence[Item]) -> Iterator[Item]:
    """Gives each item inside its own cell of a wrapping row."""
    row = st.container(horizontal=True, gap="xsmall")
    for item in items:
        with row.container(width=112, gap="xsmall"):
            yield item


def finish(message: str) -> NoReturn:
    """Draw the page again after a change, with a message at its top."""
    st.session_state["message"] = message
    st.rerun()
