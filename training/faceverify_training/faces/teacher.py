"""Another model's embeddings of the training faces, as targets for ours."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from faceverify.models.embedder import Crops, Embedder, Preprocessing, lengths, unit_length
from faceverify.models.foreign import fit_embedder, picture_session, self_contained
from faceverify.models.model import Model
from faceverify.system.files import replacing
from faceverify.system.workers import Progress, no_progress, ordered_map
from faceverify_training.engine.devices import devices
from faceverify_training.faces.pack import NO_PERSON, Pack
from faceverify_training.faces.targets import person_means
from faceverify_training.faces.translation import translated
from faceverify_training.networks.layers import Tensor

_IMPOSTOR_DEVIATIONS = 7
_STRICTEST_MATCH = 0.6


class Teacher:
    def __init__(self, path: Path, pack: Pack) -> None:
        """`path` is an ONNX file, or a model folder, whose network is used without its cohort."""
        self.name, self.is_ours = path.name, False
        if path.is_dir():
            model = Model(path)
            embedder, onnx_path = model.load(), model.card.onnx_path
            self.is_ours = bool(model.card.fields.get("training"))
            # The fingerprint names the stored targets, so it must not change: it has the card's lists, not tuples.
            settings = Preprocessing(**model.card.fields["preprocessing"])
        else:
            # Unlabelled faces each count as a person with one photo, which the fit ignores.
            people = np.where(pack.people == NO_PERSON, -1 - np.arange(len(pack)), pack.people)
            session = picture_session(path, self_contained(path))
            embedder, onnx_path = fit_embedder(path, session, cast(Crops, pack), people), path
            settings = embedder.preprocessing
        identity = onnx_path.read_bytes() + repr((settings, self.is_ours)).encode()
        if settings.lifts_shadows:  # The repr leaves it out, so that runs with an earlier teacher still resume.
            identity += b"lifts_shadows"
        self._embedder = embedder
        self.fingerprint = hashlib.sha256(identity).hexdigest()[:16]
        self.embed = (devices().accelerated and translated(onnx_path, embedder.preprocessing)) or _on_cpu(embedder)
        if self.is_ours:
            self.embed = _with_mirror_images(self.embed)

    def takes_inputs_of(self, preprocessing: Preprocessing) -> bool:
        """Whether its network can be given faces that were prepared so. Lifted shadows are only other pixels."""
        return replace(self._embedder.preprocessing, lifts_shadows=preprocessing.lifts_shadows) == preprocessing

    def embed_inputs(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The embeddings of faces that are preprocessed already, and the lengths of the network's outputs."""
        outputs = np.stack([self._embedder.outputs_of_inputs(faces) for faces in (inputs, inputs[:, :, ::-1])])
        return unit_length(unit_length(outputs).sum(axis=0)), lengths(outputs).mean(axis=0)

    def targets(self, pack: Pack, progress: Progress = no_progress) -> np.ndarray:
        """Each face's embedding. Computed once, and kept beside the pack."""
        parts = []
        filled = [(path, shard) for path, shard in zip(pack.shard_paths, pack.shards, strict=True) if len(shard)]
        for part in ordered_map(self._shard_targets, filled):
            parts.append(part)
            progress(len(parts), len(filled))
        return np.concatenate(parts)

    def _shard_targets(self, shard: tuple[Path, np.ndarray]) -> np.ndarray:
        path, crops = shard
        kept = path.with_suffix(f".{self.fingerprint}.npy")
        if not kept.exists():
            with replacing(kept) as file:
                np.save(file, self.embed(crops))
        return np.load(kept)


def _on_cpu(embedder: Embedder) -> Callable[[Tensor], np.ndarray]:
    return lambda crops_rgb: embedder(np.asarray(crops_rgb))


def _with_mirror_images(embed: Callable[[Tensor], np.ndarray]) -> Callable[[Tensor], np.ndarray]:
    """Average each face with its mirror image. Self-distillation gains about a point from such targets."""
    return lambda faces: unit_length(embed(faces) + embed(faces[:, :, ::-1]))


def same_person_score(unit_embeddings: np.ndarray) -> float:
    """A score that two people hardly ever reach. It depends on the teacher, so it comes from random pairs."""
    sample = unit_embeddings[:: 1 + len(unit_embeddings) // 1000]
    middle, one_deviation_up = np.quantile(sample @ sample.T, (0.5, 0.841))
    return min(_STRICTEST_MATCH, float(middle + _IMPOSTOR_DEVIATIONS * (one_deviation_up - middle)))


def resembling(unit_embeddings: np.ndarray, people: np.ndarray, reserved: np.ndarray, same_person: float) -> np.ndarray:
    """Which faces may show a reserved person, judged one by one and by their person's mean."""

    def matches(rows: np.ndarray) -> np.ndarray:
        parts = np.array_split(rows, 1 + len(rows) // 2048)
        return np.concatenate([(part @ reserved.T).max(axis=1, initial=-1) for part in parts]) > same_person

    matched_people = np.unique(people[people != NO_PERSON])[matches(person_means(unit_embeddings, people))]
    return matches(unit_embeddings) | np.isin(people, matched_people)
