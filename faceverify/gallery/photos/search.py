"""Finding a face, or enrolled people, among the indexed photos and videos."""

import datetime
from collections.abc import Container
from typing import Literal, NamedTuple

import numpy as np

from faceverify.errors import FaceVerifyError
from faceverify.faces.choice import FaceChoice
from faceverify.faces.pipeline import Source
from faceverify.gallery.bound_store import BoundStore
from faceverify.gallery.lookup import PersonKey
from faceverify.gallery.matching.appearances import Probe, embeddings_of, probes_in
from faceverify.gallery.matching.matcher import Matcher
from faceverify.gallery.matching.probes import faces_like
from faceverify.gallery.matching.thresholds import Fit
from faceverify.gallery.names import name_key
from faceverify.gallery.photos.grouping import answered
from faceverify.gallery.photos.narrowing import Filters, Hit, matches_of
from faceverify.gallery.results import Matches
from faceverify.gallery.store import StoredFace, StoredPerson, Transaction
from faceverify.system.files import StrPath, checked_path
from faceverify.verification.verdicts import as_similarities

Date = str | datetime.date

_NEAR_STRANGERS, _LOOSEST_FAR = 3, 1e-2  # near matches may include about 3 strangers, at this rate or less


class Copies(NamedTuple):
    """Where and how to copy the results. With no `folder`, nothing is copied."""

    folder: StrPath | None
    by: Literal["year"] | None
    jpeg: bool


class Request(NamedTuple):
    photo: Source | None
    face: FaceChoice
    people: list[PersonKey]
    any_of: bool
    maybe: bool
    without: list[PersonKey]
    filters: Filters
    copies: Copies


class Searcher:
    """Lists the faces that the matcher gives to a person, or that are in a probe's group. `maybe` adds near matches."""

    def __init__(self, matcher: Matcher, maybe: bool) -> None:
        self._matcher, self._tx, self._maybe = matcher, matcher.tx, maybe

    def for_person(self, person: StoredPerson) -> list[Hit]:
        matcher, named = self._matcher, self._tx.faces.confirmed_for(person.row)
        if (template := self._tx.people.template(person.row)) is None:  # Their faces are all too poor to judge.
            return [Hit(face, person, 0.0, matcher.library.least, True, False) for face in named]
        query, usual = template.embedding, matcher.library.usual
        guessed = {face_id: fit.needed for face_id, fit in self._guessed(person.row, query).items()}
        confirmed = {face.row: usual for face in named if face.confirmed}
        hits = [hit._replace(confirmed=True) for hit in self._hits(query, confirmed, person)]
        hits += self._hits(query, guessed, person)
        if self._maybe:
            known = confirmed.keys() | guessed.keys() | self._tx.labels.ruled_out_faces(person.row)
            disputed = [face for face in named if face.row not in known]
            answers = matcher.of_stored([*self._near(query, known), *disputed])
            nobodys = {face_id: usual for face_id, answer in answers.items() if not answer.named}
            hits += [hit._replace(maybe=True) for hit in self._hits(query, nobodys, person)]
        return hits

    def where_listed(self, person: StoredPerson) -> list[Hit]:
        """Near matches: the faces that may be theirs, in photos that list their name but have it on no face."""
        tx, usual = self._tx, self._matcher.library.usual
        faces = [face for one in tx.listed.unplaced_contents(person.row) for face in tx.faces.indexed_in(one)]
        unplaced = tx.listed.unplaced(face.row for face in faces)
        faces = [face for face in faces if not face.person and person.row in unplaced.get(face.row, ())]
        if (template := tx.people.template(person.row)) is None:
            return [Hit(face, person, 0.0, usual, False, True) for face in faces]
        hits = self._hits(template.embedding, {face.row: usual for face in faces}, person)
        return [hit._replace(maybe=True) for hit in hits]

    def _guessed(self, person: int, template: np.ndarray) -> dict[int, Fit]:
        """The faces that are guessed to be this person, among those near the template and the rest of their groups."""
        matcher, faces = self._matcher, self._tx.faces
        near = faces.by_id(self._tx.index.above(template, matcher.reach)[0])
        groups = matcher.appearances_of([face.row for face in near.values() if not face.confirmed])
        passing = {group for group in set(groups.values()) if group.embedding @ template >= matcher.library.least}
        near |= faces.by_id(face_id for group in passing for face_id in group.members if face_id not in near)
        fits = {face_id: answer.named for face_id, answer in matcher.of_stored(list(near.values())).items()}
        return {face_id: fit for face_id, fit in fits.items() if fit and fit.person == person}

    def for_probe(self, probe: Probe) -> list[Hit]:
        matcher, query = self._matcher, probe.appearance.embedding
        (answer,) = matcher.of_probes([probe])
        found, usual = faces_like(matcher, probe, answer.person), matcher.between_faces.score
        if named := answer.named:
            theirs = [face.row for face in self._tx.faces.confirmed_for(named.person) if face.confirmed]
            found = (
                dict.fromkeys([*theirs, *self._guessed(named.person, named.template.embedding)], (usual, usual)) | found
            )
        # A face's similarity is to what the user asked for. Its group or its name lowers its threshold instead.
        thresholds = {}
        for face_id, embedding in embeddings_of(self._tx, found).items():
            score, needed = found[face_id]
            thresholds[face_id] = needed - max(0, score - float(embedding @ query))
        hits = self._hits(query, thresholds)
        if self._maybe:
            near = self._hits(query, {face.row: usual for face in self._near(query, found)})
            hits += [hit._replace(maybe=True) for hit in near]
        return hits

    def _near(self, query: np.ndarray, known: Container[int]) -> list[StoredFace]:
        least = self._matcher.rules.at(min(_LOOSEST_FAR, _NEAR_STRANGERS / self._matcher.library_people)).score
        return list(self._tx.faces.by_id(self._tx.index.above(query, least, known)[0]).values())

    def _hits(self, query: np.ndarray, needed: dict[int, float], person: StoredPerson | None = None) -> list[Hit]:
        face_ids, embeddings = self._tx.faces.embeddings(needed)
        if not len(face_ids):
            return []
        faces = self._tx.faces.by_id(face_ids)
        scores = [np.einsum("fv,v->f", embeddings, query), [needed[face_id] for face_id in face_ids.tolist()]]
        return [
            Hit(faces[face_id], person, similarity, threshold, False, False)
            for face_id, similarity, threshold in zip(
                face_ids.tolist(), *as_similarities(scores, query, embeddings), strict=True
            )
        ]


def search(bound: BoundStore, request: Request) -> Matches:
    _check(request)
    matches, (folder, by, jpeg) = _find(bound, request), request.copies
    if folder is not None:
        from faceverify.gallery.photos.copying import Destination, copy_matches

        matches[:] = copy_matches(bound.store, matches, Destination(checked_path(folder), by == "year", jpeg))
    return matches


def _check(request: Request) -> None:
    sort, (folder, by, jpeg) = request.filters.sort, request.copies
    if sort not in ("similarity", "date") or by not in (None, "year"):
        raise FaceVerifyError(f'expected a sort of "similarity" or "date" and by "year", got {sort!r} and {by!r}')
    if folder is None and (by or jpeg):
        raise FaceVerifyError("folders by year and JPEG conversion are for copies; give a folder to copy to")
    if (request.photo is None) != bool(request.people):
        raise FaceVerifyError("give either a photo or a person to search for")


def _find(bound: BoundStore, request: Request) -> Matches:
    pipeline = bound.ready()
    analysis = request.photo is not None and pipeline.analyse(request.photo, request.face).require_subject()

    def ask(matcher: Matcher) -> Matches:
        tx, searcher = matcher.tx, Searcher(matcher, request.maybe)
        people = _people(tx, request.people)
        hits = [hit for person in people for hit in searcher.for_person(person)]
        if request.maybe:
            hits += [hit for person in people for hit in searcher.where_listed(person)]
        if analysis:
            hits += searcher.for_probe(probes_in(tx, analysis.hash, analysis.faces, analysis.embeddings)[0])
        needed = 1 if analysis or request.any_of else len(people)
        return matches_of(matcher, hits, needed, request.filters, {key.require(tx).row for key in request.without})

    return answered(bound, pipeline, ask)


def _people(tx: Transaction, keys: list[PersonKey]) -> list[StoredPerson]:
    """The people whom the keys pick, each once. A name and an ID of the same person count as one."""
    by_id = [key.require(tx) for key in keys if key.id]
    covered = {name_key(person.name) for person in by_id}
    by_name = [
        key.require(tx) for key in keys if not key.id and (key.id == "" or name_key(str(key.name)) not in covered)
    ]
    return list({person.row: person for person in (*by_name, *by_id)}.values())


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
