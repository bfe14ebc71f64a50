"""Takeout's JSON files, Picasa's faces, dates in file names, and other programs' folders."""

import json
import unicodedata
from pathlib import Path

import pytest

from faceverify.media import apple, bundles
from faceverify.media.dates import time_in_name
from faceverify.media.folder_metadata import FolderMetadata
from faceverify.media.folders import files_in
from faceverify.media.metadata import Metadata, read_metadata
from faceverify.media.regions import Region
from helpers import takeout_json

LONG = "Screenshot_of_a_very_long_name_from_a_phone_app"  # 47 characters


def described(folder, name, metadata=None, others=()):
    (folder / name).touch()
    reader = FolderMetadata(others)
    return reader.added_to(metadata or Metadata(), files_in(str(folder))[str(folder / name)]), reader.unreadable


@pytest.mark.parametrize(
    "jsons",
    [
        {"a.jpg": "a.jpg.json", "a(1).jpg": "a.jpg(1).json", "a(2).jpg": None, "ab.jpg": None},
        {"a.jpg": "a.jpg.supplemental-metadata.json", "a(11).jpg": "a.jpg.supplemental-metadata(11).json"},
        {"a(1).jpg": "a(1).jpg.json", "a.jpg": None, "b (2).jpg": "b (2).jpg.supplemental-metadata.json"},
        {"PXL_20220405_090123740.PORTRAIT.jpg": "PXL_20220405_090123740.PORTRAIT.jpg.supplement.json"},
        {f"{LONG[:41]}.jpg": f"{LONG[:41]}.jpg..json", f"{LONG[:43]}.jpg": f"{LONG[:43]}.jp.json"},
        {f"{LONG}.jpg": f"{LONG[:46]}.json", f"{LONG}(1).jpg": f"{LONG[:46]}(1).json"},
        {f"{LONG[:42]}.jpg": f"{LONG[:42]}.jpg.json", f"{LONG[:42]}-edit.jpg": f"{LONG[:42]}.jpg.json"},
        {f"😀{LONG}.jpg": f"😀{LONG[:44]}.json", "20030616.jpg": "20030616.json"},
        {"a.HEIC": "a.HEIC.json", "a.MP4": "a.HEIC.json", "a-edited.jpg": "a.HEIC.json", "a-party.jpg": None},
        {"a(1).HEIC": "a.HEIC(1).json", "a(1).MP4": "a.HEIC(1).json", "a-edited(1).jpg": "a.HEIC(1).json"},
        {unicodedata.normalize("NFD", "été-modifié.jpg"): "été.jpg.json", "b-bearbeitet.jpg": "b.jpg.suppl.json"},
    ],
)
def test_each_file_finds_its_json_under_takeouts_naming_rules(jsons, tmp_path):
    for name in filter(None, (*jsons, *jsons.values(), "metadata.json")):
        (tmp_path / name).touch()
    found = {
        Path(path).name: file.takeout and Path(file.takeout).name for path, file in files_in(str(tmp_path)).items()
    }
    assert found == jsons


def test_long_names_that_begin_alike_are_told_apart_by_their_titles(tmp_path):
    (tmp_path / f"{LONG[:46]}.json").write_text(takeout_json(1e9, title=f"{LONG[:46]}b and more.jpg"))
    (tmp_path / f"{LONG[:46]}(1).json").write_text(takeout_json(2e8, title=f"{LONG[:46]}a and more.jpg"))
    assert [described(tmp_path, f"{LONG[:46]}{last}.jpg")[0].taken[:4] for last in "ab"] == ["1976", "2001"]


@pytest.mark.parametrize(
    ("own", "timestamp", "taken"),
    [
        (Metadata(), 1562270700, "2019-07-04T20:05:00"),
        (Metadata("2019-07-04T13:05:00"), 1562270700, "2019-07-04T13:05:00"),
        (Metadata("2019-07-04T13:05:00"), -315619200, "1960-01-01T00:00:00"),
        (Metadata("1955-01-01T00:00:00", redated=True), 1562270700, "1955-01-01T00:00:00"),
        (Metadata(), 0, "2001-02-03T00:00:00"),
        (Metadata(), 10**20, "2001-02-03T00:00:00"),
    ],
)
def test_the_date_is_the_cameras_unless_it_was_corrected_then_takeouts_then_the_names(own, timestamp, taken, tmp_path):
    (tmp_path / "IMG-20010203-WA0033.jpg.json").write_text(takeout_json(timestamp))
    assert described(tmp_path, "IMG-20010203-WA0033.jpg", own)[0].taken == taken


@pytest.mark.parametrize("text", ["[1]", '{"shapes": []}', json.dumps({"title": "Album", "date": {"timestamp": "5"}})])
def test_another_programs_json_says_nothing(text, tmp_path):
    (tmp_path / "a.json").write_text(text)
    assert described(tmp_path, "a.jpg") == (Metadata(), {})


@pytest.mark.parametrize(
    ("name", "taken"),
    {
        "IMG-20190704-WA0033.jpg": "2019-07-04T00:00:00",
        "PXL_20220405_090123740.PORTRAIT.jpg": "2022-04-05T09:01:23",
        "Screenshot_20190919-053857_Camera.png": "2019-09-19T05:38:57",
        "Screenshot_2019-04-16-11-19-37-232_com.app.jpg": "2019-04-16T11:19:37",
        "Screenshot 2020-01-31 at 9.05.07\u202fPM.png": "2020-01-31T21:05:07",
        "signal-2020-10-26-163832.jpg": "2020-10-26T16:38:32",
        "00004XTR_00004_BURST20190216172030.jpg": "2019-02-16T17:20:30",
        "2016_01_30_11_49_15.mp4": "2016-01-30T11:49:15",
        "1987-06-05 picnic.tif": "1987-06-05T00:00:00",
        **dict.fromkeys(("IMG_2019.jpg", "IMG_20191345.jpg", "120190704.jpg", "20990101.jpg", "04-07-2019.jpg")),
        **dict.fromkeys(("20190704-1b2c-4d3e-8f90-123456789abc.jpg", "20120304_10156789012345_98765432101_n.jpg")),
    }.items(),
)
def test_dates_in_file_names(name, taken):
    assert time_in_name(name) == taken


INI = "[Contacts2]\r\na1=Zoë;z@example.org;\r\n[A.JPG]\r\nstar=yes\r\nfaces=rect64(4000ffff8000),a1;rect64(1),b2;{}\r\n"


def test_picasas_rectangles_have_no_leading_zeros_and_unnamed_faces_name_nobody(tmp_path):
    (tmp_path / ".picasa.ini").write_text(INI.format("rect64(8000c000c000ffff),ffffffffffffffff"), encoding="utf-8")
    (region,) = described(tmp_path, "a.jpg", Metadata(orientation=6))[0].regions
    assert (region.name, region.area_xyxy) == ("Zoë", pytest.approx((0, 0.25, 1, 0.5), abs=1e-4))
    assert described(tmp_path, "a.jpg", Metadata(regions=(own := Region("Ada", (0, 0.2, 1, 0.5)),)))[0].regions == (
        own,
    )


def test_picasa_measures_a_raw_file_upright_and_may_name_a_contact_in_another_folder(tmp_path):
    (tmp_path / "Picasa.ini").write_text("[a.nef]\nfaces=rect64(4000ffff8000),a1\n")
    (tmp_path / "other.ini").write_text(INI, encoding="utf-8")
    metadata, _ = described(tmp_path, "a.nef", Metadata(orientation=6), [str(tmp_path / "other.ini")])
    assert metadata.upright(metadata.regions[0].area_xyxy) == pytest.approx((0, 0.25, 1, 0.5), abs=1e-4)


def test_a_real_iphones_maker_note_is_read(shared, monkeypatch):
    photo = shared / "formats/heic/arrow.heic"
    assert read_metadata(photo).live_photo is None
    monkeypatch.setattr(apple, "_CONTENT_IDENTIFIER", 0x05)  # It is no Live Photo, so another tag stands in.
    assert read_metadata(photo).live_photo == "218"  # ExifTool's AETarget


@pytest.mark.parametrize(
    ("folder", "indexed", "writable"),
    [
        ("Pictures/originals", True, True),
        ("Pictures/Cache", True, True),
        ("Photos Library.photoslibrary/originals/A", True, False),
        ("iPhoto Library.photolibrary/Masters/2009", True, False),
        ("Lightroom Library.lrlibrary/1f2e/originals/2019", True, False),
        ("originals/Photos Library.photoslibrary/resources/derivatives", False, False),
        ("Catalog Previews.lrdata/0/0A1B", False, False),
        ("Shoot/CaptureOne/Cache/Proxies", False, False),
    ],
)
def test_of_another_programs_folders_only_originals_are_read_and_none_is_written(folder, indexed, writable, tmp_path):
    assert bundles.holds_originals(str(tmp_path / folder)) == indexed
    assert (bundles.bundle_of(str(tmp_path / folder / "a.xmp")) is None) == writable
