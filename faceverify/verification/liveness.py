"""`liveness` and `liveness_each`: from photos to live, not live or undecided."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from faceverify.errors import PhotoError
from faceverify.faces.capture import probe
from faceverify.faces.choice import FaceChoice
from faceverify.faces.pipeline import Pipeline, Source, shared_pipeline
from faceverify.faces.results import AlignedFaces, Box
from faceverify.reasons import Reason, sentence
from faceverify.system.files import StrPath
from faceverify.system.workers import Progress, no_progress


@dataclass(frozen=True)
class Liveness:
    """`live` is True for a person before the camera, False for a print or a screen, and None if it is undecided.

    As a truth value it is true for a live face alone. Otherwise `code` and `reason` say why not.
    `score` runs from 0 to 1, and `threshold` is what a live face needs. `frames` counts those that were scored.

    >>> result = liveness("webcam.jpg")
    >>> bool(result), result.score >= result.threshold, result.frames
    (True, True, 1)
    """

    photo: str
    live: bool | None
    score: float | None
    threshold: float
    code: Reason | None
    reason: str | None
    box: Box | None = None
    frames: int = 0

    def __bool__(self) -> bool:
        return self.live is True


def liveness(
    photo: Source, *, face: FaceChoice = None, liveness_model: StrPath | None = None, pipeline: Pipeline | None = None
) -> Liveness:
    """Say whether a face was before the camera, or on a print or a screen. Raises `PhotoError` if it cannot be read.

    Args:
        photo: A camera's whole frame, a clip, or a `Capture` of several frames.
        face: As for `verify`.
        liveness_model: As for `Pipeline`.
        pipeline: One that you made, in place of that setting.

    Returns:
        A `Liveness`.

    >>> liveness("webcam.jpg").live, liveness("phone.jpg").live, liveness("ada1.jpg").live
    (True, False, None)
    """
    pipeline = pipeline or shared_pipeline(liveness_model=liveness_model)
    return _result(pipeline.find_faces(probe(photo, True), face, hashed=False), pipeline)


def liveness_each(
    photos: Sequence[Source],
    *,
    face: FaceChoice = None,
    liveness_model: StrPath | None = None,
    pipeline: Pipeline | None = None,
    progress: Progress = no_progress,
) -> Iterator[Liveness]:
    """`liveness` for many photos in parallel, in order. An unreadable one is undecided.

    >>> [result.live for result in liveness_each(["phone.jpg", "missing.jpg"])]
    [False, None]
    """
    pipeline = pipeline or shared_pipeline(liveness_model=liveness_model)
    each = pipeline.find_faces_in_each([probe(photo, True) for photo in photos], face, progress=progress)
    return (_result(found, pipeline) for found in each)


def _result(found: AlignedFaces | PhotoError, pipeline: Pipeline) -> Liveness:
    threshold = pipeline.liveness.model.thresholds.live
    if isinstance(found, PhotoError):
        return Liveness(found.photo, None, None, threshold, found.code, found.reason)
    if not found.faces:
        return Liveness(found.photo, None, None, threshold, found.subject_code, sentence(found.subject_code))
    face = found.faces[0]
    code = None if face.live else face.code
    return Liveness(found.photo, face.live, face.liveness, threshold, code, sentence(code), face.box, face.frames or 0)
