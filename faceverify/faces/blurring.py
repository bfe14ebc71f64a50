"""`blur`: copies of photos to share, with faces hidden and nothing in them but pixels."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from faceverify.errors import FaceVerifyError, PhotoError
from faceverify.faces.capture import listed
from faceverify.faces.covers import covered
from faceverify.faces.pipeline import Pipeline, shared_pipeline
from faceverify.faces.results import AlignedFaces, Box
from faceverify.faces.suspects import doubtful_boxes
from faceverify.media.photos import as_jpeg, read_photo
from faceverify.media.pixels import Photo
from faceverify.media.sources import PhotoSource, is_video, loaded, photo_label
from faceverify.reasons import Reason
from faceverify.system.files import PUBLIC, StrPath, checked_path, replacing
from faceverify.system.text import numbered
from faceverify.system.workers import Progress, no_progress, ordered_map

Keeps = Callable[[AlignedFaces], Sequence[bool]]
"""Says of each face whether it stays visible."""

_SAME_FACE = 0.5  # of the smaller box
_LONGEST_JPEG_SIDE = 65_500


@dataclass(frozen=True)
class Blurred:
    """One photo's copy, at `out`. If the photo could not be read there is none, and `reason` says why.

    `hidden` and `kept` count the faces that `detect` finds. `doubtful` counts the other places that were covered in
    case they are faces. `boxes` are all that were covered, in the upright photo's pixels.

    >>> (copy,) = blur("party.jpg", "Shared")
    >>> copy.hidden, copy.kept, len(copy.boxes) == copy.hidden + copy.doubtful
    (3, 0, True)
    """

    photo: str
    out: str | None = None
    hidden: int = 0
    kept: int = 0
    doubtful: int = 0
    boxes: tuple[Box, ...] = ()
    reason: str | None = None
    code: Reason | None = None


def blur(
    photos: PhotoSource | Iterable[PhotoSource],
    out: StrPath,
    *,
    detector: StrPath | None = None,
    workers: int | None = None,
    pipeline: Pipeline | None = None,
    progress: Progress = no_progress,
) -> list[Blurred]:
    """Write a JPEG copy of each photo, with every face hidden and no metadata. `Gallery.blur` can spare some people.

    Args:
        photos: One or several.
        out: A folder, which is made if need be. Nothing in it is overwritten.
        detector, workers: As for `Pipeline`.
        pipeline: One that you made, in place of those settings.

    Returns:
        A result for each photo; check `out`.

    >>> [copy.hidden for copy in blur(["party.jpg", "ada1.jpg"], "Shared")]
    [3, 1]
    """
    pipeline = pipeline or shared_pipeline(None, detector, None, workers)
    return write_copies(pipeline, photos, out, lambda found: [False] * len(found.faces), progress)


def write_copies(
    pipeline: Pipeline, photos: PhotoSource | Iterable[PhotoSource], out: StrPath, keeps: Keeps, progress: Progress
) -> list[Blurred]:
    sources, folder, results = list(listed(photos)), Path(checked_path(out)), []
    for result, jpeg in ordered_map(partial(_copy_or_reason, pipeline, keeps), sources, pipeline.workers):
        results.append(replace(result, out=_saved(jpeg, folder, result.photo)) if jpeg else result)
        progress(len(results), len(sources))
    return results


def _copy_or_reason(pipeline: Pipeline, keeps: Keeps, source: PhotoSource) -> tuple[Blurred, bytes | None]:
    try:
        return _copy(pipeline, keeps, loaded(source))
    except PhotoError as error:
        return Blurred(error.photo, reason=error.reason, code=error.code), None


def _copy(pipeline: Pipeline, keeps: Keeps, content: PhotoSource) -> tuple[Blurred, bytes]:
    if is_video(content):
        read_photo(content)  # It refuses a video, where the pipeline would take one.
    decoded: list[Photo] = []
    found = pipeline.find_faces(content, on_decoded=decoded.append)
    photo = decoded.pop().with_scale(1)
    if max(photo.rgb.shape) > _LONGEST_JPEG_SIDE:
        raise PhotoError(found.photo, f"longer than a JPEG's limit of {_LONGEST_JPEG_SIDE:,} pixels; save it smaller")
    boxes, is_kept = np.reshape([face.box for face in found.faces], (-1, 4)), np.array(keeps(found), bool)
    kept, doubtful = boxes[is_kept], doubtful_boxes(pipeline.detector, pipeline.check, photo, boxes)
    doubtful = doubtful[np.array([not _is_one_of(box, kept) for box in doubtful], bool)]
    hidden = np.vstack([boxes[~is_kept], doubtful])
    listed_boxes = tuple(map(tuple, hidden.round(1).tolist()))
    result = Blurred(found.photo, None, len(boxes) - len(kept), len(kept), len(doubtful), listed_boxes)
    return result, as_jpeg(covered(photo.rgb, hidden * photo.scale, kept * photo.scale))


def _is_one_of(box_xyxy: np.ndarray, faces_xyxy: np.ndarray) -> bool:
    """Whether it is a part of one of these faces, such as an eye, or the head around one."""
    common = np.minimum(box_xyxy[2:], faces_xyxy[:, 2:]) - np.maximum(box_xyxy[:2], faces_xyxy[:, :2])
    smaller = np.minimum((box_xyxy[2:] - box_xyxy[:2]).prod(), (faces_xyxy[:, 2:] - faces_xyxy[:, :2]).prod(axis=1))
    return bool((common.clip(0).prod(axis=1) > _SAME_FACE * smaller).any())


def _saved(jpeg: bytes, folder: Path, photo: str) -> str:
    """Save under the first name that is free or holds this very copy, so a second run adds nothing."""
    stem = "photo" if photo == photo_label(b"") else Path(photo).stem  # One in memory has no name.
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        message = f"{folder}: cannot be made a folder ({error.strerror}); choose another place"
        raise FaceVerifyError(message, Reason.UNWRITABLE) from error
    for name in numbered(f"{stem}-blurred"):
        path = folder / f"{name}.jpg"
        if not os.path.lexists(path):
            with replacing(path, PUBLIC) as file:
                file.write(jpeg)
            break
        if path.is_file() and path.stat().st_size == len(jpeg) and path.read_bytes() == jpeg:
            break
    return str(path)
