import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw

from faceverify_training.engine.checkpoint import State, load_checkpoint
from faceverify_training.pictures.data import Pictures
from faceverify_training.pictures.train import falling_on_stalls
from helpers import cli

TINY = ["--width", 0.1, "--size", 32, "--batch", 32, "--json"]


@pytest.fixture(scope="module")
def stripes(tmp_path_factory):
    """Three classes, none of them faces: stripes across, stripes down, and plain."""
    root, random = tmp_path_factory.mktemp("stripes"), np.random.default_rng(0)
    for name in ("across", "down", "plain"):
        (root / name).mkdir()
        for number in range(40):
            picture = Image.new("RGB", (48, 48), tuple(random.integers(128, 256, 3)))
            for y in range(random.integers(8), 48 * (name != "plain"), 10):
                ImageDraw.Draw(picture).line((0, y, 48, y), "black", 4)
            picture.rotate(90 * (name == "down")).save(root / name / f"{number}.png")
    (root / "plain" / "damaged.png").write_text("not a picture")
    return root


@pytest.fixture(scope="module")
def vgg_a(stripes, tmp_path_factory):
    run = tmp_path_factory.mktemp("a")
    arguments = ["--architecture", "vgg11", "--recipe", "paper", "--scale", 256, 384, "--out", run, "--steps", 300]
    assert cli("train", "classifier", stripes, *arguments, "--rate", 0.002, *TINY).code == 0
    return run


@pytest.mark.parametrize("method", ["single-scale", "multi-scale", "multi-crop", "dense", "multi-crop-dense"])
def test_the_papers_recipe_learns_and_every_method_labels(vgg_a, stripes, method):
    pictures = [stripes / name / "0.png" for name in ("across", "down", "plain")]
    rows = cli("classify", vgg_a, *pictures, "--method", method, "--json").rows
    assert [next(iter(row["labels"])) for row in rows] == ["across", "down", "plain"]


def test_scoring_counts_an_unreadable_picture_as_wrong(vgg_a, stripes):
    (scores,) = cli("model", "score", vgg_a, stripes, "--json").rows
    assert scores["top1"] > 0.9 and scores["top5"] == pytest.approx(120 / 121)


def test_a_deeper_network_starts_from_a_with_frozen_blocks_and_a_new_top(vgg_a, stripes, tmp_path):
    two = shutil.copytree(stripes, tmp_path / "two", ignore=shutil.ignore_patterns("plain"))
    arguments = [
        "--architecture",
        "vgg16",
        "--recipe",
        "paper",
        "--start-from",
        vgg_a,
        "--out",
        tmp_path / "d",
        "--steps",
        5,
    ]
    assert cli("train", "classifier", two, *arguments, "--freeze", "block1", "--freeze", "block3", *TINY).code == 0
    a, d = load_checkpoint(vgg_a)[1], load_checkpoint(tmp_path / "d")[1]
    assert all(np.array_equal(a[f"{name}/kernel"], d[f"{name}/kernel"]) for name in ("block1_conv1", "block3_conv2"))
    assert 0 < np.abs(a["fc6/kernel"] - d["fc6/kernel"]).max() < 0.02
    assert (a["top/kernel"].shape[1], d["top/kernel"].shape[1]) == (3, 2)


def test_the_rate_falls_tenfold_each_time_accuracy_stalls():
    def share(*accuracies):
        return falling_on_stalls(None, State({}, history=[{"top1": accuracy} for accuracy in accuracies]), 0)

    assert [share(0.1, 0.2, 0.2, 0.2, 0.3), share(*[0.3] * 5), share(*[0.3] * 9)] == pytest.approx([1, 0.1, 0.01])


def test_batches_are_repeatable_and_have_the_mean_colour_taken_off(stripes):
    pictures = Pictures(stripes, 32, (256, 512), seed=0)
    batch = pictures.batch(3, 256)
    assert np.array_equal(batch["pictures"], pictures.batch(3, 256)["pictures"])
    assert np.abs(batch["pictures"].mean(axis=(0, 1, 2))).max() < 10 < pictures.mean_rgb.min()
