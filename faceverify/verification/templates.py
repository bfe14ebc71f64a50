"""A template: one embedding that stands for several faces of a person."""

import numpy as np

from faceverify.models.calibration import DEFAULT_FAR, Calibration
from faceverify.models.embedder import lengths

# A mean embedding is shorter the more its faces differ. Left short it would reject members; stretched to their
# length it would accept more strangers than one photo does. docs/model.md has the rates at this compromise.
_STRETCH = 0.75
_MOST_COMPARED = 256


def template_of(embeddings: np.ndarray) -> np.ndarray:
    """The mean of the embeddings, scaled so that thresholds calibrated on single photos also hold for its scores."""
    return stretched(embeddings.mean(axis=0), float(lengths(embeddings).mean()))


def stretched(mean: np.ndarray, mean_length: float) -> np.ndarray:
    return mean * (mean_length / float(lengths(mean))) ** _STRETCH


def inliers(embeddings: np.ndarray, photos: list[bytes], trusted: np.ndarray, alike: float) -> np.ndarray:
    """Which of a person's faces agree with the trusted ones.

    A trusted face needs another, in another photo, that it is `alike`; so one wrong face never counts, even if it was
    forced. Where no two agree, the first counts. Where none is trusted, the most typical face takes their place.
    """
    core = np.zeros(len(embeddings), bool)
    if len(rows := np.flatnonzero(trusted)[:_MOST_COMPARED]):
        numbers = np.unique([hash(photos[row]) for row in rows], return_inverse=True)[1]
        pairs = (embeddings[rows] @ embeddings[rows].T >= alike) & (numbers[:, None] != numbers)
        core[rows[pairs.any(axis=1)] if pairs.any() else rows[0]] = True
    else:
        core[most_typical(embeddings)] = True
    return core | agreeing(embeddings, embeddings[core], alike)


def shaping(embeddings: np.ndarray, photos: list[bytes], trusted: np.ndarray, calibration: Calibration) -> np.ndarray:
    """Which of a person's faces shape their template: those that would verify, even if others were forced in."""
    return inliers(embeddings, photos, trusted, calibration.at(DEFAULT_FAR).score)


def consistency(embeddings: np.ndarray) -> float:
    """The mean score between two of these faces; 1 for one alone."""
    if (count := len(embeddings)) < 2:
        return 1.0
    total = embeddings.sum(axis=0)
    return float(total @ total - (embeddings * embeddings).sum()) / (count * (count - 1))


def agreeing(embeddings: np.ndarray, known: np.ndarray, alike: float) -> np.ndarray:
    """Which faces score `alike` against the known ones' template, before or after such faces are added to it."""
    first = embeddings @ template_of(known) >= alike
    return first | (embeddings @ template_of(np.concatenate([known, embeddings[first]])) >= alike)


def most_typical(embeddings: np.ndarray) -> int:
    """The face that is most like the others; of two, the first."""
    return int((embeddings @ embeddings.sum(axis=0) - lengths(embeddings) ** 2).round(4).argmax())
