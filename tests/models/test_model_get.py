"""`model get`, with the makers' real files served from loopback."""

import os
import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from cameras import before_camera, on_a_phone, on_paper
from faceverify import Pipeline, liveness
from faceverify.models import makers
from faceverify.models.session import Session
from faceverify.models.torch_file import read_arrays
from helpers import cli
from loopback import answering

FIRST, SECOND = (file.name for file in makers.PUBLISHED["minifasnet"].files)
# Of a third party's conversion through PyTorch (models/fasnet_*.onnx in moneytosms/offlineid), for two sets of stripes.
STRIPES = np.float32([np.indices((3, 80, 80)).T.dot(steps).T % 256 for steps in ([80, 1, 2], [30, 3, 0])])
KNOWN_LOGITS = {
    "minifasnet-2.7.onnx": [[-2.091285, -0.456035, 2.547537], [-5.507686, 3.178965, 2.326602]],
    "minifasnet-4.0.onnx": [[-1.792916, 1.71107, 0.081008], [-5.388413, 3.571216, 1.815953]],
}


@pytest.fixture
def installed():
    return Path(os.environ["FACEVERIFY_MODELS"])


def sending(shared, spoil=lambda content: content, stated_length=None):
    """Answers with the makers' files, of which the second can be spoilt."""

    def answer(request):
        content = (shared / "models" / Path(request.path).name).read_bytes()
        length, content = len(content), spoil(content) if request.path.endswith(SECOND) else content
        request.send_response(200 if content else 404)
        request.send_header("Content-Length", length if stated_length else len(content))
        request.end_headers()
        request.wfile.write(content)

    return answer


def test_minifasnet_is_downloaded_and_then_found_with_no_option(shared, installed, ada, monkeypatch):
    pipeline, progress = Pipeline(), []
    assert pipeline.liveness_model is None
    monkeypatch.delenv("FACEVERIFY_MODEL_SOURCE")
    with answering(sending(shared)) as address:
        model = makers.PUBLISHED["minifasnet"]
        nearby = replace(model, files=tuple(replace(file, home=address) for file in model.files))
        monkeypatch.setitem(makers.PUBLISHED, "minifasnet", nearby)
        done = cli("model", "get", "minifasnet")
        makers.get_model("minifasnet", progress=lambda done, total: progress.append(done / total))
    assert done.code == 0 and "Apache-2.0" in done.out
    assert progress == sorted(progress) and progress[0] < 0.1 and progress[-1] == 1
    for name, logits in KNOWN_LOGITS.items():
        assert Session(installed / "minifasnet" / name).run(STRIPES, ["logits"])[0] == pytest.approx(
            np.array(logits), abs=1e-4
        )
    answers = [liveness(take(ada[2]), pipeline=pipeline).live for take in (before_camera, on_a_phone, on_paper)]
    assert answers == [True, False, False]


@pytest.mark.parametrize(
    ("spoil", "stated_length", "cause"),
    [
        (lambda content: content[:99_999], True, "was cut"),
        (lambda content: content[:99_999], False, "checksum"),
        (lambda content: content[:-1] + b"x", False, "checksum"),
        (lambda content: content * 9, False, "checksum"),
        (lambda content: b"", False, "404"),
    ],
)
def test_a_cut_or_wrong_download_leaves_nothing(shared, installed, spoil, stated_length, cause):
    with answering(sending(shared, spoil, stated_length)) as address:
        done = cli("model", "get", "minifasnet", "--from", address)
    assert done.is_refusal(SECOND) and cause in done.err and not installed.exists()


def test_from_a_folder_and_a_failure_keeps_what_was_installed(shared, installed, tmp_path, ada):
    (theirs := tmp_path / "theirs").mkdir()
    shutil.copy(shared / "models" / FIRST, theirs)
    before_camera(ada[2]).save(frame := tmp_path / "frame.png")
    assert cli("liveness", frame, "--liveness-model", "minifasnet").is_refusal("model get minifasnet")
    (row,) = cli("model", "get", "minifasnet", "--from", shared / "models", "--json").rows
    assert (row["model"], row["name"]) == (str(installed / "minifasnet"), "minifasnet")
    assert cli("model", "get", "minifasnet", "--from", theirs).is_refusal(f"holds no file {SECOND}")
    assert cli("liveness", frame).code == 0
    assert cli("verify", frame, frame, "--model", "minifasnet").is_refusal("--liveness-model")

    shutil.copy(installed / "minifasnet/minifasnet-2.7.onnx", installed / "minifasnet/minifasnet-4.0.onnx")
    assert cli("liveness", frame, "--liveness-model", "minifasnet").is_refusal("get the model again")
    assert cli("verify", *ada[:2]).code == 0


def test_another_model_is_not_written_over(shared, other_model, tmp_path):
    (card := tmp_path / "card.json").write_text(own := '{"networks": [{"file": "ours.onnx", "scale": 2}]}')
    for folder in (other_model, tmp_path):
        assert cli("model", "get", "minifasnet", "--from", shared / "models", "--out", folder).is_refusal("exists")
    assert card.read_text() == own


def test_a_pickle_that_names_a_function_is_refused_and_not_run(tmp_path):
    class Calling:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    with pytest.raises(pickle.UnpicklingError, match="mkdir"):
        read_arrays(pickle.dumps(Calling(), 2))
    assert not (tmp_path / "made").exists()
