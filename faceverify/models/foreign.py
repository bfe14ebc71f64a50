"""Other people's ArcFace-style networks, whose files do not say how to scale the pixels."""

import numpy as np

from faceverify.errors import ModelError
from faceverify.models.embedder import CROP_SIDE, Crops, Embedder, Preprocessing
from faceverify.models.session import Session
from faceverify.system.files import StrPath

# Mean and deviation in RGB order: InsightFace's, torchvision's, and none for a network that scales for itself.
_CONVENTIONS = [
    ((127.5, 127.5, 127.5), (127.5, 127.5, 127.5)),
    ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
    ((0.0, 0.0, 0.0), (1.0, 1.0, 1.0)),
]
_TRIAL_FACES = 200


def picture_session(onnx_path: StrPath, network: bytes, provider: str | None = None) -> Session:
    session = Session(onnx_path, network, provider)
    shape = session.input_shape
    if len(shape) != 4 or 3 not in (shape[1], shape[3]) or shape[0] not in (None, 1) or not session.float_type:
        raise ModelError(f"{onnx_path}: expected a network that takes one colour picture in floats, got input {shape}")
    height, width = _sides(shape)
    if width > height or (width * CROP_SIDE) % (2 * height):
        raise ModelError(f"{onnx_path}: expected a square input, or an upright one such as 112x96, got {shape}")
    return session


def _sides(shape: list[int | None]) -> tuple[int, int]:
    """The input's height and width."""
    height, width = shape[2:] if shape[1] == 3 else shape[1:3]
    return height or width or CROP_SIDE, width or height or CROP_SIDE


def fit_embedder(onnx_path: StrPath, session: Session, crops_rgb: Crops, people: np.ndarray) -> Embedder:
    """The network with whichever common preprocessing best tells these people apart."""
    height, width = _sides(shape := session.input_shape)
    margin = (CROP_SIDE - CROP_SIDE * width // height) // 2  # SphereFace's 112x96 frame is the middle of ArcFace's.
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
        Preprocessing(
            height, (margin, 0, CROP_SIDE - margin, CROP_SIDE), mean, deviation, bgr, channels_first=shape[1] == 3
        )
        for mean, deviation in _CONVENTIONS
        for bgr in (False, True)
    )
    return max((Embedder(session, candidate) for candidate in candidates), key=separation)


def self_contained(onnx_path: StrPath) -> bytes:
    """The network as one file whose only input is the picture.

    Weights in files beside it are brought inside. Some exporters also declare each weight as an input.
    """
    import onnx

    try:
        network = onnx.load(onnx_path, "protobuf")
    except Exception as error:  # Those of protobuf, of ONNX and of the system share no base class.
        raise ModelError(f"{onnx_path}: missing, damaged or not an ONNX network; use another copy") from error
    graph = network.graph
    fed = {name for node in graph.node for name in node.input} - {weight.name for weight in graph.initializer}
    if len(inputs := [value for value in graph.input if value.name in fed]) < len(graph.input):
        del graph.input[:]
        graph.input.extend(inputs)
        network.ir_version = max(network.ir_version, 4)  # Earlier ones require weights to be inputs.
    if any(node.op_type == "DynamicQuantizeLinear" for node in graph.node):
        # It takes its range from the whole batch, so a face's embedding would depend on its neighbours.
        for side in (side for value in graph.input for side in value.type.tensor_type.shape.dim[:1]):
            side.dim_value = 1
    return network.SerializeToString()
