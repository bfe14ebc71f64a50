"""A store together with the pipeline whose model made its embeddings, and moving it to another model."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from faceverify.errors import GalleryError, ModelError
from faceverify.faces.pipeline import Pipeline
from faceverify.gallery.crops import embed_stored
from faceverify.gallery.store import Access, Binding, Location, Store, Transaction
from faceverify.models.calibration import Calibration
from faceverify.models.installed import installed_face_models
from faceverify.reasons import Reason
from faceverify.system.files import StrPath
from faceverify.system.workers import Progress, no_progress


class BoundStore:
    """A store with its model. To compare embeddings, call `ready` and pass that pipeline to each transaction."""

    def __init__(self, path: Location, asked_for: Pipeline, on_migration: Progress | None, missing_ok: bool) -> None:
        self.store = Store(path, missing_ok)
        self._asked_for, self._on_migration = asked_for, on_migration
        self._recalibrated: tuple[Pipeline, Binding, Pipeline] | None = None
        self.pipeline = self._pipeline_for(self._binding()) or asked_for

    def ready(self, if_new: Binding | None = None) -> Pipeline:
        """The pipeline to use now. A gallery file on the shipped model is first migrated if that model has changed.

        A shared gallery is not, since other machines may still run the release before.

        A gallery that has no model yet takes the one in `if_new`, unless another was asked for.
        """
        binding = self._binding()
        if binding is None and if_new and self._asked_for.settings.model is None:
            if (pipeline := self._pipeline_for(if_new)) is None:
                advice = "give its folder with --model, or import with --model vgg16-face to change to the shipped one"
                raise GalleryError(f"the export needs {_described(if_new)}; {advice}", Reason.BAD_MODEL)
            self.pipeline = pipeline
            return pipeline
        if (pipeline := self._pipeline_for(binding)) is None:
            raise self._mismatch(binding)
        self.pipeline, model = pipeline, pipeline.model
        if binding and binding.fingerprint != model.fingerprint:
            if not (self._follows_releases(binding) and model.is_shipped):
                raise self._mismatch(binding)
            if self._on_migration is None:
                logging.getLogger(__name__).warning("Moving the gallery to this release's model; this happens once")
            self._move(pipeline, "derive", self._on_migration or no_progress)
        elif binding and binding.calibration != (calibration := self._calibration_to_keep(binding, pipeline)):
            with self.store.transaction("derive", long=True) as tx:
                if tx.model.binding() == binding:
                    tx.model.bind(binding._replace(calibration=calibration))
        return pipeline

    def _follows_releases(self, binding: Binding) -> bool:
        return binding.folder is None and not self.store.is_shared

    def _calibration_to_keep(self, binding: Binding, pipeline: Pipeline) -> Calibration:
        """A file on the shipped model takes this release's calibration. Others keep theirs until migrated."""
        if self._follows_releases(binding) and pipeline.model.is_shipped:
            return pipeline.model.calibration
        return binding.calibration or (self._in_own_folder(binding) or pipeline).model.calibration

    def reading(self, pipeline: Pipeline, long: bool = False) -> AbstractContextManager[Transaction]:
        return self.transaction(pipeline, "read", long)

    def writing(self, pipeline: Pipeline, long: bool = False) -> AbstractContextManager[Transaction]:
        return self.transaction(pipeline, "write", long)

    @contextmanager
    def transaction(
        self, pipeline: Pipeline, access: Access, long: bool = False, if_new: Binding | None = None
    ) -> Iterator[Transaction]:
        with self.store.transaction(access, long) as tx:
            binding = tx.model.binding()
            if binding and binding.fingerprint != pipeline.model.fingerprint:
                raise GalleryError(
                    f"{self.store.path}: was moved to another model just now; run this again", Reason.BUSY
                )
            if binding is None and access != "read":
                tx.model.bind(if_new if if_new and not self._asked_for.settings.model else _binding_of(pipeline))
            yield tx

    def migrate(self, model: StrPath | None, progress: Progress) -> int:
        """Embed every face again, and give their number.

        The target is `model`, or else the one asked for at opening, or else the one now in the gallery's model folder.
        """
        binding = self._binding()
        model = model or self._asked_for.settings.model or (binding.folder if binding else None)
        target = self._asked_for.with_model(model) if model else self._asked_for
        target.model.load()
        self._move(target, "write", progress)
        self.pipeline = target
        if self._asked_for.settings.model:
            self._asked_for = self._asked_for.with_model(None)
        with self.store.reading() as tx:
            return tx.faces.count()

    def _move(self, target: Pipeline, access: Access, progress: Progress) -> None:
        """Stage the new embeddings in short transactions, then switch to them in one.

        A kill loses little work, and other programs can use the gallery meanwhile.
        """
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
        if not self.store.exists():
            return None
        with self.store.reading() as tx:
            return tx.model.binding()

    def _pipeline_for(self, binding: Binding | None) -> Pipeline | None:
        """The pipeline that was asked for, or else one with the gallery's own model. None if that is not found."""
        if binding is None or self._follows_releases(binding) or self._asked_for.settings.model is not None:
            return self._asked_for
        found = self._in_own_folder(binding)
        if binding.calibration is None:  # Earlier formats kept the calibration only in the model's folder.
            return found
        found = found or self._with_network(binding.fingerprint, [None, *installed_face_models()])
        if found is None or found.model.calibration == binding.calibration:
            return found
        if self._recalibrated is None or self._recalibrated[:2] != (found, binding):
            own = Pipeline(**vars(found.settings))  # not the shared one, which others use with its own calibration
            own.model.calibration = binding.calibration
            self._recalibrated = found, binding, own
        return self._recalibrated[2]

    def _in_own_folder(self, binding: Binding) -> Pipeline | None:
        return self._with_network(binding.fingerprint, [binding.folder])

    def _with_network(self, fingerprint: str, folders: Iterable[StrPath | None]) -> Pipeline | None:
        for folder in folders:
            with suppress(ModelError):
                if (pipeline := self._asked_for.with_model(folder)).model.fingerprint == fingerprint:
                    return pipeline
        return None

    def _mismatch(self, binding: Binding | None) -> GalleryError:
        cause = f"needs {binding and _described(binding)}; give its folder with --model"
        if binding and binding.folder is None:
            cause = "made with the model of another release; give every machine that release"
        if asked_for := self._asked_for.settings.model:
            cause = f"made with another model than {asked_for}; leave out --model"
        move = f"or run `faceverify gallery migrate --model {asked_for or 'vgg16-face'}`"
        return GalleryError(f"{self.store.path}: {cause}, {move}", Reason.BAD_MODEL)


def _described(binding: Binding) -> str:
    return f'the model "{binding.name}" (fingerprint {binding.fingerprint}), which is no longer in {binding.folder}'


def _binding_of(pipeline: Pipeline) -> Binding:
    model = pipeline.model
    return Binding(model.fingerprint, model.name, None if model.is_shipped else str(model.folder), model.calibration)
