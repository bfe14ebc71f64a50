"""The layers that Keras lacks, or runs slowly on a CPU."""

from typing import Any

import keras
from keras import ops

Tensor = Any


class Conv2D(keras.layers.Conv2D):
    def convolution_op(self, inputs: Tensor, kernel: Tensor) -> Tensor:
        """Run a batch of one as two. Without AVX-512, oneDNN is hundreds of times as slow on one."""
        if inputs.shape[0] == 1:
            return super().convolution_op(ops.concatenate([inputs, inputs]), kernel)[:1]
        return super().convolution_op(inputs, kernel)


class BatchNormalization(keras.layers.BatchNormalization):
    """Keras's layer on TensorFlow's fused kernel, which trains the face network 1.4 times as fast."""

    def __init__(self, momentum: float = 0.9, **options: Any) -> None:
        super().__init__(momentum=momentum, **options)

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        if not (training and self.trainable and len(inputs.shape) == 4 and keras.backend.backend() == "tensorflow"):
            return super().call(inputs, training=training)
        import tensorflow as tf

        outputs, mean, variance = tf.compat.v1.nn.fused_batch_norm(inputs, self.gamma, self.beta, epsilon=self.epsilon)
        for moving, seen in ((self.moving_mean, mean), (self.moving_variance, variance)):
            moving.assign(moving * self.momentum + seen * (1 - self.momentum))
        return outputs


class LocalResponseNormalization(keras.layers.Layer):
    """Across channels, with the constants of Krizhevsky et al. (2012), as in VGG's A-LRN."""

    SPAN, BIAS, ALPHA, BETA = 5, 2.0, 1e-4, 0.75

    def call(self, inputs: Tensor) -> Tensor:
        channels, reach = inputs.shape[-1], self.SPAN // 2
        squares = ops.pad(ops.square(inputs), [(0, 0), (0, 0), (0, 0), (reach, reach)])
        energy = sum(squares[..., start : start + channels] for start in range(self.SPAN))
        return inputs * ops.power(self.BIAS + self.ALPHA * energy, -self.BETA)


class CosineDense(keras.layers.Dense):
    """A top layer that scores people by angle, as verification will once the layer is gone."""

    def __init__(self, units: int, **options: Any) -> None:
        super().__init__(units, use_bias=False, kernel_initializer=keras.initializers.RandomNormal(0, 0.3), **options)

    def call(self, inputs: Tensor) -> Tensor:
        return ops.matmul(unit_rows(inputs), ops.normalize(self.kernel, axis=0))


def unit_rows(embeddings: Tensor) -> Tensor:
    return ops.normalize(ops.cast(embeddings, "float32"), axis=-1)


def normalised(features: Tensor, name: str, batch_norm: bool = True, relu: bool = True) -> Tensor:
    """Add batch normalisation and ReLU after the layer `name`. Export and restore find them by their suffixes."""
    if batch_norm:
        features = BatchNormalization(name=f"{name}_norm")(features)
    return keras.layers.ReLU(name=f"{name}_relu")(features) if relu else features
