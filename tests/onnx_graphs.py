"""What every network that we export has to satisfy."""

from collections import Counter

import onnx
import onnxruntime


def assert_portable_and_fused(network, folder, in_int8):
    """It holds only standard operators, and ONNX Runtime runs every convolution of an int8 network in integers."""
    model = onnx.load_from_string(network)
    onnx.checker.check_model(model, full_check=True)
    written = Counter(node.op_type for node in model.graph.node)
    assert {node.domain for node in model.graph.node} == {""} and written["Conv"] and not written["QLinearConv"]

    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(folder / "optimised.onnx"), 3
    onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
    fused = Counter(node.op_type for node in onnx.load(options.optimized_model_filepath).graph.node)
    assert (fused["QLinearConv"], fused["QLinearAdd"]) == (written["Conv"] * in_int8, written["Add"] * in_int8)
