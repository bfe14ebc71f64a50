"""Servers that share a gallery in PostgreSQL, and nothing else."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from faceverify import FaceVerifyError, Gallery
from faceverify.gallery.people import enrolment
from faceverify.server import Service
from helpers import finished, free_port, is_listening, roll, spawn, wait_until
from postgres_cluster import PASSWORD


@pytest.fixture
def location(address):
    return address


def test_a_change_through_one_server_is_seen_by_the_next_request_to_another(start, uploads, ada):
    one, other = start(), start()

    def named(server):
        return server.post("/identify", files=uploads(photo=ada[2])).json()["faces"][0]["person"]

    assert named(other) is None
    one.post("/enroll", data={"person": "Ada"}, files=uploads(photos=ada[:2]))
    assert named(other) == named(one) == "Ada"
    other.post("/people/rename", json={"person": "Ada", "new_name": "Eve"})
    assert named(one) == "Eve"
    one.post("/people/forget", json={"person": "Eve"})
    assert named(other) is None


def test_one_face_signed_up_at_two_servers_at_once_makes_one_account(start, gallery, uploads, ada, monkeypatch):
    """Each waits for the other once it has searched for duplicates, so without the lock both would find none."""

    def doubts(*given, real=enrolment._doubts):
        found = real(*given)
        with suppress(threading.BrokenBarrierError):
            both_searched.wait(0.5)
        return found

    def sign_up(server, number):
        return server.post("/enroll", data={"id": number}, files=uploads(photos=ada[number])).json()[0]["code"]

    both_searched, servers = threading.Barrier(2), [start(), start()]
    monkeypatch.setattr(enrolment, "_doubts", doubts)
    with ThreadPoolExecutor(2) as pool:
        assert set(pool.map(sign_up, servers, range(2))) == {None, "duplicate"}
    assert len(roll(gallery)) == 1


def test_a_lost_database_gives_503_until_it_returns(start, secret, postgres, address, uploads, ada):
    api = start(secret=secret, collections=address)
    key = {"Authorization": f"Bearer {api.post('/collections', json={'collection': 'red'}).json()['key']}"}

    def replies():
        for headers in ({}, key):
            yield api.post("/enroll", data={"id": "1"}, files=uploads(photos=ada[0]), headers=headers)
            yield api.post("/verify", data={"id": "1"}, files=uploads(a=ada[1]), headers=headers)
            yield api.get("/health", headers=headers)

    assert all(reply.is_success for reply in replies())
    postgres.crash()
    try:
        for reply in replies():
            assert (reply.status_code, reply.json()["code"], reply.headers["Retry-After"]) == (503, "unavailable", "1")
            assert PASSWORD not in reply.text and str(postgres.port) not in reply.text
        assert api.post("/verify", files=uploads(a=ada[0], b=ada[1])).json()["decision"] == "same"
    finally:
        postgres.start()
    assert all(reply.is_success for reply in replies())
    postgres.crash(), postgres.start()  # Now no request meets the loss, and every idle connection is dead.
    assert api.post("/verify", data={"id": "1"}, files=uploads(a=ada[1]), headers=key).json()["decision"] == "same"


def test_a_server_outlives_losing_its_workers_with_the_database_and_logs_no_password(postgres, address, monkeypatch):
    monkeypatch.delenv("PGPASSWORD")
    server = spawn("serve", "--gallery", postgres.url(address.schema), "--processes", 2, "--port", port := free_port())

    def status():
        with suppress(httpx.TransportError):  # A connection is reset if it was queued for a worker that was killed.
            return httpx.get(f"http://127.0.0.1:{port}/health", timeout=90, trust_env=False).status_code

    def workers():
        children = Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().split()
        return [int(pid) for pid in children if "spawn_main" in Path(f"/proc/{pid}/cmdline").read_text()]

    try:
        wait_until(lambda: is_listening(port) and len(workers()) == 2)
        postgres.crash()
        try:
            for worker in workers():
                os.kill(worker, signal.SIGKILL)
            said = ""
            while "cannot reach the database" not in said:
                said += (line := server.stderr.readline())
                assert line
        finally:
            postgres.start()
        wait_until(lambda: server.poll() is not None or status() == 200)
        assert server.poll() is None
    finally:
        server.terminate()
    assert PASSWORD not in said + finished(server).err and "non-commercial" in said.splitlines()[0]


def test_a_collection_is_a_schema_that_commands_can_fill(start, secret, postgres, address, ada):
    api = start(secret=secret, collections=address)
    Gallery(postgres.url(f"{address.schema}__staff")).enroll("Ada", ada[0])
    assert api.get("/collections").json() == [{"collection": "staff"}]
    assert api.post("/collections", json={"collection": "staff"}).status_code == 409
    key = {"Authorization": f"Bearer {api.post('/collections/key', json={'collection': 'staff'}).json()['key']}"}
    assert api.get("/people", headers=key).json()[0]["person"] == "Ada" and api.get("/people").json() == []


def test_two_long_names_are_never_one_collection(start, secret, address):
    api, longest = start(secret=secret, collections=address), "n" * (61 - len(address.schema))
    assert api.post("/collections", json={"collection": longest}).is_success
    assert "shorten" in api.post("/collections", json={"collection": longest + "2"}).json()["error"]
    for path in ("/collections/key", "/collections/delete"):
        assert api.post(path, json={"collection": longest + "2"}).status_code == 404


def test_a_gallery_and_collections_are_shared_together_or_not_at_all(address, secret, tmp_path):
    for gallery, collections in ((address, tmp_path / "all"), (tmp_path / "own.db", address)):
        with pytest.raises(FaceVerifyError, match="both --gallery and --collections"):
            Service(gallery, secret=secret, collections=collections)
