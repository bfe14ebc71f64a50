"""Faces that are taken for one person, with what the photos and the user say about them."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from faceverify.faces.results import Face
from faceverify.gallery.places import Place, at_once, coincide, place_of
from faceverify.gallery.store import StoredFace, Transaction
from faceverify.reasons import Reason
from faceverify.verification.templates import template_of

Item = TypeVar("Item")

_SAMPLE = 32  # faces that stand for a larger group
_MOST_BESIDE = 32  # companions that are kept from a crowd
_OFTEN = 0.1  # a companion in more than this share of someone's photos is seen `often`


class Companion(NamedTuple):
    """Someone seen beside an appearance. If `often`, no mirror or collage could explain so many photos."""

    embedding: np.ndarray
    person: int | None
    often: bool = False


@dataclass(eq=False)
class Appearance:
    """One face, a group, or the photos that are offered for one name.

    `covered` is the share of its faces that are partly hidden. `members` are the stored faces that it stands for, and
    `ruled_out` the people whom the user said it is not. Its companions are looked up only if it matches someone.
    """

    embedding: np.ndarray
    covered: float = 0.0
    members: Sequence[int] = ()
    ruled_out: frozenset[int] = frozenset()
    find_companions: Callable[[], list[Companion]] = list

    @cached_property
    def companions(self) -> list[Companion]:
        return self.find_companions()


def sample(items: Sequence[Item]) -> Sequence[Item]:
    return items[:: 1 + (len(items) - 1) // _SAMPLE] if items else items


def embeddings_of(tx: Transaction, face_ids: Iterable[int]) -> dict[int, np.ndarray]:
    ids, embeddings = tx.faces.embeddings(face_ids)
    return dict(zip(ids.tolist(), embeddings, strict=True))


def beside(tx: Transaction, face_ids: Sequence[int]) -> dict[int, list[StoredFace]]:
    """For each face, the other faces in its photo or at its moment of a video. A face that is alone gets no entry."""
    by_content: dict[bytes, list[StoredFace]] = defaultdict(list)
    for face in tx.faces.sharing_content(face_ids):
        by_content[face.hash].append(face)
    wanted, found = set(face_ids), {}
    for faces in by_content.values():
        simple = not any(face.enrolled or face.in_video for face in faces)  # Their places then need no parsing.
        places = [] if simple else [face.place for face in faces]
        for row, face in enumerate(faces):
            if face.row in wanted:
                others = (
                    other
                    for other_row, other in enumerate(faces)
                    if other_row != row and (simple or _side_by_side(places[row], places[other_row]))
                )
                found[face.row] = list(itertools.islice(others, _MOST_BESIDE))
    return found


def _side_by_side(place: Place, other: Place) -> bool:
    return at_once(place, other) and not coincide(place, other)


def companions_of(tx: Transaction, face_ids: Sequence[int]) -> list[Companion]:
    """A `Companion` for each person, group or ungrouped face that is seen beside these faces."""
    return _companions(tx, [other for others in beside(tx, face_ids).values() for other in others], len(face_ids))


def beside_person(tx: Transaction, person: int) -> list[Companion]:
    return companions_of(tx, [face.row for face in tx.faces.of_person(person, limit=_SAMPLE)])


def is_often(photos_together: int, photos: int) -> bool:
    return photos_together > max(1, _OFTEN * photos)


def _companions(tx: Transaction, faces: list[StoredFace], photos: int) -> list[Companion]:
    if not (faces := [face for face in faces if face.confirmed or not face.code]):
        return []
    numbers, by_owner = tx.groups.numbers(face.row for face in faces), defaultdict[Hashable, list[StoredFace]](list)
    for face in faces:
        by_owner[face.confirmed, face.confirmed or numbers.get(face.row) or -face.row].append(face)
    named = [theirs for theirs in by_owner.values() if theirs[0].confirmed]
    unnamed = sorted((theirs for theirs in by_owner.values() if not theirs[0].confirmed), key=len, reverse=True)
    kept = named + unnamed[:_MOST_BESIDE]
    embeddings = embeddings_of(tx, (face.row for theirs in kept for face in sample(theirs)))
    return [
        Companion(
            template_of(np.array([embeddings[face.row] for face in sample(theirs)])),
            theirs[0].confirmed,
            is_often(len({face.hash for face in theirs}), photos),
        )
        for theirs in kept
    ]


def of_face_sets(tx: Transaction, sets: Sequence[Sequence[int]]) -> list[Appearance]:
    """An appearance for each set of stored faces. A person ruled out for one face is ruled out for its set."""
    samples = [sample(members) for members in sets]
    sampled = list(itertools.chain(*samples))
    embeddings, covered = embeddings_of(tx, sampled), tx.faces.covered(sampled)
    ruled_out = _ruled_out(tx, itertools.chain(*sets))
    return [
        Appearance(
            template_of(np.array([embeddings[face_id] for face_id in some])),
            len(covered.intersection(some)) / len(some),
            members,
            frozenset().union(*(ruled_out[face_id] for face_id in members if face_id in ruled_out)),
            lambda members=members: companions_of(tx, members),  # type: ignore[misc]
        )
        for members, some in zip(sets, samples, strict=True)
    ]


def as_corrected(tx: Transaction, groups: Sequence[Sequence[int]]) -> list[list[list[int]]]:
    """Split each group by the people whom the user ruled out for its faces. The largest part comes first."""
    ruled_out, divided = _ruled_out(tx, itertools.chain(*groups)), []
    for members in groups:
        parts = defaultdict[frozenset[int], list[int]](list)
        for face_id in members:
            parts[ruled_out.get(face_id, frozenset())].append(face_id)
        divided.append([parts[key] for key in sorted(parts, key=lambda key: (-len(parts[key]), -len(key)))])
    return divided


def of_stored(tx: Transaction, face_ids: Sequence[int]) -> dict[int, Appearance]:
    """For each face, the appearance of its group, or of the face alone if it has no group.

    The result also has an entry for each other member of those groups.
    """
    numbers = tx.groups.numbers(face_ids)
    groups = list(tx.groups.members(set(filter(None, numbers.values()))).values())
    sets = [part for parts in as_corrected(tx, groups) for part in parts]
    sets += [[face_id] for face_id in face_ids if not numbers.get(face_id)]
    return {face_id: appearance for appearance in of_face_sets(tx, sets) for face_id in appearance.members}


def of_named(tx: Transaction, faces: Sequence[StoredFace]) -> dict[Appearance, int | None]:
    """One appearance for each person's faces, mapped to that person. An outlier gets an appearance of its own."""
    sets, people = defaultdict[Hashable, list[int]](list), {face.row: face.person for face in faces}
    for face in faces:
        sets[face.person, face.outlier and face.row].append(face.row)
    return {appearance: people[appearance.members[0]] for appearance in of_face_sets(tx, list(sets.values()))}


def are_split(tx: Transaction, face_ids: Iterable[int], other_ids: Iterable[int]) -> bool:
    """Whether the user split any of these faces from any of the others."""
    ours, theirs = (
        {side for said in tx.labels.of(ids).values() for side in said.sides.items()} for ids in (face_ids, other_ids)
    )
    return any((split, 1 - side) in theirs for split, side in ours)


def _ruled_out(tx: Transaction, face_ids: Iterable[int]) -> dict[int, frozenset[int]]:
    people: dict[int, frozenset[int]] = {}
    for face_id, person in tx.labels.ruled_out(face_ids):
        people[face_id] = people.get(face_id, frozenset()) | {person}
    return people


class Probe(NamedTuple):
    """A face in a photo that was given. `stored` are its copies in the gallery, if that knows the photo."""

    face: Face
    appearance: Appearance
    stored: list[StoredFace]

    @property
    def indexed(self) -> StoredFace | None:
        return next((face for face in self.stored if not face.enrolled), None)


def probes_in(
    tx: Transaction, content_hash: bytes | None, faces: Sequence[Face], embeddings: np.ndarray
) -> list[Probe]:
    known = [(face, face.place) for face in tx.faces.in_content(content_hash)] if content_hash else []
    places = [place_of(face) for face in faces]
    copies = [[face for face, at in known if coincide(at, place)] for place in places]

    def companions(row: int) -> list[Companion]:
        stored = [face for face, at in known if _side_by_side(at, places[row]) and not face.removed]
        return _companions(tx, stored, 1) + [
            Companion(embedding, None)
            for other, (face, embedding) in enumerate(zip(faces, embeddings, strict=True))
            if other != row and not (copies[other] or face.code) and at_once(places[row], places[other])
        ]

    ruled_out = _ruled_out(tx, (face.row for face, _ in known)) if known else {}
    return [
        Probe(
            face,
            Appearance(
                embeddings[row],
                face.hindrance is Reason.COVERED,
                [copy.row for copy in copies[row]],
                frozenset().union(*(ruled_out.get(copy.row, ()) for copy in copies[row])),
                lambda row=row: companions(row),  # type: ignore[misc]
            ),
            copies[row],
        )
        for row, face in enumerate(faces)
    ]


def together(appearances: Sequence[Appearance], evidence: Sequence[Appearance] = ()) -> Appearance:
    """Merge appearances into one.

    Those in `evidence` add their companions and corrections, but not their embeddings.
    """
    every = (*appearances, *evidence)
    return Appearance(
        template_of(np.array([one.embedding for one in appearances])),
        float(np.mean([one.covered for one in appearances])),
        [face_id for one in every for face_id in one.members],
        frozenset().union(*(one.ruled_out for one in every)),
        lambda: [companion for one in every for companion in one.companions],
    )
