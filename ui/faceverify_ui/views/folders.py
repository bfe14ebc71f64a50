"""The indexed folders: adding, updating and removing them."""

import os
from contextlib import suppress
from functools import partial
from pathlib import Path

import streamlit as st

from faceverify import FaceVerifyError, Reason
from faceverify.gallery.results import Folder, Indexing
from faceverify.system.text import counted
from faceverify_ui import actions, controls, markup, wording
from faceverify_ui.jobs import is_running, show_progress
from faceverify_ui.site import Site

_SKIPS_A_PAGE = 20


def show(site: Site) -> None:
    st.write("Index a folder to make the faces in its photos and videos searchable. Your files are only read.")
    if folder := controls.folder_form(site, "Folder", "Index this folder", is_running(site.indexing)):
        site.start_indexing(folder)
    job, busy = site.indexing, is_running(site.indexing)
    with st.container():
        if job and busy:
            show_progress(job, "Indexing. You can use the other pages meanwhile", can_cancel=True)
        elif job and job.result:
            _outcome(job.result)
        elif job:
            stopped = "Stopped. The photos read so far are kept; index the folder again to go on."
            markup.notice(job.error or stopped, "bad" if job.error else "unsure")
    if indexed := site.gallery.folders():
        st.subheader("Indexed folders", anchor=False)
    for listed in indexed:
        _folder(site, listed, busy)


def is_reachable(folder: Folder) -> bool:
    """An unplugged drive often leaves an empty folder where it was mounted."""
    with suppress(OSError), os.scandir(folder.folder) as entries:
        return not folder.photos or any(entries)
    return False


def _outcome(result: Indexing) -> None:
    counts = {"added": result.added, "changed": result.changed, "removed": result.removed}
    counts |= {"unchanged": result.unchanged, "skipped": len(result.skipped)}
    if any(skip.code == Reason.FOLDER_MISSING for skip in result.skipped) and sum(counts.values()) == counts["skipped"]:
        markup.notice("That folder is missing or empty. Is its drive plugged in? Nothing was removed.", "unsure")
    elif not any(counts.values()):
        markup.notice("There are no photos or videos in that folder. Check the path.", "unsure")
    else:
        text = f"Files: {', '.join(f'{count:,} {what}' for what, count in counts.items() if count)}."
        text += f" Found {counted(result.faces, 'new face')}."
        text += f" Tags in the files named {result.tagged:,}." if result.tagged else ""
        read_any = result.added or result.changed or result.unchanged
        markup.notice(text + " Now try Search or Groups." * bool(read_any), "good" if read_any else "unsure")
    if result.ignored:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in result.ignored.items())
        markup.lines(f"Other files, which were left alone: {kinds}.")
    if result.skipped:
        with st.expander(f"{counted(len(result.skipped), 'file')} skipped", expanded=True):
            skips = controls.paged(result.skipped, _SKIPS_A_PAGE)
            markup.lines(*(f"{skip.photo}: {wording.why_skipped(skip.code, skip.reason)}" for skip in skips))


def _folder(site: Site, folder: Folder, busy: bool) -> None:
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        away = "" if is_reachable(folder) else ". Cannot be reached: is its drive plugged in?"
        markup.lines(folder.folder, counted(folder.photos, "photo") + away)
        if site.allows(path := Path(folder.folder)):
            actions.button(site, "Update", partial(_index, site), path, disabled=busy)
            actions.button(site, "Remove", partial(_remove, site), path, disabled=busy)


def _index(site: Site, folder: Path) -> None:
    if not site.start_indexing(folder):
        raise FaceVerifyError("another folder is being indexed; try again when it is done", Reason.BUSY)


def _remove(site: Site, folder: Path) -> str:
    photos = counted(site.gallery.remove_folder(folder), "photo")
    site.indexing = None
    return f"Removed {folder} and its {photos} from the gallery. The files are untouched, and names are kept."
