"""A protocol's pairs, scored."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from faceverify.errors import FaceVerifyError, PhotoError
from faceverify.evaluation.protocols import Protocol
from faceverify.faces.choice import FaceChoice
from faceverify.faces.pipeline import Pipeline
from faceverify.faces.results import AlignedFaces
from faceverify.models.embedder import lengths
from faceverify.system.workers import Progress, no_progress

Analysis = TypeVar("Analysis", bound=AlignedFaces)

UNDECIDED = -2.0  # below every score, so that no threshold accepts it
_ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class Scores:
    protocol: Protocol
    score: np.ndarray  # pair by pair: the dot product of the two embeddings, over any discount on the threshold
    usable: np.ndarray  # photo by photo
    rejection: np.ndarray | float = 1.0  # pair by pair: the score below which a pair not accepted is called different

    @property
    def decided(self) -> np.ndarray:
        """Which pairs have two usable faces."""
        return self.score > UNDECIDED

    def accepted(self, threshold: float) -> np.ndarray:
        return self.score >= np.float32(threshold)

    def rejected(self, threshold: float) -> np.ndarray:
        return self.decided & ~self.accepted(threshold) & (self.score < self.rejection)


def usable_subjects(results: Iterable[Analysis | PhotoError]) -> Iterator[tuple[int, Analysis]]:
    """Each photo whose chosen face can be judged, with its position. It is an error if there is none."""
    found = False
    for position, result in enumerate(results):
        if not isinstance(result, PhotoError) and not result.subject_code:
            found = True
            yield position, result
    if not found:
        raise FaceVerifyError("none of the photos has a usable face; check their paths")


def score_photos(
    protocol: Protocol, pipeline: Pipeline, face: FaceChoice = "center", progress: Progress = no_progress
) -> Scores:
    analyses = pipeline.analyse_each(protocol.photos, face, hashed=False, progress=progress)
    found = [(row, photo.embeddings[0], photo.faces[0].quality) for row, photo in usable_subjects(analyses)]
    rows, their_embeddings, their_qualities = map(list, zip(*found, strict=True))
    count = len(protocol.photos)
    embeddings, qualities = np.zeros((count, len(their_embeddings[0])), np.float32), np.zeros(count, np.float32)
    embeddings[rows], qualities[rows] = their_embeddings, their_qualities
    scores = score_embeddings(protocol, embeddings, np.isin(np.arange(count), rows))
    calibration, sides = pipeline.model.calibration, np.array([protocol.first, protocol.second])
    discounts = np.where(scores.decided, calibration.pair_discounts(lengths(embeddings)[sides], qualities[sides]), 1)
    rejection = calibration.rejections(qualities[sides].prod(axis=0))
    return replace(scores, score=(scores.score / discounts).round(4), rejection=rejection / discounts)


def score_embeddings(protocol: Protocol, embeddings: np.ndarray, usable: np.ndarray | None = None) -> Scores:
    usable = np.ones(len(embeddings), bool) if usable is None else usable
    first, second = protocol.first, protocol.second
    score = np.empty(len(first), np.float32)
    if len(first) > len(usable) ** 2 / 50:
        # Most pairs are wanted, and a matrix product is far faster than gathering rows.
        for start in range(0, len(usable), _ROWS_AT_ONCE):
            (pairs,) = np.nonzero((first >= start) & (first < start + _ROWS_AT_ONCE))
            block = embeddings[start : start + _ROWS_AT_ONCE] @ embeddings.T
            score[pairs] = block[first[pairs] - start, second[pairs]]
    else:
        for part in (slice(start, start + 2**14) for start in range(0, len(first), 2**14)):
            score[part] = np.einsum("ij,ij->i", embeddings[first[part]], embeddings[second[part]])
    score = score.round(4)  # As in a verdict.
    score[~(usable[first] & usable[second])] = UNDECIDED
    return Scores(protocol, score, usable)
