"""Comparing a photo with one enrolled person (`verify`), or with them all (`identify`)."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from faceverify.errors import FaceVerifyError, PhotoError
from faceverify.faces.choice import FaceChoice, Wanted
from faceverify.faces.pipeline import Source
from faceverify.faces.results import EmbeddedFaces, Face
from faceverify.gallery.bound_store import BoundStore
from faceverify.gallery.lookup import PersonKey, require_template
from faceverify.gallery.matching.appearances import probes_in
from faceverify.gallery.matching.claims import contender, denies
from faceverify.gallery.matching.matcher import Answer, Matcher
from faceverify.gallery.people.recording import Outcome, Recorder, outcome, person_shown
from faceverify.gallery.people.replays import refusing_stored
from faceverify.gallery.photos.grouping import answered
from faceverify.gallery.results import Candidate, Identified, Identity
from faceverify.gallery.store import StoredPerson, Template, Transaction
from faceverify.models.calibration import Threshold
from faceverify.reasons import Reason, sentence
from faceverify.system.workers import Progress
from faceverify.verification.verdicts import Subject, Verdict, judge

MOST_CANDIDATES = 100
_DENIED = "you said that this face is not theirs, or they stand beside it in this photo"


def verify(
    bound: BoundStore, recorder: Recorder, photo: Source, key: PersonKey, far: float | None, face: FaceChoice
) -> Verdict:
    pipeline = bound.ready()
    threshold = pipeline.model.calibration.one_to_one(far)

    def ask(matcher: Matcher) -> tuple[Verdict, Outcome]:
        person, template = require_template(matcher.tx, key)
        verdict = _verdict(analysis, person, template, threshold, matcher)
        return verdict, outcome(matcher.tx, person, verdict.decision, verdict.code)

    with recorder.refusals("verify", key):
        with bound.reading(pipeline) as tx:
            require_template(tx, key)  # A wrong name is reported before the photo is read.
        analysis = pipeline.analyse(photo, face)
        verdict, decided = answered(bound, pipeline, ask)
    recorder.decisions("verify", [decided])
    return verdict


def _verdict(
    analysis: EmbeddedFaces, person: StoredPerson, template: Template, threshold: Threshold, matcher: Matcher
) -> Verdict:
    tx, calibration = matcher.tx, matcher.rules.calibration
    enrolled = Subject(person.name, template.embedding, template.quality, id=person.id, metadata=person.metadata)
    if not analysis.faces:
        return judge(Subject.of(analysis), enrolled, calibration, threshold)
    analysis = refusing_stored(tx, analysis)
    (probe,) = probes_in(tx, analysis.hash, analysis.faces[:1], analysis.embeddings[:1])
    claim = matcher.enrolled.claim(probe.appearance, person.row, template, threshold)
    verdict = judge(Subject.of(analysis), enrolled, calibration, replace(threshold, score=round(claim.needed, 4)))
    if probe.face.code:
        return verdict
    if denies(matcher, probe, claim):
        return replace(verdict, decision="different", code=Reason.UNLIKE_PERSON, reason=_DENIED)
    if verdict and contender(matcher, probe, claim):
        return _undecided(verdict, Reason.LOOK_ALIKE)
    if verdict.decision == "different" and probe.stored and matcher.of_probes([probe])[0].person == person.row:
        # Its name or its group says that it is theirs, though the face alone does not.
        return _undecided(verdict, Reason.TOO_CLOSE_TO_CALL)
    return verdict


def _undecided(verdict: Verdict, code: Reason) -> Verdict:
    return replace(verdict, decision="undecided", code=code, reason=sentence(code))


def identify(
    bound: BoundStore, photos: Sequence[Source], face: Wanted, far: float, top: int, progress: Progress
) -> Iterator[tuple[Identified, list[Outcome]]]:
    """A result for each photo, with its outcomes for the audit trail."""
    if not 0 <= top <= MOST_CANDIDATES:
        raise FaceVerifyError(f"expected 0 to {MOST_CANDIDATES} candidates, got {top}")
    pipeline = bound.ready()
    with bound.reading(pipeline):
        pass  # A missing gallery is reported before any photo is read.

    def ask(analysis: EmbeddedFaces | PhotoError, matcher: Matcher) -> tuple[Identified, list[Outcome]]:
        identified = _identified(analysis, top, matcher)
        return identified, _outcomes(matcher.tx, identified)

    for analysis in pipeline.analyse_each(photos, face, progress=progress):
        yield answered(bound, pipeline, partial(ask, analysis), far)


def require_readable(identified: Identified) -> Identified:
    if identified.code == Reason.UNREADABLE:
        raise PhotoError(identified.photo, identified.reason)
    return identified


def recorded(recorder: Recorder, results: Iterator[tuple[Identified, list[Outcome]]]) -> Iterator[Identified]:
    with recorder.refusals("identify"):
        for identified, outcomes in results:
            recorder.decisions("identify", outcomes)
            yield identified


def _outcomes(tx: Transaction, identified: Identified) -> list[Outcome]:
    """An outcome for each face, with a verdict's decisions. A photo with no face gets one outcome."""
    if not identified.faces:
        return [outcome(tx, None, "refused" if identified.code == Reason.UNREADABLE else "undecided", identified.code)]
    return [
        outcome(tx, person_shown(tx, face.person, face.id), "same")
        if face.person
        else outcome(tx, None, "undecided" if face.code else "different", face.code)
        for face in identified.faces
    ]


def _identified(analysis: EmbeddedFaces | PhotoError, top: int, matcher: Matcher) -> Identified:
    usual, estimated = round(matcher.enrolled.usual, 4), matcher.enrolled.threshold.estimated
    if isinstance(analysis, PhotoError):
        return Identified(analysis.photo, (), usual, estimated, analysis.reason, analysis.code)
    analysis = refusing_stored(matcher.tx, analysis)
    answers = matcher.of_probes(probes_in(matcher.tx, analysis.hash, analysis.faces, analysis.embeddings), top)
    faces = tuple(_identity(matcher, face, answer, top) for face, answer in zip(analysis.faces, answers, strict=True))
    return Identified(analysis.photo, faces, usual, estimated, sentence(analysis.code), analysis.code)


def _identity(matcher: Matcher, face: Face, answer: Answer, top: int) -> Identity:
    listed = [matcher.candidate(fit) for fit in answer.nearest[: max(top, 2 * answer.look_alike)]]
    shown = next((matcher.candidate(fit) for fit in (answer.named, *answer.nearest) if fit), None)
    person = shown if shown and answer.named else Candidate("", None, 0, 0, False, None)
    code = Reason.LOOK_ALIKE if answer.look_alike else face.code
    return Identity(
        box=face.box,
        person=person.person or None,
        similarity=shown.similarity if shown else None,
        reason=sentence(code),
        code=code,
        id=person.id,
        metadata=person.metadata,
        threshold=shown.threshold if shown else None,
        candidates=tuple(replace(one, passes=one.passes and not face.code) for one in listed),
        time=face.time,
        start=face.start,
        end=face.end,
    )
