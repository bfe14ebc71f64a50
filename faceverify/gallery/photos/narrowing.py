"""From the faces that a search found to pictures: one result each, filtered by date and company, in order."""

import itertools
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from operator import attrgetter
from pathlib import PurePath
from typing import Literal, NamedTuple

from faceverify.gallery.matching.matcher import Matcher
from faceverify.gallery.results import Match, Matches
from faceverify.gallery.store import IndexedPhoto, StoredFace, StoredPerson, Transaction
from faceverify.media.folders import Companions
from faceverify.media.versions import composed, unedited_stem
from faceverify.system.workers import chunks

Order = Literal["similarity", "date"]

_FEWEST_AT_ONCE, _MOST_AT_ONCE = 128, 10_000  # pictures that are read, so that a search with a limit reads few


class Hit(NamedTuple):
    face: StoredFace
    person: StoredPerson | None
    similarity: float
    threshold: float
    confirmed: bool
    maybe: bool


class Filters(NamedTuple):
    period: tuple[str | None, str | None] = (None, None)
    alone: bool = False
    confirmed: bool = False
    sort: Order = "similarity"
    limit: int | None = None


@dataclass
class _Picture:
    """One result of a search, before it is filtered."""

    hit: Hit  # the least certain of those that were needed
    everyone: list[Hit]
    photos: list[IndexedPhoto]  # all of its files, the first of which has that hit's face

    @property
    def taken(self) -> str | None:
        return next((photo.taken for photo in self.photos if photo.taken), None)


def matches_of(matcher: Matcher, hits: list[Hit], needed: int, filters: Filters, without: set[int]) -> Matches:
    """The pictures that show the `needed` number of the people who were looked for."""
    tx, matches, found = matcher.tx, Matches(), {hit.face.row for hit in hits if not hit.maybe}
    at_once = max(filters.limit, _FEWEST_AT_ONCE) if filters.limit else _MOST_AT_ONCE
    keys = tx.pictures.keys_of_faces(hit.face.row for hit in hits)
    hits = [hit for hit in hits if hit.face.confirmed] if filters.confirmed else hits
    pictures: Iterable[_Picture] = _pictures(tx, _lines(_in_leading_files(tx, hits, keys), keys, needed), keys, at_once)
    after, before = filters.period
    if after or before:
        pictures = list(pictures)
        undated = _kept(matcher, [one for one in pictures if not one.taken], found, filters, without, _MOST_AT_ONCE)
        matches.undated = len({picture.photos[0].path for picture, _ in undated})
        pictures = [one for one in pictures if one.taken and (after or "") <= one.taken < (before or "9999")]
    if filters.sort == "date":
        pictures = sorted(
            pictures, key=lambda one: (one.hit.maybe, one.taken or "9999", one.photos[0].path, one.hit.face.place[4:])
        )
    kept, companions = _kept(matcher, pictures, found, filters, without, at_once), Companions()
    estimated = matcher.between_faces.estimated
    matches += (_match(*pair, companions, estimated) for pair in itertools.islice(kept, filters.limit))
    return matches


def _in_leading_files(tx: Transaction, hits: list[Hit], keys: dict[bytes, bytes]) -> list[Hit]:
    """One hit for each person in a picture of several files: the original's, or else an edit's, or else a clip's."""
    stacked, kept = defaultdict[tuple[bytes, int], list[Hit]](list), []
    photos = tx.photos.of_faces(hit.face.row for hit in hits if hit.face.hash in keys)
    for hit in hits:
        if hit.face.hash not in keys:
            kept.append(hit)
        elif photos[hit.face.hash]:
            stacked[keys[hit.face.hash], hit.person.row if hit.person else 0].append(hit)

    def rank(hit: Hit) -> tuple[object, ...]:
        is_edit = all(unedited_stem(composed(PurePath(photo.path).stem)) for photo in photos[hit.face.hash])
        return hit.maybe, hit.face.in_video, is_edit, -hit.similarity

    return kept + [min(some, key=rank) for some in stacked.values()]


def _lines(hits: list[Hit], keys: dict[bytes, bytes], needed: int) -> list[tuple[Hit, list[Hit]]]:
    """For each picture that shows the `needed` number of people, the weakest hit that it needs, and all its hits.

    Where one person is enough, each track of a video is a result of its own, unless the video is a photo's clip. Where
    several are needed, they must be in view together, so the start of each track is tried as that moment.
    """
    starts: dict[bytes, set[float]] = defaultdict(set)
    for hit in hits:
        if needed > 1 and hit.face.in_video and hit.face.hash not in keys:
            starts[hit.face.hash].update(hit.face.place[4:5])
    by_moment: dict[tuple[object, ...], list[Hit]] = defaultdict(list)
    lines: dict[tuple[bytes, int | None], tuple[Hit, list[Hit]]] = {}
    for hit in sorted(sorted(hits, key=attrgetter("similarity"), reverse=True), key=attrgetter("maybe")):
        track = hit.face.row if needed == 1 and hit.face.in_video and hit.face.hash not in keys else None
        picture = keys.get(hit.face.hash, hit.face.hash), track
        for moment in _moments_in_view(hit.face, starts.get(hit.face.hash)):
            line = by_moment[picture, moment]
            # One face is not two people.
            if not any(other.person is hit.person or (needed > 1 and other.face.row == hit.face.row) for other in line):
                line.append(hit)
                if len(line) == needed:
                    lines.setdefault(picture, (hit, line))
    return list(lines.values())


def _moments_in_view(face: StoredFace, moments: set[float] | None) -> list[float]:
    """The moments that fall within the face's track. Without any moments, as in a photo, there is one at time 0."""
    if not moments:
        return [0.0]
    start, end = face.place[4:]
    return sorted(moment for moment in moments if start <= moment <= end)


def _pictures(
    tx: Transaction, lines: list[tuple[Hit, list[Hit]]], keys: dict[bytes, bytes], at_once: int
) -> Iterator[_Picture]:
    for some in chunks(lines, at_once):
        photos = tx.photos.of_faces(hit.face.row for hit, _ in some)
        for hit, everyone in some:
            # Of identical copies, one with a date leads; then the least deeply nested, which is seldom a backup.
            own = sorted(photos[hit.face.hash], key=lambda one: (not one.taken, one.path.count(os.sep), one.path))
            others = set(tx.pictures.contents(hit.face.hash)) - {hit.face.hash} if hit.face.hash in keys else ()
            if own:
                yield _Picture(
                    hit, everyone, own + sorted(photo for one in others for photo in tx.photos.of_content(one))
                )


def _kept(
    matcher: Matcher, pictures: Iterable[_Picture], found: set[int], filters: Filters, without: set[int], at_once: int
) -> Iterator[tuple[_Picture, tuple[str, ...]]]:
    """The pictures that pass the filters `alone` and `without`, each with the names of everyone known to be in it."""
    tx, pictures = matcher.tx, iter(pictures)
    while some := list(itertools.islice(pictures, at_once)):
        faces = tx.faces.indexed_with(picture.hit.face.row for picture in some)
        other_files = {photo.hash for picture in some for photo in picture.photos} - faces.keys()
        faces |= {content_hash: tx.faces.indexed_in(content_hash) for content_hash in other_files}
        people_of = matcher.people_of([face for theirs in faces.values() for face in theirs])
        listed = {content_hash: tx.listed.of(content_hash) for content_hash in faces}
        people = tx.people.by_row({*people_of.values(), *itertools.chain(*listed.values())})
        for picture in some:
            hashes, own = {photo.hash for photo in picture.photos}, faces[picture.hit.face.hash]
            present = {people_of[face.row] for one in hashes for face in faces[one] if face.row in people_of}
            present.update(*(listed[one] for one in hashes))
            wanted = {hit.person.row for hit in picture.everyone if hit.person} | {
                people_of.get(face.row) for face in own
            }
            shown = {hit.face.row for hit in picture.everyone}
            is_alone = all(face.row in found or face.row in shown for face in own) and present <= wanted
            if present.isdisjoint(without) and (is_alone or not filters.alone):
                yield picture, tuple(sorted(people[person].name for person in present))


def _match(picture: _Picture, present: tuple[str, ...], companions: Companions, estimated: bool) -> Match:
    hit, paths = picture.hit, [photo.path for photo in picture.photos]
    (box, time), person = hit.face.box_and_time, hit.person
    start, end = (hit.face.in_video and hit.face.place[4:]) or (None, None)
    return Match(
        photo=paths[0],
        box=box,
        similarity=hit.similarity,
        face=hit.face.row,
        confirmed=hit.confirmed,
        threshold=hit.threshold,
        estimated=estimated,
        maybe=hit.maybe,
        person=person.name if person else None,
        id=person.id if person else None,
        metadata=person.metadata if person else None,
        people=tuple(other.person.name for other in picture.everyone if other.person),
        taken=picture.taken,
        time=time,
        start=start,
        end=end,
        present=present,
        copies=(*paths[1:], *(other for path in paths for other in companions.of(path))),
    )
