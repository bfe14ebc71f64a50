"""Another model's embeddings of the training faces, as targets for ours."""

import hashlib
from pathlib import Path
from typing import cast

import numpy as np

from faceverify.models.embedder import Crops, unit_length
from faceverify.models.foreign import fit_embedder, picture_session, self_contained
from faceverify.models.model import Model
from faceverify.system.files import replacing
from faceverify.system.workers import Progress, no_progress, ordered_map
from faceverify_training.faces.pack import NO_PERSON, Pack

_IMPOSTOR_DEVIATIONS = 7
_STRICTEST_MATCH = 0.6


class Teacher:
    def __init__(self, path: Path, pack: Pack) -> None:
        """`path` is an ONNX file, or a model folder, whose network is used without its cohort."""
        self.name = path.name
        if path.is_dir():
            model = Model(path)
            self.embed, onnx_path = model.load(), model.card.onnx_path
        else:
            # Unlabelled faces each count as a person with one photo, which the fit ignores.
            people = np.where(pack.people == NO_PERSON, -1 - np.arange(len(pack)), pack.people)
            session = picture_session(path, self_contained(path))
            self.embed, onnx_path = fit_embedder(path, session, cast(Crops, pack), people), path
        identity = onnx_path.read_bytes() + repr(self.embed.preprocessing).encode()
        self.fingerprint = hashlib.sha256(identity).hexdigest()[:16]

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


def person_means(unit_embeddings: np.ndarray, people: np.ndarray) -> np.ndarray:
    """One unit row for each known person, in the order of their numbers."""
    known = people != NO_PERSON
    numbers, inverse = np.unique(people[known], return_inverse=True)
    sums = np.zeros((len(numbers), unit_embeddings.shape[1]), np.float32)
    np.add.at(sums, inverse, unit_embeddings[known])
    return unit_length(sums)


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
