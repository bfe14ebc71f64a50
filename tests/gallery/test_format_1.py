"""Files that earlier releases wrote. tests/fixtures/README.md says what is in them."""

import os
import shutil
from pathlib import Path

import pytest

from faceverify import Gallery, GalleryError
from helpers import as_ordinary_user, grouped, is_sound, kill_at, query, roll, stems

FIXTURES = Path(__file__).parent.parent / "fixtures"


@pytest.fixture(params=["e380150", "ee49efb"])
def written_by(request):
    return FIXTURES / request.param


@pytest.fixture
def old(written_by, tmp_path):
    (tmp_path / "old").mkdir()
    return Path(shutil.copy(written_by / "gallery.db", tmp_path / "old"))


@pytest.fixture
def photos(old, written_by, samples, tmp_path):
    """The old gallery's photos and sidecars, in a folder that it now points to."""
    root = tmp_path / "photos"
    for letter, person, count, year in (("a", 5, 3, "2019"), ("b", 13, 3, "2019"), ("s", 6, 4, "2020")):
        (root / year).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            samples[person][number].save(root / year / f"{letter}{number}.pgm")
    samples[9][0].save(root / "2020/eve.pgm")
    shutil.copytree(written_by / "sidecars", root / "2019", dirs_exist_ok=True)
    query(old, "UPDATE photos SET path = CAST(? || CAST(path AS TEXT) AS BLOB)", str(tmp_path))
    return root


def assert_whole(gallery, ada, bob):
    assert roll(gallery) == {"Ada 名": 2, "Bob": 2}
    assert (gallery.info().photos, gallery.info().faces, gallery.info().format) == (12, 13, 3)
    assert [gallery.identify(photo).faces[0].person for photo in (ada[6], bob[6])] == ["Ada 名", "Bob"]
    assert {Path(match.photo).stem: match.confirmed for match in gallery.search(person="Ada 名")} == {
        "a0": True,
        "a1": False,
    }
    assert {"s0 s1", "s2 s3"} <= set(grouped(gallery)) and stems(gallery.faces_of("Bob")) == ["b0", "b1"]
    assert [folder.folder for folder in gallery.folders()] == ["/photos/2019", "/photos/2020"]
    assert query(gallery.path, "SELECT code FROM faces WHERE code IS NOT NULL") == [("too_small",)]
    assert query(gallery.path, "SELECT count(*) FROM forgotten") == [(1,)] and is_sound(gallery.path)


def test_a_gallery_opens_whole(old, ada, bob):
    with Gallery(old) as upgraded:
        assert_whole(upgraded, ada, bob)


def test_an_export_opens_whole(written_by, gallery, ada, bob):
    for _ in range(2):
        gallery.import_from(written_by / "export.zip")
        assert_whole(gallery, ada, bob)


def test_an_old_export_brings_back_neither_an_old_name_nor_a_forgotten_person(old, written_by):
    with Gallery(old) as upgraded:
        query(old, "UPDATE state SET unrecorded_sidecars = 0")
        upgraded.rename("Bob", "Bobby")
        upgraded.forget("Ada 名")
        before = upgraded.info()
        upgraded.import_from(written_by / "export.zip")
        assert (roll(upgraded), upgraded.info()) == ({"Bobby": 2}, before)


@pytest.mark.parametrize("statement", ["DROP TABLE people", "PRAGMA user_version = 2", "INSERT INTO staged"])
def test_a_kill_during_the_upgrade_loses_nothing(statement, old, ada, bob):
    query(old, "UPDATE meta SET value = 'an earlier model' WHERE key = 'model'")
    kill_at(statement, "identify", ada[0], "--gallery", old)
    with Gallery(old) as upgraded:
        assert_whole(upgraded, ada, bob)


def test_a_read_only_gallery_answers_and_stays_as_it_is(old, ada):
    before = old.read_bytes()
    old.chmod(0o400)
    old.parent.chmod(0o500)
    assert "Ada 名" in as_ordinary_user("identify", ada[6], "--gallery", old).out
    assert "b2.pgm" in as_ordinary_user("search", "--person", "Bob", "--gallery", old).out
    assert as_ordinary_user("people", "rename", "Bob", "Rob", "--gallery", old).is_refusal("writable")
    assert old.read_bytes() == before and os.listdir(old.parent) == [old.name]  # noqa: PTH208


def test_indexing_again_keeps_every_name_and_takes_no_old_region_for_a_tag(old, photos, samples):
    with Gallery(old) as upgraded:
        result = upgraded.index()
        assert (result.unchanged, result.removed, result.faces, result.tagged) == (11, 1, 0, 0)
        assert roll(upgraded) == {"Ada 名": 2, "Bob": 2} and upgraded.search(samples[9][0]) == []
        assert all(result.written for result in upgraded.write_xmp())
    text = (photos / "2019/b0.pgm.xmp").read_text()
    assert "Bob" in text and "Robert" not in text


def test_forgetting_cleans_the_sidecars_that_an_earlier_release_wrote(old, photos):
    (photos / "2019/a0.pgm").unlink()
    with Gallery(old) as upgraded:
        upgraded.forget("Ada 名")
        upgraded.forget("Bob")
    assert not any(name in path.read_text() for path in photos.glob("*/*.xmp") for name in ("Ada", "Robert"))


@pytest.mark.parametrize("fault", ["newer", "garbage", "cut short", "another program's"])
def test_a_file_that_cannot_be_used_is_refused_and_left_as_it_is(fault, old, ada):
    match fault:
        case "newer":
            query(old, "PRAGMA user_version = 4")
        case "garbage":
            old.write_bytes(b"garbage" * 999)
        case "cut short":
            old.write_bytes(old.read_bytes()[:9000])
        case _:
            query(old, "PRAGMA application_id = 0")
    before = old.read_bytes()
    with pytest.raises(GalleryError, match="newer" if fault == "newer" else "damaged"), Gallery(old) as opened:
        opened.enroll("Ada", ada[0])
    assert old.read_bytes() == before
