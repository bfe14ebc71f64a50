"""Browse, rename, merge and forget people."""

from pathlib import Path

import streamlit as st

from faceverify.gallery.names import clean_name
from faceverify.system.text import counted
from faceverify_ui import markup, widgets
from faceverify_ui.site import Site


def show(site: Site) -> None:
    chosen = st.session_state.get("person")
    if chosen and any(person.person == chosen for person in site.gallery.people(chosen)):
        _show_person(site, chosen)
        return
    wanted = st.text_input("Search", placeholder="Part of a name")
    people = site.gallery.people(wanted)
    if not people:
        st.info(
            "No name contains that. Try fewer letters."
            if wanted
            else "Nobody is enrolled yet. Add someone on the Enrol page."
        )
    for person in widgets.grid(widgets.paged(people, "people")):
        markup.face_card(site.gallery.crop(person.face or 0), person.person, counted(person.photos, "photo"))
        st.button("Open", key=f"open {person.person}", on_click=_choose, args=(person.person,), width="stretch")


def _choose(name: str | None) -> None:
    st.session_state["person"] = name


def _show_person(site: Site, name: str) -> None:
    gallery = site.gallery
    st.button("Back to everyone", on_click=_choose, args=(None,))
    faces = gallery.faces_of(name)
    markup.notice(
        counted(len(faces), "face") if faces else "No photo is left. Add one on the Enrol page.", heading=name
    )
    for face in widgets.grid(widgets.paged(faces, "faces")):
        markup.face_card(gallery.crop(face.face), Path(face.photo or "photo is gone").name, hover=face.photo or "")
        if st.button("Remove", key=f"remove {face.face}", width="stretch"):
            gallery.reject(face.face, name)
            widgets.finish(f"Removed that face from {name}.")

    rename, merge, forget = st.tabs(["Rename", "Merge", "Forget"])
    with rename:
        new_name = st.text_input("New name")
        if st.button("Save the name"):
            gallery.rename(name, new_name)
            _choose(clean_name(new_name))
            widgets.finish(f"Renamed {name} to {new_name}.")
    with merge:
        into = widgets.person_input(site, "This is the same person as", besides=name)
        if st.button("Merge the two", disabled=not into) and into:
            gallery.merge(name, into)
            _choose(into)
            widgets.finish(f"Merged {name} into {into}.")
    with forget:
        st.write(
            "This erases the name, and every face in the gallery that is or looks like theirs. No photo is touched."
        )
        sure = st.checkbox("I understand that this cannot be undone", key=f"sure {name}")
        if st.button("Forget this person", type="primary", disabled=not sure) and sure:
            with st.spinner("Erasing"):
                erased = gallery.forget(name)
            _choose(None)
            widgets.finish(f"Forgot {name} and {counted(erased, 'face')}.")
