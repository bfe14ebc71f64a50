"""Fitting a cohort (see models/cohort.py) to the embeddings of many strangers."""

from collections.abc import Sequence

import numpy as np
from sklearn.cluster import KMeans

from faceverify.errors import FaceVerifyError
from faceverify.models.cohort import Cohort, length_weights, memberships
from faceverify.models.embedder import lengths, unit_length

PHOTOS_A_PERSON = 4  # at most, so that nobody dominates a cluster
LEAST_PEOPLE = 20  # in a cluster, so that its mean is nobody's embedding

# These gave the most true accepts on the people set aside, with the hardest kind of face held to twice the rate.
_FACES_A_CLUSTER, _MOST_CLUSTERS = 50, 512
_SHARPNESS = 2.2  # the spread of a face's logits over the clusters
_SUBTRACTED = 0.5  # of a cluster's offset; the rest helps to tell people apart
_EQUALISED_FAR = 2e-3
_SHORTER_SHARE = 0.67  # of the outputs are below the full length

_CLUSTERS_A_KIND, _MOST_IN_A_KIND = 32, 2500
_ONE_PERSON = 0.7  # a pair above this similarity is more likely one person without a label
_ROUNDS, _STEP = 80, 0.03
_PRIOR_FACES = 3  # of average rate, added to each cluster to steady the small ones
_FULL_WEIGHT_SHARE = 0.1


def few_of_each(people: np.ndarray, most: int = PHOTOS_A_PERSON) -> np.ndarray:
    """The positions of each person's first few faces, in order."""
    order = np.argsort(people, kind="stable")
    ranks = np.arange(len(order)) - np.searchsorted(people[order], people[order])
    return np.sort(order[ranks < most])


def fit_cohort(outputs: np.ndarray, people: np.ndarray, kinds: Sequence[np.ndarray] | None = None) -> Cohort:
    """Fit a cohort so that strangers pass equally often within each of `kinds`, such as all masked faces.

    Each kind is a set of rows. Without them, coarse clusters serve, and those miss a kind that is rare in the cohort.
    """
    if (count := len(np.unique(people))) < LEAST_PEOPLE:
        raise FaceVerifyError(f"a cohort takes {LEAST_PEOPLE} people or more, and best thousands; got {count}")
    unit_embeddings, full_length = unit_length(outputs), float(np.quantile(lengths(outputs), _SHORTER_SHARE))
    clusters = min(_MOST_CLUSTERS, len(people) // _FACES_A_CLUSTER, count // (2 * LEAST_PEOPLE))
    members = [rows for rows in _clustered(unit_embeddings, clusters) if len(set(people[rows])) >= LEAST_PEOPLE]
    mean = unit_embeddings.mean(axis=0)
    keys = unit_length(np.array([unit_embeddings[rows].mean(axis=0) for rows in members] or [mean]))
    keys *= _SHARPNESS / max(0.02, (unit_embeddings @ keys.T).std(axis=1).mean())
    shares = memberships(unit_embeddings, keys)
    shared = mean + _SUBTRACTED * (shares.T @ unit_embeddings / shares.sum(axis=0)[:, None] - mean)
    kinds = kinds or _clustered(unit_embeddings, clusters // _CLUSTERS_A_KIND + 1)
    residuals = unit_length(unit_embeddings - shares @ shared) * length_weights(outputs, full_length)[:, None]
    weights = _equalising_weights(residuals, shares, people, kinds)
    return Cohort.from_bytes(Cohort(keys, shared, weights, full_length).to_bytes())  # Rounded as it will be stored.


def _clustered(unit_embeddings: np.ndarray, count: int) -> list[np.ndarray]:
    labels = KMeans(max(1, count), init="random", n_init=1, max_iter=15, random_state=0).fit_predict(unit_embeddings)
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def _equalising_weights(
    residuals: np.ndarray, shares: np.ndarray, people: np.ndarray, kinds: Sequence[np.ndarray]
) -> np.ndarray:
    """A weight for each cluster, lowered round by round where strangers of one kind pass too often."""
    kinds = [rows[:: 1 + len(rows) // _MOST_IN_A_KIND] for rows in kinds]
    closest = [_closest_strangers(residuals, people, rows) for rows in kinds]
    first, second, similarity = (np.concatenate(column) for column in zip(*closest, strict=True))
    kind = np.repeat(np.arange(len(kinds)), [len(pairs[0]) for pairs in closest])
    sizes, weights = np.array([len(rows) for rows in kinds]), np.ones(shares.shape[1], np.float32)
    if not len(similarity):
        return weights
    presence = np.array([shares[rows].sum(axis=0) for rows in kinds])
    emphasis = np.ones(len(kinds))
    for _ in range(_ROUNDS):
        face_weights = shares @ weights
        scores = similarity * face_weights[first] * face_weights[second]
        order = np.argsort(-scores)
        passing = np.searchsorted(np.cumsum(2 / sizes[kind[order]]), _EQUALISED_FAR * sizes.sum())
        threshold = scores[order[min(int(passing), len(order) - 1)]]
        # What each pair adds to its two faces' false-accept rates, as a multiple of the rate wanted.
        passes = (1 + np.tanh(10 * (scores / threshold - 1))) / (2 * sizes[kind] * _EQUALISED_FAR)
        passes *= sizes.sum() / (2 * passes.sum())
        # Kinds share clusters, so a kind that stays above the average gets more weight.
        emphasis = (emphasis * (2 * np.bincount(kind, passes, len(kinds)) / sizes) ** 0.2).clip(0.3, 5)
        rates = sum(np.bincount(side, passes * emphasis[kind], len(shares)) for side in (first, second))
        excess = (np.float32(rates) @ shares + _PRIOR_FACES) / (emphasis @ presence + _PRIOR_FACES)
        weights = (weights * excess**-_STEP).astype(np.float32)
        weights = np.minimum(1, weights / np.quantile(weights, 1 - _FULL_WEIGHT_SHARE))
    return weights


def stranger_pairs(embeddings: np.ndarray, people: np.ndarray) -> np.ndarray:
    """A square mask that holds each pair of two people once."""
    unit_embeddings = unit_length(embeddings)
    return np.triu((people[:, None] != people) & (unit_embeddings @ unit_embeddings.T < _ONE_PERSON))


def _closest_strangers(
    residuals: np.ndarray, people: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The only pairs that any weights could bring near the threshold: their rows, and their similarities."""
    similarity = residuals[rows] @ residuals[rows].T
    least = max(0, np.quantile(similarity[:300], 1 - 30 * _EQUALISED_FAR - 1 / len(rows) / 2))
    first, second = np.nonzero(stranger_pairs(residuals[rows], people[rows]) & (similarity > least))
    return rows[first], rows[second], similarity[first, second]
