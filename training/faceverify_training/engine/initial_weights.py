"""What a run starts from: nothing, another run's checkpoint, or an exported model."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import onnx

from faceverify.errors import ModelError
from faceverify.models.card import Card
from faceverify_training.engine import checkpoint
from faceverify_training.networks.architectures import Architecture

_SAMPLE = 128
_FAINT = 0.1


class InitialWeights:
    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._exported = folder is not None and not (folder / checkpoint.FILE).exists()
        self._arrays: dict[str, np.ndarray] = {}
        self.stages: list[dict[str, Any]] = []
        if folder and self._exported:
            card = Card(folder)
            self.stages = card.fields.get("training", [])
            if not self.stages:
                raise ModelError(f"{folder}: only a model that faceverify trained can be trained further")
            constants = onnx.load_from_string(card.network).graph.initializer
            self._arrays = {item.name: onnx.numpy_helper.to_array(item) for item in constants}
        elif folder:
            state, self._arrays = checkpoint.load_checkpoint(folder)
            self.stages = state.stages

    @property
    def architecture(self) -> Architecture | None:
        options = self.stages[-1].get("architecture") if self.stages else None
        return Architecture(**options) if options else None

    def architecture_of(self, stages: tuple[str, ...], kind: str) -> Architecture:
        """The weights' architecture. It is an error unless their last stage is one of `stages`."""
        if self.architecture is None or self.stages[-1]["stage"] not in stages:
            raise ModelError(f"{self._folder}: holds no run of {kind}; see `faceverify train classifier --help`")
        return self.architecture

    def restore(self, network: keras.Model, sample: Callable[[int], np.ndarray] | None = None) -> None:
        """Give the network these weights. To train an exported model further also takes a sample of inputs."""
        try:
            if self._exported:
                self._unfold(network)
                if sample:
                    _renormalise(network, sample(_SAMPLE))
            elif self._folder:
                for name, weight in checkpoint.named_weights(network).items():
                    weight.assign(self._arrays[name])
        except (KeyError, ValueError) as error:
            raise ModelError(f"{self._folder}: holds another kind of network; start from one of this kind") from error

    def restore_some(self, network: keras.Model, wanted: Callable[[str], bool]) -> None:
        """Copy the wanted layers' weights from another run, wherever name and shape agree."""
        weights = checkpoint.named_weights(network)
        shared = [
            name for name in weights if wanted(name) and np.shape(self._arrays.get(name, ())) == weights[name].shape
        ]
        if self._exported or not shared:
            raise ModelError(f"{self._folder}: shares no layer with this network; use a run of the same width and size")
        for name in shared:
            weights[name].assign(self._arrays[name])

    def _unfold(self, network: keras.Model) -> None:
        """Dequantise, and split each kernel's length and bias off into its batch normalisation."""
        by_name = {layer.name: layer for layer in network.layers}
        for layer in (layer for layer in network.layers if hasattr(layer, "kernel")):
            kernel, bias = self._arrays[f"{layer.name}/kernel"], self._arrays[f"{layer.name}/bias"]
            kernel = kernel.transpose(2, 3, 1, 0)
            if (scale := self._arrays.get(f"{layer.name}/kernel_scale")) is not None:
                kernel = (kernel - 128.0 * (kernel.dtype == np.uint8)) * scale
                bias = bias * scale * self._arrays[f"{layer.name}/input_scale"]
            kernel = kernel.reshape(layer.kernel.shape)
            if norm := by_name.get(f"{layer.name}_norm"):
                # Filters of equal length, so that the optimiser turns them all at the same rate.
                gain = np.linalg.norm(kernel.reshape(-1, len(bias)), axis=0) + 1e-8
                layer.kernel.assign(kernel / gain)
                norm.set_weights([gain, bias, np.zeros_like(bias), np.full_like(bias, 1 - norm.epsilon)])
            else:
                layer.set_weights([kernel, bias])


def _renormalise(network: keras.Model, inputs: np.ndarray) -> None:
    """Give an unfolded network's batch normalisation the inputs' statistics, leaving its function as it is."""
    norms = [layer for layer in network.layers if isinstance(layer, keras.layers.BatchNormalization)]
    probe = keras.Model(network.input, [norm.input for norm in norms])
    for norm, seen in zip(norms, probe(inputs, training=False), strict=True):
        gain, bias, _, _ = norm.get_weights()
        values = keras.ops.convert_to_numpy(keras.ops.cast(seen, "float32")).reshape(-1, len(bias))
        mean, variance = values.mean(axis=0, dtype=np.float64), values.var(axis=0, dtype=np.float64)
        norm.set_weights([gain * np.sqrt(variance + norm.epsilon), bias + gain * mean, mean, variance])


def widen(narrow: keras.Model, wide: keras.Model) -> None:
    """Copy a network into the first channels of a wider one (Chen et al., 2016).

    The other channels keep their random weights, and at first have little effect on the copied ones.
    """
    source = checkpoint.named_weights(narrow)
    try:
        for name, weight in checkpoint.named_weights(wide).items():
            old, new = source[name].numpy(), weight.numpy()
            if name == "fc6/kernel":
                old = old.reshape(*narrow.get_layer("flatten").input.shape[1:], -1)
                new = new.reshape(*wide.get_layer("flatten").input.shape[1:], -1)
            if name.endswith("kernel"):
                new *= old.std() / new.std()
                new[..., : old.shape[-1]] *= _FAINT
            new[tuple(map(slice, old.shape))] = old
            weight.assign(new.reshape(weight.shape))
    except (KeyError, ValueError) as error:
        raise ModelError("the shape given is not a wider form of the network to start from; leave it out") from error
