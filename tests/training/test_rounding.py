import numpy as np
import onnx
import pytest

from faceverify.models.card import SHIPPED
from faceverify_training.export.rounding import rounded


def test_rounding_changes_the_outputs_on_new_inputs_less_than_rounding_each_weight_alone():
    random = np.random.default_rng(0)
    mixing, weights = random.normal(size=(8, 96)), random.uniform(-64, 64, (96, 16)).astype(np.float32)
    sample, new = (random.normal(size=(2, 2000, 8)) @ mixing + random.normal(0, 0.3, (2, 2000, 96))).astype(np.float32)
    steps = rounded(weights, sample, 64)
    assert np.array_equal(steps, steps.round()) and abs(steps).max() == 64
    assert (new @ (steps - weights)).var() < (new @ (weights.round() - weights)).var() / 5


def test_inputs_that_never_vary_are_rounded_to_the_nearest():
    weights = np.random.default_rng(0).uniform(-9, 9, (10, 3)).astype(np.float32)
    assert np.array_equal(rounded(weights, np.ones((4, 10), np.float32), 64), weights.round())


@pytest.mark.parametrize("path", sorted(SHIPPED.glob("*/*.onnx")), ids=lambda path: path.name)
def test_shipped_kernels_are_signed_and_too_small_to_overflow_without_vnni(path):
    constants = onnx.load(path).graph.initializer
    kernels = [onnx.numpy_helper.to_array(one) for one in constants if one.name.endswith("/kernel")]
    assert {kernel.dtype.name for kernel in kernels} == {"int8"}
    assert 2 * 255 * max(abs(kernel.astype(int)).max() for kernel in kernels) < 2**15
