"""The indexed folders: adding, updating and removing them, and what they leave out."""

import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from faceverify import FaceVerifyError, Reason
from faceverify.gallery.results import Folder, Indexing
from faceverify.system.text import counted
from faceverify_ui import actions, controls, markup, state, wording
from faceverify_ui.jobs import is_running, show_progress
from faceverify_ui.site import Site
from faceverify_ui.views import sidecars

_ADD = "Index this folder"


def first_step(site: Site) -> None:
    st.subheader("Start with a folder of photos", anchor=False)
    st.write(
        "faceverify finds the faces in your photos and videos, and groups those of one person. "
        "Name a group, and you can search for that person. Your files are only read."
    )
    if folder := controls.folder_form(site, "Folder", _ADD, is_running(site.indexing)):
        site.start_indexing(folder)
        state.go(task="index")
        st.rerun()


def show(site: Site) -> None:
    st.write("Index a folder to make the faces in its photos and videos searchable. Your files are only read.")
    if folder := controls.folder_form(site, "Folder", _ADD, is_running(site.indexing)):
        site.start_indexing(folder)
    job, busy = site.indexing, is_running(site.indexing)
    with st.container():
        if job and busy:
            show_progress(job, "Indexing. You can use the other pages meanwhile", can_cancel=True)
        elif job and job.result:
            _outcome(job.result)
            _missing(site, job.result)
        elif job:
            markup.notice(job.error or "Stopped. The photos read so far are kept.", "bad" if job.error else "unsure")
    if indexed := site.gallery.folders():
        st.subheader("Indexed folders", anchor=False)
    for listed in indexed:
        _folder(site, listed, busy)
    if indexed and all(site.allows(Path(listed.folder)) for listed in indexed):
        sidecars.show(site)


def is_reachable(folder: Folder) -> bool:
    """Whether the folder's photos are there. An unplugged drive often leaves an empty folder behind."""
    with suppress(OSError), os.scandir(folder.folder) as entries:
        return not folder.photos or any(entries)
    return False


def _outcome(result: Indexing) -> None:
    skips = [skip for skip in result.skipped if skip.code != Reason.FOLDER_MISSING]
    counts = {"added": result.added, "changed": result.changed, "removed": result.removed}
    counts |= {"unchanged": result.unchanged, "skipped": len(skips)}
    if any(counts.values()):
        text = f"Files: {', '.join(f'{count:,} {what}' for what, count in counts.items() if count)}."
        text += f" Found {counted(result.faces, 'face')}." if result.faces or result.added else ""
        text += f" Tags in the files named {result.tagged:,}." if result.tagged else ""
        text += f" Lists of who is in a picture named {result.inferred:,}." if result.inferred else ""
        text += " Now look at Photos, or name people under Groups." if result.added else ""
        markup.notice(text, "unsure" if len(skips) == sum(counts.values()) else "good")
    elif not result.skipped:
        markup.notice("There are no photos or videos in that folder. Check the path.", "unsure")
    if result.ignored:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in result.ignored.items())
        markup.lines(f"Other files, which were left alone: {kinds}.")
    reasons = [f"{skip.photo}: {wording.why_skipped(skip.code, skip.reason)}" for skip in skips]
    controls.long_list(f"{counted(len(skips), 'file')} skipped", reasons, expanded=True)
    controls.long_list(
        f"{counted(len(result.left_out), 'folder or file', 'folders or files')} left out", result.left_out
    )
    lost = [f"{one.photo}: {one.person}" for one in result.lost]
    controls.long_list(f"{counted(len(lost), 'name')} lost from changed photos", lost, expanded=True)


def _missing(site: Site, result: Indexing) -> None:
    for folder in (Path(skip.photo) for skip in result.skipped if skip.code == Reason.FOLDER_MISSING):
        with st.container(horizontal=True, vertical_alignment="center"):
            markup.notice(f"{folder} is missing or empty. Is its drive plugged in? Nothing was removed.", "unsure")
            if site.allows(folder):
                actions.button(site, "It is deleted: drop its photos", partial(_index, site, prune=True), folder)


def _folder(site: Site, folder: Folder, busy: bool) -> None:
    if not is_reachable(folder):
        standing = ". Cannot be reached: plug its drive in, or index it where it is now."
    else:
        standing = "" if folder.finished else " so far" if busy else " so far. Indexing stopped before the end."
    with st.container(border=True, gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            markup.lines(folder.folder, counted(folder.photos, "photo") + standing)
            if not site.allows(path := Path(folder.folder)):
                return
            actions.button(site, "Update" if folder.finished else "Finish", partial(_index, site), path, disabled=busy)
            with st.popover("Leave out", disabled=busy, key=f"leave out {hash(path)}"):
                _exclusion_form(site, path)
            actions.button(site, "Remove", partial(_remove, site), path, disabled=busy)
        for pattern in folder.exclude:
            with st.container(horizontal=True, vertical_alignment="center"):
                markup.lines(f"Leaves out {pattern}")
                actions.button(site, "Include again", partial(_include, site), path, pattern, disabled=busy)


def _exclusion_form(site: Site, folder: Path) -> None:
    def exclude() -> None:
        if pattern := st.session_state[f"{key} pattern"].strip():
            _index(site, folder, exclude=pattern)

    with st.form(key := f"exclude {hash(folder)}", clear_on_submit=True, border=False):
        st.text_input("A subfolder's name, or a pattern", key=f"{key} pattern", placeholder="Screenshots or *.gif")
        st.form_submit_button("Leave these out", on_click=actions.callback(site, exclude))


def _include(site: Site, folder: Path, pattern: str) -> None:
    _index(site, folder, include=pattern)


def _index(site: Site, folder: Path, **options: Any) -> None:
    if not site.start_indexing(folder, **options):
        raise FaceVerifyError("another folder is being indexed; try again when it is done", Reason.BUSY)


def _remove(site: Site, folder: Path) -> str:
    photos = counted(site.gallery.remove_folder(folder), "photo")
    site.indexing = None
    return f"Removed {folder} and its {photos} from the gallery. The files are untouched, and names are kept."
