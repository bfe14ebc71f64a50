import json
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from PIL import Image

from faceverify import FaceVerifyError, Gallery, GalleryError
from faceverify.evaluation.calibrate import calibrate
from faceverify.faces.pipeline import load_model
from helpers import is_sound, query, with_orientation

VERSION_1 = Path(__file__).parent.parent / "fixtures" / "gallery-v1.db"


def exported(gallery, path):
    gallery.export_to(path)
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.fixture
def full(gallery, library, ada, bob, samples):
    """A gallery with something in every table."""
    samples[9][0].save(library / "forgotten.png")
    (library / "text.jpg").write_text("not a picture")
    gallery.enroll("Ada", ada[5:])
    gallery.enroll("Eve", samples[9][:3])
    gallery.index(library)
    gallery.forget("Eve")
    first, second, _ = gallery.groups()
    gallery.reject(first.faces[0], "Ada")
    gallery.split_group(first.group, first.faces[:2])
    gallery.name_group(second.group, "Bob 李")
    return gallery


def test_export_then_import_changes_nothing(full, library, ada, tmp_path):
    original = exported(full, tmp_path / "one.zip")
    with Gallery(tmp_path / "copy.db") as copy:
        copy.import_from(tmp_path / "one.zip")
        assert exported(copy, tmp_path / "two.zip") == original
        assert (copy.info(), copy.index(library).unchanged) == (full.info(), 16)
        assert {match.photo for match in copy.search(person="Ada")} == {
            match.photo for match in full.search(person="Ada")
        }
    full.import_from(tmp_path / "one.zip")
    assert exported(full, tmp_path / "three.zip") == original


def test_a_damaged_export_imports_nothing(full, bob, tmp_path):
    parts = exported(full, tmp_path / "good.zip")
    with zipfile.ZipFile(tmp_path / "bad.zip", "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content + b"{" * (name == "forgotten.jsonl"))
    with Gallery(tmp_path / "other.db") as other:
        with pytest.raises(FaceVerifyError, match="nothing was imported"):
            other.import_from(tmp_path / "bad.zip")
        assert not other.path.exists()
        other.enroll("Bob", bob[0])
        with pytest.raises(FaceVerifyError, match="nothing was imported"):
            other.import_from(tmp_path / "bad.zip")
        assert (other.info().faces, other.info().people) == (1, 1)


def test_an_export_never_overwrites_a_gallery_or_a_photo(full, library):
    for target in (full.path, library / "a0.png"):
        before = target.read_bytes()
        with pytest.raises(FaceVerifyError, match="another"):
            full.export_to(target)
        assert target.read_bytes() == before


def test_models_never_mix_and_migration_needs_no_originals(full, other_model, library, ada):
    with Gallery(full.path, model=other_model) as mixed, pytest.raises(GalleryError, match="migrate"):
        mixed.enroll("Ada", ada[0])
    people, found = full.people(), {match.face for match in full.search(person="Ada")}
    shutil.rmtree(library)
    with Gallery(full.path) as elsewhere:
        assert elsewhere.search(ada[1])
        assert full.migrate(other_model) == full.info().faces
        assert elsewhere.info().model == "reversed" and elsewhere.verify(ada[1], "Ada") and elsewhere.search(ada[1])
    assert (full.people(), {match.face for match in full.search(person="Ada")}) == (people, found)


def test_a_gallery_keeps_to_the_calibration_that_it_was_moved_to(full, people_folder, ada, tmp_path):
    own = calibrate(people_folder, tmp_path / "model", far=0.01)
    full.migrate(tmp_path / "model")
    with Gallery(full.path) as reopened:
        assert reopened.verify(ada[0], "Ada").threshold == own.one_to_one().similarity


def test_a_gallery_follows_the_shipped_model_into_a_new_release(full, other_model, ada):
    full.migrate(other_model)
    query(
        full.path, "UPDATE meta SET value = NULL WHERE key = 'model_folder'"
    )  # As if an older release had shipped it.
    with Gallery(full.path) as upgraded:
        assert upgraded.verify(ada[1], "Ada") and upgraded.info().fingerprint == load_model().fingerprint


def test_a_version_1_gallery_opens_whole(tmp_path, ada):
    with Gallery(shutil.copy(VERSION_1, tmp_path)) as old:
        assert old.identify(ada[0]).faces[0].person is None
        assert [(person.person, person.photos) for person in old.people()] == [("Enrolled 名", 2), ("Named", 1)]
        assert [match.photo for match in old.search(person="Named") if match.confirmed] == ["/photos/0.jpg"]
        faces = [json.loads(line) for line in exported(old, tmp_path / "old.zip")["faces.jsonl"].splitlines()]
        assert [(face["not"], face["splits"]) for face in faces[3:]] == [
            (["Named"], {}),
            ([], {"1": 0}),
            ([], {"1": 1}),
        ]
        assert query(old.path, "SELECT count(*) FROM forgotten") == [(1,)] and is_sound(old.path)


@pytest.mark.parametrize("fault", ["newer", "garbage", "cut short", "another program's"])
def test_a_file_that_cannot_be_used_is_refused_and_left_as_it_is(fault, ada, tmp_path):
    path = Path(shutil.copy(VERSION_1, tmp_path))
    match fault:
        case "newer":
            query(path, "PRAGMA user_version = 2")
        case "garbage":
            path.write_bytes(b"garbage" * 999)
        case "cut short":
            path.write_bytes(path.read_bytes()[:9000])
        case _:
            query(path, "PRAGMA application_id = 0")
    before = path.read_bytes()
    with pytest.raises(GalleryError, match="newer" if fault == "newer" else "damaged"), Gallery(path) as opened:
        opened.enroll("Ada", ada[0])
    assert path.read_bytes() == before


def exiftool(*arguments):
    if not shutil.which("exiftool"):
        pytest.skip("needs exiftool")
    return subprocess.run(["exiftool", *map(str, arguments)], capture_output=True, text=True, check=True).stdout


def tags(sidecar):
    return json.loads(exiftool("-json", "-struct", sidecar))[0]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_sidecar_regions_lie_on_the_face_in_the_stored_pixels(orientation, gallery, samples, tmp_path):
    photo = Image.new("L", (400, 300))
    photo.paste(samples[5][0], (30, 20))
    (path := tmp_path / "in" / "photo.jpg").parent.mkdir()
    path.write_bytes(with_orientation(photo, orientation))
    gallery.enroll('Zoë <&> "李"', path)
    gallery.index(path.parent)
    (result,) = gallery.write_xmp()
    info, stored = tags(result.sidecar)["RegionInfo"], Image.open(path)
    ((region,), (x1, y1, x2, y2)) = info["RegionList"], stored.point(lambda level: level > 30).getbbox()
    assert (region["Name"], region["Type"]) == ('Zoë <&> "李"', "Face")
    assert (info["AppliedToDimensions"]["W"], info["AppliedToDimensions"]["H"]) == stored.size
    assert region["Area"]["X"] * stored.width == pytest.approx((x1 + x2) / 2, abs=24)
    assert region["Area"]["Y"] * stored.height == pytest.approx((y1 + y2) / 2, abs=24)


def test_a_sidecar_keeps_what_it_held_and_follows_our_names(gallery, library):
    sidecar, theirs = library / "a0.xmp", "{Name=Their cat,Type=Pet,Area={X=0.1,Y=0.1,W=0.1,H=0.1,Unit=normalized}}"
    exiftool("-XMP:Rating=4", f"-RegionInfo={{RegionList=[{theirs}]}}", sidecar)
    (library / "a1.png.xmp").write_text("<broken")
    gallery.enroll("Ada", [library / "a0.png", library / "a1.png"])
    gallery.index(library)

    def written():
        assert [result.written for result in gallery.write_xmp()] == [True, False]
        assert tags(sidecar)["Rating"] == 4 and (library / "a1.png.xmp").read_text() == "<broken"
        return [region["Name"] for region in tags(sidecar)["RegionInfo"]["RegionList"]]

    assert written() == written() == ["Their cat", "Ada"]
    gallery.rename("Ada", "Adalberta")
    assert written() == ["Their cat", "Adalberta"]
    gallery.forget("Adalberta")
    assert (
        "Adalberta" not in sidecar.read_text() and tags(sidecar)["RegionInfo"]["RegionList"][0]["Name"] == "Their cat"
    )
