"""Verify two photos, or a photo against an enrolled person."""

from collections.abc import Callable

import streamlit as st

from faceverify import Reason, Verdict, verify
from faceverify.evaluation.charts import score_chart
from faceverify.gallery.results import Person
from faceverify.media.photos import as_jpeg
from faceverify.models.calibration import DEFAULT_FAR, Calibration
from faceverify.system.text import counted, one_in
from faceverify_ui import controls, markup, state, wording
from faceverify_ui.controls import Who
from faceverify_ui.site import Site
from faceverify_ui.uploads import Upload, one_photo, pick_face

_STRICTNESS = (1e-2, 1e-3, 1e-4, 1e-5)
_ANSWERS: dict[str, tuple[str, markup.Tone]] = {
    "same": ("Same person", "good"),
    "different": ("Different people", "bad"),
    "undecided": ("Cannot tell", "unsure"),
}


def show(site: Site) -> None:
    answer, pipeline = st.container(), site.gallery.pipeline
    calibration = pipeline.model.calibration
    rates = [rate for rate in _STRICTNESS if rate >= min(calibration.rates[-1], DEFAULT_FAR)]
    left, right = st.columns(2, gap="medium")
    with left:
        against = state.choice(
            "Compare a photo with", "with", {"photo": "Another photo", "person": "An enrolled person"}
        )
    with right:
        rate = _strictness(rates)
    left, right = st.columns(2, gap="medium")
    with left:
        first = _side(site, "Photo")
    with right:
        second = _side(site, "Other photo") if against == "photo" else None
        people = controls.people_input(site, "Person") if against == "person" else []
    with answer:
        if not (first and (a := first.face)) or not (people or (second and second.face)):
            unpicked = any(side and not side.problem and not side.face for side in (first, second))
            markup.notice("Pick a face below." if unpicked else "The answer appears here once both sides have a face.")
        elif second and (b := second.face):
            _answer(
                lambda far: verify(a, b, far=far, pipeline=pipeline), rate, rates, first, _card(second), calibration
            )
        else:
            who, card = Who.of(people[0]), _person_card(site, people[0])
            _answer(
                lambda far: site.gallery.verify(a, who.name, id=who.id, far=far), rate, rates, first, card, calibration
            )


def _strictness(rates: list[float]) -> float:
    rate = next((rate for rate in rates if f"{rate:g}" == state.get("far")), DEFAULT_FAR)
    mirrored = state.mirror("url far", rate, lambda new: state.go(far=None if new == DEFAULT_FAR else f"{new:g}"))
    st.radio("Strictness: how often a stranger may pass", rates, rates.index(rate), one_in, horizontal=True, **mirrored)
    return rate


def _side(site: Site, label: str) -> Upload | None:
    if upload := one_photo(site, label):
        pick_face(upload)
    return upload


def _card(upload: Upload, is_replayed: bool = False) -> str:
    assert upload.found and upload.chosen is not None
    count = len(upload.found.faces)
    which = f"Face {upload.chosen + 1} of {count}" if count > 1 else ""
    face = upload.found.faces[upload.chosen]
    code = Reason.REPLAYED if is_replayed else face.code
    checked = "Live" if face.live and not is_replayed else wording.briefly(code)
    return markup.card(as_jpeg(upload.found.crops_rgb[upload.chosen]), upload.name, which, checked)


def _person_card(site: Site, person: Person) -> str:
    return markup.card(site.gallery.crop(person.face or 0), str(Who.of(person)), counted(person.photos, "photo"))


def _answer(
    judge: Callable[[float | None], Verdict],
    rate: float,
    rates: list[float],
    probe: Upload,
    other_card: str,
    calibration: Calibration,
) -> None:
    verdicts = {other: judge(None if other == DEFAULT_FAR else other) for other in rates}
    verdict = verdicts[rate]
    heading, tone = _ANSWERS[verdict.decision]
    words, faces = st.columns([5, 2], vertical_alignment="center")
    with words:
        markup.notice(_explanation(verdict, verdicts), tone, heading)
    with faces, st.container(horizontal=True, gap="xsmall"):
        for card in (_card(probe, verdict.code is Reason.REPLAYED), other_card):
            markup.face(card)
    if verdict.similarity is not None:
        with st.expander("This pair at each strictness"):
            table, chart = st.columns(2, vertical_alignment="center")
            with table:
                rows = [
                    (one_in(far), f"{one.threshold:.3f}", _ANSWERS[one.decision][0]) for far, one in verdicts.items()
                ]
                markup.table(("Strangers who pass", "Similarity needed", "Answer"), rows)
            with chart:
                # The histograms are of scores, which are similarities scaled for each pair.
                needed = calibration.bare_pair(rate).score
                marks = {"needed": needed, "this pair": verdict.similarity * needed / verdict.threshold}
                markup.chart(score_chart(calibration.same_counts, calibration.different_counts, marks))


def _explanation(verdict: Verdict, verdicts: dict[float, Verdict]) -> str:
    if verdict.code is Reason.UNLIKE_PERSON:  # The score did not decide.
        return wording.as_sentence(verdict.reason)
    parts = [wording.advice(verdict.code)] if verdict.code else []
    if verdict.similarity is not None:
        parts.append(
            f"These faces have a similarity of {verdict.similarity:.3f}; a match needs {verdict.threshold:.3f}."
        )
    if verdict.decision == "different":
        parts.append(f"Under {verdict.different_below:.3f}, they count as different people.")
    passing = [far for far, other in verdicts.items() if other]
    if verdict:
        often = f"{'an estimated' if verdict.estimated else 'about'} {one_in(verdict.far)}"
        parts.append(f"At this strictness, {often} pairs of strangers would pass.")
    if len(passing) == len(verdicts):
        parts.append("This pair passes at every strictness.")
    elif passing:
        parts.append(f"The strictest setting at which this pair passes is {one_in(min(passing))}.")
    else:
        parts.append("This pair passes at no strictness.")
    return " ".join(parts)
