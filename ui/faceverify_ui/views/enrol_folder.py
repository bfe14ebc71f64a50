"""Enrol a folder that has one subfolder a person, and settle the photos that were refused."""

from functools import partial

import streamlit as st

from faceverify import Reason
from faceverify.gallery.results import Enrolment
from faceverify.system.text import counted
from faceverify_ui import actions, controls, enrolments, markup, state, wording
from faceverify_ui.actions import Message
from faceverify_ui.folder_enrolment import FolderEnrolment
from faceverify_ui.jobs import is_running, show_progress
from faceverify_ui.site import Site
from faceverify_ui.uploads import Upload, pick_face
from faceverify_ui.who import Who

_REFUSALS_A_PAGE = 6


def mention(site: Site) -> None:
    """Show a folder's progress on the page's other tab, so that its enrolment never goes on unseen."""
    if (batch := site.enrolling) and batch.job.is_alive():
        show_progress(batch.job, "Enrolling a folder")


def show(site: Site) -> None:
    label = "Folder, with one subfolder for each person, named after them"
    is_busy = is_running(site.enrolling.job if site.enrolling else None)
    if (folder := controls.folder_form(site, label, "Enrol everyone", is_busy)) and not is_busy:
        site.enrolling = FolderEnrolment(site.gallery, folder)
        st.rerun()
    if (batch := site.enrolling) is None:
        return
    markup.lines(str(batch.folder))
    if batch.job.is_alive():
        show_progress(batch.job, "Enrolling", can_cancel=True)
        return
    if batch.job.error:
        markup.notice(batch.job.error, "bad")
    elif batch.job.result is None:
        markup.notice("Stopped. Those who were enrolled so far are kept; enrol the folder again to go on.", "unsure")
    if batch.results or batch.job.result is not None:
        _outcome(site, batch, batch.standing())
    else:
        st.button("Done", on_click=_dismiss, args=(site, batch))


def _dismiss(site: Site, batch: FolderEnrolment) -> None:
    if site.enrolling is batch:
        site.enrolling = None


def _outcome(site: Site, batch: FolderEnrolment, results: list[Enrolment]) -> None:
    added, refused = enrolments.newly_stored(results), [result for result in results if not result.enrolled]
    text = f"Enrolled {counted(len(added), 'photo')} of {counted(len(set(map(Who.of, added))), 'person', 'people')}."
    if repeats := len(results) - len(added) - len(refused):
        text += f" Enrolled before: {repeats:,}."
    markup.notice(text + (f" Refused: {len(refused):,}." if refused else ""), "unsure" if refused else "good")
    with st.container(horizontal=True):
        st.button("Done", on_click=_dismiss, args=(site, batch))
        if added:
            actions.button(site, "Undo them all", partial(_take_back, site, added), batch)
    for position, result in enumerate(controls.paged(refused, _REFUSALS_A_PAGE)):
        if position % 3 == 0:
            columns = st.columns(3)
        with columns[position % 3].container(border=True):
            _refusal(site, batch, result)


def _take_back(site: Site, added: list[Enrolment], batch: FolderEnrolment) -> Message:
    taken_back = site.gallery.unenroll(added)
    _dismiss(site, batch)
    return Message(f"Took back {counted(taken_back, 'photo')}.", "plain")


def _refusal(site: Site, batch: FolderEnrolment, result: Enrolment) -> None:
    opened: dict[tuple[FolderEnrolment, str], Upload] = state.visit().setdefault("refused photos", {})
    if (batch, result.photo) not in opened:
        opened[batch, result.photo] = Upload.of(site.gallery.pipeline, result.photo)
    upload = opened[batch, result.photo]
    markup.lines(f"{result.person}: {upload.name}")
    pick_face(upload, size="small")
    if upload.usable_face:
        _remedy(site, batch, result, upload)


def _remedy(site: Site, batch: FolderEnrolment, result: Enrolment, upload: Upload) -> None:
    forceable = result.code in wording.FORCEABLE
    if result.code != Reason.SEVERAL_FACES:
        markup.notice(wording.why_refused(result), "unsure")
    if forceable or result.code == Reason.SEVERAL_FACES:
        label, retry = "Enrol anyway" if forceable else "Enrol this face", partial(_retry, site, batch, result)
        actions.button(site, label, retry, upload, upload.chosen, forceable)


def _retry(site: Site, batch: FolderEnrolment, refusal: Enrolment, upload: Upload, row: int, force: bool) -> Message:
    faces = [upload.found.only(row)] if upload.found else []
    results = site.gallery.enroll(refusal.person, faces, id=refusal.id, force=force)
    batch.retried[refusal.photo] = results[0]
    return enrolments.report(site, results)
