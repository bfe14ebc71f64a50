import json
import os
import subprocess
import sys

import keras
import numpy as np
import pytest

from faceverify import FaceVerifyError
from faceverify_training.engine.checkpoint import load_checkpoint
from faceverify_training.engine.loop import Run, Task, train
from helpers import cli, finished, free_port, spawn, wait_until

STEPS = 40


@pytest.fixture(scope="module")
def arguments(pack_with_nobody_aside):
    tiny = ["--architecture", "vgg11", "--width", "0.06", "--size", "32", "--batch", "32", "--steps", str(STEPS)]
    # With few layers to train, the step is quick to compile.
    return ["train", "classifier", str(pack_with_nobody_aside), *tiny, "--freeze", "block[1-4]", "--json", "--out"]


@pytest.fixture(scope="module")
def unbroken(arguments, tmp_path_factory):
    run = tmp_path_factory.mktemp("unbroken")
    return run, cli(*arguments, run)


def losses(outcome):
    assert outcome.code == 0, outcome.err
    return [row["loss"] for row in outcome.rows]


def test_a_run_that_cannot_be_calibrated_says_so_first(unbroken):
    run, outcome = unbroken
    assert outcome.code == 0 and "no model or report" in outcome.err.splitlines()[0]
    assert not (run / "model.onnx").exists()


def test_a_killed_run_has_written_its_log_and_resumes_to_the_same_weights(unbroken, arguments, tmp_path):
    with (tmp_path / "log").open("w") as log:
        process = spawn(*arguments, run := tmp_path / "run", stdout=log)
        try:
            wait_until(lambda: "loss" in (tmp_path / "log").read_text(), seconds=240)
        finally:
            process.kill()
        finished(process)
    assert 0 < load_checkpoint(run)[0].step < STEPS
    other_seed = cli(*arguments, run, "--seed", 1)
    assert other_seed.code == 2 and "another seed" in other_seed.err
    assert cli(*arguments, run).rows[-1]["step"] == STEPS
    assert np.allclose(load_checkpoint(run)[1]["fc7/kernel"], load_checkpoint(unbroken[0])[1]["fc7/kernel"], atol=1e-3)


@pytest.mark.parametrize("name", ["checkpoint.npz", "curves.png", "report.html", "model.onnx"])
def test_a_run_replaces_no_file_of_another_kind(name, arguments, tmp_path):
    (tmp_path / name).write_text("mine")
    assert cli(*arguments, tmp_path).is_refusal("not part of a training run")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_step_that_is_not_finite_is_skipped_and_counted_unless_it_recurs(tmp_path):
    def trained(name, bad_steps):
        network = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, name="line")])

        def batches(number):
            return {"x": np.full((2, 1), np.nan if number in bad_steps else 1, np.float32)}

        def loss(batch):
            return keras.ops.mean((network(batch["x"]) - 3) ** 2)

        task = Task(network, loss, batches, keras.optimizers.SGD(0.1), dict, {}, checks=1)
        return train(Run(tmp_path / name, steps=80), task)

    assert trained("twice", (7, 40)).failed_steps == 2
    arrays = load_checkpoint(tmp_path / "twice")[1]
    assert arrays["line/kernel"].item() + arrays["line/bias"].item() == pytest.approx(3, abs=0.01)
    with pytest.raises(FaceVerifyError, match="no longer finite"):
        trained("always", range(7, 80))


def test_jax_trains_as_tensorflow_does(unbroken, arguments, tmp_path):
    on_jax = losses(finished(spawn(*arguments, tmp_path, env=os.environ | {"KERAS_BACKEND": "jax"})))
    assert on_jax[-1] < 0.8 * on_jax[0] and on_jax[-1] == pytest.approx(losses(unbroken[1])[-1], rel=0.3)


def test_two_logical_devices_and_two_worker_processes_train_alike(arguments, tmp_path):
    two_devices = (
        "import faceverify_training, tensorflow as tf; from faceverify.cli import main;"
        "cpu, part = tf.config.list_physical_devices('CPU')[0], tf.config.LogicalDeviceConfiguration();"
        "tf.config.set_logical_device_configuration(cpu, [part, part]); main()"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", two_devices, *arguments, tmp_path / "local"]
    local = losses(finished(subprocess.Popen(command, **pipes)))
    cluster = {"worker": [f"127.0.0.1:{free_port()}" for _ in range(2)]}
    configs = [json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}}) for index in range(2)]
    workers = [spawn(*arguments, tmp_path / "spread", env=os.environ | {"TF_CONFIG": config}) for config in configs]
    try:
        first, second = (losses(finished(worker)) for worker in workers)
    finally:
        for worker in workers:
            worker.kill()
    assert first == second and first[-1] < 0.8 * first[0]
    assert first[0] == pytest.approx(local[0], rel=0.05) and load_checkpoint(tmp_path / "spread")[0].step == STEPS
