"""Rounding a kernel so that its outputs change least, as GPTQ does (Frantar et al., 2023).

A layer's inputs are correlated, so the weights not yet rounded can make up for the error of each one that is.
"""

import numpy as np

_MOST_INPUTS = 3072  # in one covariance, whose factoring costs their cube
_DAMPING = 0.1  # of the mean variance; keeps the rounding from fitting the sample's chance correlations


def rounded(weights: np.ndarray, patches: np.ndarray, largest: int) -> np.ndarray:
    """Integers within `largest` of 0. `weights` has a row for each input, and `patches` a row for each example."""
    size = min(_MOST_INPUTS, len(patches))
    parts = (slice(start, start + size) for start in range(0, len(weights), size))
    return np.concatenate([_rounded_together(weights[part], patches[:, part], largest) for part in parts])


def _rounded_together(weights: np.ndarray, patches: np.ndarray, largest: int) -> np.ndarray:
    centred = patches - patches.mean(axis=0)
    covariance = (centred.T @ centred).astype(np.float64)
    covariance += np.eye(len(weights)) * (_DAMPING * covariance.diagonal().mean() or 1)
    order = np.argsort(covariance.diagonal())
    factor = np.linalg.cholesky(covariance[np.ix_(order, order)])
    shares = (factor / factor.diagonal()).T.astype(np.float32, order="C")
    steps, errors = np.empty_like(weights), np.zeros_like(weights)
    # The inputs that vary most go first, while most others are left to make up for them.
    for place, row in reversed(list(enumerate(order))):
        steps[row] = np.clip(np.round(weights[row] + shares[place, place:] @ errors[place:]), -largest, largest)
        errors[place] = weights[row] - steps[row]
    return steps
