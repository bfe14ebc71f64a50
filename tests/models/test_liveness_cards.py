"""One loader serves MiniFASNet's ONNX files, the folders that release 0.4 trained, and cards that users write."""

import json

import numpy as np
import pytest

from cameras import LIVENESS_MODEL, before_camera, on_a_phone, write_minifasnet
from faceverify import ModelError, liveness
from faceverify.media.photos import read_photo
from faceverify.models.liveness import LivenessModel

BOX = (360, 331.25, 440, 456.25)  # Its square has a side of 100, and its centre at (400, 401.25).


@pytest.fixture(scope="module")
def blue_square():
    """It covers 2.7 times the box's square."""
    rgb = np.zeros((800, 800, 3), np.uint8)
    rgb[266:536, 265:535, 2] = 110
    return read_photo(rgb)


def chance(first_channel):
    """As the stand-in gives it."""
    odds = np.exp((first_channel - 100) / 10)
    return odds / (odds + 2)


def with_card(folder, *networks, **fields):
    write_minifasnet(folder / "ours.onnx")
    networks = [{"file": "ours.onnx", "scale": 2.7} | network for network in networks]
    (folder / "card.json").write_text(json.dumps({"networks": networks, **fields}))
    return folder


@pytest.mark.parametrize("softmax", [False, True])
def test_minifasnet_gets_blue_first_and_the_square_that_each_file_expects(blue_square, tmp_path, softmax):
    files = [write_minifasnet(tmp_path / f"{wide}.onnx", wide, softmax) for wide in (False, True)]
    expected = chance(np.array([110, 110 * (2.7 / 4) ** 2]))
    assert [LivenessModel(file).score(blue_square, BOX) for file in files] == pytest.approx(expected, rel=0.02)
    assert LivenessModel(tmp_path).score(blue_square, BOX) == pytest.approx(expected.mean(), rel=0.02)


@pytest.mark.parametrize(
    ("networks", "expected"),
    [
        ([{}], chance(110)),
        ([{"bgr": False}], chance(0)),
        ([{"mean": [30, 0, 0], "deviation": 0.8}], chance(100)),
        ([{"live_class": 0, "output": "output"}], (1 - chance(110)) / 2),
        ([{"crop": "surroundings", "scale": 1.5}, {"bgr": False}], (chance(110) + chance(0)) / 2),
    ],
)
def test_a_card_says_how_each_network_is_fed_and_read(blue_square, tmp_path, networks, expected):
    model = LivenessModel(with_card(tmp_path, *networks, thresholds={"live": 0.9, "not_live": 0.8}))
    assert model.score(blue_square, BOX) == pytest.approx(expected, rel=0.02)
    assert (model.thresholds.live, model.thresholds.not_live) == (0.9, 0.8)


@pytest.mark.parametrize(
    ("networks", "fields", "cause"),
    [
        ([], {}, "no network"),
        ([{"file": "gone.onnx"}], {}, "gone.onnx"),
        ([{"reach": 3}], {}, "reach"),
        ([{"crop": "round"}], {}, "round"),
        ([{"bgr": "false"}], {}, "bgr"),
        ([{"scale": "2.7"}], {}, "scale to be a number"),
        ([{"live_class": 3}], {}, "ours.onnx"),
        ([{"size": 64}], {}, "ours.onnx"),
        ([{}], {"thresholds": {"live": 0}}, "not_live <= live"),
        ([{}], {"format": 99}, "newer"),
    ],
)
def test_a_wrong_card_is_refused_as_it_is_loaded(tmp_path, networks, fields, cause):
    with pytest.raises(ModelError, match=cause):
        LivenessModel(with_card(tmp_path, *networks, **fields))


def test_a_folder_that_release_0_4_trained_scores_as_it_did_then(ada):
    results = [liveness(take(ada[2]), liveness_model=LIVENESS_MODEL) for take in (before_camera, on_a_phone)]
    assert [result.score for result in results] == pytest.approx([0.8908, 0.0068], abs=0.02)
    assert results[0].threshold == 0.5903
