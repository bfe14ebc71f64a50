"""An ONNX graph around MiniFASNet's published weights.

The network is a pruned MobileFaceNet: a stem, three stages of inverted bottlenecks, a convolution as large as the
last feature map, and two dense layers. The weights' shapes give every width, so one builder serves both files.
"""

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

_INPUT_SHAPE, _CLASSES = (3, 80, 80), 3

# By the weights' names: each stage's bottleneck that halves the picture, and its run of residual ones with their count.
_STAGES = (("conv_23", "conv_3", 4), ("conv_34", "conv_4", 6), ("conv_45", "conv_5", 2))
_NORM_PARTS = ("weight", "bias", "running_mean", "running_var")
_OPSET, _IR_VERSION = 17, 8


def minifasnet_onnx(arrays: dict[str, np.ndarray]) -> bytes:
    """The network takes BGR planes with values from 0 to 255, and gives a logit for each class."""
    graph = _Graph({name.removeprefix("module."): array for name, array in arrays.items()})
    features = graph.unit(graph.unit("input", "conv1", stride=2), "conv2_dw", depthwise=True)
    for halving, residuals, count in _STAGES:
        features = graph.bottleneck(features, halving, stride=2)
        for name in (f"{residuals}.model.{number}" for number in range(count)):
            features = graph.node("Add", features, graph.gated(graph.bottleneck(features, name), f"{name}.se_module"))
    features = graph.unit(graph.unit(features, "conv_6_sep"), "conv_6_dw", depthwise=True, padded=False)
    embedding = graph.norm(graph.dense(graph.node("Flatten", features), "linear"), "bn")
    return graph.serialised(graph.dense(embedding, "prob"))


class _Graph:
    """Each method adds the nodes of one layer, and gives the name of its output."""

    def __init__(self, weights: dict[str, np.ndarray]) -> None:
        self._weights = weights
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def bottleneck(self, source: str, name: str, stride: int = 1) -> str:
        widened = self.unit(source, f"{name}.conv")
        return self.unit(self.unit(widened, f"{name}.conv_dw", stride, depthwise=True), f"{name}.project")

    def unit(self, source: str, name: str, stride: int = 1, depthwise: bool = False, padded: bool = True) -> str:
        """A convolution and batch normalisation; then PReLU, if the weights hold its slopes."""
        normalised = self.norm(self._convolution(source, f"{name}.conv", stride, depthwise, padded), f"{name}.bn")
        if f"{name}.prelu.weight" not in self._weights:
            return normalised
        return self.node("PRelu", normalised, self._constant(f"{name}.prelu.weight", (-1, 1, 1)))

    def gated(self, source: str, name: str) -> str:
        """Squeeze-and-excitation, if the weights hold it."""
        if f"{name}.fc1.weight" not in self._weights:
            return source
        gate = self.node("GlobalAveragePool", source)
        for layer, activation in ((1, "Relu"), (2, "Sigmoid")):
            gate = self.node(activation, self.norm(self._convolution(gate, f"{name}.fc{layer}"), f"{name}.bn{layer}"))
        return self.node("Mul", source, gate)

    def norm(self, source: str, name: str) -> str:
        return self.node("BatchNormalization", source, *(self._constant(f"{name}.{part}") for part in _NORM_PARTS))

    def dense(self, source: str, name: str) -> str:
        return self.node("Gemm", source, self._constant(f"{name}.weight"), transB=1)

    def node(self, operator: str, *inputs: str, **attributes: int | list[int]) -> str:
        output = f"{operator}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [output], **attributes))  # type: ignore[arg-type]
        return output

    def serialised(self, logits: str) -> bytes:
        nodes = [*self._nodes, helper.make_node("Identity", [logits], ["logits"])]
        inputs = [helper.make_tensor_value_info("input", TensorProto.FLOAT, ["batch", *_INPUT_SHAPE])]
        outputs = [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", _CLASSES])]
        graph = helper.make_graph(nodes, "MiniFASNet", inputs, outputs, self._constants)
        opsets = [helper.make_opsetid("", _OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION).SerializeToString()

    def _convolution(
        self, source: str, name: str, stride: int = 1, depthwise: bool = False, padded: bool = True
    ) -> str:
        channels, _, side, _ = self._weights[f"{name}.weight"].shape
        groups, padding = channels if depthwise else 1, side // 2 if padded else 0
        kernel = self._constant(f"{name}.weight")
        return self.node("Conv", source, kernel, group=groups, strides=[stride] * 2, pads=[padding] * 4)

    def _constant(self, name: str, shape: tuple[int, ...] | None = None) -> str:
        array = self._weights[name]
        self._constants.append(numpy_helper.from_array(array.reshape(shape or array.shape), name))
        return name
