"""From a face to one person, or nobody."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from faceverify.gallery.matching import appearances
from faceverify.gallery.matching.appearances import Appearance, Probe
from faceverify.gallery.matching.rules import FEWEST_PEOPLE, rules_for
from faceverify.gallery.matching.thresholds import Fit, Thresholds
from faceverify.gallery.results import Candidate
from faceverify.gallery.store import StoredFace, Transaction
from faceverify.models.calibration import STRANGERS_NAMED, Calibration, Threshold
from faceverify.verification.verdicts import as_similarities

_REACH, _FARTHEST_FAR = 30, 1e-2


class Answer(NamedTuple):
    """Who a face is. `named` is None for nobody.

    `nearest` lists the best fits, best first. With `look_alike`, the first two are too close to choose between.
    """

    named: Fit | None = None
    nearest: Sequence[Fit] = ()
    look_alike: bool = False
    confirmed: bool = False

    @property
    def person(self) -> int | None:
        return self.named.person if self.named else None


class Matcher:
    """Says who faces are, within one transaction.

    A face has the name that the user gave it. Failing that, it is the person whom its group matches, or else nobody.
    """

    def __init__(self, tx: Transaction, calibration: Calibration, far: float = STRANGERS_NAMED) -> None:
        self.tx, self.rules, self.far = tx, rules_for(calibration), far
        self.asked: set[int] = set()
        """The stored faces whose groups the answers rest on."""
        self._guessed: dict[int, int | None] = {}  # by face, the person in each answer that `of_stored` has given

    @cached_property
    def enrolled(self) -> Thresholds:
        """The thresholds for a probe. They rise with the number of enrolled people, each a chance of a wrong name."""
        return Thresholds(self.tx, self.rules, self.far, self.tx.people.count())

    @cached_property
    def library(self) -> Thresholds:
        """The thresholds for an indexed face. They also rise with the number of people in the photo library."""
        return Thresholds(self.tx, self.rules, self.far, max(self.enrolled.people, self.library_people))

    @cached_property
    def library_people(self) -> float:
        return max(1, self.tx.index.estimate_people(self.rules.same_among))

    @cached_property
    def between_faces(self) -> Threshold:
        """The threshold for comparing two faces or groups that have no name."""
        return self.rules.calibration.among(self.library_people, self.far, FEWEST_PEOPLE)

    @cached_property
    def reach(self) -> float:
        """The least score for looking up candidate faces. It is low, since a group scores higher than its faces do."""
        return self.rules.at(min(_FARTHEST_FAR, _REACH * self.between_faces.far)).score

    @cached_property
    def library_rise(self) -> float:
        """How much to add to a threshold between two indexed faces, by how alike the library's faces are.

        It serves where the faces have no companions, which would be better evidence.
        """
        return self.rules.rise_among(self.tx.index.sample())

    def candidate(self, fit: Fit) -> Candidate:
        person = self.tx.people.by_row([fit.person])[fit.person]
        similarity, threshold = as_similarities((fit.score, fit.needed), fit.embedding, fit.template.embedding)
        return Candidate(person.name, person.id, similarity, threshold, fit.passes, person.metadata)

    def of_probes(self, probes: Sequence[Probe], top: int = 0) -> list[Answer]:
        """An answer for each face of a given photo. An indexed face gets the same answer as in every other command."""
        own = self.of_appearances([probe.appearance for probe in probes], self.enrolled, top)
        indexed = self.of_stored([face for probe in probes if (face := probe.indexed) and not face.confirmed], top)
        answers = []
        for probe, answer in zip(probes, own, strict=True):
            labels = {face.confirmed for face in probe.stored if face.confirmed}
            if labels and not probe.face.failed_liveness:
                answer = self._labelled(probe.appearance, labels, answer.nearest)
            elif probe.face.code:
                answer = Answer(nearest=answer.nearest)
            elif probe.indexed and probe.indexed.row in indexed:
                answer = indexed[probe.indexed.row]
            answers.append(answer)
        return answers

    def _labelled(self, appearance: Appearance, people: set[int], nearest: Sequence[Fit]) -> Answer:
        """The answer for a face that the user named, which outranks any score. Two names make it `look_alike`."""
        fits = sorted((self.enrolled.fit(appearance, person) for person in people), key=lambda fit: -fit.score)
        if len(fits) == 1:
            return Answer(fits[0], nearest, confirmed=True)
        return Answer(None, fits + [fit for fit in nearest if fit.person not in people], look_alike=True)

    def of_appearances(self, some: Sequence[Appearance], thresholds: Thresholds, top: int = 0) -> list[Answer]:
        """For each appearance, its best match if that passes and clearly leads the runner-up; or else nobody."""
        answers = []
        for nearest in thresholds.nearest(some, max(top, 2)):
            passes = bool(nearest) and nearest[0].passes
            tied = passes and len(nearest) > 1 and not self.leads(*nearest[:2])
            answers.append(Answer(nearest[0] if passes and not tied else None, nearest, tied))
        return answers

    def leads(self, fit: Fit, other: Fit) -> bool:
        return fit.score - other.score >= self.rules.lead(fit.template.embedding, other.template.embedding)

    def appearances_of(self, face_ids: Sequence[int]) -> dict[int, Appearance]:
        self.asked.update(face_ids)
        return appearances.of_stored(self.tx, face_ids)

    def of_groups(self, groups: Sequence[Sequence[int]]) -> list[Answer]:
        largest = [parts[0] for parts in appearances.as_corrected(self.tx, groups)]
        return self.of_appearances(appearances.of_face_sets(self.tx, largest), self.library)

    def of_stored(self, faces: Sequence[StoredFace], top: int = 0) -> dict[int, Answer]:
        """An answer for each of these faces that can be judged and has no confirmed name, with that face's own scores.

        A face goes with its group, unless by itself it is clearly someone's.
        """
        face_ids = [face.row for face in faces if not (face.code or face.confirmed)]
        if not face_ids or not self.enrolled.people:
            return dict.fromkeys(face_ids, Answer())
        group_of, embeddings = self.appearances_of(face_ids), appearances.embeddings_of(self.tx, face_ids)
        groups = list(dict.fromkeys(group_of[face_id] for face_id in face_ids))
        shared = dict(zip(groups, self.of_appearances(groups, self.library, top), strict=True))
        answers = {face_id: shared[group_of[face_id]] for face_id in face_ids}

        members = [face_id for face_id in face_ids if len(group_of[face_id].members) > 1]
        clear = self.library.best_over([embeddings[face_id] for face_id in members], self.rules.clear)
        differing = [one for one, best in zip(members, clear, strict=True) if best not in (None, answers[one].person)]
        alone = [
            appearances.together([face], [group_of[face.members[0]]])
            for face in appearances.of_face_sets(self.tx, [[face_id] for face_id in differing])
        ]
        for face_id, answer in zip(differing, self.of_appearances(alone, self.library, top), strict=True):
            if answer.named or answer.look_alike:
                answers[face_id] = answer
        own = {face_id: _for_face(answer, embeddings[face_id]) for face_id, answer in answers.items()}
        for face_id in self._second_faces(own):
            best, *rest = own[face_id].nearest
            own[face_id] = Answer(nearest=[replace(best, find_needed=lambda: self.rules.clear), *rest])
        self._guessed |= {face_id: answer.person for face_id, answer in own.items()}
        return own

    def people_of(self, faces: Sequence[StoredFace]) -> dict[int, int]:
        """The person, named or guessed, of each face that has one. Guesses are remembered between calls."""
        self.of_stored([face for face in faces if not face.person and face.row not in self._guessed])
        return {face.row: person for face in faces if (person := face.person or self._guessed.get(face.row))}

    def _second_faces(self, answers: dict[int, Answer]) -> list[int]:
        """The faces that lose their guess, because another face in the photo matches that person better.

        A clear match keeps its guess, since the photo may be a collage.
        """
        unclear = {
            one: fit for one, answer in answers.items() if (fit := answer.named) and fit.score < self.rules.clear
        }
        others = defaultdict(list, appearances.beside(self.tx, list(unclear)))
        embeddings = appearances.embeddings_of(self.tx, {other.row for theirs in others.values() for other in theirs})

        def is_better(other: StoredFace, fit: Fit) -> bool:
            if other.confirmed or other.code:
                return other.confirmed == fit.person
            return float(embeddings[other.row] @ fit.template.embedding) > max(fit.score, self.library.least)

        return [face_id for face_id, fit in unclear.items() if any(is_better(other, fit) for other in others[face_id])]


def _for_face(answer: Answer, embedding: np.ndarray) -> Answer:
    nearest = [fit.for_face(embedding) for fit in answer.nearest]
    return answer._replace(named=answer.named and nearest[0], nearest=nearest)
