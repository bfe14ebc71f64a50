import datetime
import shutil
from pathlib import Path

import pytest
from PIL import ExifTags, Image

from faceverify import FaceVerifyError
from faceverify.gallery.photos import narrowing
from faceverify.gallery.store.photos import Photos
from helpers import cli, stems

pytestmark = pytest.mark.both_databases


def save_dated(source, path, taken):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = taken
    Image.open(source).save(path, exif=exif, quality=95)


@pytest.fixture
def indexed(gallery, library, ada, bob, group):
    save_dated(group, library / "both2019.jpg", "2019:07:04 13:05:00")
    save_dated(group, library / "both2021.jpg", "2021:01:01 00:00:00")
    gallery.enroll("Ada", ada[5:])
    gallery.enroll("Bob", bob[5:])
    gallery.index(library)
    return gallery


def test_several_people_together_or_either(indexed, ada):
    both = indexed.search(person=["Ada", "Bob"])
    assert stems(both) == ["both2019", "both2021"] and sorted(both[0].people) == ["Ada", "Bob"]
    assert len(indexed.search(person=["Ada", "Bob"], any=True)) == 12
    assert len(indexed.search(person=["Ada", "ADA"])) == 7
    indexed.enroll("Second account", ada[5:], force=True)
    assert indexed.search(person=["Ada", "Second account"]) == []


@pytest.mark.parametrize(
    ("period", "years"),
    [
        ({"after": "2019"}, ["2019", "2021"]),
        ({"after": "2019-07-04", "before": "2019-07-05"}, ["2019"]),
        ({"before": "2021"}, ["2019"]),
        ({"after": datetime.date(2021, 1, 1)}, ["2021"]),
        ({"after": "2019-08", "before": "2020-12"}, []),
    ],
)
def test_dates_come_from_the_photos_metadata(period, years, indexed):
    assert sorted(match.taken[:4] for match in indexed.search(person="Ada", **period)) == years


def test_a_limit_gives_the_first_matches_and_reads_only_their_paths(indexed, monkeypatch):
    everything, asked = indexed.search(person="Ada"), []
    monkeypatch.setattr(narrowing, "_FEWEST_AT_ONCE", 2)
    monkeypatch.setattr(
        Photos,
        "of_faces",
        lambda photos, ids, read=Photos.of_faces: asked.extend(ids := list(ids)) or read(photos, ids),
    )
    assert indexed.search(person="Ada", limit=3) == everything[:3] and len(asked) == 3 and len(everything) > 4


def test_a_date_that_could_be_read_two_ways_is_refused(indexed):
    with pytest.raises(FaceVerifyError, match="such as 2019"):
        indexed.search(person="Ada", after="04/07/2019")


def test_copies_overwrite_nothing_lose_nothing_and_are_made_once(indexed, library, tmp_path):
    (library / "more").mkdir()
    (library / "a1.png").rename(library / "more/a0.png")
    shutil.copy(library / "a2.png", library / "more/a2.png")
    indexed.index()
    (out := tmp_path / "out").mkdir()
    (out / "a0.png").write_text("the user's own")
    for _ in range(2):
        matches = indexed.search(person="Ada", copy_to=out)
        assert all(Path(match.copy).read_bytes() == Path(match.photo).read_bytes() for match in matches)
        assert len(list(out.iterdir())) == 1 + len(matches) == 8 and (out / "a0.png").read_text() == "the user's own"
    (library / "a3.png").unlink()
    outcome = cli("search", "--person", "Ada", "--copy-to", tmp_path / "new", "--gallery", indexed.path, "--json")
    assert outcome.is_refusal("a3.png") and len(list((tmp_path / "new").iterdir())) == 6


def test_a_search_finds_most_of_real_people_and_near_matches_follow(gallery, shared):
    people = sorted((shared / "photos/people").iterdir())
    gallery.index(people[0].parent)

    found = wrong = near = 0
    for folder in people:
        matches = gallery.search(folder / "1.jpg", face="center", maybe=True)
        assert [match.maybe for match in matches] == sorted(match.maybe for match in matches)
        sure = [Path(match.photo).parent == folder for match in matches if not match.maybe]
        found, wrong, near = found + sum(sure) - 1, wrong + (not all(sure)), near + len(matches) - len(sure)
    assert found / (4 * len(people)) > 0.95 and wrong <= 3 and near > 10
