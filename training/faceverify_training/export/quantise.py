"""A network's ONNX graph in int8. benchmarks/quantisation.py compares it with ONNX Runtime's quantiser.

The graph is in ONNX's QDQ form: each float operator stands between DequantizeLinear and QuantizeLinear nodes, and
a runtime fuses them into its own integer kernel.
"""

from dataclasses import dataclass, replace

import keras
import numpy as np
from keras import layers
from numpy.lib.stride_tricks import sliding_window_view

from faceverify_training.export.graph import Graph
from faceverify_training.export.rounding import rounded
from faceverify_training.networks.layers import LocalResponseNormalization

_PROBE_PIXELS = 500_000
_PATCHES = 16_000  # of each layer's inputs
# With eight signed bits, sums overflow on processors without VNNI. With eight unsigned ones, it is half as fast.
_LARGEST_WEIGHT = 64
_KEPT_RANGE = 99.999  # percent; the rarest activations are clipped so that the rest get finer steps


@dataclass(frozen=True)
class _Bytes:
    """A uint8 tensor in the graph, channels first, that stands for (value - zero) * scale."""

    name: str
    scale: float
    zero: int


class Int8Graph(Graph):
    def __init__(self, network: keras.Model, sample: np.ndarray, mirrored: bool = False) -> None:
        super().__init__(network, mirrored, any(isinstance(layer, layers.Rescaling) for layer in network.layers))
        self._ranges, self._patches = _activations(network, sample)
        self._tensors: dict[int, _Bytes] = {}
        for layer in network.layers:
            inputs = [self._tensors[id(tensor)] for tensor in keras.tree.flatten(layer.input)]
            self._tensors[id(layer.output)] = self._converted(layer, inputs)

    def reshaped(self, layer: keras.Layer, shape: tuple[int, ...]) -> str:
        tensor = self._tensors[id(layer.output)]
        return self._dequantised(replace(tensor, name=self._channels_last(tensor.name, shape)))

    def _converted(self, layer: keras.Layer, inputs: list[_Bytes]) -> _Bytes:
        if isinstance(layer, layers.InputLayer):
            pictures = _Bytes("pictures", 1.0, 0) if self._takes_bytes else self._quantised("pictures", layer)
            return replace(pictures, name=self._channels_first(pictures.name))
        first = inputs[0]
        if isinstance(layer, layers.Conv2D | layers.Dense):
            return self._convolution(layer, first)
        if isinstance(layer, layers.Rescaling):
            return _Bytes(first.name, layer.scale, round(-layer.offset / layer.scale))
        if isinstance(layer, layers.MaxPooling2D):
            return replace(first, name=self._pooled(layer, first.name))
        if isinstance(layer, layers.UpSampling2D):
            factors = self._constant(np.array([1, 1, *layer.size], np.float32))
            nearest = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
            return replace(first, name=self.node("Resize", [first.name, "", factors], **nearest))
        if isinstance(layer, layers.Add):
            return self._quantised(self.node("Add", [self._dequantised(term) for term in inputs]), layer)
        if isinstance(layer, LocalResponseNormalization):
            return self._quantised(self._response_normalised(layer, self._dequantised(first)), layer)
        if isinstance(layer, layers.BatchNormalization | layers.ReLU | layers.Flatten | layers.Dropout):
            return first  # Already part of the convolution before or after it.
        raise TypeError(f"no int8 form for the layer {layer.name}")

    def _convolution(self, layer: keras.Layer, source: _Bytes) -> _Bytes:
        name, (kernel, bias, options) = layer.name, self._folded(layer)
        # The second bound keeps a dead filter's bias within 32 bits.
        scale = np.maximum(
            abs(kernel).max(axis=(0, 1, 2)) / _LARGEST_WEIGHT, (abs(bias) + 1e-6) / source.scale / 2.0**30
        )
        weights, patches = (kernel / scale).reshape(-1, len(bias)), self._patches[name]
        steps = rounded(weights, patches, _LARGEST_WEIGHT)
        # Inputs are mostly positive, so rounding errors add up to a shift that a bias can undo.
        bias = bias + patches.mean(axis=0) @ (weights - steps) * scale
        # With its zero at 0, saturation is the ReLU.
        last = self._layers.get(f"{name}_relu") or self._layers.get(f"{name}_norm") or layer
        kernel_steps = steps.reshape(kernel.shape).astype(np.int8).transpose(3, 2, 0, 1)
        bias_steps = np.round(bias / scale / source.scale).astype(np.int32)
        kernel_scale = scale.astype(np.float32)
        inputs = [
            self._dequantised(source, scale_name=f"{name}/input_scale"),
            self._weights(f"{name}/kernel", kernel_steps, kernel_scale),
            self._weights(f"{name}/bias", bias_steps, kernel_scale * np.float32(source.scale)),
        ]
        return self._quantised(self.node("Conv", inputs, **options), last)

    def _weights(self, name: str, integers: np.ndarray, scales: np.ndarray) -> str:
        """Integer weights with a scale for each filter. `InitialWeights` finds both by these names."""
        zeros = self._constant(np.zeros(len(scales), integers.dtype))
        inputs = [self._constant(integers, name), self._constant(scales, f"{name}_scale"), zeros]
        return self.node("DequantizeLinear", inputs, axis=0)

    def _quantised(self, floats: str, layer: keras.Layer) -> _Bytes:
        """The floats as bytes that span the range measured at this layer's output."""
        low, high = self._ranges[layer.name]
        scale = max(high - low, 1e-6) / 255
        zero = round(-low / scale)
        return _Bytes(self.node("QuantizeLinear", [floats, *self._scale_and_zero(scale, zero)]), scale, zero)

    def _dequantised(self, tensor: _Bytes, scale_name: str = "") -> str:
        inputs = [tensor.name, *self._scale_and_zero(tensor.scale, tensor.zero, scale_name)]
        return self.node("DequantizeLinear", inputs)

    def _scale_and_zero(self, scale: float, zero: int, scale_name: str = "") -> list[str]:
        return [self._constant(np.array(scale, np.float32), scale_name), self._constant(np.array(zero, np.uint8))]


def _activations(
    network: keras.Model, sample: np.ndarray
) -> tuple[dict[str, tuple[float, float]], dict[str, np.ndarray]]:
    """By a layer's name, the range of its output and some of the patches that its kernel is applied to."""
    names = {layer.name for layer in network.layers}
    folded = {name for name in names if {f"{name}_norm", f"{name.removesuffix('_norm')}_relu"} & names}
    outputs = {name: network.get_layer(name).output for name in names - folded}
    weighted = [layer for layer in network.layers if isinstance(layer, layers.Conv2D | layers.Dense)]
    probe = keras.Model(network.input, (outputs, [layer.input for layer in weighted]))
    ranges, random = dict.fromkeys(outputs, (0.0, 0.0)), np.random.default_rng(0)
    patches: dict[str, list[np.ndarray]] = {layer.name: [] for layer in weighted}
    parts = np.array_split(sample, min(len(sample) // 2 or 1, 1 + sample[..., 0].size // _PROBE_PIXELS))
    for part in parts:
        seen, inputs = keras.tree.map_structure(keras.ops.convert_to_numpy, probe(part, training=False))
        for name, values in seen.items():
            low, high = np.percentile(values, (100 - _KEPT_RANGE, _KEPT_RANGE)).tolist()
            ranges[name] = min(low, ranges[name][0]), max(high, ranges[name][1])
        for layer, values in zip(weighted, inputs, strict=True):
            patches[layer.name].append(_some_patches(layer, values, _PATCHES // len(parts), random))
    return ranges, {name: np.concatenate(patches.pop(name)) for name in list(patches)}


def _some_patches(layer: keras.Layer, inputs: np.ndarray, most: int, random: np.random.Generator) -> np.ndarray:
    """A sample of the patches that a kernel is applied to: a row each, in the order of its first three axes."""
    if isinstance(layer, layers.Dense):
        return inputs
    margins = [((side - 1) // 2, side // 2) if layer.padding == "same" else (0, 0) for side in layer.kernel_size]
    windows = sliding_window_view(np.pad(inputs, [(0, 0), *margins, (0, 0)]), layer.kernel_size, axis=(1, 2))
    places = np.unravel_index(random.permutation(windows[..., 0, 0, 0].size)[:most], windows.shape[:3])
    return windows[places].transpose(0, 2, 3, 1).reshape(len(places[0]), -1)
