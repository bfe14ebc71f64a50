"""How high a score must be among people who look alike. These are functions of arrays, and read no gallery.

Every level comes from the model's calibration, so the rules suit any model. The constants were chosen on the tuning
sets of benchmarks/look_alikes.py.
"""

import collections
import functools
import statistics
from collections.abc import Sequence

import numpy as np

from faceverify.errors import FaceVerifyError
from faceverify.models.calibration import DEFAULT_FAR, SCORE_BINS, STRANGERS_NAMED, Calibration, Threshold
from faceverify.models.embedder import unit_length

# A threshold rises by this much of the probe's and the template's mean scores against the cohort. In photos from one
# sitting the light and the lens also widen strangers' scores, so it must rise by more than their mean does.
_ONE_SITTING_WEIGHT, _VARIED_WEIGHT = 0.85, 0.3
_VARIED, _ONE_SITTING = 1.2, 1.55  # the score between a person's own photos, over the model's median true pair's
_ASSUMED_PAIRS = 3  # the weight, in pairs, of the prior that people are as alike as at one camera
_POOLED_SCORES = 24  # the weight, in scores, of the cohort's mean when a face's own mean is estimated
_LEAD_WEIGHT = 0.35
_OTHERS_WEIGHT = 0.75
_CHANCE_AMONG_OTHERS = 0.3
_MATCH_FAR, _CLEAR_FAR = 1e-5, 1e-7
_MOST_LIKENESS = 1.25  # in standard deviations of impostor scores
FEWEST_PEOPLE = 5  # a rate is shared among at least so many, where the gallery shows how alike they are


def naming_rate(far: float | None) -> float:
    if far is not None and not 1e-6 <= far <= 0.5:
        raise FaceVerifyError(f"expected a rate of strangers named from 1e-06 to 0.5, got {far:g}")
    return far or STRANGERS_NAMED


class Rules:
    """The score levels of one model, such as that of a clear match, and the rules that use them."""

    def __init__(self, calibration: Calibration) -> None:
        self.calibration = calibration
        self.at = functools.lru_cache(256)(calibration.at)
        centres = (SCORE_BINS[1:] + SCORE_BINS[:-1]) / 2
        self._mean = float(np.average(centres, weights=calibration.different_counts))
        self._deviation = float(np.average((centres - self._mean) ** 2, weights=calibration.different_counts) ** 0.5)
        same = np.cumsum([0, *calibration.same_counts])
        self._true_pair = float(np.interp(same[-1] / 2, same, SCORE_BINS))
        self.clear = self.at(_CLEAR_FAR).score
        """The score of a clear match, which only photos of one person or of identical twins reach."""
        self.margin = 2 * self._deviation
        """The lead by which one face is clearly a better match than another."""

    def among(self, far: float, people: float) -> tuple[Threshold, float]:
        """The model's threshold for naming a stranger as any of these people, and the score that a rise is added to.

        With very few people the threshold is stricter than the rate needs, so it includes part of the rise already.
        """
        return self.calibration.among(people, far), self.calibration.among(people, far, FEWEST_PEOPLE).score

    def same_among(self, faces: int) -> float:
        """A score that one face seldom reaches by chance with any of so many."""
        return self.at(min(DEFAULT_FAR, 0.1 / faces)).score

    def rise(
        self, probe_scores: np.ndarray, template_scores: np.ndarray, likeness: float, consistencies: Sequence[float]
    ) -> float:
        """How much to add to a threshold, given a probe's and a template's scores against the cohort of other people.

        `likeness` is that of the cohort. `consistencies` are the mean scores among each of its people's own photos.
        """
        probe, template = (self._excess(scores, likeness, _POOLED_SCORES) for scores in (probe_scores, template_scores))
        consistency = statistics.median_low(consistencies or [1]) / self._true_pair
        weight = np.interp(consistency, (_VARIED, _ONE_SITTING), (_VARIED_WEIGHT, _ONE_SITTING_WEIGHT))
        return max(0.0, float(weight) * (probe + template))

    def likeness(self, embeddings: np.ndarray) -> float:
        """How much more these people resemble each other than the model's strangers do.

        At one camera that is about one deviation of strangers' scores.
        """
        if len(embeddings) < 2:
            return self._deviation
        scores = (embeddings @ embeddings.T)[np.tri(len(embeddings), k=-1, dtype=bool)]
        return self._excess(scores, self._deviation, _ASSUMED_PAIRS)

    def rise_among(self, faces: np.ndarray) -> float:
        """`rise` for any pair of these faces. Some pairs are one person, so the measured likeness is capped."""
        likeness = min(self.likeness(faces), _MOST_LIKENESS * self._deviation)
        return self.rise(np.empty(0), np.empty(0), likeness, ())

    def _excess(self, scores: np.ndarray, assumed: float, weight: int) -> float:
        """By how much these scores exceed strangers' on average, drawn toward `assumed` as if by `weight` more scores.

        Matches are left out, since they may be one person enrolled twice, and near matches are capped.
        """
        strangers = np.minimum(scores[scores < self.at(_MATCH_FAR).score], self.at(DEFAULT_FAR).score)
        return (float(strangers.sum()) - len(strangers) * self._mean + weight * assumed) / (len(strangers) + weight)

    def lead(self, template: np.ndarray, other: np.ndarray) -> float:
        """By how much one person must outscore another to be named. The more alike the two are, the more it takes."""
        return max(self._deviation, self._deviation / 2 + _LEAD_WEIGHT * (float(template @ other) - self._mean))

    def is_mirror(self, one: np.ndarray, other: np.ndarray) -> bool:
        """Whether two faces are one shot, as they are in a mirror or a collage that repeats a picture."""
        return bool(unit_length(one) @ unit_length(other) >= self.calibration.same_shot)

    def covered_rise(self, threshold: Threshold, both_covered: float) -> float:
        """How much to add to a threshold, where both faces are covered in the share `both_covered` of the pairs."""
        return both_covered and both_covered * (self.calibration.between_covered(threshold) - threshold.score)

    def against_others(self, threshold: float, other_scores: np.ndarray) -> float:
        """Raise a threshold by `other_scores`: those between either side and faces known to be someone else's.

        The more a face resembles a person's brother, the more it must resemble the person. A clear match passes
        unless such a face fits clearly better.
        """
        if not len(other_scores):
            return threshold
        best = float(other_scores.max())
        chance = self.at(min(0.1, _CHANCE_AMONG_OTHERS / len(other_scores))).score
        return max(threshold, min(self.clear, threshold + _OTHERS_WEIGHT * (best - chance)), best - self.margin)


_recent: collections.deque[Rules] = collections.deque(maxlen=8)


def rules_for(calibration: Calibration) -> Rules:
    """The `Rules` of a calibration. They are cached, since making them takes as long as matching a face."""
    if (rules := next((one for one in tuple(_recent) if one.calibration == calibration), None)) is None:
        _recent.appendleft(rules := Rules(calibration))
    return rules
