import contextlib
import csv
import io
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import faceverify
from faceverify.cli import run
from faceverify.system import extras
from helpers import cli, finished, roll, spawn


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
        (["detect", ada[0], "--model", "nowhere"], "nowhere"),
        (["verify", *ada[:2], "--far", "0.01", "--far", "0.001"], "--far takes one value"),
        (["groups", "--gallery", "a.db", "name", 1, "Ada", "--gallery", "b.db"], "--gallery takes one value"),
        (["enroll", "Ada", ada[0], "--metadata", "{"], "--metadata"),
        (["people", "rename", "Ada"], "NEW_NAME"),
        (["enroll", *ada[:2]], "give the person's name first"),
        (["undo"], "no gallery"),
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
    totals = {
        "added": 15,
        "changed": 0,
        "removed": 0,
        "unchanged": 0,
        "faces": 15,
        "skipped": [],
        "ignored": {},
        "tagged": 0,
        "disputed": 0,
    }
    totals |= {"lost": [], "inferred": 0, "unplaced": 0, "left_out": []}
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


def test_no_output_replaces_a_file_of_another_kind(gallery, ada, tmp_path):
    gallery.enroll("Ada", ada[0])
    photo = Path(shutil.copy(ada[0], tmp_path / "no extension"))
    np.savez(tmp_path / "theirs.npz", weights=[1])
    for target in (gallery.path, photo, tmp_path / "theirs.npz"):
        before = target.read_bytes()
        assert cli("embed", ada[0], "--out", target).is_refusal("exists and is not")
        assert cli("gallery", "export", target, "--gallery", gallery.path).is_refusal("exists and is not")
        assert target.read_bytes() == before
    assert [cli("embed", ada[0], "--out", tmp_path / "ours.npz").code for _ in range(2)] == [0, 0]


def test_ids_pick_people_in_every_command(ada, bob, library):
    assert cli("enroll", "John", *ada[5:7], "--id", "zQ7", "--metadata", '{"a": 1}').code == 0
    assert cli("enroll", "John", *bob[5:7], "--id", "Zq7").code == 0
    assert cli("enroll", ada[7], "--id", "zQ7", "--json").rows[0]["metadata"] == {"a": 1}
    assert cli("verify", ada[0], "--person", "John").is_refusal('"Zq7", "zQ7"')
    assert [cli("verify", ada[0], "--id", exact).code for exact in ("zQ7", "Zq7", "zq7")] == [0, 1, 2]
    (face,) = cli("identify", ada[0], "--top", 5, "--json").rows[0]["faces"]
    assert [(one["id"], one["passes"]) for one in face["candidates"]] == [("zQ7", True), ("Zq7", False)]
    cli("index", library)
    assert {row["id"] for row in cli("search", "--id", "Zq7", "--json").rows} == {"Zq7"}
    assert cli("people", "rename", "Jack", "--id", "Zq7").code == 0
    first, *_ = shown = cli("people", "show", "John", "--json").rows
    assert cli("people", "remove", first["face"], "--id", "Zq7").is_refusal("not one of")
    assert len(shown) == 3 and cli("people", "remove", first["face"]).code == 0
    assert cli("people", "merge", "--id", "Zq7", "--into-id", "zQ7", "--force").code == 0
    assert [cli("undo", "--json").rows[0]["action"] for _ in range(2)] == ["merge", "remove"]
    assert cli("people", "update", "Jack", "--new-id", "new").out == "updated Jack (ID new)\n"
    assert cli("people", "forget", "--id", "zQ7", "--yes").code == 0 and roll(faceverify.Gallery()) == {"Jack": 2}


def test_a_face_too_poor_to_judge_is_not_printed_as_unknown(ada, samples, tmp_path):
    cli("enroll", "Ada", ada[0])
    samples[5][1].resize((16, 20)).save(tmp_path / "tiny.png")
    assert "undecided (the face is too small" in cli("identify", tmp_path / "tiny.png").out


def test_paths_keep_their_letters_through_a_pipe_with_a_narrow_code_page(ada, tmp_path):
    path = shutil.copy(ada[0], tmp_path / "Łódź.png")
    process = spawn("detect", path, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, encoding="utf-8")
    assert "Łódź.png" in finished(process).out


def test_wildcards_are_expanded_where_the_shell_does_not(library, monkeypatch):
    monkeypatch.setattr("sys.argv", ["faceverify", "detect", str(library / "a*.png")])
    monkeypatch.setattr("click.core.os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    with contextlib.redirect_stdout(io.StringIO()) as out:
        assert run() == 0
    assert len(out.getvalue().splitlines()) == 5
