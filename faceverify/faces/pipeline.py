"""The stages from a photo's bytes to its embedded faces."""

import functools
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from faceverify import limits
from faceverify.errors import FaceVerifyError, PhotoError
from faceverify.faces.batches import in_parallel, result_or_error
from faceverify.faces.capture import Capture, Source, frames_of
from faceverify.faces.check import FaceCheck
from faceverify.faces.choice import Wanted, choose_among, choose_face, names_one_face, plain
from faceverify.faces.close_up import crops_of
from faceverify.faces.detections import Detections
from faceverify.faces.detector import SHIPPED_DETECTOR, Detector
from faceverify.faces.quality import judged
from faceverify.faces.results import AlignedFaces, Box, EmbeddedFaces, Face
from faceverify.faces.rule_check import RuleCheck
from faceverify.faces.search import DECODED_SIDE, LONG_SIDE, SMALLEST_FACE, search_photo
from faceverify.faces.settings import Settings
from faceverify.faces.tracks import Follower, Frame, Sighting, follow_faces, one_track_each
from faceverify.media.photos import read_photo
from faceverify.media.pixels import Photo
from faceverify.media.sources import PhotoSource, content_hash, is_video, loaded, photo_label
from faceverify.models.card import CARD
from faceverify.models.installed import MINIFASNET, installed_folder
from faceverify.models.model import SHIPPED_MODEL, Model
from faceverify.reasons import Reason
from faceverify.system.files import StrPath
from faceverify.system.workers import Progress, no_progress, usable_cores

if TYPE_CHECKING:
    from faceverify.faces.liveness import LivenessStage

_BURST_STEP = 0.1  # seconds; the frames of a burst bring no times of their own


class Pipeline:
    """A detector and a face model, with their settings. It is safe to share between threads, and can be pickled.

    Args:
        model: A model folder; the shipped one if None.
        detector: A detector's folder or a YuNet file; the shipped one if None.
        smallest_face: The height in pixels of the smallest face wanted. If None, faces of 60 pixels or more are
            looked for, and any smaller ones that turn up are kept.
        workers: Photos at once in `analyse_each`; every core if None.
        liveness_model: A liveness model's folder, or MiniFASNet's ONNX files. If None, `FACEVERIFY_LIVENESS_MODEL`
            or else the one that `model get minifasnet` installed. With none, a liveness check raises `FaceVerifyError`.
        provider: The execution provider of ONNX Runtime that runs the face model, such as "OpenVINOExecutionProvider".
            If None, ONNX Runtime's own kernels for the CPU, which always run the detector and the other small networks.

    >>> pipeline = Pipeline(smallest_face=40)
    >>> verify("ada1.jpg", "ada2.jpg", pipeline=pipeline).decision
    'same'
    """

    def __init__(
        self,
        model: StrPath | None = None,
        detector: StrPath | None = None,
        smallest_face: int | None = None,
        workers: int | None = None,
        liveness_model: StrPath | None = None,
        provider: str | None = None,
    ) -> None:
        self.settings = Settings(model, detector, smallest_face, workers, liveness_model, provider)
        self.model = Model(Path(self.settings.model or SHIPPED_MODEL), provider)
        self.detector = Detector(Path(self.settings.detector or self.model.detector or SHIPPED_DETECTOR))
        self.check = RuleCheck(self.detector) if self.model.detector else FaceCheck()
        self.smallest_face = smallest_face or SMALLEST_FACE
        self.workers = workers or usable_cores()
        self._liveness_stages: dict[Path, LivenessStage] = {}

    def __reduce__(self) -> tuple[Callable[..., "Pipeline"], tuple[object, ...]]:
        return _shared, (self.settings,)

    def load(self) -> None:
        """Start the networks now, so that a bad file is reported before any work, and workers share one copy.

        >>> Pipeline().load()
        """
        self.model.load_meanwhile()
        self.detector.load()
        self.check.load()
        self.model.load()
        if self.settings.liveness_model:
            _ = self.liveness

    @property
    def liveness(self) -> "LivenessStage":
        """The stage that checks the faces of a `Capture`. It is loaded on first use.

        >>> 0 < Pipeline().liveness.model.thresholds.live < 1
        True
        """
        from faceverify.faces.liveness import LivenessStage

        if (folder := self.liveness_model) is None:
            ways = "run `faceverify model get minifasnet`, or give one with --liveness-model"
            raise FaceVerifyError(f"liveness needs a model, and none is installed; {ways}", Reason.NO_LIVENESS_MODEL)
        if folder not in self._liveness_stages:
            self._liveness_stages[folder] = LivenessStage(folder)
        return self._liveness_stages[folder]

    @property
    def liveness_model(self) -> Path | None:
        """The liveness model that was named, or else the installed one, if there is one.

        >>> Pipeline().liveness_model.exists()
        True
        """
        if named := self.settings.liveness_model:
            return Path(named)
        return folder if (folder := installed_folder(MINIFASNET)).exists() else None

    def with_model(self, model: StrPath | None) -> "Pipeline":
        """The same settings with another face model; with the shipped one if None.

        >>> Pipeline(smallest_face=40).with_model("vgg16-face").smallest_face
        40
        """
        return _shared(replace(self.settings, model=model))

    # One photo

    def analyse(self, photo: Source, face: Wanted = "all", *, hashed: bool = True) -> EmbeddedFaces:
        """Find, align, judge and embed a photo's faces: all of them, or the one that `face` chooses.

        >>> Pipeline().analyse("party.jpg", "center").embeddings.shape[0]
        1
        """
        self.model.load_meanwhile()
        return self.embed([self.find_faces(photo, face, hashed=hashed)])[0]

    def find_faces(
        self,
        photo: Source,
        face: Wanted = "all",
        *,
        hashed: bool = True,
        hints: Sequence[Box] = (),
        on_decoded: Callable[[Photo], object] = lambda photo: None,
    ) -> AlignedFaces:
        """Every stage but the last. `hashed` adds the content's hash, by which a gallery knows a photo.

        `hints` are places that get a closer look, as shares of the photo's width and height.
        `on_decoded` is called with a still photo's pixels, so that a caller who shows it need not decode it again.
        A video or a `Burst` gives one face for each appearance of a person, embedded already to tell people apart.
        The faces of a `Capture` are also checked for liveness.

        >>> Pipeline().find_faces("ada1.jpg").crops_rgb[0].shape
        (112, 112, 3)
        """
        face, liveness = plain(face), self.liveness if isinstance(photo, Capture) else None
        first, *later = frames = frames_of(photo)
        if later:
            return self._choose(self._in_burst(frames, liveness, hashed), face)
        if isinstance(first, AlignedFaces):
            return self._choose(liveness.confirm(first) if liveness else first, face)
        content = loaded(first)
        if isinstance(content, str | os.PathLike | bytes) and is_video(content):
            found = self._choose(self._in_video(content, liveness), face)
        else:
            found = self._in_still(content, liveness, face, hints, on_decoded)
        path = os.path.abspath(first) if isinstance(first, str | os.PathLike) else None  # noqa: PTH100 (pathlib is slow)
        return replace(found, path=path, hash=content_hash(content) if hashed else None)

    def _in_still(
        self,
        content: PhotoSource,
        liveness: "LivenessStage | None",
        face: Wanted,
        hints: Sequence[Box],
        on_decoded: Callable[[Photo], object],
    ) -> AlignedFaces:
        label, subject_only = photo_label(content), _wants_subject(face)
        decoded = read_photo(content, LONG_SIDE if subject_only else DECODED_SIDE)
        on_decoded(decoded)
        detections, code = self.detect(decoded, hints, subject_only), None
        if len(detections) > limits.FACES_IN_PHOTO:
            raise PhotoError(label, f"more faces than the limit of {limits.FACES_IN_PHOTO}; crop it")
        if face != "all":
            chosen = choose_face(_inside(detections, decoded), decoded.width, decoded.height, face)
            detections, code = (detections[:0], chosen) if isinstance(chosen, Reason) else (detections[chosen], None)
        faces, crops = self.align(decoded, detections)
        faces = liveness.check(decoded, faces) if liveness else faces
        return AlignedFaces(label, None, None, decoded.width, decoded.height, faces, crops, code)

    def _in_video(self, video: StrPath | bytes, liveness: "LivenessStage | None") -> EmbeddedFaces:
        from faceverify.media.video import sampled_frames

        return self._follow(
            photo_label(video), sampled_frames(video, LONG_SIDE), Follower(self.model, "video"), liveness
        )

    def _in_burst(
        self, frames: Sequence[PhotoSource | AlignedFaces], liveness: "LivenessStage | None", hashed: bool
    ) -> EmbeddedFaces:
        """The faces in a burst. It is not one file, so it has no path, and its hash covers all of its frames."""
        photos = [frame for frame in frames if not isinstance(frame, AlignedFaces)]
        if len(photos) < len(frames):
            raise FaceVerifyError("expected the frames of a burst to be photos, got faces that were found already")
        pictures = ((round(row * _BURST_STEP, 1), read_photo(photo, LONG_SIDE)) for row, photo in enumerate(photos))
        found = self._follow(photo_label(photos[0]), pictures, Follower(self.model, "burst"), liveness)
        return replace(found, hash=content_hash(b"".join(map(content_hash, photos))) if hashed else None)

    def _follow(
        self, label: str, pictures: Iterable[tuple[float, Photo]], follower: Follower, liveness: "LivenessStage | None"
    ) -> EmbeddedFaces:
        follow = liveness.follow if liveness else follow_faces
        return follow(label, (analyse_frame(self, time, picture) for time, picture in pictures), follower)

    def _choose(self, found: AlignedFaces, face: Wanted) -> AlignedFaces:
        return choose_among(one_track_each(found, self.model) if _wants_subject(face) else found, face)

    # The stages

    def detect(self, photo: PhotoSource | Photo, hints: Sequence[Box] = (), subject_only: bool = False) -> Detections:
        """Boxes, landmarks and scores, the surest first. `subject_only` may skip faces too small to be the subject.

        >>> len(Pipeline().detect("party.jpg"))
        3
        """
        decoded = photo if isinstance(photo, Photo) else read_photo(photo, DECODED_SIDE)
        found = search_photo(self.detector, self.check, decoded, self.smallest_face, hints, subject_only)
        found = found[found.heights >= self.smallest_face] if self.settings.smallest_face else found
        # Crops are of use only to a caller who holds the decoded photo, and they would keep it in memory.
        return found if decoded is photo else Detections(found.points_xy, found.scores)

    def align(self, photo: PhotoSource | Photo, detections: Detections) -> tuple[list[Face], list[np.ndarray]]:
        """Each detection judged for quality, and its 112x112 crop.

        >>> pipeline = Pipeline()
        >>> faces, crops = pipeline.align("party.jpg", pipeline.detect("party.jpg")[:2])
        >>> len(faces), crops[0].shape
        (2, (112, 112, 3))
        """
        decoded = photo if isinstance(photo, Photo) else read_photo(photo)
        crops, boxes = crops_of(self.check, decoded, detections), _inside(detections, decoded)
        faces = list(map(judged, boxes, detections.landmarks_xy, detections.scores.tolist(), crops))
        return faces, [crop.rgb for crop in crops]

    def embed(self, found: Sequence[AlignedFaces]) -> list[EmbeddedFaces]:
        """The faces of several photos, through the network as one batch.

        >>> pipeline = Pipeline()
        >>> [len(photo.embeddings) for photo in pipeline.embed([pipeline.find_faces("party.jpg")])]
        [3]
        """
        fingerprint = self.model.fingerprint
        done = [photo if isinstance(photo, EmbeddedFaces) and photo.model == fingerprint else None for photo in found]
        crops = [crop for photo, ready in zip(found, done, strict=True) if not ready for crop in photo.crops_rgb]
        remaining, results = self.model.embed(crops), []
        for photo, ready in zip(found, done, strict=True):
            if ready is None:
                embeddings, remaining = remaining[: len(photo.faces)], remaining[len(photo.faces) :]
                aligned = (getattr(photo, field.name) for field in fields(AlignedFaces))
                ready = EmbeddedFaces(*aligned, embeddings=embeddings, model=fingerprint)  # type: ignore[misc]
            results.append(ready)
        return results

    # Many photos

    def analyse_batch(
        self,
        photos: Sequence[Source],
        face: Wanted = "all",
        hashed: bool = True,
        hints: Sequence[Sequence[Box]] | None = None,
    ) -> list[EmbeddedFaces | PhotoError]:
        """A few photos on this thread. An unreadable one gives its error in place of a result.

        >>> [type(result).__name__ for result in Pipeline().analyse_batch(["ada1.jpg", "missing.jpg"])]
        ['EmbeddedFaces', 'PhotoError']
        """
        found = self._find_in_batch(photos, face, hashed, hints)
        embedded = iter(self.embed([photo for photo in found if isinstance(photo, AlignedFaces)]))
        return [photo if isinstance(photo, PhotoError) else next(embedded) for photo in found]

    def analyse_each(
        self, photos: Sequence[Source], face: Wanted = "all", *, hashed: bool = True, progress: Progress = no_progress
    ) -> Iterator[EmbeddedFaces | PhotoError]:
        """`analyse_batch` for any number of photos, in parallel and in order.

        >>> [len(result.faces) for result in Pipeline().analyse_each(["ada1.jpg", "party.jpg"])]
        [1, 3]
        """
        self.load()
        run_batch = functools.partial(self.analyse_batch, face=face, hashed=hashed)
        return in_parallel(run_batch, photos, self.workers, progress)

    def find_faces_in_each(
        self, photos: Sequence[Source], face: Wanted = "all", *, progress: Progress = no_progress
    ) -> Iterator[AlignedFaces | PhotoError]:
        """`analyse_each` without the embeddings and hashes.

        >>> [len(result.faces) for result in Pipeline().find_faces_in_each(["ada1.jpg", "party.jpg"])]
        [1, 3]
        """
        self.detector.load()
        run_batch = functools.partial(self._find_in_batch, face=face, hashed=False)
        return in_parallel(run_batch, photos, self.workers, progress)

    def _find_in_batch(
        self, photos: Sequence[Source], face: Wanted, hashed: bool, hints: Sequence[Sequence[Box]] | None = None
    ) -> list[AlignedFaces | PhotoError]:
        return [
            result_or_error(functools.partial(self.find_faces, photo, face, hashed=hashed, hints=places))
            for photo, places in zip(photos, hints or itertools.repeat(()), strict=False)
        ]


def analyse_frame(pipeline: Pipeline, time: float, picture: Photo) -> Frame:
    """Every face in one frame of a video, a burst or a stream, embedded."""
    faces, crops = pipeline.align(picture, pipeline.detect(picture))
    timed = (replace(face, time=time) for face in faces)
    return Frame(time, picture, list(map(Sighting, timed, crops, pipeline.model.embed(crops))))


def shared_pipeline(*settings: Any, **named: Any) -> Pipeline:
    """This process's `Pipeline` with these settings, so that workers and one-line calls start the networks once."""
    return _shared(Settings(*settings, **named))


def _shared(settings: Settings) -> Pipeline:
    files = (path / CARD if path.is_dir() else path for path in vars(settings).values() if isinstance(path, Path))
    return _cached(settings, tuple(file.stat().st_mtime_ns for file in files if file.exists()))


@functools.lru_cache(4)
def _cached(settings: Settings, modified: object) -> Pipeline:
    return Pipeline(**vars(settings))


def _wants_subject(face: Wanted) -> bool:
    """Whether one face is wanted by a rule, as opposed to all of them or one that `detect` gave."""
    return face != "all" and not names_one_face(face)


def _inside(detections: Detections, photo: Photo) -> np.ndarray:
    return np.minimum(np.maximum(detections.boxes_xyxy, 0), (photo.width, photo.height) * 2)
