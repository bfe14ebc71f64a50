"""The gallery as users of the library meet it."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image

from faceverify.errors import FaceVerifyError, PhotoError
from faceverify.faces.choice import FaceChoice
from faceverify.faces.pipeline import Pipeline, load_model
from faceverify.gallery import corrections, enrolment, grouping, matching
from faceverify.gallery.core import Core
from faceverify.gallery.names import clean_name
from faceverify.gallery.results import Enrolment, GalleryFace, Group, Identified, Indexing, Info, Match, Person, Sidecar
from faceverify.gallery.scan import Scan
from faceverify.gallery.store import database, faces, people, photos
from faceverify.media.photos import PhotoSource, photo_label
from faceverify.system.files import StrPath, labelled_photos
from faceverify.system.workers import Progress, no_progress
from faceverify.verification import Subject, Verdict, judge


def default_gallery() -> Path:
    import platformdirs

    return Path(os.environ.get("FACEVERIFY_GALLERY") or platformdirs.user_data_path("faceverify") / "gallery.db")


class Gallery:
    """Enrolled people and indexed photos. The file is created when something is first added to it.

    One object may be used from several threads, and one file from several processes.
    """

    def __init__(
        self,
        path: StrPath | None = None,
        *,
        model: StrPath | None = None,
        detector: StrPath | None = None,
        workers: int | None = None,
    ) -> None:
        self.path = Path(path or default_gallery()).expanduser().absolute()
        self._core = Core(self.path, Pipeline(model, detector), workers)
        self._database = self._core.database
        if self.path.exists():
            with self._database.reading():
                pass  # A damaged or newer file is refused now rather than at first use.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    @property
    def pipeline(self) -> Pipeline:
        """The detector and the model that this gallery works with."""
        return self._core.pipeline()

    # Adding

    def enroll(
        self,
        name: str,
        photos: PhotoSource | Iterable[PhotoSource],
        *,
        face: FaceChoice = None,
        force: bool = False,
        progress: Progress = no_progress,
    ) -> list[Enrolment]:
        """Add photos of one person. `force` accepts a face unlike their others, or like someone else's."""
        name = clean_name(name)
        sources = [photos] if isinstance(photos, str | os.PathLike | bytes | Image.Image | np.ndarray) else photos
        portraits = [enrolment.Portrait(name, source) for source in sources]
        return list(enrolment.enroll(self._core, portraits, face, force, progress))

    def enroll_folders(
        self, folder: StrPath, *, face: FaceChoice = None, force: bool = False, progress: Progress = no_progress
    ) -> list[Enrolment]:
        """Add everyone in a folder that has one subfolder a person."""
        portraits = [enrolment.Portrait(name, path) for name, path in labelled_photos(folder)]
        return list(enrolment.enroll(self._core, portraits, face, force, progress))

    def index(
        self, *folders: StrPath, prune: bool = False, cluster: str | None = None, progress: Progress = no_progress
    ) -> Indexing:
        """Bring the gallery up to date with folders. Only `prune` removes the photos of a missing or empty one."""
        if cluster is None:
            return Scan(self._core).run(folders, prune, None, self._core.workers, progress)
        from faceverify.gallery.cluster import cluster_executor

        with cluster_executor(cluster) as (executor, threads):
            return Scan(self._core).run(folders, prune, executor, threads, progress)

    # Asking

    def verify(self, photo: PhotoSource, name: str, *, far: float | None = None, face: FaceChoice = None) -> Verdict:
        """Does the photo show this enrolled person?"""
        pipeline = self.pipeline
        threshold = pipeline.model.calibration.one_to_one(far)
        with self._core.reading(pipeline.model) as db:
            person, query = matching.person_query(db, name)
            enrolled = Subject(people.name_of(db, person), query)
        return judge(Subject.of(photo_label(photo), pipeline.see(photo, face)), enrolled, threshold)

    def identify(self, photo: PhotoSource) -> Identified:
        """Every face in the photo, named where it is an enrolled person's."""
        (identified,) = self.identify_each([photo])
        if identified.reason:
            raise PhotoError(identified.photo, identified.reason)
        return identified

    def identify_each(self, photos: Sequence[PhotoSource], progress: Progress = no_progress) -> Iterator[Identified]:
        """The same for many photos in parallel. An unreadable one has a `reason` and no faces."""
        return matching.identify(self._core, photos, progress)

    def search(
        self,
        photo: PhotoSource | None = None,
        *,
        person: str | None = None,
        face: FaceChoice = None,
        limit: int | None = None,
    ) -> list[Match]:
        """The indexed photos that show the face in `photo`, or the enrolled `person`; best first."""
        if (photo is None) == (person is None):
            raise FaceVerifyError("give either a photo or a person to search for")
        pipeline, known = self.pipeline, None
        if photo is not None:
            query = pipeline.see_subject(photo, face).unit_embeddings[0]
        with self._core.reading(pipeline.model) as db:
            if person is not None:
                known, query = matching.person_query(db, person)
            threshold = matching.search_threshold(self._core, db, pipeline.model.calibration)
            matches = matching.search(self._core, db, query, threshold, known, limit)
        self._core.index.save()
        return matches

    def faces(self, face_ids: Iterable[int]) -> list[GalleryFace]:
        """Where these faces are."""
        with self._database.reading() as db:
            return [_located(db, face) for face in faces.by_id(db, face_ids).values()]

    def faces_of(self, name: str) -> list[GalleryFace]:
        """The faces that were enrolled or named as this person."""
        with self._database.reading() as db:
            return [_located(db, face) for face in faces.of_person(db, people.require(db, name))]

    def crop(self, face_id: int) -> bytes | None:
        """The aligned face as a JPEG, or None if it is no longer in the gallery."""
        with self._database.reading() as db:
            return faces.crop(db, face_id)

    # People

    def people(self, containing: str = "") -> list[Person]:
        if not self.path.exists():
            return []
        with self._database.reading() as db:
            return [Person(*row) for row in people.listing(db, containing)]

    def rename(self, name: str, new_name: str) -> None:
        with self._database.writing() as db:
            corrections.rename(db, name, new_name)

    def merge(self, name: str, into: str) -> None:
        with self._database.writing() as db:
            corrections.merge(db, name, into)

    def reject(self, face_id: int, person: str | None = None) -> None:
        """The face is not `person`; by default, not the person or group it is in. An enrolled face is removed."""
        with self._database.writing() as db:
            corrections.reject(db, face_id, person)

    def forget(self, name: str) -> int:
        """Erase the name and every face that is or looks like theirs. Gives the number of faces erased."""
        return corrections.forget(self._core, name)

    # Groups

    def groups(self, refresh: bool = True) -> list[Group]:
        """Unnamed faces that seem to be one person, largest group first. `refresh` takes in new faces."""
        return grouping.current_groups(self._core, refresh)

    def name_group(self, group: int, name: str) -> int:
        """Give a group's faces to a new or an enrolled person. Gives the number of faces named."""
        with self._database.writing() as db:
            return grouping.name_group(db, group, name)

    def name_faces(self, face_ids: Iterable[int], name: str) -> int:
        """Give these faces to a new or an enrolled person, whatever was said of them before."""
        with self._database.writing() as db:
            return grouping.name_faces(db, face_ids, name)

    def split_group(self, group: int, face_ids: Iterable[int]) -> None:
        """These faces are someone else than the rest of their group."""
        with self._database.writing() as db:
            grouping.split_group(db, group, list(face_ids))

    # Upkeep

    def info(self) -> Info:
        with self._database.reading() as db:
            model = database.meta(db, "model_name"), database.meta(db, "model")
            return Info(photos.count(db), faces.count(db), people.count(db), *model, database.FORMAT)

    def migrate(self, model: StrPath | None = None, progress: Progress = no_progress) -> int:
        """Embed every face again with another model, the shipped one by default. Gives the number of faces."""
        migrated = self._core.migrate(load_model(model), progress)
        self._core.asked_for = Pipeline(None, self._core.asked_for.detector_file)
        return migrated

    def export_to(self, path: StrPath) -> None:
        from faceverify.gallery.archive import export_gallery

        export_gallery(self._core, path)

    def import_from(self, path: StrPath) -> None:
        from faceverify.gallery.archive import import_gallery

        import_gallery(self._core, path)

    def write_xmp(self) -> list[Sidecar]:
        """Write named faces to sidecar files beside the indexed photos."""
        from faceverify.gallery.xmp import write_sidecars

        return write_sidecars(self._core)


def _located(db: database.Db, face: faces.StoredFace) -> GalleryFace:
    paths = [face.enrolled_from] if face.enrolled_from is not None else photos.paths_of(db, face.hash)
    return GalleryFace(face.id, paths[0] if paths else None, face.box, face.enrolled_from is not None)
