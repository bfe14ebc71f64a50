"""Building on a trained network: its features, perceptual losses, and Keras Applications' weights."""

from collections.abc import Sequence
from pathlib import Path

import keras
from keras import ops

from faceverify.errors import FaceVerifyError
from faceverify_training.networks.layers import Tensor

_APPLICATIONS = {"vgg16": keras.applications.VGG16, "vgg19": keras.applications.VGG19}
_THEIR_NAMES = {"fc6": "fc1", "fc7": "fc2", "top": "predictions"}
_WITH_TOP_BYTES = 100 * 2**20  # the convolutions alone take 80 MB, and the dense layers 490 MB more


def feature_extractor(network: keras.Model, names: Sequence[str]) -> keras.Model:
    """A model that gives a dict of the named layers' outputs. `block3_conv2` is before its `block3_conv2_relu`."""
    known = [layer.name for layer in network.layers]
    if unknown := [name for name in names if name not in known]:
        raise FaceVerifyError(f"expected a layer among {', '.join(known)}, got {unknown[0]}")
    return keras.Model(network.input, {name: network.get_layer(name).output for name in names})


def gram_matrix(features: Tensor) -> Tensor:
    """For each picture, the mean over its positions of the product of every two channels."""
    return ops.einsum("bhwc,bhwd->bcd", features, features) / (features.shape[1] * features.shape[2])


def content_loss(features: Tensor, wanted: Tensor) -> Tensor:
    return ops.mean(ops.square(features - wanted))


def style_loss(features: Tensor, wanted: Tensor) -> Tensor:
    """The distance between two pictures' Gram matrices, after Gatys et al. (2016)."""
    return content_loss(gram_matrix(features), gram_matrix(wanted))


def load_applications_weights(network: keras.Model, path: Path) -> None:
    """Copy a Keras Applications file, with or without its top. Dense layers of another size stay as they are.

    Those weights take BGR. The first kernel is reversed, so that the network goes on taking RGB less its mean.
    """
    if network.name not in _APPLICATIONS:
        raise FaceVerifyError(f"expected vgg16 or vgg19 for Keras Applications' weights, got {network.name}")
    try:
        theirs = _APPLICATIONS[network.name](include_top=path.stat().st_size > _WITH_TOP_BYTES, weights=str(path))
    except (OSError, ValueError) as error:
        raise FaceVerifyError(f"{path}: not Keras Applications' weights for {network.name}") from error
    sources = {layer.name: layer.get_weights() for layer in theirs.layers}
    sources["block1_conv1"][0] = sources["block1_conv1"][0][:, :, ::-1]
    for layer in (layer for layer in network.layers if layer.weights):
        source = sources.get(_THEIR_NAMES.get(layer.name, layer.name), [])
        if [array.shape for array in source] == [weight.shape for weight in layer.weights]:
            layer.set_weights(source)
        elif layer.name not in _THEIR_NAMES:
            raise FaceVerifyError(f"{path}: fits only the full width without batch normalisation")
