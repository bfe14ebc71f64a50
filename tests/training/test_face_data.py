from dataclasses import replace

import cv2
import numpy as np
import pytest

from faceverify import FaceVerifyError
from faceverify.models.embedder import lengths, unit_length
from faceverify.models.model import SHIPPED_MODEL, Model, write_model
from faceverify.system.workers import no_progress
from faceverify_training.faces import spreading
from faceverify_training.faces.batches import FaceData
from faceverify_training.faces.illustrations import occlusion_sensitivity
from faceverify_training.faces.occlusions import masked, wears_sunglasses, with_sunglasses
from faceverify_training.faces.pack import NO_PERSON, Pack
from faceverify_training.faces.targets import TargetSpace, means_of_the_others, toward_person
from faceverify_training.faces.teacher import Teacher, resembling
from faceverify_training.trained import load_trained
from helpers import cli


def test_prepare_splits_by_person_and_keeps_finished_shards(pack, people_folder, samples):
    packed = Pack([pack])
    assert len(packed) == sum(map(len, samples)) and packed[0].shape == (112, 112, 3)
    assert packed.aside.any() and not set(packed.people[packed.aside]) & set(packed.people[~packed.aside])
    written = packed.shard_paths[0].stat().st_mtime_ns
    assert cli("train", "prepare", people_folder, "--out", pack, "--aside", 0.35).code == 0
    assert packed.shard_paths[0].stat().st_mtime_ns == written


def test_prepare_sets_enough_people_aside_and_replaces_no_other_file(people_folder, tmp_path):
    (tmp_path / "pack.json").write_text("mine")
    assert cli("train", "prepare", people_folder, "--out", tmp_path).is_refusal("not part of a pack")
    assert cli("train", "prepare", people_folder, "--out", tmp_path / "pack").code == 0
    packed = Pack([tmp_path / "pack"])
    assert len(set(packed.people[packed.aside])) == 10


def test_unlabelled_faces_are_strangers_to_the_twin_towers_unless_the_teacher_knows_better(
    pack, people_folder, tmp_path
):
    assert cli("train", "prepare", people_folder, "--out", tmp_path, "--unlabelled", "--aside", 0).code == 0
    data = FaceData([pack, tmp_path], 32, 128, 0, no_progress, SHIPPED_MODEL)
    batches = [data.grouped(number, 52) for number in range(8)]
    assert all((batch["people"][39:] == NO_PERSON).all() and (batch["people"][:39] >= 0).all() for batch in batches)
    batch = next(batch for batch in batches if batch["people"][0] >= data.class_count)
    people, scores = batch["people"][:39], batch["targets"][:39] @ batch["targets"][:39].T
    same = people[:, None] == people
    assert 5 < len(set(people)) < 30 and scores[same].min() > 0.4 and np.quantile(scores[~same], 0.95) < 0.5
    # The unlabelled pack shows the people set aside as well, and the teacher finds them there.
    left_out = set(data.pack.photos[data.pack.aside])
    assert np.mean([photo in left_out for photo in data.pack.photos[data.faces]]) < 0.02


def test_a_reserved_person_is_left_out_with_all_their_faces():
    faces = unit_length(np.array([[1, 0.1, 0], [0.5, 1, 0], [0, 1, 0], [1, 0, 0.1], [0, 0, 1]]))
    found = resembling(faces, np.array([0, 0, 1, -1, -1]), np.array([[1.0, 0, 0]]), same_person=0.6)
    assert found.tolist() == [True, True, False, True, False]


def test_a_target_moves_toward_its_persons_other_faces():
    faces, people = np.eye(5, dtype=np.float32), np.array([0, 0, 0, 1, NO_PERSON])
    others = means_of_the_others(faces, people)
    assert others[0].tolist() == [0, 0.5, 0.5, 0, 0] and not others[3:].any()
    targets = toward_person(faces, people)
    assert targets[0] == pytest.approx(unit_length(np.array([1, 8**-0.5, 8**-0.5, 0, 0])), abs=1e-6)
    assert np.allclose(targets[3:], faces[3:])


def test_shortening_a_teachers_embeddings_keeps_their_similarities():
    random = np.random.default_rng(0)
    taught = unit_length(random.normal(size=(200, 8)) @ random.normal(size=(8, 32)))
    targets = TargetSpace(taught, 8)(taught)
    assert targets.shape == (200, 8) and np.allclose(targets @ targets.T, taught @ taught.T, atol=1e-6)
    with pytest.raises(FaceVerifyError, match="64 or more outputs, got one with 32"):
        TargetSpace(taught, 64)


def test_spreading_opens_a_crowded_cluster_and_leaves_the_rest(monkeypatch):
    monkeypatch.setattr(spreading, "_CLUSTERS", 32)
    faces = unit_length(np.random.default_rng(0).normal(size=(4000, 64)))
    faces[:300] = unit_length(faces[:300] + 1.5 * np.eye(64)[0])
    spread = spreading.Spreading(faces)(faces)
    before, after = (np.mean(rows[:150] @ rows[150:300].T) for rows in (faces, spread))
    assert before > 0.6 and abs(after) < 0.1
    assert np.median(np.sum(faces * spread, axis=1)[300:]) > 0.97


def test_a_mask_covers_the_mouth_and_never_the_eyes(pack):
    crop, random = Pack([pack])[0], np.random.default_rng(0)
    for nose_offset in (-13, 0, 13):
        changed = (masked(crop, nose_offset, random) != crop).any(axis=2)
        assert changed[82:100, 48:64].mean() > 0.9 and not changed[:50, 32:80].any()


def test_sunglasses_are_recognised_and_move_to_another_face(pack):
    faces = Pack([pack])
    wearer, other = faces[0].copy(), faces[20]
    for eye in ((38, 53), (73, 53)):
        cv2.ellipse(wearer, eye, (14, 11), 0, 0, 360, (15, 15, 15), cv2.FILLED)
    covered = with_sunglasses(other, wearer, np.random.default_rng(0))
    assert [wears_sunglasses(crop) for crop in (faces[0], other, wearer, covered)] == [False, False, True, True]
    assert np.array_equal(covered[80:], other[80:])


def test_the_part_that_decides_a_match_is_the_one_marked():
    def embed_the_mouth(crops_rgb):
        return unit_length(np.array([crop[84:98, 42:70].ravel() - 127.5 for crop in crops_rgb]))

    crop = np.random.default_rng(0).integers(256, size=(112, 112, 3), dtype=np.uint8)
    falls = occlusion_sensitivity(embed_the_mouth, crop, crop)
    assert falls[84:98, 42:70].min() > 0.3 and np.allclose(falls[:70], 0)


def agreements_with_itself(pack, monkeypatch, fault_share, masked, model=SHIPPED_MODEL):
    """For each part of a batch, how near the shipped network's answers are to the targets that it set itself."""
    monkeypatch.setattr("faceverify_training.faces.occlusions._MASKED", masked)
    monkeypatch.setattr("faceverify_training.faces.occlusions._IN_SUNGLASSES", 0)
    batch = FaceData([pack], 96, 256, 0, no_progress, model, fault_share=fault_share).grouped(0, 160)
    answers = unit_length(Model().load().outputs_of_inputs(batch["faces"]))
    return np.sum(answers * batch["targets"], axis=1).reshape(-1, 16).mean(axis=1)  # 16 faces share a fault


@pytest.fixture
def unlifted(tmp_path):
    """The shipped network in a folder that does not lift shadows, as earlier releases wrote."""
    model, folder = Model(), tmp_path / "unlifted"
    preprocessing = replace(model.preprocessing, lifts_shadows=False)
    write_model(folder, model.card.network, preprocessing, model.calibration, model.card.fields, model.cohort)
    return folder


def test_a_teacher_that_lifts_shadows_does_not_share_its_stored_targets_with_one_that_does_not(pack, unlifted):
    assert Teacher(unlifted, Pack([pack])).fingerprint != Teacher(SHIPPED_MODEL, Pack([pack])).fingerprint


def test_an_earlier_model_is_loaded_with_its_own_preprocessing_and_can_teach_itself(pack, monkeypatch, unlifted):
    assert load_trained(unlifted).preprocessing == Model(unlifted).preprocessing
    assert agreements_with_itself(pack, monkeypatch, fault_share=1e-9, masked=1, model=unlifted).min() > 0.95


def test_a_face_that_a_fault_puts_in_shadow_is_brightened_as_the_exported_model_will_brighten_it(pack, monkeypatch):
    def in_shadow(crop):
        return (crop * np.where(np.arange(112) < 66, 0.1, 1)[:, None]).astype(np.uint8)

    def faces_with(fault):
        monkeypatch.setattr("faceverify_training.faces.batches.FAULTS", {lambda random: fault: 1})
        return FaceData([pack], 96, 256, 0, no_progress, fault_share=1).grouped(0, 32)["faces"]

    def dark_side(faces):
        return np.minimum(faces[:, :, 16:40].std(axis=(1, 2, 3)), faces[:, :, -40:-16].std(axis=(1, 2, 3))).mean()

    lifted = faces_with(in_shadow)
    monkeypatch.setattr("faceverify_training.faces.batches.lift_shadows", lambda crop: crop)
    assert dark_side(lifted) > 1.3 * dark_side(faces_with(in_shadow))


def test_a_network_that_teaches_itself_keeps_its_answer_for_a_covered_face(pack, monkeypatch):
    assert agreements_with_itself(pack, monkeypatch, fault_share=1e-9, masked=1).min() > 0.95


def test_a_network_that_teaches_itself_is_asked_to_change_a_bare_face_only_where_there_is_a_fault(pack, monkeypatch):
    agreements = agreements_with_itself(pack, monkeypatch, fault_share=0.5, masked=0)
    assert (agreements > 0.965).sum() >= 2 and (agreements < 0.85).sum() >= 2
    assert not ((agreements > 0.93) & (agreements < 0.965)).any()


def test_a_face_with_no_fault_has_the_length_of_the_teachers_output_as_a_target(pack):
    batch = FaceData([pack], 96, 256, 0, no_progress, SHIPPED_MODEL, fault_share=0.5).grouped(0, 160)
    kept, now = batch["lengths"] > 0, lengths(Model().load().outputs_of_inputs(batch["faces"]))
    assert 32 <= kept.sum() <= 128
    assert np.median(abs(now[kept] / batch["lengths"][kept] - 1)) < 0.03


def test_a_batch_with_faults_has_more_covered_faces(pack, monkeypatch):
    def covered(fault_share):
        data, rows = FaceData([pack], 96, 256, 0, no_progress, fault_share=fault_share), []
        take = data._take_covers
        monkeypatch.setattr(data, "_take_covers", lambda covers: rows.extend(covers) or take(covers))
        data.grouped(0, 400)
        return np.count_nonzero(rows)

    assert covered(1e-9) > 1.5 * covered(0) > 0
