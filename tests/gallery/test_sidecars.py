import io
import json
import shutil
from pathlib import Path

import pillow_heif
import pytest
from PIL import ExifTags, Image

from faceverify import FaceVerifyError, Gallery, UnknownPersonError
from faceverify.media.xmp import read_xmp
from helpers import TO_STORED, as_ordinary_user, cli, edit, exiftool, face_ids, kill_at, roll, tagged, with_orientation

NAME = "Adalberta"


def tags(sidecar):
    return json.loads(exiftool("-json", "-struct", sidecar))[0]


def names_in(sidecar):
    return [region.name for region in read_xmp(sidecar).regions()]


def holding(folder, name=NAME):
    return sorted(path.name for path in folder.rglob("*") if path.is_file() and name.encode() in path.read_bytes())


def saved(photo, orientation, kind):
    if kind != "HEIC":
        return with_orientation(photo, orientation, kind)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    stored = photo.convert("RGB").transpose(Image.Transpose(TO_STORED[orientation]))
    pillow_heif.encode("RGB", stored.size, stored.tobytes(), file := io.BytesIO(), exif=exif.tobytes())
    return file.getvalue()


@pytest.mark.parametrize(("kind", "orientation"), [*(("JPEG", tag) for tag in range(1, 9)), ("TIFF", 6), ("HEIC", 8)])
def test_regions_lie_on_the_face_in_the_stored_pixels(kind, orientation, gallery, samples, tmp_path):
    photo = Image.new("L", (400, 300))
    photo.paste(samples[5][0], (30, 20))
    (path := tmp_path / "in" / f"photo.{kind}").parent.mkdir()
    path.write_bytes(saved(photo, orientation, kind))
    gallery.enroll('Zoë <&> "李"', path)
    gallery.index(path.parent)
    (result,) = gallery.write_xmp()
    info = tags(result.sidecar)["RegionInfo"]
    stored = photo.transpose(Image.Transpose(TO_STORED[orientation])) if orientation > 1 else photo
    ((region,), (x1, y1, x2, y2)) = info["RegionList"], stored.getbbox()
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
        gallery.index(library)  # Our own regions are not taken for tags.
        return [region["Name"] for region in tags(sidecar)["RegionInfo"]["RegionList"]]

    assert written() == written() == ["Their cat", "Ada"]
    gallery.rename("Ada", NAME)
    assert written() == ["Their cat", NAME] and roll(gallery) == {NAME: 2}
    gallery.reject(face_ids(gallery, library, "a0"))
    assert written() == ["Their cat"]


@pytest.fixture
def written(gallery, library):
    gallery.index(library)
    gallery.name_faces(face_ids(gallery, library, "a0", "a1"), NAME)
    gallery.name_faces(face_ids(gallery, library, "b0"), "Bob")
    gallery.write_xmp()
    assert holding(library) == ["a0.png.xmp", "a1.png.xmp"]
    return gallery


CHANGES = {
    "photo deleted": lambda folder: (folder / "a0.png").unlink(),
    "photo renamed": lambda folder: (folder / "a0.png").rename(folder / "new.png"),
    "photo edited": lambda folder: edit(folder / "a0.png"),
    "both moved": lambda folder: [path.rename(folder / "inner" / path.name) for path in list(folder.glob("a0.*"))],
    "sidecar renamed": lambda folder: (folder / "a0.png.xmp").rename(folder / "a0.xmp"),
    "namesake": lambda folder: shutil.copy(folder / "b1.png", folder / "a0.jpg"),
    "rewritten by another program": lambda folder: exiftool(
        "-overwrite_original", f"-XMP:Subject={NAME}", folder / "a0.png.xmp"
    ),
}


@pytest.mark.parametrize("indexed_since", [False, True])
@pytest.mark.parametrize("change", CHANGES)
def test_forgetting_cleans_every_sidecar_that_we_wrote(change, indexed_since, written, library):
    (library / "inner").mkdir()
    CHANGES[change](library)
    if indexed_since:
        written.index(library)
    written.rename(NAME, "Renamed Since")
    assert len(written.forget("Renamed Since", dry_run=True).sidecars) >= 2
    written.forget("Renamed Since")
    assert (holding(library), holding(library, "Bob")) == ([], ["b0.png.xmp"])
    written.index(library)
    assert roll(written) == {"Bob": 1}


def test_forgetting_cleans_them_after_an_export_and_an_import(written, library, tmp_path):
    written.export_to(tmp_path / "all.zip")
    with Gallery(tmp_path / "copy.db") as copy:
        copy.import_from(tmp_path / "all.zip")
        copy.forget(NAME)
    assert holding(library) == []


def test_a_read_only_folder_is_named_and_the_next_run_finishes(written, library):
    forget = ["people", "forget", NAME, "--yes", "--gallery", written.path]
    library.chmod(0o500)
    for _ in range(2):
        outcome = as_ordinary_user(*forget)
        assert outcome.is_refusal("a0.png.xmp") and "a1.png.xmp" in outcome.err and roll(written) == {"Bob": 1}
    library.chmod(0o700)
    assert cli(*forget).code == 0 and holding(library) == []
    assert cli(*forget).is_refusal("nobody called")


def test_a_missing_folder_is_named_and_indexing_where_it_went_finishes(written, library, tmp_path):
    moved = library.rename(tmp_path / "moved")
    with pytest.raises(FaceVerifyError, match=r"a0\.png\.xmp .its folder is missing"):
        written.forget(NAME)
    assert not written.index(moved).skipped and holding(moved) == [] and roll(written) == {"Bob": 1}
    with pytest.raises(UnknownPersonError):
        written.forget(NAME)


def test_forgetting_again_finds_a_missing_folder_that_has_returned_under_another_name(written, library, tmp_path):
    (inner := library / "inner").mkdir()
    shutil.copy(library / "a0.png", inner), written.index(), written.write_xmp()
    away = inner.rename(tmp_path / "away")
    with pytest.raises(FaceVerifyError, match="its folder is missing"):
        written.forget(NAME)
    assert holding(away.rename(library / "renamed")) == ["a0.png.xmp"]
    assert written.forget(NAME) == 0 and holding(library) == []


def test_a_copy_that_we_wrote_elsewhere_does_not_excuse_a_sidecar_on_an_unplugged_drive(written, library, tmp_path):
    (drive := tmp_path / "drive").mkdir()
    shutil.copy(library / "a0.png", drive), written.index(drive), written.write_xmp()
    away = drive.rename(tmp_path / "away")
    with pytest.raises(FaceVerifyError, match="its folder is missing"):
        written.forget(NAME)
    with pytest.raises(UnknownPersonError):
        written.forget("Somebody else")
    away.rename(drive), written.forget(NAME)
    assert holding(drive) == []


def test_what_a_killed_write_left_beside_a_sidecar_goes_too(written, library):
    (library / "a0.png.xmp.partial").write_bytes((library / "a0.png.xmp").read_bytes()[:-40])
    (library / "a0.png.xmp").unlink()
    written.forget(NAME)
    assert holding(library) == []


def test_a_region_recorded_for_someone_who_was_forgotten_meanwhile_is_erased_by_the_next_index(written, library):
    with written._store.reading() as tx:
        records, content = tx.regions.of_person(written.person(NAME).number), (library / "a0.png.xmp").read_bytes()
    written.forget(NAME)
    with written._store.writing() as tx:  # as a `write_xmp` that began before
        tx.regions.put(records), (library / "a0.png.xmp").write_bytes(content)
    written.index()
    assert holding(library) == []


def test_a_killed_forget_is_finished_by_running_it_again(written, library):
    forget = ["people", "forget", NAME, "--yes", "--gallery", written.path]
    kill_at("FROM regions WHERE person IS NULL", *forget)
    assert holding(library) and roll(written) == {"Bob": 1}
    assert cli(*forget).code == 0 and holding(library) == []
    with pytest.raises(UnknownPersonError):
        written.forget(NAME)


def test_names_that_a_killed_run_wrote_are_still_erased(gallery, library):
    gallery.index(library)
    gallery.name_faces(face_ids(gallery, library, "a0"), NAME)
    gallery.write_xmp()
    gallery.name_faces(face_ids(gallery, library, "a1"), NAME)
    kill_at("DELETE FROM regions", "gallery", "write-xmp", "--gallery", gallery.path)
    assert len(holding(library)) == 2
    gallery.forget(NAME)
    assert holding(library) == []


def test_a_second_gallery_leaves_the_first_ones_names_and_reports_a_conflict(written, library, tmp_path):
    with Gallery(tmp_path / "second.db") as second:
        second.enroll("Another Name", library / "a0.png")
        second.index(library)
        results = {Path(result.photo).stem: result for result in second.write_xmp()}
    assert (results["a0"].written, results["a0"].code) == (False, "conflict") and NAME in results["a0"].reason
    assert names_in(library / "a0.png.xmp") == names_in(library / "a1.png.xmp") == [NAME]


def test_a_new_sidecar_hides_neither_a_shared_one_nor_the_photos_own_regions(gallery, group, ada, tmp_path):
    (folder := tmp_path / "in").mkdir()
    packet = tagged("Embedded", area=(0.72, 0.15, 0.95, 0.85), size=(photo := Image.open(group)).size)
    photo.save(folder / "IMG.jpg", xmp=packet, quality=95)
    Image.new("RGB", (9, 9)).save(folder / "IMG.png")
    exiftool("-XMP:Rating=4", folder / "IMG.xmp")
    gallery.index(folder)
    gallery.name_faces([gallery.search(ada[0])[0].face], NAME)
    (result,) = gallery.write_xmp()
    assert (Path(result.sidecar).name, tags(result.sidecar)["Rating"]) == ("IMG.jpg.xmp", 4)
    assert sorted(names_in(result.sidecar)) == [NAME, "Embedded"]
    gallery.index(folder)
    assert roll(gallery) == {NAME: 1, "Embedded": 1}
    gallery.forget("Embedded")
    assert names_in(result.sidecar) == [NAME]


@pytest.mark.parametrize(("suffix", "charset"), [("jpg", "UTF8"), ("jpg", "Latin"), ("tif", "UTF8")])
def test_a_new_sidecar_hides_no_keyword_caption_or_credit(suffix, charset, gallery, ada, tmp_path):
    (folder := tmp_path / "in").mkdir()
    Image.open(ada[0]).save(photo := folder / f"IMG.{suffix}")
    iptc = "-IPTC:Keywords=Zürich", "-IPTC:Keywords=lake", "-IPTC:Caption-Abstract=Café <1>"
    exiftool("-overwrite_original", "-charset", f"iptc={charset}", *iptc, "-EXIF:Artist=Zoë", photo)
    gallery.enroll(NAME, photo)
    gallery.index(folder)
    found = tags(gallery.write_xmp()[0].sidecar)
    assert (found["Subject"], found["Description"], found["Creator"]) == (["Zürich", "lake"], "Café <1>", ["Zoë"])


def test_no_region_is_written_for_a_photo_that_has_changed_since_it_was_indexed(gallery, library):
    gallery.enroll(NAME, library / "a0.png")
    gallery.index(library)
    shutil.copy(library / "b0.png", library / "a0.png")
    assert "index again" in gallery.write_xmp()[0].reason and holding(library) == []
