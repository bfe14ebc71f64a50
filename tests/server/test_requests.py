"""Bad requests, limits, and who is admitted."""

import asyncio
from pathlib import Path

import httpx
import pytest

from faceverify import limits
from faceverify.server import Service, create_app
from helpers import cli, serving

URLENCODED = {"Content-Type": "application/x-www-form-urlencoded"}


def test_a_bad_request_names_its_field(api, uploads, ada):
    both, one, photo = uploads(a=ada[0], b=ada[1]), uploads(photos=ada[0]), Path(ada[0]).read_bytes()
    for reply, status, field, cause in [
        (api.post("/verify", files=both, data={"threshold": 0.99}), 422, "threshold", "no such field"),
        (api.post("/verify", files=both, data={"threshold": True}), 422, "threshold", "no such field"),
        (api.post("/verify?far=0.01", files=both), 422, "far", "in the body"),
        (api.get("/people?limt=1"), 422, "limt", "expected limit"),
        (api.get("/people?limit=0"), 422, "limit", "greater"),
        (api.get("/faces/99999999999999999999/crop"), 422, "face", "less"),
        (api.post("/verify", files=both, data={"far": [0.01, 0.001]}), 422, "far", "twice"),
        (api.post("/verify", files=both, data={"far": "nan"}), 422, "far", "finite"),
        (api.post("/verify", files=both, data={"far": 7}), 400, "far", "false-accept rate"),
        (api.post("/verify", files=both, data={"face": "1,2,3"}), 422, "face", "box"),
        (api.post("/verify", files={"a": ("blob", photo), "b": ("blob", b"text")}), 400, "b", "blob: not a picture"),
        (api.post("/verify", files=uploads(b=ada[0])), 422, "a", "required"),
        (api.post("/verify", files=uploads(a=ada[0])), 400, None, "either"),
        (api.post("/verify", files=both, data={"id": "7"}), 400, None, "either"),
        (api.post("/detect", files={"photo": (ada[0], b"")}), 400, "photo", "empty"),
        (api.post("/detect", data={"photo": ada[0]}), 422, "photo", "no path"),
        (api.post("/detect", json={"photo": ada[0]}), 422, "photo", "Base64"),
        (api.post("/detect", json={"photo": "dGV4dA=="}), 400, "photo", "not a picture"),
        (api.post("/detect", json=[]), 422, None, "object"),
        (api.post("/detect", content="[" * 9999, headers={"Content-Type": "application/json"}), 422, None, "JSON"),
        (api.post("/detect", content="x", headers={"Content-Type": "multipart/form-data"}), 422, None, "form"),
        (api.post("/detect", content=photo, headers={"Content-Type": "image/png"}), 415, None, "Content-Type"),
        (api.post("/detect", content=photo, headers=URLENCODED), 415, None, "multipart"),
        (api.post("/people/forget", content='{"id": "7"}', headers=URLENCODED), 415, None, "application/json"),
        (api.post("/people/forget", data={"id": "7" * 2**20}), 413, None, "1 MiB"),
        (api.post("/people/forget", data={"id": "7", "dry_run": ""}), 422, "dry_run", "boolean"),
        (api.post("/identify", json={"photo": "dGV4dA==", "top": 2.5}), 422, "top", "integer"),
        (api.post("/identify", json={"photo": "dGV4dA==", "top": 2.0}), 400, "photo", "not a picture"),
        (api.post("/enroll", files=one, data={"person": "x" * 999}), 400, "person", "limit of 200"),
        (api.post("/enroll", files=one, data={"id": "7", "metadata": "{"}), 422, "metadata", "JSON"),
        (api.post("/enroll", files=one + uploads(person=ada[0])), 422, "person", "string"),
        (api.post("/enroll", files=one, data={"id": ""}), 422, "person", "unless id"),
        (api.post("/people/merge", json={"id": "7"}), 422, "into", "unless into_id"),
        (api.post("/people/forget", json={"id": 7}), 422, "id", "string"),
        (api.post("/people/remove", json={"faces": [True]}), 422, "faces", "integer"),
        (api.post("/people/forget", json={"id": "7", "dry_run": 0}), 422, "dry_run", "boolean"),
        (api.post("/detect", files={"photo": (None, ada[0])}), 422, "photo", "no path"),
        (api.get("/people?limit=1&limit=2"), 422, "limit", "twice"),
        (api.get("/health?deep=1"), 422, "deep", "expected none"),
        (api.get("/people/show"), 422, "person", "unless id"),
        (api.post("/people/forget"), 422, "person", "unless id"),
        (api.post("/search", json={"person": "Ada", "after": "May"}), 400, "after", "date"),
        (api.get("/nowhere"), 404, None, "/docs"),
        (api.get("/verify"), 405, None, "/docs"),
    ]:
        assert (reply.status_code, reply.json()["field"]) == (status, field), reply.text
        assert cause in reply.json()["error"] and reply.json()["code"]
    assert api.get("/people").json() == []


def test_a_browsers_empty_inputs_count_as_absent(api, uploads, gallery, ada):
    gallery.enroll("Ada", ada[0])
    files = [*uploads(a=ada[1]), ("b", ("", b""))]
    assert api.post("/verify", files=files, data={"person": "Ada", "far": "", "face": ""}).json()["decision"] == "same"
    assert api.post("/verify", files=uploads(a=ada[0], b=ada[1]), data={"person": "", "id": ""}).status_code == 200


def test_a_body_that_stops_arriving_is_given_up(gallery, monkeypatch):
    async def stalled():
        yield b"{"
        await asyncio.Event().wait()

    async def send():
        transport = httpx.ASGITransport(create_app(Service(gallery.path)))
        async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as client:
            return await client.post("/detect", content=stalled())

    monkeypatch.setattr(limits, "UPLOAD_PAUSE_SECONDS", 0.01)
    assert asyncio.run(send()).status_code == 408


def test_a_stranger_is_refused_before_the_body_is_read(start, secret):
    body = iter([b"{}"])
    assert start(secret=secret).post("/detect", content=body, headers={"Authorization": "none"}).status_code == 401
    assert list(body) == [b"{}"]


def test_a_secret_may_end_in_a_line_break_and_hold_any_letters(gallery):
    def status(token):
        return api.get("/people", headers={"Authorization": f"Bearer {token}".encode()}).status_code

    server = serving("serve", "--gallery", gallery.path, FACEVERIFY_SECRET="très secret, et voilà\n")
    with server as url, httpx.Client(base_url=url, timeout=120, trust_env=False) as api:
        assert [status("très secret, et voilà"), status("très secret")] == [200, 401]


@pytest.mark.parametrize("files", [limits.UPLOAD_FILES + 1, 1001])
def test_too_many_files_are_refused_with_the_limit(api, files):
    reply = api.post("/enroll", data={"id": "7"}, files=[("photos", b"x")] * files)
    assert reply.status_code == 413 and f"{limits.UPLOAD_FILES} files" in reply.json()["error"]


def test_a_body_past_the_limits_is_refused_and_then_let_go(api, monkeypatch):
    def send(size, declared):
        body = b'{"photo": "' + b"A" * size + b'"}'
        return api.post("/detect", content=body if declared else iter([body]), headers=as_json).json()["code"]

    as_json = {"Content-Type": "application/json"}
    monkeypatch.setattr(limits, "UPLOAD_BYTES", 4000)
    monkeypatch.setattr(limits, "UPLOAD_BYTES_HELD", 2000)
    assert [send(4000, True), send(4000, False), send(3000, True)] == ["too_large", "too_large", "overloaded"]
    assert [send(1600, True), send(1600, False)] == ["unreadable"] * 2


def test_only_the_named_sites_pages_are_admitted(start):
    api, site = start(origins=["HTTPS://App.example:443/"]), "https://app.example"
    for origin in ("https://site.example", "null", "http://127.0.0.1:1", "http://app.example", f"{site}.site.example"):
        assert api.get("/people", headers={"Origin": origin}).json()["code"] == "forbidden"
    assert api.get("/people", headers={"Origin": site, "Host": "site.example"}).status_code == 403
    assert api.get("/people", headers={"Origin": "http://127.0.0.1"}).status_code == 200
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization,content-type"}
    for reply, status in [
        (api.get("/people", headers={"Origin": site}), 200),
        (api.post("/verify", headers={"Origin": site}), 422),
        (api.options("/verify", headers={"Origin": site} | asking), 200),
    ]:
        assert (reply.status_code, reply.headers["Access-Control-Allow-Origin"]) == (status, site)


def test_with_a_secret_only_health_and_the_reference_are_open(start, secret):
    api = start(secret=secret)
    assert api.get("/people").status_code == 200
    for token in ("none", "Bearer", "Bearer wrong", f"Basic {secret}"):
        assert api.get("/people", headers={"Authorization": token}).json()["code"] == "unauthorized"
    del api.headers["Authorization"]
    paths = api.get("/openapi.json").json()["paths"]
    statuses = {(method, path): api.request(method, path).status_code for path in paths for method in paths[path]}
    assert api.head("/health").status_code == 200
    assert statuses.pop(("get", "/health")) == 200 and set(statuses.values()) == {401}


def test_settings_that_cannot_work_are_refused_before_listening(tmp_path):
    assert cli("serve", "--allow-origin", "*").is_refusal("one site")
    assert cli("serve", "--collections", tmp_path / "all").is_refusal("FACEVERIFY_SECRET")
    (tmp_path / "notes.db").write_text("not a gallery" * 99)
    assert cli("serve", "--gallery", tmp_path / "notes.db").is_refusal("notes.db")
