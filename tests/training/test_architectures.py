from functools import partial

import keras
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from faceverify import FaceVerifyError
from faceverify.models.embedder import unit_length
from faceverify.models.model import SHIPPED_MODEL
from faceverify.models.session import Session
from faceverify_training.engine.initial_weights import widen
from faceverify_training.engine.loop import predict
from faceverify_training.export.graph import FloatGraph
from faceverify_training.export.quantise import Int8Graph
from faceverify_training.networks.architectures import Architecture, build, remove_top, twin_towers
from faceverify_training.networks.layers import BatchNormalization, LocalResponseNormalization
from faceverify_training.pictures import transfer
from faceverify_training.pictures.classifier import fully_convolutional
from faceverify_training.pictures.transfer import content_loss, feature_extractor, load_applications_weights, style_loss
from helpers import cli
from onnx_graphs import assert_portable_and_fused

PUBLISHED = {
    "vgg11": 132_863_336,
    "vgg11-lrn": 132_863_336,
    "vgg13": 133_047_848,
    "vgg16-c": 133_638_952,
    "vgg16": 138_357_544,
    "vgg19": 143_667_240,
    "nin": 2_026_398,
}


@pytest.fixture(autouse=True)
def seeded_weights():
    keras.utils.set_random_seed(0)


def noise(*shape):
    return np.random.default_rng(0).normal(0, 50, shape).astype(np.float32)


@pytest.mark.parametrize("name", PUBLISHED)
def test_each_network_has_its_published_number_of_parameters(name):
    assert cli("model", "summary", name, "--json").rows[0]["parameters"] == PUBLISHED[name]


def test_the_face_network_is_a_vgg16_and_can_be_drawn(tmp_path):
    (summary,) = cli("model", "summary", "vgg16-face-narrow", "--json", "--plot", tmp_path / "plot.png").rows
    blocks = [layer["name"][5] for layer in summary["layers"] if layer["kind"] == "Conv2D"]
    assert "".join(blocks) == "1122333444555"
    assert [layer["name"] for layer in summary["layers"] if "Dense" in layer["kind"]] == ["fc6", "fc7", "top"]
    assert Image.open(tmp_path / "plot.png").height > 600


def test_a_drawing_replaces_only_a_drawing(tmp_path):
    Image.new("RGB", (760, 600), "white").save(photo := tmp_path / "photo.png")
    assert cli("model", "summary", "nin", "--plot", photo).is_refusal("not a drawing")
    assert Image.open(photo).getcolors() == [(760 * 600, (255, 255, 255))]
    assert [cli("model", "summary", "nin", "--plot", tmp_path / "plot.jpg").code for _ in range(2)] == [0, 0]


def test_vgg16_takes_its_published_number_of_multiply_adds():
    assert cli("model", "summary", "vgg16", "--json").rows[0]["multiply_adds"] == 15_470_264_320


def test_a_single_picture_never_reaches_a_convolution_alone(monkeypatch):
    network, pictures, batches = build(Architecture("vgg11", 0.1, 32), 3), noise(2, 32, 32, 3), []
    together, convolution = predict(network, pictures), tf.nn.convolution

    def counting(inputs, *arguments, **options):
        batches.append(inputs.shape[0])
        return convolution(inputs, *arguments, **options)

    monkeypatch.setattr(tf.nn, "convolution", counting)
    assert np.allclose(predict(network, pictures[1:]), together[1:], atol=1e-5)
    predict(fully_convolutional(network), pictures[:1])
    Int8Graph(remove_top(network), pictures[:1])
    assert set(batches) == {2}


def test_a_widened_network_starts_near_the_narrow_one():
    narrow, wide = (remove_top(build(Architecture(width=width, size=32))) for width in (0.2, 0.3))
    faces = noise(4, 32, 32, 3)

    def agreement():
        return np.sum(unit_length(predict(narrow, faces)) * unit_length(predict(wide, faces)), axis=1).min()

    before = agreement()
    widen(narrow, wide)
    assert before < 0.4 and agreement() > 0.85
    with pytest.raises(FaceVerifyError, match="not a wider form"):
        widen(wide, narrow)


def test_wrong_options_name_what_is_allowed():
    assert cli("model", "summary", "vgg17").is_refusal("vgg16-c")
    assert cli("model", "summary", "nin", "--size", 194).is_refusal("195 px or more, got 194")
    assert cli("model", "summary", "nin", "--size", 195).code == 0


def test_the_twin_towers_are_one_set_of_weights():
    classifier = build(Architecture(width=0.1, size=32), classes=7)
    tower = remove_top(classifier)
    siamese, faces = twin_towers(tower), noise(2, 32, 32, 3)
    assert {id(weight) for weight in siamese.weights} == {id(weight) for weight in classifier.weights[:-1]}
    left, right = siamese([faces, faces[::-1]])
    assert (
        left.shape == (2, 128) and np.allclose(left, right[::-1], atol=1e-4) and not np.allclose(left, right, atol=1e-4)
    )


def test_our_layers_agree_with_the_libraries():
    features = noise(4, 5, 5, 9)
    assert np.allclose(LocalResponseNormalization()(features), tf.nn.lrn(features, 2, 2, 1e-4, 0.75), rtol=1e-4)
    ours, theirs = BatchNormalization(), keras.layers.BatchNormalization(momentum=0.9)
    assert np.allclose(ours(features, training=True), theirs(features, training=True), atol=1e-4)
    assert np.allclose(ours(features), theirs(features), rtol=0.01, atol=1e-3)


@pytest.mark.parametrize("name", ["vgg11-lrn", "vgg16-c", "nin", "vgg16-face-narrow"])
def test_dense_evaluation_at_the_training_size_is_the_ordinary_network(name):
    size = 195 if name == "nin" else 64
    network, pictures = build(Architecture(name, 0.15, size), 6, cosine_top=False), noise(2, size, size, 3)
    dense, logits = fully_convolutional(network), predict(network, pictures)
    assert np.allclose(predict(dense, pictures)[:, 0, 0], logits, atol=1e-3 * np.abs(logits).max())
    assert predict(dense, noise(1, size + 64, size + 32, 3)).shape[1:] > (1, 1, 6)


@pytest.mark.parametrize("name", ["vgg11-lrn", "vgg16-c"])
def test_any_vgg_exports_as_a_tower(name, tmp_path):
    tower, pictures = remove_top(build(Architecture(name, 0.15, 64), 2, cosine_top=True)), noise(8, 64, 64, 3)
    exact = unit_length(predict(tower, pictures))
    for graph, agreement in ((Int8Graph(tower, pictures), 0.99), (FloatGraph(tower), 0.99999)):
        network = graph.serialised({"out": graph.reshaped(tower.layers[-1], (0, -1))}, rank=2)
        (exported,) = Session(name, network).run(pictures, ["out"])
        assert np.sum(unit_length(exported) * exact, axis=1).min() > agreement
        assert_portable_and_fused(network, tmp_path, in_int8=isinstance(graph, Int8Graph))


@pytest.mark.parametrize(("name", "with_top"), [("vgg16", True), ("vgg19", False)])
def test_keras_applications_weights_give_the_same_outputs(name, with_top, tmp_path, monkeypatch):
    # At 32 pixels the dense layers take a sixth of the memory.
    application = partial(transfer._APPLICATIONS[name], input_shape=(32, 32, 3), classifier_activation=None)
    monkeypatch.setitem(transfer._APPLICATIONS, name, application)
    theirs = application(weights=None, include_top=with_top)
    theirs.save_weights(path := tmp_path / "theirs.weights.h5")
    ours, rgb = build(Architecture(name, size=32)), noise(2, 32, 32, 3)
    load_applications_weights(ours, path)
    if not with_top:
        with pytest.raises(FaceVerifyError, match="full width"):
            load_applications_weights(build(Architecture(name, 0.1, 32)), path)
    path.unlink()
    last, expected = "top" if with_top else "block5_pool", predict(theirs, rgb[..., ::-1].copy())
    assert np.allclose(feature_extractor(ours, [last])(rgb)[last], expected, atol=1e-3 * np.abs(expected).max())


def test_style_ignores_where_things_are_and_content_does_not():
    features = np.array([[[[1, 0], [1, 2]]]], np.float32)  # Its Gram matrix is [[1, 1], [1, 2]].
    assert float(style_loss(features, 0 * features)) == pytest.approx(7 / 4)
    assert float(style_loss(features, features[:, :, ::-1])) == 0
    assert float(content_loss(features, features[:, :, ::-1])) == pytest.approx(2)


def test_the_shipped_models_name_gives_the_shipped_models_summary():
    by_name, by_folder = (cli("model", "summary", one, "--json").rows[0] for one in ("vgg16-face", SHIPPED_MODEL))
    assert by_name["layers"] == by_folder["layers"] and by_name["layers"][-1]["shape"] == [256]
