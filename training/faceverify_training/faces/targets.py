"""From a teacher's embeddings to the targets that our network learns."""

import numpy as np
from scipy.sparse import csr_array

from faceverify.errors import FaceVerifyError
from faceverify.models.embedder import unit_length
from faceverify_training.faces.pack import NO_PERSON
from faceverify_training.faces.spreading import Spreading

_TOWARD_PERSON = 0.5  # the weight of a person's other faces, beside 1 for the face itself
_MOST_FITTED = 50_000


class TargetSpace:
    """The teacher's embeddings, cut to our network's length and with their crowded parts spread out."""

    def __init__(self, unit_embeddings: np.ndarray, dimension: int) -> None:
        if (length := unit_embeddings.shape[1]) < dimension:
            raise FaceVerifyError(f"expected a teacher with {dimension} or more outputs, got one with {length}")
        self._axes = np.eye(length, dtype=np.float32)
        if length > dimension:
            sample = unit_embeddings[:: 1 + len(unit_embeddings) // _MOST_FITTED]
            self._axes = np.linalg.eigh(sample.T @ sample)[1][:, -dimension:]
        self._spread = Spreading(unit_length(unit_embeddings @ self._axes))

    def __call__(self, unit_embeddings: np.ndarray) -> np.ndarray:
        return self._spread(unit_length(unit_embeddings @ self._axes))


def person_sums(unit_embeddings: np.ndarray, people: np.ndarray) -> np.ndarray:
    """The sum of each person's embeddings, and a last row of zeros that the index NO_PERSON selects."""
    known, shape = np.flatnonzero(people != NO_PERSON), (people.max(initial=NO_PERSON) + 2, len(people))
    return csr_array((np.ones(len(known), np.float32), (people[known], known)), shape) @ unit_embeddings


def person_means(unit_embeddings: np.ndarray, people: np.ndarray) -> np.ndarray:
    """One unit row for each known person, in the order of their numbers."""
    return unit_length(person_sums(unit_embeddings, people)[np.unique(people[people != NO_PERSON])])


def means_of_the_others(unit_embeddings: np.ndarray, people: np.ndarray) -> np.ndarray:
    """For each face, the mean of its person's other faces; zero where there is none."""
    known = people != NO_PERSON
    sums = person_sums(unit_embeddings, people)
    others = np.bincount(people[known], minlength=len(sums))[people] - 1
    return (sums[people] - unit_embeddings) * (known / np.maximum(others, 1)).astype(np.float32)[:, None]


def toward_person(unit_targets: np.ndarray, people: np.ndarray, label_weight: float = 1.0) -> np.ndarray:
    """Move each target toward its person's other faces, which correct the teacher on a turned or poor face."""
    others = unit_length(means_of_the_others(unit_targets, people))
    return unit_length(unit_targets + label_weight * _TOWARD_PERSON * others)
