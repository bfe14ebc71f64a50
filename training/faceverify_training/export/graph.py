"""A Keras network as an ONNX graph, with batch normalisation folded into the kernels.

Keras's own ONNX export generates its names. Writing the graph here keeps each layer's name, which is how an
exported model is trained further.
"""

from typing import Any

import keras
import numpy as np
from keras import layers
from onnx import TensorProto, helper, numpy_helper

from faceverify_training.networks.layers import LocalResponseNormalization


class Graph:
    """What the float and the int8 forms share. Tensors inside are channels first, and dense layers convolutions."""

    def __init__(self, network: keras.Model, mirrored: bool = False, takes_bytes: bool = False) -> None:
        """With `mirrored`, the graph appends the batch's mirror images to it."""
        self._mirrored, self._takes_bytes = mirrored, takes_bytes
        self._nodes: list[Any] = []
        self._constants: list[TensorProto] = []
        self._layers = {layer.name: layer for layer in network.layers}
        self._sides = [side or name for side, name in zip(network.input_shape[1:], "hwc", strict=True)]

    def node(self, operator: str, inputs: list[str], **attributes: Any) -> str:
        output = f"{operator}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def reshaped(self, layer: keras.Layer, shape: tuple[int, ...]) -> str:
        """The layer's output as floats, channels last, in the given shape."""
        raise NotImplementedError

    def serialised(self, outputs: dict[str, str], rank: int) -> bytes:
        element = TensorProto.UINT8 if self._takes_bytes else TensorProto.FLOAT
        graph = helper.make_graph(
            self._nodes + [helper.make_node("Identity", [source], [name]) for name, source in outputs.items()],
            "faceverify",
            [helper.make_tensor_value_info("pictures", element, ["batch", *self._sides])],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * rank) for name in outputs],
            self._constants,
        )
        opsets = [helper.make_opsetid("", 17)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()

    def _channels_first(self, pictures: str) -> str:
        if self._mirrored:
            backwards = self._constant(np.arange(self._sides[1], dtype=np.int64)[::-1])
            pictures = self.node("Concat", [pictures, self.node("Gather", [pictures, backwards], axis=2)], axis=0)
        return self.node("Transpose", [pictures], perm=(0, 3, 1, 2))

    def _channels_last(self, tensor: str, shape: tuple[int, ...]) -> str:
        last = self.node("Transpose", [tensor], perm=(0, 2, 3, 1))
        return self.node("Reshape", [last, self._constant(np.array(shape, np.int64))])

    def _pooled(self, layer: keras.Layer, tensor: str) -> str:
        return self.node("MaxPool", [tensor], kernel_shape=layer.pool_size, strides=layer.strides)

    def _response_normalised(self, layer: LocalResponseNormalization, floats: str) -> str:
        options = {"size": layer.SPAN, "alpha": layer.ALPHA * layer.SPAN, "beta": layer.BETA, "bias": layer.BIAS}
        return self.node("LRN", [floats], **options)

    def _folded(self, layer: keras.Layer) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
        """The kernel, bias and attributes of the one convolution that does this layer and its normalisation."""
        kernel = layer.kernel.numpy()
        bias = layer.bias.numpy() if layer.use_bias else np.zeros(kernel.shape[-1], np.float32)
        if norm := self._layers.get(f"{layer.name}_norm"):
            gamma, beta, mean, variance = norm.get_weights()
            gain = gamma / np.sqrt(variance + norm.epsilon)
            kernel, bias = kernel * gain, (bias - mean) * gain + beta
        if isinstance(layer, layers.Conv2D):
            padding = "SAME_UPPER" if layer.padding == "same" else "VALID"
            return kernel, bias, {"strides": layer.strides, "auto_pad": padding}
        flatten = self._layers["flatten"]
        window = flatten.input.shape[1:3] if layer.input is flatten.output else (1, 1)
        return kernel.reshape(*window, -1, len(bias)), bias, {}

    def _constant(self, array: np.ndarray, name: str = "") -> str:
        name = name or f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(array, name))
        return name


class FloatGraph(Graph):
    """A VGG in 32-bit floats: exact, but four times the size of int8 and slower."""

    def __init__(self, network: keras.Model, mirrored: bool = False) -> None:
        super().__init__(network, mirrored)
        self._tensors = {id(network.input): self._channels_first("pictures")}
        for layer in network.layers[1:]:
            self._tensors[id(layer.output)] = self._converted(layer, self._tensors[id(layer.input)])

    def reshaped(self, layer: keras.Layer, shape: tuple[int, ...]) -> str:
        return self._channels_last(self._tensors[id(layer.output)], shape)

    def _converted(self, layer: keras.Layer, source: str) -> str:
        if isinstance(layer, layers.Conv2D | layers.Dense):
            kernel, bias, options = self._folded(layer)
            weights = {"kernel": kernel.transpose(3, 2, 0, 1), "bias": bias}
            names = [self._constant(array, f"{layer.name}/{name}") for name, array in weights.items()]
            return self.node("Conv", [source, *names], **options)
        if isinstance(layer, layers.ReLU):
            return self.node("Relu", [source])
        if isinstance(layer, layers.MaxPooling2D):
            return self._pooled(layer, source)
        if isinstance(layer, LocalResponseNormalization):
            return self._response_normalised(layer, source)
        if isinstance(layer, layers.BatchNormalization | layers.Flatten | layers.Dropout):
            return source
        raise TypeError(f"no float form for the layer {layer.name}")
