"""Verify a photo or the camera against another photo, or against an enrolled person."""

from collections.abc import Callable, Sequence

import streamlit as st

from faceverify import EmbeddedFaces, Face, Reason, Verdict, verify
from faceverify.faces.replays import replayed
from faceverify.gallery.results import Person
from faceverify.models.calibration import DEFAULT_FAR
from faceverify.system.text import one_in
from faceverify_ui import answers, cameras, controls, markup, state, wording
from faceverify_ui.answers import Answer, Meter
from faceverify_ui.site import Site
from faceverify_ui.trays import liveness_setting, one_photo
from faceverify_ui.uploads import Upload, pick_face
from faceverify_ui.who import Who

_STRICTNESS = (1e-2, 1e-3, 1e-4, 1e-5)
_ANSWERS: dict[str, tuple[str, markup.Tone]] = {
    "same": ("Same person", "good"),
    "different": ("Different people", "bad"),
    "undecided": ("Cannot tell", "unsure"),
}
_MOST_TRIED = 50  # of a photo's other faces
_FACES_SHOWN = 6  # of an enrolled person

Hints = dict[Upload, int]  # in each photo, a face other than the chosen one that may match


def show(site: Site) -> None:
    with state.tabs("with", {"photo": "Two photos", "person": "Against an enrolled person"}) as against:
        _compare(site, against)


def _compare(site: Site, against: str) -> None:
    least = min(site.gallery.pipeline.model.calibration.rates[-1], DEFAULT_FAR)
    rates = [rate for rate in _STRICTNESS if rate >= least]
    rate = next((rate for rate in rates if f"{rate:g}" == state.get("far")), DEFAULT_FAR)
    top, (left, right) = answers.place(), st.columns(2, gap="medium")
    with left:
        first = one_photo(site, "Photo", camera=cameras.Probe)
    with right:
        second = one_photo(site, "Other photo", liveness=False) if against == "photo" else None
        people = controls.people_input(site, "Person") if against == "person" else []
    with st.expander("Advanced"):
        mirrored = state.mirror("url far", rate, lambda new: state.go(far=None if new == DEFAULT_FAR else f"{new:g}"))
        st.radio("How often a stranger may pass", rates, rates.index(rate), one_in, horizontal=True, **mirrored)
        liveness_setting(site)

    far = None if rate == DEFAULT_FAR else rate
    answer, hints = None, Hints()
    if first and second:
        answer, hints = _two_photos(site, first, second, far)
    elif first and people:
        answer, hints = _photo_and_person(site, first, people[0], far)
    with top:
        if answer:
            answers.show(answer)
        else:
            st.caption("Add a face on each side, and the answer appears here.")
    for column, upload in ((left, first), (right, second)):
        if upload:
            with column:
                hinted = {hints[upload]: upload.mark(hints[upload], "May match", "unsure")} if upload in hints else {}
                pick_face(upload, "Compared", others=hinted)
    for who in map(Who.of, people):
        with right:
            theirs = site.gallery.faces_of(who.name, id=who.id, limit=_FACES_SHOWN)
            markup.faces(markup.card(site.gallery.crop(face.face)) for face in theirs)


def _two_photos(site: Site, first: Upload, second: Upload, far: float | None) -> tuple[Answer, Hints]:
    def judge(a: EmbeddedFaces, b: EmbeddedFaces) -> Verdict:
        return verify(a, b, far=far, pipeline=site.gallery.pipeline)

    a, b = first.face, second.face
    verdict = judge(a, b) if a and b else None
    hints = Hints()
    if b and not verdict:
        hints |= _hint(first, lambda _, face: judge(face, b))
    if a and not verdict:
        hints |= _hint(second, lambda _, face: judge(a, face))
    return _answer(verdict, [first, second], hints), hints


def _photo_and_person(site: Site, upload: Upload, person: Person, far: float | None) -> tuple[Answer, Hints]:
    who, hints = Who.of(person), Hints()
    verdict = site.gallery.verify(face, who.name, id=who.id, far=far) if (face := upload.face) else None
    if not verdict and upload.found and len(upload.boxes) > 1:
        identities = site.gallery.identify(upload.found).faces
        hints = _hint(upload, lambda row, _: Who.of(identities[row]) == who)
    answer = _answer(verdict, [upload], hints)
    if verdict is not None:
        answer = answer._replace(faces=[*answer.faces, site.gallery.crop(person.face or 0)])
    return answer, hints


def _hint(upload: Upload, matches: Callable[[int, EmbeddedFaces], object]) -> Hints:
    """Another face of the photo that matches. It is only suggested, since each try is a chance for a stranger."""
    if not (found := upload.found):
        return {}
    rows = [row for row, face in enumerate(found.faces) if row != upload.chosen and not face.code][:_MOST_TRIED]
    return next(({upload: row} for row in rows if matches(row, found.only(row))), {})


def _answer(verdict: Verdict | None, uploads: Sequence[Upload], hints: Hints) -> Answer:
    if verdict is None:
        if problem := next((upload.problem for upload in uploads if upload.problem), ""):
            return Answer("", problem, "unsure")
        return Answer("Which face?", "Click the face that you want to compare.")
    faces = [upload.face.faces[0] for upload in uploads if upload.face]
    crops = [upload.crop(upload.chosen or 0) for upload in uploads]
    answer = explained(verdict, faces)._replace(faces=crops)
    if hints:
        text = 'The compared face is no match, but one beside it may be. Click the face marked "May match".'
        return answer._replace(heading="Another face may match", text=text, tone="unsure", meter=None)
    among = [
        f"Only the marked face of the {len(upload.boxes)} in {upload.name} was compared."
        for upload in uploads
        if len(upload.boxes) > 1
    ]
    return answer._replace(text=" ".join(filter(None, [answer.text, *among])))


def explained(verdict: Verdict, faces: Sequence[Face]) -> Answer:
    """A verdict in words. `faces` are those that were compared, the probe first."""
    heading, tone = _ANSWERS[verdict.decision]
    text = wording.advice(verdict.code) if verdict.code else ""
    if verdict.code is Reason.UNLIKE_PERSON:  # The gallery gives its own reason.
        text = wording.as_sentence(verdict.reason)
    elif verdict:
        text = (
            f"{'An estimated' if verdict.estimated else 'About'} {one_in(verdict.far)} strangers would pass this check."
        )
    meter = None
    if verdict.similarity is not None and verdict.different_below is not None:
        is_close = verdict.decision == "undecided" and verdict.different_below <= verdict.similarity < verdict.threshold
        is_overruled = verdict.code is Reason.REPLAYED or any(face.code for face in faces)
        if verdict.code is None or (is_close and not is_overruled):
            meter = Meter(verdict.similarity, verdict.threshold, verdict.different_below)
    probe = replayed(faces[0]) if verdict.code is Reason.REPLAYED else faces[0]
    return Answer(heading, text, tone, meter, note=wording.liveness_of([probe]))
