"""Two photos, or many pairs of them, become verdicts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from faceverify.calibration import Threshold
from faceverify.errors import PhotoError
from faceverify.faces.choice import FaceChoice
from faceverify.faces.finder import Box
from faceverify.faces.pipeline import Pipeline, Seen
from faceverify.files import StrPath
from faceverify.parallel import Progress, no_progress
from faceverify.photos import PhotoSource, photo_label


@dataclass(frozen=True)
class Verdict:
    """True for "same" alone. `far` is the false-accept rate at `threshold`; `estimated` if it was extrapolated."""

    a: str
    b: str
    decision: Literal["same", "different", "undecided"]
    similarity: float | None
    threshold: float
    reason: str | None
    far: float
    estimated: bool
    box_a: Box | None
    box_b: Box | None

    def __bool__(self) -> bool:
        return self.decision == "same"


@dataclass(frozen=True, slots=True)
class Subject:
    """One side of a comparison: a photo's chosen face, or an enrolled person."""

    label: str
    embedding: np.ndarray | None
    problem: str | None = None
    box: Box | None = None

    @classmethod
    def of(cls, label: str, seen: Seen | PhotoError) -> "Subject":
        if isinstance(seen, PhotoError) or not seen.faces:
            return cls(label, None, seen.reason)
        return cls(label, seen.unit_embeddings[0], seen.problem, seen.faces[0].box)


def judge(a: Subject, b: Subject, threshold: Threshold) -> Verdict:
    similarity = None
    if a.embedding is not None and b.embedding is not None:
        similarity = round(float(a.embedding @ b.embedding), 4)
    reason = " / ".join(dict.fromkeys(f"{side.label}: {side.problem}" for side in (a, b) if side.problem)) or None
    decision: Literal["same", "different", "undecided"] = "undecided"
    if reason is None and similarity is not None:
        decision = "same" if similarity >= threshold.similarity else "different"
    return Verdict(
        a.label,
        b.label,
        decision,
        similarity,
        threshold.similarity,
        reason,
        threshold.far,
        threshold.estimated,
        a.box,
        b.box,
    )


def verify(
    a: PhotoSource,
    b: PhotoSource,
    *,
    far: float | None = None,
    face: FaceChoice = None,
    model: StrPath | None = None,
    detector: StrPath | None = None,
) -> Verdict:
    """Do two photos show the same person? `far` is the false-accept rate, 1 in 1,000 unless given."""
    pipeline = Pipeline(model, detector)
    threshold = pipeline.model.calibration.one_to_one(far)
    subjects = []
    for photo, seen in zip((a, b), pipeline.see_together((a, b), face), strict=True):
        if isinstance(seen, PhotoError):
            raise seen
        subjects.append(Subject.of(photo_label(photo), seen))
    return judge(subjects[0], subjects[1], threshold)


def verify_pairs(
    pairs: Sequence[tuple[StrPath, StrPath]],
    *,
    far: float | None = None,
    face: FaceChoice = None,
    model: StrPath | None = None,
    detector: StrPath | None = None,
    workers: int | None = None,
    progress: Progress = no_progress,
) -> Iterator[Verdict]:
    """A verdict for each pair of paths, in order. Each photo is read once; an unreadable one is undecided."""
    pipeline = Pipeline(model, detector)
    pipeline.load()
    threshold = pipeline.model.calibration.one_to_one(far)
    paths = list(dict.fromkeys(path for pair in pairs for path in pair))
    arriving = zip(paths, pipeline.see_each(paths, face, workers, progress), strict=True)
    subjects: dict[StrPath, Subject] = {}

    def subject(wanted: StrPath) -> Subject:
        while wanted not in subjects:
            path, seen = next(arriving)
            subjects[path] = Subject.of(photo_label(path), seen)
        return subjects[wanted]

    return (judge(subject(a), subject(b), threshold) for a, b in pairs)
