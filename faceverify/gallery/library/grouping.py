"""Groups of unnamed faces: taking in new faces, listing the groups, and the user's word on them."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from faceverify.errors import FaceVerifyError
from faceverify.faces.pipeline import Pipeline
from faceverify.gallery.bound_store import BoundStore
from faceverify.gallery.candidates import Ranking
from faceverify.gallery.library.clustering import Clusters
from faceverify.gallery.results import Group
from faceverify.gallery.store import Transaction
from faceverify.models.calibration import Calibration
from faceverify.reasons import Reason
from faceverify.system.workers import chunks
from faceverify.verification.templates import template_of

_NEIGHBOURS = 16
_WRONG_JOINS_A_FACE = 0.05
_LOOSEST_TEMPLATE_FAR = 5e-5  # beyond it, small libraries of the people set aside from training lose precision
_FACES_FOR_SUGGESTION = 16
_MANY_FACES = 2000


def current_groups(bound: BoundStore, refresh: bool, ignored: bool, offset: int, limit: int | None) -> list[Group]:
    pipeline = bound.ready()
    while refresh and not _take_in_new_faces(bound, pipeline):
        pass
    with bound.reading(pipeline) as tx:
        ranking = Ranking(tx, pipeline.model.calibration)
        listing = tx.groups.listing(ignored, offset, limit)
        return [group for some in chunks(listing, 256) for group in _with_suggestions(tx, ranking, some)]


def _take_in_new_faces(bound: BoundStore, pipeline: Pipeline) -> bool:
    """Clusters without holding a lock. Gives False if another program changed the groups meanwhile."""
    with bound.reading(pipeline) as tx:
        if not (waiting := tx.groups.waiting()):
            return True
    with bound.reading(pipeline, long=len(waiting) > _MANY_FACES) as tx:
        version = tx.groups.version()
        clusters, numbers = _clusters_with(tx, pipeline.model.calibration, tx.groups.waiting())
    with bound.transaction(pipeline, "derive", long=len(waiting) > _MANY_FACES) as tx:
        if tx.groups.version() != version:
            return False
        # Groups that are joined keep the oldest number.
        earlier = [min(filter(None, map(numbers.get, cluster)), default=None) for cluster in clusters]
        fresh = iter(
            tx.groups.new_numbers(sum(len(one) > 1 and not old for one, old in zip(clusters, earlier, strict=True)))
        )
        for cluster, number in zip(clusters, earlier, strict=True):
            number = number or (next(fresh) if len(cluster) > 1 else None)
            tx.groups.put(
                {face_id: number for face_id in cluster if face_id not in numbers or numbers[face_id] != number}
            )
    return True


def _clusters_with(
    tx: Transaction, calibration: Calibration, waiting: list[int]
) -> tuple[list[list[int]], dict[int, int | None]]:
    """Clusters of the waiting faces and the groups near them; and the present group of each face that has been seen."""
    if not waiting:
        return [], {}
    far = min(1e-4, _WRONG_JOINS_A_FACE / max(tx.faces.count_searchable(), 1))
    new_ids, new_embeddings = tx.faces.embeddings(waiting)
    nearest = tx.index.neighbours(new_embeddings, _NEIGHBOURS, calibration.one_to_one().score)
    numbers = tx.groups.numbers(np.setdiff1d(nearest, new_ids).tolist())
    groups = tx.groups.members(set(filter(None, numbers.values())))
    numbers |= {face_id: number for number, members in groups.items() for face_id in members}
    old_ids, old_embeddings = tx.faces.embeddings(numbers)
    ids = np.concatenate([new_ids, old_ids])
    embeddings = np.concatenate([new_embeddings, old_embeddings]) if numbers else new_embeddings

    row_of = np.full(max(ids.max(), nearest.max(initial=0)) + 1, -1)
    row_of[ids] = np.arange(len(ids))
    pictures, labels = tx.faces.pictures(ids), tx.labels.of(ids)
    clusters = Clusters(
        embeddings, [pictures[one] for one in ids.tolist()], [labels[one].sides for one in ids.tolist()]
    )
    for members in groups.values():
        clusters.keep_together(row_of[members].tolist())
    rows, ranks = np.nonzero(row_of[nearest] >= 0)
    pairs = np.stack([rows, row_of[nearest[rows, ranks]]], axis=1)
    clusters.link(pairs, calibration.at(far).score, calibration.at(min(_LOOSEST_TEMPLATE_FAR, far)).score)
    return [ids[rows].tolist() for rows in clusters.rows()], numbers


def _with_suggestions(tx: Transaction, ranking: Ranking, groups: Sequence[tuple[int, list[int]]]) -> list[Group]:
    if not ranking.people:
        return [Group(number, tuple(members), None) for number, members in groups]
    samples = [members[:: 1 + len(members) // _FACES_FOR_SUGGESTION] for _, members in groups]
    ids, embeddings = tx.faces.embeddings(itertools.chain(*samples))
    templates = np.array([template_of(embeddings[np.searchsorted(ids, sample)]) for sample in samples])
    listed, ruled_out = [], tx.labels.ruled_out(ids)
    for (number, members), sample, best in zip(groups, samples, ranking.rivals(templates, None), strict=True):
        rejected = best and 2 * sum((face_id, best.row) in ruled_out for face_id in sample) >= len(sample)
        listed.append(Group(number, tuple(members), best.candidate if best and not rejected else None))
    return listed


def members_of(tx: Transaction, group: int) -> list[int]:
    if not (members := tx.groups.members([group]).get(group)):
        raise FaceVerifyError(f"no group {group} in the gallery; list the groups again", Reason.UNKNOWN_FACE)
    return members


def split_group(tx: Transaction, group: int, face_ids: Iterable[int]) -> int | None:
    """Gives the number of the group that the faces now form, unless there is only one."""
    members, leaving = set(members_of(tx, group)), set(face_ids)
    if strangers := leaving - members:
        raise FaceVerifyError(
            f"face {min(strangers)} is not in group {group}; list the groups again", Reason.UNKNOWN_FACE
        )
    if not leaving or leaving == members:
        raise FaceVerifyError(f"choose some of the faces of group {group} to split off, and leave at least one in it")
    tx.journal.begin("split")
    tx.labels.split(members - leaving, leaving)
    (number,) = tx.groups.new_numbers(1)
    tx.groups.put(dict.fromkeys(leaving, number))
    return number if len(leaving) > 1 else None


def set_ignored(tx: Transaction, groups: int | Iterable[int], ignored: bool) -> int:
    """Gives the number of faces. Those that join an ignored group later are hidden with it."""
    numbers = {groups} if isinstance(groups, int) else set(groups)
    face_ids = [face_id for group in numbers for face_id in members_of(tx, group)]
    labels = tx.labels.of(face_ids)
    if changing := [face_id for face_id in face_ids if labels[face_id].ignored != ignored]:
        tx.journal.begin("ignore" if ignored else "restore")
        tx.labels.put({face_id: replace(labels[face_id], ignored=ignored) for face_id in changing})
    return len(face_ids)
