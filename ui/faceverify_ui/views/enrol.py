"""Enrol one person from uploads or the camera, or a folder of people."""

from collections import defaultdict

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from faceverify.gallery.enrolment import FORCE_HINT
from faceverify.gallery.results import Enrolment
from faceverify.system.text import counted
from faceverify_ui import markup, widgets
from faceverify_ui.site import Site
from faceverify_ui.widgets import Picked

_LISTED_REFUSALS = 50


def show(site: Site) -> None:
    st.write("Teach faceverify who someone is. Three or more clear photos work best.")
    source = st.radio("Add from", ["Uploads", "Camera", "A folder of people"], horizontal=True)
    if source == "A folder of people":
        _from_folder(site)
        return
    # A new key empties the form for the next person.
    turn = st.session_state.get("enrolments", 0)
    name = st.text_input("Name", key=f"name {turn}")
    uploads = (
        _shots(turn)
        if source == "Camera"
        else st.file_uploader("Photos", accept_multiple_files=True, key=f"photos {turn}")
    )
    picks, unusable = [], 0
    for position, upload in enumerate(uploads):
        if position % 2 == 0:
            columns = st.columns(2)
        with columns[position % 2]:
            if picked := widgets.pick_face(site, upload):
                picks.append(picked)
            unusable += picked is None
    if st.button("Enrol", type="primary", disabled=not picks):
        st.session_state["outcome"] = (_attempt(name, picks), _enrol(site, name, picks, force=False))
    elif not uploads:
        st.caption("Type a name and add photos, then press Enrol.")
    attempt, outcome = st.session_state.get("outcome", (None, []))
    if attempt == _attempt(name, picks):
        _show_outcome(site, outcome, unusable, turn)


def _shots(turn: int) -> list[UploadedFile]:
    shots: dict[str, UploadedFile] = st.session_state.setdefault(f"shots {turn}", {})
    if shot := st.camera_input(
        "Look at the camera. Clear the photo to take another; each is kept below.", key=f"camera {turn}"
    ):
        shots[shot.file_id] = shot
    if shots and st.button("Discard these photos"):
        _next_person(turn)
        st.rerun()
    return list(shots.values())


def _attempt(name: str, picks: list[Picked]) -> object:
    return name, [(hash(picked.photo), picked.face) for picked in picks]


def _enrol(site: Site, name: str, picks: list[Picked], force: bool) -> list[tuple[Picked, Enrolment]]:
    by_face = defaultdict(list)
    for picked in picks:
        by_face[picked.face].append(picked)
    outcome: list[tuple[Picked, Enrolment]] = []
    for face, alike in by_face.items():
        outcome += zip(
            alike, site.gallery.enroll(name, [picked.photo for picked in alike], face=face, force=force), strict=True
        )
    return outcome


def _show_outcome(site: Site, outcome: list[tuple[Picked, Enrolment]], unusable: int, turn: int) -> None:
    person, refused = outcome[0][1].person, [(picked, result) for picked, result in outcome if not result.enrolled]
    message = f"{person} is enrolled with {counted(len(outcome) - len(refused), 'photo')}."
    if not refused:
        _next_person(turn)
        left_out = f" {counted(unusable, 'photo')} had no face to use." if unusable else ""
        widgets.finish(f"{message}{left_out} Try it on the Verify page.")
    if len(refused) < len(outcome):
        markup.notice(message, "good")
    for picked, result in refused:
        with st.container(horizontal=True, vertical_alignment="center"):
            markup.face_card(picked.jpeg, picked.photo.name)
            markup.notice(f"Not enrolled: {(result.reason or '').removesuffix(FORCE_HINT)}.", "unsure")
    if st.button("These are right: enrol them anyway"):
        forced = _enrol(site, person, [picked for picked, _ in refused], force=True)
        _show_outcome(site, [entry for entry in outcome if entry[1].enrolled] + forced, unusable, turn)


def _next_person(turn: int) -> None:
    st.session_state["enrolments"] = turn + 1
    for key in ("outcome", "seen", f"shots {turn}"):
        st.session_state.pop(key, None)


def _from_folder(site: Site) -> None:
    folder = widgets.folder_input(site, "Folder, with one subfolder for each person, named after them")
    if not (st.button("Enrol everyone", type="primary") and folder):
        return
    bar = st.progress(0.0)

    def advance(done: float, total: float) -> None:
        if done % 50 == 0:
            bar.progress(done / total, f"{done:,} of {total:,} photos")

    results = site.gallery.enroll_folders(folder, progress=advance)
    bar.empty()
    people, refused = {result.person for result in results if result.enrolled}, [r for r in results if not r.enrolled]
    summary = (
        f"Enrolled {counted(len(people), 'person', 'people')} from {counted(len(results) - len(refused), 'photo')}."
    )
    markup.notice(f"{summary} {len(refused):,} refused.", "good" if people else "bad")
    for result in refused[:_LISTED_REFUSALS]:
        markup.notice(f"{result.photo}: {result.reason}", "unsure")
