"""The indexed photos: their folders, searching them, and naming their faces."""

import streamlit as st

from faceverify_ui import markup, state
from faceverify_ui.jobs import is_running
from faceverify_ui.site import Site
from faceverify_ui.views import folders, groups, search

_TASKS = {"index": "Index", "search": "Search", "groups": "Groups"}


def show(site: Site) -> None:
    task = state.choice("Task", "task", _TASKS, hide_label=True)
    if task != "groups":
        state.visit().pop("grouped", None)
    if task == "index":
        folders.show(site)
        return
    indexed = site.gallery.folders()
    with st.container():  # Always there, so that a notice coming and going does not shift the controls below.
        if site.indexing and is_running(site.indexing):
            count = f" ({site.indexing.done:,.0f} of {site.indexing.total:,.0f} photos)" if site.indexing.total else ""
            markup.notice(f"Indexing is still going on{count}, so some photos are not here yet.", "unsure")
        for folder in (folder for folder in indexed if not folders.is_reachable(folder)):
            markup.notice(f"{folder.folder} cannot be reached. Its photos are listed, but cannot be opened.", "unsure")
    if not (indexed or site.gallery.info().photos):
        st.info("No photos are indexed yet. Choose Index above, and give it a folder.")
    else:
        (search if task == "search" else groups).show(site)
