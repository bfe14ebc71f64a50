"""Bodies as different HTTP clients write them."""

import json
import tempfile
from pathlib import Path

import pytest

FORM = {"Content-Type": 'multipart/form-data; boundary="edge"'}
AS_JSON = {"Content-Type": "application/json"}


def form(*parts):
    """Each part is what follows `form-data; ` in its headers, and its content."""
    lines = (
        b"--edge\r\nContent-Disposition: form-data; %b\r\n\r\n%b\r\n" % (head.encode(), body) for head, body in parts
    )
    return b"".join(lines) + b"--edge--"


@pytest.fixture
def photo(ada):
    return Path(ada[0]).read_bytes()


@pytest.mark.parametrize(
    ("head", "name"),
    [
        ("name=photo", "photo"),
        ('name="photo"; filename=""', "photo"),
        ("name=photo\r\nContent-Type: application/octet-stream", "photo"),
        ("name=photo\r\nContent-Type: image/png; charset=ISO-8859-1", "photo"),
        ("name=photo; filename*=UTF-8''%D0%98%D0%B2%D0%B0%D0%BD.png", "Иван.png"),
        ("name=photo; filename=\"=?utf-8?B?w6kucG5n?=\"; filename*=utf-8''%C3%A9.png", "é.png"),
        ('filename="a;é.png"; name="photo"', "a;é.png"),
    ],
)
def test_a_file_needs_no_plain_file_name(api, photo, head, name):
    reply = api.post("/detect", content=form((head, photo)), headers=FORM).json()
    assert (reply["photo"], len(reply["faces"])) == (name, 1)


def test_text_is_read_in_its_charset_or_refused(api, photo):
    def enrol(charset, name):
        label = f"\r\nContent-Type: text/plain; charset={charset}" if charset else ""
        return api.post("/enroll", content=form((f"name=person{label}", name), ("name=photos", photo)), headers=FORM)

    cyrillic = "Иван".encode("cp1251")
    for charset in (None, "utf-8", "us-ascii", "klingon", "unicode-escape", "hex"):
        refused = enrol(charset, cyrillic)
        assert (refused.status_code, refused.json()["field"]) == (422, "person") and "charset" in refused.text
    assert api.get("/people").json() == []
    for charset in ("windows-1251", "KOI8-R", "utf-16", None):
        assert enrol(charset, "Иван".encode(charset or "utf-8")).json()[0]["person"] == "Иван"
    assert [person["person"] for person in api.get("/people").json()] == ["Иван"]


def test_a_query_or_a_whole_body_is_read_in_its_charset_or_refused(api, gallery, ada):
    def status(content, kind):
        return api.post("/people/update", content=content, headers={"Content-Type": f"application/{kind}"}).status_code

    gallery.enroll(None, ada[0], id="Ив +")
    assert [api.get(f"/people/show?id={text}+%2B").status_code for text in ("%D0%98%D0%B2", "%C8%E2")] == [200, 422]
    for kind, content in {"x-www-form-urlencoded": "id=%C8%E2+%2B", "json": '{"id": "Ив +"}'.encode("cp1251")}.items():
        assert [status(content, f"{kind}; charset=windows-1251"), status(content, kind)] == [200, 422]
    assert status('{"id": "Ив +"}'.encode("utf-8-sig"), "json") == 200


def test_json_that_repeats_a_key_is_refused_and_erases_nobody(api, gallery, ada):
    gallery.enroll("Ada", ada[0])
    for reply, field in [
        (
            api.post("/people/forget", content='{"person": "Ada", "dry_run": true, "dry_run": false}', headers=AS_JSON),
            "dry_run",
        ),
        (api.post("/people/update", content='{"person": "Ada", "metadata": {"a": 1, "a": 2}}', headers=AS_JSON), "a"),
        (api.post("/people/update", data={"person": "Ada", "metadata": '{"a": 1, "a": 2}'}), "metadata"),
    ]:
        assert (reply.status_code, reply.json()["field"]) == (422, field) and "twice" in reply.text
    assert gallery.person("Ada").metadata is None


@pytest.mark.parametrize("text", ["NaN", "1e999", '"\\ud800"', "[" * 900 + "]" * 900, "9" * 5000], ids=len)
def test_metadata_that_could_not_be_given_back_is_refused(api, gallery, ada, text):
    gallery.enroll("Ada", ada[0])
    reply = api.post("/people/update", content=f'{{"person": "Ada", "metadata": {text}}}', headers=AS_JSON)
    assert reply.status_code in (400, 422) and api.get("/people").json()[0]["metadata"] is None


def test_json_with_a_million_values_is_refused_unread(api):
    reply = api.post("/people/remove", content=b'{"faces": [' + b"1," * 10**6, headers=AS_JSON)
    assert reply.status_code == 413 and "1,000,000" in reply.text


def test_an_empty_id_beside_a_name_is_absent(api, uploads, gallery, ada, bob):
    gallery.enroll("Ada", ada[0], id="1"), gallery.enroll("Bob", bob[0], id="2")
    who = {"person": "Ada", "id": ""}
    assert api.get("/people/show", params=who).json()["id"] == "1"
    assert api.post("/verify", data=who, files=uploads(a=ada[1])).json()["decision"] == "same"
    assert api.post("/enroll", data=who, files=uploads(photos=ada[1])).json()[0]["id"] == "1"
    assert api.post("/search", data=who).status_code == 200
    assert api.post("/people/merge", data=who | {"into": "Bob", "into_id": "", "force": True}).status_code == 204


def test_in_json_an_empty_id_picks_the_namesake_who_has_none(api, gallery, ada, bob):
    gallery.enroll("Ada", ada[0]), gallery.enroll("Ada", bob[0], id="2")
    assert api.post("/people/forget", json={"person": "Ada", "id": ""}).status_code == 204
    assert [person.id for person in gallery.people()] == ["2"]


def test_a_form_is_read_whole_or_not_at_all(api, gallery, ada):
    gallery.enroll(None, ada[0], id="é")
    whole = b"preamble\r\n" + form(("name=id", "é".encode()), ('name="person"', b""), ("name=dry_run", b"true"))
    for length in range(len(whole)):
        assert "cannot be read" in api.post("/people/forget", content=whole[:length], headers=FORM).text
    assert api.post("/people/forget", content=whole, headers=FORM).json()["id"] == "é"


def test_a_large_upload_never_reaches_the_disk(api, photo, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    assert len(api.post("/detect", files={"photo": photo + bytes(3 * 2**20)}).json()["faces"]) == 1


def test_metadata_may_be_a_part_of_its_own_type(api, photo):
    metadata = json.dumps({"team": "red"})
    for part in [(None, metadata, "application/json"), ("blob", metadata, "application/json")]:
        reply = api.post("/enroll", data={"id": "1"}, files={"photos": photo, "metadata": part})
        assert reply.json()[0]["metadata"] == {"team": "red"}
