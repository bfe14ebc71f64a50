"""Groups of unnamed faces: taking in new faces, listing the groups, and splitting or ignoring them."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from faceverify.errors import FaceVerifyError
from faceverify.faces.pipeline import Pipeline
from faceverify.gallery.bound_store import BoundStore
from faceverify.gallery.matching.appearances import beside
from faceverify.gallery.matching.matcher import Matcher
from faceverify.gallery.photos.clustering import Cluster, Clusters
from faceverify.gallery.photos.listed import candidates
from faceverify.gallery.results import Group
from faceverify.gallery.shown import Shown, require_same_members
from faceverify.gallery.store import Transaction
from faceverify.models.calibration import STRANGERS_NAMED
from faceverify.models.embedder import lengths
from faceverify.reasons import Reason
from faceverify.system.workers import chunks

Result = TypeVar("Result")

_NEIGHBOURS = 16
_BURST = 0.75  # shots of one burst reach this share of the similarity of one shot saved twice
_MANY_FACES = 2000
_SPLIT_SAMPLE = 8


def current_groups(
    bound: BoundStore, refresh: bool, ignored: bool, offset: int, limit: int | None, suggest: bool
) -> list[Group]:
    pipeline = bound.ready()
    if refresh:
        refresh_groups(bound, pipeline)
    with bound.reading(pipeline) as tx:
        listing = tx.groups.listing(ignored, offset, limit)
        if not suggest:
            return [Group(number, tuple(members), None) for number, members in listing]
        matcher = Matcher(tx, pipeline.model.calibration)
        return [group for some in chunks(listing, 256) for group in _with_suggestions(matcher, some)]


def refresh_groups(bound: BoundStore, pipeline: Pipeline) -> None:
    while not _take_in_new_faces(bound, pipeline):
        pass


def prepare_groups(bound: BoundStore) -> None:
    """After many faces were added, group them now, so that the first search need not."""
    with bound.reading(pipeline := bound.ready()) as tx:
        waiting = len(tx.groups.waiting())
    if waiting > _MANY_FACES:
        refresh_groups(bound, pipeline)


def answered(
    bound: BoundStore, pipeline: Pipeline, ask: Callable[[Matcher], Result], far: float = STRANGERS_NAMED
) -> Result:
    """Run `ask` with a matcher. If it used a face that is not grouped yet, refresh the groups and run it again."""
    with bound.reading(pipeline) as tx:
        result = ask(matcher := Matcher(tx, pipeline.model.calibration, far))
        if not (matcher.asked and tx.groups.waiting(matcher.asked)):
            return result
    refresh_groups(bound, pipeline)
    with bound.reading(pipeline) as tx:
        return ask(Matcher(tx, pipeline.model.calibration, far))


def _take_in_new_faces(bound: BoundStore, pipeline: Pipeline) -> bool:
    """Group the new faces, holding no lock meanwhile. False if another program changed the groups first."""
    with bound.reading(pipeline) as tx:
        if not (waiting := tx.groups.waiting()):
            return True
    with bound.reading(pipeline, long=len(waiting) > _MANY_FACES) as tx:
        version = tx.groups.version()
        clusters, numbers = _clusters_with(Matcher(tx, pipeline.model.calibration), tx.groups.waiting())
        tx.index.leave_unsaved()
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


def _clusters_with(matcher: Matcher, waiting: list[int]) -> tuple[list[list[int]], dict[int, int | None]]:
    """Cluster the waiting faces with the groups near them. Also gives the present group of those groups' faces."""
    if not waiting:
        return [], {}
    tx = matcher.tx
    pairs = _near_pairs(matcher, *tx.faces.embeddings(waiting))
    numbers = tx.groups.numbers(np.setdiff1d(pairs, waiting).tolist())
    groups = tx.groups.members(set(filter(None, numbers.values())))
    numbers |= {face_id: number for number, members in groups.items() for face_id in members}
    joining = [*waiting, *numbers]

    others, people = _known_others(tx, joining)
    ids, embeddings = tx.faces.embeddings({*joining, *itertools.chain(*others.values())})
    row_of = np.full(max(ids.max(), pairs.max(initial=0)) + 1, -1)
    row_of[ids] = np.arange(len(ids))
    pictures, labels, covered = tx.faces.pictures(ids), tx.labels.of(ids), tx.faces.covered(ids)
    faces = [
        Cluster([row], {pictures[one]}, dict(labels[one].sides), row_of[others.get(one, [])].tolist(), one in covered)
        for row, one in enumerate(ids.tolist())
    ]
    clusters = Clusters(embeddings, faces)
    for members in (*groups.values(), *people):
        clusters.keep_together(row_of[members].tolist())
    pairs = row_of[pairs[np.isin(pairs[:, 1], joining)]]
    clusters.link(pairs, matcher.rules, matcher.between_faces, matcher.library_rise)
    wanted = set(joining)
    return [members for rows in clusters.rows() if (members := ids[rows].tolist())[0] in wanted], numbers


def _near_pairs(matcher: Matcher, ids: np.ndarray, embeddings: np.ndarray) -> np.ndarray:
    """Pairs of face numbers: each face with each of its nearest neighbours.

    A shot from a burst has only that burst as neighbours, so one shot of each is also paired with all in reach.
    """
    index, least = matcher.tx.index, matcher.reach
    nearest, scores = index.neighbours(embeddings, _NEIGHBOURS, least)
    rows, ranks = np.nonzero(nearest)
    pairs, paired = [np.stack([ids[rows], nearest[rows, ranks]], axis=1)], set[int]()
    burst = _BURST * matcher.rules.calibration.same_shot * lengths(embeddings) ** 2
    for row in np.flatnonzero(scores[:, -1] >= burst).tolist():
        if ids[row] not in paired:
            near, vectors = index.above(embeddings[row], least)
            pairs.append(np.stack([np.full(len(near), ids[row]), near], axis=1))
            paired.update(near[vectors @ embeddings[row] >= burst[row]].tolist())
    return np.concatenate(pairs)


def _known_others(tx: Transaction, face_ids: list[int]) -> tuple[dict[int, list[int]], list[list[int]]]:
    """For each face, the faces known to be someone else's, because they are beside it or were split from it.

    The second result lists, person by person, the named faces among those beside it.
    """
    others, people = defaultdict[int, list[int]](list), defaultdict[int, set[int]](set)
    for some in chunks(face_ids, 10_000):
        for face_id, theirs in beside(tx, some).items():
            others[face_id] = [other.row for other in theirs if not other.code]
            for other in theirs:
                if other.confirmed and not other.code:
                    people[other.confirmed].add(other.row)
    labels, sides = tx.labels.of(face_ids), defaultdict[tuple[int, int], list[int]](list)
    for face_id, said in labels.items():
        for split_and_side in said.sides.items():
            sides[split_and_side].append(face_id)
    for (split, side), members in sides.items():
        for face_id in members:
            others[face_id] += sides.get((split, 1 - side), [])[:_SPLIT_SAMPLE]
    return others, [sorted(faces) for faces in people.values()]


def _with_suggestions(matcher: Matcher, groups: Sequence[tuple[int, list[int]]]) -> list[Group]:
    if not matcher.enrolled.people:
        return [Group(number, tuple(members), None) for number, members in groups]
    faces = [members for _, members in groups]
    return [
        Group(number, tuple(members), matcher.candidate(answer.named) if answer.named else None, listed)
        for (number, members), answer, listed in zip(
            groups, matcher.of_groups(faces), candidates(matcher.tx, faces), strict=True
        )
    ]


def members_of(tx: Transaction, group: int, shown: Shown = ()) -> list[int]:
    """The faces of a group. If the group was `shown` with other faces, the call is refused as stale."""
    if not (members := tx.groups.members([group]).get(group)):
        raise FaceVerifyError(f"no group {group} in the gallery; list the groups again", Reason.UNKNOWN_FACE)
    require_same_members(shown, group, members)
    return members


def split_group(tx: Transaction, group: int, face_ids: Iterable[int]) -> int | None:
    """Move the faces to a new group, and give its number. A single face forms no group, and gives None."""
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


def set_ignored(tx: Transaction, groups: int | Iterable[int], ignored: bool, shown: Shown = ()) -> int:
    """Hide or show groups, and give their number of faces. Faces that join a hidden group are hidden too."""
    numbers = [groups] if isinstance(groups, int) else list(dict.fromkeys(groups))
    face_ids = [face_id for group in numbers for face_id in members_of(tx, group, shown)]
    labels = tx.labels.of(face_ids)
    if changing := [face_id for face_id in face_ids if labels[face_id].ignored != ignored]:
        tx.journal.begin("ignore" if ignored else "restore")
        tx.labels.put({face_id: replace(labels[face_id], ignored=ignored) for face_id in changing})
    return len(face_ids)
