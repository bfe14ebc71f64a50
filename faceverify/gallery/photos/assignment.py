"""Which face is whose, where photos list names without places. These are functions of arrays, and read no gallery.

Two steps alternate. Each name gets a template from the faces that are probably theirs in other photos; then the names
of each photo are shared out among its faces, one to one, by how well they fit. The constants were chosen on the tuning
families of benchmarks/listed_names.py.
"""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

import numpy as np

from faceverify.models.calibration import Calibration

_ROUNDS, _MESSAGES = 5, 6
_LISTED_ODDS = 30.0  # that a photo's one face is its one listed person, before anything else is known
_SLOPE = 3.0  # log odds for each `alike` by which a score passes `_EVEN`
_EVEN = 0.6  # in `alike`s
_LOWEST, _HIGHEST = -3.0, 9.0  # log odds; a face changes with age, and a sibling's may be very like it
_HALF_TRUST = 0.5  # the faces behind a template at which its score counts half
_SURE = 0.6  # the probability needed in a photo that lists as many names as it has faces
_SURE_AMONG_UNLISTED = 0.9
# The listed person may have their back turned, beside a stranger. So a face needs this share of the score that the
# name's other faces reach among themselves, or else `alike`.
_LEAST_SHARE = 0.35
_ABSENT_FAR = 0.05  # a companion is absent from a photo if no unnamed face there reaches this threshold
_SELDOM = 0.1  # the least share of a name's photos from which a companion must seem absent
_LEAD, _LEAD_OVER_UNNAMED = 0.02, 0.4  # in `alike`s
_SAMPLE = 128  # so many of a name's photos are searched for one that lacks a companion


class Listed(NamedTuple):
    """A photo's unnamed faces, as rows of the embeddings, and the listed names that have no face yet."""

    faces: Sequence[int]
    names: Sequence[int]


class Known(NamedTuple):
    """The faces that a name has already."""

    template: np.ndarray
    faces: int


def assign(
    embeddings: np.ndarray,
    photos: Sequence[Listed],
    calibration: Calibration,
    known: Mapping[int, Known] = {},
    denied: Set[tuple[int, int]] = frozenset(),
) -> dict[int, int]:
    """The name of each face whose name is sure. `denied` holds pairs of a face and a name that it cannot have."""
    pairs = [
        (face, name, number)
        for number, photo in enumerate(photos)
        for name in photo.names
        for face in photo.faces
        if (face, name) not in denied
    ]
    if not pairs:
        return {}
    faces, names, numbers = np.array(sorted(pairs, key=lambda pair: pair[1])).T
    # A slot is one name in one photo. The pairs of a slot, and the slots of a name, lie together.
    slots = np.cumsum(np.r_[0, (np.diff(names) != 0) | (np.diff(numbers) != 0)])
    by_name = np.split(np.arange(len(names)), np.flatnonzero(np.diff(names)) + 1)
    log_odds, plausible = np.zeros(len(faces)), np.ones(len(faces), bool)
    for _ in range(_ROUNDS):
        shares = _one_to_one(_LISTED_ODDS * np.exp(log_odds), faces, slots)
        for rows in by_name:
            theirs = embeddings[faces[rows]], shares[rows], slots[rows] - slots[rows[0]]
            log_odds[rows], plausible[rows] = _fits(*theirs, known.get(names[rows[0]]), calibration.alike())
    shares = _one_to_one(_LISTED_ODDS * np.exp(log_odds), faces, slots)
    least = np.array([_SURE if len(one.names) >= len(one.faces) else _SURE_AMONG_UNLISTED for one in photos])[numbers]
    likely, sure = (
        dict(zip(faces[kept].tolist(), names[kept].tolist(), strict=True))
        for kept in (shares > 0.5, (shares > least) & plausible)
    )
    doubtful = _interchangeable(embeddings, photos, likely, known, calibration)
    return {face: name for face, name in sure.items() if face not in doubtful}


def _one_to_one(odds: np.ndarray, faces: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """Each pair's probability, by belief propagation, if no face has two names and no name two faces of a photo."""
    free = np.ones(len(odds))  # how free the other faces leave the pair's name
    for _ in range(_MESSAGES):
        claim = odds / (1 + np.bincount(faces, odds * free)[faces] - odds * free)
        free = 1 / (1 + np.bincount(slots, claim)[slots] - claim)
    return odds * free / (1 + np.bincount(faces, odds * free)[faces])


def _fits(
    embeddings: np.ndarray, shares: np.ndarray, slots: np.ndarray, known: Known | None, alike: float
) -> tuple[np.ndarray, np.ndarray]:
    """The log odds that each face has one given name, and whether that is plausible, from the name's other photos.

    `shares` are the faces' weights in the name's template.
    """
    weights = shares.astype(np.float32)
    in_photo = np.add.reduceat(embeddings * weights[:, None], np.flatnonzero(np.diff(slots, prepend=-1)))
    others = in_photo.sum(axis=0) - in_photo + (known.template * known.faces if known else 0)
    counts = np.maximum(shares.sum() - np.bincount(slots, shares) + (known.faces if known else 0), 1e-6)
    typical = float(np.linalg.norm(embeddings, axis=1).mean())
    # Half stretched to the length of a face: a mean of faces that disagree should match none of them well.
    scale = np.sqrt(typical / (np.linalg.norm(others, axis=1) * counts + 1e-6))
    scores = np.einsum("fv,fv->f", embeddings, others[slots]) * scale[slots]
    log_odds = np.clip(_SLOPE * (scores / alike - _EVEN), _LOWEST, _HIGHEST)
    among_themselves = (np.linalg.norm(others, axis=1) ** 2 / counts / (counts + 2))[slots]
    plausible = (scores >= np.minimum(alike, _LEAST_SHARE * among_themselves)) | (counts[slots] < _HALF_TRUST)
    return (counts / (counts + _HALF_TRUST))[slots] * log_odds, plausible


def _interchangeable(
    embeddings: np.ndarray,
    photos: Sequence[Listed],
    named: dict[int, int],
    known: Mapping[int, Known],
    calibration: Calibration,
) -> set[int]:
    """The named faces that could as well be swapped with another in their photo, as when two people are never apart."""
    beside = {
        face: [other for other in one.faces if other != face] for one in photos for face in one.faces if face in named
    }
    by_name, told = defaultdict[int, list[int]](list), set[tuple[int, int]]()
    for face, name in named.items():
        by_name[name].append(face)
    for name, faces in by_name.items():
        if pairs := [(face, other) for face in faces for other in beside[face]]:
            leads = _leads(embeddings, np.array(pairs), {face: beside[face] for face in faces}, named, calibration)
            if name in known:
                own, others = (embeddings[rows] @ known[name].template for rows in np.array(pairs).T)
                leads = np.maximum(leads, own - others)
            needed = np.array([_LEAD if other in named else _LEAD_OVER_UNNAMED for _, other in pairs])
            told.update(itertools.compress(pairs, leads > needed * calibration.alike()))
    return {
        face for face in named if any((face, other) not in told and (other, face) not in told for other in beside[face])
    }


def _leads(
    embeddings: np.ndarray,
    pairs: np.ndarray,
    beside: dict[int, list[int]],
    named: dict[int, int],
    calibration: Calibration,
) -> np.ndarray:
    """For each (face, companion) of one name: how much better the face fits the photos that lack that companion."""
    sample = sorted(beside, key=lambda face: len(beside[face]))[:_SAMPLE]
    faces, companions = embeddings[pairs[:, 0]], embeddings[pairs[:, 1]]
    their_names = np.array([named.get(other, -1) for other in pairs[:, 1].tolist()])
    absent, least = np.ones((len(pairs), len(sample)), bool), calibration.at(_ABSENT_FAR).score
    surely = absent.copy()  # Everyone there is known to be someone else.
    for column, face in enumerate(sample):
        if others := beside[face]:
            names = [named.get(other, -2) for other in others]
            unnamed = [other for other in others if other not in named]
            like = companions @ embeddings[others].T >= np.where(
                np.array(names) < 0, least, calibration.one_to_one().score
            )
            could_be = (np.array(names) < 0) | (their_names[:, None] < 0)
            absent[:, column] = ~(np.isin(their_names, names) | (like & could_be).any(axis=1))
            surely[:, column] = absent[:, column] & (not unnamed) & (their_names >= 0)
    # A companion may be there and be missed, so a few photos in which they only seem absent show nothing.
    witnesses = np.where((absent.mean(axis=1) >= _SELDOM)[:, None], absent, surely)
    return ((faces - companions) @ embeddings[sample].T * witnesses).sum(axis=1) / np.maximum(witnesses.sum(axis=1), 1)
