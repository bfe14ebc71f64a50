"""Clustering the unnamed faces into likely people."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from faceverify.errors import FaceVerifyError
from faceverify.gallery.core import Core
from faceverify.gallery.results import Group
from faceverify.gallery.store import faces, groups, people
from faceverify.gallery.store.database import Db
from faceverify.gallery.store.groups import Sides
from faceverify.system.workers import chunks

_NEIGHBOURS = 16
_WRONG_JOINS_A_FACE = 0.05


@dataclass(slots=True)
class _Cluster:
    rows: list[int]
    total: np.ndarray
    photos: set[bytes]
    sides: Sides


def cluster(unit_embeddings: np.ndarray, photos: list[bytes], sides: list[Sides], similarity: float) -> list[list[int]]:
    """Average linkage along each face's nearest neighbours, closest pairs first. Gives groups of two or more rows.

    Two faces of one photo never share a group, nor do faces that the user split.
    """
    from faceverify.gallery.vectors import neighbours

    scores, nearest = neighbours(unit_embeddings, _NEIGHBOURS)
    rows, ranks = np.nonzero((scores >= similarity) & (nearest >= 0))
    order = np.argsort(-scores[rows, ranks], kind="stable")
    cluster_of = [_Cluster([row], unit_embeddings[row], {photos[row]}, dict(sides[row])) for row in range(len(photos))]
    for row, other in zip(rows[order].tolist(), nearest[rows, ranks][order].tolist(), strict=True):
        large, small = cluster_of[row], cluster_of[other]
        if large is small or large.total @ small.total < similarity * len(large.rows) * len(small.rows):
            continue
        if len(large.rows) < len(small.rows):
            large, small = small, large
        split_apart = any(large.sides.get(split, side) != side for split, side in small.sides.items())
        if large.photos.isdisjoint(small.photos) and not split_apart:
            large.rows += small.rows
            large.total = large.total + small.total
            large.photos |= small.photos
            large.sides |= small.sides
            for moved in small.rows:
                cluster_of[moved] = large
    return [group.rows for row, group in enumerate(cluster_of) if len(group.rows) > 1 and group.rows[0] == row]


def current_groups(core: Core, refresh: bool) -> list[Group]:
    """The stored groups, largest first; worked out again first if asked and if the faces have changed."""
    model = core.pipeline().model
    with core.reading(model) as db:
        stale, stamp = refresh and not groups.is_current(db), groups.inputs_stamp(db)
        if stale:
            candidates, every_side = groups.candidates(db), groups.every_side(db)
            ids = [face_id for face_id, _ in candidates]
            parts = [faces.embeddings(db, part)[1] for part in chunks(ids, 20_000)]
    if stale:
        similarity = model.calibration.at(min(1e-4, _WRONG_JOINS_A_FACE / max(len(ids), 1))).similarity
        sides = [every_side.get(face_id, {}) for face_id in ids]
        found = cluster(np.concatenate(parts), [photo for _, photo in candidates], sides, similarity) if ids else []
        with core.writing(model) as db:
            groups.replace(db, ([ids[row] for row in rows] for rows in found), stamp)
    with core.database.reading() as db:
        return [Group(number, tuple(sorted(face_ids))) for number, face_ids in groups.listing(db)]


def name_group(db: Db, group: int, name: str) -> int:
    person = people.find_or_add(db, name)
    return name_faces(db, set(_members(db, group)) - people.rejected_faces(db, person), name)


def name_faces(db: Db, face_ids: Iterable[int], name: str) -> int:
    if not (stored := faces.by_id(db, face_ids)):
        raise FaceVerifyError("none of those faces can be given this name; list the faces again")
    people.name_faces(db, stored, people.find_or_add(db, name))
    for previous in {face.person for face in stored.values() if face.person}:
        people.refresh(db, previous)
    return len(stored)


def split_group(db: Db, group: int, leaving: list[int]) -> None:
    members = set(_members(db, group))
    if not leaving or not set(leaving) < members:
        raise FaceVerifyError(f"expected some but not all of the faces of group {group}, got {leaving}")
    groups.split(db, sorted(members - set(leaving)), sorted(set(leaving)))


def _members(db: Db, group: int) -> list[int]:
    if not (members := groups.members(db, group)):
        raise FaceVerifyError(f"no group {group} in the gallery; list the groups again")
    return members
