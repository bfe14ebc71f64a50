"""A detector and a model together: photos in, embedded faces out."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from faceverify.errors import PhotoError
from faceverify.faces.choice import FaceChoice
from faceverify.faces.detect import SHIPPED_DETECTOR, Detector
from faceverify.faces.finder import Face, Found, Wanted, find_faces
from faceverify.files import StrPath
from faceverify.models.card import CARD, read_card
from faceverify.models.model import SHIPPED_MODEL, Model
from faceverify.parallel import Progress, chunks, no_progress, ordered_map, usable_cores
from faceverify.photos import PhotoSource, photo_label
from faceverify.processes import process_pool

_PHOTOS_A_TASK = 16


@dataclass(frozen=True)
class Seen(Found):
    """What was found, with an embedding for each face."""

    unit_embeddings: np.ndarray

    @property
    def problem(self) -> str | None:
        """Why the one face that was asked for is missing or cannot be judged."""
        return self.reason or self.faces[0].problem


@dataclass(frozen=True)
class Pipeline:
    """Holds only paths, so that it can be sent to another machine. None means the shipped one."""

    model_folder: StrPath | None = None
    detector_file: StrPath | None = None

    @property
    def model(self) -> Model:
        return load_model(self.model_folder)

    def see(self, photo: PhotoSource, wanted: Wanted = "all") -> Seen:
        (seen,) = self.see_together([photo], wanted)
        if isinstance(seen, PhotoError):
            raise seen
        return seen

    def see_subject(self, photo: PhotoSource, face: FaceChoice = None) -> Seen:
        """The photo's one chosen face; an error if there is none that can be judged."""
        seen = self.see(photo, face)
        if seen.problem:
            raise PhotoError(photo_label(photo), seen.problem)
        return seen

    def see_together(self, photos: Sequence[PhotoSource], wanted: Wanted = "all") -> list[Seen | PhotoError]:
        """A few photos on this thread, with all their faces embedded as one batch."""
        detector, model = load_detector(self.detector_file), self.model
        results: list[Found | PhotoError] = []
        for photo in photos:
            try:
                results.append(find_faces(detector, photo, wanted))
            except PhotoError as error:
                results.append(PhotoError(error.photo, error.reason))  # The traceback would keep its pixels alive.
        crops = [crop for found in results if isinstance(found, Found) for crop in found.crops_rgb]
        remaining = model.embed(crops) if crops else np.empty((0, model.dimension), np.float32)
        seen: list[Seen | PhotoError] = []
        for found in results:
            if isinstance(found, Found):
                found = Seen(**vars(found), unit_embeddings=remaining[: len(found.faces)])
                remaining = remaining[len(found.faces) :]
            seen.append(found)
        return seen

    def see_each(
        self,
        photos: Sequence[PhotoSource],
        wanted: Wanted = "all",
        workers: int | None = None,
        progress: Progress = no_progress,
    ) -> Iterator[Seen | PhotoError]:
        """Any number of photos in parallel, in order."""
        self.load()
        workers = workers or usable_cores()
        tasks = chunks(photos, max(1, min(_PHOTOS_A_TASK, len(photos) // (4 * workers))))
        with process_pool(workers, len(photos)) as pool:
            see = functools.partial(self.see_together, wanted=wanted)
            results = ordered_map(see, tasks, min(workers, len(photos) or 1), pool)
            for done, seen in enumerate(itertools.chain.from_iterable(results), 1):
                progress(done, len(photos))
                yield seen

    def load(self) -> None:
        """Load both networks now, so that a bad file is reported before any work and threads share one copy."""
        load_detector(self.detector_file)
        load_model(self.model_folder)


def load_model(folder: StrPath | None = None) -> Model:
    return _cached_model(*_stamped(folder, CARD) if folder else (SHIPPED_MODEL, 0))


def load_detector(path: StrPath | None = None) -> Detector:
    return _cached_detector(*_stamped(path) if path else (SHIPPED_DETECTOR, 0))


def _stamped(path: StrPath, inner: str = "") -> tuple[Path, int]:
    """A cache key that changes when the file does."""
    file = Path(path, inner)
    return Path(path).absolute(), file.stat().st_mtime_ns if file.exists() else 0


@functools.lru_cache(4)
def _cached_model(folder: Path, modified: int) -> Model:
    return Model(folder)


@functools.lru_cache(4)
def _cached_detector(path: Path, modified: int) -> Detector:
    if path == SHIPPED_DETECTOR or path.is_dir():
        _, path = read_card(path if path.is_dir() else path.parent)
    return Detector(path)


def detect(photo: PhotoSource, *, detector: StrPath | None = None) -> list[Face]:
    """Every face in the photo, the surest first."""
    return find_faces(load_detector(detector), photo).faces


def embed(
    photo: PhotoSource, *, face: FaceChoice = None, model: StrPath | None = None, detector: StrPath | None = None
) -> np.ndarray:
    """The unit-length embedding of the photo's subject. The dot product of two is their similarity."""
    return Pipeline(model, detector).see_subject(photo, face).unit_embeddings[0]
