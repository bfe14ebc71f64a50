"""What `forget` does about names in files that the gallery has no record of."""

import shutil
from pathlib import Path

import pytest
from PIL import Image, ImageOps

from faceverify import Gallery
from helpers import cli, edit, exiftool, face_ids, roll, tagged

NAME = "Adalberta"


def holding(folder, name=NAME):
    return sorted(path.name for path in folder.iterdir() if name.encode() in path.read_bytes())


def without_marks(folder):
    """As digiKam saves a sidecar again, and as releases 0.3.0 to 0.4.1 wrote them."""
    for sidecar in folder.glob("*.xmp"):
        sidecar.write_text(sidecar.read_text().replace(">faceverify<", "><"))


@pytest.fixture
def named(gallery, library):
    gallery.index(library)
    gallery.name_faces(face_ids(gallery, library, "a0", "a1"), NAME)
    gallery.name_faces(face_ids(gallery, library, "b0"), "Bob")
    return gallery


@pytest.mark.parametrize("then", ["forget the other", "rename and forget"])
def test_an_undone_merge_gives_each_person_their_regions_back(then, named, library):
    named.write_xmp()
    named.merge(NAME, "Bob", force=True)
    named.undo()
    if then == "forget the other":
        named.forget("Bob")
        assert (holding(library), holding(library, "Bob")) == (["a0.png.xmp", "a1.png.xmp"], [])
    else:
        named.rename(NAME, "Eve")
        named.forget("Eve")
        assert (holding(library), holding(library, "Bob")) == ([], ["b0.png.xmp"])


@pytest.mark.parametrize("indexed_since", [False, True])
def test_copied_sidecars_are_cleaned(indexed_since, named, library):
    named.write_xmp()
    without_marks(library)
    shutil.copy(library / "a0.png.xmp", library / "by itself.xmp")
    Image.open(library / "a1.png").resize((138, 168)).save(library / "larger.png")
    exiftool("-overwrite_original", "-XMP:Rating=5", shutil.copy(library / "a1.png.xmp", library / "larger.png.xmp"))
    if indexed_since:
        named.index()
    assert len(named.forget(NAME, dry_run=True).sidecars) == 4
    named.forget(NAME)
    named.index()
    assert holding(library) == [] and roll(named) == {"Bob": 1}


def test_a_sidecars_backups_are_cleaned_and_a_damaged_copy_is_listed(named, library):
    named.write_xmp()
    exiftool("-XMP:Rating=5", library / "a0.png.xmp")
    shutil.copy(library / "a1.png.xmp", library / "a1.png.xmp.bak")
    for stem in ("a1", "b0"):
        (library / f"{stem} cut short.xmp").write_bytes((library / f"{stem}.png.xmp").read_bytes()[:-40])
    assert "a0.png.xmp_original" in holding(library)
    assert named.forget(NAME, dry_run=True).named_in == (str(library / "a1 cut short.xmp"),)
    named.forget(NAME)
    assert holding(library) == ["a1 cut short.xmp"]


def test_a_copy_is_cleaned_after_its_name_was_undone_and_its_folder_removed(named, library):
    named.rename(NAME, "For A While")
    named.write_xmp()
    shutil.copy(library / "a0.png.xmp", library / "by itself.xmp")
    named.undo()
    named.remove_folder(library)
    named.forget(NAME)
    assert holding(library, "For A While") == []


@pytest.mark.parametrize("marked", [False, True])
@pytest.mark.parametrize("history", ["restored", "rebuilt"])
def test_a_gallery_without_the_records_cleans_them_too(history, marked, named, library, tmp_path):
    backup = shutil.copy(named.path, tmp_path / "backup.db")
    named.write_xmp()
    if not marked:
        without_marks(library)
    with Gallery(backup if history == "restored" else tmp_path / "new.db") as other:
        if history == "rebuilt":
            other.index(library)
        other.forget(NAME)
    assert (holding(library), holding(library, "Bob")) == ([], ["b0.png.xmp"])


def test_a_rebuilt_gallery_lists_the_tagged_photos_on_an_unplugged_drive(named, library, tmp_path):
    named.write_xmp()
    with Gallery(tmp_path / "new.db") as rebuilt:
        rebuilt.index(library)
        library.rename(tmp_path / "away")
        assert rebuilt.forget(NAME, dry_run=True).named_in == (str(library / "a0.png"), str(library / "a1.png"))


@pytest.mark.parametrize("drive", ["the indexed folder", "an empty mount point in it"])
def test_forget_says_which_folders_it_could_not_look_in(drive, named, library, bob, tmp_path):
    (inner := library / "drive").mkdir()
    shutil.copy(bob[5], inner)
    named.index()
    assert named.forget(NAME, dry_run=True).unsearched == ()
    (gone := library if drive == "the indexed folder" else inner).rename(tmp_path / "away")
    if gone == inner:
        inner.mkdir()
    forget = ("people", "forget", "--gallery", named.path)
    assert f"cannot look in {gone}," in cli(*forget, NAME, "--dry-run").out
    outcome = cli(*forget, NAME, "--yes")
    assert outcome.code == 0 and "could not be searched" in outcome.err and f"  {gone}\n" in outcome.err
    assert cli(*forget, "Bob", "--yes", "--json").rows[0]["unsearched"] == [str(gone)]


def test_a_namesakes_regions_are_neither_cleaned_nor_listed(gallery, library):
    gallery.index(library)
    gallery.name_faces(face_ids(gallery, library, "a0"), NAME, id="1")
    gallery.name_faces(face_ids(gallery, library, "b0", "b1"), NAME, id="2")
    gallery.write_xmp()
    assert gallery.forget(id="1", dry_run=True).named_in == ()
    gallery.forget(id="1")
    assert holding(library) == ["b0.png.xmp", "b1.png.xmp"]


@pytest.mark.parametrize("photo", ["there", "deleted"])
def test_a_namesakes_region_stays_though_it_lies_just_where_the_forgotten_ones_did(photo, gallery, library):
    edit(Path(shutil.copy(library / "a0.png", library / "twin.png")))
    gallery.index(library)
    gallery.name_faces(face_ids(gallery, library, "a0"), NAME, id="1")
    gallery.name_faces(face_ids(gallery, library, "twin"), NAME, id="2", force=True)
    gallery.write_xmp()
    if photo == "deleted":
        (library / "twin.png").unlink()
    gallery.forget(id="1")
    assert holding(library) == ["twin.png.xmp"]


def test_a_region_with_our_mark_is_cleaned_though_the_face_has_shifted_under_it(named, library, tmp_path):
    named.write_xmp()
    ImageOps.expand(Image.open(library / "a0.png"), 9).resize((92, 112)).save(library / "a0.png")
    with Gallery(tmp_path / "new.db") as rebuilt:
        rebuilt.index(library), rebuilt.forget(NAME)
    assert holding(library) == []


def test_other_programs_files_are_listed_and_left(named, library, ada, bob):
    (library / "a2.xmp").write_bytes(tagged(NAME, area=(0, 0, 1, 1)))
    Image.open(ada[5]).save(library / "region.jpg", xmp=tagged(NAME.upper()))
    for name, field in (("keyword", f"-IPTC:Keywords={NAME}"), ("caption", f"-XMP:Description=With {NAME}, in May")):
        Image.open(bob[5]).save(library / f"{name}.jpg")
        exiftool("-overwrite_original", field, library / f"{name}.jpg")
    exiftool(f"-XMP:Subject={NAME} Smith", f"-XMP:Description={NAME}s", library / "s0.xmp")
    named.index()
    named.rename(NAME, "Renamed Since")
    (result,) = cli("people", "forget", "Renamed Since", "--yes", "--json", "--gallery", named.path).rows
    assert [Path(path).name for path in result["named_in"]] == ["a2.xmp", "caption.jpg", "keyword.jpg", "region.jpg"]
    assert "a2.xmp" in holding(library)
