"""A pack: aligned faces on disk in memory-mapped shards, so that a set larger than memory trains."""

import hashlib
import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from faceverify.errors import FaceVerifyError
from faceverify.faces.align import TEMPLATE_XY, similarity_to_template
from faceverify.system.files import StrPath
from faceverify_training.engine.shards import Shards

MANIFEST = "pack.json"
NO_PERSON = -1


def place_in_split(label: str, seed: int) -> float:
    """A person's hash from 0 to 1. The lowest are set aside, so adding photos never changes a person's side."""
    digest = hashlib.sha256(f"{seed}:{label}".encode(errors="surrogateescape")).digest()
    return int.from_bytes(digest[:4]) / 2**32


def is_pack(folder: Path) -> bool:
    """Whether the folder holds a pack, finished or not."""
    return (folder / MANIFEST).exists() or any(folder.glob("[0-9a-f]" * 16 + ".npz"))


class Pack:
    """The faces of one or more pack folders; indexing gives a 112x112 RGB crop.

    Face by face, `labels` names the person's folder, `people` numbers it or is NO_PERSON, `aside` marks those
    kept out of training, `sources` numbers the pack, `photos` names the photo and `detections` says where in it the
    face was: the box, five landmarks and the score, in 15 columns.
    """

    def __init__(self, folders: Sequence[StrPath]) -> None:
        self.folders = [Path(folder) for folder in folders]
        self.shard_paths: list[Path] = []
        sources = []
        for source, folder in enumerate(self.folders):
            if not (folder / MANIFEST).is_file():
                raise FaceVerifyError(f"{folder}: not a finished pack; run `faceverify train prepare` on it")
            shards = json.loads((folder / MANIFEST).read_text())["shards"]
            self.shard_paths += [folder / f"{name}.npy" for name in shards]
            sources += [source] * len(shards)
        self.shards = [np.load(path, mmap_mode="r") for path in self.shard_paths]
        self._crops = Shards(self.shards)
        self.sources = np.repeat(sources, [len(shard) for shard in self.shards])
        columns = [dict(np.load(path.with_suffix(".npz"))) for path in self.shard_paths]
        labels, self.aside, self.photos, self.detections = (
            np.concatenate([shard[name] for shard in columns]) for name in ("labels", "aside", "photos", "detections")
        )
        self.labels = labels
        self.people = np.full(len(labels), NO_PERSON)
        self.people[labels != ""] = np.unique(labels[labels != ""], return_inverse=True)[1]

    @property
    def labelled_aside(self) -> np.ndarray:
        """The faces of the people set aside."""
        return np.flatnonzero(self.aside & (self.people != NO_PERSON))

    @cached_property
    def landmarks_xy(self) -> np.ndarray:
        """Each face's five landmarks in the aligned frame."""
        points = np.ascontiguousarray(self.detections[:, 4:14], np.float64).view(np.complex128)
        turns, shifts = np.array([similarity_to_template(row) for row in points.view(np.float64)]).reshape(-1, 2).T
        return (turns[:, None] * points + shifts[:, None]).view(np.float64).reshape(-1, 5, 2).astype(np.float32)

    @cached_property
    def nose_offsets(self) -> np.ndarray:
        """How far each nose lies to one side in the aligned frame: about 0 when frontal, 13 or -13 in profile."""
        return self.landmarks_xy[:, 2, 0] - TEMPLATE_XY[2, 0]

    def __len__(self) -> int:
        return len(self.people)

    def __getitem__(self, index: int) -> np.ndarray:
        return self._crops[index]
