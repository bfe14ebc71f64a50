import pytest

import faceverify_training  # noqa: F401 (it sets TensorFlow's options, so it comes before any test imports Keras)
from helpers import cli


@pytest.fixture(scope="session")
def pack(people_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("packs") / "people"
    assert cli("train", "prepare", people_folder, "--out", folder, "--aside", 0.35).code == 0
    return folder


@pytest.fixture(scope="session")
def pack_with_nobody_aside(people_folder, tmp_path_factory):
    """A run on it ends without a model, which spares the tests of the loop an export."""
    folder = tmp_path_factory.mktemp("packs") / "everyone"
    assert cli("train", "prepare", people_folder, "--out", folder, "--aside", 0).code == 0
    return folder
