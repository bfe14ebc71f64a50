"""Listing faces, so that each can be reached by its number."""

import os
from collections.abc import Iterable
from dataclasses import replace

from faceverify.errors import FaceVerifyError
from faceverify.gallery.bound_store import BoundStore
from faceverify.gallery.lookup import located
from faceverify.gallery.matching.matcher import Matcher
from faceverify.gallery.photos.folders import indexed_photo
from faceverify.gallery.photos.grouping import answered
from faceverify.gallery.photos.listed import candidates
from faceverify.gallery.results import Candidate, GalleryFace
from faceverify.gallery.store import StoredFace
from faceverify.system.files import StrPath, checked_path


def list_faces(
    bound: BoundStore,
    face_ids: Iterable[int] | None,
    photo: StrPath | None,
    unnamed: bool,
    offset: int,
    limit: int | None,
) -> list[GalleryFace]:
    """The faces with these numbers; or, given none, those that the other arguments select, with their guesses."""
    if face_ids is not None:
        if photo is not None or unnamed or offset or limit is not None:
            raise FaceVerifyError("give either the faces' numbers, or which faces to list")
        with bound.store.reading() as tx:
            return located(tx, list(tx.faces.by_id(face_ids).values()))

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


def faces_in(bound: BoundStore, path: StrPath) -> list[GalleryFace]:
    def ask(matcher: Matcher) -> list[GalleryFace]:
        tx = matcher.tx
        photo = tx.photos.at(os.fspath(checked_path(path))) or tx.photos.at(os.path.realpath(path))
        faces = tx.faces.indexed_in(photo.hash) if photo else []
        return with_guesses(matcher, faces)

    return answered(bound, bound.ready(), ask)
