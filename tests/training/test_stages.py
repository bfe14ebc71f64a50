import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

import faceverify
from faceverify.faces.pipeline import Pipeline
from faceverify.models.embedder import unit_length
from faceverify.models.model import SHIPPED_MODEL, Model
from faceverify_training.engine.checkpoint import load_checkpoint, save_checkpoint
from faceverify_training.engine.initial_weights import InitialWeights
from faceverify_training.engine.loop import Run
from faceverify_training.faces import export, train_folder
from faceverify_training.faces.network import FaceNetwork
from faceverify_training.faces.pack import Pack
from faceverify_training.faces.stages import train_siamese
from faceverify_training.faces.teacher import Teacher
from faceverify_training.pictures.transfer import feature_extractor
from faceverify_training.trained import load_trained
from helpers import cli

TINY = ["--width", 0.25, "--size", 32, "--batch", 32, "--json"]


def losses(outcome):
    assert outcome.code == 0, outcome.err
    return [row["loss"] for row in outcome.rows]


def gap_on_the_people_trained_on(folder, pack):
    """Between their true pairs' and their impostors' mean similarity. A toy is poor on anyone else."""
    packed = Pack([pack])
    rows = np.flatnonzero(~packed.aside)
    embeddings, people = Model(folder).load()([packed[row] for row in rows]), packed.people[rows]
    first, second = np.triu_indices(len(rows), 1)
    scores, same = (embeddings @ embeddings.T)[first, second], people[first] == people[second]
    return scores[same].mean() - scores[~same].mean()


def agreement(first, second):
    return np.sum(first * second, axis=1).mean()


@pytest.fixture(scope="module")
def classified(pack, tmp_path_factory):
    run = tmp_path_factory.mktemp("classifier")
    return run, cli("train", "classifier", pack, "--out", run, "--steps", 100, *TINY)


@pytest.fixture(scope="module")
def crops(pack):
    faces = Pack([pack])
    return [faces[row] for row in range(0, len(faces), 4)]


def test_a_classifier_learns_and_leaves_curves_a_model_and_a_report(classified, pack):
    run, outcome = classified
    assert losses(outcome)[-1] < losses(outcome)[0] / 2 and all("tar_at_0.01" in row for row in outcome.rows)
    assert (run / "curves.png").exists() and list((run / "logs").glob("events.*"))
    assert gap_on_the_people_trained_on(run, pack) > 0.4
    report = (run / "report.html").read_text()
    parts = ("Worst false accepts", "with random weights", "First-layer filters", "Map of", "Which parts")
    assert all(part in report for part in parts)


def test_a_run_folder_serves_as_a_model(classified, people_folder, ada):
    run, _ = classified
    assert cli("evaluate", people_folder, "--model", run, "--json").rows[0]["auc"] > 0.8
    assert cli("model", "summary", run, "--json").rows[0]["layers"][-1]["shape"] == [128]
    trained = load_trained(run)
    assert feature_extractor(trained.network, ["fc6"])(trained.inputs(ada[0]))["fc6"].shape == (1, 128)
    assert cli("classify", run, ada[0]).is_refusal("folder of classes")


def test_a_run_and_a_card_with_the_narrow_networks_former_name_still_load_and_resume(classified, pack, tmp_path):
    run = shutil.copytree(classified[0], tmp_path / "run")
    state, arrays = load_checkpoint(run)
    assert state.settings["architecture"]["name"] == Model(run).name == "vgg16-face-narrow"
    state.settings["architecture"]["name"] = "vgg16-face"
    save_checkpoint(run, state, arrays)
    model = shutil.copytree(run, tmp_path / "model", ignore=shutil.ignore_patterns("checkpoint.npz"))
    (model / "card.json").write_text((run / "card.json").read_text().replace("vgg16-face-narrow", "vgg16-face"))
    assert json.loads((model / "card.json").read_text())["training"][-1]["architecture"]["name"] == "vgg16-face"
    assert [load_trained(one).architecture.name for one in (run, model)] == ["vgg16-face-narrow"] * 2
    resumed = cli("train", "classifier", pack, "--out", run, "--steps", 101, "--architecture", "vgg16-face", *TINY)
    assert resumed.code == 0 and load_checkpoint(run)[0].step == 101


def test_twin_towers_go_on_from_the_classifier_and_keep_its_shape(classified, pack, tmp_path):
    start = [
        "--start-from",
        classified[0],
        "--loss",
        "triplet",
        "--mining",
        "hard",
        "--rate",
        0.003,
        "--freeze",
        "block[12]",
    ]
    pairing = losses(cli("train", "siamese", pack, *start, "--out", tmp_path, "--steps", 60, "--batch", 32, "--json"))
    assert np.mean(pairing[-3:]) < np.mean(pairing[:3])
    weights = [name for name in load_checkpoint(tmp_path)[1] if name.endswith("/kernel")]
    assert len(weights) == 15 and "top/kernel" not in weights  # One tower's worth: 13 convolutions, 2 dense layers.
    stages = Model(tmp_path).card.fields["training"]
    assert [(stage["stage"], stage["teacher"]) for stage in stages] == [("classifier", None), ("siamese", None)]
    assert "After the twin towers" in (tmp_path / "report.html").read_text()


def test_twin_towers_learn_from_random_weights_and_a_teacher(pack_with_nobody_aside, tmp_path):
    # Without blends, which are new faces in every batch, a network this small can learn the few real ones.
    options = [*TINY, "--teacher", "vgg16-face", "--blends", 0, "--loss", "triplet", "--steps", 300]
    first, *_, last = losses(cli("train", "siamese", pack_with_nobody_aside, "--out", tmp_path, *options))
    (stage,) = load_checkpoint(tmp_path)[0].stages
    assert last < 0.8 * first and stage["teacher"]["file"] == "vgg16-face"


def test_export_keeps_headroom_and_falls_back_to_floats_that_train_further(
    classified, pack, crops, tmp_path, monkeypatch
):
    run, _ = classified
    (tmp_path / "card.json").write_text("mine")
    assert cli("train", "export", run, pack, "--out", tmp_path).is_refusal("not part of a model folder")
    monkeypatch.setattr(export, "_LEAST_AGREEMENT", 1.1)
    outcome = cli("train", "export", run, pack, "--out", out := tmp_path / "model", "--far", 0.05, "--headroom", 4)
    assert outcome.code == 0 and "in floats" in outcome.err and Model(out).card.fields["precision"] == "float32"
    assert Model(out).calibration.thresholds[0] > Model(run).calibration.thresholds[0] + 0.03
    exact = load_trained(run).embed(crops)
    assert agreement(Model(out).load()(crops), exact) > 0.9999 < agreement(load_trained(out).embed(crops), exact)


def test_the_shipped_model_is_restored_as_the_same_function(crops):
    shipped = Model()
    initial, inputs, wanted = InitialWeights(shipped.folder), shipped.preprocessing(crops), shipped.load()(crops)
    restored = FaceNetwork(initial.architecture)
    initial.restore(restored.network, lambda count: inputs)
    assert agreement(restored.embed(crops), wanted) > 0.995
    one_pass = restored.embed(crops, single_pass=True)
    assert agreement(unit_length(restored.network(inputs, training=True).numpy()), one_pass) > 0.98


@pytest.mark.parametrize(
    ("eer", "finding"),
    [(0.11, "is worse"), (0.10, "is not clearly better"), (0.09, "is not clearly better"), (0.07, "is better")],
)
def test_a_new_model_is_called_better_only_beyond_chance(eer, finding):
    old = SimpleNamespace(eer=0.10, intervals={"eer": (0.08, 0.12)})
    assert train_folder._verdict(old, SimpleNamespace(eer=eer), 30).startswith(f"The new model {finding}: ")


def test_train_on_a_folder_fine_tunes_and_says_what_it_found(people_folder, ada, bob, tmp_path):
    outcome = cli("train", people_folder, "--out", model := tmp_path / "model", "--minutes", 0.02, "--json")
    (result,) = outcome.rows
    assert "loss" in outcome.err and load_checkpoint(model / "work" / "fine-tuning")[0].step < 40
    assert "equal error rate went from" in result["findings"][0] and "too small" in result["findings"][-1]
    assert f"from {result['before']['eer']:.2%} to {result['after']['eer']:.2%}" in result["findings"][0]
    assert result["after"]["auc"] > 0.97 and result["findings"][0] in (model / "report.html").read_text()
    verdicts = [faceverify.verify(ada[0], other, pipeline=Pipeline(model)) for other in (ada[1], bob[0])]
    assert list(map(bool, verdicts)) == [True, False]
    for person in ("p00", "p01", "p02"):
        shutil.copytree(people_folder / person, tmp_path / "few" / person)
    assert cli("train", tmp_path / "few", "--out", tmp_path / "other").is_refusal("too little data")


def test_twin_towers_that_teach_themselves_pay_for_an_output_of_the_wrong_length(pack, tmp_path, monkeypatch):
    def first_loss(name):
        run = Run(tmp_path / name, steps=1, batch=16, start_from=SHIPPED_MODEL, freeze=("*_norm",))
        return train_siamese([pack], run, teacher=SHIPPED_MODEL, blends=0, faults=1e-9).history[0]["loss"]

    def twice_as_long(teacher, inputs):
        embeddings, lengths = embed_inputs(teacher, inputs)
        return embeddings, 2 * lengths

    embed_inputs, right = Teacher.embed_inputs, first_loss("right")
    monkeypatch.setattr(Teacher, "embed_inputs", twice_as_long)
    assert first_loss("wrong") > right + 0.5
