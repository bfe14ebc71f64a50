"""A store together with the pipeline whose model made its embeddings, and moving it to another model."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from faceverify.errors import GalleryError, ModelError
from faceverify.faces.pipeline import Pipeline, shared_pipeline
from faceverify.gallery.crops import embed_stored
from faceverify.gallery.store import Access, Binding, Store, Transaction
from faceverify.reasons import Reason
from faceverify.system.files import StrPath
from faceverify.system.workers import Progress, no_progress


class BoundStore:
    """Work that compares embeddings starts with `ready`, and hands its pipeline to each transaction."""

    def __init__(self, path: Path, asked_for: Pipeline, on_migration: Progress | None, missing_ok: bool) -> None:
        self.store = Store(path, missing_ok)
        self._asked_for, self._on_migration = asked_for, on_migration
        self.pipeline = self._pipeline_for(self._binding())

    def ready(self) -> Pipeline:
        """The pipeline to use now. A gallery on the shipped model first follows it into a new release."""
        binding = self._binding()
        pipeline = self.pipeline = self._pipeline_for(binding)
        if binding and binding.fingerprint != pipeline.model.fingerprint:
            if binding.folder is not None or not pipeline.model.is_shipped:
                raise self._mismatch(binding)
            if self._on_migration is None:
                logging.getLogger(__name__).warning("Moving the gallery to this release's model; this happens once")
            self._move(pipeline, "derive", self._on_migration or no_progress)
        elif binding and binding.alike is None:
            with self.store.transaction("derive", long=True) as tx:
                tx.model.bind(binding._replace(alike=pipeline.model.calibration.alike()))
        return pipeline

    def reading(self, pipeline: Pipeline, long: bool = False) -> AbstractContextManager[Transaction]:
        return self.transaction(pipeline, "read", long)

    def writing(self, pipeline: Pipeline, long: bool = False) -> AbstractContextManager[Transaction]:
        return self.transaction(pipeline, "write", long)

    @contextmanager
    def transaction(self, pipeline: Pipeline, access: Access, long: bool = False) -> Iterator[Transaction]:
        with self.store.transaction(access, long) as tx:
            binding = tx.model.binding()
            if binding and binding.fingerprint != pipeline.model.fingerprint:
                raise GalleryError(
                    f"{self.store.path}: was moved to another model just now; run this again", Reason.BUSY
                )
            if binding is None and access != "read":
                tx.model.bind(_binding_of(pipeline))
            yield tx

    def migrate(self, model: StrPath | None, progress: Progress) -> int:
        """To `model`; else to the one asked for at opening; else to what the gallery's own model folder holds now."""
        binding = self._binding()
        model = model or self._asked_for.settings.model or (binding.folder if binding else None)
        target = self._with_model(model) if model else self._asked_for
        target.model.load()
        self._move(target, "write", progress)
        self.pipeline = target
        if self._asked_for.settings.model:
            self._asked_for = self._with_model(None)
        with self.store.reading() as tx:
            return tx.faces.count()

    def _move(self, target: Pipeline, access: Access, progress: Progress) -> None:
        """Embed in short transactions, which a kill does not lose and other programs can share; then switch in one."""
        fingerprint = target.model.fingerprint

        def waiting(tx: Transaction) -> list[tuple[int, bytes]]:
            binding = tx.model.binding()
            return tx.model.crops_to_stage(fingerprint) if binding and binding.fingerprint != fingerprint else []

        while True:
            with self.store.transaction(access) as tx:
                crops, (done, total) = waiting(tx), tx.model.staging_progress(fingerprint)
            if crops:
                progress(done, total)
                embeddings = embed_stored(target, [jpeg for _, jpeg in crops])
            with self.store.transaction(access, long=not crops) as tx:
                if crops:
                    tx.model.stage(fingerprint, [face_id for face_id, _ in crops], embeddings)
                elif not waiting(tx):
                    tx.model.bind(_binding_of(target))
                    break
        progress(max(total, 1), max(total, 1))

    def _binding(self) -> Binding | None:
        if not self.store.path.exists():
            return None
        with self.store.reading() as tx:
            return tx.model.binding()

    def _pipeline_for(self, binding: Binding | None) -> Pipeline:
        """The gallery's own model folder, unless another was asked for or it is gone."""
        if binding and binding.folder is not None and self._asked_for.settings.model is None:
            with suppress(ModelError):
                if (own := self._with_model(binding.folder)).model.fingerprint == binding.fingerprint:
                    return own
        return self._asked_for

    def _with_model(self, model: StrPath | None) -> Pipeline:
        return shared_pipeline(*self._asked_for.settings._replace(model=Path(model) if model else None))

    def _mismatch(self, binding: Binding) -> GalleryError:
        cause = f"its model is no longer in {binding.folder}; pass it with --model"
        if asked_for := self._asked_for.settings.model:
            cause = f"made with another model than {asked_for}; leave out --model"
        move = f"or run `faceverify gallery migrate --model {asked_for or 'vgg16-face'}`"
        return GalleryError(f"{self.store.path}: {cause}, {move}", Reason.BAD_MODEL)


def _binding_of(pipeline: Pipeline) -> Binding:
    model = pipeline.model
    return Binding(
        model.fingerprint, model.name, None if model.is_shipped else str(model.folder), model.calibration.alike()
    )
