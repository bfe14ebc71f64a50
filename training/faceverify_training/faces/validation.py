"""The check on the people set aside, by which runs and checkpoints are compared."""

import numpy as np

from faceverify_training.faces.network import FaceNetwork
from faceverify_training.faces.pack import Pack

_MOST_FACES = 3000


def true_accepts(face_network: FaceNetwork, pack: Pack) -> dict[str, float]:
    """The true-accept rates at two false-accept rates, over all pairs of the faces set aside."""
    faces = pack.labelled_aside[:_MOST_FACES]
    upper = np.triu_indices(len(faces), 1)
    same = (pack.people[faces, None] == pack.people[faces])[upper]
    if same.all() or not same.any():
        return {}
    unit_embeddings = face_network.embed([pack[face] for face in faces], single_pass=True)
    scores = (unit_embeddings @ unit_embeddings.T)[upper]
    return {
        f"tar_at_{rate}": float(np.mean(scores[same] > np.quantile(scores[~same], 1 - rate))) for rate in (0.01, 0.001)
    }
