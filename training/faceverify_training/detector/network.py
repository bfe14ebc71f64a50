"""Plain 3x3 convolutions behind an early stride, with YuNet's outputs at strides 8, 16 and 32."""

import keras
from keras import layers

from faceverify.faces.detector import STRIDES
from faceverify_training.networks.layers import Tensor, normalised

HEADS = {"cls": 1, "bbox": 4, "kps": 10}


def convolution(features: Tensor, name: str, channels: int, kernel: int = 3, stride: int = 1) -> Tensor:
    return normalised(layers.Conv2D(channels, kernel, stride, "same", use_bias=False, name=name)(features), name)


def build_detector() -> keras.Model:
    """Takes RGB from 0 to 255, with sides that are multiples of 32; gives one map for each head and stride."""
    pictures = keras.Input((None, None, 3), name="pictures")
    features = convolution(layers.Rescaling(1 / 64, -2.0, name="centre")(pictures), "stem", 32, kernel=6, stride=4)
    levels = {}
    for stride, channels, depth in zip(STRIDES, (32, 64, 96), (3, 3, 4), strict=True):
        for position in range(depth):
            features = convolution(features, f"down{stride}_conv{position + 1}", channels, stride=1 if position else 2)
        levels[stride] = features
    for stride in STRIDES[-2::-1]:
        channels = levels[stride].shape[-1]
        context = convolution(levels[2 * stride], f"up{stride}_narrow", channels, kernel=1)
        context = layers.UpSampling2D(name=f"up{stride}_enlarge")(context)
        joined = layers.Add(name=f"up{stride}_add")([levels[stride], context])
        levels[stride] = convolution(joined, f"up{stride}_conv", channels)
    outputs = {}
    for stride in STRIDES:
        for head, channels in HEADS.items():
            # Almost every cell is background, so scores start low.
            bias = keras.initializers.Constant(-4.0 if head == "cls" else 0.5)
            small = keras.initializers.RandomNormal(0, 0.01)
            name = f"{head}_{stride}"
            layer = layers.Conv2D(
                channels, 1, kernel_initializer=small, bias_initializer=bias, dtype="float32", name=name
            )
            outputs[name] = layer(levels[stride])
    return keras.Model(pictures, outputs, name="detector")
