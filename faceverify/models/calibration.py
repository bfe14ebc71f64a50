"""From a false-accept rate to a threshold, by the scores of people whom the model never saw."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from faceverify.errors import FaceVerifyError

DEFAULT_FAR = 1e-3
STRANGERS_NAMED = 1e-2
SCORE_BINS = np.linspace(-1, 1, 101)

RATES = [float(f"{step}e-{power}") for power in range(1, 9) for step in (5, 2, 1)][2:]
_FALSE_ACCEPTS_TO_MEASURE = 10
_TAIL_POINTS = 7  # two decades
_UNKNOWN_COVER = 7  # holds the strangers in real masks of RMFD, a training set, to about the stated rate
_QUALITY_GAP_DISCOUNT = 0.3  # by quantile regression on UTKFace's, FairFace's and CelebA's strangers
_SURELY_ONE_PERSON = 0.75  # a quantile of the scores of true pairs
_FEW_PEOPLE = 10
# A crowd holds closer look-alikes than a calibration's people show. With this, CelebA's strangers are named as seldom
# among 3,000 people as among 10.
_CROWD_POWER = 0.2
_ALIKE_FAR = 1e-2
_CLEAR_PAIRS_MISSED = 0.03
_CLEAR_PAIR, _LEAST_CLEAR_PAIRS = 0.95, 100
_STRANGERS_ENOUGH = 0.99  # to call more of them different would only wrong more true pairs
# At the first two pair qualities, these shares of strangers are called different; the third counts as clear.
# On the people set aside, under a tenth of turned, masked or shaded true pairs then fall below the bound.
_PAIR_QUALITIES, _POOR_STRANGERS = (0, 0.5, 0.87), (0.2, 0.5)


@dataclass(frozen=True)
class Threshold:
    """Scores at or above `score` are accepted. `estimated` marks a rate beyond what was measured."""

    score: float
    far: float
    estimated: bool


@dataclass(frozen=True)
class Calibration:
    rates: list[float]  # false-accept rates, falling
    thresholds: list[float]
    true_accepts: list[float]
    people: int
    photos: int
    same_counts: list[int]  # histograms over SCORE_BINS
    different_counts: list[int]
    headroom: float = 1.0  # these people gave that many times fewer false accepts than stated
    different_below: float | None = None  # few true pairs of clear faces score lower; None leaves it to the histogram
    same_shot: float = 0.85  # one face saved twice has a higher similarity; two photos of one person seldom do
    # Strangers of one age, sex and origin reach a rate's threshold as if it were this many times looser.
    # None where that was not measured, as when users calibrate on the very people whom they compare.
    alike_factor: float | None = None

    def __post_init__(self) -> None:
        falling = [1, *self.rates, 0]
        if not (len(self.rates) == len(self.thresholds) == len(self.true_accepts) >= 2):
            raise ValueError("expected a threshold for each of two or more rates")
        if not (np.all(np.diff(falling) < 0) and np.all(np.diff([-1, *self.thresholds, 1.001]) >= 0)):
            raise ValueError("expected thresholds that rise as the rates fall")

    def one_to_one(self, far: float | None = None) -> Threshold:
        if far is not None and not self.rates[-1] <= far <= self.rates[0]:
            raise FaceVerifyError(
                f"expected a false-accept rate from {self.rates[-1]:g} to {self.rates[0]:g}, "
                f"which is what this model's calibration measured, got {far:g}"
            )
        return self.at(far or DEFAULT_FAR)

    def bare_pair(self, far: float | None = None) -> Threshold:
        """The threshold for two photos with no gallery. It assumes that their people share age, sex and origin."""
        threshold = self.one_to_one(far)
        return replace(threshold, score=self.at(threshold.far / (self.alike_factor or 1)).score)

    def pair_discounts(self, weights: ArrayLike, qualities: ArrayLike) -> np.ndarray:
        """The share of `bare_pair`'s threshold that each pair needs. Both arguments have a row for each side."""
        discounts = mixed_pair_discounts(weights, qualities)
        return discounts if self.alike_factor else np.ones_like(discounts)

    def rejection(self, pair_quality: float) -> float:
        """The score below which two faces are called different. `pair_quality` is the product of their qualities."""
        return float(self.rejections(np.array(pair_quality)))

    def rejections(self, pair_qualities: np.ndarray) -> np.ndarray:
        """`rejection` for many pairs. It is lower for poor faces, whose true pairs score nearer to strangers."""
        clear = (
            _quantile(self.same_counts, _CLEAR_PAIRS_MISSED) if self.different_below is None else self.different_below
        )
        clear = min(clear, _quantile(self.different_counts, _STRANGERS_ENOUGH))
        poor = np.minimum(clear, [_quantile(self.different_counts, share) for share in _POOR_STRANGERS])
        return np.interp(pair_qualities, _PAIR_QUALITIES, (*poor, clear))

    def between_covered(self, threshold: Threshold) -> float:
        """The score that two covered faces need. In a cover that the cohort lacks, strangers pass more often."""
        return self.at(threshold.far / _UNKNOWN_COVER).score

    def alike(self) -> float:
        """A lenient score that guards against a slip, and should seldom refuse a true photo."""
        return self.at(_ALIKE_FAR).score

    def true_accepts_at(self, score: float) -> float:
        return float(np.interp(score, self.thresholds, self.true_accepts))

    def among(self, people: float, far: float = STRANGERS_NAMED, fewest: int = _FEW_PEOPLE) -> Threshold:
        """The threshold for a search among so many people, each a chance to name a stranger; at least `fewest`."""
        people = max(people, fewest)
        return self.at(far / people / max(1, people / _FEW_PEOPLE) ** _CROWD_POWER)

    def at(self, far: float) -> Threshold:
        """The threshold for a rate: interpolated between measured rates, or beyond them from a fitted normal tail."""
        if far in self.rates:
            return Threshold(self.thresholds[self.rates.index(far)], far, False)
        from statistics import NormalDist

        deviates = [-NormalDist().inv_cdf(rate) for rate in (*self.rates, far)]
        wanted = deviates.pop()
        score = float(np.interp(wanted, deviates, self.thresholds))
        if far < self.rates[-1]:
            # Fitted to the inverse hyperbolic tangent, so that no threshold passes 1.
            stretched = np.arctanh(np.clip(self.thresholds[-_TAIL_POINTS:], -0.9999, 0.9999))
            slope = np.polyfit(deviates[-_TAIL_POINTS:], stretched, 1)[0]
            score = math.tanh(stretched[-1] + slope * (wanted - deviates[-1]))
        return Threshold(round(score, 4), far, far < self.rates[-1])


def _quantile(counts: list[int], share: float) -> float:
    return float(np.interp(share * sum(counts), np.cumsum([0, *counts]), SCORE_BINS))


def mixed_pair_discounts(weights: ArrayLike, qualities: ArrayLike) -> np.ndarray:
    """Strangers' scores are lower by these factors where their faces differ in kind, as a profile and a portrait do.

    An embedding's length is its weight, which is set for two faces of one kind. Two kinds share no fault, so the
    lower weight is not needed.
    """
    gaps = np.ptp(qualities, axis=0)
    return np.min(weights, axis=0) / np.max(weights, axis=0) * (1 - _QUALITY_GAP_DISCOUNT * gaps)


def fit_alike_factor(calibration: Calibration, scores: np.ndarray) -> float:
    """Fit `alike_factor` to the scores of strangers of one age, sex and origin, divided by their discounts.

    Such photos have no identities, and some show one person twice. Pairs that score above most true pairs are left
    out as such. The others remain, so the factor errs on the strict side.
    """
    scores = scores[scores < _quantile(calibration.same_counts, _SURELY_ONE_PERSON)]
    factors = np.geomspace(1, 1000, 121)
    thresholds = [calibration.at(DEFAULT_FAR / factor).score for factor in factors]
    return round(float(np.interp(np.quantile(scores, 1 - DEFAULT_FAR), thresholds, factors)), 1)


def fit_different_below(same: np.ndarray, pair_qualities: np.ndarray) -> float | None:
    """Fit `different_below` to the scores of true pairs. None unless enough are of two clear, frontal faces."""
    clear = same[pair_qualities >= _CLEAR_PAIR]
    return round(float(np.quantile(clear, _CLEAR_PAIRS_MISSED)), 4) if len(clear) >= _LEAST_CLEAR_PAIRS else None


def people_needed(far: float, photos_each: float) -> int:
    """How many people give one false accept among pairs of people, and several among pairs of their photos."""
    pairs_of_people = max(1, _FALSE_ACCEPTS_TO_MEASURE / photos_each**2) / far
    return math.ceil(0.5 + math.sqrt(0.25 + 2 * pairs_of_people))


def fit_calibration(
    same: np.ndarray,
    different: np.ndarray,
    people: int,
    photos: int,
    far: float,
    headroom: float = 1.0,
    least: float = 0.0,
) -> Calibration:
    """Thresholds for every rate that these scores can support; an error unless `far` is among them.

    `headroom` sets each for that many times fewer false accepts than it states. `least` is the lowest threshold for
    the default rate that other, harder faces allow: looser thresholds rise in proportion with it, and stricter
    ones by as much as it does.
    """
    if not 0 < far <= RATES[0]:
        raise FaceVerifyError(f"expected a false-accept rate above 0 and up to {RATES[0]}, got {far:g}")
    if not len(same):
        raise FaceVerifyError("nobody has two usable photos; give several photos of each person")
    far = min(far, RATES[1])
    if people < (needed := people_needed(far, photos / people)):
        raise FaceVerifyError(
            f"{len(different):,} impostor pairs from {people} people cannot support a false-accept rate of {far:g}; "
            f"that takes about {needed:,} people, or choose a higher --far"
        )
    rates = sorted({far, *(rate for rate in RATES if people >= people_needed(rate, photos / people))}, reverse=True)
    *quantiles, default = np.quantile(different, 1 - np.array([*rates, DEFAULT_FAR]) / headroom, method="higher")
    thresholds = np.array(quantiles, float)
    if least > default > 0:
        thresholds = np.minimum(1, thresholds + (least - default) * (thresholds / default).clip(0, 1))
    thresholds = np.ceil(thresholds * 1e4 + 0.5) / 1e4
    return Calibration(
        rates,
        thresholds.tolist(),
        [round(float(np.mean(same >= threshold)), 4) for threshold in thresholds],
        people,
        photos,
        np.histogram(same.clip(-1, 1), SCORE_BINS)[0].tolist(),
        np.histogram(different.clip(-1, 1), SCORE_BINS)[0].tolist(),
        headroom,
    )
