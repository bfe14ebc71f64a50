"""Find people, or the face in a photo, among the indexed photos and videos."""

from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from faceverify.gallery.results import Group, Match, Matches, Person
from faceverify.system.text import counted
from faceverify_ui import actions, controls, downloads, markup, state, viewer, wording
from faceverify_ui.controls import Who
from faceverify_ui.site import Site
from faceverify_ui.uploads import one_photo, pick_face


def show(site: Site) -> None:
    left, right = st.columns(2, gap="medium")
    with left:
        query = _query(site)
    with right:
        with st.container(horizontal=True, wrap=False):
            after = state.text("From", "after", placeholder="2019 or 2019-07-04")
            before = state.text("Before", "before", placeholder="2020")
        maybe = state.flag("Include near matches", "maybe", help="Less certain faces, for you to confirm or reject.")
    if query is None:
        st.caption("Say whom to look for, and their photos appear here.")
        return
    matches = site.gallery.search(**query, after=after or None, before=before or None, maybe=maybe)
    _heading(site, matches, maybe=maybe)
    for match in controls.grid(controls.paged(matches)):
        _match(site, match)


def _query(site: Site) -> dict[str, Any] | None:
    if state.choice("Search by", "by", {"person": "Person", "photo": "Photo"}, hide_label=True) == "photo":
        if not (upload := one_photo(site, "Photo of the person", liveness=False)):
            return None
        pick_face(upload)
        return {"photo": face} if (face := upload.usable_face) else None
    people = controls.people_input(site, "People", several=True)
    either = len(people) > 1 and state.flag("Any of them, not only all together", "any")
    names, ids = [one.person for one in people if not one.id], [one.id or "" for one in people]
    return {"person": names, "id": ids, "any": either} if people else None


def _heading(site: Site, matches: Matches, maybe: bool) -> None:
    sure = list(dict.fromkeys(match.photo for match in matches if not match.maybe))
    text = f"{counted(len(sure), 'photo')} found."
    if near := sum(match.maybe for match in matches):
        text = (
            f"{text[:-1]}, then {counted(near, 'near match', 'near matches')}, left out of downloads until confirmed."
        )
    if matches.undated:
        text += f" {counted(matches.undated, 'photo')} with no date left out."
    if not matches and not maybe:
        text += " Try including near matches."
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(text, width="stretch")
        if sure:
            st.link_button("Download as ZIP", site.downloads.link(downloads.originals, *sure))
            st.link_button("List of paths", site.downloads.link(downloads.path_list, *sure))


def _match(site: Site, match: Match) -> None:
    standing = (
        "Confirmed" if match.confirmed else f"{'Near match' if match.maybe else 'Similarity'} {match.similarity:.2f}"
    )
    when = (match.taken or "No date")[:10] if match.start is None else f"Video, at {wording.clock(match.start)}"
    captions = Path(match.photo).name, when, standing, match.person or ""
    markup.face(markup.card(site.gallery.crop(match.face), *captions, hover=match.photo))
    viewer.open_button(site, match.face, match.photo, match.start)
    if match.person:
        shown = match.face, Who.of(match), match.photo
        people = controls.as_shown(site, Who.of(match))
        actions.button(site, "Not them", partial(_reject, site, people), *shown, width="stretch")
        if match.maybe:
            actions.button(site, "It is them", partial(_confirm, site, people), *shown, forceable=True, width="stretch")


def _reject(site: Site, people: list[Person], face: int, who: Who, photo: str) -> str:
    site.gallery.reject(face, who.name, id=who.id, shown=people)
    return f"That face in {Path(photo).name} will not be taken for {who} again."


def _confirm(site: Site, people: list[Person], face: int, who: Who, photo: str, force: bool = False) -> str:
    site.gallery.name_faces([face], who.name, id=who.id, force=force, shown=[*people, Group(0, (face,), None)])
    return f"Named that face in {Path(photo).name} {who}."
