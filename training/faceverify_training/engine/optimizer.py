"""Muon (Jordan et al., 2024) for convolutions. Keras's own sends four-dimensional kernels to AdamW."""

import math

import keras
from keras import ops

from faceverify_training.networks.layers import Tensor

_ADAM_SHARE = 0.2
_WIDEST_MATRIX = 1024  # orthogonalising the paper's 4096-wide dense layers would cost more than the step


def orthogonalised(matrix: Tensor, dtype: str = "float32") -> Tensor:
    """Five Newton-Schulz steps, which bring every singular value near 1."""
    tall = matrix.shape[0] > matrix.shape[1]
    wide = ops.transpose(matrix) if tall else matrix
    wide = ops.cast(wide / (_length(wide) + 1e-12), dtype)
    identity = ops.eye(wide.shape[0], dtype=dtype)
    for _ in range(5):
        gram = ops.matmul(wide, ops.transpose(wide))
        wide = ops.matmul(3.4445 * identity - 4.7750 * gram + 2.0315 * ops.matmul(gram, gram), wide)
    return ops.cast(ops.transpose(wide) if tall else wide, "float32")


def _length(tensor: Tensor) -> Tensor:
    return ops.sqrt(ops.sum(ops.square(tensor)))


class Muon(keras.optimizers.Optimizer):
    """Muon on the kernels that batch normalisation follows, and Adam on the rest.

    Such a kernel's length has no effect, so it is held fixed and the rate is the angle turned in a step.
    That takes the place of weight decay, and a rate means the same for fresh and for restored weights.
    """

    def __init__(self, network: keras.Model, learning_rate: float = 0.01) -> None:
        super().__init__(learning_rate=learning_rate, name="muon")
        names = {layer.name for layer in network.layers}
        kernels = [layer.kernel for layer in network.layers if f"{layer.name}_norm" in names]
        self._turned = {k.path for k in kernels if min(k.shape[-1], math.prod(k.shape[:-1])) <= _WIDEST_MATRIX}
        self._fast_dtype = keras.config.dtype_policy().compute_dtype

    def build(self, variables: list[keras.Variable]) -> None:
        if not self.built:
            super().build(variables)
            self._momenta = [self.add_variable_from_reference(variable, "momentum") for variable in variables]
            self._velocities = [
                None if variable.path in self._turned else self.add_variable_from_reference(variable, "velocity")
                for variable in variables
            ]

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        index = self._get_variable_index(variable)
        momentum = 0.9 * self._momenta[index] + 0.1 * gradient
        self.assign(self._momenta[index], momentum)
        if self._velocities[index] is None:
            nesterov = ops.reshape(0.9 * momentum + 0.1 * gradient, (-1, variable.shape[-1]))
            direction = ops.reshape(orthogonalised(nesterov, self._fast_dtype), variable.shape)
            length = _length(variable)
            moved = variable - direction * (learning_rate * length / (_length(direction) + 1e-12))
            self.assign(variable, moved * (length / _length(moved)))
        else:
            velocity = 0.99 * self._velocities[index] + 0.01 * ops.square(gradient)
            self.assign(self._velocities[index], velocity)
            step = ops.cast(self.iterations + 1, "float32")
            rate = _ADAM_SHARE * learning_rate * ops.sqrt(1 - 0.99**step) / (1 - 0.9**step)
            self.assign_sub(variable, rate * momentum / (ops.sqrt(velocity) + 1e-8))
