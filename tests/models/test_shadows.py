import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from faceverify import ModelError, Pipeline
from faceverify.evaluation.calibrate import calibrate
from faceverify.models.embedder import Preprocessing
from faceverify.models.model import Model, write_model
from faceverify.models.shadows import lift_shadows
from faceverify_training.faces.occlusions import in_plain_mask

EARLIER_MODEL = Path(__file__).parent.parent / "fixtures/1e99c1a/model"


@pytest.fixture(scope="module")
def crops(samples):
    pipeline = Pipeline()
    return np.array([pipeline.find_faces(photos[0], "center").crops_rgb[0] for photos in samples[:12]])


def lit_from_the_left(crops):
    light = np.interp(np.arange(112), (36, 56), (1, 0.12))
    return (crops * light[:, None]).round().astype(np.uint8)


@pytest.mark.parametrize("exposure", [1, 0.3, 0])
def test_an_evenly_lit_face_is_left_alone_however_dark(crops, exposure):
    for crop in (crops * exposure).astype(np.uint8):
        assert np.array_equal(lift_shadows(crop), crop)


def test_a_black_mask_is_no_shadow(crops):
    for crop in crops:
        masked = in_plain_mask(crop, (25, 25, 28), np.random.default_rng(0))
        assert np.array_equal(lift_shadows(masked), masked)


def test_a_dark_fringe_is_no_shadow(crops):
    for crop in crops.copy():
        crop[:46] = 15
        assert np.array_equal(lift_shadows(crop), crop)


@pytest.mark.parametrize(("shade", "lifted"), [(100, 100), (96, 100), (60, 109), (10, 70)])
def test_the_curve_is_the_one_that_stored_embeddings_were_made_with(shade, lifted):
    crop = np.full((112, 112, 3), shade, np.uint8)
    crop[:, :44] = 200
    assert lift_shadows(crop)[60, 70, 0] == lifted


def test_the_shipped_model_sees_more_of_a_face_whose_shadows_are_lifted(crops):
    embed, hard = Model().load(), lit_from_the_left(crops)
    settings = Preprocessing.from_json(embed.preprocessing.to_json() | {"lifts_shadows": False})
    unlifted = embed.outputs_of_inputs(settings(hard))
    before = np.sum(unlifted * embed(crops), axis=1) / np.linalg.norm(unlifted, axis=1)
    after = np.sum(embed(hard) * embed(crops), axis=1)
    assert after.mean() > before.mean() + 0.05


def test_an_earlier_model_keeps_its_fingerprint_when_it_is_written_again(tmp_path):
    model = Model(EARLIER_MODEL)
    write_model(tmp_path, model.card.network, model.preprocessing, model.calibration, {"name": "x"}, model.cohort)
    assert not model.preprocessing.lifts_shadows
    assert Model(tmp_path).fingerprint == json.loads((EARLIER_MODEL / "card.json").read_text())["fingerprint"]


def test_calibrating_again_does_not_replace_a_folder_that_differs_only_in_its_preprocessing(people_folder, tmp_path):
    model = Model()
    unlifted = replace(model.preprocessing, lifts_shadows=False)
    write_model(tmp_path, model.card.network, unlifted, model.calibration, {"name": "x"}, model.cohort)
    before = Model(tmp_path).fingerprint
    with pytest.raises(ModelError, match="holds another model"):
        calibrate(people_folder, tmp_path, far=0.05)
    assert Model(tmp_path).fingerprint == before
