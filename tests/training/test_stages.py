import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from faceverify.faces.detect import SHIPPED_DETECTOR
from PIL import Image

import faceverify
from faceverify.faces.pipeline import load_model
from faceverify.models.embedder import unit_length
from faceverify.system.workers import no_progress
from faceverify_training.engine.checkpoint import load_checkpoint
from faceverify_training.engine.initial_weights import InitialWeights
from faceverify_training.faces.batches import FaceData
from faceverify_training.faces.export import mean_with_mirror
from faceverify_training.faces.pack import NO_PERSON, Pack
from faceverify_training.networks.architectures import build, remove_top
from helpers import cli, finished, free_port, spawn, wait_until

TINY = ["--width", 0.25, "--size", 32, "--batch", 32, "--json"]


def losses(outcome):
    assert outcome.code == 0, outcome.err
    return [row["loss"] for row in outcome.rows]


@pytest.fixture(scope="module")
def classified(pack, tmp_path_factory):
    run = tmp_path_factory.mktemp("classifier")
    return run, losses(cli("train", "classifier", pack, "--out", run, "--steps", 120, *TINY))


def test_prepare_splits_by_person_and_keeps_finished_shards(pack, people_folder, samples):
    packed = Pack([pack])
    assert len(packed) == sum(map(len, samples)) and packed[0].shape == (112, 112, 3)
    assert packed.aside.any() and not set(packed.people[packed.aside]) & set(packed.people[~packed.aside])
    written = packed.shard_paths[0].stat().st_mtime_ns
    assert cli("train", "prepare", people_folder, "--out", pack, "--aside", 0.35).code == 0
    assert packed.shard_paths[0].stat().st_mtime_ns == written


@pytest.mark.parametrize("loss", [["contrastive"], ["triplet"], ["triplet", "--mining", "hard"]], ids=" ".join)
def test_a_tiny_vgg16_goes_through_every_stage(loss, classified, pack, ada, tmp_path):
    start, classifying = classified
    assert classifying[-1] < classifying[0] / 4
    assert (start / "curves.png").exists() and list((start / "logs").glob("events.*"))
    arguments = [
        "--start-from",
        start,
        "--out",
        tmp_path / "run",
        "--steps",
        60,
        "--batch",
        32,
        "--rate",
        0.003,
        "--json",
    ]
    pairing = losses(cli("train", "siamese", pack, "--loss", *loss, *arguments))
    assert np.mean(pairing[-3:]) < np.mean(pairing[:3])
    weights = [name for name in load_checkpoint(tmp_path / "run")[1] if name.endswith("/kernel")]
    assert len(weights) == 15 and "top/kernel" not in weights  # One tower's worth: 13 convolutions, 2 dense layers.

    (exported,) = cli(
        "train", "export", tmp_path / "run", pack, "--out", tmp_path / "model", "--far", 0.05, "--json"
    ).rows
    assert exported["agreement"] >= 0.99
    stages = load_model(tmp_path / "model").card["training"]
    assert [(stage["stage"], stage["teacher"]) for stage in stages] == [("classifier", None), ("siamese", None)]
    # A toy is poor on new people, but has learnt those it was trained on.
    packed = Pack([pack])
    unit_embeddings = load_model(tmp_path / "model").embed([packed[row] for row in np.flatnonzero(~packed.aside)])
    people, scores = packed.people[~packed.aside], unit_embeddings @ unit_embeddings.T
    assert scores[people[:, None] == people].mean() > scores[people[:, None] != people].mean() + 0.4
    assert faceverify.verify(ada[0], ada[0], model=tmp_path / "model", far=0.05)


def test_a_teacher_is_learnt_from_and_recorded(pack, tmp_path):
    teaching = ["--teacher", load_model().folder, "--out", tmp_path, "--steps", 100, "--rate", 0.02]
    first, *_, last = losses(cli("train", "classifier", pack, *teaching, *TINY))
    assert last < 0.8 * first and load_checkpoint(tmp_path)[0].stages[0]["teacher"]["file"] == "vgg16-face"


def test_unlabelled_faces_are_strangers_to_the_twin_towers_unless_the_teacher_knows_better(
    pack, people_folder, tmp_path
):
    assert cli("train", "prepare", people_folder, "--out", tmp_path, "--unlabelled", "--aside", 0).code == 0
    data = FaceData([pack, tmp_path], 32, 0, no_progress, load_model().folder)
    batches = [data.grouped(number, 64) for number in range(8)]
    assert all((batch["people"][40:] == NO_PERSON).all() and (batch["people"][:40] >= 0).all() for batch in batches)
    batch = next(batch for batch in batches if batch["people"][0] >= data.class_count)
    people, scores = batch["people"][:40], batch["targets"][:40] @ batch["targets"][:40].T
    same = people[:, None] == people
    assert 5 < len(set(people)) < 30 and scores[same].min() > 0.4 and np.quantile(scores[~same], 0.95) < 0.5


def test_a_killed_run_resumes_to_the_same_weights(classified, pack, tmp_path):
    arguments = ["train", "classifier", pack, "--out", tmp_path, "--steps", 120, *TINY]
    process = spawn(*arguments)
    wait_until((tmp_path / "checkpoint.npz").exists)
    process.kill()
    finished(process)
    assert 0 < load_checkpoint(tmp_path)[0].step < 120
    assert cli(*arguments, "--seed", 1).is_refusal("another seed")
    assert cli(*arguments).rows[-1]["step"] == 120
    resumed, unbroken = load_checkpoint(tmp_path)[1], load_checkpoint(classified[0])[1]
    assert np.allclose(resumed["fc7/kernel"], unbroken["fc7/kernel"], atol=1e-3)


def test_a_time_budget_ends_the_run(pack, tmp_path):
    rows = cli("train", "classifier", pack, "--out", tmp_path, "--minutes", 0.02, *TINY).rows
    assert rows[-1]["seconds"] >= 1 and all(row["seconds"] <= 1.2 for row in rows[:-1])


def test_the_shipped_model_is_restored_as_the_same_function(pack):
    shipped, faces = load_model(), Pack([pack])
    initial, crops = InitialWeights(shipped.folder), [faces[row] for row in range(0, len(faces), 3)]
    tower, inputs = remove_top(build(initial.architecture)), shipped.embed.preprocessing(crops)
    initial.restore(tower, lambda count: inputs)
    in_training = (tower(inputs, training=True) + tower(inputs[:, :, ::-1], training=True)).numpy()
    for embeddings in (mean_with_mirror(tower, inputs), in_training):
        assert np.sum(unit_length(embeddings) * shipped.embed(crops), axis=1).mean() > 0.98


def test_train_on_a_folder_fine_tunes_and_says_what_it_found(people_folder, ada, bob, tmp_path):
    (result,) = cli("train", people_folder, "--out", tmp_path / "model", "--minutes", 0.15, "--json").rows
    assert "equal error rate went from" in result["findings"][0] and "too small" in result["findings"][1]
    assert ("worse" in result["findings"][0]) == (result["after"]["eer"] > result["before"]["eer"])
    assert result["after"]["auc"] > 0.97 and result["findings"][0] in (tmp_path / "model" / "report.html").read_text()
    assert [bool(faceverify.verify(ada[0], other, model=tmp_path / "model")) for other in (ada[1], bob[0])] == [
        True,
        False,
    ]
    for person in ("p00", "p01", "p02"):
        shutil.copytree(people_folder / person, tmp_path / "few" / person)
    assert cli("train", tmp_path / "few", "--out", tmp_path / "other").is_refusal("too little data")


def test_the_detector_trains_on_from_the_shipped_one_and_exports(pack, group, no_face, tmp_path):
    boxes = [
        f"{x1:.0f} {y1:.0f} {x2 - x1:.0f} {y2 - y1:.0f} 0 0"
        for x1, y1, x2, y2 in (face.box for face in faceverify.detect(group))
    ]
    (tmp_path / "boxes.txt").write_text("\n".join(["group.png", "3", *boxes]))
    data = ["--scenes", Path(group).parent, "--boxes", tmp_path / "boxes.txt", "--negatives", Path(no_face).parent]
    run = [
        "--start-from",
        "detector",
        "--out",
        tmp_path / "run",
        "--steps",
        20,
        "--batch",
        16,
        "--rate",
        0.001,
        "--json",
    ]
    assert losses(cli("train", "detector", *data, "--portraits", pack, "--teacher", SHIPPED_DETECTOR, *run))
    assert len(faceverify.detect(Image.open(group), detector=tmp_path / "run" / "model" / "detector.onnx")) == 3


def test_two_logical_devices_and_two_worker_processes_train_alike(pack, tmp_path):
    def arguments(out):
        return ["train", "classifier", str(pack), "--out", str(tmp_path / out), "--steps", "40", *map(str, TINY)]

    two_devices = (
        "import faceverify_training, tensorflow as tf; from faceverify.cli import main;"
        "cpu, part = tf.config.list_physical_devices('CPU')[0], tf.config.LogicalDeviceConfiguration();"
        "tf.config.set_logical_device_configuration(cpu, [part, part]); main()"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    local = losses(finished(subprocess.Popen([sys.executable, "-c", two_devices, *arguments("local")], **pipes)))
    cluster = {"worker": [f"127.0.0.1:{free_port()}" for _ in range(2)]}
    configs = [json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}}) for index in range(2)]
    workers = [spawn(*arguments("spread"), env=os.environ | {"TF_CONFIG": config}) for config in configs]
    try:
        first, second = (losses(finished(worker)) for worker in workers)
    finally:
        for worker in workers:
            worker.kill()
    assert first == second and first[-1] < 0.7 * first[0]
    assert first[0] == pytest.approx(local[0], rel=0.05) and load_checkpoint(tmp_path / "spread")[0].step == 40
