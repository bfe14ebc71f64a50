"""The set-up for commercial use. SFace and YuNet are other people's files, so our own networks stand in for them."""

import hashlib
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from PIL import Image, ImageDraw, ImageFilter

import faceverify
from faceverify import Reason
from faceverify.evaluation.calibrate import calibrate
from faceverify.faces.detector import SHIPPED_DETECTOR
from faceverify.models import known, makers
from faceverify.models.card import SHIPPED
from faceverify.models.embedder import Embedder, Preprocessing
from faceverify.models.model import Model
from faceverify.models.session import Session
from helpers import cli, finished, spawn


def with_floats_channels_first(source, path, side, element):
    """The network behind the input that the other people's files have."""
    network = onnx.load(source)
    graph, inner = network.graph, network.graph.input[0].name
    steps = (
        helper.make_node("Transpose", ["theirs"], ["moved"], perm=(0, 2, 3, 1)),
        helper.make_node("Cast", ["moved"], [inner], to=element),
    )
    for position, step in enumerate(steps):
        graph.node.insert(position, step)
    graph.input[0].CopyFrom(helper.make_tensor_value_info("theirs", TensorProto.FLOAT, [1, 3, side, side]))
    onnx.save(network, path)
    return path


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A face network, the folder of measurements that knows it, and a detector."""
    folder, shipped = tmp_path_factory.mktemp("theirs"), Model()
    preprocessing = Preprocessing(**vars(shipped.preprocessing) | {"channels_first": True})
    network = with_floats_channels_first(shipped.card.onnx_path, folder / "a", preprocessing.size, TensorProto.FLOAT)
    shutil.copy(known.KNOWN / known.AVERAGE_FACES, folder)
    embedder = Embedder(Session(network), preprocessing)
    known.write_measurements(folder / "open", embedder, shipped.cohort, shipped.calibration, "MIT", "a copy")
    known.write_commercial_measurements(folder / "open", shipped.cohort, shipped.calibration)
    yunet = with_floats_channels_first(SHIPPED_DETECTOR / "detector.onnx", folder / "b", None, TensorProto.UINT8)
    return network, folder, yunet


@pytest.fixture(scope="module")
def commercial(files, tmp_path_factory):
    network, measured, yunet = files
    known.add_model(network, made := tmp_path_factory.mktemp("made") / "model", measured, commercial=yunet)
    return made.rename(made.with_name("moved"))


@pytest.fixture
def without_shipped_weights(tmp_path):
    """Options for `spawn` that run a copy of the package from which every network and cohort is deleted."""
    left_out = shutil.ignore_patterns("*.onnx", "*.npy", "__pycache__")
    shutil.copytree(SHIPPED.parent, tmp_path / "bare" / "faceverify", ignore=left_out)
    return {"cwd": tmp_path / "bare"}


def test_it_works_with_no_shipped_weights_on_the_disk(commercial, without_shipped_weights, ada):
    def run(*arguments):
        return finished(spawn(*arguments, **without_shipped_weights))

    assert {file.name for file in commercial.iterdir()} == {"card.json", "cohort.npy", "model.onnx", "yunet.onnx"}
    assert "FairFace" in Model(commercial).card.fields["licence"]
    assert run("verify", ada[0], ada[1]).is_refusal("not a model folder")
    assert run("enroll", "Ada", ada[0], "--model", commercial).code == 0
    assert run("verify", ada[1], "--person", "Ada", "--model", commercial).code == 0


def test_model_get_installs_it_under_its_name(shared, files, tmp_path, ada, bob, monkeypatch):
    (network, measured, _), (yunet, sface) = files, makers.PUBLISHED["commercial"].files
    (theirs := tmp_path / "theirs").mkdir()
    shutil.copy(shared / "models" / yunet.name, theirs)
    shutil.copy(network, theirs / sface.name)
    assert cli("model", "get", "commercial", "--from", theirs).is_refusal("checksum")
    assert cli("verify", *ada[:2], "--model", "commercial").is_refusal("model get commercial")
    monkeypatch.setitem(sface.checksums, sface.name, hashlib.sha256(network.read_bytes()).hexdigest())
    monkeypatch.setattr(makers, "add_model", partial(known.add_model, known=measured))
    assert [cli("model", "get", "commercial", "--from", theirs).code for _ in range(2)] == [0, 0]
    assert [cli("verify", ada[0], other, "--model", "commercial").code for other in (ada[1], bob[0])] == [0, 1]


def test_a_gallery_remembers_the_whole_set_up(commercial, gallery, ada):
    gallery.enroll("Ada", ada[0])
    gallery.migrate(commercial)
    with faceverify.Gallery(gallery.path) as reopened:
        assert reopened.pipeline.check.load() is reopened.pipeline.detector.load()
        assert reopened.pipeline.detector.fingerprint.startswith("yunet.onnx") and reopened.verify(ada[1], "Ada")


def test_tiny_blurred_and_covered_faces_are_guarded(commercial, portrait, gallery):
    (face,) = faceverify.detect(portrait, pipeline=faceverify.Pipeline(commercial))
    (left, level), (right, _), (_, nose), *_ = face.landmarks
    masked, shaded, span = portrait.copy(), portrait.copy(), right - left
    ImageDraw.Draw(masked).ellipse((left - span / 2, nose - span / 5, right + span / 2, nose + 1.3 * span), "lightblue")
    for eye in (left, right):
        ImageDraw.Draw(shaded).ellipse((eye - span * 0.4, level - span * 0.3, eye + span * 0.4, level + span * 0.3), 0)
    tiny = Image.new("RGB", (96, 96), "gray")
    tiny.paste(portrait.resize((23, 28)), (36, 34))
    poor = {Reason.TOO_SMALL: tiny, Reason.TOO_BLURRED: portrait.filter(ImageFilter.GaussianBlur(8))}
    assert (face.code, face.hindrance) == (None, None)
    for code, photo in poor.items():
        verdict = faceverify.verify(photo, photo, model=commercial)
        assert (verdict.decision, verdict.code) == ("undecided", code)
    with faceverify.Gallery(gallery.path, model=commercial) as theirs:
        assert [theirs.enroll("Ada", photo)[0].code for photo in (masked, shaded)] == [Reason.COVERED] * 2


def test_only_an_upright_crop_passes_the_check(commercial, ada, bob):
    pipeline = faceverify.Pipeline(commercial)
    for photo in (ada[0], bob[0]):
        (crop,) = pipeline.find_faces(photo).crops_rgb
        assert [pipeline.check.chances(np.rot90(crop, turns)).face for turns in range(4)] == [1, 0, 0, 0]


def test_a_new_calibration_keeps_the_detector(commercial, people_folder, tmp_path):
    few = shutil.copytree(people_folder, tmp_path / "few", ignore=shutil.ignore_patterns("[3-9].png"))
    calibrate(few, tmp_path / "again", pipeline=faceverify.Pipeline(commercial), far=0.05)
    assert Path(Model(tmp_path / "again").detector).read_bytes() == (commercial / "yunet.onnx").read_bytes()


def test_weights_that_are_not_for_commercial_use_are_refused(files, commercial, tmp_path):
    network, measured, yunet = files
    restricted = shutil.copytree(measured, tmp_path / "known", ignore=shutil.ignore_patterns("commercial.json"))
    known.add_model(network, tmp_path / "plain", measured)
    for out, measurements, detector, cause in [
        (tmp_path / "new", restricted, yunet, "not licensed"),
        (tmp_path / "new", measured, SHIPPED_DETECTOR / "detector.onnx", "not YuNet"),
        (tmp_path / "new", measured, network, "not YuNet"),
        (tmp_path / "plain", measured, yunet, "another model"),
        (commercial, measured, None, "another model"),
    ]:
        with pytest.raises(faceverify.ModelError, match=cause):
            known.add_model(network, out, measurements, commercial=detector)
    assert not (tmp_path / "new").exists()
    with pytest.raises(faceverify.FaceVerifyError, match="--liveness-model"):
        _ = faceverify.Pipeline(commercial).liveness
    assert [path.parent.name for path in known.KNOWN.glob("*/commercial.json")] == ["sface"]


def test_serve_says_when_any_of_its_weights_are_not_for_commercial_use(commercial, monkeypatch):
    notices = []
    monkeypatch.setattr("faceverify.server.serve", lambda service, host, port, notice: notices.append(notice))
    for options in ([], ["--model", commercial], ["--model", commercial, "--detector", SHIPPED_DETECTOR]):
        assert cli("serve", *options).code == 0
    assert "non-commercial" in notices[0] and notices == [notices[0], None, notices[0]]
