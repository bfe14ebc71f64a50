"""What every gallery operation needs: the database, its caches, and the model that it is bound to."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from faceverify.errors import GalleryError, ModelError
from faceverify.faces.pipeline import Pipeline
from faceverify.gallery.crops import decoded_crop
from faceverify.gallery.roster import Roster
from faceverify.gallery.store import faces, people
from faceverify.gallery.store.database import Database, Db, meta, set_meta, start_generation
from faceverify.models.model import Model
from faceverify.system.workers import Progress, chunks, no_progress, ordered_map

if TYPE_CHECKING:
    from faceverify.gallery.vectors import FaceIndex


class Core:
    def __init__(self, path: Path, asked_for: Pipeline, workers: int | None) -> None:
        self.database = Database(path)
        self.roster = Roster(self.database)
        self.workers = workers
        self.asked_for = asked_for

    @cached_property
    def index(self) -> "FaceIndex":
        from faceverify.gallery.vectors import FaceIndex  # Most commands never need FAISS.

        return FaceIndex(self.database)

    def pipeline(self) -> Pipeline:
        """With the model that made the gallery's embeddings. A gallery on the shipped model follows it."""
        path, asked_for = self.database.path, self.asked_for
        if not path.exists():
            return asked_for
        with self.database.reading() as db:
            fingerprint, folder = meta(db, "model"), meta(db, "model_folder")
        if folder is not None and asked_for.model_folder is None:
            own = Pipeline(os.fsdecode(folder), asked_for.detector_file)
            with suppress(ModelError):
                if own.model.fingerprint == fingerprint:
                    return own
            cause = f"its model is no longer in {own.model_folder}; pass it with --model"
        else:
            cause = f"made with another model than {asked_for.model_folder}; leave out --model"
        if fingerprint not in (None, asked_for.model.fingerprint):
            if folder is not None or not asked_for.model.is_shipped:
                raise GalleryError(f"{path}: {cause}, or run `faceverify gallery migrate`")
            logging.getLogger(__name__).warning("Moving the gallery to this release's model; this happens once")
            self.migrate(asked_for.model)
        return asked_for

    @contextmanager
    def reading(self, model: Model) -> Iterator[Db]:
        with self.database.reading() as db:
            self._check(db, model)
            yield db

    @contextmanager
    def writing(self, model: Model, create: bool = False) -> Iterator[Db]:
        with self.database.writing(create) as db:
            if self._check(db, model) is None:
                _bind(db, model)
            yield db

    def migrate(self, model: Model, progress: Progress = no_progress) -> int:
        """Embed every stored crop with another model, and switch in one transaction. Gives the number of faces."""
        with self.database.exclusive_to_thread():
            with self.database.reading() as db:
                faces.start_staging(db)
                total, done = faces.count(db), 0
            while staged := self._stage_some(model):
                done += staged
                progress(done, max(done, total))
            with self.database.writing() as db:
                while self._stage_some(model):  # Faces that another process added meanwhile.
                    pass
                faces.adopt_staged(db)
                for person in people.names_by_id(db):
                    people.refresh(db, person)
                _bind(db, model)
                start_generation(db)
                return faces.count(db)

    def _stage_some(self, model: Model) -> int:
        with self.database.reading() as db:
            rows = faces.crops_to_stage(db)
        if rows:
            unit_embeddings = embed_stored(model, [jpeg for _, jpeg in rows], self.workers)
            with self.database.reading() as db:
                faces.stage(db, [face_id for face_id, _ in rows], unit_embeddings)
        return len(rows)

    def _check(self, db: Db, model: Model) -> str | None:
        fingerprint = meta(db, "model")
        if fingerprint not in (None, model.fingerprint):
            raise GalleryError(f"{self.database.path}: was moved to another model just now; run this again")
        return fingerprint


def embed_stored(model: Model, jpegs: list[bytes], workers: int | None) -> np.ndarray:
    parts = ordered_map(lambda part: model.embed([decoded_crop(jpeg) for jpeg in part]), chunks(jpegs, 64), workers)
    return np.concatenate(list(parts))


def _bind(db: Db, model: Model) -> None:
    set_meta(db, "model", model.fingerprint)
    set_meta(db, "model_name", model.name)
    set_meta(db, "model_folder", None if model.is_shipped else os.fsencode(model.folder))
