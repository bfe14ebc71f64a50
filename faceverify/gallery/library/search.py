"""Finding a face, or enrolled people, among the indexed photos and videos."""

import datetime
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from faceverify.errors import FaceVerifyError
from faceverify.faces.choice import FaceChoice
from faceverify.faces.pipeline import Source
from faceverify.gallery.bound_store import BoundStore
from faceverify.gallery.candidates import Ranking
from faceverify.gallery.lookup import PersonKey
from faceverify.gallery.names import name_key
from faceverify.gallery.results import Match
from faceverify.gallery.store import IndexedPhoto, StoredFace, StoredPerson, Transaction
from faceverify.models.calibration import Calibration
from faceverify.system.workers import chunks
from faceverify.verification.templates import template_of
from faceverify.verification.verdicts import as_similarities

Date = str | datetime.date

_CENSUS_FAR = 1e-5
_NEAR_STRANGERS, _LOOSEST_FAR = 3, 1e-2  # near matches may take in about that many of the library's other people
_WIDENINGS = 3  # a fourth adds little, on the people set aside from training
_RIVAL_MARGIN = 0.05
_LINES_AT_ONCE = 128  # whose paths are read, so that a search with a limit reads few


class Request(NamedTuple):
    photo: Source | None
    face: FaceChoice
    people: list[PersonKey]
    any_of: bool
    period: tuple[str | None, str | None]
    maybe: bool
    limit: int | None


class Hit(NamedTuple):
    face: StoredFace
    person: StoredPerson | None
    similarity: float
    threshold: float
    confirmed: bool
    maybe: bool


def _ranked(hits: Iterable[Hit]) -> list[Hit]:
    """The most similar first, and near matches last."""
    return sorted(sorted(hits, key=attrgetter("similarity"), reverse=True), key=attrgetter("maybe"))


class Searcher:
    """The threshold follows the estimated number of people in the library. `maybe` adds near matches."""

    def __init__(self, tx: Transaction, calibration: Calibration, maybe: bool) -> None:
        self._tx, self._calibration, self._maybe = tx, calibration, maybe
        people = max(1, tx.index.estimate_people(calibration.at(_CENSUS_FAR).score))
        self.threshold = calibration.among(2 * people)  # Each may pass for the query, or for its widened form.
        self._least = (
            calibration.at(min(_LOOSEST_FAR, _NEAR_STRANGERS / people)).score if maybe else self.threshold.score
        )

    def for_face(self, embedding: np.ndarray) -> list[Hit]:
        return self._hits(embedding, None, [])

    def for_person(self, person: StoredPerson) -> list[Hit]:
        template = self._tx.people.template(person.row)
        return self._hits(template.embedding if template else None, person, self._tx.faces.confirmed_for(person.row))

    def _hits(self, query: np.ndarray | None, person: StoredPerson | None, named: list[StoredFace]) -> list[Hit]:
        """At most one face of a photo, besides those named; in a video, every track."""
        if query is None:  # Someone whose faces are all too poor to judge.
            return [Hit(face, person, 0.0, self.threshold.score, True, False) for face in named]
        confirmed = {face.id: face for face in named}
        faces, embeddings, widened = self._similar(query, person)
        ids, vectors = self._tx.faces.embeddings(confirmed.keys() - {face.id for face in faces})
        faces, embeddings = faces + [confirmed[one] for one in ids.tolist()], np.vstack([embeddings, *vectors])
        # A face's similarity is to what the user asked for. The widened query lowers its threshold instead.
        scores, wider = (np.einsum("fv,v->f", embeddings, one) for one in (query, widened))
        measures = as_similarities([scores, self.threshold.score - np.maximum(0, wider - scores)], query, embeddings)
        hits = [
            Hit(face, person, similarity, threshold, not face.disputed, False)
            if face.id in confirmed
            else Hit(face, person, similarity, threshold, False, similarity < threshold)
            for face, similarity, threshold in zip(faces, *measures, strict=True)
        ]
        kept, taken = [], {face.hash for face in named}
        for hit in _ranked(hits):
            is_second = hit.face.hash in taken and hit.face.id not in confirmed and not hit.face.in_video
            taken.add(hit.face.hash)
            if self._maybe or not (is_second or hit.maybe):
                kept.append(hit._replace(maybe=True) if is_second else hit)
        return kept

    def _similar(
        self, query: np.ndarray, person: StoredPerson | None
    ) -> tuple[list[StoredFace], np.ndarray, np.ndarray]:
        """The faces near a query, their embeddings, and the query as widened with its matches."""
        known = self._tx.labels.ruled_out_faces(person.row) if person else set()
        faces, embeddings = list[StoredFace](), np.empty((0, len(query)), np.float32)
        widened, included = query, np.empty(0, int)
        for widening in range(_WIDENINGS + 1):
            ids, vectors = self._tx.index.above(widened, self._least, known)
            known.update(ids.tolist())
            new = self._not_others(ids, vectors, query, person)
            faces, embeddings = faces + list(new.values()), np.concatenate([embeddings, vectors[list(new)]])
            matching = np.flatnonzero(embeddings @ widened >= self.threshold.score)
            if np.array_equal(matching, included) or widening == _WIDENINGS:
                break
            widened, included = template_of(np.vstack([query, embeddings[matching]])), matching
        return faces, embeddings, widened

    def _not_others(
        self, ids: np.ndarray, embeddings: np.ndarray, template: np.ndarray, person: StoredPerson | None
    ) -> dict[int, StoredFace]:
        """By row, leaving out the faces that are named as someone else, or are clearly more like another person."""
        by_id = self._tx.faces.by_id(ids)
        faces = {row: by_id[face_id] for row, face_id in enumerate(ids.tolist())}
        if person is None:
            return faces
        unnamed = [row for row, face in faces.items() if face.person is None]
        rivals = Ranking(self._tx, self._calibration).rivals(embeddings[unnamed], person.row) if unnamed else []
        for row, rival in zip(unnamed, rivals, strict=True):
            if rival and rival.score > embeddings[row] @ template + _RIVAL_MARGIN:
                del faces[row]
        return {row: face for row, face in faces.items() if face.person in (None, person.row)}


def search(bound: BoundStore, request: Request) -> list[Match]:
    if (request.photo is None) != bool(request.people):
        raise FaceVerifyError("give either a photo or a person to search for")
    pipeline = bound.ready()
    probe = request.photo is not None and pipeline.analyse(request.photo, request.face, hashed=False).require_subject()
    with bound.reading(pipeline) as tx:
        people = _people(tx, request.people)
        searcher = Searcher(tx, pipeline.model.calibration, request.maybe)
        hits = searcher.for_face(probe.embeddings[0]) if probe else []
        hits += (hit for person in people for hit in searcher.for_person(person))
        needed = 1 if probe or request.any_of else len(people)
        return list(itertools.islice(_matches(tx, hits, needed, searcher.threshold.estimated, request), request.limit))


def _people(tx: Transaction, keys: list[PersonKey]) -> list[StoredPerson]:
    """A name that belongs to someone who is also given by ID means that same person."""
    by_id = [key.require(tx) for key in keys if key.id]
    covered = {name_key(person.name) for person in by_id}
    by_name = [
        key.require(tx) for key in keys if not key.id and (key.id == "" or name_key(str(key.name)) not in covered)
    ]
    return list({person.row: person for person in (*by_name, *by_id)}.values())


def _lines(hits: list[Hit], needed: int) -> list[list[Hit]]:
    """The best hit for each person in each photo that has the `needed` number of them, ranked by the last needed.

    Where one is enough, each track of a video is a line of its own.
    """
    by_photo: dict[tuple[bytes, int | None], list[Hit]] = defaultdict(list)
    lines = []
    for hit in _ranked(hits):
        line = by_photo[hit.face.hash, hit.face.id if needed == 1 and hit.face.in_video else None]
        # One face is not two people.
        if not any(other.person is hit.person or (needed > 1 and other.face.id == hit.face.id) for other in line):
            line.append(hit)
            if len(line) == needed:
                lines.append(line)
    return lines


def _matches(tx: Transaction, hits: list[Hit], needed: int, estimated: bool, request: Request) -> Iterator[Match]:
    """One for each path of each line's photo."""
    after, before = request.period
    for lines in chunks(_lines(hits, needed), _LINES_AT_ONCE):
        photos = tx.photos.of_faces(line[0].face.id for line in lines)
        for line in lines:
            for photo in photos[line[0].face.hash]:
                if not (after or before) or (photo.taken and (after or "") <= photo.taken < (before or "9999")):
                    yield _match(photo, line[needed - 1], line, estimated)


def _match(photo: IndexedPhoto, hit: Hit, everyone: list[Hit], estimated: bool) -> Match:
    face, person = hit.face.face, hit.person
    return Match(
        photo=photo.path,
        box=face.box,
        similarity=hit.similarity,
        face=hit.face.id,
        confirmed=hit.confirmed,
        threshold=hit.threshold,
        estimated=estimated,
        maybe=hit.maybe,
        person=person.name if person else None,
        id=person.id if person else None,
        metadata=person.metadata if person else None,
        people=tuple(other.person.name for other in everyone if other.person),
        taken=photo.taken,
        time=face.time,
        start=face.start,
        end=face.end,
    )


def moment(date: Date | None) -> str | None:
    """The start of a year, month, day or minute, in the form that photos' dates are kept in."""
    if date is None:
        return None
    text = date.strip() if isinstance(date, str) else date.isoformat()
    try:
        start = datetime.datetime.fromisoformat(text + {4: "-01-01", 7: "-01"}.get(len(text), ""))
    except ValueError:
        raise FaceVerifyError(f"expected a date such as 2019, 2019-07 or 2019-07-04, got {text!r}") from None
    return start.replace(tzinfo=None).isoformat(timespec="seconds")
