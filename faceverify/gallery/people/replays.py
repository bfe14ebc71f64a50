"""Refusing a camera's picture that is really one of the gallery's own photos, sent again."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from faceverify.faces.replays import LEAST_SIMILARITY, refusing_replays
from faceverify.faces.results import EmbeddedFaces
from faceverify.faces.tracks import Sighting
from faceverify.gallery.crops import decoded_crop
from faceverify.gallery.store import Transaction
from faceverify.models.embedder import unit_length

_PEOPLE, _FACES = 5, 10  # so many of the nearest people and faces are compared


def refusing_stored(tx: Transaction, found: EmbeddedFaces) -> EmbeddedFaces:
    """The faces, with the code `replayed` on each live one that copies an enrolled or an indexed photo."""
    return refusing_replays(found, partial(_stored_near, tx))


def _stored_near(tx: Transaction, embedding: np.ndarray) -> Iterator[Sighting]:
    (people,) = tx.roster.nearest(embedding[None], _PEOPLE)
    (indexed,), _ = tx.index.neighbours(embedding[None], _FACES, 0)
    named = [face.row for person, _ in people for face in tx.faces.of_person(person)]
    face_ids, embeddings = tx.faces.embeddings([*named, *indexed.tolist()])
    similarities = unit_length(embeddings.reshape(-1, len(embedding))) @ unit_length(embedding)
    rows = [row for row in np.argsort(-similarities)[:_FACES] if similarities[row] >= LEAST_SIMILARITY]
    stored = tx.faces.by_id(face_ids[rows].tolist())
    for face_id, its_embedding in zip(face_ids[rows].tolist(), embeddings[rows], strict=True):
        if face_id in stored and (jpeg := tx.faces.crop(face_id)):
            yield Sighting(stored[face_id].face, decoded_crop(jpeg), its_embedding)
