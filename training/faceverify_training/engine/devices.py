"""Where a training step runs: one CPU, the GPUs present, or the machines named in TF_CONFIG."""

import functools
import itertools
import operator
import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import cv2
import keras
import numpy as np

from faceverify_training.engine.shards import Shards
from faceverify_training.networks.layers import Tensor

Batch = dict[str, Tensor]
Step = Callable[[list[Batch], float], tuple[float, float]]
"""Takes a batch for each local device and this machine's clock; gives the loss and the clock that all agree on."""


class Devices:
    """What differs between Keras's back ends."""

    replicas = local_replicas = 1
    first_replica = 0
    accelerated = False  # whether batches are prepared on a GPU

    def scope(self) -> AbstractContextManager[object]:
        return nullcontext()

    def compile(self, objective: keras.Model, optimizer: keras.Optimizer) -> Step:
        raise NotImplementedError

    def compiled(self, function: Callable[..., Tensor]) -> Callable[..., Tensor]:
        """A faster form of a function of tensors."""
        raise NotImplementedError

    def rows_of(self, shards: Sequence[np.ndarray]) -> Callable[[np.ndarray], Tensor]:
        """A function that gives rows by their numbers, counted across all the shards."""
        return Shards(shards).take


class JaxDevice(Devices):
    def __init__(self) -> None:
        import jax

        self._jax = jax
        self.accelerated = jax.default_backend() != "cpu"

    def compile(self, objective: keras.Model, optimizer: keras.Optimizer) -> Step:
        jax, groups = self._jax, [objective.trainable_variables, objective.non_trainable_variables, optimizer.variables]

        def loss_of(weights: Tensor, statistics: Tensor, batch: Batch) -> Tensor:
            loss, statistics = objective.stateless_call(weights, statistics, batch, training=True)
            return loss[0], statistics

        @functools.partial(jax.jit, donate_argnums=(0, 1, 2))
        def update(weights: Tensor, statistics: Tensor, moments: Tensor, batch: Batch) -> Tensor:
            (loss, statistics), gradients = jax.value_and_grad(loss_of, has_aux=True)(weights, statistics, batch)
            weights, moments = optimizer.stateless_apply(moments, gradients, weights)
            return loss, [*weights, *statistics, *moments]

        def step(batches: list[Batch], clock: float) -> tuple[float, float]:
            loss, values = update(*([variable.value for variable in group] for group in groups), batches[0])
            for variable, value in zip(itertools.chain(*groups), values, strict=True):
                variable.assign(value)
            return float(loss), clock

        return step

    def compiled(self, function: Callable[..., Tensor]) -> Callable[..., Tensor]:
        return self._jax.jit(function)

    def rows_of(self, shards: Sequence[np.ndarray]) -> Callable[[np.ndarray], Tensor]:
        """Keep the shards on the GPU if they fit, since it trains faster than rows can be sent to it."""
        jax, size = self._jax, sum(shard.nbytes for shard in shards)
        if not self.accelerated or size > jax.local_devices()[0].memory_stats()["bytes_limit"] / 2:
            return super().rows_of(shards)
        return functools.partial(jax.jit(operator.getitem), jax.device_put(np.concatenate(shards)))


class TensorFlowDevices(Devices):
    def __init__(self) -> None:
        import tensorflow as tf

        self._tf = tf
        if "TF_CONFIG" in os.environ:
            self._strategy = tf.distribute.MultiWorkerMirroredStrategy()
        elif len(local := tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")) > 1:
            self._strategy = tf.distribute.MirroredStrategy(local)
        else:
            self._strategy = tf.distribute.get_strategy()
        self.replicas = self._strategy.num_replicas_in_sync
        numbers: list[int] = []
        self._strategy.experimental_distribute_values_from_function(
            lambda context: numbers.append(context.replica_id_in_sync_group) or 0  # type: ignore[func-returns-value]
        )
        self.first_replica, self.local_replicas = min(numbers), len(numbers)

    def scope(self) -> AbstractContextManager[object]:
        return self._strategy.scope()

    def compile(self, objective: keras.Model, optimizer: keras.Optimizer) -> Step:
        tf, strategy = self._tf, self._strategy

        def on_replica(batch: Batch, clock: Tensor) -> Tensor:
            with tf.GradientTape() as tape:
                loss = objective(batch, training=True)[0]
                share = loss / self.replicas
            optimizer.apply(tape.gradient(share, objective.trainable_weights), objective.trainable_weights)
            return tf.stack([loss, clock])

        @tf.function(autograph=False)
        def on_all(batches: Tensor, clock: Tensor) -> Tensor:
            return strategy.reduce("MEAN", strategy.run(on_replica, (batches, clock)), axis=None)

        def step(batches: list[Batch], clock: float) -> tuple[float, float]:
            spread = strategy.experimental_distribute_values_from_function(
                lambda context: keras.tree.map_structure(
                    tf.constant, batches[context.replica_id_in_sync_group - self.first_replica]
                )
            )
            loss, agreed = on_all(spread, tf.constant(clock, tf.float32)).numpy()
            return float(loss), float(agreed)

        return step

    def compiled(self, function: Callable[..., Tensor]) -> Callable[..., Tensor]:
        return self._tf.function(function, autograph=False, jit_compile=True)


@functools.cache
def devices() -> Devices:
    """The devices to train on. Call it before any other TensorFlow work, since a cluster must be set up first."""
    cv2.setNumThreads(1)
    return TensorFlowDevices() if keras.backend.backend() == "tensorflow" else JaxDevice()


def fast_dtype_policy() -> str:
    """Mixed precision where the hardware has bfloat16, which needs no loss scaling."""
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        gpus = [tf.config.experimental.get_device_details(gpu) for gpu in tf.config.list_physical_devices("GPU")]
        has_bfloat16 = (
            all(gpu.get("compute_capability", (0, 0)) >= (8, 0) for gpu in gpus) if gpus else _cpu_has_bfloat16()
        )
    else:
        has_bfloat16 = devices().accelerated  # JAX 0.11 gives NaN for bfloat16 on a CPU.
    return "mixed_bfloat16" if has_bfloat16 else "float32"


def _cpu_has_bfloat16() -> bool:
    flags = Path("/proc/cpuinfo")
    return flags.exists() and "avx512_bf16" in flags.read_text()
