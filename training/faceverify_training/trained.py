"""The Keras network in a run folder or a model folder, for looking inside it and building on it."""

from faceverify.models.card import CARD, model_folder
from faceverify.models.model import Model
from faceverify.system.files import StrPath
from faceverify_training.engine.initial_weights import InitialWeights
from faceverify_training.faces.network import FaceNetwork
from faceverify_training.pictures.classifier import PictureClassifier


def load_trained(folder: StrPath) -> FaceNetwork | PictureClassifier:
    """Load a face network or a picture classifier. Each has the Keras `network`, and `inputs` to feed it."""
    initial = InitialWeights(found := model_folder(folder))
    if initial.stages[-1]["stage"] == "pictures":
        return PictureClassifier.load(folder)
    face_network = FaceNetwork.restored(initial)
    if (found / CARD).exists():
        face_network.preprocessing = Model(found).preprocessing
    return face_network
