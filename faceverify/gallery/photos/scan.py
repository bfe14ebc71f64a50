"""`index`: read what the survey found changed, look at each distinct content once, and store it in short batches."""

import os
import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

from faceverify.errors import ModelError, PhotoError
from faceverify.faces.pipeline import Pipeline
from faceverify.faces.results import Box
from faceverify.gallery.bound_store import BoundStore
from faceverify.gallery.crops import new_faces
from faceverify.gallery.exchange.own_regions import record_earlier_sidecars
from faceverify.gallery.exchange.regions import faces_under
from faceverify.gallery.exchange.sidecar_erasure import NAME_LEFT, finish_erasures
from faceverify.gallery.photos.cuts import sightings_in
from faceverify.gallery.photos.distributed import Cluster
from faceverify.gallery.photos.inheritance import (
    Edit,
    Sighting,
    adopt_orphans,
    inherit_in_place,
    lost_names,
    signatures_in,
    store_faces,
)
from faceverify.gallery.photos.listed import Lists, settle_names
from faceverify.gallery.photos.pictures import join_picture
from faceverify.gallery.photos.survey import ChangedFile, Survey, gone_paths, survey
from faceverify.gallery.photos.tags import Tagged, apply_tags, can_change_tags
from faceverify.gallery.results import Indexing, LostName, Skipped
from faceverify.gallery.store import Content, IndexedPhoto, NewFace, Transaction
from faceverify.media import formats
from faceverify.media.folder_metadata import FolderMetadata
from faceverify.media.folders import MediaFile, holds_media
from faceverify.media.metadata import Metadata, read_metadata
from faceverify.media.sources import PhotoSource, content_hash, loaded, photo_label
from faceverify.reasons import Reason
from faceverify.system.files import StrPath
from faceverify.system.isolation import CrashError, Isolation
from faceverify.system.workers import Progress, forked_pool, ordered_map

_TASK_PHOTOS, _TASK_BYTES = 24, 2**20
_PROCESS_PHOTOS, _PROCESS_BYTES = 25, 4 * 2**20  # about as much work as starting a process that is not forked
_COMMIT_SECONDS = 1.0
_MANY_PATHS = 2000
_TAGS_AT_ONCE = 10_000
_TAGS_UNREADABLE = "its tags cannot be read: {}"

_Analysis = tuple[Content, list[NewFace]] | PhotoError


class _DecoderCrashError(PhotoError):
    def __init__(self, photo: str) -> None:
        super().__init__(
            photo, "reading it crashed the decoder; use another copy, or save it again with another program"
        )


@dataclass(frozen=True, slots=True)
class _Read:
    changed: ChangedFile
    hash: bytes
    metadata: Metadata
    sightings: dict[bytes, Sighting]


@dataclass
class _Task:
    """A worker's job: the contents to analyse, each with its tags' boxes as hints. It returns with `analyses`."""

    files: dict[bytes, tuple[PhotoSource, list[Box]]] = field(default_factory=dict)
    analyses: dict[bytes, _Analysis] = field(default_factory=dict)


class Scan:
    def __init__(
        self, bound: BoundStore, prune: bool, again: bool, exclude: Sequence[str] = (), include: Sequence[str] = ()
    ) -> None:
        self._patterns = exclude, include
        self._bound, self._prune, self._again = bound, prune, again
        self._pipeline = bound.ready()
        self._calibration = self._pipeline.model.calibration
        self._edits: list[Edit] = []
        self._counts: Counter[str] = Counter()
        self._skipped: list[Skipped] = []
        self._waiting: deque[list[_Read]] = deque()  # the paths of each task under way
        self._crashed: set[bytes] = set()  # the contents that crashed a decoder in an earlier run
        self._unreadable: dict[bytes, PhotoError] = {}
        self._tagged: list[tuple[IndexedPhoto, Tagged]] = []  # stored, with their tags still to be applied
        self._folder_metadata, self._lists = FolderMetadata(), Lists()
        self._contents_read: set[bytes] = set()

    def run(self, folders: Sequence[StrPath], progress: Progress, cluster: Cluster | None = None) -> Indexing:
        bound, pipeline = self._bound, self._pipeline
        plan = survey(bound.store, pipeline, folders, self._prune, self._again, *self._patterns)
        self._skipped, self._folder_metadata = plan.skipped, FolderMetadata(plan.picasa_files)
        if plan.changed:
            pipeline.load()
        with bound.transaction(pipeline, "create") as tx:
            for root in (root for root in plan.roots if Path(root).is_dir()):
                tx.folders.add(root)
            answered_for = _begin_in_folders(tx, plan)
            if any(self._patterns) or plan.exclusions_moved:
                tx.folders.set_exclusions(plan.exclusions)
            if plan.changed and not self._again:
                self._crashed = {digest for digest, release in tx.photos.crashed().items() if release == _release()}
        record_earlier_sidecars(bound.store)
        self._read_and_store(plan.changed, cluster, progress)
        removed, disputed, lost = self._finish(plan, answered_for)
        for path, cause in self._folder_metadata.unreadable.items():
            self._skipped.append(Skipped(path, _TAGS_UNREADABLE.format(cause), Reason.UNREADABLE))
        for sidecar, cause in finish_erasures(bound.store).items():
            self._skipped.append(Skipped(sidecar, NAME_LEFT.format(cause), Reason.UNWRITABLE))
        counts = self._counts
        return Indexing(
            added=counts["added"],
            changed=counts["changed"],
            removed=removed,
            unchanged=plan.unchanged + counts["unchanged"],
            faces=counts["faces"],
            skipped=tuple(sorted(self._skipped, key=lambda entry: entry.photo)),
            ignored=dict(plan.ignored.most_common()),
            tagged=counts["tagged"],
            disputed=disputed,
            lost=lost,
            inferred=counts["inferred"],
            unplaced=counts["unplaced"],
            left_out=tuple(sorted(plan.left_out)),
        )

    def _read_and_store(self, files: list[ChangedFile], cluster: Cluster | None, progress: Progress) -> None:
        workers = min(self._pipeline.workers, len(files))
        with forked_pool(0 if cluster else workers) as pool:
            if pool is None:
                worth_starting = max(len(files) // _PROCESS_PHOTOS, sum(file.size for file in files) // _PROCESS_BYTES)
                workers = min(workers, 1 + worth_starting)
            here = Isolation(workers, pool)
            there = Isolation(workers, cluster.executor, cluster.crash) if cluster else here
            at_once = cluster.threads if cluster else workers
            analyse = partial(_analysed_apart, self._pipeline, here, there)
            threads = 2 * at_once if cluster else at_once + 1  # so that a worker's next task is waiting for it
            finished, done = ordered_map(analyse, self._tasks(files, at_once, here), threads), 0
            while batch := _until_next_commit(finished):
                with self._bound.writing(self._pipeline) as tx:
                    for task in batch:
                        done += len(reads := self._waiting.popleft())
                        self._store(tx, task, reads)
                if len(self._tagged) >= _TAGS_AT_ONCE:
                    self._apply_tags()
                progress(done, len(files))
        if self._tagged:
            self._apply_tags()

    def _apply_tags(self) -> None:
        """Apply the waiting tags together, since each commit remakes the template of everyone whom it names."""
        with self._bound.writing(self._pipeline, long=len(self._tagged) > _MANY_PATHS) as tx:
            self._counts["tagged"] += apply_tags(tx, (tagged for _, tagged in self._tagged))
            tx.photos.restamp(photo for photo, _ in self._tagged)
        self._tagged.clear()

    def _tasks(self, files: list[ChangedFile], workers: int, here: Isolation) -> Iterator[_Task]:
        """Divide the files into tasks, which shrink toward the end so that the workers finish together.

        Files are read here rather than by the workers, so a cluster needs no shared drive.
        """
        reads, sources, size, under_way = [], [], 0, set[bytes]()
        for number, changed in enumerate(files, 1):
            try:
                source = loaded(changed.file.path)
                if (digest := content_hash(source)) in self._crashed:
                    raise _DecoderCrashError(changed.file.path)
                metadata = self._folder_metadata.added_to(_metadata(changed.file, source, here), changed.file)
                reads.append(_Read(changed, digest, metadata, self._sightings(changed.file, digest, here)))
                sources.append(source)
                size += changed.size
            except PhotoError as error:
                self._skipped.append(Skipped(changed.file.path, error.reason, error.code))
            if len(reads) >= min(_TASK_PHOTOS, (len(files) - number) // (2 * workers)) or size >= _TASK_BYTES:
                task = _Task()
                with self._bound.store.reading() as tx:
                    for read, source in zip(reads, sources, strict=True):
                        if read.hash not in under_way and self._needs_a_look(tx, read):
                            under_way.add(read.hash)
                            task.files[read.hash] = (
                                source,
                                [read.metadata.upright(tag.area_xyxy) for tag in read.metadata.regions],
                            )
                self._waiting.append(reads)
                yield task
                reads, sources, size = [], [], 0

    def _sightings(self, file: MediaFile, digest: bytes, here: Isolation) -> dict[bytes, Sighting]:
        """Where the labelled faces of a changed video are now. It decodes every frame, so it runs before any lock."""
        if file.kind != "video":
            return {}
        with self._bound.store.reading() as tx:
            before = tx.photos.at(file.path)
            old = tx.photos.content(before.hash) if before and before.hash != digest else None
            signatures = signatures_in(tx, old.hash) if old else []
        if old and signatures:
            with suppress(CrashError, PhotoError):  # The analysis reports those.
                return here.call(sightings_in, self._pipeline, file.path, signatures, (old.width, old.height))
        return {}

    def _needs_a_look(self, tx: Transaction, read: _Read) -> bool:
        content, pipeline = tx.photos.content(read.hash), self._pipeline
        if self._again or content is None or content.detector != pipeline.detector.fingerprint:
            return True
        tags = read.metadata.regions
        missed = tags and len(faces_under(tags, tx.faces.indexed_in(read.hash), read.metadata, content)) < len(tags)
        return bool(missed) or (content.smallest_face or 0) > pipeline.smallest_face

    def _store(self, tx: Transaction, task: _Task, reads: list[_Read]) -> None:
        newly_found, people = {}, dict[str, int | None]()
        for digest, analysis in task.analyses.items():
            if isinstance(analysis, PhotoError):
                self._unreadable[digest] = analysis
                tx.photos.set_crashed(digest, _release() if isinstance(analysis, _DecoderCrashError) else None)
            else:
                if self._again:
                    tx.photos.set_crashed(digest, None)
                newly_found[digest] = store_faces(tx, *analysis, self._calibration.same_shot)
        for read in reads:
            file, content = read.changed.file, tx.photos.content(read.hash)
            # An unreadable file may be half written, so what the gallery has of its path is kept for the next run.
            if error := self._unreadable.get(read.hash):
                self._skipped.append(Skipped(file.path, error.reason, error.code))
            elif content is None:
                self._skipped.append(
                    Skipped(file.path, "another program changed the gallery meanwhile; index again", Reason.BUSY)
                )
            else:
                self._store_path(tx, read, content, newly_found.get(read.hash, 0))
                join_picture(tx, file, read.hash, read.metadata, self._calibration)
                if read.metadata.people is not None:
                    self._lists.store(tx, read.hash, read.metadata.people, people)
                self._contents_read.add(read.hash)

    def _store_path(self, tx: Transaction, read: _Read, content: Content, newly_found: int) -> None:
        file, before = read.changed.file, tx.photos.at(read.changed.file.path)
        outcome = "added" if before is None else "unchanged" if before.hash == read.hash else "changed"
        problem = read.metadata.sidecar_problem
        unread = problem or not self._folder_metadata.unreadable.keys().isdisjoint((file.takeout, file.picasa))
        stamp = "" if unread else read.changed.stamp  # With no stamp, it is read again next time.
        # People delete Takeout's JSON files once they are read, or move the photos without them.
        taken = read.metadata.taken or tx.photos.a_date_of(read.hash)
        photo = IndexedPhoto(file.path, read.hash, stamp, taken)
        if can_change_tags(read.metadata, file.sidecar):
            self._tagged.append((photo, Tagged(content, replace(read.metadata, embedded=None), file.sidecar)))
            photo = photo._replace(stamp="")
        tx.photos.put(photo, fresh=outcome != "unchanged")
        if before and outcome == "changed" and (old := tx.photos.content(before.hash)):
            self._edits.append(
                inherit_in_place(tx, file.path, old, content, read.metadata, read.sightings, self._calibration)
            )
        if problem:
            self._skipped.append(Skipped(str(file.sidecar), _TAGS_UNREADABLE.format(problem), Reason.UNREADABLE))
        self._counts[outcome] += 1
        self._counts["faces"] += newly_found if outcome == "unchanged" else tx.faces.count_indexed_in(read.hash)

    def _finish(self, plan: Survey, answered_for: list[str]) -> tuple[int, int, tuple[LostName, ...]]:
        """Drop the paths that are gone.

        This comes last, so that a moved photo has its new path before it loses the old.
        """
        bound, pipeline = self._bound, self._pipeline
        with bound.writing(pipeline, long=len(plan.changed) + len(plan.missing) > _MANY_PATHS) as tx:
            fresh = tx.faces.in_fresh_photos()
            gone, kept = gone_paths(tx, plan.missing, self._prune)
            self._skipped += kept
            gone = list({*gone, *plan.unwanted})
            tx.photos.remove(gone)
            adopt_orphans(tx, self._edits, fresh, self._calibration)
            read = self._contents_read | tx.photos.fresh_contents()  # A killed run leaves its photos fresh.
            self._counts["inferred"] = settle_names(tx, read, self._lists, bool(gone), self._calibration)
            lost = tuple(lost_names(tx, self._edits))
            tx.photos.settle()
            tx.folders.set_unfinished(answered_for, False)
            for folder in tx.folders.all() if gone else ():
                if not Path(folder).exists() and not tx.photos.count(folder):
                    tx.folders.remove(folder)
        with bound.reading(pipeline) as tx:
            if plan.changed:
                tx.index.prepare()
            self._counts["unplaced"] = tx.listed.count_unsettled()
            return len(gone), len(tx.faces.disputed()), lost


def _begin_in_folders(tx: Transaction, plan: Survey) -> list[str]:
    """Mark the folders with files to read as unfinished. Gives the folders to mark finished after this run.

    A folder that an earlier run left unfinished stays so if this run covers only a subfolder, or its drive is
    unplugged.
    """
    unfinished = tx.folders.unfinished()
    around = [one for one in tx.folders.all() if any(Path(root).is_relative_to(one) for root in plan.roots)]
    for folder in around:
        inside = folder.rstrip(os.sep) + os.sep
        if any(changed.file.path.startswith(inside) for changed in plan.changed):
            tx.folders.set_unfinished([folder], True)
    return [one for one in around if one not in unfinished or (one in plan.roots and holds_media(one))]


@cache
def _release() -> str:
    """This release's version.

    It is stored with a file that crashed a decoder, which is tried again after an upgrade.
    """
    from importlib.metadata import version

    return version("faceverify")


def _metadata(file: MediaFile, source: PhotoSource, here: Isolation) -> Metadata:
    if isinstance(source, bytes) and source.startswith((formats.JPEG, formats.PNG, *formats.TIFF)):
        return read_metadata(source, file.sidecar)  # No decoder has a part in it.
    try:
        return here.call(read_metadata, file.path, file.sidecar)
    except CrashError:
        return Metadata()  # as for any damaged metadata


def _analysed_apart(pipeline: Pipeline, here: Isolation, there: Isolation, task: _Task) -> _Task:
    """Analyse a task in another process. After a crash, each file is tried alone to find the one at fault."""
    if not task.files:
        return task
    analyse = partial(_analysed, pipeline, pipeline.model.fingerprint)
    # A video is streamed from its path, which the other machines of a cluster may not have.
    has_video = any(isinstance(source, str) for source, _ in task.files.values())
    with suppress(CrashError):
        return (here if has_video else there).call(analyse, task)
    analyses = dict(task.analyses)
    for digest, (source, hints) in task.files.items():
        try:
            analyses |= here.call(analyse, _Task({digest: (source, hints)})).analyses
        except CrashError:
            analyses[digest] = _DecoderCrashError(photo_label(source))
    return _Task({}, analyses)


def _analysed(pipeline: Pipeline, fingerprint: str, task: _Task) -> _Task:
    """Find and embed the faces in a task's files. It runs in another process or on another machine."""
    if pipeline.model.fingerprint != fingerprint:
        raise ModelError("a worker has another model; install the same faceverify and model on every machine")
    sources, hints = zip(*task.files.values(), strict=True)
    analyses = dict(task.analyses)
    for digest, found in zip(task.files, pipeline.analyse_batch(sources, hashed=False, hints=hints), strict=True):
        if isinstance(found, PhotoError):
            analyses[digest] = found
        else:
            content = Content(digest, found.width, found.height, pipeline.detector.fingerprint, pipeline.smallest_face)
            analyses[digest] = content, new_faces(found)
    return _Task({}, analyses)


def _until_next_commit(tasks: Iterator[_Task]) -> list[_Task]:
    """The tasks that finish before the next commit is due. No lock is held while waiting for them."""
    batch, due = [], time.monotonic() + _COMMIT_SECONDS
    for task in tasks:
        batch.append(task)
        if time.monotonic() > due:
            break
    return batch
