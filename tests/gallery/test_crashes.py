import json
import os
import shutil
import subprocess
import sys

import pytest
from PIL import Image

import faceverify
from faceverify.system import isolation
from helpers import COMMAND, encoded

# Every Python process loads this, and its decoders then die on a file that holds CRASH.
FAULTY_DECODERS = """
import os, signal, av, simplejpeg

def faulty(decode, content_of):
    def decoder(source, *given, **options):
        if b"CRASH" in content_of(source):
            open(os.environ["CRASHES"], "a").write("x")
            os.kill(os.getpid(), signal.SIGKILL)
        return decode(source, *given, **options)
    return decoder

simplejpeg.decode_jpeg = faulty(simplejpeg.decode_jpeg, bytes)
av.open = faulty(av.open, lambda file: file.read())
"""
UNGUARDED_PROGRAM = """
import dataclasses, json, sys, faceverify
print(json.dumps(dataclasses.asdict(faceverify.Gallery(sys.argv[2]).index(sys.argv[1]))))
"""


@pytest.mark.parametrize(("caller", "more"), [("library", 0), ("library", 220), ("command", 0), ("command", 220)])
def test_index_names_a_file_that_crashes_its_decoder_and_finishes(library, gallery, ada, tmp_path, caller, more):
    (tmp_path / "sitecustomize.py").write_text(FAULTY_DECODERS)
    (tmp_path / "program.py").write_text(UNGUARDED_PROGRAM)
    (library / "a2 bad.jpg").write_bytes(encoded(Image.open(ada[0]), "JPEG") + b"CRASH")
    (library / "bad.mp4").write_bytes(b"\0\0\0\x10ftypisom\0\0\0\0CRASH")
    shutil.copy(library / "a2 bad.jpg", library / "copy.jpg")
    for number in range(more):
        Image.new("L", (16, 16), number).save(library / f"a1 {number}.png")
    command = {
        "library": [sys.executable, tmp_path / "program.py", library, gallery.path],
        "command": [*COMMAND, "index", library, "--json", "--gallery", gallery.path],
    }[caller]
    paths = os.pathsep.join([str(tmp_path), *sys.path])
    environment = os.environ | {"PYTHONPATH": paths, "CRASHES": str(tmp_path / "crashes")}
    first = json.loads(subprocess.check_output(command, env=environment))
    assert (first["added"], first["faces"]) == (15 + more, 15)
    assert [entry["photo"] for entry in first["skipped"] if "crashed" in entry["reason"]] == [
        str(library / name) for name in ("a2 bad.jpg", "bad.mp4", "copy.jpg")
    ]
    (tmp_path / "crashes").unlink()
    second = json.loads(subprocess.check_output(command, env=environment))
    assert (second["skipped"], second["unchanged"]) == (first["skipped"], 15 + more)
    assert not (tmp_path / "crashes").exists()
    if not more:
        assert gallery.index(again=True).added == 2 and len(gallery.index().skipped) == 1


def test_an_isolated_call_gives_its_result_or_its_error_and_outlives_a_crash():
    apart = isolation.Isolation(1)
    assert apart.call(os.getpid) == apart.call(os.getpid) != os.getpid()
    with pytest.raises(ValueError, match="invalid literal"):
        apart.call(int, "one")
    with pytest.raises(isolation.CrashError):
        apart.call(os._exit, 1)
    assert apart.call(os.write, 1, b"a library's remark") == 18


@pytest.mark.parametrize(("name", "is_started"), [("python", True), ("qgis", False)])
def test_a_program_with_no_interpreter_to_start_makes_the_call_itself(monkeypatch, tmp_path, name, is_started):
    (program := tmp_path / name).write_text('#!/bin/sh\ntouch "$0.started"')
    program.chmod(0o700)
    monkeypatch.setattr(isolation, "_idle", [])
    monkeypatch.setattr(sys, "executable", str(program))
    assert isolation.Isolation(1).call(os.getpid) == os.getpid()
    assert program.with_suffix(".started").exists() == is_started


def test_an_interrupted_call_leaves_no_process_behind():
    apart = isolation.Isolation(1)
    worker = apart.call(os.getpid)
    with pytest.raises(KeyboardInterrupt):
        apart.call(exec, "import os, time; time.sleep(0.1); os.kill(os.getppid(), 2); time.sleep(60)")
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)


def test_a_few_small_photos_start_one_process(monkeypatch, library, tmp_path):
    started, start = [], isolation._new_process
    monkeypatch.setattr(isolation, "_idle", [])
    monkeypatch.setattr(isolation, "_new_process", lambda: started.append(True) or start())
    with faceverify.Gallery(tmp_path / "new.db", workers=8) as gallery:
        assert (gallery.index(library).added, len(started)) == (15, 1)
