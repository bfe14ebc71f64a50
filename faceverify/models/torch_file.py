"""The arrays in a file of PyTorch's older layout, read without PyTorch.

Such a file is five pickles and then the numbers. A pickle can name any function to call, so no name is ever
imported: the four that a table of arrays needs get stand-ins, and any other is refused.
"""

import io
import pickle
from collections import OrderedDict
from typing import Any, NamedTuple

import numpy as np

_HEADERS = 3  # a magic number, the layout's version, and a description of the machine


class _Storage(NamedTuple):
    key: str
    dtype: str


class _Tensor(NamedTuple):
    """A view of a storage. `offset` and `strides` count numbers, not bytes."""

    storage: _Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def taken_from(self, numbers: np.ndarray) -> np.ndarray:
        positions = np.tensordot(np.array(self.strides, int), np.indices(self.shape), 1)
        return numbers[self.offset + positions]


_STAND_INS = {
    "collections.OrderedDict": OrderedDict,
    "torch._utils._rebuild_tensor_v2": lambda *arguments: _Tensor(*arguments[:4]),
    "torch.FloatStorage": "<f4",
    "torch.LongStorage": "<i8",
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}" not in _STAND_INS:
            raise pickle.UnpicklingError(f"expected only arrays, got {module}.{name}")
        return _STAND_INS[f"{module}.{name}"]

    def persistent_load(self, reference: tuple[str, ...]) -> _Storage:
        _, dtype, key, *_ = reference
        return _Storage(key, dtype)


def read_arrays(content: bytes) -> dict[str, np.ndarray]:
    """Each array by its name. The caller has checked the content against a known checksum."""
    file = io.BytesIO(content)
    tensors, keys = [_Unpickler(file).load() for _ in range(_HEADERS + 2)][_HEADERS:]
    dtypes = {tensor.storage.key: np.dtype(tensor.storage.dtype) for tensor in tensors.values()}
    numbers = {}
    for key in keys:
        count = int.from_bytes(file.read(8), "little")
        numbers[key] = np.frombuffer(file.read(count * dtypes[key].itemsize), dtypes[key])
    return {name: tensor.taken_from(numbers[tensor.storage.key]) for name, tensor in tensors.items()}
