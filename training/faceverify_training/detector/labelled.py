"""The detector's training photos with their faces. Portraits' faces, and landmarks not listed, are model-labelled."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from faceverify.errors import FaceVerifyError
from faceverify.faces.align import warp
from faceverify.faces.check import FaceCheck
from faceverify.faces.close_up import cropped
from faceverify.faces.detections import Detections, overlaps
from faceverify.faces.detector import Detector
from faceverify.faces.views import candidates_in, resized
from faceverify.media.folders import photos_under
from faceverify.media.photos import read_photo
from faceverify.media.pixels import Cutout
from faceverify.system.files import replacing
from faceverify_training.detector.targets import BOX, LANDMARKS, SCORE, mirrored
from faceverify_training.faces.pack import Pack

SCENE, PORTRAIT, NEGATIVE = KINDS = range(3)

_PORTRAITS_OF_A_PACK = 6000
_PORTRAIT_FACE, _NEGATIVE_SIDE = 140, 256  # in pixels, at the most
_VIEW, _FACE_IN_VIEW = 128, 68
_TEACHER_SEES, _SUSPECT = 0.45, 0.12  # the least scores for a teacher's face, and for a false detection
_MAY_BE_A_FACE = 0.3  # the face check's chance


class Labelled(NamedTuple):
    """`faces` has a pack's 15 columns. A portrait's subject comes first, and a score of 0 marks a face to ignore.

    A negative's rows with a score above 0 are no faces, but places that the shipped detector takes for one.
    """

    kind: int
    rgb: np.ndarray
    faces: np.ndarray


def scenes(listed: dict[str, np.ndarray], teacher: Detector) -> Iterator[Labelled]:
    """Group photos with their listed faces. If the list has no landmarks, the teacher adds them to larger faces."""
    has_landmarks = any(not np.isnan(faces[:, LANDMARKS]).all() for faces in listed.values())
    for path, faces in listed.items():
        rgb = read_photo(path).rgb
        for face in () if has_landmarks else faces:
            if face[3] - face[1] > 32 and len(seen := _seen(teacher, rgb, face[BOX])[0]):
                face[LANDMARKS] = seen[0, LANDMARKS]
        yield Labelled(SCENE, rgb, faces)


def portraits(pack: Pack, teacher: Detector, most: int = _PORTRAITS_OF_A_PACK) -> Iterator[Labelled]:
    """A sample in which turned faces, which are rare, count for more, and faces from thumbnails for less."""
    rows = np.flatnonzero(~pack.aside)
    odds = 1 + np.minimum(abs(pack.nose_offsets[rows]), 13) ** 3 / 250
    odds *= np.where(pack.detections[rows, 3] - pack.detections[rows, 1] < 70, 0.1, 1)
    for row in np.random.default_rng(0).choice(rows, min(most, len(rows)), replace=False, p=odds / odds.sum()):
        rgb = read_photo(pack.photos[row]).rgb
        subject, others = _seen(teacher, rgb, pack.detections[row, BOX])
        if len(subject):
            yield _trimmed(rgb, np.concatenate([subject, others]))


def negatives(folders: Sequence[Path], teacher: Detector) -> Iterator[Labelled]:
    """Pictures of nobody. A few do show people, so places that the teacher and the face check pass are ignored."""
    paths, shipped, check = [path for folder in folders for path in photos_under(folder)], Detector(), FaceCheck()
    if not paths:
        raise FaceVerifyError("no photos among the negatives; give a folder of pictures without people")
    for path in paths:
        rgb = read_photo(path, _NEGATIVE_SIDE).rgb
        rgb = resized(rgb, min(_NEGATIVE_SIDE, max(rgb.shape)))
        seen = teacher.candidates(rgb).suppressed(_TEACHER_SEES)
        people = [face for face in seen if cropped(check, Cutout(rgb, 1), face).chances.face > _MAY_BE_A_FACE]
        suspects = candidates_in(shipped, rgb, _NEGATIVE_SIDE).suppressed(_SUSPECT, most=6)
        yield Labelled(NEGATIVE, rgb, np.concatenate([_rows(Detections.joined(people), 0), _rows(suspects)]))


def on_disk(photos: Iterable[Labelled], folder: Path, sources: str) -> list[Labelled]:
    """The photos in a memory-mapped file. If the folder has them from the same `sources`, `photos` is not read."""
    pixels, index = folder / "photos.bytes", folder / "photos.npz"
    if not index.exists() or _sources_of(index) != sources:
        index.unlink(missing_ok=True)
        shapes, faces = [], []
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(pixels) as file:
            for photo in photos:
                file.write(photo.rgb.tobytes())
                shapes.append((photo.kind, *photo.rgb.shape[:2], len(photo.faces)))
                faces.append(photo.faces)
        with replacing(index) as file:
            np.savez(file, shapes=shapes, faces=np.concatenate(faces), sources=sources)
    with np.load(index) as columns:
        kinds, heights, widths, counts = columns["shapes"].T
        each_faces = np.split(columns["faces"], counts.cumsum()[:-1])
    each_pixels = np.split(np.asarray(np.memmap(pixels, mode="r")), (3 * heights * widths).cumsum()[:-1])
    each_rgb = (part.reshape(height, -1, 3) for part, height in zip(each_pixels, heights, strict=True))
    return list(itertools.starmap(Labelled, zip(kinds.tolist(), each_rgb, each_faces, strict=True)))


def _sources_of(index: Path) -> str:
    with np.load(index) as columns:
        return str(columns["sources"])


def _seen(teacher: Detector, rgb: np.ndarray, box_xyxy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The face in a box, averaged over a close-up and its mirror image, if it is seen; and its neighbours."""
    scale = _FACE_IN_VIEW / float((box_xyxy[2:] - box_xyxy[:2]).max())
    shift_xy = _VIEW / 2 - scale * (box_xyxy[:2] + box_xyxy[2:]) / 2
    view = warp(rgb, scale, complex(*shift_xy), _VIEW)
    plain, flipped = (
        _rows(teacher.candidates(picture).suppressed(_TEACHER_SEES), 1) for picture in (view, cv2.flip(view, 1))
    )
    faces = np.concatenate([plain, mirrored(flipped, _VIEW)])
    faces[:, :SCORE] = (faces[:, :SCORE] - np.tile(shift_xy, 7)) / scale
    is_subject = overlaps(box_xyxy, faces) > 0.4
    faces[~is_subject, SCORE] = 0
    return faces[is_subject].mean(axis=0, keepdims=True) if is_subject.any() else faces[:0], faces[~is_subject]


def _trimmed(rgb: np.ndarray, faces: np.ndarray) -> Labelled:
    """The photo cut to the subject's surroundings, which is as far as the teacher looked for other faces."""
    centre_xy, size = (faces[0, :2] + faces[0, 2:4]) / 2, (faces[0, 2:4] - faces[0, :2]).max()
    (left, top), (right, bottom) = (np.maximum(centre_xy + reach, 0).astype(int) for reach in (-size, size))
    faces[:, :SCORE] -= np.tile((left, top), 7)
    return shrunk(Labelled(PORTRAIT, rgb[top:bottom, left:right], faces), _PORTRAIT_FACE / size)


def shrunk(photo: Labelled, scale: float) -> Labelled:
    if scale >= 1:
        return photo
    faces = photo.faces.copy()
    faces[:, :SCORE] = (faces[:, :SCORE] + 0.5) * scale - 0.5
    return Labelled(photo.kind, cv2.resize(photo.rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), faces)


def _rows(found: Detections, score: float | None = None) -> np.ndarray:
    scores = found.scores if score is None else np.full(len(found), score)
    return np.column_stack([found.points_xy.reshape(-1, 14), scores]).astype(np.float32)
