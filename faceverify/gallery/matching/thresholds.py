"""How well an appearance fits each enrolled person, and how well it must."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from faceverify.gallery.matching import appearances
from faceverify.gallery.matching.appearances import Appearance, Companion
from faceverify.gallery.matching.rules import Rules
from faceverify.gallery.store import Template, Transaction
from faceverify.models.calibration import Threshold

_COHORT_EACH_SIDE = 24
_MOST_REJECTED = 256
_LIKELIEST_COMPANIONS = 4


@dataclass
class Fit:
    """A face's score against a person's template. `needed`, its threshold, is computed on first use."""

    person: int  # 0 for someone new
    template: Template
    embedding: np.ndarray
    least: float
    find_needed: Callable[[], float]

    @cached_property
    def score(self) -> float:
        return float(self.embedding @ self.template.embedding)

    @cached_property
    def needed(self) -> float:
        return self.find_needed()

    @property
    def passes(self) -> bool:
        return self.score >= self.least and self.score >= self.needed

    def for_face(self, embedding: np.ndarray) -> "Fit":
        """This fit, for one face of the group that was scored.

        The threshold moves so that the verdict stays the same.
        """

        def needed() -> float:
            return self.needed - (max(0, self.score - fit.score) if self.passes else min(0, self.score - fit.score))

        fit = Fit(self.person, self.template, embedding, -np.inf if self.passes else self.least, needed)
        return fit


class Cohort(NamedTuple):
    """The people enrolled just before and after someone, who in a large gallery are likeliest to resemble them."""

    people: np.ndarray
    templates: np.ndarray
    likeness: float
    consistencies: list[float]


class Thresholds:
    """The thresholds at which a stranger passes as any of `people` people at the rate `far`. None is below `least`."""

    def __init__(self, tx: Transaction, rules: Rules, far: float, people: float) -> None:
        self._tx, self._rules, self.people = tx, rules, people
        self.threshold, self._before_rise = rules.among(far, people)
        self.least = self.threshold.score
        self._cohort_of, self._others_of = cache(self._read_cohort), cache(self._read_others)

    @cached_property
    def usual(self) -> float:
        """The threshold for an ordinary portrait, with no companions or corrections to go by."""
        cohort, nothing = self._cohort(None), np.empty(0)
        rise = self._rules.rise(nothing, nothing, cohort.likeness, cohort.consistencies)
        return max(self.least, self._before_rise + rise)

    def nearest(self, some: Sequence[Appearance], count: int) -> list[list[Fit]]:
        """For each appearance, its `count` best fits, best first. People whom it is known not to be are left out."""
        if not some:
            return []
        spare = max(len(one.ruled_out) for one in some) + 1
        ranked = self._tx.roster.nearest(np.array([one.embedding for one in some]), count + spare)
        templates = self._tx.people.whole_templates({row for best in ranked for row, _ in best})
        found = []
        for appearance, best in zip(some, ranked, strict=True):
            fits = [self._fit(appearance, row, templates[row]) for row, _ in best if row not in appearance.ruled_out]
            for fit in fits[2:]:
                if fit.score < self.least:  # It cannot pass, and a long list should not cost a cohort for each.
                    fit.find_needed = lambda: self.usual
            close = bool(fits) and fits[0].score >= self.least
            found.append([fit for fit in fits if not (close and self.is_beside(appearance, fit))][:count])
        return found

    def best_over(self, embeddings: Sequence[np.ndarray], least_score: float) -> list[int | None]:
        """For each embedding, the nearest person, or None if they score less than `least_score`."""
        ranked = self._tx.roster.nearest(np.array(embeddings), 1) if len(embeddings) else []
        return [
            best[0][0] if best and embedding @ best[0][1] >= least_score else None
            for embedding, best in zip(embeddings, ranked, strict=True)
        ]

    def fit(self, appearance: Appearance, person: int) -> Fit:
        """The fit with one person.

        If all their faces are too poor for a template, the appearance's own embedding stands in.
        """
        return self._fit(appearance, person, self._tx.people.template(person) or Template(appearance.embedding, 0))

    def _fit(self, appearance: Appearance, person: int, template: Template) -> Fit:
        def needed() -> float:
            rise = self._rise(appearance.embedding, template, person)
            covered = self._rules.covered_rise(self.threshold, appearance.covered * template.covered)
            return self._with_evidence(max(self.least, self._before_rise + rise) + covered, appearance, fit)

        fit = Fit(person, template, appearance.embedding, self.least, needed)
        return fit

    def claim(self, appearance: Appearance, person: int | None, template: Template, threshold: Threshold) -> Fit:
        """The fit for a one-to-one claim, starting from the model's `threshold`. `person` is None for someone new."""

        def needed() -> float:
            covered = self._rules.covered_rise(threshold, appearance.covered * template.covered)
            score = threshold.score + self._rise(appearance.embedding, template, person) + covered
            return self._with_evidence(score, appearance, fit) if person else score

        fit = Fit(person or 0, template, appearance.embedding, threshold.score, needed)
        return fit

    def _rise(self, embedding: np.ndarray, template: Template, person: int | None) -> float:
        cohort = self._cohort(person)
        others = cohort.templates[cohort.people != person].reshape(-1, len(embedding))
        consistencies = cohort.consistencies + [template.consistency] * (person is None)
        return self._rules.rise(others @ embedding, others @ template.embedding, cohort.likeness, consistencies)

    def _cohort(self, person: int | None) -> Cohort:
        return self._cohort_of(frozenset(self._tx.people.around(person, _COHORT_EACH_SIDE)))

    def _read_cohort(self, people: frozenset[int]) -> Cohort:
        around = self._tx.people.whole_templates(people)
        templates = np.array([template.embedding for template in around.values()])
        consistencies = [template.consistency for template in around.values()]
        return Cohort(np.array([*around]), templates, self._rules.likeness(templates), consistencies)

    # Who is beside whom

    def is_beside(self, appearance: Appearance, fit: Fit) -> bool:
        """Whether the person is seen beside the appearance, and so is someone else.

        One clear match may be a collage.
        """
        return any(
            (other.often or (other.person == fit.person and fit.score < self._rules.clear)) and self.is_them(other, fit)
            for other in appearance.companions
        )

    def is_them(self, other: Companion, fit: Fit) -> bool:
        """Whether a companion is named as the person, or matches them better than the face that was scored."""
        if other.person:
            return other.person == fit.person
        return float(other.embedding @ fit.template.embedding) > max(fit.score, self.least)

    def _with_evidence(self, needed: float, appearance: Appearance, fit: Fit) -> float:
        if fit.score < fit.least:
            return needed
        likeliest = sorted(appearance.companions, key=lambda other: -float(other.embedding @ fit.template.embedding))
        beside = self._unexplained(likeliest[:_LIKELIEST_COMPANIONS], fit.person)
        # However well a companion matches, the photo may be a collage, and a clear match still passes.
        across = [min(self._rules.clear, float(other @ fit.template.embedding)) for other in beside]
        across += [-1.0] * len(likeliest[_LIKELIEST_COMPANIONS:])  # They count as chances, and cannot be the best.
        across += [float(other @ appearance.embedding) for other in self._others_of(fit.person)]
        return self._rules.against_others(needed, np.array(across))

    def _read_others(self, person: int) -> list[np.ndarray]:
        """The embeddings of faces known not to be this person's: rejected ones, and those seen beside the person."""
        tx, companions = self._tx, appearances.beside_person(self._tx, person)
        if not (ruled_out := tx.labels.ruled_out_faces(person)) and not companions:
            return []  # as for most accounts, which saves each sign-in three queries
        template = tx.people.template(person)
        beside = [
            other
            for other in companions
            if other.often or (template and other.embedding @ template.embedding < self._rules.clear)
        ]
        rejected = tx.faces.by_id(sorted(ruled_out)[-_MOST_REJECTED:]).values()
        _, embeddings = tx.faces.embeddings(face.row for face in rejected if not face.code)
        return [*self._unexplained(beside, person), *embeddings]

    def _unexplained(self, others: list[Companion], person: int) -> list[np.ndarray]:
        """The embeddings of the companions who match no other enrolled person.

        A companion who does match one is already accounted for, since a name must lead the runner-up.
        """
        unnamed = [other.embedding for other in others if other.person is None]
        return [
            one
            for one, best in zip(unnamed, self.best_over(unnamed, self.least), strict=True)
            if best in (None, person)
        ]
