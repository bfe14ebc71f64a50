import http.client
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from faceverify import limits
from helpers import cli, encoded, serving

SECRET = "correct horse battery staple"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    path = tmp_path_factory.mktemp("served") / "gallery.db"
    with serving("serve", "--gallery", path) as url, httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
        yield client, path


@pytest.fixture
def api(served):
    return served[0]


def uploads(**paths):
    """Each is named by its whole path, so that answers can be compared with the CLI's."""
    return {field: (str(path), Path(path).read_bytes()) for field, path in paths.items()}


def test_answers_are_the_clis(served, ada, bob, group, library):
    api, path = served
    enrolled = api.post("/enroll", data={"person": "Ada/名"}, files=[("photos", uploads(a=p)["a"]) for p in ada[5:8]])
    assert [(row["photo"], row["enrolled"]) for row in enrolled.json()] == [(photo, True) for photo in ada[5:8]]
    cli("index", library, "--gallery", path)

    def rows(*arguments):
        return cli(*arguments, "--json", "--gallery", path).rows

    assert [api.post("/verify", files=uploads(a=ada[0], b=bob[0])).json()] == rows("verify", ada[0], bob[0])
    by_name = api.post("/verify", files=uploads(a=ada[0]), data={"person": "ada/名", "far": 0.01}).json()
    assert [by_name] == rows("verify", ada[0], "--person", "Ada/名", "--far", 0.01) and by_name["decision"] == "same"
    assert api.post("/detect", files=uploads(photo=group)).json()["faces"] == rows("detect", group)[0]["faces"]
    assert [api.post("/identify", files=uploads(photo=group)).json()] == rows("identify", group)
    assert api.post("/search", files=uploads(photo=bob[0])).json() == rows("search", bob[0]) != []
    assert api.post("/search", data={"person": "Ada/名"}).json() == rows("search", "--person", "Ada/名") != []
    assert api.get("/people").json() == rows("people", "list")
    assert [len(face["embedding"]) for face in api.post("/embed", files=uploads(photo=group)).json()["faces"]] == [
        128
    ] * 3

    assert api.post("/people/rename", data={"person": "Ada/名", "new_name": "Ada"}).status_code == 204
    assert api.post("/people/forget", data={"person": "Ada"}).status_code == 204
    assert api.post("/people/merge", data={"person": "Ada", "into": "Eve"}).status_code == 404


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
    assert [row["photos"] for row in api.get("/people").json() if "client" in row["person"]] == [2] * 16


def test_bad_requests_get_one_line_and_a_path_is_never_opened(api, ada, no_face):
    for reply, status, cause in [
        (api.post("/detect", files={"photo": ("notes.jpg", b"text")}), 400, "notes.jpg: not a picture"),
        (api.post("/detect", files={"photo": (ada[0], b"")}), 400, "empty"),
        (api.post("/detect", data={"photo": ada[0]}), 422, "photo"),
        (api.post("/verify", files=uploads(a=ada[0])), 400, "either"),
        (api.post("/verify", files=uploads(a=ada[0], b=ada[1]), data={"far": 7}), 400, "false-accept rate"),
        (api.post("/enroll", files=uploads(photos=ada[0]), data={"person": "x" * 999}), 400, "limit of 200"),
    ]:
        assert reply.status_code == status and cause in reply.json()["error"]
    assert api.post("/verify", files=uploads(a=no_face, b=no_face)).json()["decision"] == "undecided"


def test_a_body_past_the_limit_is_refused_whether_or_not_it_says_so(api):
    connection = http.client.HTTPConnection(api.base_url.host, api.base_url.port, timeout=10)
    connection.request("POST", "/detect", headers={"Content-Length": str(limits.UPLOAD_BYTES + 1)})
    assert connection.getresponse().status == 413
    head = b'--x\r\nContent-Disposition: form-data; name="photo"; filename="a"\r\n\r\n'
    stream = iter([head, *[bytes(2**20)] * (limits.UPLOAD_BYTES >> 20)])
    assert (
        api.post("/detect", content=stream, headers={"Content-Type": "multipart/form-data; boundary=x"}).status_code
        == 413
    )


def test_another_sites_page_is_turned_away(api):
    for headers in (
        {"Origin": "https://site.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "site.example"},
    ):
        assert api.get("/people", headers=headers).status_code == 403
    assert api.get("/people", headers={"Origin": str(api.base_url).rstrip("/")}).status_code == 200


def test_the_reference_lists_every_endpoint_and_loads_nothing_from_elsewhere(api):
    page = api.get("/docs").text
    assert all(path in page for path in api.get("/openapi.json").json()["paths"])
    assert "<code>similarity</code>" in page and "http" not in page


def test_with_a_secret_only_health_is_open(tmp_path):
    with serving("serve", "--gallery", tmp_path / "g.db", FACEVERIFY_SECRET=SECRET) as url:
        client = httpx.Client(base_url=url, trust_env=False)
        assert client.get("/health").json() == {"status": "ok"}
        tokens = ("none", "Bearer wrong", f"Basic {SECRET}", f"Bearer {SECRET}")
        assert [client.get("/people", headers={"Authorization": token}).status_code for token in tokens] == [
            401,
            401,
            401,
            200,
        ]


def test_every_form_verifies_and_every_bad_file_is_explained(api, saved_forms, unreadable, ada, group):
    assert {api.post("/verify", files=uploads(a=path, b=ada[1])).json()["decision"] for path in saved_forms} == {"same"}
    assert all(
        cause in api.post("/detect", files=uploads(photo=path)).json()["error"] for path, cause in unreadable.items()
    )
    assert "several faces" in api.post("/verify", files=uploads(a=group, b=ada[1])).json()["reason"]
