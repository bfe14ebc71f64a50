"""Kills, full disks, locks and closed pipes. benchmarks/kills.py does the same at many more moments."""

import contextlib
import os
import resource
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from faceverify import Gallery, GalleryError
from faceverify.gallery.store import sqlite
from helpers import as_ordinary_user, cli, finished, is_sound, query, spawn, wait_until


@pytest.fixture(scope="module")
def many(samples, tmp_path_factory):
    folder = tmp_path_factory.mktemp("many")
    for number in range(4000):
        samples[number % 20][number % 5].rotate(number / 800).save(folder / f"{number}.jpg", comment=str(number))
    return folder


def indexed(path):
    with contextlib.suppress(sqlite3.OperationalError):
        return path.exists() and query(path, "SELECT count(*) FROM photos")[0][0]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_an_index_that_is_stopped_keeps_its_work_and_resumes(stop, many, gallery):
    process = spawn("index", many, "--gallery", gallery.path, "--workers", 2, preexec_fn=as_a_job_on_one_core)
    wait_until(lambda: indexed(gallery.path))
    assert len(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()) == 2
    (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)  # Ctrl-C reaches the workers too.
    outcome = finished(process)  # This waits for the workers, which hold its pipes.
    assert outcome.is_refusal("stopped") if stop == signal.SIGINT else outcome.code == -stop
    assert is_sound(gallery.path)
    result = gallery.index(many)
    assert result.unchanged > 0 and result.added > 0 and result.added + result.unchanged == gallery.info().faces == 4000


def as_a_job_on_one_core():
    os.setpgrp()
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


def test_worker_processes_give_what_one_thread_gives(many, no_face, unreadable):
    photos = [*sorted(many.iterdir())[:250], no_face, *unreadable]
    (many.parent / "pairs.csv").write_text("a,b\n" + "".join(f"{photo},{photos[0]}\n" for photo in photos))
    alone, forked = (finished(spawn("verify", "--pairs", many.parent / "pairs.csv", "--workers", n)) for n in (1, 3))
    assert alone == forked and all(word in forked.out for word in (",same,", ",different,", "no face", "cut short"))


def test_a_full_disk_loses_nothing_that_was_there(many, gallery, ada):
    gallery.enroll("Ada", ada[:3])

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    assert finished(spawn("index", many, "--gallery", gallery.path, preexec_fn=fill_the_disk)).is_refusal("full")
    assert is_sound(gallery.path) and gallery.verify(ada[3], "Ada")


def test_a_locked_gallery_is_reported_and_works_again_afterwards(gallery, ada, monkeypatch):
    gallery.enroll("Ada", ada[0])
    monkeypatch.setattr(sqlite, "PATIENCE_SECONDS", 0.05)
    with Gallery(gallery.path) as waiting, contextlib.closing(sqlite3.connect(gallery.path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert cli("verify", ada[1], "--person", "Ada", "--gallery", gallery.path).is_refusal("locked")
        with pytest.raises(GalleryError, match="locked"):
            waiting.enroll("Ada", ada[1])
        other.rollback()
        assert waiting.enroll("Ada", ada[1])[0].enrolled


def test_a_read_only_gallery_answers_but_refuses_changes(gallery, ada):
    gallery.enroll("Ada", ada[:3])
    gallery.path.chmod(0o400)
    gallery.path.parent.chmod(0o500)

    def attempt(*arguments):
        return as_ordinary_user(*arguments, "--gallery", gallery.path)

    assert attempt("verify", ada[3], "--person", "Ada").code == 0
    assert attempt("enroll", "Ada", ada[3]).is_refusal("writable")


def test_a_verdict_that_cannot_be_delivered_is_a_failure(ada, bob):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as closed_pipe, open("/dev/full", "w") as full:  # noqa: PTH123
        for output, other in ((closed_pipe, ada[1]), (closed_pipe, bob[0]), (full, ada[1])):
            outcome = finished(spawn("verify", ada[0], other, stdout=output))
            assert outcome.code == 2 and "Traceback" not in outcome.err
        assert finished(spawn("verify", ada[0], "gone.jpg", stderr=full)).code == 2


def test_a_200_megapixel_photo_is_read_in_bounded_memory(samples, ada, tmp_path):
    photo = Image.new("L", (16320, 12240), "gray")
    photo.paste(samples[5][0].resize((2760, 3360)), (6000, 4000))
    photo.save(tmp_path / "phone.jpg")
    code = "import sys, faceverify; print(faceverify.verify(*sys.argv[1:]).decision, open('/proc/self/status').read())"
    status = subprocess.run(
        [sys.executable, "-c", code, tmp_path / "phone.jpg", ada[0]], capture_output=True, text=True
    ).stdout
    assert status.startswith("same") and int(status.split("VmHWM:")[1].split()[0]) < 300_000
