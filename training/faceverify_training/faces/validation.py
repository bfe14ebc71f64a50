"""The check on the people set aside, by which runs and checkpoints are compared."""

import keras
import numpy as np

from faceverify.models.embedder import Preprocessing, unit_length
from faceverify.system.workers import chunks
from faceverify_training.engine.loop import predict
from faceverify_training.faces.pack import NO_PERSON, Pack

_MOST_FACES = 3000


def true_accepts(tower: keras.Model, pack: Pack, preprocessing: Preprocessing) -> dict[str, float]:
    """Over all pairs of their faces, at two false-accept rates."""
    faces = np.flatnonzero(pack.aside & (pack.people != NO_PERSON))[:_MOST_FACES]
    upper = np.triu_indices(len(faces), 1)
    same = (pack.people[faces, None] == pack.people[faces])[upper]
    if same.all() or not same.any():
        return {}
    inputs = (preprocessing([pack[face] for face in part]) for part in chunks(list(faces), 50))
    unit_embeddings = unit_length(np.concatenate([predict(tower, batch) for batch in inputs]))
    scores = (unit_embeddings @ unit_embeddings.T)[upper]
    return {
        f"tar_at_{rate}": float(np.mean(scores[same] > np.quantile(scores[~same], 1 - rate))) for rate in (0.01, 0.001)
    }
