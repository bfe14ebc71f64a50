"""One ONNX network, run on the calling thread."""

import numpy as np

from faceverify.errors import ModelError
from faceverify.system.files import StrPath

_FLOATS = {"tensor(float16)": np.float16, "tensor(float)": np.float32, "tensor(double)": np.float64}


class Session:
    """Callers bring their own threads: whole photos in parallel scale better than one network does."""

    def __init__(self, path: StrPath, network: bytes | None = None) -> None:
        """`network` is the file's content, where it has been read and checked already."""
        import onnxruntime  # Commands that only look at a gallery's names never need it.

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(network or str(path), options, ["CPUExecutionProvider"])
            (network_input,) = self._session.get_inputs()
        except Exception as error:  # ONNX Runtime's errors share no base class.
            raise ModelError(f"{path}: missing, damaged or not an ONNX network; use another copy") from error
        self._input_name = network_input.name
        self.input_shape = [side if isinstance(side, int) else None for side in network_input.shape]
        self.takes_bytes = network_input.type == "tensor(uint8)"
        self.float_type = _FLOATS.get(network_input.type)
        self.output_names = [output.name for output in self._session.get_outputs()]

    def run(self, batch: np.ndarray, outputs: list[str]) -> list[np.ndarray]:
        """Floats come back as float32, whatever the network's own precision."""
        results = self._session.run(outputs, {self._input_name: np.asarray(batch, self.float_type)})
        return [result.astype(np.float32, copy=False) if result.dtype.kind == "f" else result for result in results]
