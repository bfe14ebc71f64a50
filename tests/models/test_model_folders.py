import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import faceverify
from faceverify.models.card import EARLIER_FINGERPRINTS, SHIPPED, Card
from faceverify.models.embedder import Embedder, Preprocessing, lengths
from faceverify.models.foreign import picture_session, self_contained
from faceverify.models.known import AVERAGE_FACES, KNOWN, add_model, write_measurements
from faceverify.models.model import SHIPPED_MODEL, Model
from helpers import cli
from onnx_graphs import assert_portable_and_fused

FORMAT_1 = Path(__file__).with_name("format1")  # A pooling layer, as 0.1.0 and 0.2.0 both save it.
SHIPPED_NETWORKS = ["vgg16-face", "detector", "face-check"]


def test_a_model_folder_of_an_earlier_release_opens_with_its_fingerprint_and_thresholds(ada):
    card, model = json.loads((FORMAT_1 / "card.json").read_text()), Model(FORMAT_1)
    assert (card["format"], model.fingerprint, model.cohort) == (1, card["fingerprint"], None)
    verdict = faceverify.verify(ada[0], ada[0], model=FORMAT_1)
    assert verdict and verdict.threshold == pytest.approx(card["calibration"]["thresholds"][6], abs=1e-4)
    assert verdict.different_below == pytest.approx(0.233, abs=0.02)  # 99% of N(0, 0.1)


def test_a_model_given_by_a_relative_path_loads_after_the_working_folder_has_changed(ada, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SHIPPED_MODEL, tmp_path / "model").parent)
    pipeline = faceverify.Pipeline("model")
    monkeypatch.chdir(FORMAT_1)
    assert faceverify.verify(*ada[:2], pipeline=pipeline)


def test_the_shipped_model_has_a_cohort_and_no_headroom():
    model = Model()
    assert model.calibration.headroom == 1 and model.calibration.different_below < model.calibration.at(1e-3).score
    assert 0.5 < model.cohort.weights.min() < model.cohort.weights.max() == 1
    # A mean of unlike faces is short, where one person's embedding would be of length 1.
    assert lengths(model.cohort.shared).max() < 0.6


@pytest.mark.parametrize("name", SHIPPED_NETWORKS)
def test_a_shipped_network_is_standard_qdq_and_runs_in_integers(name, tmp_path):
    assert_portable_and_fused(Card(SHIPPED / name).network, tmp_path, in_int8=True)


def test_only_networks_that_are_shipped_keep_an_earlier_fingerprint():
    assert set(EARLIER_FINGERPRINTS.values()) <= {Card(SHIPPED / name).fingerprint for name in SHIPPED_NETWORKS}


def projection(path, seed=0, noise=0.0, side=112, weights_as_inputs=False):
    """A network of random weights, as ArcFace-style files have their inputs."""
    weights = np.random.default_rng(seed).normal(size=(3 * (side // 8) ** 2, 64))
    weights = weights - weights.mean(axis=0) + np.random.default_rng(99).normal(0, noise, weights.shape)
    nodes = [
        helper.make_node("AveragePool", ["data"], ["pooled"], kernel_shape=[8, 8], strides=[8, 8]),
        helper.make_node("Flatten", ["pooled"], ["flat"]),
        helper.make_node("MatMul", ["flat", "weights"], ["out"]),
    ]
    shapes = {"data": [1, 3, side, side]} | ({"weights": weights.shape, "unused": [3]} if weights_as_inputs else {})
    inputs = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name, shape in shapes.items()]
    output = helper.make_tensor_value_info("out", onnx.TensorProto.FLOAT, [1, 64])
    graph = helper.make_graph(nodes, "g", inputs, [output], [numpy_helper.from_array(np.float32(weights), "weights")])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7), path)
    return path


@pytest.fixture
def known(tmp_path):
    """A folder of measurements that knows the projection of seed 0."""
    (folder := tmp_path / "known").mkdir()
    shutil.copy(KNOWN / AVERAGE_FACES, folder)
    file, cohort = projection(tmp_path / "measured.onnx"), Model().cohort
    preprocessing = Preprocessing(mean=(127.5,) * 3, deviation=(127.5,) * 3, channels_first=True)
    embedder = Embedder(picture_session(file, self_contained(file)), preprocessing)
    cohort = type(cohort)(cohort.keys[:, :64], cohort.shared[:, :64], cohort.weights)
    write_measurements(folder / "projection", embedder, cohort, Model().calibration, "MIT", "the first copy")
    return folder


def test_a_rounded_copy_of_a_known_network_becomes_a_model(known, ada, tmp_path):
    copy = projection(tmp_path / "renamed.bin", noise=0.1, weights_as_inputs=True)
    for _ in range(2):
        added = add_model(copy, tmp_path / "model", known)
    assert (added.name, added.measured_on) == ("projection", "the first copy") and 0.95 < added.agreement < 1
    model = Model(tmp_path / "model")
    assert model.calibration == Model().calibration and model.cohort and model.preprocessing.mean == (127.5,) * 3
    assert faceverify.verify(ada[0], ada[0], model=tmp_path / "model")
    with pytest.raises(faceverify.FaceVerifyError, match="holds another model"):
        add_model(tmp_path / "measured.onnx", tmp_path / "model", known)


@pytest.mark.parametrize("other", [{"seed": 1}, {"side": 96}])
def test_an_unknown_network_is_sent_to_calibrate(other, known, tmp_path):
    file = projection(tmp_path / "sface.onnx", **other)
    with pytest.raises(faceverify.ModelError, match="calibrate"):
        add_model(file, tmp_path / "model", known)
    assert cli("model", "add", file, "--out", tmp_path / "model").is_refusal("(sface, w600k_mbf)")
    assert not (tmp_path / "model").exists()


def test_model_add_refuses_a_file_that_is_no_network_and_an_out_that_is_a_file(ada, tmp_path):
    assert cli("model", "add", ada[0], "--out", tmp_path / "model").is_refusal("not an ONNX network")
    assert cli("model", "add", projection(tmp_path / "a.onnx"), "--out", ada[0]).is_refusal("not a model folder")
