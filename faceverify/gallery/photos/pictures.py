"""One picture in several files: joining them, and finding the same face in each."""

import hashlib
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from faceverify.gallery.store import IndexedPhoto, StoredFace, Transaction
from faceverify.media.dates import are_one_moment
from faceverify.media.folders import MediaFile
from faceverify.media.metadata import Metadata
from faceverify.models.calibration import Calibration
from faceverify.models.embedder import unit_length

_LIVE_PHOTO = b"live:"  # begins the key of a picture that has Apple's identifier
_LONGEST_CLIP_SECONDS = 6.5  # a Live Photo's lasts three


def join_picture(
    tx: Transaction, file: MediaFile, content_hash: bytes, metadata: Metadata, calibration: Calibration
) -> None:
    """Join a file to the other files of its picture, by Apple's identifier or else by name.

    What the user said about the picture's faces then holds in this file too.
    """
    original = tx.photos.at(file.original) if file.original else None
    originals_key = (tx.pictures.key(original.hash) or original.hash) if original else None
    key = (
        metadata.live_photo and _LIVE_PHOTO + hashlib.sha256(metadata.live_photo.encode(errors="replace")).digest()[:16]
    )
    joining = [content_hash]
    if (
        original
        and originals_key
        and _may_be_of(original, metadata)
        and not (key and originals_key.startswith(_LIVE_PHOTO))
        and not _show_other_people(tx, (content_hash, original.hash), calibration)
    ):
        key, joining = key or originals_key, [content_hash, original.hash]
    if key and sum(tx.pictures.join(one, key) for one in joining):
        pairs = list(
            same_faces(tx, [tx.faces.indexed_in(one) for one in tx.pictures.contents(content_hash)], calibration)
        )
        labels = tx.labels.of(face.row for face, _ in pairs)
        for face, other in pairs:
            if face.named_by == "user" or labels[face.row].denied:
                tx.pass_on(face.row, other.row, keep=True)


def _may_be_of(original: IndexedPhoto, metadata: Metadata) -> bool:
    """Whether a file with the original's name may be the same shot. One from another day, or a long video, is not."""
    same_day = not (original.taken and metadata.taken) or are_one_moment(original.taken, metadata.taken)
    return same_day and (metadata.seconds or 0) <= _LONGEST_CLIP_SECONDS


def _show_other_people(tx: Transaction, hashes: Sequence[bytes], calibration: Calibration) -> bool:
    """Whether both files have faces that can be judged, and nobody is in both."""
    files = [tx.faces.indexed_in(one) for one in hashes]
    return all(any(not face.code for face in faces) for faces in files) and not any(same_faces(tx, files, calibration))


def same_faces(
    tx: Transaction, files: Sequence[Sequence[StoredFace]], calibration: Calibration
) -> Iterator[tuple[StoredFace, StoredFace]]:
    """Pairs, both ways round, of faces in two of a picture's files that match, and are each other's best match."""
    if len(files := [faces for faces in files if faces]) < 2:
        return
    embeddings = [tx.faces.embeddings(face.row for face in faces)[1] for faces in files]
    for (faces, ours), (others, theirs) in itertools.permutations(zip(files, embeddings, strict=True), 2):
        cosines = unit_length(ours) @ unit_length(theirs).T
        match = (ours @ theirs.T >= calibration.one_to_one().score) | (cosines >= calibration.same_shot)
        best = (cosines == cosines.max(axis=0)) & (cosines == cosines.max(axis=1, keepdims=True))
        yield from ((faces[row], others[column]) for row, column in np.argwhere(match & best).tolist())


def in_every_file(tx: Transaction, faces: Sequence[StoredFace], calibration: Calibration) -> list[StoredFace]:
    """These faces, and the same ones in the other files of their pictures."""
    found = {face.row: face for face in faces}
    given = set(found)
    for content_hash in {key: one for one, key in tx.pictures.keys_of_faces(given).items()}.values():
        files = [tx.faces.indexed_in(one) for one in tx.pictures.contents(content_hash)]
        found |= {other.row: other for face, other in same_faces(tx, files, calibration) if face.row in given}
    return list(found.values())
