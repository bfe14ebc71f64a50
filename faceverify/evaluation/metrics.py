"""Error rates from scored pairs, with confidence intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from sklearn import metrics

from faceverify.errors import FaceVerifyError
from faceverify.evaluation.protocols import Protocol, Truth
from faceverify.evaluation.scores import UNDECIDED, Scores
from faceverify.models.calibration import Threshold

_STEPS = 1000  # thresholds per unit of score
LEVELS = np.concatenate([[UNDECIDED], np.arange(-_STEPS, _STEPS + 1) / _STEPS])
_BLOCKS, _RESAMPLES = 40, 200
_PERCENTILES = (2.5, 97.5)


@dataclass(frozen=True)
class Evaluation:
    """Pairs are ranked by score, so only a pair with an unusable photo is `undecided` here, and it counts as wrong.

    `accuracy` is ten-fold, and weighs the two kinds of pair equally. A rate in `tar_at_far` is None where there are
    too few pairs to measure it. `tar` and `far` are what the model's own threshold gives, and the two shares
    `called_different` are what its other bound gives. `truth` says how the pairs were known to be one person or two.
    `intervals` are 95%, from resampling people; `gains` are such intervals of the difference from another model.
    """

    accuracy: float
    auc: float
    eer: float
    tar_at_far: dict[str, float | None]
    undecided: int
    threshold: float
    tar: float
    far: float
    intervals: dict[str, tuple[float, float]]
    photos: int
    unusable_photos: int
    same_pairs: int
    different_pairs: int
    same_called_different: float
    strangers_called_different: float
    truth: Truth
    gains: dict[str, tuple[float, float]] = field(default_factory=dict)


def level_counts(scores: Scores, groups: np.ndarray | None = None) -> np.ndarray:
    """Pairs counted by group, by kind (different, same) and by level. Millions of pairs then cost little."""
    levels = np.where(scores.decided, np.floor(scores.score.clip(-1, 1) * _STEPS + 1e-3) + _STEPS + 1, 0).astype(
        np.int32
    )
    groups = np.zeros_like(levels) if groups is None else groups.astype(np.int32)
    cells = (2 * groups + scores.protocol.same) * len(LEVELS) + levels
    return np.bincount(cells, minlength=2 * len(LEVELS) * (groups.max() + 1)).reshape(-1, 2, len(LEVELS))


def roc(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """False-accept rates, true-accept rates and thresholds, from counts by kind and level."""
    kinds, levels = np.repeat([0, 1], len(LEVELS)), np.tile(LEVELS, 2)
    return metrics.roc_curve(kinds, levels, sample_weight=counts.ravel(), drop_intermediate=False)


def check_measurable(protocol: Protocol, rates: Sequence[float]) -> None:
    if protocol.same.all() or not protocol.same.any():
        raise FaceVerifyError("measuring takes pairs of one person and pairs of two; add photos, or a column `same`")
    if not all(0 < rate < 1 for rate in rates):
        raise FaceVerifyError(f"expected false-accept rates between 0 and 1, got {list(rates)}")


def measure(scores: Scores, threshold: Threshold, rates: Sequence[float]) -> Evaluation:
    protocol, same = scores.protocol, scores.protocol.same
    check_measurable(protocol, rates)
    figures, *resampled = _with_resamples(scores, rates, threshold.score)
    intervals = {name: np.percentile([again[name] for again in resampled], _PERCENTILES) for name in figures}
    accuracy = _ten_fold_accuracy(level_counts(scores, protocol.folds))
    intervals["accuracy"] = (intervals["accuracy"] + accuracy - figures["accuracy"]).clip(0, 1)
    accepted, rejected = scores.accepted(threshold.score), scores.rejected(threshold.score)
    return Evaluation(
        accuracy=round(accuracy, 5),
        auc=figures["auc"],
        eer=figures["eer"],
        tar_at_far={f"{rate:g}": figures.get(f"tar_at_{rate:g}") for rate in rates},
        undecided=int(np.sum(~scores.decided)),
        threshold=threshold.score,
        tar=round(float(accepted[same].mean()), 5),
        far=round(float(accepted[~same].mean()), 7),
        intervals=_rounded(intervals),
        photos=len(scores.usable),
        unusable_photos=int(np.sum(~scores.usable)),
        same_pairs=int(same.sum()),
        different_pairs=int(np.sum(~same)),
        same_called_different=round(float(rejected[same].mean()), 5),
        strangers_called_different=round(float(rejected[~same].mean()), 5),
        truth=protocol.truth,
    )


def gains(baseline: Scores, scores: Scores, rates: Sequence[float]) -> dict[str, tuple[float, float]]:
    """Intervals of each figure less the baseline's. Both see the same resamples, so hard people cancel out."""
    before, after = (_with_resamples(side, rates)[1:] for side in (baseline, scores))
    changes = {name: [new[name] - old[name] for old, new in zip(before, after, strict=True)] for name in after[0]}
    return _rounded({name: np.percentile(change, _PERCENTILES) for name, change in changes.items()})


def _rounded(intervals: dict[str, np.ndarray]) -> dict[str, tuple[float, float]]:
    return {name: (round(float(low), 7), round(float(high), 7)) for name, (low, high) in intervals.items()}


def _with_resamples(scores: Scores, rates: Sequence[float], threshold: float | None = None) -> list[dict[str, float]]:
    """The figures of all pairs, then those of each resample."""
    protocol = scores.protocol
    supported = [rate for rate in rates if rate * np.sum(~protocol.same) >= 1]
    # Pairs that share a person err together, so whole blocks of people are resampled, on both sides of a pair.
    block_of = protocol.people % _BLOCKS
    blocks = level_counts(scores, block_of[protocol.first] * _BLOCKS + block_of[protocol.second])
    samples = blocks.sum(axis=0), *_resamples(blocks)
    return [_figures(counts, threshold, supported) for counts in samples if counts.sum(axis=1).all()]


def _resamples(blocks: np.ndarray) -> np.ndarray:
    draws = np.random.default_rng(0).multinomial(_BLOCKS, np.full(_BLOCKS, 1 / _BLOCKS), _RESAMPLES)
    weights = draws[:, :, None] * draws[:, None, :]
    weights[:, range(_BLOCKS), range(_BLOCKS)] = draws
    weights = weights.reshape(_RESAMPLES, -1)[:, : len(blocks)].astype(np.float32)
    return (weights @ blocks.reshape(len(blocks), -1).astype(np.float32)).reshape(_RESAMPLES, 2, -1).astype(float)


def _figures(counts: np.ndarray, threshold: float | None, rates: Sequence[float]) -> dict[str, float]:
    far, tar, levels = roc(counts)
    figures = {
        "accuracy": _accuracy_by_level(counts).max(),
        "auc": metrics.auc(far, tar),
        "eer": np.interp(0, far + tar - 1, far),
    }
    if threshold is not None:
        in_use = np.flatnonzero(levels >= threshold - 0.5 / _STEPS)[-1]
        figures |= {"tar": tar[in_use], "far": far[in_use]}
    figures |= {f"tar_at_{rate:g}": tar[(far <= rate) & (levels > UNDECIDED)].max() for rate in rates}
    return {name: round(float(value), 7) for name, value in figures.items()}


def _accuracy_by_level(counts: np.ndarray) -> np.ndarray:
    """The balanced accuracy with each level but the undecided one as the threshold."""
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    rejected, accepted = np.cumsum(shares[0, 1:]) - shares[0, 1:], np.cumsum(shares[1, :0:-1])[::-1]
    return (rejected + accepted) / 2


def _ten_fold_accuracy(folds: np.ndarray) -> float:
    """The accuracy when each fold is judged by the threshold that is best on the others."""
    total, right = folds.sum(axis=0), np.zeros(2)
    for fold in folds:
        accuracy = _accuracy_by_level(total - fold)
        best = np.flatnonzero(accuracy >= accuracy.max() - 1e-12)
        level = 1 + best[len(best) // 2]
        right += fold[0, 1:level].sum(), fold[1, level:].sum()
    return float(np.mean(right / total.sum(axis=1)))
