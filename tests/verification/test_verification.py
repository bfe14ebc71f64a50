import dataclasses
import itertools
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import faceverify
from faceverify import FaceVerifyError, ModelError, PhotoError, Reason
from faceverify.evaluation.evaluate import evaluate
from faceverify.models.calibration import DEFAULT_FAR
from faceverify.models.model import SHIPPED_MODEL, Model
from faceverify.verification.verdicts import Subject, judge, judge_pair


def test_a_verdict_is_true_for_the_same_person_alone(ada, bob, no_face):
    verdicts = [faceverify.verify(ada[0], other) for other in (ada[1], bob[0], no_face)]
    assert [(verdict.decision, bool(verdict)) for verdict in verdicts] == [
        ("same", True),
        ("different", False),
        ("undecided", False),
    ]
    assert verdicts[0].similarity == pytest.approx(faceverify.embed(ada[0]) @ faceverify.embed(ada[1]), abs=1e-4)
    with pytest.raises(dataclasses.FrozenInstanceError):
        verdicts[1].decision = "same"


def test_the_same_blank_picture_twice_is_undecided(no_face):
    verdict = faceverify.verify(no_face, no_face)
    assert (verdict.decision, verdict.similarity) == ("undecided", None) and "no face" in verdict.reason


def test_a_group_photo_is_undecided_until_a_face_is_picked(group, stranger):
    assert "several faces" in faceverify.verify(group, stranger[0]).reason
    assert faceverify.verify(group, stranger[0], face="center")


def test_a_missing_photo_raises_alone_but_is_undecided_in_a_list(ada):
    with pytest.raises(PhotoError, match=r"gone\.jpg"):
        faceverify.verify(ada[0], "gone.jpg")
    verdicts = faceverify.verify_pairs([(ada[0], "gone.jpg"), (ada[0], ada[1])])
    assert [verdict.decision for verdict in verdicts] == ["undecided", "same"]


def test_a_stricter_rate_raises_the_threshold_until_calibration_ends(ada):
    thresholds = [faceverify.verify(*ada[:2], far=far).threshold for far in (1e-2, None, 3e-4, 1e-4)]
    assert thresholds == sorted(set(thresholds))
    for far in (1e-9, 0, -1, 5, float("nan")):
        with pytest.raises(FaceVerifyError, match="expected a false-accept rate from"):
            faceverify.verify(*ada[:2], far=far)


def test_results_do_not_depend_on_order_batch_workers_or_threads(people_folder):
    paths = sorted(map(str, people_folder.glob("*/*.png")))
    pairs = [tuple(map(str, pair)) for pair in np.random.default_rng(1).choice(paths, (60, 2))]
    alone = [faceverify.verify(a, b) for a, b in pairs]
    assert [faceverify.verify(b, a).similarity for a, b in pairs] == [verdict.similarity for verdict in alone]
    for workers in (1, 2, 7):
        assert list(faceverify.verify_pairs(pairs, workers=workers)) == alone
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda pair: faceverify.verify(*pair), pairs)) == alone


def test_the_shipped_models_tell_unseen_people_apart(shared):
    pairs = list(itertools.combinations(sorted((shared / "photos/people").glob("*/*")), 2))
    accepted = np.array([bool(verdict) for verdict in faceverify.verify_pairs(pairs, face="center")])
    same = np.array([a.parent == b.parent for a, b in pairs])
    assert accepted[same].mean() > 0.94
    assert accepted[~same].mean() < DEFAULT_FAR


def subject(embedding, quality=1.0, hindrance=None):
    return Subject("", np.float32(embedding), quality, hindrance=hindrance)


def test_clear_faces_need_more_than_unrelated_strangers_reach_and_a_profile_against_one_needs_less():
    calibration = Model().calibration
    unrelated, clear = calibration.one_to_one().score, subject([1, 0])

    def decision(score, weight, quality):
        other = subject([score, np.sqrt(weight**2 - score**2)], quality)
        return judge_pair(clear, other, calibration, calibration.bare_pair()).decision

    assert [decision(unrelated + more, 1, 1) for more in (0.03, 0.08)] == ["undecided", "same"]
    assert decision(unrelated - 0.02, 0.85, 0.4) == "same"


def test_two_covered_faces_need_a_higher_score_than_one_does():
    calibration = dataclasses.replace(Model().calibration, alike_factor=None)
    score = calibration.one_to_one().score + 0.01
    masked, other = subject([1, 0], hindrance=Reason.COVERED), [score, np.sqrt(1 - score**2)]
    others = subject(other), subject(other, hindrance=Reason.COVERED)
    verdicts = [judge_pair(masked, side, calibration, calibration.bare_pair()) for side in others]
    assert [(verdict.decision, verdict.code) for verdict in verdicts] == [("same", None), ("undecided", Reason.COVERED)]


def test_evaluate_counts_the_verdicts_that_verify_gives(people_folder):
    pairs = list(itertools.combinations(sorted(people_folder.glob("*/*.png")), 2))
    accepted = np.array([bool(verdict) for verdict in faceverify.verify_pairs(pairs, face="center")])
    same = np.array([a.parent == b.parent for a, b in pairs])
    (evaluation,) = evaluate(people_folder)
    assert evaluation.tar == pytest.approx(accepted[same].mean(), abs=2e-3)
    assert evaluation.far == pytest.approx(accepted[~same].mean(), abs=1e-4)


@pytest.mark.parametrize("damage", ["network", "threshold", "no card", "not JSON", "newer"])
def test_a_damaged_model_is_refused(damage, ada, tmp_path):
    folder = shutil.copytree(SHIPPED_MODEL, tmp_path / "model")
    card, network = json.loads((folder / "card.json").read_text()), bytearray((folder / "model.onnx").read_bytes())
    network[len(network) // 2] ^= damage == "network"
    card["calibration"]["thresholds"][0] -= 0.01 * (damage == "threshold")
    card["format"] += damage == "newer"
    (folder / "model.onnx").write_bytes(network)
    (folder / "card.json").write_text("{" if damage == "not JSON" else json.dumps(card))
    if damage == "no card":
        (folder / "card.json").unlink()
    with pytest.raises(ModelError, match=str(folder)):
        faceverify.verify(*ada[:2], model=folder)


def test_two_large_photos_read_at_once_give_the_verdict_and_the_first_error_as_in_turn(samples, tmp_path):
    a, b, broken, also_broken = (tmp_path / f"{name}.bmp" for name in "abcd")
    for path, portrait in zip((a, b), samples[5], strict=False):
        portrait.resize((460, 560)).save(path)
    assert faceverify.verify(a, b, workers=2) == faceverify.verify(a, b, workers=1) != faceverify.verify(b, a)
    for path in (broken, also_broken):
        path.write_bytes(a.read_bytes()[:220_000])
    with pytest.raises(PhotoError, match=broken.name):
        faceverify.verify(broken, also_broken, workers=2)


def test_help_loads_no_heavy_library_and_verifying_only_what_it_needs(ada):
    def loaded_by(*arguments):
        code = f"import sys; from faceverify.cli import run; run({arguments!r}); print(*sys.modules)"
        return set(
            subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
        )

    assert not loaded_by("--help") & {"numpy", "PIL", "rich"}
    verifying = loaded_by("verify", *ada[:2])
    assert "onnxruntime" in verifying
    assert not verifying & {"tensorflow", "keras", "streamlit", "sklearn", "faiss", "rich", "onnx"}


@pytest.mark.parametrize("cover", ["masked", "sunglasses"])
def test_two_strangers_in_one_and_the_same_cover_get_a_higher_threshold_and_are_not_the_same(cover, shared):
    pipeline, photos = faceverify.Pipeline(), [shared / "cases" / f"{cover}-{side}.jpg" for side in "ab"]
    assert faceverify.verify(*photos, face="center").decision != "same"
    (a, b), calibration = (Subject.of(pipeline.analyse(one, "center")) for one in photos), pipeline.model.calibration
    uncovered = dataclasses.replace(b, hindrance=None)
    both, one = (judge(a, side, calibration, calibration.one_to_one()) for side in (b, uncovered))
    assert both.threshold > one.threshold + 0.02


@pytest.mark.parametrize("fault", ["wide-lens", "squeezed"])
def test_two_strangers_who_share_a_distortion_are_not_the_same(fault, shared):
    verdict = faceverify.verify(*(shared / "cases" / f"{fault}-{side}.jpg" for side in "ab"), face="center")
    assert verdict.similarity is not None and verdict.similarity < verdict.threshold
