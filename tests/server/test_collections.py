import gc
import hashlib
import shutil
import sqlite3
import weakref
from pathlib import Path

import httpx
import pytest

import faceverify
from faceverify.gallery.store.sqlite import SQLite
from faceverify.server.collections import Collections


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "collections"


@pytest.fixture
def api(start, secret, folder):
    return start(secret=secret, collections=folder)


def key_from(api, path, name):
    return {"Authorization": f"Bearer {api.post(path, json={'collection': name}).json()['key']}"}


def test_nothing_of_one_collection_appears_in_another(api, uploads, folder, ada):
    red, blue = (key_from(api, "/collections", name) for name in ("red", "blue"))
    (result,) = api.post("/enroll", data={"person": "Ada", "id": "1"}, files=uploads(photos=ada[0]), headers=red).json()
    for other in (blue, {}):
        assert api.get("/people", headers=other).json() == []
        assert api.get(f"/faces/{result['face']}/crop", headers=other).status_code == 404
        assert api.post("/people/forget", json={"id": "1"}, headers=other).status_code == 404
        (face,) = api.post("/identify", data={"top": 5}, files=uploads(photo=ada[1]), headers=other).json()["faces"]
        assert (face["person"], face["candidates"]) == (None, [])
    assert api.post("/enroll", data={"id": "2"}, files=uploads(photos=ada[1]), headers=blue).json()[0]["enrolled"]
    assert [person["id"] for person in api.get("/people", headers=red).json()] == ["1"]
    assert sorted(file.name for file in folder.iterdir()) == ["blue.db", "blue.key", "red.db", "red.key"]

    (folder / "red.db").write_bytes(b"damaged" * 999)
    assert [api.get("/health", headers=key).status_code for key in (red, blue, {})] == [503, 200, 200]
    assert api.post("/verify", files=uploads(a=ada[0], b=ada[1]), headers=red).json()["decision"] == "same"


def test_a_key_opens_its_own_collection_and_manages_none(api, folder):
    red, _ = (key_from(api, "/collections", name) for name in ("red", "blue"))
    random_part = red["Authorization"].partition(".")[2]
    assert random_part not in (folder / "red.key").read_text()
    for token in (f"blue.{random_part}", f"green.{random_part}", f"../collections/red.{random_part}", "red.", "red"):
        assert api.get("/people", headers={"Authorization": f"Bearer {token}"}).status_code == 401
    assert [api.get(path, headers=red).status_code for path in ("/collections", "/metrics")] == [403] * 2
    for path in ("/collections", "/collections/key", "/collections/delete"):
        assert api.post(path, json={"collection": "blue"}, headers=red).status_code == 403
        for name in ("../red", "Red", "red\n", "red.db"):
            assert api.post(path, json={"collection": name}).json()["field"] == "collection"


def test_a_replaced_key_and_a_deleted_collection_end_in_every_process(api, start, secret, uploads, folder, ada):
    second, old = start(secret=secret, collections=folder), key_from(api, "/collections", "red")
    second.post("/enroll", data={"id": "1"}, files=uploads(photos=ada[0]), headers=old)
    assert api.post("/collections", json={"collection": "red"}).status_code == 409
    new = key_from(api, "/collections/key", "red")
    assert second.get("/people", headers=old).status_code == 401 and len(second.get("/people", headers=new).json()) == 1
    assert api.post("/collections/delete", json={"collection": "red"}).status_code == 204
    assert second.get("/people", headers=new).status_code == 401 and not any(folder.iterdir())
    assert api.post("/collections/delete", json={"collection": "red"}).json()["code"] == "unknown_collection"
    reborn = key_from(api, "/collections", "red")
    assert second.post("/identify", files=uploads(photo=ada[1]), headers=reborn).json()["faces"][0]["id"] is None


def test_a_deleted_collection_leaves_no_log_on_disk_and_no_templates_in_memory(folder, ada):
    folder.mkdir()
    (collections := Collections(folder, faceverify.Pipeline())).create("red")
    with collections.gallery("red") as red:
        red.enroll("Ada", ada[0])
    held = weakref.ref(red)
    del red
    for log in ("journal", "wal", "shm"):  # as a kill leaves them
        (folder / f"red.db-{log}").write_text("Ada")
    collections.delete("red"), gc.collect()
    assert (list(folder.iterdir()), held()) == ([], None)


def test_a_gallery_put_in_the_folder_is_served_only_once_it_is_given_a_key(api, folder, ada):
    with faceverify.Gallery(folder / "staff.db") as staff:
        staff.enroll("Ada", ada[0])
    assert api.get("/collections").json() == [{"collection": "staff"}]
    assert api.post("/collections", json={"collection": "staff"}).status_code == 409
    assert api.get("/people", headers=key_from(api, "/collections/key", "staff")).json()[0]["person"] == "Ada"


def test_an_upload_under_way_does_not_reach_the_next_owner_of_its_collections_name(api, folder, uploads, ada):
    request = httpx.Request("POST", "/", data={"id": "1"}, files=uploads(photos=ada[0]))
    headers, keys = {"Content-Type": request.headers["Content-Type"]} | key_from(api, "/collections", "red"), []

    def slowly():
        collections = Collections(folder, faceverify.Pipeline())
        collections.delete("red")
        keys.append(collections.create("red").key)
        yield request.read()

    assert api.post("/enroll", content=slowly(), headers=headers).status_code == 401
    assert api.get("/people", headers={"Authorization": f"Bearer {keys[0]}"}).json() == []


def test_an_enrolment_under_way_does_not_bring_a_deleted_collection_back(api, folder, uploads, ada, monkeypatch):
    def embed(pipeline, found, real=faceverify.Pipeline.embed):
        Collections(folder, pipeline).delete("red")
        return real(pipeline, found)

    red = key_from(api, "/collections", "red")
    monkeypatch.setattr(faceverify.Pipeline, "embed", embed)
    reply = api.post("/enroll", data={"id": "1"}, files=uploads(photos=ada[0]), headers=red)
    assert (reply.status_code, list(folder.iterdir())) == (401, [])


@pytest.fixture
def open_files(folder):
    """Lists this process's open files in the folder, deleted ones included. The garbage collector closes none."""
    if not (descriptors := Path("/proc/self/fd")).exists():
        pytest.skip("only Linux lists open files that were deleted")
    gc.disable()
    yield lambda: [link for link in descriptors.iterdir() if link.resolve().parent == folder]
    gc.enable()


def test_no_collection_stays_open_between_requests(api, folder, gallery, open_files, ada):
    gallery.enroll("Ada", ada[0])
    for number in range(40):
        shutil.copy(gallery.path, folder / f"{number}.db")
    keys = [key_from(api, "/collections/key", str(number)) for number in range(40)]
    assert all(api.get("/people", headers=key).json()[0]["person"] == "Ada" for key in keys * 2)
    assert api.get("/people/show?person=Eve", headers=keys[0]).status_code == 404
    assert open_files() == []
    with faceverify.Gallery(folder / "0.db"):
        assert len(open_files()) == 1


def test_no_process_keeps_a_deleted_collection_on_disk(api, start, secret, uploads, folder, open_files, ada):
    second, key = start(secret=secret, collections=folder), key_from(api, "/collections", "red")
    api.post("/enroll", data={"id": "1"}, files=uploads(photos=ada[0]), headers=key)
    assert len(second.get("/people", headers=key).json()) == 1
    api.post("/collections/delete", json={"collection": "red"})
    assert open_files() == [] and not any(folder.iterdir())


def test_a_new_collection_is_healthy_and_one_whose_file_is_missing_is_not(api, folder):
    red, blue = (key_from(api, "/collections", name) for name in ("red", "blue"))
    assert api.get("/health", headers=red).status_code == 200
    (folder / "red.db").unlink()
    replies = [api.get("/health", headers=key) for key in (red, blue, {})]
    assert [reply.status_code for reply in replies] == [503, 200, 200]
    assert replies[0].json()["code"] == "no_gallery" and "red.db" not in replies[0].text


def test_a_collection_whose_file_is_missing_is_refused_until_it_is_back(api, start, secret, uploads, folder, ada):
    red = key_from(api, "/collections", "red")
    api.post("/enroll", data={"id": "1"}, files=uploads(photos=ada[0]), headers=red)
    away = (folder / "red.db").rename(folder.parent / "red.db")
    for server in (api, start(secret=secret, collections=folder)):
        replies = [
            server.get("/people", headers=red),
            server.post("/identify", files=uploads(photo=ada[1]), headers=red),
            server.post("/people/forget", json={"id": "1"}, headers=red),
            server.post("/enroll", data={"id": "2"}, files=uploads(photos=ada[1]), headers=red),
        ]
        assert {(reply.status_code, reply.json()["code"]) for reply in replies} == {(409, "no_gallery")}
    assert not (folder / "red.db").exists()
    away.rename(folder / "red.db")
    assert api.get("/people", headers=red).json()[0]["id"] == "1"


def test_the_collections_of_release_0_4_open_even_if_they_were_never_used(start, secret, folder, gallery, ada):
    folder.mkdir()
    gallery.enroll("Ada", ada[0])
    shutil.copy(gallery.path, folder / "used.db")
    for name in ("used", "unused"):
        (folder / f"{name}.key").write_text(hashlib.sha256(f"{name}.abc".encode()).hexdigest())
    used, unused = ({"Authorization": f"Bearer {name}.abc"} for name in ("used", "unused"))
    api = start(secret=secret, collections=folder)
    assert [len(api.get("/people", headers=key).json()) for key in (used, unused)] == [1, 0]
    assert api.get("/health", headers=unused).status_code == 200
    (folder / "used.db").unlink()
    assert start(secret=secret, collections=folder).get("/people", headers=used).status_code == 409


def test_a_lost_folder_of_collections_fails_health(api, folder):
    folder.rmdir()
    assert [api.get(path).status_code for path in ("/health", "/collections")] == [503, 409]


def test_a_collection_that_is_read_from_memory_is_copied_once_and_freed_when_evicted(api, folder, monkeypatch):
    def connect(name, *given, real=sqlite3.connect, **more):
        connection = real(name, *given, **more)
        if name == ":memory:":
            connections.append(connection)
        return connection

    keys, connections = [key_from(api, "/collections", str(number)) for number in range(33)], []
    monkeypatch.setattr(SQLite, "_is_writable", lambda database: False)  # so their empty files cannot be set up
    monkeypatch.setattr(sqlite3, "connect", connect)
    assert {api.get("/people/show?id=1", headers=key).status_code for key in keys for _ in range(2)} == {404}
    assert len(connections) == 33 and connections[1].execute("SELECT 1").fetchall()
    with pytest.raises(sqlite3.ProgrammingError, match="closed"):
        connections[0].execute("SELECT 1")
