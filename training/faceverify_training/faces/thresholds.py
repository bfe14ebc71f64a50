"""A network's cohort and calibration, from every kind of face that makes strangers look alike."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from faceverify.evaluation.calibrate import Embed, LabelledFaces, calibration_of, embeddings_of, with_cohort
from faceverify.evaluation.cohort import PHOTOS_A_PERSON, few_of_each, fit_cohort, stranger_pairs
from faceverify.faces.align import PROFILE_NOSE_OFFSET, similarity_to_template
from faceverify.faces.check import FaceCheck
from faceverify.faces.close_up import Crop
from faceverify.faces.quality import judged
from faceverify.models.calibration import DEFAULT_FAR, Calibration, fit_alike_factor, mixed_pair_discounts
from faceverify.models.cohort import Cohort
from faceverify.models.embedder import CROP_SIDE, lengths
from faceverify_training.faces.demographics import alike_sets, groups_of
from faceverify_training.faces.faults import COHORT_DISTORTIONS, DrawFault
from faceverify_training.faces.occlusions import (
    in_flat_sunglasses,
    in_plain_mask,
    masked,
    wears_sunglasses,
    with_sunglasses,
)
from faceverify_training.faces.pack import NO_PERSON, Pack

FACES_A_KIND = 1500
_LEAST_PEOPLE = 2000  # for a cohort; fewer would leave most kinds out
_LEAST_IN_A_KIND = 200
_TURNED = 0.9 * PROFILE_NOSE_OFFSET
_SEARCHED_A_WEARER = 60  # about 1 face in 100 is in sunglasses
_TOLERANCE = 1.5  # times the stated rate for the hardest kind, so that other samples of it stay under twice the rate

# These groups mix the ethnic groups, so they are never the hardest.
_MIXES = ("Aged 20 to 39", "Aged 40 to 59", "Male adults", "Female adults")


@dataclass(frozen=True)
class Kind:
    """Faces that have something in common. One without a label is a person of its own."""

    crops_rgb: list[np.ndarray]
    people: np.ndarray


@dataclass(frozen=True)
class Alike:
    """Usable faces of strangers who share an age, a sex and an origin."""

    crops_rgb: list[np.ndarray]
    qualities: np.ndarray


@dataclass(frozen=True)
class Kinds:
    """Faces by kind. The cohort is fitted to `cohort`, and the thresholds must hold on `held_out`."""

    cohort: dict[str, Kind]
    held_out: dict[str, Kind]
    portraits: np.ndarray  # the photos of the largest labelled pack that were set aside
    alike: list[Alike]


def fit_thresholds(
    embed: Embed, faces: Pack | Kinds, aside: LabelledFaces, far: float = DEFAULT_FAR, headroom: float = 1.0
) -> tuple[Cohort | None, Calibration]:
    """A network's cohort and calibration. `embed` gives its outputs, and `aside` are people whom it never saw.

    A pack of too few people gets no cohort, and thresholds from `aside` alone.
    """
    if isinstance(faces, Pack):
        if len(np.unique(_people(faces)[~faces.aside])) < _LEAST_PEOPLE:
            return None, calibration_of(with_cohort(embed, None), aside, far, headroom=headroom)
        faces = gather_kinds(faces)
    cohort = None
    if kinds := list(faces.cohort.values()):
        people = np.concatenate([kind.people for kind in kinds])
        rows = np.split(np.arange(len(people)), np.cumsum([len(kind.people) for kind in kinds])[:-1])
        cohort = fit_cohort(np.concatenate([embeddings_of(embed, kind.crops_rgb) for kind in kinds]), people, rows)
    hardest = 0.0
    for kind in faces.held_out.values():
        embeddings = embeddings_of(with_cohort(embed, cohort), kind.crops_rgb)
        strangers = (embeddings @ embeddings.T)[stranger_pairs(embeddings, kind.people)]
        hardest = max(hardest, float(np.quantile(strangers, 1 - _TOLERANCE * DEFAULT_FAR)))
    # Other packs hold relatives, and photos decades apart, which would stand for neither strangers nor clear pairs.
    (portraits,) = np.nonzero(np.isin(aside.photos, faces.portraits))
    aside = aside.only(portraits) if len(portraits) > len(aside.photos) / 3 else aside
    calibration = calibration_of(with_cohort(embed, cohort), aside, far, headroom=headroom, least=hardest)
    return cohort, with_alike_factor(calibration, with_cohort(embed, cohort), faces.alike)


def with_alike_factor(calibration: Calibration, embed: Embed, sets: list[Alike]) -> Calibration:
    scores = []
    for alike in sets:
        embeddings = embeddings_of(embed, alike.crops_rgb)
        sides = np.array(np.nonzero(stranger_pairs(embeddings, np.arange(len(embeddings)))))
        discounts = mixed_pair_discounts(lengths(embeddings)[sides], alike.qualities[sides])
        scores.append((embeddings @ embeddings.T)[*sides] / discounts)
    return replace(calibration, alike_factor=fit_alike_factor(calibration, np.concatenate(scores)) if sets else None)


def gather_alike(pack: Pack, count: int) -> list[Alike]:
    """Up to `count` faces from each set of one age, sex and origin that has at least half as many.

    The faces set aside are not used, so that they can serve for reporting.
    """
    check, sets = FaceCheck(), []

    def quality(row: int) -> float:
        box, landmarks = pack.detections[row, :4], pack.detections[row, 4:14].reshape(5, 2)
        frame = CROP_SIDE / abs(similarity_to_template(landmarks)[0])
        return judged(box, landmarks, 1.0, Crop(pack[row], frame, check.chances(pack[row]))).quality

    for rows in alike_sets(pack.photos, pack.sources):
        if len(rows := np.random.default_rng(0).permutation(rows[~pack.aside[rows]])[:count]) >= count / 2:
            qualities = np.array([quality(row) for row in rows])
            sets.append(Alike([pack[row] for row in rows[qualities > 0]], qualities[qualities > 0]))
    return sets


def gather_kinds(pack: Pack, count: int = FACES_A_KIND) -> Kinds:
    """Up to `count` faces of each kind. Faces of a known age that were set aside are left for reporting."""
    random, people = np.random.default_rng(0), _people(pack)
    training, aside = (random.permutation(np.flatnonzero(side)) for side in (~pack.aside, pack.aside))
    groups = groups_of(pack.photos)
    in_groups = np.any([*groups.values()], axis=0)
    # Strangers from one source are more alike than a mix, so the faces to cover come from one.
    portraits = pack.sources == np.bincount(pack.sources[pack.people != NO_PERSON], minlength=1).argmax()

    def drawn(rows: np.ndarray, draw: Callable[[int], np.ndarray] = pack.__getitem__, most: int = count) -> Kind:
        rows = rows[few_of_each(people[rows], PHOTOS_A_PERSON)][:most]
        return Kind([draw(row) for row in rows], people[rows])

    def conditions(rows: np.ndarray, parts: int) -> dict[str, Kind]:
        rows = rows[~(in_groups & pack.aside)[rows]]
        wearers = np.array([row for row in rows[: _SEARCHED_A_WEARER * count] if wears_sunglasses(pack[row])], int)
        kinds = {
            f"pack {source}, {folder.name}": drawn(
                rows[((pack.sources == source) & ~in_groups)[rows]], most=parts * count
            )
            for source, folder in enumerate(pack.folders)
        }
        kinds |= {"turned": drawn(rows[abs(pack.nose_offsets[rows]) > _TURNED]), "real sunglasses": drawn(wearers)}
        covers = covers_for(pack, wearers, random)
        kinds |= {name: drawn(random.permutation(rows[portraits[rows]]), draw) for name, draw in covers.items()}
        others = rows[~portraits[rows]]
        return kinds | {
            f"{name}, other packs": drawn(random.permutation(others), covers[name], (parts - 1) * count)
            for name in ("blue masks", "drawn sunglasses")
        }

    cohort, held_out = conditions(training, 2), conditions(aside, 1)
    for name, fault in COHORT_DISTORTIONS.items():
        cohort[name] = drawn(random.permutation(training[portraits[training]]), partial(_harmed, pack, fault, random))
    for kinds, half in zip((cohort, held_out), np.array_split(training, 2), strict=True):
        kinds |= {name: drawn(half[groups[name][half]], most=2 * count // 3) for name in groups if name not in _MIXES}
    alike = gather_alike(pack, count // 5)
    return Kinds(_large_enough(cohort), _large_enough(held_out), pack.photos[portraits & pack.aside], alike)


def covers_for(pack: Pack, wearers: np.ndarray, random: np.random.Generator) -> dict[str, Callable[[int], np.ndarray]]:
    """Ways to hide part of a row's face. `wearers` are rows in real sunglasses."""
    offsets = pack.nose_offsets
    wearers = wearers[np.argsort(offsets[wearers])]

    def in_sunglasses(row: int) -> np.ndarray:
        alike = int(np.searchsorted(offsets[wearers], offsets[row] + random.normal(0, 1.5)))
        return with_sunglasses(pack[row], pack[wearers[min(alike, len(wearers) - 1)]], random)

    covers = {
        "drawn masks": lambda row: masked(pack[row], offsets[row], random),
        "blue masks": lambda row: in_plain_mask(pack[row], (160, 200, 228), random),
        "white masks": lambda row: in_plain_mask(pack[row], (235, 235, 235), random),
        "black masks": lambda row: in_plain_mask(pack[row], (25, 25, 28), random),
        "drawn sunglasses": lambda row: in_flat_sunglasses(pack[row], random),
        "low resolution": lambda row: _coarse(pack[row], int(random.integers(30, 46))),
    }
    return covers | ({"pasted sunglasses": in_sunglasses} if len(wearers) else {})


def _harmed(pack: Pack, fault: DrawFault, random: np.random.Generator, row: int) -> np.ndarray:
    return fault(random)(pack[row])


def _people(pack: Pack) -> np.ndarray:
    return np.where(pack.people == NO_PERSON, -1 - np.arange(len(pack)), pack.people)


def _large_enough(kinds: dict[str, Kind]) -> dict[str, Kind]:
    return {name: kind for name, kind in kinds.items() if len(kind.people) >= _LEAST_IN_A_KIND}


def _coarse(crop_rgb: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(cv2.resize(crop_rgb, (side, side), interpolation=cv2.INTER_AREA), crop_rgb.shape[:2])
