"""A collection's named keys and their rights, in a folder and in PostgreSQL."""

import hashlib
from pathlib import Path

import pytest

from faceverify.server.routes import router

pytestmark = pytest.mark.both_databases
TO_MATCH = {"/verify", "/identify", "/liveness", "/detect", "/embed", "/health"}


@pytest.fixture
def start_with_collections(start, secret, location, tmp_path):
    return lambda: start(secret=secret, collections=tmp_path / "all" if isinstance(location, Path) else location)


@pytest.fixture
def api(start_with_collections):
    api = start_with_collections()
    api.owner = bearer(api.post("/collections", json={"collection": "red"}).json()["key"])
    return api


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def new_key(api, name, rights=None):
    return bearer(
        api.post("/collections/key", json={"collection": "red", "name": name, "rights": rights}).json()["key"]
    )


def listed(api):
    return {key["name"]: key["rights"] for key in api.get("/collections/keys?collection=red").json()}


@pytest.mark.parametrize(("rights", "allowed"), [("match", TO_MATCH), ("enroll", TO_MATCH | {"/enroll"})])
def test_a_limited_key_is_refused_at_every_other_endpoint(api, rights, allowed):
    key = new_key(api, "kiosk", rights)
    replies = {
        (route.path, method): api.request(method, route.path.format(face=1), headers=key).status_code
        for route in router.routes
        for method in route.methods
    }
    assert {path for (path, _), status in replies.items() if status != 403} == allowed and len(replies) > 20


def test_a_kiosk_enrols_and_matches_but_learns_and_changes_nothing_else(api, uploads, ada, bob):
    door, desk = new_key(api, "door", "match"), new_key(api, "desk", "enroll")

    def post(path, key, photos, **fields):
        return api.post(path, data=fields, files=uploads(**photos), headers=key)

    assert post("/enroll", desk, {"photos": ada[:2]}, id="1", person="Ada", metadata="[7]").json()[0]["enrolled"]
    assert post("/identify", door, {"photo": ada[2]}).json()["faces"][0]["person"] == "Ada"
    hers, his = (post("/verify", door, {"a": photo}, id="1").json() for photo in (ada[2], bob[0]))
    assert [(one["decision"], one["b"], one["metadata"]) for one in (hers, his)] == [
        *(("same", "Ada", [7]), ("different", "1", None))
    ]
    assert post("/verify", api.owner, {"a": bob[0]}, id="1").json()["metadata"] == [7]
    refused = post("/enroll", desk, {"photos": bob[0]}, id="1")
    assert refused.json()[0]["code"] == "unlike_person" and "Ada" not in refused.text
    assert post("/identify", door, {"photo": bob[0]}, top=5).json()["field"] == "top"
    for field in ("force", "allow_unlike", "allow_duplicate", "replace"):
        reply = post("/enroll", desk, {"photos": bob[0]}, id="1", **{field: True})
        assert (reply.status_code, reply.json()["field"]) == (403, field)
    assert api.get("/people", headers=api.owner).json()[0]["photos"] == 2
    assert {record["key"] for record in api.get("/audit", headers=api.owner).json()} == {"door", "desk", "default"}


def test_a_limited_key_gets_no_name_from_a_loose_rate_or_from_an_error(api, uploads, ada, bob):
    door, who = new_key(api, "door", "match"), {"id": "1"}
    (face,) = api.post("/enroll", data=who | {"person": "Ada"}, files=uploads(photos=ada[0]), headers=api.owner).json()
    for path, fields, files in (("/verify", who, uploads(a=bob[0])), ("/identify", {}, uploads(photo=bob[0]))):
        replies = [
            api.post(path, data=fields | {"far": far}, files=files, headers=key)
            for key, far in ((door, 0.02), (door, 0.01), (api.owner, 0.02))
        ]
        assert [reply.status_code for reply in replies] == [403, 200, 200] and replies[0].json()["field"] == "far"
    assert api.post("/verify", data={"far": 0.02}, files=uploads(a=bob[0], b=bob[1]), headers=door).is_success
    api.post("/people/remove", json=who | {"faces": [face["face"]]}, headers=api.owner)
    reply = api.post("/verify", data=who, files=uploads(a=bob[0]), headers=door)
    assert reply.json()["code"] == "no_face" and "Ada" not in reply.text


def test_a_key_is_replaced_with_no_outage_and_ends_in_every_process(api, start_with_collections):
    other, old, new = start_with_collections(), new_key(api, "door", "match"), new_key(api, "door2", "match")

    def statuses(*keys):
        return [other.get("/health", headers=key).status_code for key in keys]

    assert statuses(old, new, api.owner) == [200, 200, 200]
    assert api.post("/collections/key/delete", json={"collection": "red", "name": "door"}).status_code == 204
    assert api.post("/collections/key/delete", json={"collection": "red", "name": "door"}).status_code == 404
    newest = new_key(api, "door2")
    assert statuses(old, new, newest, api.owner) == [401, 401, 200, 200]
    assert listed(other) == {"default": "everything", "door2": "match"}
    assert api.post("/collections/delete", json={"collection": "red"}).status_code == 204
    assert other.get("/collections").json() == [] and api.post("/collections", json={"collection": "red"}).is_success
    assert statuses(newest, api.owner) == [401, 401] and listed(other) == {"default": "everything"}


def test_no_key_gets_more_rights_by_accident_or_by_another_name(api):
    assert api.post("/collections/key", json={"collection": "red", "name": "door"}).json()["field"] == "rights"
    new_key(api, "default", "match")
    assert api.post("/collections/key", json={"collection": "red"}).json()["rights"] == "match"
    assert api.post("/collections", json={"collection": "red"}).status_code == 409
    new_key(api, "admin", "everything")
    random_part = new_key(api, "door", "match")["Authorization"].rpartition(".")[2]
    for start in ("red", "red.admin", "red.default", "blue.door", "r" * 63, 'red"'):
        assert api.get("/health", headers=bearer(f"{start}.{random_part}")).status_code == 401
    for path in ("/collections/key", "/collections/key/delete"):
        assert api.post(path, json={"collection": "blue", "name": "default"}).json()["code"] == "unknown_collection"


@pytest.mark.sqlite_only
def test_a_key_of_release_0_4_keeps_all_its_rights_beside_new_ones(start_with_collections, tmp_path):
    (tmp_path / "all").mkdir()
    (tmp_path / "all/red.key").write_text(hashlib.sha256(b"red.abc").hexdigest())
    new_key(api := start_with_collections(), "door", "match")
    assert listed(api) == {"default": "everything", "door": "match"}
    assert api.get("/people", headers=bearer("red.abc")).json() == []
