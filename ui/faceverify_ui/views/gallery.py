"""Index a folder, search the indexed photos, and review groups."""

from pathlib import Path

import streamlit as st
from faceverify.faces.finder import Box

from faceverify.errors import PhotoError
from faceverify.system.text import counted
from faceverify_ui import markup, widgets
from faceverify_ui.site import IndexJob, Site
from faceverify_ui.views import groups

_LISTED_SKIPS = 50


def show(site: Site) -> None:
    task = st.radio("Task", ["Index", "Search", "Groups"], horizontal=True, label_visibility="collapsed")
    if task == "Index":
        _index(site)
    elif not (site.gallery.path.exists() and site.gallery.info().photos):
        st.info("No photos are indexed yet. Choose Index above, and give it a folder.")
    elif task == "Search":
        _search(site)
    else:
        groups.show(site)


def _index(site: Site) -> None:
    st.write("Index a folder to make its faces searchable. Your photos are only read. Index it again after it changes.")
    folder = widgets.folder_input(site, "Folder")
    if st.button("Index this folder", type="primary", disabled=bool(site.job and site.job.is_alive())) and folder:
        site.start_indexing(folder)
    if not (job := site.job):
        return
    if job.is_alive():
        _progress(job)
    elif job.error or not job.result:
        markup.notice(job.error or "", "bad")
    else:
        markup.notice(f"{job.folder}: {job.result.summary()}. Now try Search or Groups.", "good")
        for entry in job.result.skipped[:_LISTED_SKIPS]:
            markup.notice(f"Skipped {entry.photo}: {entry.reason}", "unsure")


@st.fragment(run_every=0.5)
def _progress(job: IndexJob) -> None:
    if not job.is_alive():
        st.rerun()
    reading = f"{job.done:,.0f} of {job.total:,.0f} photos" if job.total else "Looking for photos"
    stage = "Grouping faces" if job.result else reading
    st.progress(job.done / (job.total or 1), f"{stage}. You can use the other pages meanwhile.")


def _search(site: Site) -> None:
    gallery, person, matches = site.gallery, None, None
    if st.radio("Search by", ["Person", "Photo"], horizontal=True) == "Person":
        if person := widgets.person_input(site):
            matches = gallery.search(person=person)
    elif (upload := widgets.photo_input("Photo of the person")) and (picked := widgets.pick_face(site, upload)):
        matches = gallery.search(picked.photo, face=picked.face)
    if matches is None:
        st.caption("Say whom to look for, and their photos appear here.")
        return
    st.write(f"{counted(len(matches), 'photo')} found." + ("" if matches else " Try a clearer photo, or enrol more."))
    for match in widgets.grid(widgets.paged(matches, "matches")):
        markup.face_card(
            gallery.crop(match.face), Path(match.photo).name, f"similarity {match.similarity:.2f}", hover=match.photo
        )
        key = f"{match.face} {hash(match.photo)}"
        if st.button("Open", key=f"open {key}", width="stretch"):
            _open(match.photo, match.box)
        if person and st.button("Not them", key=f"reject {key}", width="stretch"):
            gallery.reject(match.face, person)
            widgets.finish(f"That face will not be taken for {person} again.")


@st.dialog("Photo", width="large")
def _open(path: str, box: Box) -> None:
    markup.notice(path)
    try:
        markup.photo_with_boxes(markup.Preview.of(path), [(box, "")])
    except PhotoError as error:
        markup.notice(markup.sentence(error.reason), "bad")
