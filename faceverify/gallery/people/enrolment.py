"""Adding people from photos, with the checks that keep a wrong face from getting their name."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from faceverify.errors import FaceVerifyError, PhotoError
from faceverify.faces.choice import FaceChoice
from faceverify.faces.pipeline import Source
from faceverify.faces.results import EmbeddedFaces
from faceverify.gallery.bound_store import BoundStore
from faceverify.gallery.crops import new_faces
from faceverify.gallery.lookup import PersonKey
from faceverify.gallery.matching.appearances import probes_in
from faceverify.gallery.matching.matcher import Matcher
from faceverify.gallery.people.checks import FORCE, enrolment_doubts
from faceverify.gallery.people.corrections import take_from_people
from faceverify.gallery.people.recording import Recorder
from faceverify.gallery.places import coincide, place_of
from faceverify.gallery.results import Candidate, Enrolment
from faceverify.gallery.store import Labels, NewFace, StoredPerson, Transaction
from faceverify.media.sources import content_hash
from faceverify.models.calibration import Calibration
from faceverify.reasons import Reason, sentence
from faceverify.system.workers import Progress

_PHOTOS_A_TRANSACTION = 256


class Options(NamedTuple):
    face: FaceChoice = None
    allow_unlike: bool = False
    allow_duplicate: bool = False
    metadata: Any = None
    replace: bool = False


class _Portrait(NamedTuple):
    label: str
    source: str
    hash: bytes
    new: NewFace


class _Refusal(NamedTuple):
    label: str
    code: Reason
    reason: str | None
    candidate: Candidate | None = None


def enroll(
    bound: BoundStore,
    recorder: Recorder,
    key: PersonKey,
    photos: Sequence[Source],
    options: Options,
    progress: Progress,
) -> list[Enrolment]:
    pipeline = bound.ready()
    portraits = list(map(_portrait, pipeline.analyse_each(photos, options.face, progress=progress)))
    if not any(isinstance(portrait, _Portrait) for portrait in portraits):
        refusals = [_refused(portrait, key) for portrait in portraits if isinstance(portrait, _Refusal)]
        recorder.refused("enroll", key, [refusal.code for refusal in refusals])
        return refusals
    with recorder.refusals("enroll", key), bound.transaction(pipeline, "create") as tx:
        tx.journal.begin("enroll")
        return _enroll_person(tx, recorder, pipeline.model.calibration, key, portraits, options)


def enroll_many(
    bound: BoundStore,
    recorder: Recorder,
    labelled: Sequence[tuple[str, Source]],
    options: Options,
    progress: Progress,
    on_result: Callable[[Enrolment], object],
) -> list[Enrolment]:
    """A result for each (name, photo), in order. `on_result` gets each once it is safely stored."""
    pipeline = bound.ready()
    analyses = pipeline.analyse_each([photo for _, photo in labelled], options.face, progress=progress)
    named = zip((name for name, _ in labelled), map(_portrait, analyses), strict=True)
    people = (
        (name, [portrait for _, portrait in theirs]) for name, theirs in itertools.groupby(named, lambda one: one[0])
    )
    results, step = list[Enrolment](), None
    while some := _for_one_transaction(people):
        earlier = len(results)
        with bound.transaction(pipeline, "create") as tx:
            tx.journal.begin("enroll", resuming=step)
            for name, portraits in some:
                try:
                    if not name:
                        raise FaceVerifyError("it is in nobody's subfolder; move it into one named after the person")
                    PersonKey(name).find(tx)
                except FaceVerifyError as error:
                    results += [_refused(_Refusal(one.label, error.code, str(error)), name) for one in portraits]
                else:
                    results += _enroll_person(
                        tx, recorder, pipeline.model.calibration, PersonKey(name), portraits, options
                    )
        step = tx.journal.step
        for result in results[earlier:]:
            on_result(result)
    return results


def _for_one_transaction(people: Iterator[tuple[str, list[Any]]]) -> list[tuple[str, list[Any]]]:
    some, photos = [], 0
    while photos < _PHOTOS_A_TRANSACTION and (person := next(people, None)):
        some.append(person)
        photos += len(person[1])
    return some


def _portrait(analysis: EmbeddedFaces | PhotoError) -> _Portrait | _Refusal:
    if isinstance(analysis, PhotoError):
        return _Refusal(analysis.photo, analysis.code, analysis.reason)
    if code := analysis.subject_code:
        return _Refusal(analysis.photo, code, sentence(code))
    digest = analysis.hash or content_hash(analysis.crops_rgb[0])
    return _Portrait(analysis.photo, analysis.path or analysis.photo, digest, new_faces(analysis)[0])


def _enroll_person(
    tx: Transaction,
    recorder: Recorder,
    calibration: Calibration,
    key: PersonKey,
    portraits: list[_Portrait | _Refusal],
    options: Options,
) -> list[Enrolment]:
    person = key.find(tx)
    new = [one for one in portraits if isinstance(one, _Portrait) and not _enrolled_face(tx, person, one)]
    offered = sum(isinstance(one, _Portrait) for one in portraits)
    doubts = dict(zip(map(id, new), _doubts(Matcher(tx, calibration), person, new, offered, options), strict=True))
    outcomes = [doubts.get(id(one)) or one for one in portraits]
    if any(isinstance(outcome, _Portrait) for outcome in outcomes):
        person = person or key.add(tx)
        if options.metadata is not None:
            tx.people.put(person := person._replace(metadata=options.metadata))
    results = []
    for outcome in outcomes:
        if isinstance(outcome, _Refusal):
            results.append(_refused(outcome, PersonKey(person.name, person.id) if person else key))
        elif person:
            results.append(_stored(tx, person, outcome))
    for result in results:
        recorder.change(tx, "enroll", person, "enrolled" if result.enrolled else "refused", result.code)
    if person and any(result.enrolled and not result.code for result in results):
        tx.retention.note_use(person.row, int(time.time()))
    if person and options.replace:
        kept = {result.face for result in results if result.enrolled}
        others = [face for face in tx.faces.of_person(person.row) if face.enrolled and face.row not in kept]
        if kept and others:
            take_from_people(tx, others)
    return results


def _doubts(
    matcher: Matcher, person: StoredPerson | None, portraits: list[_Portrait], offered: int, options: Options
) -> list[_Refusal | None]:
    """Why each new face should not be given this name, if there is a reason."""
    if not portraits:
        return []
    probes = [probes_in(matcher.tx, one.hash, [one.new.face], np.array([one.new.embedding]))[0] for one in portraits]
    row = person.row if person else None
    doubts = enrolment_doubts(matcher, row, probes, offered, options.allow_unlike, options.allow_duplicate)
    return [doubt and _refusal(portrait.label, *doubt) for portrait, doubt in zip(portraits, doubts, strict=True)]


def _refusal(label: str, code: Reason, candidate: Candidate | None) -> _Refusal:
    return _Refusal(label, code, f"{sentence(code, person=candidate and candidate.person)}; {FORCE}", candidate)


def _enrolled_face(tx: Transaction, person: StoredPerson | None, portrait: _Portrait) -> int | None:
    place = place_of(portrait.new.face)
    theirs = (
        face for face in tx.faces.in_content(portrait.hash) if person and face.enrolled and face.person == person.row
    )
    return next((face.row for face in theirs if coincide(face.place, place)), None)


def _stored(tx: Transaction, person: StoredPerson, portrait: _Portrait) -> Enrolment:
    code = Reason.ALREADY_ENROLLED if (face_id := _enrolled_face(tx, person, portrait)) else None
    if face_id is None:
        (face_id,) = tx.faces.add(portrait.hash, [portrait.new], portrait.source)
        # The enrolment is the user's latest label, so it outranks a tag or a rejection on its indexed duplicate.
        duplicates = tx.labels.of(duplicate.row for duplicate in tx.faces.duplicates_of([face_id]))
        tx.labels.put(
            {duplicate: labels.yielding_to(person.row) for duplicate, labels in duplicates.items()}
            | {face_id: Labels(person.row)}
        )
        tx.photos.unmark_forgotten(portrait.hash, place_of(portrait.new.face))
    return Enrolment(portrait.label, person.name, True, sentence(code), face_id, code, person.id, person.metadata)


def _refused(refusal: _Refusal, key: PersonKey | str) -> Enrolment:
    """The result for a refused photo. `key` is a plain string if a folder's name was no valid name."""
    name, exact_id = (key, None) if isinstance(key, str) else (key.name or str(key.id), key.id or None)
    return Enrolment(refusal.label, name, False, refusal.reason, None, refusal.code, exact_id, None, refusal.candidate)
