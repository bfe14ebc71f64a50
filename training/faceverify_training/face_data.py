"""Batches of faces for the two stages."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from faceverify.errors import FaceVerifyError
from faceverify.faces.embed import Preprocessing
from faceverify.parallel import Progress
from faceverify_training.augment import varied_face
from faceverify_training.blends import Blends
from faceverify_training.devices import Batch
from faceverify_training.pack import NO_PERSON, Pack
from faceverify_training.spreading import Spreading
from faceverify_training.teacher import SAME_PERSON, Teacher, person_means, resembling

_BLEND_SHARE = 0.375
_PHOTOS_A_PERSON = 4
_LOOKALIKES = 100


def face_preprocessing(size: int) -> Preprocessing:
    """The 96 pixels around the features: the frame's edges hold mostly hair and background."""
    return Preprocessing(size, window_xyxy=(8, 14, 104, 110))


class FaceData:
    def __init__(
        self,
        packs: Sequence[Path],
        size: int,
        seed: int,
        progress: Progress,
        teacher: Path | None = None,
        exclude: Sequence[Path] = (),
    ) -> None:
        self.pack = pack = Pack(packs)
        self._seed = seed
        self.preprocessing = face_preprocessing(size)
        self._teacher = Teacher(teacher, pack) if teacher else None
        usable = ~pack.aside
        if self._teacher:
            taught = self._teacher.targets(pack, progress)
            reserved = [person_means(taught[pack.aside], pack.people[pack.aside])]
            for other in (Pack([folder]) for folder in exclude):
                reserved.append(person_means(self._teacher.targets(other, progress), other.people))
            usable &= ~resembling(taught, pack.people, np.concatenate(reserved))
            spread, embed = Spreading(taught[usable]), self._teacher.embed
            self.targets = spread(taught)
            self._blends = Blends(pack, np.flatnonzero(usable), seed, lambda crop: spread(embed([crop]))[0])
        elif exclude:
            raise FaceVerifyError("--exclude needs --teacher, which recognises the people to leave out")
        else:
            usable &= pack.people != NO_PERSON
        self.faces = np.flatnonzero(usable)

        # Classes are numbered from the best-covered person down.
        labelled = self.faces[pack.people[self.faces] != NO_PERSON]
        _, inverse, counts = np.unique(pack.people[labelled], return_inverse=True, return_counts=True)
        if np.sum(counts > 1) < 2:
            raise FaceVerifyError(f"{packs[0]}: training takes two people with two photos each, besides those aside")
        self.classes = np.full(len(pack), NO_PERSON, np.int32)
        self.classes[labelled] = np.argsort(np.argsort(-counts, kind="stable"))[inverse]
        self._by_class = labelled[np.argsort(self.classes[labelled], kind="stable")]
        self._class_starts = np.concatenate([[0], np.sort(counts)[::-1].cumsum()])
        self.class_count = len(counts)
        self._pairable_classes = int(np.sum(counts > 1))
        self._order = functools.lru_cache(2)(lambda epoch: self._random(0, epoch).permutation(self.faces))

    @property
    def has_teacher(self) -> bool:
        return self._teacher is not None

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "data": [folder.resolve().name for folder in self.pack.folders],
            "faces": len(self.faces),
            "people": self.class_count,
            "teacher": self._teacher and {"file": self._teacher.name, "fingerprint": self._teacher.fingerprint},
        }

    def sample(self, count: int) -> np.ndarray:
        """Network inputs for measuring activations."""
        return self.preprocessing([self.pack[face] for face in self._random(1, 0).choice(self.faces, count)])

    def shuffled(self, number: int, size: int) -> Batch:
        """A classifier's batch. With no teacher it starts easy, from few people and with no margin."""
        random = self._random(2, number)
        count = size - self._blend_count(size)
        easy_classes = 300 + 2 * number
        if self._teacher or easy_classes >= self.class_count:
            epochs, places = np.divmod(np.arange(number * count, (number + 1) * count), len(self.faces))
            faces = np.array([self._order(epoch)[place] for epoch, place in zip(epochs, places, strict=True)])
        else:
            faces = random.choice(self._by_class[: self._class_starts[easy_classes]], count)
        margin = np.full((size, 1), 0.25 * min(1, number / 2000), np.float32)
        return self._batch(faces, number, size, random) | {"margin": margin}

    def grouped(self, number: int, size: int) -> Batch:
        """A Siamese batch: a few photos each of many people, so that pairs can be mined within it."""
        random = self._random(3, number)
        count = size - self._blend_count(size)
        faces: list[int] = []
        while len(faces) < count:
            if self._teacher and self.classes[anchor := random.choice(self.faces)] == NO_PERSON:
                faces.extend(self._strangers_like(anchor, random))
                continue
            for person in self._some_people(random):
                theirs = self._by_class[self._class_starts[person] : self._class_starts[person + 1]]
                faces.extend(random.permutation(theirs)[:_PHOTOS_A_PERSON])
        batch = self._batch(np.array(faces[:count]), number, size, random)
        unlabelled = np.flatnonzero(batch["people"][:count] == NO_PERSON)
        batch["people"][unlabelled] = self.class_count + self._as_people(np.array(faces)[unlabelled])
        return batch

    def _strangers_like(self, anchor: int, random: np.random.Generator) -> np.ndarray:
        """Unlabelled faces from the anchor's own pack that resemble it."""
        others = self.faces[self.pack.sources[self.faces] == self.pack.sources[anchor]]
        nearest = others[np.argsort(-(self.targets[others] @ self.targets[anchor]))[: 4 * _LOOKALIKES]]
        return random.permutation(nearest)[: _LOOKALIKES // 10 * _PHOTOS_A_PERSON]

    def _as_people(self, unlabelled: np.ndarray) -> np.ndarray:
        """Each face is a person of its own, unless the teacher sees the same one in an earlier face."""
        if not len(unlabelled):
            return unlabelled
        return (self.targets[unlabelled] @ self.targets[unlabelled].T > SAME_PERSON).argmax(axis=1)

    def _some_people(self, random: np.random.Generator) -> np.ndarray:
        """With a teacher, people who look alike: random strangers are too easily told apart to learn from."""
        if not self._teacher or self._pairable_classes < 10 * _LOOKALIKES:
            return random.permutation(self._pairable_classes)[:256]
        means = self.class_means[: self._pairable_classes]
        nearest = np.argsort(-(means @ means[random.integers(len(means))]))[:_LOOKALIKES]
        return random.choice(nearest, _LOOKALIKES // 10, replace=False)

    @functools.cached_property
    def class_means(self) -> np.ndarray:
        """The teacher's mean embedding of each class."""
        return person_means(self.targets, self.classes)

    def _random(self, purpose: int, number: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, purpose, number])

    def _blend_count(self, size: int) -> int:
        return int(size * _BLEND_SHARE) if self._teacher else 0

    def _batch(self, faces: np.ndarray, number: int, size: int, random: np.random.Generator) -> Batch:
        crops = [self.pack[face] for face in faces]
        batch = {"people": np.pad(self.classes[faces], (0, size - len(faces)), constant_values=NO_PERSON)}
        if self._teacher:
            blends, blend_targets = self._blends.for_batch(number, size - len(faces), random)
            crops += blends
            batch["targets"] = np.array([*self.targets[faces], *blend_targets])
        return batch | {"faces": self.preprocessing([varied_face(crop, random) for crop in crops])}
