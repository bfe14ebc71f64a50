"""The public `Gallery` class. Each method documents a call, and hands it to `people/`, `photos/` or `exchange/`.

The examples start from an open `gallery` in which Ada is enrolled and the folder Photos is indexed.
"""

import copy
import logging
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Literal, Self, overload

from faceverify.faces.blurring import Blurred
from faceverify.faces.capture import listed, probe
from faceverify.faces.choice import FaceChoice, Wanted
from faceverify.faces.pipeline import Pipeline, Source, shared_pipeline
from faceverify.gallery.bound_store import BoundStore
from faceverify.gallery.lookup import PersonKey, described, gallery_info, list_people, located
from faceverify.gallery.matching.rules import naming_rate
from faceverify.gallery.names import clean_metadata
from faceverify.gallery.people import accuracy, blurring, corrections, enrolment, erasures, identify, retention, undoing
from faceverify.gallery.people.audit_trail import AuditTrail
from faceverify.gallery.people.recording import Recorder, read_trail
from faceverify.gallery.photos import folders, grouping, narrowing, search
from faceverify.gallery.photos.faces import faces_in, guess_faces, list_faces
from faceverify.gallery.photos.search import Date
from faceverify.gallery.results import (
    AuditRecord,
    Candidate,
    Enrolment,
    Erasure,
    Folder,
    Forgetting,
    GalleryFace,
    Group,
    Identified,
    Indexing,
    Info,
    Matches,
    Person,
    Picture,
    Sidecar,
    Step,
)
from faceverify.gallery.shown import Plans, Shown, listed_results, require_unchanged
from faceverify.gallery.store import Address, Transaction, location_of
from faceverify.media.folders import labelled_media
from faceverify.media.sources import PhotoSource
from faceverify.system.files import StrPath
from faceverify.system.workers import Progress, no_progress
from faceverify.verification.verdicts import Verdict
from faceverify.verification.visits import Event

if TYPE_CHECKING:
    from faceverify.gallery.people.watching import Watcher


def default_gallery() -> StrPath:
    import platformdirs

    return os.environ.get("FACEVERIFY_GALLERY") or platformdirs.user_data_path("faceverify") / "gallery.db"


class Gallery:
    """Enrolled people and indexed photos, in one file that is created when something is first added.

    One object may be used from several threads, and one file from several processes. Wherever a method takes a
    person's `name`, their exact `id` may be given instead, or as well. `progress` is called with the work done and the
    work in all. `shown` is the `Person`, `GalleryFace` or `Group` results on which a change was decided. If they no
    longer hold, the change is refused with the code `stale`.

    Args:
        path: The file, or a `postgresql://` address; if None, `FACEVERIFY_GALLERY` or a file in your data folder.
        model, detector, smallest_face, workers: As for `Pipeline`. A gallery remembers its own model.
        pipeline: One that you made, in place of those settings.
        on_migration: Called like `progress` while the gallery moves to a new release's model.
        missing_ok: Read a file that does not exist as an empty gallery, instead of raising `GalleryError`.

    >>> with Gallery("new.db") as other:
    ...     other.enroll("Ada", "ada1.jpg")[0].enrolled
    True
    """

    def __init__(
        self,
        path: StrPath | Address | None = None,
        *,
        model: StrPath | None = None,
        detector: StrPath | None = None,
        smallest_face: int | None = None,
        workers: int | None = None,
        pipeline: Pipeline | None = None,
        on_migration: Progress | None = None,
        missing_ok: bool = False,
    ) -> None:
        self.path = location_of(path or default_gallery())
        pipeline = pipeline or shared_pipeline(model, detector, smallest_face, workers)
        self._bound = BoundStore(self.path, pipeline, on_migration, missing_ok)
        self._store = self._bound.store
        self._recorder = Recorder(self._store)
        self.tidy()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the file. A later call opens it again.

        >>> gallery.close()
        """
        self._store.close()

    @property
    def pipeline(self) -> Pipeline:
        """The detector and the model that this gallery works with.

        >>> gallery.pipeline.model.name
        'vgg16-face'
        """
        return self._bound.pipeline

    def ready(self) -> Pipeline:
        """Check now that the gallery and its model can be used, and do any migration that is due. Gives the pipeline.

        >>> gallery.ready() is gallery.pipeline
        True
        """
        (pipeline := self._bound.ready()).load()
        return pipeline

    # Adding

    def enroll(
        self,
        name: str | None,
        photos: Source | Iterable[Source],
        *,
        id: str | None = None,
        metadata: Any = None,
        face: FaceChoice = None,
        force: bool = False,
        allow_unlike: bool = False,
        allow_duplicate: bool = False,
        replace: bool = False,
        liveness: bool = False,
        progress: Progress = no_progress,
    ) -> list[Enrolment]:
        """Add photos or short clips of one person, who is new or already enrolled.

        Args:
            id: Your own exact ID for them. People with IDs may share a name.
            metadata: Anything that JSON can hold. It replaces what they had.
            face: As for `faceverify.verify`.
            allow_unlike: Accept a face unlike their others, or a covered or turned first one.
            allow_duplicate: Accept a face that matches someone else.
            force: Both of those.
            replace: If any photo is accepted, remove the person's other enrolled faces.
            liveness: The photos are from a camera. A face that is not live is refused, even if forced.

        Returns:
            A result for each photo; check `enrolled`.

        >>> [result.enrolled for result in gallery.enroll("Bob", ["Photos/b0.png", "door.jpg"], id="u7")]
        [True, False]
        """
        sources = [probe(photo, liveness) for photo in listed(photos)]
        allowed = force or allow_unlike, force or allow_duplicate
        options = enrolment.Options(face, *allowed, clean_metadata(metadata), replace)
        return enrolment.enroll(self._bound, self._recorder, PersonKey(name, id), sources, options, progress)

    def enroll_folders(
        self,
        folder: StrPath,
        *,
        face: FaceChoice = None,
        force: bool = False,
        allow_unlike: bool = False,
        allow_duplicate: bool = False,
        liveness: bool = False,
        progress: Progress = no_progress,
        on_result: Callable[[Enrolment], object] = lambda result: None,
    ) -> list[Enrolment]:
        """Add everyone in a folder that has one subfolder a person. Options and results are as for `enroll`.

        `on_result` is called with each result once it is stored, for a caller who may stop the work.

        >>> sum(result.enrolled for result in gallery.enroll_folders("People")) > 100
        True
        """
        options = enrolment.Options(face, force or allow_unlike, force or allow_duplicate)
        labelled = [(name, probe(file.path, liveness)) for name, file in labelled_media(folder)]
        return enrolment.enroll_many(self._bound, self._recorder, labelled, options, progress, on_result)

    def unenroll(self, results: Iterable[Enrolment]) -> int:
        """Take back an enrolment, even if it is not the latest change, and give the number of faces that it stored.

        The photos and the metadata that it replaced return. Someone who is left with nothing but a name goes too.
        To erase all trace of a person, use `forget`.

        >>> gallery.unenroll(gallery.enroll("Bob", "Photos/b0.png")), len(gallery.people())
        (1, 1)
        """
        with self._changing() as tx:
            return undoing.unenroll(tx, self._recorder, results)

    def index(
        self,
        *folders: StrPath,
        prune: bool = False,
        again: bool = False,
        restore: StrPath | Iterable[StrPath] = (),
        exclude: str | Iterable[str] = (),
        include: str | Iterable[str] = (),
        cluster: str | None = None,
        progress: Progress = no_progress,
    ) -> Indexing:
        """Bring the gallery up to date with folders of photos and videos; with none, all that were indexed before.

        Args:
            prune: Also drop the photos of a folder that is missing or empty.
            again: Look afresh at unchanged photos. Forgotten faces stay forgotten.
            restore: One or more indexed photos in which to find the faces that `forget` erased. Only a tag names them.
            exclude: Patterns such as "Screenshots" or "2019/*.png". These folders leave them out, now and later.
            include: Patterns that were excluded, and no longer are.
            cluster: The address of a Dask scheduler to spread the work over.

        >>> gallery.index().unchanged
        15
        """
        from faceverify.gallery.photos import indexing

        options = indexing.Options(prune, again, restore, exclude, include, cluster)
        return indexing.index(self._bound, folders, options, progress)

    # Asking

    def verify(
        self,
        photo: Source,
        name: str | None = None,
        *,
        id: str | None = None,
        far: float | None = None,
        face: FaceChoice = None,
        liveness: bool = False,
    ) -> Verdict:
        """Say whether a photo shows an enrolled person. The options are as for `faceverify.verify`.

        >>> gallery.verify("door.jpg", "Ada").decision
        'same'
        """
        return identify.verify(self._bound, self._recorder, probe(photo, liveness), PersonKey(name, id), far, face)

    def identify(
        self, photo: Source, *, far: float | None = None, top: int = 0, face: Wanted = "all", liveness: bool = False
    ) -> Identified:
        """Name every enrolled person in a photo or video, or only the one that `face` chooses.

        `far` is the rate at which a stranger is given a name, 0.01 if None.
        With `top`, each face also gets that many ranked `candidates`, passing or not.
        With `liveness`, a face that is not live gets no name.

        >>> sorted(str(face.person) for face in gallery.identify("party.jpg").faces)
        ['Ada', 'None', 'None']
        """
        return identify.require_readable(*self.identify_each([photo], far=far, top=top, face=face, liveness=liveness))

    def identify_each(
        self,
        photos: Sequence[Source],
        progress: Progress = no_progress,
        *,
        far: float | None = None,
        top: int = 0,
        face: Wanted = "all",
        liveness: bool = False,
    ) -> Iterator[Identified]:
        """`identify` for many photos in parallel, in order. An unreadable one has a `reason` and no faces.

        >>> [len(result.faces) for result in gallery.identify_each(["door.jpg", "missing.jpg"])]
        [1, 0]
        """
        probes = [probe(photo, liveness) for photo in photos]
        return identify.recorded(
            self._recorder, identify.identify(self._bound, probes, face, naming_rate(far), top, progress)
        )

    def watch(
        self,
        source: int | StrPath,
        *,
        far: float | None = None,
        liveness: bool = False,
        notify: Callable[[str], object] | None = None,
    ) -> Generator[Event, None, None]:
        """Give an `Event` when someone arrives before a camera, and one when they leave. No picture is stored.

        Args:
            source: A camera's number, an RTSP or HTTP address, or a video file. Only a recording ends by itself.
            far: The share of strangers' visits that get a name, however long they last; 1 in 100 if None.
            liveness: A face that is not live gets no name.
            notify: Called with a sentence, on another thread, when a camera or a stream starts, is lost or is back.

        >>> next(gallery.watch("door.mp4", liveness=True)).person
        'Ada'
        """
        from faceverify.gallery.people.watching import watch  # Few commands need FFmpeg.

        return watch(self.watcher(far=far, liveness=liveness), source, notify or logging.getLogger(__name__).info)

    def watcher(self, *, far: float | None = None, liveness: bool = False) -> "Watcher":
        """`watch` for frames that you supply. Its `update(seconds, frame)` gives the events that each one brings.

        >>> watcher = gallery.watcher()
        >>> [event.person for tenths in range(3) for event in watcher.update(tenths / 10, "webcam.jpg")]
        ['Ada']
        >>> [face.answer.person for face in watcher.in_view()]
        ['Ada']
        """
        from faceverify.gallery.people.watching import Watcher

        return Watcher(self._bound, self._recorder, far, liveness)

    def search(
        self,
        photo: Source | None = None,
        *,
        person: str | Sequence[str] | None = None,
        id: str | Sequence[str] | None = None,
        any: bool = False,
        after: Date | None = None,
        before: Date | None = None,
        maybe: bool = False,
        face: FaceChoice = None,
        limit: int | None = None,
        alone: bool = False,
        without: str | Sequence[str] | None = None,
        without_id: str | Sequence[str] | None = None,
        confirmed: bool = False,
        sort: narrowing.Order = "similarity",
        copy_to: StrPath | None = None,
        by: Literal["year"] | None = None,
        jpeg: bool = False,
    ) -> Matches:
        """Find the indexed photos and videos that show the face in `photo`, or enrolled people.

        Args:
            person, id: One or several. A photo must show them all, or with `any` at least one.
            after, before: Keep those taken from the start of `after` until the start of `before`. Each is a date,
                or text such as "2019", "2019-07" or "2019-07-04". Photos with no date are then left out, and counted.
            maybe: Add near matches, after the others.
            alone: Keep the pictures that show no other face, and list nobody else.
            without, without_id: Leave out the pictures in which any of these people is `present`.
            confirmed: Keep the faces that have the name, and no guesses.
            sort: "date" puts the oldest first, and the undated last.
            limit: Keep only the first so many.
            copy_to: A folder to copy each picture to, with its sidecar. Nothing in it is overwritten.
            by: "year" copies into subfolders such as 2019 and undated.
            jpeg: Convert the copies of photos that are not JPEG.

        Returns:
            A list of one match a picture, best first. Its `undated` counts those left out for having no date.

        >>> len(gallery.search(person="Ada"))
        5
        """
        filters = narrowing.Filters((search.moment(after), search.moment(before)), alone, confirmed, sort, limit)
        people, absent = PersonKey.each(person, id), PersonKey.each(without, without_id)
        copies = search.Copies(copy_to, by, jpeg)
        return search.search(self._bound, search.Request(photo, face, people, any, maybe, absent, filters, copies))

    def blur(
        self,
        photos: PhotoSource | Iterable[PhotoSource],
        out: StrPath,
        *,
        except_: str | Sequence[str] | None = None,
        only: str | Sequence[str] | None = None,
        except_id: str | Sequence[str] | None = None,
        only_id: str | Sequence[str] | None = None,
        progress: Progress = no_progress,
    ) -> list[Blurred]:
        """Like `faceverify.blur`, with people picked by name or by ID. With nobody picked, everyone is hidden.

        Args:
            except_, except_id: One or several. A face stays visible if it is surely one of theirs.
            only, only_id: One or several. A face stays visible if it is surely none of theirs.

        >>> [(copy.hidden, copy.kept) for copy in gallery.blur("party.jpg", "Shared", except_="Ada")]
        [(2, 1)]
        """
        people = PersonKey.each(except_, except_id), PersonKey.each(only, only_id)
        return blurring.blur(self._bound, photos, out, *people, progress)

    # Looking things up

    def people(self, containing: str = "", *, offset: int = 0, limit: int | None = None) -> list[Person]:
        """Everyone by name, or those whose name contains some text or whose ID is that text.

        >>> [(person.person, person.photos) for person in gallery.people()]
        [('Ada', 2)]
        """
        return list_people(self._store, containing, offset, limit)

    def person(self, name: str | None = None, *, id: str | None = None) -> Person:
        """One person, or `UnknownPersonError`.

        >>> gallery.person("ada").person
        'Ada'
        """
        with self._store.reading() as tx:
            return described(tx, [PersonKey(name, id).require(tx)])[0]

    def faces_of(
        self, name: str | None = None, *, id: str | None = None, offset: int = 0, limit: int | None = None
    ) -> list[GalleryFace]:
        """The faces that were enrolled or named as this person, oldest first.

        >>> [face.enrolled for face in gallery.faces_of("Ada")]
        [True, True]
        """
        with self._store.reading() as tx:
            return located(tx, tx.faces.of_person(PersonKey(name, id).require(tx).row, offset, limit))

    def faces(
        self,
        face_ids: Iterable[int] | None = None,
        *,
        photo: StrPath | None = None,
        unnamed: bool = False,
        offset: int = 0,
        limit: int | None = None,
    ) -> list[GalleryFace]:
        """Where these faces are, and whose. Those that are no longer in the gallery are left out.

        Given no numbers, it lists every face, or those of one indexed `photo`, each with its name or else its `guess`.
        `unnamed` keeps those with no name.

        >>> [face.person for face in gallery.faces([1, 999])], len(gallery.faces(photo="Photos/b0.png", unnamed=True))
        (['Ada'], 1)
        """
        return list_faces(self._bound, face_ids, photo, unnamed, offset, limit)

    def faces_in(self, path: StrPath) -> list[GalleryFace]:
        """The faces in an indexed photo or video, each with its name or else its `guess`.

        >>> len(gallery.faces_in("Photos/b0.png"))
        1
        """
        return faces_in(self._bound, path)

    def guesses(self, face_ids: Iterable[int]) -> dict[int, Candidate]:
        """By face, whom searches and `identify` take it for. Faces that have a name, or match nobody, are left out.

        >>> {guess.person for guess in gallery.guesses(face.face for face in gallery.faces()).values()}
        {'Ada'}
        """
        return guess_faces(self._bound, list(face_ids))

    def pictures(self, *, after: Date | None = None, before: Date | None = None) -> list[Picture]:
        """Each indexed picture once, the newest first and the undated last. Dates are as for `search`.

        >>> len(gallery.pictures()), gallery.pictures(after="2019")
        (15, [])
        """
        from faceverify.gallery.photos.browsing import list_pictures

        with self._store.reading() as tx:
            return list_pictures(tx, search.moment(after), search.moment(before))

    def thumbnail(self, photo: StrPath) -> bytes:
        """An indexed photo, or a video's first frame, as a small JPEG.

        The gallery keeps it until the photo goes, or someone in it is forgotten.

        >>> gallery.thumbnail("Photos/b0.png")[6:10]
        b'JFIF'
        """
        from faceverify.gallery.photos.browsing import thumbnail

        return thumbnail(self._store, photo)

    def crop(self, face_id: int) -> bytes | None:
        """The aligned face as a JPEG, or None if it is no longer in the gallery.

        >>> gallery.crop(1)[6:10]
        b'JFIF'
        """
        with self._store.reading() as tx:
            return next((tx.faces.crop(face) for face in tx.faces.by_id([face_id])), None)

    def disputed(self) -> list[GalleryFace]:
        """The faces whose tag disagrees with that person's other faces. Reject them, or confirm them by naming.

        >>> gallery.disputed()
        []
        """
        with self._store.reading() as tx:
            return located(tx, tx.faces.disputed())

    def folders(self) -> list[Folder]:
        """The indexed folders.

        >>> [folder.photos for folder in gallery.folders()]
        [15]
        """
        with self._store.reading() as tx:
            return folders.list_folders(tx)

    def info(self) -> Info:
        """Count what the gallery holds.

        >>> gallery.info().photos, gallery.info().people
        (15, 1)
        """
        with self._store.reading() as tx:
            return gallery_info(tx)

    def accuracy(self) -> accuracy.Accuracy:
        """Try a sample of the named faces against their own people and against everyone else. Nothing is changed.

        >>> measured = gallery.accuracy()
        >>> measured.compared, measured.verified, measured.misnamed
        (2, 2, 0)
        """
        return grouping.answered(self._bound, self._bound.ready(), accuracy.measure)

    # Reviewing. Each change is a step that `undo` can take back.

    @contextmanager
    def _changing(self, shown: Shown = ()) -> Iterator[Transaction]:
        with self._bound.writing(self._bound.ready()) as tx:
            require_unchanged(tx, shown)
            yield tx
            self._recorder.step(tx)

    @contextmanager
    def _editing(self, shown: Shown = (), long: bool = False) -> Iterator[Transaction]:
        """For a change that compares no faces, and so needs no model."""
        with self._store.writing(long) as tx:
            require_unchanged(tx, shown)
            yield tx
            self._recorder.step(tx)

    def groups(
        self,
        refresh: bool = True,
        *,
        ignored: bool = False,
        offset: int = 0,
        limit: int | None = None,
        suggest: bool = True,
    ) -> list[Group]:
        """Unnamed faces that seem to be one person, largest group first. A group keeps its number as it grows.

        `refresh` first takes in new faces. `ignored` lists the hidden groups instead. Without `suggest`, no
        group has a `suggestion` or `listed` names, and a long list is much quicker.

        >>> sorted(group.suggestion is not None for group in gallery.groups())
        [False, False, True]
        """
        return grouping.current_groups(self._bound, refresh, ignored, offset, limit, suggest)

    def name_group(
        self, group: int, name: str | None = None, *, id: str | None = None, force: bool = False, shown: Shown = ()
    ) -> int:
        """`name_faces` for all the faces of a group.

        >>> gallery.name_group(next(group.group for group in gallery.groups() if not group.suggestion), "Bob")
        5
        """
        with self._changing(shown := listed_results(shown)) as tx:
            members = grouping.members_of(tx, group, shown)
            return corrections.name_faces(tx, self.pipeline.model.calibration, members, PersonKey(name, id), force)

    def name_faces(
        self,
        face_ids: Iterable[int],
        name: str | None = None,
        *,
        id: str | None = None,
        force: bool = False,
        shown: Shown = (),
    ) -> int:
        """Give faces to a new or an enrolled person, from whoever had them. Gives the number of faces named.

        Unless forced, faces that you rejected for this person are left out, and the call is refused if the rest are
        unlike the person's others or match someone else.

        >>> gallery.name_faces([match.face for match in gallery.search("Photos/b0.png")], "Bob")
        5
        """
        with self._changing(shown) as tx:
            return corrections.name_faces(tx, self.pipeline.model.calibration, face_ids, PersonKey(name, id), force)

    def reject(
        self, face_id: int | Iterable[int], person: str | None = None, *, id: str | None = None, shown: Shown = ()
    ) -> None:
        """Say that one or more faces are not `person`; by default, not the person or group that each is in.

        >>> gallery.reject(gallery.search(person="Ada")[0].face, "Ada")
        >>> len(gallery.search(person="Ada"))
        4
        """
        with self._changing(shown) as tx:
            corrections.reject(tx, face_id, PersonKey.optional(person, id))

    def remove_faces(
        self, face_ids: int | Iterable[int], name: str | None = None, *, id: str | None = None, shown: Shown = ()
    ) -> int:
        """Take faces from their people, without saying that they are someone else's. Gives their number.

        If a person is given, the faces must all be theirs. An enrolled face is deleted once it is too late to undo.

        >>> gallery.remove_faces([1], "Ada"), gallery.person("Ada").photos
        (1, 1)
        """
        with self._changing(shown) as tx:
            return corrections.remove_faces(tx, face_ids, PersonKey.optional(name, id))

    def split_group(self, group: int, face_ids: Iterable[int], *, shown: Shown = ()) -> int | None:
        """Say that these faces are someone else than the rest. Gives their new group, if there are two or more.

        >>> first = gallery.groups()[0]
        >>> gallery.split_group(first.group, first.faces[:2]) in [group.group for group in gallery.groups()]
        True
        """
        with self._editing(shown) as tx:
            return grouping.split_group(tx, group, face_ids)

    def ignore_groups(self, groups: int | Iterable[int], *, shown: Shown = ()) -> int:
        """Hide strangers from review. Gives the number of faces.

        >>> gallery.ignore_groups(gallery.groups()[0].group), len(gallery.groups()), len(gallery.groups(ignored=True))
        (5, 2, 1)
        """
        with self._editing(shown := listed_results(shown)) as tx:
            return grouping.set_ignored(tx, groups, True, shown)

    def restore_groups(self, groups: int | Iterable[int]) -> int:
        """Show ignored groups again. Gives the number of faces.

        >>> gallery.ignore_groups(number := gallery.groups()[0].group), gallery.restore_groups(number)
        (5, 5)
        """
        with self._editing() as tx:
            return grouping.set_ignored(tx, groups, False)

    def rename(self, name: str | None, new_name: str, *, id: str | None = None, shown: Shown = ()) -> None:
        """Change a person's name.

        >>> gallery.rename("Ada", "Ada Lovelace")
        """
        with self._editing(shown) as tx:
            corrections.rename(tx, PersonKey(name, id), new_name)

    def update(
        self,
        name: str | None = None,
        *,
        id: str | None = None,
        new_id: str | None = None,
        metadata: Any = None,
        shown: Shown = (),
    ) -> Person:
        """Change a person's ID or metadata, and give them as they are now. An empty `new_id` takes their ID away.

        >>> gallery.update("Ada", new_id="u1", metadata={"team": "engines"}).metadata
        {'team': 'engines'}
        """
        with self._editing(shown) as tx:
            return described(tx, [corrections.update(tx, PersonKey(name, id), new_id, metadata)])[0]

    def merge(
        self,
        name: str | None,
        into: str | None,
        *,
        id: str | None = None,
        into_id: str | None = None,
        force: bool = False,
        shown: Shown = (),
    ) -> None:
        """Give all of one person's faces to another. Unless forced, it is refused if the two do not look alike.

        >>> _ = gallery.enroll("A. L.", "door.jpg", allow_duplicate=True)
        >>> gallery.merge("A. L.", "Ada")
        >>> gallery.person("Ada").photos
        3
        """
        with self._changing(shown) as tx:
            corrections.merge(tx, self.pipeline.model.calibration, PersonKey(name, id), PersonKey(into, into_id), force)

    def last_step(self) -> Step | None:
        """What `undo` would take back.

        >>> gallery.rename("Ada", "Eve")
        >>> gallery.last_step().action
        'rename'
        """
        with self._store.reading() as tx:
            return undoing.last_step(tx)

    def steps(self, limit: int | None = None) -> list[Step]:
        """The changes that can still be undone, the latest first.

        >>> gallery.rename("Ada", "Eve")
        >>> [step.action for step in gallery.steps()]
        ['rename', 'enroll']
        """
        with self._store.reading() as tx:
            return undoing.steps(tx, limit)

    def undo(self, step: int | None = None) -> Step:
        """Take back the latest change, and give what it was. With a `step`'s number, refuse if that is not the latest.

        >>> gallery.rename("Ada", "Eve")
        >>> gallery.undo().action, gallery.people()[0].person
        ('rename', 'Ada')
        """
        with self._changing() as tx:
            return undoing.undo(tx, self._recorder, step)

    # Erasing

    @overload
    def forget(self, name: str | None = None, *, id: str | None = None, dry_run: Literal[True]) -> Forgetting: ...

    @overload
    def forget(
        self, name: str | None = None, *, id: str | None = None, shown: Forgetting | str | None = None
    ) -> int: ...

    def forget(
        self,
        name: str | None = None,
        *,
        id: str | None = None,
        dry_run: bool = False,
        shown: Forgetting | str | None = None,
    ) -> Forgetting | int:
        """Erase for good a person's name, the faces named as theirs, and those that a search for them lists.

        Raises `FaceVerifyError`, after erasing the rest, if the name is left in a sidecar that could not be changed.

        Args:
            dry_run: Erase nothing, and give what would go.
            shown: An earlier dry run. No face is erased that it did not list, and the call is refused as `stale` if
                the name is now someone else's or they have been given more faces. Its `token` alone also serves, and
                then any change in the faces is refused.

        Returns:
            The number of faces erased.

        >>> len(gallery.forget("Ada", dry_run=True).faces), gallery.forget("Ada"), gallery.people()
        (7, 7, [])
        """
        from faceverify.gallery.people import forgetting

        key = PersonKey(name, id)
        if dry_run:
            return forgetting.plan(self._bound, key)
        return forgetting.forget(self._bound, self._recorder, key, shown)

    def expire(self, unused_for: int, *, dry_run: bool = False, shown: Plans | None = None) -> list[Forgetting]:
        """`forget` everyone whose enrolment and last match were more than `unused_for` whole days ago.

        Anyone who is named in an indexed photo stays. Gives what was erased, or with `dry_run` what would be.

        Args:
            shown: Results of a dry run, or their tokens. Nobody else is erased, and nor is anyone who has been
                matched or changed since.

        >>> gallery.expire(365, shown=gallery.expire(365, dry_run=True)), len(gallery.people())
        ([], 1)
        """
        from faceverify.gallery.people import forgetting

        return forgetting.expire(self._bound, self._recorder, unused_for, dry_run, shown)

    def erasures(self, out: StrPath | None = None, *, offset: int = 0, limit: int | None = None) -> list[Erasure]:
        """The random identifiers of those who were forgotten. With `out`, they are also added to that file.

        >>> gallery.forget("Ada"), len(gallery.erasures("erased.jsonl"))
        (7, 1)
        """
        return erasures.list_erasures(self._store, out, offset, limit)

    def apply_erasures(
        self, listed: StrPath | Iterable[Erasure | str], *, dry_run: bool = False, shown: Plans | None = None
    ) -> list[Forgetting]:
        """`forget` again those whom a backup brought back. `listed` is what `erasures` gave, its file, or the uids.

        The rest are remembered, so that no later import brings them. The options and the result are as for `expire`.

        >>> gallery.export_to("backup.zip")
        >>> _ = gallery.forget("Ada")
        >>> with Gallery("restored.db") as restored:
        ...     restored.import_from("backup.zip")
        ...     [erased.person for erased in restored.apply_erasures(gallery.erasures())]
        ['Ada']
        """
        from faceverify.gallery.people import forgetting

        return forgetting.apply_erasures(self._bound, self._recorder, listed, dry_run, shown)

    def remove_folder(self, folder: StrPath) -> int:
        """Drop an indexed folder, and give its number of photos. Names return if the photos are indexed again.

        Its faces are no longer listed. They leave the file once it is too late to undo, except those of a photo in
        which a face was named or corrected.

        >>> gallery.remove_folder("Photos")
        15
        """
        with self._editing(long=True) as tx:
            return folders.remove_folder(tx, folder)

    # The audit trail

    def audited(self, trail: AuditTrail, key: str | None = None) -> Self:
        """This same gallery, with its decisions and changes recorded. `key` says who asks for them.

        >>> with AuditTrail() as trail:
        ...     gallery.audited(trail, key="front desk").rename("Ada", "Eve")
        >>> [(record.action, record.key) for record in gallery.audit()]
        [('rename', 'front desk')]
        """
        audited = copy.copy(self)
        audited._recorder = Recorder(self._store, trail, key)
        return audited

    def audit(
        self,
        name: str | None = None,
        *,
        id: str | None = None,
        after: Date | None = None,
        before: Date | None = None,
        offset: int = 0,
        limit: int | None = None,
    ) -> list[AuditRecord]:
        """The audit trail, oldest first: all of it, or one person's. Dates are as for `search`, and in UTC.

        >>> _ = gallery.forget("Ada")
        >>> [(record.action, record.person, record.decision) for record in gallery.audit()]
        [('forget', None, 'erased')]
        """
        self._recorder.flush()
        with self._store.reading() as tx:
            return read_trail(tx, PersonKey.optional(name, id), (after, before), offset, limit)

    # Looking after the file

    def tidy(self) -> None:
        """Drop the audit records whose time is up, and the steps that are 30 days old, with the faces that they kept.

        Opening a gallery does this. A program that keeps one open for days should call it now and then.

        >>> gallery.tidy()
        """
        retention.drop_overdue(self._store)

    def migrate(self, model: StrPath | None = None, progress: Progress = no_progress) -> int:
        """Embed every stored face with another model, keeping every name. Gives the number of faces.

        The target is `model`, or else the one that the gallery was opened with, or else its own. "vgg16-face" names
        the shipped one.

        >>> gallery.migrate("vgg16-face")
        17
        """
        return self._bound.migrate(model, progress)

    def export_to(self, path: StrPath) -> None:
        """Write the gallery to a ZIP file that a gallery with any model can import.

        >>> gallery.export_to("backup.zip")
        """
        from faceverify.gallery.exchange.exporting import export_gallery

        export_gallery(self._store, path)

    def import_from(self, path: StrPath, progress: Progress = no_progress) -> None:
        """Add an export, all or nothing. Where the two disagree, this gallery's labels are kept.

        >>> gallery.export_to("backup.zip")
        >>> with Gallery("copy.db") as copy:
        ...     copy.import_from("backup.zip")
        ...     copy.info() == gallery.info()
        True
        """
        from faceverify.gallery.exchange.importing import import_gallery

        import_gallery(self._bound, path, progress)
        grouping.prepare_groups(self._bound)

    def write_xmp(self, progress: Progress = no_progress, *, dry_run: bool = False) -> list[Sidecar]:
        """Write the faces that you named to sidecar files beside the indexed photos. Gives a result for each photo.

        With `dry_run` nothing is written, and each result's `changed` says whether it would be.

        >>> _ = gallery.name_faces([match.face for match in gallery.search(person="Ada")], "Ada")
        >>> [result.written for result in gallery.write_xmp()]
        [True, True, True, True, True]
        """
        from faceverify.gallery.exchange.sidecars import write_sidecars

        return write_sidecars(self._store, progress, dry_run)
