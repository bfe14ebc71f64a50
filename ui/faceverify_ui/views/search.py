"""Find people, or the face in a photo, among the indexed photos and videos."""

from typing import Any

import streamlit as st

from faceverify import FaceVerifyError
from faceverify.gallery.results import Person
from faceverify.system.text import counted
from faceverify_ui import controls, markup, results, state
from faceverify_ui.site import Site
from faceverify_ui.trays import one_photo
from faceverify_ui.uploads import pick_face
from faceverify_ui.who import Who
from faceverify_ui.wording import explain

_FILTERS = ("after", "before", "maybe", "alone", "confirmed", "without")


def show(site: Site) -> None:
    by_photo = state.choice("Search by", "by", {"person": "Person", "photo": "Photo"}, hide_label=True) == "photo"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        with st.container(width=480):
            people = [] if by_photo else controls.people_input(site, "People", several=True)
            query = _photo_query(site) if by_photo else _people_query(people)
        in_use = sum(bool(state.get(name)) for name in _FILTERS)
        with st.popover(f"Filters ({in_use})" if in_use else "Filters", icon=":material/tune:", key="filters"):
            filters = _filters(site)
            faces = state.flag("Show the faces, not whole photos", "faces")
        if query and site.folders is None:
            with st.popover("Copy to a folder", icon=":material/drive_file_move:"):
                _copy_form(site, query | filters | {"maybe": False})
    if query is None:
        st.caption("Say whom to look for, and their photos appear here.")
        return
    matches = site.gallery.search(**query, **filters)
    results.show(site, matches, people, "faces" if faces else "photos", repr(state.address()))
    if not (matches or filters["maybe"]):
        st.caption("Try including near matches, under Filters.")


def _photo_query(site: Site) -> dict[str, Any] | None:
    if not (upload := one_photo(site, "Photo of the person", liveness=False)):
        return None
    pick_face(upload)
    return {"photo": face} if (face := upload.usable_face) else None


def _people_query(people: list[Person]) -> dict[str, Any] | None:
    either = len(people) > 1 and state.flag("Any of them, not only all together", "any")
    names, ids = [one.person for one in people if not one.id], [one.id or "" for one in people]
    return {"person": names, "id": ids, "any": either} if people else None


def _filters(site: Site) -> dict[str, Any]:
    return (
        controls.period_input()
        | {
            "maybe": state.flag(
                "Include near matches", "maybe", help="Less certain faces, for you to confirm or reject."
            ),
            "alone": state.flag("With nobody else in the picture", "alone"),
            "confirmed": state.flag("Only faces that have the name, and no guesses", "confirmed"),
        }
        | _without(site)
    )


def _without(site: Site) -> dict[str, list[str]]:
    meant = (controls.person_meant(site, text) for text in st.query_params.get_all("without") if text.strip())
    chosen = list(map(Who.of, controls.as_shown(site, *meant)))
    options = controls.listed_people(site, "without", chosen)
    mirrored = state.mirror("without", chosen, lambda new: state.go(without=list(map(str, new))))
    st.multiselect("Without", options, chosen, placeholder="Leave out the pictures of", **mirrored)
    return {"without": [who.name for who in chosen if not who.id], "without_id": [who.id for who in chosen]}


def _copy_form(site: Site, query: dict[str, Any]) -> None:
    with st.form("copy", border=False):
        folder = controls.typed_folder(st.text_input("Copy the photos found to", placeholder="~/For Grandma"))
        by_year: Any = "year" if st.checkbox("In a folder for each year") else None
        jpeg = st.checkbox("Convert to JPEG")
        if not st.form_submit_button("Copy", type="primary"):
            return
    if folder is None:
        st.warning("Type the path of a folder first.")
        return
    try:
        with st.spinner("Copying"):
            matches = site.gallery.search(**query, copy_to=folder, by=by_year, jpeg=jpeg)
    except FaceVerifyError as error:
        markup.notice(explain(error), "bad")
        return
    copies = {match.photo: match.copy for match in matches}
    failed = list(copies.values()).count(None)
    text = f"Copied {counted(len(copies) - failed, 'photo')} to {folder.absolute()}."
    markup.notice(text + f" {failed:,} could not be read." * bool(failed), "unsure" if failed else "good")
