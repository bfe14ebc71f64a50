import numpy as np
import pytest
from onnx import TensorProto, helper

from faceverify import ModelError
from faceverify.models.foreign import fit_embedder, picture_session


def flattening(shape, element=TensorProto.FLOAT):
    """A network whose embedding is its input."""
    sides = [helper.make_tensor_value_info("in", element, shape)], [helper.make_tensor_value_info("out", element, None)]
    graph = helper.make_graph([helper.make_node("Flatten", ["in"], ["out"])], "flat", *sides)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()


@pytest.mark.parametrize("element", [TensorProto.FLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE])
@pytest.mark.parametrize("shape", [[1, 3, 112, 96], [None, 112, 96, 3]])
def test_a_112x96_network_of_any_precision_gets_the_middle_of_the_crop(shape, element):
    crops = np.random.default_rng(0).integers(256, size=(2, 112, 112, 3), dtype=np.uint8).repeat(2, axis=0)
    embedder = fit_embedder("x", picture_session("x", flattening(shape, element)), crops, np.array([0, 0, 1, 1]))
    embeddings = embedder(crops)
    assert embeddings.dtype == np.float32 and np.linalg.norm(embeddings, axis=1) == pytest.approx(1, abs=1e-4)
    pixels = embeddings[0].reshape(shape[1:])
    assert (
        np.corrcoef((pixels[1] if shape[1] == 3 else pixels[..., 1]).ravel(), crops[0, :, 8:104, 1].ravel())[0, 1]
        > 0.999
    )


@pytest.mark.parametrize(
    ("shape", "element"), [([1, 3, 96, 112], TensorProto.FLOAT), ([1, 3, 112, 112], TensorProto.INT32)]
)
def test_an_input_that_no_crop_fits_is_refused_at_once(shape, element):
    with pytest.raises(ModelError, match="expected a"):
        picture_session("x", flattening(shape, element))
