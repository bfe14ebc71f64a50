import base64
import io
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import faceverify
from helpers import cli, encoded


def in_base64(path):
    return base64.b64encode(Path(path).read_bytes()).decode()


def test_answers_are_the_clis(api, uploads, gallery, ada, bob, group, library):
    enrolled = api.post("/enroll", data={"person": "Ada/名"}, files=uploads(photos=ada[5:8]))
    assert [(row["photo"], row["enrolled"]) for row in enrolled.json()] == [(photo, True) for photo in ada[5:8]]
    gallery.index(library)

    def rows(*arguments):
        return cli(*arguments, "--json", "--gallery", gallery.path).rows

    assert [api.post("/verify", files=uploads(a=ada[0], b=bob[0])).json()] == rows("verify", ada[0], bob[0])
    by_name = api.post("/verify", files=uploads(a=ada[0]), data={"person": "ada/名", "far": 0.01}).json()
    assert [by_name] == rows("verify", ada[0], "--person", "Ada/名", "--far", 0.01) and by_name["decision"] == "same"
    assert api.post("/detect", files=uploads(photo=group)).json()["faces"] == rows("detect", group)[0]["faces"]
    assert [api.post("/identify", files=uploads(photo=group)).json()] == rows("identify", group)
    assert api.post("/search", files=uploads(photo=bob[0])).json() == rows("search", bob[0]) != []
    assert api.post("/search", data={"person": "Ada/名"}).json() == rows("search", "--person", "Ada/名") != []
    assert api.get("/people").json() == rows("people", "list")
    assert len(api.post("/embed", files=uploads(photo=group)).json()["faces"]) == 3
    (face,) = api.post("/embed", files=uploads(photo=ada[0])).json()["faces"]
    assert np.allclose(face["embedding"], faceverify.embed(ada[0]))

    assert api.post("/people/rename", data={"person": "Ada/名", "new_name": "Ada"}).status_code == 204
    assert api.post("/people/forget", data={"person": "Ada", "dry_run": True}).json()["person"] == "Ada"
    assert api.post("/people/forget", data={"person": "Ada"}).status_code == 204
    assert api.post("/people/merge", data={"person": "Ada", "into": "Eve"}).status_code == 404


def test_json_with_base64_gives_the_answers_of_a_form(api, uploads, ada):
    form = api.post("/verify", files=uploads(a=ada[0], b=ada[1]), data={"far": 0.01}).json()
    wrapped = base64.encodebytes(Path(ada[1]).read_bytes()).decode()
    body = {"a": f"data:image/png;base64,{in_base64(ada[0])}", "b": wrapped, "far": 0.01, "face": None}
    assert api.post("/verify", json=body).json() == form | {"a": "a", "b": "b"}
    (result,) = api.post("/enroll", json={"id": "7", "metadata": "[1]", "photos": [in_base64(ada[0])]}).json()
    assert result["enrolled"] and result["metadata"] == "[1]"


def test_ids_are_exact_and_a_shared_name_lists_them(api, uploads, ada, bob):
    for exact_id, photo in {"zQ7": ada[0], "Zq7": bob[0]}.items():
        fields = {"person": "John Smith", "id": exact_id, "metadata": json.dumps({"plan": exact_id})}
        assert api.post("/enroll", data=fields, files=uploads(photos=photo)).json()[0]["enrolled"]
    verdict = api.post("/verify", data={"id": "zQ7"}, files=uploads(a=ada[1])).json()
    assert (verdict["decision"], verdict["id"], verdict["metadata"]) == ("same", "zQ7", {"plan": "zQ7"})
    refused = api.post("/people/forget", json={"person": "John Smith"})
    assert (refused.status_code, refused.json()["code"]) == (409, "ambiguous_name")
    assert "zQ7" in refused.json()["error"] and "Zq7" in refused.json()["error"]
    assert api.post("/people/merge", json={"id": "zQ7", "into_id": "Zq7"}).json()["code"] == "unlike_person"
    assert api.post("/people/forget", json={"id": "zQ7"}).status_code == 204
    updated = api.post("/people/update", json={"id": "Zq7", "new_id": "a/b?", "metadata": [1]}).json()
    assert api.get("/people").json() == [updated] == [api.get("/people/show", params={"id": "a/b?"}).json()]
    assert api.post("/people/update", data={"id": "a/b?", "new_id": ""}).json() == updated | {"id": None}


def test_a_persons_faces_are_listed_fetched_removed_and_replaced(api, uploads, ada, bob):
    def theirs():
        return [face["face"] for face in api.get("/people/faces", params={"id": "1"}).json()]

    faces = [row["face"] for row in api.post("/enroll", data={"id": "1"}, files=uploads(photos=ada[:3])).json()]
    (bobs,) = api.post("/enroll", data={"id": "2"}, files=uploads(photos=bob[0])).json()
    assert theirs() == faces
    crop = api.get(f"/faces/{faces[0]}/crop")
    assert crop.headers["content-type"] == "image/jpeg" and Image.open(io.BytesIO(crop.content)).size == (112, 112)
    assert api.post("/people/remove", json={"id": "1", "faces": [faces[0], bobs["face"]]}).status_code == 404
    assert api.post("/people/remove", data={"id": "1", "faces": faces[:2]}).status_code == 204
    assert theirs() == faces[2:] and api.get(f"/faces/{faces[0]}/crop").json()["code"] == "unknown_face"
    api.post("/enroll", data={"id": "1", "replace": True}, files={"photos": b"not a photo"})
    assert theirs() == faces[2:]
    (new,) = api.post("/enroll", data={"id": "1", "replace": True}, files=uploads(photos=ada[3])).json()
    assert theirs() == [new["face"]]


@pytest.mark.parametrize("limit", [1, 2, 4, 9])
def test_pages_add_up_to_the_whole_list(api, gallery, ada, library, limit):
    gallery.enroll("Ada", ada[:4])
    for name in "BCD":
        gallery.enroll(name, ada[0], force=True)
    gallery.index(library)
    for ask in (
        lambda **page: api.get("/people", params=page),
        lambda **page: api.get("/people/faces", params={"person": "Ada"} | page),
        lambda **page: api.post("/search", json={"person": "Ada"} | page),
    ):
        pages = [ask(limit=limit)]
        while offset := pages[-1].headers.get("X-Next-Offset"):
            pages.append(ask(limit=limit, offset=int(offset)))
        assert [row for page in pages for row in page.json()] == ask().json()
        assert len(pages) == -(-len(ask().json()) // limit) and len(ask().json()) >= 4


def test_duplicate_accounts_are_refused_with_a_candidate_and_then_ranked(api, uploads, ada, bob):
    def enrol(photo, **fields):
        return api.post("/enroll", data=fields, files=uploads(photos=photo)).json()[0]

    enrol(ada[0], id="1"), enrol(bob[0], id="bob")
    refused = enrol(ada[1], id="2", allow_unlike=True)
    candidate = refused["candidate"]
    assert (refused["code"], candidate["id"]) == ("duplicate", "1") and candidate["similarity"] > candidate["threshold"]
    assert enrol(ada[1], id="2", allow_duplicate=True)["enrolled"]
    assert enrol(bob[1], id="2", allow_duplicate=True)["code"] == "unlike_person"
    (face,) = api.post("/identify", data={"top": 3}, files=uploads(photo=ada[1])).json()["faces"]
    assert [(one["id"], one["passes"]) for one in face["candidates"]] == [("2", True), ("1", True), ("bob", False)]


def test_a_box_chooses_a_face_in_one_photo(api, uploads, ada, group):
    boxes = sorted(face["box"] for face in api.post("/detect", files=uploads(photo=group)).json()["faces"])
    for box, is_ada in zip(boxes, (True, False, False), strict=True):
        for verdict in (
            api.post("/verify", files=uploads(a=group, b=ada[0]), data={"face": ",".join(map(str, box))}).json(),
            api.post("/verify", files=uploads(a=ada[0], b=group), data={"face_b": json.dumps(box)}).json(),
            api.post("/verify", json={"a": in_base64(group), "b": in_base64(ada[0]), "face": box}).json(),
        ):
            assert (verdict["decision"] == "same") == is_ada and box in (verdict["box_a"], verdict["box_b"])
    nowhere = api.post("/verify", files=uploads(a=group, b=ada[0]), data={"face": "0,0,2,2"}).json()
    assert (nowhere["decision"], nowhere["code"]) == ("undecided", "no_such_face")


def test_a_new_or_deleted_gallery_names_nobody(api, uploads, gallery, ada):
    def named():
        return [face["person"] for face in api.post("/identify", files=uploads(photo=ada[1])).json()["faces"]]

    assert named() == [None] and api.post("/search", files=uploads(photo=ada[1])).json() == []
    assert not gallery.path.exists()
    api.post("/enroll", data={"person": "Ada"}, files=uploads(photos=ada[0]))
    assert named() == ["Ada"]
    gallery.path.unlink()
    assert named() == [None] and api.get("/people").json() == []
    assert api.post("/verify", data={"person": "Ada"}, files=uploads(a=ada[1])).status_code == 404


@pytest.mark.skipif(os.name != "posix" or os.uname().sysname != "Linux", reason="needs a name that is not UTF-8")
def test_a_path_that_is_not_utf8_is_escaped(api, uploads, gallery, ada, tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "old" / os.fsdecode(b"caf\xe9.png")).write_bytes(Path(ada[0]).read_bytes())
    gallery.index(tmp_path / "old")
    assert api.post("/search", files=uploads(photo=ada[1])).json()[0]["photo"].endswith("caf\\xe9.png")


def test_sixteen_clients_get_the_answers_of_one_and_lose_nothing(api, samples):
    def ask(person):
        files = {"a": encoded(samples[person][0]), "b": encoded(samples[person // 2][1])}
        return api.post("/verify", files=files).json()

    def enrol_and_ask(person):
        files = [("photos", encoded(picture)) for picture in samples[person][:2]]
        api.post("/enroll", data={"person": f"client {person}", "force": True}, files=files).raise_for_status()
        return ask(person)

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(enrol_and_ask, range(16))) == [ask(person) for person in range(16)]
    assert [row["photos"] for row in api.get("/people").json()] == [2] * 16


def test_every_form_verifies_and_every_bad_file_is_explained(api, uploads, saved_forms, unreadable, ada, no_face):
    assert {api.post("/verify", files=uploads(a=path, b=ada[1])).json()["decision"] for path in saved_forms} == {"same"}
    for path, cause in unreadable.items():
        failure = api.post("/detect", files=uploads(photo=path)).json()
        assert cause in failure["error"] and (failure["code"], failure["field"]) == ("unreadable", "photo")
    assert api.post("/verify", files=uploads(a=no_face, b=no_face)).json()["decision"] == "undecided"


def test_forgetting_is_refused_once_what_the_dry_run_saw_has_changed(api, ada):
    api.post("/enroll", json={"person": "Ada", "photos": [in_base64(ada[0])]})
    seen = api.post("/people/forget", json={"person": "Ada", "dry_run": True}).json()["token"]
    api.post("/enroll", json={"person": "Ada", "photos": [in_base64(ada[1])]})
    refused = api.post("/people/forget", json={"person": "Ada", "shown": seen})
    assert (refused.status_code, refused.json()["code"], api.get("/people").json()[0]["photos"]) == (409, "stale", 2)
    seen = api.post("/people/forget", json={"person": "Ada", "dry_run": True}).json()["token"]
    assert api.post("/people/forget", json={"person": "Ada", "shown": seen}).status_code == 204


def test_identify_takes_a_rate_and_lists_look_alikes(api, uploads, gallery, ada):
    gallery.enroll("Ada", ada[:2])
    gallery.enroll("Again", ada[:2], force=True)
    loose, strict, wrong = (
        api.post("/identify", files=uploads(photo=ada[3]), data={"far": far}) for far in (0.1, 1e-4, 7)
    )
    (face,) = loose.json()["faces"]
    assert (face["person"], face["code"], len(face["candidates"])) == (None, "look_alike", 2)
    assert loose.json()["threshold"] < strict.json()["threshold"] and wrong.status_code == 400
