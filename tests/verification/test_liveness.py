import json
import pickle
import shutil

import pytest
from PIL import Image

from cameras import LIVENESS_MODEL, before_camera, on_a_phone, on_paper, write_minifasnet
from faceverify import Capture, FaceVerifyError, ModelError, Pipeline, liveness, verify
from faceverify.faces.check import SHIPPED_CHECK
from forms import as_video
from helpers import cli, with_orientation

pytestmark = pytest.mark.usefixtures("liveness_model")


@pytest.fixture(scope="module")
def shots(ada, bob, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shots")
    pictures = {"live": before_camera(ada[2]), "phone": on_a_phone(ada[3]), "paper": on_paper(ada[4])}
    others = {"later": before_camera(ada[1]), "bob": before_camera(bob[0]), "bob later": before_camera(bob[3])}
    for name, picture in (pictures | others).items():
        picture.save(folder / f"{name}.png")
    return {path.stem: str(path) for path in folder.iterdir()}


def test_there_are_three_answers_each_with_its_exit_code(shots, ada, no_face):
    expected = {
        shots["live"]: (0, True, None),
        shots["phone"]: (1, False, "not_live"),
        shots["paper"]: (1, False, "not_live"),
        ada[0]: (3, None, "too_tight"),
        no_face: (3, None, "no_face"),
    }
    for photo, answer in expected.items():
        done = cli("liveness", photo, "--json")
        assert (done.code, done.rows[0]["live"], done.rows[0]["code"]) == answer
    assert cli("liveness", "missing.jpg").is_refusal("missing.jpg")
    many = cli("liveness", *expected, "missing.jpg", "--json")
    assert many.code == 0
    assert [row["code"] for row in many.rows] == [*(code for *_, code in expected.values()), "unreadable"]


def test_without_a_model_the_check_is_refused_and_never_skipped(shots, ada, monkeypatch):
    monkeypatch.delenv("FACEVERIFY_LIVENESS_MODEL")
    live = shots["live"]
    assert cli("enroll", "Ada", ada[0]).code == 0
    for command in (["verify", live, live], ["enroll", "Ada", live], ["identify", live, live]):
        assert cli(*command, "--liveness").is_refusal("--liveness-model")
    assert cli("liveness", live).is_refusal("--liveness-model")


@pytest.mark.parametrize("name", ["live", "phone"])
def test_size_and_orientation_do_not_change_the_answer(shots, name):
    picture, plain = Image.open(shots[name]), liveness(shots[name])
    for content in (with_orientation(picture.resize((4000, 3000)), 6), with_orientation(picture, 3)):
        assert liveness(content).live is plain.live


def test_the_probe_must_be_live_and_the_reference_need_not(shots, ada, tmp_path):
    assert verify(shots["phone"], ada[0]) and verify(shots["live"], shots["paper"], liveness=True)
    verdict = verify(shots["phone"], ada[0], liveness=True)
    assert (verdict.decision, verdict.code) == ("undecided", "not_live") and verdict.similarity > verdict.threshold
    assert cli("verify", shots["phone"], ada[0], "--liveness").code == 3
    (pairs := tmp_path / "pairs.csv").write_text("a,b\n{live},{phone}\n{phone},{live}\n".format(**shots))
    assert [row["code"] for row in cli("verify", "--pairs", pairs, "--liveness", "--json").rows] == [None, "not_live"]


def test_a_picture_is_never_enrolled_named_or_verified(shots):
    refused = cli("enroll", "Ada", shots["phone"], "--liveness", "--force", "--json")
    assert (refused.code, refused.rows[0]["code"]) == (2, "not_live")
    assert cli("enroll", "Ada", shots["live"], "--liveness").code == 0
    assert cli("enroll", "Ada", shots["phone"]).code == 0  # The gallery now knows this very photo by her name.
    rows = cli("identify", shots["later"], shots["phone"], "--liveness", "--top", 1, "--json").rows
    faces = [row["faces"][0] for row in rows]
    assert [(face["person"], face["code"], face["candidates"][0]["passes"]) for face in faces] == [
        ("Ada", None, True),
        (None, "not_live", False),
    ]
    assert [cli("verify", shots[name], "--person", "Ada", "--liveness").code for name in ("later", "phone")] == [0, 3]


def test_a_result_is_true_for_a_live_face_alone(shots, ada):
    assert [bool(liveness(photo)) for photo in (shots["live"], shots["phone"], ada[0])] == [True, False, False]


def test_a_face_too_small_to_judge_gets_no_score(shots):
    result = liveness(Image.open(shots["live"]).resize((80, 60)))
    assert (result.live, result.code, result.score) == (None, "too_small", None)


def test_frames_that_could_not_be_scored_count_against_a_face(shots, ada):
    result = liveness(Capture(shots["live"], ada[2], ada[1]))
    assert (result.live, result.code, result.frames) == (None, "liveness_uncertain", 1)


def test_faces_found_without_the_check_cannot_pass_it(shots, ada):
    pipeline = pickle.loads(pickle.dumps(Pipeline()))
    assert liveness(pipeline.find_faces(shots["live"])).live is None
    assert verify(pipeline.find_faces(shots["phone"]), ada[0], liveness=True).decision == "undecided"
    assert liveness(pipeline.analyse(Capture(shots["live"]))).live is True


def test_a_clip_or_burst_goes_by_most_of_its_frames(shots):
    live, later, phone = shots["live"], shots["later"], shots["phone"]
    assert [liveness(Capture(*frames)).live for frames in ([live, phone, later], [phone, live, phone])] == [True, False]
    assert not liveness(Capture(live, phone))
    assert cli("liveness", "--burst", live, later, phone, "--json").rows[0]["frames"] == 3
    for photos, answer in (([live, later, live, phone], True), ([live] + [phone] * 3, False)):
        result = liveness(as_video([Image.open(photo) for photo in photos for _ in range(10)]))
        assert (result.live, result.frames > 2) == (answer, True)
    with pytest.raises(FaceVerifyError, match="frames in a burst"):
        Capture(*[live] * 101)
    assert cli("liveness", "--burst", live, "missing.jpg").is_refusal("missing.jpg")


def test_a_picture_does_not_borrow_the_liveness_of_whoever_holds_it(shots, gallery, ada, bob):
    gallery.enroll("Ada", ada[:2])
    gallery.enroll("Bob", bob[:2])
    in_turn = gallery.identify(Capture(*[shots["bob"], shots["bob later"]] * 2, *[shots["phone"]] * 2))
    assert {(face.person, face.code) for face in in_turn.faces} == {("Bob", None), (None, "not_live")}


def test_naming_a_liveness_model_turns_the_check_on(shots, ada, tmp_path):
    dim = tmp_path / "dim.png"
    Image.open(shots["live"]).point(lambda level: 0.5 * level).save(dim)
    assert cli("verify", dim, ada[0]).code == 0
    done = cli("verify", dim, ada[0], "--json", "--liveness-model", write_minifasnet(tmp_path / "any name.onnx"))
    assert done.rows[0]["code"] == "not_live"


def test_a_wrong_liveness_model_is_refused_by_name(shots, tmp_path):
    edited = shutil.copytree(LIVENESS_MODEL, tmp_path / "edited")
    card = json.loads((edited / "card.json").read_text())
    card["calibration"]["thresholds"]["live"] = 0
    (edited / "card.json").write_text(json.dumps(card))
    (tmp_path / "empty").mkdir()
    check = SHIPPED_CHECK
    for path in (edited, tmp_path / "empty", tmp_path / "missing.onnx", shots["bob"], check, check / "check.onnx"):
        assert cli("liveness", shots["live"], "--liveness-model", path).is_refusal(path)
    with pytest.raises(ModelError):
        Pipeline(liveness_model=tmp_path / "empty").load()


def test_a_gallery_takes_the_option_under_the_same_word(shots, gallery, tmp_path):
    (folder := tmp_path / "people" / "Ada").mkdir(parents=True)
    for name in ("live", "phone"):
        shutil.copy(shots[name], folder)
    rows = cli("enroll", "--folders", folder.parent, "--liveness", "--json", "--gallery", gallery.path).rows
    assert [row["code"] for row in rows] == [None, "not_live"]
    assert gallery.enroll("Ada", Capture(shots["paper"]))[0].code == "not_live"
    assert gallery.enroll("Ada", shots["paper"], liveness=True)[0].code == "not_live"
    assert gallery.verify(shots["paper"], "Ada", liveness=True).code == "not_live"
    assert gallery.identify(shots["paper"], liveness=True).faces[0].code == "not_live"
