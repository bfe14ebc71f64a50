"""Which model made the embeddings, and swapping in another's."""

import functools
import json
import os
from collections.abc import Iterable
from dataclasses import asdict

import numpy as np

from faceverify.gallery.store.records import Binding
from faceverify.gallery.store.sql import Repository, as_blob, new_epoch
from faceverify.models.calibration import Calibration

_STAGED_AT_ONCE = 1024


class BoundModel(Repository):
    def binding(self) -> Binding | None:
        ((fingerprint, name, folder, text),) = self._rows(
            "SELECT model, model_name, model_folder, calibration FROM state"
        )
        return fingerprint and Binding(fingerprint, name, folder and os.fsdecode(folder), text and _calibration(text))

    def bind(self, binding: Binding) -> None:
        """Make this the gallery's model. If it is another than the present one, every face must have been staged."""
        present = self.binding()
        if present and present.fingerprint != binding.fingerprint:
            self._run("UPDATE faces SET embedding = staged.embedding FROM staged WHERE face = id")
            self._run("DELETE FROM grouped WHERE number IS NULL")
            self.drop_caches()
        self._run("DELETE FROM staged")
        self._run(
            "UPDATE state SET (model, model_name, model_folder, calibration, staged_model) = (?, ?, ?, ?, NULL)",
            binding.fingerprint,
            binding.name,
            binding.folder and os.fsencode(binding.folder),
            binding.calibration and json.dumps(asdict(binding.calibration)),
        )
        self._run("UPDATE people SET stale = TRUE")

    def drop_caches(self) -> None:
        self._run("UPDATE state SET faces_epoch = ?, people_epoch = ?", new_epoch(), new_epoch())
        self._run("DELETE FROM search_cache")

    def crops_to_stage(self, fingerprint: str) -> list[tuple[int, bytes]]:
        """The next faces, as ids and JPEGs, that this model has yet to embed."""
        query = "SELECT face, jpeg FROM crops WHERE face > ? ORDER BY face LIMIT ?"
        return self._rows(query, self._last_staged(fingerprint), _STAGED_AT_ONCE)

    def staging_progress(self, fingerprint: str) -> tuple[int, int]:
        """The last face staged and the last face of all. Their numbers show progress with no counting."""
        return self._last_staged(fingerprint), self._one("SELECT coalesce(max(face), 0) FROM crops")

    def stage(self, fingerprint: str, face_ids: Iterable[int], embeddings: np.ndarray) -> None:
        """Store the new embeddings of faces from `crops_to_stage`, unless another program has overtaken this one."""
        if self._run("UPDATE state SET staged_model = ?1 WHERE coalesce(staged_model, '') != ?1", fingerprint):
            self._run("DELETE FROM staged")
        rows = list(zip(map(as_blob, embeddings), face_ids, strict=True))
        between = "SELECT 1 FROM crops WHERE face > ? AND face < ? LIMIT 1"
        if not self._one(between, self._last_staged(fingerprint), rows[0][1]):
            self._db.executemany("INSERT INTO staged SELECT id, ? FROM faces WHERE id = ? ON CONFLICT DO NOTHING", rows)

    def _last_staged(self, fingerprint: str) -> int:
        query = "SELECT (SELECT max(face) FROM staged) FROM state WHERE staged_model = ?"
        return self._one(query, fingerprint) or 0


@functools.lru_cache(8)
def _calibration(text: str) -> Calibration:
    return Calibration(**json.loads(text))
