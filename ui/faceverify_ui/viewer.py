"""An indexed face in its photo, or at its moment in a video."""

import streamlit as st

from faceverify import PhotoError
from faceverify.gallery.results import GalleryFace
from faceverify.media.photos import read_photo
from faceverify.media.sources import open_file
from faceverify_ui import downloads, markup, wording
from faceverify_ui.controls import Who
from faceverify_ui.site import Site

_MOST_CARDS = 60


def open_button(site: Site, face: int, path: str | None, start: float | None = None) -> None:
    """`start` is where its track begins in a video."""
    if path and st.button("Open", f"open {face} {hash(path)}", width="stretch"):
        _show(site, face, path, start)


@st.dialog("Photo", width="large")
def _show(site: Site, face_id: int, path: str, start: float | None) -> None:
    markup.lines(path)
    try:
        faces = sorted(site.gallery.faces_in(path), key=lambda face: (face.time or 0, face.box))
        row = next((row for row, face in enumerate(faces) if face.face == face_id), None)
        if row is not None and (time := faces[row].time) is not None:
            _video(site, path, time if start is None else start)
        else:
            _photo(site, path, faces, row)
    except PhotoError as error:
        markup.notice(f"This file {_why_not(path, error)}", "bad")
    except Exception as error:  # A dialog reruns outside the frame that would catch this.
        markup.notice(wording.explain(error), "bad")


def _why_not(path: str, error: PhotoError) -> str:
    try:
        with open_file(path):
            return f"has changed since it was indexed: {error.reason}."
    except PhotoError:
        return "cannot be reached. Plug its drive in, or index its folder again if it was moved."


def _video(site: Site, path: str, start: float) -> None:
    with open_file(path):
        url = site.downloads.link(downloads.whole_video, path)
    markup.video(url, start)
    st.caption(f"Found at {wording.clock(start)}. If this browser cannot play the video, save it.")
    st.link_button("Save the video", url)


def _photo(site: Site, path: str, faces: list[GalleryFace], chosen: int | None) -> None:
    small = read_photo(path, 1)
    picture = markup.Picture(site.downloads.link(downloads.full_photo, path), small.width, small.height)
    names = [str(Who.of(face)) or (f"Looks like {Who.of(face.guess)}" if face.guess else "") for face in faces]
    captions = [f"{row}. " * (len(faces) > 1) + (name or "No name yet") for row, name in enumerate(names, 1)]
    with st.container(horizontal=True, vertical_alignment="center"):
        markup.lines(" · ".join(caption for caption, name in zip(captions, names, strict=True) if name))
        actual = st.toggle(f"Actual size, {picture.width:,} by {picture.height:,} pixels")
    markup.photo(picture, [face.box for face in faces], chosen, "actual" if actual else "large")
    markup.faces(
        markup.card(site.gallery.crop(face.face), captions[row], chosen=row == chosen)
        for row, face in enumerate(faces[:_MOST_CARDS])
    )
