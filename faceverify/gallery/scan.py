"""`index`: read what the survey found new, look at each distinct content once, and store it in short batches."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial

from faceverify.errors import ModelError, PhotoError
from faceverify.faces.pipeline import Pipeline
from faceverify.gallery.core import Core
from faceverify.gallery.crops import new_faces
from faceverify.gallery.inheritance import inherit, retire
from faceverify.gallery.matching import at_any
from faceverify.gallery.results import Indexing, Skipped
from faceverify.gallery.store import faces, photos
from faceverify.gallery.store.database import Db
from faceverify.gallery.survey import Lead, survey
from faceverify.media.photos import content_hash, read_bytes
from faceverify.system.files import StrPath
from faceverify.system.workers import Progress, ordered_map, process_pool, usable_cores

_TASK_PHOTOS, _TASK_BYTES = 24, 2**20
_COMMIT_SECONDS = 1.0

Analysis = tuple[photos.Content, list[faces.NewFace]]


@dataclass
class _Task:
    """Some paths, with the files among them that the gallery has never seen, and then what is in those."""

    hashes: dict[Lead, bytes] = field(default_factory=dict)
    files: dict[bytes, bytes] = field(default_factory=dict)
    analyses: list[Analysis] = field(default_factory=list)


class Scan:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._counts: Counter[str] = Counter()
        self._skipped: list[Skipped] = []
        self._succeeded: list[faces.StoredFace] = []

    def run(
        self,
        folders: Sequence[StrPath],
        prune: bool,
        executor: Executor | None,
        workers: int | None,
        progress: Progress,
    ) -> Indexing:
        core, pipeline = self._core, self._core.pipeline()
        model = pipeline.model
        plan = survey(core.database, folders, prune)
        self._skipped = plan.skipped
        if plan.leads:
            pipeline.load()
        with core.writing(model, create=True):
            pass
        workers = workers or usable_cores()
        tasks = self._tasks(plan.leads, max(1, min(_TASK_PHOTOS, len(plan.leads) // (4 * workers))))
        # Large files cost more to hand to another process than it saves.
        light = executor is None and sum(lead.size for lead in plan.leads) < _TASK_BYTES * len(plan.leads)
        with process_pool(workers, len(plan.leads) if light else 0) as pool:
            finished = ordered_map(partial(_analysed, pipeline, model.fingerprint), tasks, workers, executor or pool)
            done = 0
            while batch := _for_a_moment(finished):
                with core.writing(model) as db:
                    for task in batch:
                        self._store(db, task)
                done += sum(len(task.hashes) for task in batch)
                progress(done, len(plan.leads))
        # Last, so that a moved photo has found its faces under the new path before the old one lets go of them.
        with core.writing(model) as db:
            photos.remove(db, plan.gone)
            retire(db, self._succeeded)
            photos.sweep(db)
            large = faces.last_id(db) > faces.EXACT_UP_TO
        if large and plan.leads:
            core.index.save()
        counts, skipped = self._counts, tuple(sorted(self._skipped, key=lambda entry: entry.photo))
        unchanged = plan.unchanged + counts["unchanged"]
        return Indexing(counts["added"], counts["changed"], len(plan.gone), unchanged, counts["faces"], skipped)

    def _tasks(self, leads: list[Lead], photos_a_task: int) -> Iterator[_Task]:
        """Files are read here rather than by the workers, so a cluster needs no shared drive."""
        task, under_way = _Task(), set()
        for lead in leads:
            try:
                file = read_bytes(lead.path)
            except PhotoError as error:
                self._skipped.append(Skipped(lead.path, error.reason))
                continue
            task.hashes[lead] = digest = content_hash(file)
            if digest not in under_way:
                under_way.add(digest)
                task.files[digest] = file
            if len(task.hashes) >= photos_a_task or sum(map(len, task.files.values())) >= _TASK_BYTES:
                yield self._without_known_files(task)
                task = _Task()
        yield self._without_known_files(task)

    def _without_known_files(self, task: _Task) -> _Task:
        with self._core.database.reading() as db:
            return _Task(
                task.hashes, {digest: file for digest, file in task.files.items() if not photos.content(db, digest)}
            )

    def _store(self, db: Db, task: _Task) -> None:
        fresh = {content.hash for content, found in task.analyses if _store_content(db, content, found)}
        for lead, digest in task.hashes.items():
            if (content := photos.content(db, digest)) is None:
                self._skipped.append(Skipped(lead.path, "another program changed the gallery meanwhile; index again"))
                continue
            before = photos.at(db, lead.path)
            photos.put(db, lead.path, photos.Indexed(digest, lead.stamp, lead.own_drive))
            outcome = "added" if before is None else "unchanged" if before.hash == digest else "changed"
            if before and outcome == "changed":
                photos.ask_for_sweep(db)
                if digest in fresh:
                    self._succeeded += inherit(db, before.hash, content)
            if content.unreadable:
                self._skipped.append(Skipped(lead.path, content.unreadable))
            else:
                self._counts[outcome] += 1
                self._counts["faces"] += 0 if outcome == "unchanged" else faces.count_in(db, digest)
        if task.hashes:
            photos.note_change(db)


def _analysed(pipeline: Pipeline, fingerprint: str, task: _Task) -> _Task:
    """Runs on a thread, in another process or on another machine."""
    if pipeline.model.fingerprint != fingerprint:
        raise ModelError("a worker has another model; install the same faceverify and model on every machine")
    analyses: list[Analysis] = []
    for digest, seen in zip(task.files, pipeline.see_together(list(task.files.values())), strict=True):
        if isinstance(seen, PhotoError):
            analyses.append((photos.Content(digest, 0, 0, 1, seen.reason), []))
        else:
            analyses.append((photos.Content(digest, seen.width, seen.height, seen.orientation, None), new_faces(seen)))
    return _Task(task.hashes, {}, analyses)


def _store_content(db: Db, content: photos.Content, found: list[faces.NewFace]) -> bool:
    if not photos.add_content(db, content):
        return False
    forgotten = photos.forgotten_boxes(db, content.hash)
    for new in found:
        if not at_any(new.face.box, forgotten):
            faces.add(db, content.hash, new)
    return True


def _for_a_moment(tasks: Iterator[_Task]) -> list[_Task]:
    """The tasks that finish before the next commit is due. No lock is held while waiting for them."""
    batch, due = [], time.monotonic() + _COMMIT_SECONDS
    for task in tasks:
        batch.append(task)
        if time.monotonic() > due:
            break
    return batch
