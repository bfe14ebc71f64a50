"""The audit trail and retention, over HTTP."""

import contextlib
import sqlite3
from pathlib import Path

import pytest

from clock import pass_days
from faceverify.system import repeating
from helpers import query, roll, wait_until


def told(client, **options):
    return [(one["action"], one["id"], one["decision"], one["key"]) for one in client.get("/audit", **options).json()]


def test_each_collection_has_its_own_trail_which_names_the_key(start, secret, uploads, gallery, tmp_path, ada, bob):
    api = start(secret=secret, collections=tmp_path / "collections")
    red = {"Authorization": f"Bearer {api.post('/collections', json={'collection': 'red'}).json()['key']}"}
    for headers, account in ((red, "u1"), ({}, "u2")):
        api.post("/enroll", data={"id": account}, files=uploads(photos=ada[:2]), headers=headers)
    for photo in (ada[2], bob[0]):
        api.post("/verify", data={"id": "u1"}, files=uploads(a=photo), headers=red)
    assert told(api) == [("enroll", "u2", "enrolled", "secret")] * 2
    assert told(api, headers=red, params={"id": "u1", "offset": 2}) == [
        *(("verify", "u1", "same", "default"), ("verify", "u1", "different", "default"))
    ]
    last = api.get("/audit", headers=red).json()[-1]
    assert api.get("/audit", headers=red, params={"after": last["time"]}).json() == [last]
    api.post("/people/forget", json={"id": "u1"}, headers=red)
    assert [record[:3] for record in told(api, headers=red)[3:]] == [
        *(("verify", None, "different"), ("forget", None, "erased"))
    ]


def test_sign_ins_are_answered_during_a_long_write_and_recorded_after_it(api, uploads, gallery, ada):
    gallery.enroll("Ada", ada[:2], id="u1")
    with contextlib.closing(sqlite3.connect(gallery.path)) as db:
        db.executescript("PRAGMA journal_mode = WAL; BEGIN IMMEDIATE")
        assert all(api.post("/verify", data={"id": "u1"}, files=uploads(a=ada[2])).is_success for _ in range(5))
        assert told(api) == []
    wait_until(gallery.audit)
    assert told(api) == [("verify", "u1", "same", None)] * 5


def test_with_no_trail_a_server_still_notes_the_day_of_a_match(start, uploads, gallery, ada):
    gallery.enroll("Ada", ada[:2])
    api = start(audit_days=0)
    (
        api.post("/verify", data={"person": "Ada"}, files=uploads(a=ada[2])),
        api.post("/people/update", json={"person": "Ada", "metadata": 1}),
    )
    assert told(api) == [] and api.get("/people").json()[0]["matched_on"]


def test_a_server_that_gets_no_requests_drops_what_is_overdue(
    start, secret, uploads, gallery, tmp_path, ada, monkeypatch
):
    monkeypatch.setattr(repeating, "HOUR", 0.05)
    api = start(secret=secret, collections=tmp_path / "collections", audit_days=5)
    red = {"Authorization": f"Bearer {api.post('/collections', json={'collection': 'red'}).json()['key']}"}
    for headers in (red, {}):
        api.post("/enroll", data={"id": "u1"}, files=uploads(photos=ada[0]), headers=headers)

    def kept(table):
        return [
            query(path, f"SELECT count(*) FROM {table}")[0][0]
            for path in (gallery.path, tmp_path / "collections/red.db")
        ]

    assert kept("audit") == [1, 1]
    pass_days(monkeypatch, 6)
    wait_until(lambda: kept("audit") == [0, 0])
    assert kept("steps") == [1, 1]
    pass_days(monkeypatch, 25)
    wait_until(lambda: kept("steps") == [0, 0])


def test_idle_people_expire_as_shown_and_are_erased_again_after_a_restore(
    api, gallery, ada, bob, tmp_path, monkeypatch
):
    gallery.enroll("Ada", ada[0]), gallery.enroll("Bob", bob[0]), gallery.export_to(tmp_path / "backup.zip")
    pass_days(monkeypatch, 40)
    hers, _ = api.post("/people/expire", json={"unused_for": 30, "dry_run": True}).json()
    assert api.post("/people/expire", json={"unused_for": 30, "shown": []}).json() == []
    assert api.post("/people/expire", data={"unused_for": 30, "shown": ""}).json() == []
    assert api.post("/people/expire", data={"unused_for": 0}).json()["field"] == "unused_for"
    assert api.post("/people/expire", data={"unused_for": 30, "shown": hers["token"]}).json() == [hers]
    uids = [one["uid"] for one in api.get("/erasures").json()]
    gallery.close(), gallery.path.unlink(), gallery.import_from(tmp_path / "backup.zip")
    assert len(api.post("/erasures/apply", json={"uids": uids, "dry_run": True}).json()) == 1
    assert api.post("/erasures/apply", json={"uids": uids, "shown": []}).json() == [] and "Ada" in roll(gallery)
    assert [one["person"] for one in api.post("/erasures/apply", json={"uids": uids}).json()] == ["Ada"]
    assert list(roll(gallery)) == ["Bob"]


@pytest.mark.both_databases
def test_a_collection_that_is_made_again_gets_no_record_of_the_one_before(start, secret, uploads, location, ada, bob):
    settings = {"secret": secret, "collections": location.parent / "all" if isinstance(location, Path) else location}
    api, other = start(**settings), start(**settings)

    def made():
        return {"Authorization": f"Bearer {other.post('/collections', json={'collection': 'red'}).json()['key']}"}

    other.post("/enroll", data={"id": "u1"}, files=uploads(photos=ada[0]), headers=(red := made()))
    with api.app.state.access.trail._writing:  # so that its records wait
        for account in ("u1", "u2"):
            api.post("/verify", data={"id": account}, files=uploads(a=ada[2]), headers=red)
        api.post("/identify", files=uploads(photo=bob[0]), headers=red)
        other.post("/collections/delete", json={"collection": "red"})
        api.post("/identify", files=uploads(photo=ada[2]), headers=(red := made()))
    assert told(api, headers=red) == [("identify", None, "different", "default")]
