"""Enrol one person from uploads and the camera. The gallery decides which photos to accept; this page shows why."""

import uuid
from dataclasses import dataclass, field
from functools import partial

import streamlit as st

from faceverify import FaceVerifyError, Reason
from faceverify.gallery.results import Enrolment, Person
from faceverify.system.text import counted
from faceverify_ui import actions, cameras, controls, enrolments, markup, state, wording
from faceverify_ui.actions import Message
from faceverify_ui.components import Component
from faceverify_ui.site import Site
from faceverify_ui.trays import Tray, liveness_setting
from faceverify_ui.uploads import Upload, pick_face
from faceverify_ui.views import enrol_folder
from faceverify_ui.who import Who

Pick = tuple[Upload, int]  # a photo, with the face that was marked in it

_SOURCES = {"person": "One person", "folder": "A folder of people"}
_NAME, _ID = "enrol name", "enrol id"  # Fixed keys keep the focus, and what was typed when the server restarts.
_TILE, _CARD, _GROUP = 160, 380, 580  # widths in pixels
_FORM = Component("enrol_form")


@dataclass(eq=False)
class Draft:
    """One person's photos. They are dropped on leaving the page, so that none reaches the next person."""

    tray: Tray = field(default_factory=lambda: Tray(cameras.Portraits))
    key: str = field(default_factory=lambda: uuid.uuid4().hex)
    outcomes: dict[Pick, tuple[Who, Enrolment]] = field(default_factory=dict)  # each with the name that was tried

    @property
    def waiting(self) -> tuple[Pick, ...]:
        usable = ((upload, upload.chosen or 0) for upload in self.tray.uploads if upload.usable_face)
        return tuple(pick for pick in usable if not self.is_enrolled(pick))

    def is_enrolled(self, pick: Pick) -> bool:
        return pick in self.outcomes and self.outcomes[pick][1].enrolled

    def needs_attention(self, upload: Upload) -> bool:
        """Whether there is a face to pick, or something to be said about it."""
        if len(upload.boxes) != 1 or not (face := upload.usable_face):
            return True
        return not self.is_enrolled((upload, 0)) and bool((upload, 0) in self.outcomes or face.faces[0].hindrance)

    def stored_for(self, who: Who) -> dict[Pick, Enrolment]:
        theirs = {pick: result for pick, (tried, result) in self.outcomes.items() if tried == who}
        return {pick: result for pick, result in theirs.items() if result.enrolled and result.code is None}

    def drop_undone(self, site: Site) -> None:
        if faces := [result.face for _, result in self.outcomes.values() if result.face]:
            kept = {None, *(face.face for face in site.gallery.faces(faces) if face.person)}
            self.outcomes = {pick: outcome for pick, outcome in self.outcomes.items() if outcome[1].face in kept}


def show(site: Site) -> None:
    with state.tabs("from", _SOURCES) as source:
        (enrol_folder.show if source == "folder" else _one_person)(site)


def _one_person(site: Site) -> None:
    with st.container():
        enrol_folder.mention(site)
    if "draft" not in state.visit():
        state.visit()["draft"] = Draft()
        for person in controls.people_in_url(site)[:1]:
            st.session_state[_NAME], st.session_state[_ID] = Who.of(person)
    draft: Draft = state.visit()["draft"]
    draft.drop_undone(site)
    form, questions = st.container(), st.container(horizontal=True)
    source, photos = st.columns(2, gap="medium")
    with source:
        with st.container():
            draft.tray.analyse(site)
        draft.tray.offer(site, "Photos", several=True)
    with form:
        _form(site, draft)
    tiles = photos.container(horizontal=True, gap="xsmall")
    for upload in draft.tray.uploads:
        if draft.needs_attention(upload):
            cell = questions.container(width=_GROUP if len(upload.boxes) > 1 else _CARD, border=True, gap="xsmall")
        else:
            cell = tiles.container(width=_TILE, gap="xxsmall")
        with cell:
            _photo(site, draft, upload)
    with st.expander("Advanced"):
        liveness_setting(site)


def _typed() -> Who:
    return Who(*(st.session_state.get(key, "").strip() for key in (_NAME, _ID)))


def _known(site: Site, who: Who) -> Person | None:
    try:
        return site.gallery.person(who.name or None, id=controls.exact_id(site, who)) if any(who) else None
    except FaceVerifyError:  # Enrolling says what is wrong with the name, if anything is.
        return None


def _form(site: Site, draft: Draft) -> None:
    enrol, waiting = partial(_enrol, site, draft), draft.waiting
    names, buttons = st.columns(2, gap="medium", vertical_alignment="bottom")
    with names.container(key="enrol-form", horizontal=True, wrap=False):
        st.text_input("Name", key=_NAME, autocomplete="off", persist_state="page")
        about = "Tells people with one name apart."
        st.text_input("ID (optional)", key=_ID, autocomplete="off", persist_state="page", help=about, width=130)
    with buttons, st.container(horizontal=True):
        actions.button(site, "Enrol", enrol, waiting, type="primary", disabled=not waiting)
        if draft.tray.uploads:
            st.button("Done" if draft.outcomes else "Start again", "next person", on_click=_next_person)
    session = st.session_state.setdefault("session", uuid.uuid4().hex)
    data = {"session": session, "draft": draft.key, "waiting": len(waiting)}
    _FORM.show("form", data, submit=lambda _: actions.perform(site, partial(enrol, waiting)))
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        if known := _known(site, _typed()):
            markup.face(markup.card(site.gallery.crop(known.face or 0), small=True))
            markup.lines(f"{Who.of(known)} has {counted(known.photos, 'photo')}. New ones are added to those.")
        elif waiting:
            st.caption(f"{counted(len(waiting), 'photo is', 'photos are')} ready to enrol.")
        else:
            st.caption("Type a name and add photos. Three clear ones from different days work best.")


def _photo(site: Site, draft: Draft, upload: Upload) -> None:
    enrolled = {
        row: upload.mark(row, str(Who.of(result)), "good")
        for (other, row), (_, result) in draft.outcomes.items()
        if other is upload and result.enrolled
    }
    pick_face(upload, size="small" if len(upload.boxes) < 2 else "medium", others=enrolled)
    pick = upload, upload.chosen or 0
    if (face := upload.usable_face) and not draft.is_enrolled(pick):
        if pick in draft.outcomes:
            _refusal(site, draft, pick, *draft.outcomes[pick])
        elif hindrance := face.faces[0].hindrance:
            markup.notice(wording.advice(hindrance), "unsure")
    with st.container(horizontal=True, vertical_alignment="center", wrap=False, gap="xsmall"):
        markup.lines(upload.name)
        if not draft.is_enrolled(pick):
            st.button("Remove", f"drop {upload.key}", on_click=draft.tray.drop, args=(upload,), type="tertiary")


def _refusal(site: Site, draft: Draft, pick: Pick, tried: Who, result: Enrolment) -> None:
    markup.notice(f"Not enrolled as {tried}. {wording.why_refused(result)}", "unsure")
    with st.container(horizontal=True, gap="xsmall"):
        if result.code in wording.FORCEABLE:
            actions.button(site, "Enrol anyway", partial(_insist, site, draft), pick, tried)
        stored, known = draft.stored_for(tried), _known(site, tried)
        # With no earlier photo to go by, the gallery took the most typical one, which may be of the wrong person.
        if result.code is Reason.UNLIKE_PERSON and known and known.photos == len(stored):
            about = "Takes back the photos that were enrolled, and enrols this one in their place."
            actions.button(site, "This is them instead", partial(_instead, site, draft), pick, tried, help=about)


def _next_person() -> None:
    state.visit()["draft"] = Draft()
    state.visit().pop("cameras", None)
    st.session_state[_NAME] = st.session_state[_ID] = ""
    state.go(person=None, id=None)


def _insist(site: Site, draft: Draft, pick: Pick, tried: Who) -> Message:
    """Force the enrolment, but only under the name that was refused. Another name gets the usual checks."""
    return _enrol(site, draft, (pick,), force=_typed() == tried)


def _instead(site: Site, draft: Draft, pick: Pick, tried: Who) -> Message:
    if _typed() != tried:
        return _enrol(site, draft, (pick,))
    site.gallery.unenroll(draft.stored_for(tried).values())
    draft.drop_undone(site)
    return _enrol(site, draft, (pick,), tuple(other for other in draft.waiting if other != pick))


def _enrol(site: Site, draft: Draft, *batches: tuple[Pick, ...], force: bool = False) -> Message:
    """Enrol the batches in turn, so that a later one is judged against the earlier ones."""
    if not any(who := _typed()):
        return Message("Type the person's name first.", "unsure")
    draft.tray.close_camera()
    results = list[Enrolment]()
    for picks in filter(None, batches):
        outcomes = enrolments.enrol(site, who, [upload.found.only(row) for upload, row in picks if upload.found], force)
        draft.outcomes |= {pick: (who, result) for pick, result in zip(picks, outcomes, strict=True)}
        results += outcomes
        if not any(result.enrolled for result in results):
            break
    if left := sum(not draft.is_enrolled((upload, upload.chosen or 0)) for upload in draft.tray.uploads):
        return enrolments.report(site, results, f" {counted(left, 'photo')} could not be used; each says why.")
    _next_person()
    return enrolments.report(site, results)
