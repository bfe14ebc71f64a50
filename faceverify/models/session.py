"""One ONNX network, run on the calling thread."""

import numpy as np

from faceverify.errors import FaceVerifyError, ModelError
from faceverify.system.files import StrPath
from faceverify.system.workers import forbid_forking

CPU_PROVIDER = "CPUExecutionProvider"

_FLOATS = {"tensor(float16)": np.float16, "tensor(float)": np.float32, "tensor(double)": np.float64}


class Session:
    """A network that runs on the calling thread. Whole photos in parallel scale better than one network does."""

    def __init__(self, path: StrPath, network: bytes | None = None, provider: str | None = None) -> None:
        """`network` is the file's content, where it has been read and checked already.

        `provider` names one of ONNX Runtime's execution providers, to use in place of its own kernels for the CPU.
        """
        import onnxruntime  # Commands that only look at a gallery's names never need it.

        provider = provider or CPU_PROVIDER
        if provider != CPU_PROVIDER:
            forbid_forking()  # A provider's threads, and its connection to a GPU, do not survive a fork.
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(network or str(path), options, [provider], enable_fallback=0)
            (network_input,) = self._session.get_inputs()
        except Exception as error:  # ONNX Runtime's errors share no base class.
            if provider != CPU_PROVIDER:
                raise provider_failure(path, provider) from error
            raise ModelError(f"{path}: missing, damaged or not an ONNX network; use another copy") from error
        if provider not in self._session.get_providers():  # ONNX Runtime goes on without one whose driver is missing.
            raise provider_failure(path, provider)
        self._input_name = network_input.name
        self.input_shape = [side if isinstance(side, int) else None for side in network_input.shape]
        self.takes_bytes = network_input.type == "tensor(uint8)"
        self.float_type = _FLOATS.get(network_input.type)
        self.output_names = [output.name for output in self._session.get_outputs()]

    def run(self, batch: np.ndarray, outputs: list[str]) -> list[np.ndarray]:
        """Run the network on a batch. Floats come back as float32, whatever the network's own precision."""
        results = self._session.run(outputs, {self._input_name: np.asarray(batch, self.float_type)})
        return [result.astype(np.float32, copy=False) if result.dtype.kind == "f" else result for result in results]


def check_provider(provider: str) -> None:
    """Refuse an execution provider that the installed ONNX Runtime was built without."""
    import onnxruntime

    if provider not in (available := onnxruntime.get_available_providers()):
        raise FaceVerifyError(
            f"expected a provider that the installed ONNX Runtime has ({', '.join(available)}), got {provider}; "
            "check the name, or install a build of ONNX Runtime that has it"
        )


def provider_failure(path: StrPath, provider: str) -> FaceVerifyError:
    return FaceVerifyError(f"{path}: {provider} could not run this network; check its drivers, or leave out --provider")
