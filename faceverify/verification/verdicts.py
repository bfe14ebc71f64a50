"""Two embedded faces become one of three answers."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from faceverify.errors import PhotoError
from faceverify.faces.results import Box, EmbeddedFaces
from faceverify.models.calibration import Calibration, Threshold
from faceverify.models.embedder import lengths
from faceverify.reasons import Reason, sentence

Decision = Literal["same", "different", "undecided"]


@dataclass(frozen=True)
class Verdict:
    """The answer for photos `a` and `b`. As a truth value it is true for "same" alone.

    The `decision` is "same" if `similarity` reaches `threshold`, and "different" if it is under `different_below`.
    Both bounds depend on the two faces. Otherwise it is "undecided", and `code` and `reason` say what would help.
    A gallery can overrule the score, by a look-alike, a correction or who is beside whom; `code` then says so.
    `far` is the false-accept rate at the threshold, which is `estimated` if calibration did not reach that rate.
    `id` and `metadata` are those of the enrolled person in `b`, if they have any.

    >>> verdict = verify("ada1.jpg", "ada2.jpg")
    >>> bool(verdict), verdict.similarity >= verdict.threshold > verdict.different_below
    (True, True)
    """

    a: str
    b: str
    decision: Decision
    similarity: float | None
    threshold: float
    reason: str | None
    far: float
    estimated: bool
    box_a: Box | None
    box_b: Box | None
    code: Reason | None
    different_below: float | None
    id: str | None
    metadata: Any

    def __bool__(self) -> bool:
        return self.decision == "same"


@dataclass(frozen=True, slots=True)
class Subject:
    """One side of a comparison: a photo's chosen face, or an enrolled person's template."""

    label: str
    embedding: np.ndarray | None
    quality: float = 0.0
    code: Reason | None = None  # why it cannot be judged
    reason: str | None = None
    hindrance: Reason | None = None
    box: Box | None = None
    id: str | None = None
    metadata: Any = None

    @classmethod
    def of(cls, analysis: EmbeddedFaces | PhotoError) -> Self:
        if isinstance(analysis, PhotoError):
            return cls(analysis.photo, None, code=analysis.code, reason=analysis.reason)
        code = analysis.subject_code
        if not analysis.faces:
            return cls(analysis.photo, None, code=code, reason=sentence(code))
        face = analysis.faces[0]
        return cls(analysis.photo, analysis.embeddings[0], face.quality, code, face.problem, face.hindrance, face.box)


def as_similarities(scores: ArrayLike, a: np.ndarray, b: np.ndarray) -> list[Any]:
    """Scores, or thresholds on scores, on the scale of these embeddings' cosine, which is what users see."""
    return (np.asarray(scores, float) / (lengths(a) * lengths(b))).round(4).tolist()


def judge_pair(a: Subject, b: Subject, calibration: Calibration, threshold: Threshold) -> Verdict:
    """The verdict on two photos with no gallery. `threshold` is the calibration's for a `bare_pair`."""
    if a.embedding is not None and b.embedding is not None:
        discount = calibration.pair_discounts([lengths(a.embedding), lengths(b.embedding)], [a.quality, b.quality])
        threshold = replace(threshold, score=threshold.score * float(discount))
    return judge(a, b, calibration, threshold)


def judge(a: Subject, b: Subject, calibration: Calibration, threshold: Threshold) -> Verdict:
    similarity, accept, reject = None, threshold.score, None
    if a.hindrance is b.hindrance is Reason.COVERED:
        accept = max(accept, calibration.between_covered(threshold))
    if a.embedding is not None and b.embedding is not None:
        scores = a.embedding @ b.embedding, accept, min(accept, calibration.rejection(a.quality * b.quality))
        similarity, accept, reject = as_similarities(scores, a.embedding, b.embedding)
    decision: Decision = "undecided"
    doubts = [(side.code, f"{side.label}: {side.reason}") for side in (a, b) if side.code]
    if not doubts and similarity is not None and reject is not None:
        if similarity >= accept:
            decision = "same"
        elif similarity < reject:
            decision = "different"
        else:
            doubts = [
                (side.hindrance, f"{side.label}: {sentence(side.hindrance)}") for side in (a, b) if side.hindrance
            ]
            doubts = doubts or [(Reason.TOO_CLOSE_TO_CALL, str(sentence(Reason.TOO_CLOSE_TO_CALL)))]
    return Verdict(
        a=a.label,
        b=b.label,
        decision=decision,
        similarity=similarity,
        threshold=accept,
        reason=" / ".join(dict.fromkeys(reason for _, reason in doubts)) or None,
        far=threshold.far,
        estimated=threshold.estimated,
        box_a=a.box,
        box_b=b.box,
        code=doubts[0][0] if doubts else None,
        different_below=reject,
        id=b.id,
        metadata=b.metadata,
    )
