"""Other people's ArcFace-style networks, whose files do not say how to scale the pixels."""

import numpy as np

from faceverify.errors import ModelError
from faceverify.models.embedder import Crops, Embedder, Preprocessing
from faceverify.models.session import Session
from faceverify.system.files import StrPath

# Mean and deviation in RGB order: InsightFace's, torchvision's, and none for a network that scales for itself.
_CONVENTIONS = [
    ((127.5, 127.5, 127.5), (127.5, 127.5, 127.5)),
    ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
    ((0.0, 0.0, 0.0), (1.0, 1.0, 1.0)),
]
_TRIAL_FACES = 200


def fit_embedder(onnx_path: StrPath, crops_rgb: Crops, people: np.ndarray) -> Embedder:
    """The network with whichever common preprocessing best tells these people apart."""
    session = Session(onnx_path)
    shape = session.input_shape
    if len(shape) != 4 or 3 not in (shape[1], shape[3]) or shape[0] not in (None, 1):
        raise ModelError(f"{onnx_path}: expected a network that takes one colour picture, got input {shape}")
    _, inverse, counts = np.unique(people, return_inverse=True, return_counts=True)
    by_person = np.argsort(inverse, kind="stable")
    rank = np.arange(len(people)) - np.repeat(counts.cumsum() - counts, counts)
    trial = by_person[(rank < 4) & (counts[inverse[by_person]] > 1)][:_TRIAL_FACES]
    if len(set(inverse[trial])) < 2:
        raise ModelError(f"{onnx_path}: finding its preprocessing takes two people with two photos each")
    upper = np.triu_indices(len(trial), 1)
    same = (inverse[trial, None] == inverse[trial])[upper]
    trial_crops = [crops_rgb[index] for index in trial]

    def separation(embedder: Embedder) -> float:
        unit_embeddings = embedder(trial_crops)
        scores = (unit_embeddings @ unit_embeddings.T)[upper]
        return (scores[same].mean() - scores[~same].mean()) / (scores[~same].std() + 1e-9)

    candidates = (
        Preprocessing(shape[2] or 112, mean=mean, deviation=deviation, bgr=bgr, channels_first=shape[1] == 3)
        for mean, deviation in _CONVENTIONS
        for bgr in (False, True)
    )
    return max((Embedder(session, candidate) for candidate in candidates), key=separation)


def self_contained(onnx_path: StrPath) -> bytes:
    """The network as one file, with any weights that it keeps in files beside it brought inside."""
    import onnx

    Session(onnx_path)  # It names what is wrong with a file that is no network.
    return onnx.load(onnx_path).SerializeToString()
