"""Every indexed picture by date, and every face that has no name."""

import streamlit as st

from faceverify.media.folders import has_video_suffix
from faceverify.system.text import counted
from faceverify_ui import controls, dates
from faceverify_ui.components import grid
from faceverify_ui.site import Site
from faceverify_ui.tiles import Tile


def show(site: Site) -> None:
    with st.container(width=360):
        period = controls.period_input()
    pictures = site.gallery.pictures(**period)
    heading = dates.headings(one.taken for one in pictures)
    tiles = [
        Tile(
            one.photo,
            note="Video" * has_video_suffix(one.photo),
            section=heading(one.taken),
            taken=one.taken,
            copies=one.copies,
        )
        for one in pictures
    ]
    summary = counted(len(tiles), "picture") + " from those dates" * any(period.values())
    grid.show(site, "photos", tiles, "photos", grid.downloads_of(site), summary=summary)


def show_unnamed(site: Site) -> None:
    faces = site.gallery.faces(unnamed=True, limit=grid.limit() + 1)
    tiles = [Tile.of_face(face).named() for face in faces[: grid.limit()]]
    has_more, hint = len(faces) > len(tiles), "Select some and type a name." if tiles else "Index more photos."
    summary = f"{'Over ' * has_more}{counted(len(tiles), 'face')} with no name. {hint}"
    offered = [*grid.corrections_of(site, ()), *grid.downloads_of(site)]
    grid.show(site, "unnamed", tiles, "faces", offered, summary=summary, has_more=has_more)
