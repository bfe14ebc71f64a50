"""Verify two photos, or a photo against an enrolled person."""

import streamlit as st

from faceverify.evaluation.charts import score_chart
from faceverify.models.calibration import DEFAULT_FAR, Calibration
from faceverify.system.text import one_in
from faceverify.verification import Subject, Verdict, judge
from faceverify_ui import markup, widgets
from faceverify_ui.site import Site
from faceverify_ui.widgets import Picked

_STRICTNESS = (1e-2, 1e-3, 1e-4, 1e-5)


def show(site: Site) -> None:
    two_photos = (
        st.radio("Compare a photo with", ["Another photo", "An enrolled person"], horizontal=True) == "Another photo"
    )
    left, right = st.columns(2)
    with left:
        first = _side(site, "Photo")
    with right:
        second, person = (_side(site, "Other photo"), None) if two_photos else (None, widgets.person_input(site))
    calibration = site.gallery.pipeline.model.calibration
    rates = [rate for rate in _STRICTNESS if rate >= min(calibration.rates[-1], DEFAULT_FAR)]
    label = "Strictness: how often a stranger may pass"
    rate = st.radio(label, rates, rates.index(DEFAULT_FAR), one_in, horizontal=True)
    far = None if rate == DEFAULT_FAR else rate
    if first and second:
        verdict = judge(_subject(first), _subject(second), calibration.one_to_one(far))
        _show_verdict(verdict, calibration, first.jpeg, second.jpeg)
    elif first and person:
        verdict = site.gallery.verify(first.photo, person, far=far, face=first.face)
        _show_verdict(verdict, calibration, first.jpeg, site.gallery.crop(site.gallery.faces_of(person)[0].face))
    else:
        st.caption("The answer appears here once both sides have a clear face.")


def _side(site: Site, label: str) -> Picked | None:
    upload = widgets.photo_input(label)
    return widgets.pick_face(site, upload) if upload else None


def _subject(picked: Picked) -> Subject:
    return Subject(picked.photo.name, picked.seen.unit_embeddings[picked.face])


def _show_verdict(verdict: Verdict, calibration: Calibration, first_jpeg: bytes, second_jpeg: bytes | None) -> None:
    if verdict.decision == "undecided" or verdict.similarity is None:
        markup.notice(verdict.reason or "", "unsure", "Cannot tell")
        return
    if verdict:
        rate = f"{'an estimated' if verdict.estimated else 'about'} {one_in(verdict.far)}"
        markup.notice(f"At this strictness, {rate} pairs of different people would pass as one.", "good", "Same person")
    else:
        missed = f"about {1 - calibration.true_accepts_at(verdict.threshold):.0%} of true pairs are missed"
        markup.notice(
            f"At this strictness, {missed}. If you expected a match, try a clearer photo.", "bad", "Different people"
        )
    faces, chart = st.columns([2, 3], vertical_alignment="center")
    with faces, st.container(horizontal=True):
        markup.face_card(first_jpeg, verdict.a)
        markup.face_card(second_jpeg, verdict.b)
    with chart:
        marks = {"needed": verdict.threshold, f"this pair: {verdict.similarity:.2f}": verdict.similarity}
        markup.chart(score_chart(calibration.same_counts, calibration.different_counts, marks))
