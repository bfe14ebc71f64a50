import itertools
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from sklearn.metrics import roc_auc_score

import faceverify
from faceverify.evaluation import protocols
from faceverify.evaluation.metrics import gains, measure
from faceverify.evaluation.scores import score_embeddings
from faceverify.models.calibration import Threshold
from faceverify.models.embedder import unit_length
from faceverify.models.model import Model
from helpers import cli


def synthetic(noise, usable=None, seed=0):
    random, labels = np.random.default_rng(seed), np.repeat(np.arange(60), 4)
    unit_embeddings = unit_length(random.normal(size=(60, 16))[labels] + random.normal(0, noise, (240, 16)))
    protocol = protocols.all_pairs([str(number) for number in range(240)], labels)
    return score_embeddings(protocol, unit_embeddings, np.ones(240, bool) if usable is None else usable)


def test_all_pairs_agrees_with_a_naive_loop():
    labels = list("cabcaac")
    protocol = protocols.all_pairs(labels, labels)
    found = sorted(
        (min(a, b), max(a, b), same) for a, b, same in zip(protocol.first, protocol.second, protocol.same, strict=True)
    )
    assert found == [(a, b, labels[a] == labels[b]) for a, b in itertools.combinations(range(7), 2)]


def test_figures_agree_with_direct_calculation():
    scores = synthetic(noise=0.8)
    result = measure(scores, Threshold(0.5, 1e-2, False), [1e-2, 1e-6])
    same, different = scores.score[scores.protocol.same], scores.score[~scores.protocol.same]
    best = max((np.mean(same >= level) + np.mean(different < level)) / 2 for level in np.linspace(0, 1, 500))
    assert result.auc == pytest.approx(roc_auc_score(scores.protocol.same, scores.score), abs=1e-4)
    assert result.tar_at_far == {
        "0.01": pytest.approx(np.mean(same > np.quantile(different, 0.99)), abs=0.01),
        "1e-06": None,
    }
    assert result.eer == pytest.approx(np.mean(different > np.quantile(same, result.eer)), abs=0.005)
    assert (result.tar, result.far) == pytest.approx((np.mean(same >= 0.5), np.mean(different >= 0.5)), abs=1e-5)
    assert best - 0.02 < result.accuracy <= best + 0.002


def test_intervals_are_about_as_wide_as_the_spread_between_sets_of_people():
    results = [measure(synthetic(0.8, seed=seed), Threshold(0.5, 1e-2, False), []) for seed in range(8)]
    width = np.mean([np.ptp(result.intervals["tar"]) for result in results])
    assert 0.5 < width / (3.92 * np.std([result.tar for result in results], ddof=1)) < 2


def test_an_undecided_pair_counts_as_wrong():
    result = measure(synthetic(noise=0.01, usable=np.arange(240) >= 24), Threshold(0.95, 1e-3, False), [1e-3])
    assert (result.tar, result.unusable_photos, result.undecided) == (0.9, 24, 24 * 216 + 24 * 23 // 2)
    assert result.accuracy == pytest.approx((0.9 + 216 * 212 / (240 * 236)) / 2, abs=0.002)


def test_folders_csv_and_lfw_lists_give_the_same_pairs(ada, bob, tmp_path):
    for name, paths in (("Ada", ada), ("Bob", bob)):
        (tmp_path / name).mkdir()
        for number in (1, 2):
            shutil.copy(paths[number], tmp_path / name / f"{name}_000{number}.jpg")
    (tmp_path / "lfw.txt").write_text("1\t1\r\nAda\t1\t2\r\nAda\t1\tBob\t2\r\n")
    (tmp_path / "list.csv").write_text(
        "a;b;same\nAda/Ada_0001.jpg;Ada/Ada_0002.jpg;TRUE\nAda/Ada_0001.jpg;Bob/Bob_0002.jpg;0\n"
    )
    (lfw,), (listed,) = (
        cli("evaluate", tmp_path, "--pairs", tmp_path / name, "--json").rows for name in ("lfw.txt", "list.csv")
    )
    assert lfw == listed and (lfw["same_pairs"], lfw["different_pairs"], lfw["auc"]) == (1, 1, 1)
    assert cli("evaluate", tmp_path, "--json").rows[0]["different_pairs"] == 4
    (tmp_path / "list.csv").write_text("a,b,same\n1.jpg,2.jpg,maybe\n")
    assert cli("evaluate", "--pairs", tmp_path / "list.csv").is_refusal("line 2")


@pytest.mark.parametrize(
    "table",
    [
        "a,b,label\n{0},1E+00\n{1},0.0E+00\n",
        "A;B;Is Same;note\n{0};1,0;x\n{1};-1;y\n",
        "id,img1,img2,Ground_Truth\n1,{0},Match\n2,{1},non-match\n",
        "file_x,file_y,Decision\n{0},Yes\n{1},No\n",
        "a,b,label,same\n{0},Ada,WAHR\n{1},Bob,FALSCH\n",
    ],
)
def test_the_truth_column_has_its_usual_names_and_spellings(table, tmp_path):
    rows = ("x/1.jpg,y/2.jpg", "x/1.jpg,x/3.jpg")  # The folders would say the opposite.
    (tmp_path / "list.csv").write_text(table.format(*(row.replace(",", ";" if ";" in table else ",") for row in rows)))
    protocol = protocols.from_list(tmp_path / "list.csv", None)
    assert (protocol.same.tolist(), protocol.truth) == ([True, False], "list")


def test_several_models_are_measured_on_the_same_pairs_and_folders_are_owned_up_to(ada, bob, tmp_path):
    rows = [f"{a},{b}" for a, b in itertools.combinations(ada[:4] + bob[:4], 2)]
    (tmp_path / "list.csv").write_text("\n".join(["a,b", *rows]))
    pooling = Path(__file__).parents[1] / "models" / "format1"
    command = ["evaluate", "--pairs", tmp_path / "list.csv", "--model", "vgg16-face", "--model", pooling]
    first, second = cli(*command, "--json", "--report", tmp_path / "report.html").rows
    assert (first["model"], first["truth"], first["gains"], first["far"]) == ("vgg16-face", "folders", {}, 0)
    assert second["model"] == str(pooling) and second["far"] > 0.5 and second["gains"]["auc"][1] <= 0
    assert (tmp_path / "report.html").read_text().count("<h1>") == 2
    assert "from folders" in cli(*command, "--report", tmp_path / "report.html").out


def test_a_gain_is_told_from_chance_where_the_two_intervals_overlap():
    worse, better, threshold = synthetic(0.8), synthetic(0.77), Threshold(0.5, 1e-2, False)
    assert measure(better, threshold, []).intervals["auc"][0] < measure(worse, threshold, []).intervals["auc"][1]
    assert gains(worse, better, [])["auc"][0] > 0 and gains(worse, worse, [])["auc"] == (0, 0)


def test_pairs_between_the_bounds_cost_no_accuracy_and_are_not_called_different():
    scores = synthetic(noise=0.3)
    strict, lenient = (measure(replace(scores, rejection=bound), Threshold(1, 0, False), []) for bound in (0.9, -1))
    assert strict.accuracy == lenient.accuracy > 0.98 and lenient.undecided == lenient.same_called_different == 0
    assert strict.same_called_different == pytest.approx(np.mean(scores.score[scores.protocol.same] < 0.9), abs=1e-4)


def test_no_output_replaces_a_file_of_another_kind(ada, tmp_path):
    photo = Path(shutil.copy(ada[0], tmp_path / "model.onnx"))
    assert cli("evaluate", tmp_path / "unread", "--report", photo).is_refusal("not a faceverify report")
    assert cli("calibrate", tmp_path / "unread", "--out", photo).is_refusal("not a model folder")
    assert cli("calibrate", tmp_path / "unread", "--out", tmp_path).is_refusal("not part of a model folder")
    assert photo.read_bytes() == Path(ada[0]).read_bytes()


def test_the_report_is_one_file_with_curves_and_mistakes(people_folder, ada, tmp_path):
    folder = shutil.copytree(people_folder, tmp_path / "people")
    shutil.copy(ada[0], folder / "p02" / "<script>.png")
    (result,) = cli("evaluate", folder, "--report", tmp_path / "report.html", "--json").rows
    page = (tmp_path / "report.html").read_text()
    assert result["accuracy"] > 0.93 and result["intervals"]["auc"][0] < result["auc"] <= result["intervals"]["auc"][1]
    assert page.count("<svg") == 3 and "data:image/jpeg" in page
    assert "&lt;script&gt;.png" in page and "<script" not in page and "http" not in page


def test_calibration_fits_the_users_photos_and_refuses_what_they_cannot_support(people_folder, ada, tmp_path):
    assert cli("calibrate", people_folder, "--out", tmp_path / "model").is_refusal("takes about 46 people")
    assert not (tmp_path / "model").exists()
    assert cli("calibrate", people_folder, "--out", tmp_path / "model", "--far", 0.01).code == 0
    assert cli("verify", *ada[:2], "--model", tmp_path / "model", "--far", 1e-3).is_refusal("calibration")
    assert faceverify.verify(*ada[:2], model=tmp_path / "model").estimated
    assert Model(tmp_path / "model").fingerprint == Model().fingerprint
    similarities = [
        (a.parent == b.parent, x @ y) for (a, x), (b, y) in itertools.combinations(embedded(people_folder), 2)
    ]
    threshold = Model(tmp_path / "model").calibration.one_to_one(0.01).score
    assert np.mean([score >= threshold for same, score in similarities if not same]) == pytest.approx(0.01, abs=0.001)


def embedded(folder):
    pipeline = faceverify.Pipeline()
    return [(path, pipeline.analyse(path, "center").embeddings[0]) for path in folder.glob("*/*")]


def test_a_foreign_network_becomes_a_model_that_a_gallery_can_move_to(people_folder, gallery, ada, bob, tmp_path):
    # The shipped network behind an ArcFace-style input, with its weights in a file beside it.
    network = onnx.load(Model().card.onnx_path)
    constants = {
        "starts": np.array([14, 8]),
        "ends": np.array([110, 104]),
        "axes": np.array([2, 3]),
        "gain": np.float32(2.5),
    }
    network.graph.initializer.extend(
        numpy_helper.from_array(np.array(value), name) for name, value in constants.items()
    )
    network.graph.input[0].CopyFrom(helper.make_tensor_value_info("input", onnx.TensorProto.FLOAT, [1, 3, 112, 112]))
    network.graph.node.insert(0, helper.make_node("Transpose", ["scaled"], ["pictures"], perm=(0, 2, 3, 1)))
    network.graph.node.insert(0, helper.make_node("Mul", ["window", "gain"], ["scaled"]))
    network.graph.node.insert(0, helper.make_node("Slice", ["input", "starts", "ends", "axes"], ["window"]))
    onnx.save(network, tmp_path / "theirs.onnx", save_as_external_data=True, location="theirs.data")

    assert (
        cli(
            "calibrate", people_folder, "--onnx", tmp_path / "theirs.onnx", "--out", tmp_path / "model", "--far", 0.01
        ).code
        == 0
    )
    (tmp_path / "theirs.data").unlink()
    assert Model(tmp_path / "model").preprocessing.mean[0] > 100
    gallery.enroll("Ada", ada[:3])
    gallery.migrate(tmp_path / "model")
    assert gallery.verify(ada[3], "Ada") and not gallery.verify(bob[0], "Ada")
