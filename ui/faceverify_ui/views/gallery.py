"""The indexed photos: looking through them, searching them, naming their faces, and their folders."""

import streamlit as st

from faceverify.gallery.results import Folder
from faceverify_ui import markup, state
from faceverify_ui.jobs import is_running
from faceverify_ui.site import Site
from faceverify_ui.views import folders, groups, photos, search

_TABS = {"photos": "Photos", "search": "Search", "groups": "Groups", "unnamed": "Unnamed", "index": "Folders"}
_VIEWS = {"photos": photos.show, "search": search.show, "groups": groups.show, "unnamed": photos.show_unnamed}


def show(site: Site) -> None:
    with state.tabs("task", _TABS) as task:
        if task != "groups":
            state.visit().pop("grouped", None)
        if task == "index":
            folders.show(site)
        elif not (indexed := site.gallery.folders()):
            folders.first_step(site)
        else:
            with st.container():  # Always there, so that a notice coming and going does not shift the controls below.
                _notices(site, indexed)
            _VIEWS[task](site)


def _notices(site: Site, indexed: list[Folder]) -> None:
    if (job := site.indexing) and is_running(job):
        count = f" ({job.done:,.0f} of {job.total:,.0f} photos)" if job.total else ""
        markup.notice(f"Indexing is still going on{count}, so some photos are not here yet.", "unsure")
    for folder in indexed:
        if not folders.is_reachable(folder):
            markup.notice(f"{folder.folder} cannot be reached. Its photos are listed, but cannot be opened.", "unsure")
        elif not (folder.finished or is_running(job)):
            markup.notice(f"{folder.folder} is only partly indexed. Finish it under Folders.", "unsure")
