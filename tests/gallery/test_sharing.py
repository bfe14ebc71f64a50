"""Threads, processes and Dask workers on one gallery."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from faceverify import FaceVerifyError, Gallery
from faceverify.gallery.store import NewFace, sqlite
from helpers import cli, finished, free_port, is_listening, is_sound, query, spawn, wait_until

pytestmark = pytest.mark.both_databases
FACES = "SELECT path, geometry, embedding FROM photos JOIN faces USING (hash) ORDER BY 1, 2"


def test_threads_enrol_and_ask_at_once(gallery, samples, library, ada):
    gallery.index(library)

    def found():
        """A match's threshold and the names beside it depend on who has been enrolled so far. The rest must not."""
        return [replace(match, threshold=None, present=()) for match in gallery.search(ada[0])]

    def work(person):
        gallery.enroll(f"p{person}", samples[person][:3], force=True)
        return gallery.verify(samples[person][0], f"p{person}").decision, found()

    expected = found()
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(16))) == [("same", expected)] * 16
        assert list(pool.map(gallery.search, [ada[0]] * 8)) == [gallery.search(ada[0])] * 8
    assert {match.present for match in gallery.search(ada[0])} == {("p5",)}
    assert [person.photos for person in gallery.people()] == [3] * 16


def test_processes_create_and_fill_one_gallery_at_once(gallery, people_folder, ada, bob, tmp_path):
    commands = [
        ("index", people_folder),
        ("index", people_folder),
        ("enroll", "Ada", *ada[:3]),
        ("enroll", "Bob", *bob[:3]),
    ]
    processes = [spawn(*command, "--gallery", gallery.path) for command in commands]
    assert [finished(process).code for process in processes] == [0] * 4
    with Gallery(tmp_path / "alone.db", workers=1) as alone:
        alone.index(people_folder)
        assert gallery.info().faces == alone.info().faces + 6 and is_sound(gallery.path)
        assert set(query(gallery.path, FACES)) == set(query(alone.path, FACES))


def test_a_cluster_that_loses_a_worker_gives_the_local_gallery(samples, tmp_path):
    from distributed import Client

    (folder := tmp_path / "photos").mkdir()
    for number in range(2000):
        samples[number % 20][number % 5].rotate(number / 400).save(folder / f"{number}.jpg")
    port, dask, quiet = free_port(), [sys.executable, "-m", "dask"], {"stderr": subprocess.DEVNULL, "cwd": tmp_path}
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    address = f"tcp://127.0.0.1:{port}"
    processes = [subprocess.Popen([*dask, "scheduler", "--port", str(port), *local], **quiet)]
    try:
        wait_until(lambda: is_listening(port))
        for name in ("lost", "survivor"):
            worker = [*dask, "worker", address, "--nthreads", "1", "--no-nanny", "--name", name, *local]
            processes.append(subprocess.Popen(worker, **quiet))
        with Client(address) as client:
            client.wait_for_workers(2, timeout=90)
            indexing = spawn("index", folder, "--cluster", address, "--gallery", tmp_path / "spread.db", "--json")
            wait_until(lambda: all(client.run(lambda dask_worker: dask_worker.state.executed_count).values()))
        processes[1].kill()
        assert indexing.poll() is None
        assert json.loads(finished(indexing).out)["added"] == 2000
    finally:
        for process in processes:
            process.kill()
            process.wait()
    assert cli("index", folder, "--gallery", tmp_path / "local.db").code == 0
    assert query(tmp_path / "spread.db", FACES) == query(tmp_path / "local.db", FACES) != []


def test_a_cluster_elsewhere_needs_tls(gallery, library, monkeypatch):
    monkeypatch.setattr("distributed.Client", None)  # Nothing may be contacted, even if the guard were broken.
    with pytest.raises(FaceVerifyError, match="tls://"):
        gallery.index(library, cluster="tcp://scheduler.invalid:8786")


@pytest.mark.sqlite_only
def test_a_deleted_or_replaced_gallery_names_nobody_from_the_old_file(gallery, ada, bob, tmp_path):
    gallery.enroll("Ada", ada[:3])
    with Gallery(gallery.path, missing_ok=True) as server, Gallery(tmp_path / "other.db") as other:
        assert server.identify(ada[3]).faces[0].person == "Ada"
        gallery.path.unlink()
        assert server.identify(ada[3]).faces[0].person is None and not gallery.path.exists()
        with pytest.raises(FaceVerifyError, match="no gallery"):
            gallery.verify(ada[3], "Ada")
        server.enroll("Ada", ada[:3])
        assert server.identify(ada[3]).faces[0].person == "Ada"
        other.enroll("Bob", bob[:3])
        gallery.path.write_bytes(other.path.read_bytes())
        assert [server.identify(photo).faces[0].person for photo in (ada[3], bob[3])] == [None, "Bob"]


@pytest.mark.sqlite_only
def test_a_long_write_holds_up_no_reader_and_leaves_one_file(gallery, ada, monkeypatch):
    gallery.enroll("Ada", ada[:3])
    monkeypatch.setattr(sqlite, "PATIENCE_SECONDS", 0)  # A reader that had to wait would fail.
    with gallery._store.writing(long=True) as tx, Gallery(gallery.path) as elsewhere:
        face = tx.faces.of_person(1)[0].face
        tx.faces.add(b"", [NewFace(face, None, bytes(2**20))] * 40, "more than SQLite's cache holds")
        assert gallery.verify(ada[3], "Ada") and elsewhere.identify(ada[3]).faces[0].person == "Ada"
    assert list(gallery.path.parent.iterdir()) == [gallery.path]
    assert query(gallery.path, "PRAGMA journal_mode") == [("delete",)]


@pytest.mark.sqlite_only
def test_a_long_read_holds_up_no_writer(gallery, ada, monkeypatch):
    gallery.enroll("Ada", ada[:3])
    monkeypatch.setattr(sqlite, "PATIENCE_SECONDS", 0)
    with gallery._store.reading(long=True) as tx:
        assert tx.faces.count() == 3 and gallery.enroll("Ada", ada[3])[0].enrolled and tx.faces.count() == 3
    assert list(gallery.path.parent.iterdir()) == [gallery.path] and gallery.info().faces == 4


def test_a_windows_share_is_named_with_an_empty_authority(monkeypatch):
    monkeypatch.setattr(sqlite.os, "sep", "\\")
    assert sqlite._uri("\\\\nas\\share\\my gallery.db") == "file:////nas/share/my%20gallery.db?mode=rw"
    assert sqlite._uri("C:\\gallery.db") == "file:///C%3A/gallery.db?mode=rw"
