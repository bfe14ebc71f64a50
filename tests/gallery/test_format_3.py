"""Files that commit 1e99c1a wrote. tests/fixtures/README.md says what is in them."""

import json
import shutil
import zipfile
from dataclasses import asdict
from pathlib import Path

import pytest

from clock import set_clock
from faceverify import Gallery
from helpers import exported, is_sound, query, stems, stored_bytes, takeout_json

WRITTEN = Path(__file__).parent.parent / "fixtures" / "1e99c1a"
STEPS = json.loads((WRITTEN / "states.json").read_text())
LAST_USED = 1_799_000_000 + 10 * 86_400


@pytest.fixture(autouse=True)
def a_minute_later(monkeypatch):
    """Steps and audit records are kept only for so long."""
    set_clock(monkeypatch, LAST_USED + 60)


@pytest.fixture
def old(location):
    shutil.copy(WRITTEN / "gallery.db", location)
    return location


@pytest.fixture(params=["opened", "opened by a later model", "imported"])
def whole(request, location):
    if request.param != "imported":
        request.getfixturevalue("old")
    if request.param == "opened by a later model":
        query(location, "UPDATE state SET model = 'an earlier model'")
    with Gallery(location) as gallery:
        if request.param == "imported":
            gallery.import_from(WRITTEN / "export.zip")
        yield gallery


def state(gallery):
    groups, ignored = (
        [stems(gallery.faces(one.faces)) for one in gallery.groups(ignored=way)] for way in (False, True)
    )
    return {
        "people": [[one.person, one.id, one.metadata, stems(gallery.faces_of(one.person))] for one in gallery.people()],
        "groups": sorted(group for group in groups if group[0][0] == "s"),
        "ignored": ignored,
        "folders": [[one.folder, one.photos, list(one.exclude)] for one in gallery.folders()],
    }


def test_it_lists_what_that_commit_listed(whole, ada):
    assert state(whole) == STEPS[-1]["before"] and is_sound(whole.path)
    assert list(map(asdict, whole.audit())) == json.loads((WRITTEN / "audit.json").read_text())
    assert [(stems([one]), one.taken[:10], len(one.copies)) for one in whole.pictures(after="2021")] == [
        (["c2"], "2021-05-05", 0),
        (["c1"], "2021-05-04", 0),
        (["c0"], "2021-05-03", 1),
    ]
    assert stems(whole.search(id="zQ7")) == ["a0", "a1"] and len(whole.erasures()) == 1
    assert whole.verify(ada[7], id="zQ7")


def test_a_new_export_says_all_that_the_old_one_said(whole, tmp_path):
    new = exported(whole, tmp_path / "new.zip")
    with zipfile.ZipFile(WRITTEN / "export.zip") as earlier:
        for table in set(earlier.namelist()) - {"format.jsonl"}:
            theirs, ours = (list(map(json.loads, lines.splitlines())) for lines in (earlier.read(table), new[table]))
            assert [{key: one[key] for key in theirs[0]} for one in ours] == theirs, table


def test_people_expire_by_the_days_that_it_recorded(whole):
    assert [[plan.person for plan in whole.expire(days, dry_run=True)] for days in (9, 10)] == [["Di"], []]


def test_someone_forgotten_stays_so_when_her_photo_and_its_list_are_read_again(whole, samples, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    samples[2][0].save(photos / "eve.pgm")
    (photos / "eve.pgm.json").write_text(takeout_json(1590000000, "Eve", title="eve.pgm"))
    indexing = whole.index(photos, again=True)
    assert (indexing.added, indexing.faces, whole.people("Eve")) == (1, 0, [])


def test_every_step_is_taken_back_to_what_that_commit_listed(old):
    with Gallery(old) as opened:
        for step in reversed(STEPS[:-1]):
            assert (opened.undo().action, state(opened)) == (step["action"], step["before"])
        assert opened.last_step() is None and is_sound(old)


def test_a_thumbnail_is_served_without_its_photo(old):
    with Gallery(old) as opened:
        assert opened.thumbnail("/photos/2019/b2.pgm")[6:10] == b"JFIF"


def test_forgetting_reaches_the_old_steps_and_the_sidecars_in_their_new_place(old, samples, tmp_path):
    photos = shutil.copytree(WRITTEN / "sidecars", tmp_path / "photos/2019")
    for name, (person, number) in {"a0": (5, 0), "a1": (5, 1), "b0": (13, 0), "b1": (13, 1)}.items():
        samples[person][number].save(photos / f"{name}.pgm")
    with Gallery(old) as opened:
        opened.index(photos)
        opened.remove_folder("/photos")
        opened.forget(id="zQ7")
    left = stored_bytes(old) + b"".join(sidecar.read_bytes() for sidecar in photos.glob("*.xmp"))
    assert [trace for trace in (b"Ada ", b"A. L.", b".ada", b"zQ7", b"Robert") if trace in left] == [b"Robert"]
