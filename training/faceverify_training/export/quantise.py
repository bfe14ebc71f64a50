"""The int8 form of a network's ONNX graph. benchmarks/quantisation.py compares it with ONNX Runtime's quantiser."""

from dataclasses import dataclass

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
        return self.node("DequantizeLinear", [self._channels_last(tensor.name, shape), *self._steps(tensor)])

    def _converted(self, layer: keras.Layer, inputs: list[_Bytes]) -> _Bytes:
        if isinstance(layer, layers.InputLayer):
            measured = self._measured(layer, "pictures")
            name = (
                "pictures" if self._takes_bytes else self.node("QuantizeLinear", ["pictures", *self._steps(measured)])
            )
            return _Bytes(self._channels_first(name), measured.scale, measured.zero)
        first = inputs[0]
        if isinstance(layer, layers.Conv2D | layers.Dense):
            return self._convolution(layer, first)
        if isinstance(layer, layers.Rescaling):
            return _Bytes(first.name, layer.scale, round(-layer.offset / layer.scale))
        if isinstance(layer, layers.MaxPooling2D):
            return _Bytes(self._pooled(layer, first.name), first.scale, first.zero)
        if isinstance(layer, layers.UpSampling2D):
            factors = self._constant(np.array([1, 1, *layer.size], np.float32))
            nearest = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
            return _Bytes(self.node("Resize", [first.name, "", factors], **nearest), first.scale, first.zero)
        if isinstance(layer, layers.Add):
            terms = [name for tensor in inputs for name in (tensor.name, *self._steps(tensor))]
            steps = self._steps(self._measured(layer))
            return self._measured(layer, self.node("QLinearAdd", terms + steps, domain="com.microsoft"))
        if isinstance(layer, LocalResponseNormalization):
            floats = self.node("DequantizeLinear", [first.name, *self._steps(first)])
            damped = self._response_normalised(layer, floats)
            return self._measured(layer, self.node("QuantizeLinear", [damped, *self._steps(self._measured(layer))]))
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
        inputs = [
            source.name,
            self._constant(np.array(source.scale, np.float32), f"{name}/input_scale"),
            self._constant(np.array(source.zero, np.uint8)),
            self._constant(steps.reshape(kernel.shape).astype(np.int8).transpose(3, 2, 0, 1), f"{name}/kernel"),
            self._constant(scale.astype(np.float32), f"{name}/kernel_scale"),
            self._constant(np.zeros(len(bias), np.int8)),
            *self._steps(self._measured(last)),
            self._constant(np.round(bias / scale / source.scale).astype(np.int32), f"{name}/bias"),
        ]
        return self._measured(last, self.node("QLinearConv", inputs, **options))

    def _measured(self, layer: keras.Layer, name: str = "") -> _Bytes:
        low, high = self._ranges[layer.name]
        scale = max(high - low, 1e-6) / 255
        return _Bytes(name, scale, round(-low / scale))

    def _steps(self, tensor: _Bytes) -> list[str]:
        return [self._constant(np.array(tensor.scale, np.float32)), self._constant(np.array(tensor.zero, np.uint8))]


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
    """A row for each, in the order of the kernel's first three axes."""
    if isinstance(layer, layers.Dense):
        return inputs
    margins = [((side - 1) // 2, side // 2) if layer.padding == "same" else (0, 0) for side in layer.kernel_size]
    windows = sliding_window_view(np.pad(inputs, [(0, 0), *margins, (0, 0)]), layer.kernel_size, axis=(1, 2))
    places = np.unravel_index(random.permutation(windows[..., 0, 0, 0].size)[:most], windows.shape[:3])
    return windows[places].transpose(0, 2, 3, 1).reshape(len(places[0]), -1)
