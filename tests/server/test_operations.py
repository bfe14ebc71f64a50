"""Health, metrics, the log, the queues, and real server processes."""

import contextlib
import http.client
import json
import logging
import os
import signal
import socket
import sqlite3
import sys
import threading
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from pathlib import Path

import httpx
import pytest
from prometheus_client import REGISTRY
from prometheus_client.parser import text_string_to_metric_families

import faceverify
from faceverify import limits
from helpers import cli, finished, free_port, is_listening, spawn, wait_until

DAMAGES = {
    "overwritten": lambda content: b"x" * len(content),
    "cut short": lambda content: content[: len(content) // 2],
    "zeroed after the header": lambda content: content[:4096].ljust(len(content), b"\0"),
}


def requests_counted(client, **labels):
    samples = (
        sample for family in text_string_to_metric_families(client.get("/metrics").text) for sample in family.samples
    )
    return sum(
        one.value for one in samples if one.name == "faceverify_requests_total" and labels.items() <= one.labels.items()
    )


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_gallery_fails_health_names_no_path_and_spares_work_on_photos(api, uploads, gallery, ada, damage):
    gallery.enroll("Ada", ada[0])
    assert api.get("/health").json() == {"status": "ok"}
    gallery.path.write_bytes(DAMAGES[damage](sound := gallery.path.read_bytes()))
    for reply, status in [(api.get("/health"), 503), (api.get("/people"), 409)]:
        assert (reply.status_code, reply.json()["code"]) == (status, "bad_gallery") and "gallery.db" not in reply.text
    assert api.post("/verify", files=uploads(a=ada[0], b=ada[1])).json()["decision"] == "same"
    assert all(api.post(path, files=uploads(photo=ada[0])).json()["faces"] for path in ("/detect", "/embed"))
    gallery.path.write_bytes(sound)
    assert api.get("/health").status_code == 200


def test_a_gallery_on_another_model_fails_health(start, gallery, ada, other_model):
    api = start(pipeline=faceverify.Pipeline(other_model))
    gallery.enroll("Ada", ada[0])
    reply = api.get("/health")
    assert (reply.status_code, reply.json()["code"]) == (503, "bad_model") and "/" not in reply.text


def test_a_long_write_holds_up_no_read_and_a_full_queue_answers_503(start, uploads, gallery, ada):
    gallery.enroll("Ada", ada[0])
    api = start(pipeline=faceverify.Pipeline(workers=1), queue=1)  # two threads, and one request waiting

    def update(number):
        return api.post("/people/update", json={"person": "Ada", "metadata": number})

    with ThreadPoolExecutor(4) as pool, contextlib.closing(sqlite3.connect(gallery.path)) as db:
        # As an import does: a write-ahead log, and one transaction for all of it.
        db.executescript("PRAGMA journal_mode = WAL; BEGIN IMMEDIATE; UPDATE people SET name = 'uncommitted'")
        (first,), waiting = wait([pool.submit(update, number) for number in range(4)], return_when=FIRST_COMPLETED)
        refused = first.result()
        assert (refused.status_code, refused.json()["code"], refused.headers["Retry-After"]) == (503, "overloaded", "1")
        assert api.post("/verify", data={"person": "Ada"}, files=uploads(a=ada[1])).json()["decision"] == "same"
        assert api.post("/identify", files=uploads(photo=ada[1])).json()["faces"][0]["person"] == "Ada"
        assert api.get("/health").status_code == 200 and not any(future.done() for future in waiting)
        db.rollback()
        assert [future.result().status_code for future in waiting] == [200] * 3


def test_a_slow_request_holds_up_no_other_and_each_wait_is_measured(start, monkeypatch):
    def waits():
        return REGISTRY.get_sample_value("faceverify_queue_seconds_count", {"work": "read"}) or 0

    api, started, release = start(pipeline=faceverify.Pipeline(workers=1)), threading.Event(), threading.Event()
    monkeypatch.setattr(faceverify.Gallery, "crop", lambda self, face: started.set() or (release.wait(60) and b"jpeg"))
    before = waits()
    with ThreadPoolExecutor(9) as pool:
        slow = pool.submit(api.get, "/faces/1/crop")
        assert started.wait(60)
        assert all(pool.map(lambda _: api.get("/people").is_success, range(20))) and not slow.done()
        release.set()
    assert slow.result().content == b"jpeg" and waits() == before + 21


def test_a_request_that_offers_to_upgrade_to_http2_keeps_its_body(uploads, ada):
    """Java's HttpClient sends these headers unless it is told not to."""
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAEAAEAAAAIAAAAB"}
    with server_process() as (_, client):
        for _ in range(2):
            assert client.post("/verify", files=uploads(a=ada[0], b=ada[1]), headers=offer).json()["decision"] == "same"


def test_each_request_is_counted_and_logged_with_nothing_that_a_client_wrote(api, ada, caplog, monkeypatch):
    def failing(self, name, id):
        raise KeyError(name)

    monkeypatch.setattr(faceverify.Gallery, "person", failing)
    before = requests_counted(api, route="/people/faces", status="404", code="unknown_person")
    with caplog.at_level(logging.INFO, "faceverify.requests"):
        replies = [
            api.post("/enroll", data={"id": "Lovelace"}, files={"photos": ("Lovelace.jpg", b"Lovelace")}),
            api.get("/people/faces?person=Lovelace"),
            api.request("Lovelace", "/Lovelace"),
            api.get("/people", headers={"Origin": "https://Lovelace.example"}),
            api.get("/people/show?person=Lovelace"),
        ]
    lines = [json.loads(record.message) for record in caplog.records if record.name == "faceverify.requests"]
    assert [(line["request"], line["status"]) for line in lines] == [
        (reply.headers["X-Request-ID"], reply.status_code) for reply in replies
    ]
    assert [line["status"] for line in lines] == [200, 404, 404, 403, 500] and lines[-1]["fault"][0] == "KeyError"
    assert "lovelace" not in f"{lines} {api.get('/metrics').text} {replies[-1].text}".lower()
    assert requests_counted(api, route="/people/faces", status="404", code="unknown_person") == before + 1


@contextlib.contextmanager
def server_process(*options):
    port = free_port()
    process = spawn("serve", "--port", port, *options)
    try:
        wait_until(lambda: process.poll() is not None or is_listening(port))
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as client:
            assert client.get("/health").status_code == 200
            yield process, client
    finally:
        process.kill()
        finished(process)


@pytest.mark.skipif(os.name != "posix", reason="needs SIGTERM")
@pytest.mark.parametrize("processes", [1, 2])
def test_a_server_counts_over_its_processes_and_finishes_its_requests_as_it_stops(processes, uploads, gallery, ada):
    with server_process("--gallery", gallery.path, "--processes", processes) as (process, client):
        address = client.base_url.host, client.base_url.port
        client.headers["Connection"] = "close"
        with ThreadPoolExecutor(8) as pool:
            assert all(pool.map(lambda _: client.get("/people").is_success, range(24)))
        wait_until(lambda: requests_counted(client, route="/people") == 24)

        with contextlib.closing(http.client.HTTPConnection(*address)) as oversized:
            oversized.request("POST", "/detect", headers={"Content-Length": str(limits.UPLOAD_BYTES + 1)})
            assert oversized.getresponse().status == 413

        request = client.build_request("POST", "/enroll", data={"person": "Lovelace"}, files=uploads(photos=ada[0]))
        head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
        with socket.create_connection(address, 60) as connection, connection.makefile("rb") as reply:
            connection.sendall(f"POST /enroll HTTP/1.1\r\nExpect: 100-continue\r\n{head}\r\n".encode())
            assert b" 100 " in reply.readline()
            process.send_signal(signal.SIGTERM)
            wait_until(lambda: not is_listening(address[1]))
            connection.sendall(request.read())
            assert b'"enrolled":true' in reply.read()
        ended = finished(process)
    assert ended.code == 0 and [person.person for person in gallery.people()] == ["Lovelace"]
    assert json.loads(ended.err.splitlines()[-1])["route"] == "/enroll" and "Lovelace" not in ended.err


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux spreads connections")
def test_no_process_takes_a_whole_pool_of_connections_and_no_other_server_joins_the_port():
    def sockets_of(worker):
        return {link.resolve().name for link in Path(f"/proc/{worker}/fd").iterdir() if link.is_socket()}

    with server_process("--processes", 2) as (process, client), contextlib.ExitStack() as pool:
        port, children = client.base_url.port, Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
        worker = int(children.split()[-1])
        wait_until(lambda: Path("/proc/net/tcp").read_text().count(f":{port:04X} 00000000:0000 0A") == 3)
        os.kill(worker, signal.SIGSTOP)  # It is the last to wake.
        try:
            for _ in range(150):
                pool.enter_context(socket.create_connection(("127.0.0.1", port), 60))
        finally:
            os.kill(worker, signal.SIGCONT)
        wait_until(lambda: len(sockets_of(worker)) > 25)
        assert cli("serve", "--port", port, "--processes", 2).is_refusal("cannot listen")


def test_the_workers_of_a_killed_server_stop_too():
    with server_process("--processes", 2) as (process, client):
        process.kill()
        wait_until(lambda: not is_listening(client.base_url.port))
