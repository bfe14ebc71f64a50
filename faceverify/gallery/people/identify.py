"""A photo against the enrolled people: one of them, or all."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from faceverify.errors import FaceVerifyError, PhotoError
from faceverify.faces.choice import FaceChoice, Wanted
from faceverify.faces.pipeline import Source
from faceverify.faces.results import EmbeddedFaces, Face
from faceverify.gallery.bound_store import BoundStore
from faceverify.gallery.candidates import Ranking, Scored, naming_rate
from faceverify.gallery.lookup import PersonKey, require_template
from faceverify.gallery.places import coincide, place_of
from faceverify.gallery.results import Candidate, Identified, Identity
from faceverify.gallery.store import StoredFace, Transaction
from faceverify.models.calibration import Calibration
from faceverify.reasons import sentence
from faceverify.system.workers import Progress
from faceverify.verification.verdicts import Subject, Verdict, judge

MOST_CANDIDATES = 100
_SECOND_FACE_STRICTNESS = 10  # times as few false accepts, for a person who is named once in the photo already


def verify(bound: BoundStore, photo: Source, key: PersonKey, far: float | None, face: FaceChoice) -> Verdict:
    pipeline = bound.ready()
    calibration = pipeline.model.calibration
    threshold = calibration.one_to_one(far)
    with bound.reading(pipeline) as tx:
        person = key.require(tx)
        template = require_template(tx, person)
    enrolled = Subject(person.name, template.embedding, template.quality, id=person.id, metadata=person.metadata)
    return judge(Subject.of(pipeline.analyse(photo, face, hashed=False)), enrolled, calibration, threshold)


def identify(
    bound: BoundStore, photos: Sequence[Source], face: Wanted, far: float | None, top: int, progress: Progress
) -> Iterator[Identified]:
    if not 0 <= top <= MOST_CANDIDATES:
        raise FaceVerifyError(f"expected 0 to {MOST_CANDIDATES} candidates, got {top}")
    far, pipeline = naming_rate(far), bound.ready()
    calibration = pipeline.model.calibration
    with bound.reading(pipeline):
        pass  # A missing gallery is reported before any photo is read.
    for analysis in pipeline.analyse_each(photos, face, progress=progress):
        with bound.reading(pipeline) as tx:
            ranking = Ranking(tx, calibration, far)
            found = isinstance(analysis, EmbeddedFaces) and _identities(tx, calibration, ranking, analysis, top)
        reason = analysis.reason if isinstance(analysis, PhotoError) else sentence(analysis.code)
        threshold = ranking.threshold
        yield Identified(analysis.photo, found or (), threshold.score, threshold.estimated, reason, analysis.code)


def _identities(
    tx: Transaction, calibration: Calibration, ranking: Ranking, analysis: EmbeddedFaces, top: int
) -> tuple[Identity, ...]:
    if not analysis.faces:
        return ()
    stored = tx.faces.in_content(analysis.hash) if analysis.hash else []
    known = [[one for one in stored if coincide(one.place, place_of(face))] for face in analysis.faces]
    ruled_out = [set().union(*(tx.labels.ruled_out_people(one.id) for one in same)) for same in known]
    nearest = ranking.nearest(analysis.embeddings, max(top, 1) + max(map(len, ruled_out)))
    allowed = [[one for one in best if one.row not in out] for best, out in zip(nearest, ruled_out, strict=True)]
    # If the gallery knows this very photo, what the user said about its faces outranks any score.
    named = [
        None if face.failed_liveness else _labelled(tx, ranking, same, embedding)
        for face, same, embedding in zip(analysis.faces, known, analysis.embeddings, strict=True)
    ]
    clear = calibration.among(_SECOND_FACE_STRICTNESS * max(ranking.people, 10)).score
    for row in sorted(range(len(allowed)), key=lambda row: -allowed[row][0].score if allowed[row] else 0):
        face, best = analysis.faces[row], next(iter(allowed[row]), None)
        if named[row] is None and best and best.candidate.passes and face.code is None:
            together = (other for other, beside in zip(named, analysis.faces, strict=True) if _at_once(face, beside))
            if best.score >= clear or all(other is None or other.row != best.row for other in together):
                named[row] = best
    return tuple(_identity(*parts, top) for parts in zip(analysis.faces, named, allowed, strict=True))


def _labelled(tx: Transaction, ranking: Ranking, stored: list[StoredFace], embedding: np.ndarray) -> Scored | None:
    rows = [face.person for face in stored if face.person and not face.disputed]
    scored = []
    for person in tx.people.by_row(rows).values():
        template = tx.people.template(person.row)
        scored.append(ranking.scored(person, embedding, template.embedding if template else embedding))
    return max(scored, key=lambda one: one.score, default=None)


def _at_once(face: Face, other: Face) -> bool:
    return face.start is None or (face.start <= (other.end or 0) and (other.start or 0) <= (face.end or 0))


def _identity(face: Face, named: Scored | None, nearest: list[Scored], top: int) -> Identity:
    shown = next((one.candidate for one in (named, *nearest) if one), None)
    person = named.candidate if named else Candidate("", None, 0, 0, False, None)
    return Identity(
        box=face.box,
        person=person.person or None,
        similarity=shown.similarity if shown else None,
        reason=face.problem,
        code=face.code,
        id=person.id,
        metadata=person.metadata,
        threshold=shown.threshold if shown else None,
        candidates=tuple(
            replace(one.candidate, passes=one.candidate.passes and not face.code) for one in nearest[:top]
        ),
        time=face.time,
        start=face.start,
        end=face.end,
    )
