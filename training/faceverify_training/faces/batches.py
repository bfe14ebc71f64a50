"""Batches of faces for the two stages."""

import functools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from faceverify.errors import FaceVerifyError
from faceverify.faces.align import PROFILE_NOSE_OFFSET
from faceverify.models.embedder import unit_length
from faceverify.models.shadows import lift_shadows
from faceverify.system.workers import Progress
from faceverify_training.engine.devices import Batch, devices
from faceverify_training.faces.blends import Blends
from faceverify_training.faces.faults import FAULTS
from faceverify_training.faces.lighting import Lighting
from faceverify_training.faces.network import face_preprocessing
from faceverify_training.faces.occlusions import Covers
from faceverify_training.faces.pack import NO_PERSON, Pack
from faceverify_training.faces.targets import TargetSpace, means_of_the_others, person_means, toward_person
from faceverify_training.faces.teacher import Teacher, resembling, same_person_score
from faceverify_training.faces.variation import Variation

BLEND_SHARE = 0.25
_PROFILE_WEIGHT = 4  # how much more often a profile is drawn
_MOST_PHOTOS = 100  # a person with more is drawn as if they had this many
_MISLABELLED = 0.3  # of the teacher's score for a sure match
_PHOTOS_A_PERSON = 4
_LOOKALIKES = 100
_SEARCHED = 10_000  # so many faces are searched for one face's look-alikes
_FACES_A_FAULT = 16
_LIGHTING_WEIGHT = 4  # on the same scale as the weights in FAULTS
_FAMILY_SHARE = 0.25  # of the draws of people for a Siamese batch
_FAMILY = re.compile(r"(F\d+)_MID\d+")  # a person's folder in Families in the Wild, as recipes/arrange.py names it


class FaceData:
    """The packs' faces for a network that takes `size` pixels and gives `dimension` values."""

    def __init__(
        self,
        packs: Sequence[Path],
        size: int,
        dimension: int,
        seed: int,
        progress: Progress,
        teacher: Path | None = None,
        exclude: Sequence[Path] = (),
        blend_share: float = BLEND_SHARE,
        fault_share: float = 0.0,
        lighting: Path | None = None,
        label_weight: float = 1.0,
    ) -> None:
        if lighting and not fault_share:
            raise FaceVerifyError("--lighting needs --faults, the share of each batch that gets a fault")
        self.pack = pack = Pack(packs)
        self._seed, self._blend_share = seed, blend_share if teacher else 0
        self._fault_share, self._lighting = fault_share, lighting
        self._faults = FAULTS | ({Lighting(lighting): _LIGHTING_WEIGHT} if lighting else {})
        self.preprocessing = face_preprocessing(size)
        self._teacher = Teacher(teacher, pack) if teacher else None
        usable, people = ~pack.aside, pack.people
        if self._teacher:
            taught, embed = self._teacher.targets(pack, progress), self._teacher.embed
            self._same_person = same_person_score(taught)
            reserved = [person_means(taught[pack.aside], people[pack.aside])]
            for other in (Pack([folder]) for folder in exclude):
                reserved.append(person_means(self._teacher.targets(other, progress), other.people))
            usable &= ~resembling(taught, people, np.concatenate(reserved), self._same_person)
            # A face that is unlike the rest of its folder is someone else's, so it loses its label.
            others = means_of_the_others(taught, people)
            unlike = np.sum(taught * unit_length(others), axis=1) < _MISLABELLED * self._same_person
            people = np.where(unlike & others.any(axis=1), NO_PERSON, people)
            # A network that we trained has learnt spread targets already.
            fits = self._teacher.is_ours and taught.shape[1] == dimension
            self._teaches_itself = fits and self._teacher.takes_inputs_of(self.preprocessing)
            space = unit_length if fits else TargetSpace(taught[usable], dimension)
            self.targets = toward_person(space(taught), people, label_weight)
        elif exclude:
            raise FaceVerifyError("--exclude needs --teacher, which recognises the people to leave out")
        else:
            usable &= people != NO_PERSON
        self.faces = np.flatnonzero(usable)

        # Classes are numbered from the person with the most faces down.
        labelled = self.faces[people[self.faces] != NO_PERSON]
        _, inverse, counts = np.unique(people[labelled], return_inverse=True, return_counts=True)
        if np.sum(counts > 1) < 2:
            raise FaceVerifyError(f"{packs[0]}: training takes two people with two photos each, besides those aside")
        self.classes = np.full(len(pack), NO_PERSON, np.int32)
        self.classes[labelled] = np.argsort(np.argsort(-counts, kind="stable"))[inverse]
        self._by_class = labelled[np.argsort(self.classes[labelled], kind="stable")]
        self._class_starts = np.concatenate([[0], np.sort(counts)[::-1].cumsum()])
        self.class_count = len(counts)
        self._pairable_classes = int(np.sum(counts > 1))

        turned = np.clip(abs(pack.nose_offsets[self.faces]) / PROFILE_NOSE_OFFSET, 0, 1) ** 3
        photos = np.bincount(people[self.faces] + 1)[people[self.faces] + 1]
        common = np.where(people[self.faces] == NO_PERSON, 1, np.minimum(1, _MOST_PHOTOS / photos))
        self._weights = np.cumsum(common + _PROFILE_WEIGHT * turned)
        self._order = functools.lru_cache(2)(self._epoch)
        self._by_source = [self.faces[pack.sources[self.faces] == source] for source in range(len(packs))]
        self._covers = Covers(pack, self._order(0), self._random(4, 0))
        self._take, self._take_covers = devices().rows_of(pack.shards), devices().rows_of([self._covers.rgba])
        self._varied = Variation(self.preprocessing)
        if self._teacher:
            self._blends = Blends(pack, self._take, self._order(0), seed, lambda crops: space(embed(crops)))

    @property
    def has_teacher(self) -> bool:
        return self._teacher is not None

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "data": [folder.resolve().name for folder in self.pack.folders],
            "faces": len(self.faces),
            "people": self.class_count,
            "blends": self._blend_share,
            "faults": self._fault_share,
            "lighting": self._lighting and self._lighting.resolve().name,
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
            faces = np.concatenate([self._order(epoch)[places[epochs == epoch]] for epoch in np.unique(epochs)])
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
        others = self._by_source[self.pack.sources[anchor]]
        others = random.choice(others, min(len(others), _SEARCHED), replace=False)
        nearest = others[np.argsort(-(self.targets[others] @ self.targets[anchor]))[:_LOOKALIKES]]
        return random.permutation(nearest)[: _LOOKALIKES // 10 * _PHOTOS_A_PERSON]

    def _as_people(self, unlabelled: np.ndarray) -> np.ndarray:
        """A label for each unlabelled face: its own, unless the teacher matches it with an earlier face."""
        if not len(unlabelled):
            return unlabelled
        return (self.targets[unlabelled] @ self.targets[unlabelled].T > self._same_person).argmax(axis=1)

    def _some_people(self, random: np.random.Generator) -> np.ndarray:
        """Classes for a batch: a family or, with a teacher, look-alikes. Random strangers are too easy."""
        if self._families and random.random() < _FAMILY_SHARE:
            return random.permutation(self._families[random.integers(len(self._families))])
        if not self._teacher or self._pairable_classes < 10 * _LOOKALIKES:
            return random.permutation(self._pairable_classes)[:256]
        means = self.class_means[: self._pairable_classes]
        nearest = np.argsort(-(means @ means[random.integers(len(means))]))[:_LOOKALIKES]
        return random.choice(nearest, _LOOKALIKES // 10, replace=False)

    @functools.cached_property
    def _families(self) -> list[list[int]]:
        """The classes of each family."""
        members: dict[str, list[int]] = {}
        for person, label in enumerate(self.pack.labels[self._by_class[self._class_starts[:-1]]]):
            if family := _FAMILY.fullmatch(label):
                members.setdefault(family[1], []).append(person)
        return list(members.values())

    @functools.cached_property
    def class_means(self) -> np.ndarray:
        """The teacher's mean embedding of each class."""
        return person_means(self.targets, self.classes)

    def _epoch(self, number: int) -> np.ndarray:
        """One epoch's faces, shuffled. Each is repeated or left out in proportion to its weight."""
        random, count = self._random(0, number), len(self.faces)
        marks = (np.arange(count) + random.random()) * self._weights[-1] / count
        return random.permutation(self.faces[np.searchsorted(self._weights, marks)])

    def _random(self, purpose: int, number: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, purpose, number])

    def _blend_count(self, size: int) -> int:
        return int(size * self._blend_share)

    def _batch(self, faces: np.ndarray, number: int, size: int, random: np.random.Generator) -> Batch:
        crops, nose_offsets = [self._take(faces)], self.pack.nose_offsets[faces]
        batch = {"people": np.pad(self.classes[faces], (0, size - len(faces)), constant_values=NO_PERSON)}
        if self._teacher:
            batch["targets"] = self.targets[faces]
        if size > len(faces):
            blends, blend_offsets, blend_targets = self._blends.for_batch(number, size - len(faces))
            crops, nose_offsets = [*crops, blends], np.concatenate([nose_offsets, blend_offsets])
            batch["targets"] = np.concatenate([batch["targets"], blend_targets])
        # A network that learns to read a face in shadow forgets covers, unless it sees more of them.
        covers = self._covers.choose(nose_offsets, random, 2 if self._fault_share else 1)
        if not self._fault_share:
            return batch | {"faces": self._varied(crops, self._take_covers(covers), random)}
        harmed, has_fault = self._with_faults(np.concatenate(crops), random)
        # A cover on top of a fault would leave too little of the face to learn from.
        inputs = np.asarray(self._varied([harmed], self._take_covers(np.where(has_fault, 0, covers)), random))
        if self._teacher and self._teaches_itself:
            # A face with no fault keeps the teacher's output for this very input, even under a cover.
            # The bare face's target is a noisier guide, and did worse on people set aside.
            batch["lengths"] = np.zeros(size, np.float32)
            if len(kept := np.flatnonzero(~has_fault)):
                batch["targets"][kept], batch["lengths"][kept] = self._teacher.embed_inputs(inputs[kept])
        return batch | {"faces": inputs}

    def _with_faults(self, crops_rgb: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The crops, with one fault applied to each of some parts of the batch; and which faces got a fault.

        Their shadows are lifted, as the exported model's preprocessing will do.
        """
        kinds, weights = list(self._faults), np.array(list(self._faults.values()))
        has_fault = np.zeros(len(crops_rgb), bool)
        for start in range(0, len(crops_rgb), _FACES_A_FAULT):
            if random.random() < self._fault_share:
                fault = kinds[random.choice(len(kinds), p=weights / weights.sum())](random)
                part = slice(start, start + _FACES_A_FAULT)
                crops_rgb[part], has_fault[part] = [lift_shadows(fault(crop)) for crop in crops_rgb[part]], True
        return crops_rgb, has_fault
