"""Adding people from photos, with the checks that keep a wrong face from getting their name."""

import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from faceverify.errors import FaceVerifyError, PhotoError
from faceverify.faces.choice import FaceChoice
from faceverify.faces.pipeline import Seen
from faceverify.gallery.core import Core
from faceverify.gallery.crops import new_faces
from faceverify.gallery.matching import same_place
from faceverify.gallery.names import clean_name
from faceverify.gallery.results import Enrolment
from faceverify.gallery.roster import as_query
from faceverify.gallery.store import faces, people
from faceverify.gallery.store.database import Db
from faceverify.media.photos import PhotoSource, content_hash, photo_label
from faceverify.models.calibration import Calibration
from faceverify.system.workers import Progress

ALREADY_ENROLLED = "already enrolled"
FORCE_HINT = "; if it is right, force it"
_ALIKE_FAR = 1e-2  # lenient: this guards against a slip, and should seldom refuse a true photo
_PHOTOS_A_TRANSACTION = 256


@dataclass(frozen=True)
class Portrait:
    name: str
    photo: PhotoSource


@dataclass(frozen=True)
class _Candidate:
    name: str
    label: str
    source: str = ""
    hash: bytes = b""
    new: faces.NewFace | None = None
    reason: str | None = None


def enroll(
    core: Core, portraits: Sequence[Portrait], face: FaceChoice, force: bool, progress: Progress
) -> Iterator[Enrolment]:
    """One result for each portrait, in order, given only once it is safely stored."""
    pipeline = core.pipeline()
    sights = pipeline.see_each([portrait.photo for portrait in portraits], face, core.workers, progress)
    by_person = itertools.groupby(map(_candidate, portraits, sights), lambda candidate: candidate.name)
    waiting: list[list[_Candidate]] = []
    for theirs in itertools.chain((list(group) for _, group in by_person), [[]]):
        waiting.append(theirs)
        if theirs and sum(map(len, waiting)) < _PHOTOS_A_TRANSACTION:
            continue
        if any(candidate.new for group in waiting for candidate in group):
            with core.writing(pipeline.model, create=True) as db:
                calibration = pipeline.model.calibration
                results = [
                    result for group in waiting for result in _enroll_person(core, db, calibration, group, force)
                ]
        else:
            results = [_refused(candidate, candidate.reason) for group in waiting for candidate in group]
        yield from results
        waiting = []


def _candidate(portrait: Portrait, seen: Seen | PhotoError) -> _Candidate:
    name, label = portrait.name, photo_label(portrait.photo)
    try:
        name = clean_name(name)
        if isinstance(seen, PhotoError):
            raise seen
        if seen.problem:
            return _Candidate(name, label, reason=seen.problem)
        source = str(Path(portrait.photo).absolute()) if isinstance(portrait.photo, str | os.PathLike) else label
        return _Candidate(name, label, source, content_hash(portrait.photo), new_faces(seen)[0])
    except FaceVerifyError as error:
        return _Candidate(name, label, reason=error.reason if isinstance(error, PhotoError) else str(error))


def _refused(candidate: _Candidate, reason: str | None) -> Enrolment:
    return Enrolment(candidate.label, candidate.name, False, reason)


def _enroll_person(
    core: Core, db: Db, calibration: Calibration, candidates: list[_Candidate], force: bool
) -> list[Enrolment]:
    results = [_refused(candidate, candidate.reason) for candidate in candidates]
    usable = {position: candidate.new for position, candidate in enumerate(candidates) if candidate.new}
    if not usable:
        return results
    # The most typical photo goes first, so that it is the stray one that is refused, wherever it stands.
    centre = np.mean([new.unit_embedding for new in usable.values()], axis=0)
    for position in sorted(usable, key=lambda position: -round(float(usable[position].unit_embedding @ centre), 4)):
        results[position] = _enroll_face(core, db, calibration, candidates[position], usable[position], force)
    return results


def _enroll_face(
    core: Core, db: Db, calibration: Calibration, candidate: _Candidate, new: faces.NewFace, force: bool
) -> Enrolment:
    person = people.find(db, candidate.name)
    for stored in faces.in_content(db, candidate.hash, enrolled=True):
        if person and stored.person == person and same_place(stored.box, new.face.box):
            return Enrolment(candidate.label, people.name_of(db, person), True, ALREADY_ENROLLED, stored.id)
    if not force and (doubt := _doubt(core, db, calibration, person, new.unit_embedding)):
        return _refused(candidate, doubt + FORCE_HINT)
    person = person or people.find_or_add(db, candidate.name)
    face_id = faces.add(db, candidate.hash, new, candidate.source)
    people.name_faces(db, [face_id], person)
    return Enrolment(candidate.label, people.name_of(db, person), True, None, face_id)


def _doubt(core: Core, db: Db, calibration: Calibration, person: int | None, unit_embedding: np.ndarray) -> str | None:
    ids, (scores,) = core.roster.scores(db, unit_embedding[None])
    nearest = int(ids[scores.argmax()]) if len(ids) else None
    if nearest and nearest != person and scores.max() >= calibration.among(len(ids)).similarity:
        return f'this face is already enrolled as "{people.name_of(db, nearest)}"'
    template = people.template(db, person) if person else None
    if template is not None and as_query(template) @ unit_embedding < calibration.at(_ALIKE_FAR).similarity:
        return "the face does not look like this person's other photos"
    return None
