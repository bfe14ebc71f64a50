"""Writing the names to sidecar files, after saying which files that changes."""

from functools import partial

import streamlit as st

from faceverify.gallery.results import Sidecar
from faceverify.system.text import counted
from faceverify_ui import controls, markup, state, wording
from faceverify_ui.jobs import Job, show_progress
from faceverify_ui.site import Site


def show(site: Site) -> None:
    st.subheader("Names for other programs", anchor=False)
    st.write("Write the names to `.xmp` files beside your photos, where digiKam, immich and others can read them.")
    job: Job[list[Sidecar]] | None
    job, dry_run = state.visit().get("sidecars", (None, True))
    if job and job.is_alive():
        show_progress(job, "Looking" if dry_run else "Writing")
        return
    changed = [one for one in job.result or () if one.changed] if job else []
    if job and job.result is not None:
        _outcome(changed, [one for one in job.result if not one.written], dry_run)
    elif job and job.error:
        markup.notice(job.error, "bad")
    if changed and dry_run:
        st.button("Write them", type="primary", on_click=_start, args=(site, False))
    else:
        st.button("See what would be written", on_click=_start, args=(site, True))


def _start(site: Site, dry_run: bool) -> None:
    state.visit()["sidecars"] = Job(partial(site.gallery.write_xmp, dry_run=dry_run)), dry_run


def _outcome(changed: list[Sidecar], failed: list[Sidecar], dry_run: bool) -> None:
    files = counted(len(changed), "sidecar file")
    if changed:
        markup.notice(f"This would write {files}." if dry_run else f"Wrote {files}.", "plain" if dry_run else "good")
    elif not failed:
        markup.notice("There is nothing to write: every face that you named is in its sidecar.")
    controls.long_list("Which files", [f"{one.sidecar}: {', '.join(one.people)}" for one in changed])
    reasons = [f"{one.photo}: {wording.as_sentence(one.reason)}" for one in failed]
    controls.long_list(f"{counted(len(failed), 'sidecar')} cannot be written", reasons, expanded=True)
