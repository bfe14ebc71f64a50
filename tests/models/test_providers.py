"""`--provider`. The last test needs `onnxruntime-openvino` installed in place of `onnxruntime`."""

import pickle

import numpy as np
import onnxruntime
import pytest

import faceverify
from faceverify.models.session import CPU_PROVIDER
from helpers import cli, finished, spawn

OPENVINO = "OpenVINOExecutionProvider"


def test_a_provider_that_is_not_installed_is_refused_with_those_that_are(ada):
    outcome = cli("verify", *ada[:2], "--provider", "NoSuchExecutionProvider")
    assert outcome.is_refusal("got NoSuchExecutionProvider") and CPU_PROVIDER in outcome.err
    assert "damaged" not in outcome.err


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_provider_that_does_not_start_is_neither_passed_over_nor_called_a_damaged_model(ada, monkeypatch):
    """A build for CUDA lists that provider even on a machine without its drivers."""
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider", CPU_PROVIDER])
    outcome = cli("verify", *ada[:2], "--provider", "CUDAExecutionProvider", "--json")
    assert outcome.is_refusal("CUDAExecutionProvider could not run") and "damaged" not in outcome.err


def test_the_provider_follows_a_pipeline_to_another_process_and_another_model(ada):
    pipeline = pickle.loads(pickle.dumps(faceverify.Pipeline(provider=CPU_PROVIDER))).with_model("vgg16-face")
    assert pipeline.settings.provider == CPU_PROVIDER and faceverify.verify(*ada[:2], pipeline=pipeline)


@pytest.mark.skipif(OPENVINO not in onnxruntime.get_available_providers(), reason="needs onnxruntime-openvino")
def test_openvino_gives_the_same_answers_and_shares_a_gallery(ada, bob, people_folder):
    usual, other = (faceverify.Pipeline(provider=provider) for provider in (None, OPENVINO))
    crops = [usual.find_faces(photo).crops_rgb[0] for photo in (*ada, *bob)]
    assert np.sum(usual.model.load()(crops) * other.model.load()(crops), axis=1).min() > 0.99
    assert cli("enroll", "Ada", *ada[:2]).code == 0
    assert [cli("verify", one[2], "--person", "Ada", "--provider", OPENVINO).code for one in (ada, bob)] == [0, 1]
    assert finished(spawn("index", people_folder, "--workers", 2, "--provider", OPENVINO)).code == 0
