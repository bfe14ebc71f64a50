import csv
import io
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import faceverify
from faceverify import extras
from helpers import cli, finished, spawn


def test_verify_exits_by_its_decision(ada, bob, no_face):
    for other, code, decision in ((ada[1], 0, "same"), (bob[0], 1, "different"), (no_face, 3, "undecided")):
        outcome = finished(spawn("verify", ada[0], other, "--json"))
        (row,) = outcome.rows
        assert (outcome.code, row["decision"], row["a"], row["b"], outcome.err) == (code, decision, ada[0], other, "")
        assert (row["similarity"] is None) == (row["reason"] is not None) == (code == 3) and 0 < row["threshold"] < 1
        assert cli("verify", ada[0], other).out.startswith(decision)


def test_bad_input_gets_one_line_and_changes_nothing(ada, no_face, tmp_path):
    (text := tmp_path / "text.jpg").write_text("not a picture")
    refusals = [
        (["verify", ada[0], "gone.jpg"], "gone.jpg"),
        (["verify", ada[0], text], "not a picture"),
        (["verify", ada[0]], "Give two photos"),
        (["verify", *ada[:2], "--far", "often"], "--far"),
        (["verify", *ada[:2], "--model", tmp_path], "not a model folder"),
        (["verify", *ada[:2], "--detector", text], "text.jpg"),
        (["verify", "--pairs", "gone.csv"], "gone.csv"),
        (["verify", ada[0], "--person", "Eve"], "no gallery"),
        (["detect", text], "not a picture"),
        (["embed", no_face, "--out", tmp_path / "out.npz"], "no face"),
        (["embed", ada[0], "--out", text], "text.jpg"),
        (["enroll", "Ada", no_face], "no face"),
        (["enroll", "--folders", tmp_path], "no photos in subfolders"),
        (["index", tmp_path / "gone"], "gone"),
        (["search", ada[0]], "no gallery"),
        (["gallery", "import", text], "text.jpg"),
        (["people", "forget", "Eve", "--yes"], "no gallery"),
        (["frobnicate"], "No such command"),
    ]
    for arguments, cause in refusals:
        assert cli(*arguments).is_refusal(cause), arguments
    assert list(tmp_path.iterdir()) == [text] and text.read_text() == "not a picture"


def test_a_missing_extra_names_the_install_command(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    assert cli("serve").is_refusal('pip install ".[server]"')
    assert cli("model", "summary", "nin").is_refusal('pip install ".[train]"')


def test_pairs_gives_one_row_each_in_order_and_no_formula(library):
    shutil.copy(library / "a1.png", library / "=1+1.png")
    (library / "pairs.csv").write_text("a,b\na0.png,b0.png\n=1+1.png,a0.png\n@gone.png,a0.png\na0.png\n")
    outcome = cli("verify", "--pairs", library / "pairs.csv")
    rows = list(csv.DictReader(io.StringIO(outcome.out)))
    expected = [("a0.png", "different"), ("'=1+1.png", "same"), ("'@gone.png", "undecided"), ("a0.png", "undecided")]
    assert outcome.code == 0 and [(row["a"], row["decision"]) for row in rows] == expected
    assert rows[3]["reason"] == "line 5 has no photo in column b"
    assert cli("verify", "--pairs", library / "pairs.csv", "--json").rows[1]["a"] == "=1+1.png"


def test_detect_and_embed_list_what_they_could_not_read(ada, group, tmp_path):
    found, missing = cli("detect", group, "gone.jpg", "--json").rows
    assert [(len(face["box"]), len(face["landmarks"]), face["score"] > 0.6) for face in found["faces"]] == [
        (4, 5, True)
    ] * 3
    assert missing["faces"] == [] and "no such file" in missing["reason"]
    outcome = cli("embed", ada[0], "gone.jpg", group, "--out", tmp_path / "out.npz")
    written = np.load(tmp_path / "out.npz")
    assert outcome.code == 0 and "gone.jpg" in outcome.err and list(written["photos"]) == [ada[0], *[group] * 3]
    assert np.allclose(written["embeddings"][0], faceverify.embed(ada[0]))


def test_a_gallery_from_enrolment_to_forgetting(ada, bob, group, library, tmp_path):
    assert [row["enrolled"] for row in cli("enroll", "Ada", *ada[5:8], group, "--json").rows] == [
        True,
        True,
        True,
        False,
    ]
    assert [cli("verify", photo, "--person", "ada").code for photo in (ada[0], bob[0])] == [0, 1]
    assert cli("verify", ada[0], "--person", "Eve").is_refusal("Eve")
    assert {face["person"] for face in cli("identify", group, "--json").rows[0]["faces"]} == {"Ada", None}
    totals = {"added": 15, "changed": 0, "removed": 0, "unchanged": 0, "faces": 15, "skipped": []}
    assert cli("index", library, "--json").rows == [totals]
    assert [Path(row["photo"]).name[0] for row in cli("search", "--person", "Ada", "--json").rows] == ["a"] * 5

    (bobs,) = (row for row in cli("groups", "--json").rows if row["faces"][0]["photo"].endswith("b0.png"))
    assert cli("groups", "split", bobs["group"], bobs["faces"][4]["face"]).code == 0
    assert cli("groups", "name", bobs["group"], "Robert").code == 0
    assert cli("groups", "reject", bobs["faces"][3]["face"]).code == 0
    assert cli("people", "rename", "Robert", "Bob").code == 0
    assert cli("people", "forget", "Ada").is_refusal("--yes")
    assert cli("people", "forget", "Ada", "--yes").code == 0
    assert cli("gallery", "export", tmp_path / "all.zip").code == 0
    assert cli("gallery", "import", tmp_path / "all.zip", "--gallery", tmp_path / "new.db").code == 0
    assert cli("people", "list", "--gallery", tmp_path / "new.db").out == "Bob: 3 photos\n"
    assert cli("gallery", "info", "--json").rows[0].items() >= {"photos": 15, "faces": 10, "people": 1}.items()


def test_odd_bytes_in_a_path_never_reach_the_terminal(ada, library):
    odd = os.fsdecode(os.fsencode(library) + b"/\x1b[2J\xff\n.png")
    shutil.copy(ada[5], odd)
    cli("index", library)
    for arguments in (["search", odd], ["detect", odd], ["groups"], ["verify", odd + "x", odd]):
        outcome = finished(spawn(*arguments))
        assert "\\x1b[2J\\xff\\x0a.png" in outcome.out + outcome.err and "\x1b" not in outcome.out + outcome.err
    assert cli("search", odd, "--json").rows[0]["photo"] == odd


def test_the_demo_runs_twice_and_leaves_the_users_gallery_alone(tmp_path):
    for _ in range(2):
        outcome = cli("demo", tmp_path / "demo")
        verdicts = [line.split(":")[0] for line in outcome.out.splitlines() if "similarity" in line]
        assert (outcome.code, verdicts, outcome.out.count("$ faceverify")) == (0, ["same", "different", "same"], 8)
    assert len(cli("people", "list", "--gallery", tmp_path / "demo" / "gallery.db", "--json").rows) == 2
    assert not (tmp_path / "default.db").exists()
    assert cli("demo", tmp_path).is_refusal("already holds other files")


@pytest.mark.parametrize("command", ["ui", "serve"])
def test_a_server_needs_a_secret_off_loopback(command, monkeypatch):
    monkeypatch.setattr("socket.create_server", None)  # Nothing may listen, even if the guard were broken.
    assert cli(command, "--host", "0.0.0.0").is_refusal("FACEVERIFY_SECRET")


def test_every_form_verifies_and_indexes_and_every_bad_file_is_explained(saved_forms, unreadable, ada):
    assert [path.name for path in saved_forms if cli("verify", path, ada[1]).code] == []
    assert all(finished(spawn("verify", path, ada[1])).is_refusal(cause) for path, cause in unreadable.items())
    (result,) = cli("index", saved_forms[0].parent, next(iter(unreadable)).parent, "--json").rows
    assert (result["faces"], len(result["skipped"])) == (len(saved_forms), len(unreadable))
    assert len(cli("search", ada[1], "--json").rows) == len(saved_forms)
