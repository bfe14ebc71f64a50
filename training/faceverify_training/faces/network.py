"""A face network in Keras, fed as its exported model is."""

import numpy as np

from faceverify.faces.pipeline import shared_pipeline
from faceverify.media.sources import PhotoSource
from faceverify.models.embedder import Crops, Preprocessing, unit_length
from faceverify.system.workers import chunks
from faceverify_training.engine.initial_weights import InitialWeights
from faceverify_training.engine.loop import predict
from faceverify_training.networks.architectures import Architecture, build, remove_top

FACE_STAGES = ("classifier", "siamese")
_BATCH_PIXELS = 50 * 96**2


def face_preprocessing(size: int) -> Preprocessing:
    """The 96 pixels around the features: the frame's edges hold mostly hair and background."""
    return Preprocessing(size, window_xyxy=(8, 14, 104, 110), lifts_shadows=True)


class FaceNetwork:
    """`network` is one tower: `classifier` without its top. It begins with random weights."""

    def __init__(self, architecture: Architecture, people: int = 2) -> None:
        self.architecture = architecture
        self.classifier = build(architecture, people, cosine_top=True)
        self.network = remove_top(self.classifier)
        self.preprocessing = face_preprocessing(architecture.design.size)

    @classmethod
    def restored(cls, initial: InitialWeights) -> "FaceNetwork":
        face_network = cls(initial.architecture_of(FACE_STAGES, "a face network"))
        initial.restore(face_network.network)
        return face_network

    def inputs(self, photo: PhotoSource) -> np.ndarray:
        """The photo's central face as a batch of one, ready for the network."""
        return self.preprocessing(shared_pipeline().find_faces(photo, "center").require_subject().crops_rgb)

    def embed(self, crops_rgb: Crops, single_pass: bool = False) -> np.ndarray:
        """One unit-length row for each aligned crop. `single_pass` skips the design's mirror pass."""
        mirrored, parts = self.architecture.design.mirror_pass and not single_pass, []
        for crops in chunks(list(crops_rgb), 1 + _BATCH_PIXELS // self.preprocessing.size**2):
            inputs = self.preprocessing(crops)
            parts.append(predict(self.network, inputs) + (predict(self.network, inputs[:, :, ::-1]) if mirrored else 0))
        return unit_length(np.concatenate(parts))
