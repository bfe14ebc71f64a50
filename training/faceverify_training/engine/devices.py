"""Where a training step runs: one CPU, the GPUs present, or the machines named in TF_CONFIG."""

import functools
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import cv2
import keras
import numpy as np

from faceverify_training.networks.layers import Tensor

Batch = dict[str, np.ndarray]
Step = Callable[[list[Batch], float], tuple[float, float]]
"""Takes a batch for each local device and this machine's clock; gives the loss and the clock that all agree on."""


class OneDevice:
    """Keras's own step, for the back ends other than TensorFlow."""

    replicas = local_replicas = 1
    first_replica = 0

    def scope(self) -> AbstractContextManager[object]:
        return nullcontext()

    def compile(self, objective: keras.Model, optimizer: keras.Optimizer) -> Step:
        objective.compile(optimizer, loss=lambda _, loss: loss)

        def step(batches: list[Batch], clock: float) -> tuple[float, float]:
            objective.reset_metrics()
            return float(objective.train_on_batch(batches[0], np.zeros(1, np.float32))), clock

        return step


class TensorFlowDevices(OneDevice):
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


@functools.cache
def devices() -> OneDevice:
    """Call before any other TensorFlow work: a strategy over several machines has to come first."""
    cv2.setNumThreads(1)
    return TensorFlowDevices() if keras.backend.backend() == "tensorflow" else OneDevice()


def fast_dtype_policy() -> str:
    """Mixed precision where the hardware has bfloat16, which needs no loss scaling."""
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        gpus = [tf.config.experimental.get_device_details(gpu) for gpu in tf.config.list_physical_devices("GPU")]
        on_gpu, gpu_has_bfloat16 = bool(gpus), all(gpu.get("compute_capability", (0, 0)) >= (8, 0) for gpu in gpus)
    else:
        on_gpu = gpu_has_bfloat16 = any(name.startswith(("gpu", "tpu")) for name in keras.distribution.list_devices())
    has_bfloat16 = gpu_has_bfloat16 if on_gpu else _cpu_has_bfloat16()
    return "mixed_bfloat16" if has_bfloat16 else "float32"


def _cpu_has_bfloat16() -> bool:
    flags = Path("/proc/cpuinfo")
    return flags.exists() and "avx512_bf16" in flags.read_text()
