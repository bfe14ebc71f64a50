"""The enrolled people whom a face resembles."""

from typing import NamedTuple

import numpy as np

from faceverify.errors import FaceVerifyError
from faceverify.gallery.results import Candidate
from faceverify.gallery.store import StoredPerson, Transaction
from faceverify.models.calibration import STRANGERS_NAMED, Calibration
from faceverify.verification.verdicts import as_similarities


def naming_rate(far: float | None) -> float:
    if far is not None and not 1e-6 <= far <= 0.5:
        raise FaceVerifyError(f"expected a rate of strangers named from 1e-06 to 0.5, got {far:g}")
    return far or STRANGERS_NAMED


class Scored(NamedTuple):
    row: int
    score: float
    candidate: Candidate


class Ranking:
    """Holds the threshold for this many people, so that a stranger seldom passes as any of them."""

    def __init__(self, tx: Transaction, calibration: Calibration, far: float = STRANGERS_NAMED) -> None:
        self._tx, self.people = tx, tx.people.count()
        self.threshold = calibration.at(far / max(self.people, 10))

    def nearest(self, embeddings: np.ndarray, count: int) -> list[list[Scored]]:
        """For each embedding, the best first."""
        return self._scored(embeddings, self._tx.roster.nearest(embeddings, count))

    def rivals(self, embeddings: np.ndarray, person: int | None) -> list[Scored | None]:
        """For each embedding, the best match among the other people, if it passes."""
        ranked, least = self._tx.roster.nearest(embeddings, 1 if person is None else 2), self.threshold.score
        others = [
            [(row, template) for row, template in best if row != person and embedding @ template >= least]
            for embedding, best in zip(embeddings, ranked, strict=True)
        ]
        return [best[0] if best else None for best in self._scored(embeddings, others)]

    def _scored(self, embeddings: np.ndarray, ranked: list[list[tuple[int, np.ndarray]]]) -> list[list[Scored]]:
        people = self._tx.people.by_row({row for best in ranked for row, _ in best})
        return [
            [self.scored(people[row], embedding, template) for row, template in best]
            for embedding, best in zip(embeddings, ranked, strict=True)
        ]

    def scored(self, person: StoredPerson, embedding: np.ndarray, template: np.ndarray) -> Scored:
        score = float(embedding @ template)
        similarity, threshold = as_similarities((score, self.threshold.score), embedding, template)
        candidate = Candidate(person.name, person.id, similarity, threshold, similarity >= threshold, person.metadata)
        return Scored(person.row, score, candidate)
