"""Listing faces, so that each can be reached by its number."""

from dataclasses import replace

from faceverify.gallery.bound_store import BoundStore
from faceverify.gallery.lookup import located
from faceverify.gallery.matching.matcher import Matcher
from faceverify.gallery.photos.folders import indexed_photo
from faceverify.gallery.photos.grouping import answered
from faceverify.gallery.photos.listed import candidates
from faceverify.gallery.results import Candidate, GalleryFace
from faceverify.gallery.store import StoredFace
from faceverify.system.files import StrPath


def list_faces(
    bound: BoundStore, photo: StrPath | None, unnamed: bool, offset: int, limit: int | None
) -> list[GalleryFace]:
    def ask(matcher: Matcher) -> list[GalleryFace]:
        content_hash = None if photo is None else indexed_photo(matcher.tx, photo).hash
        return with_guesses(matcher, matcher.tx.faces.listing(content_hash, unnamed, offset, limit))

    return answered(bound, bound.ready(), ask)


def guess_faces(bound: BoundStore, face_ids: list[int]) -> dict[int, Candidate]:
    def ask(matcher: Matcher) -> dict[int, Candidate]:
        return _guesses(matcher, list(matcher.tx.faces.by_id(face_ids).values()))

    return answered(bound, bound.ready(), ask)


def _guesses(matcher: Matcher, faces: list[StoredFace]) -> dict[int, Candidate]:
    return {one: matcher.candidate(answer.named) for one, answer in matcher.of_stored(faces).items() if answer.named}


def with_guesses(matcher: Matcher, faces: list[StoredFace]) -> list[GalleryFace]:
    guesses = _guesses(matcher, faces)
    listed = candidates(matcher.tx, [[] if face.person else [face.row] for face in faces])
    return [
        replace(face, guess=guesses.get(face.face), listed=names)
        for face, names in zip(located(matcher.tx, faces), listed, strict=True)
    ]
