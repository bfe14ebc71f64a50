import json
import os
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from faceverify import FaceVerifyError, Gallery
from faceverify.gallery.photos import scan
from faceverify.media import folders
from helpers import face_ids, query, roll, stems

pytestmark = pytest.mark.both_databases


def counts(result):
    return result.added, result.changed, result.removed, result.unchanged


def names(matches):
    return sorted(Path(match.photo).name for match in matches)


ADAS = [f"a{number}.png" for number in range(5)]


def test_search_finds_a_person_best_first(gallery, library, ada):
    result = gallery.index(library)
    assert (counts(result), result.faces, result.skipped) == ((15, 0, 0, 0), 15, ())
    matches = gallery.search(ada[0])
    assert names(matches) == ADAS and matches[0].similarity == pytest.approx(1, abs=1e-3)
    assert matches == sorted(matches, key=lambda match: -match.similarity)
    assert gallery.search(ada[0], limit=2) == matches[:2]
    gallery.enroll("Ada", ada[5:])
    assert names(gallery.search(person="Ada")) == ADAS


def test_added_changed_moved_and_deleted_photos_are_noticed(gallery, library, ada, bob):
    gallery.index(library)
    assert counts(gallery.index(library)) == (0, 0, 0, 15)
    (library / "new").mkdir()
    (library / "a0.png").rename(library / "new" / "moved.png")
    (library / "a1.png").unlink()
    shutil.copy(bob[5], library / "a2.png")
    shutil.copy(library / "a3.png", library / "copy.png")
    os.utime(library / "a4.png", (0, 0))
    assert counts(gallery.index(library)) == (2, 1, 2, 12)
    assert names(matches := gallery.search(ada[0])) == ["a3.png", "a4.png", "moved.png"]
    assert [path for match in matches for path in match.copies] == [str(library / "copy.png")]
    assert (gallery.info().photos, gallery.info().faces) == (15, 14)


def test_a_photo_replaced_with_its_size_and_time_kept_is_noticed(gallery, ada, bob, tmp_path):
    (tmp_path / "in").mkdir()
    for source in (ada[0], bob[0]):
        Image.open(source).save(tmp_path / "in" / "photo.bmp")
        os.utime(tmp_path / "in" / "photo.bmp", (1, 1))
        result = gallery.index(tmp_path / "in")
    assert result.changed == 1 and gallery.search(ada[0]) == []


def test_identical_and_moved_files_are_looked_at_once_and_never_written(gallery, library, monkeypatch):
    looked_at, analyse = [], scan._analysed_apart
    monkeypatch.setattr(scan, "_analysed_apart", lambda *given: looked_at.extend(given[-1].files) or analyse(*given))
    shutil.copytree(library, library / "backup")
    before = {path: path.stat().st_ctime_ns for path in library.rglob("*")}
    assert gallery.index(library, library / "backup").added == 30
    assert before == {path: path.stat().st_ctime_ns for path in library.rglob("*")}
    (library / "backup").rename(library / "elsewhere")
    assert counts(gallery.index(library)) == (15, 0, 15, 15)
    assert len(looked_at) == 15


def test_what_cannot_be_read_is_listed_each_time_and_clutter_is_ignored(gallery, library, ada):
    (library / "empty.jpg").touch()
    (library / "text.jpg").write_text("not a picture")
    (library / "cut.png").write_bytes(Path(ada[0]).read_bytes()[:900])
    (library / "broken.jpg").symlink_to("nowhere")
    (library / "loop.jpg").symlink_to("loop.jpg")
    (library / "circle").symlink_to(library)
    os.mkfifo(library / "pipe.jpg")
    (library / "notes.txt").write_text("ignored")
    for clutter in ("._a0.png", ".thumbnails/a.png", "@eaDir/a.png"):
        (library / clutter).parent.mkdir(exist_ok=True)
        shutil.copy(ada[0], library / clutter)
    shutil.copy(ada[5], library / "no-extension")
    shutil.copy(ada[6], library / "photo.bak")
    first, second = gallery.index(library), gallery.index(library)
    assert names(first.skipped) == ["broken.jpg", "cut.png", "empty.jpg", "loop.jpg", "pipe.jpg", "text.jpg"]
    assert first.ignored == {".txt": 1}
    assert (counts(first), counts(second), second.skipped) == ((17, 0, 0, 0), (0, 0, 0, 17), first.skipped)


def test_a_missing_or_empty_folder_removes_nothing_unless_pruned(gallery, library, tmp_path):
    gallery.index(library)
    library.rename(tmp_path / "unplugged")
    with pytest.raises(FaceVerifyError, match="plug in the drive"):
        gallery.index(library)
    library.mkdir()
    result = gallery.index(library)
    assert result.removed == 0 and "unplugged" in result.skipped[0].reason and gallery.info().photos == 15
    library.rmdir()
    assert gallery.index(library, prune=True).removed == 15 and gallery.info().faces == 0


def test_a_drive_missing_inside_the_folder_removes_nothing(gallery, library, ada, tmp_path):
    shutil.copytree(Path(ada[0]).parent, tmp_path / "drive")
    (library / "linked").symlink_to(tmp_path / "drive")
    shutil.copytree(tmp_path / "drive", library / "mounted")
    gallery.index(library)
    shutil.rmtree(tmp_path / "drive")
    for path in [*(library / "mounted").iterdir(), library / "b0.png"]:
        path.unlink()
    result = gallery.index(library)
    assert (result.removed, names(result.skipped)) == (1, ["linked", "mounted"])


def test_indexing_one_folder_leaves_its_namesake_alone(gallery, library, tmp_path):
    gallery.index(shutil.copytree(library, tmp_path / "library2"))
    assert counts(gallery.index(library)) == (15, 0, 0, 0) and gallery.info().photos == 30


def test_paths_that_are_not_utf8_are_indexed(gallery, library, ada):
    odd = os.fsdecode(os.fsencode(library) + b"/caf\xe9.png")
    shutil.copy(ada[5], odd)
    gallery.index(library)
    assert gallery.search(ada[5])[0].photo == odd and gallery.index(library).unchanged == 16


@pytest.fixture
def nested(library):
    for letter in "ab":
        (library / letter).mkdir()
        for path in library.glob(f"{letter}?.png"):
            path.rename(library / letter / path.name)
    return library


@pytest.mark.parametrize("history", ["plain", "indexed by itself first", "exported and imported"])
def test_a_missing_or_empty_subfolder_keeps_its_photos(history, gallery, nested, tmp_path):
    gallery.index(*[nested / "a"] * (history == "indexed by itself first") or [nested])
    gallery.index(nested)
    if history == "exported and imported":
        gallery.export_to(tmp_path / "all.zip")
        gallery = Gallery(tmp_path / "copy.db")
        gallery.import_from(tmp_path / "all.zip")
    shutil.copy(nested / "b/b0.png", nested / "one copy.png")
    for folder in "ab":
        (nested / folder).rename(tmp_path / f"unplugged {folder}")
    (nested / "a").mkdir()
    result = gallery.index()
    assert (result.removed, stems(result.skipped), gallery.info().photos) == (0, ["a", "b"], 16)
    assert gallery.index(prune=True).removed == 10


@pytest.mark.parametrize("which", ["indexed folder", "subfolder"])
def test_a_renamed_folder_is_recognised(which, gallery, nested, ada):
    gallery.index(nested)
    gallery.name_faces(face_ids(gallery, nested / "a", "a0"), "Ada")
    root = nested.rename(nested.with_name("new")) if which == "indexed folder" else nested
    (root / "a").rename(root / "renamed")
    result = gallery.index(root)
    assert result.added == result.removed == (15 if which == "indexed folder" else 5) and not result.skipped
    assert [Path(match.photo).exists() for match in gallery.search(person="Ada")] == [True] * 5
    assert [(folder.folder, folder.photos) for folder in gallery.folders()] == [(str(root), 15)]


def test_folders_are_listed_refreshed_together_and_removed(gallery, nested, ada):
    with pytest.raises(FaceVerifyError, match="no gallery"):
        gallery.index()
    gallery.index(nested / "a")
    gallery.index(nested / "b")
    gallery.name_faces(face_ids(gallery, nested / "a", "a0"), "Ada")
    shutil.copy(ada[5], nested / "b")
    assert counts(gallery.index()) == (1, 0, 0, 10)
    assert gallery.remove_folder(nested / "a") == 5 and counts(gallery.index()) == (0, 0, 0, 6)
    gallery.index(nested)
    assert [folder.folder for folder in gallery.folders()] == [str(nested)] and stems(gallery.faces_of("Ada")) == ["a0"]
    with pytest.raises(FaceVerifyError, match="lies inside"):
        gallery.remove_folder(nested / "a")


def test_subfolders_are_read_where_a_drive_gives_every_folder_inode_zero(gallery, nested, monkeypatch):
    stat = os.stat

    def without_inode(*arguments, **options):
        status = stat(*arguments, **options)
        return os.stat_result((status[0], 0, *status[2:]), {"st_mtime_ns": 1, "st_ctime_ns": 1})

    monkeypatch.setattr(os, "stat", without_inode)
    assert gallery.index(nested).added == 15


def test_a_better_detector_looks_again_and_keeps_every_name(gallery, library):
    gallery.index(library)
    named, (missed,) = face_ids(gallery, library, "a0", "a1"), face_ids(gallery, library, "b0")
    gallery.name_faces(named, "Ada")
    query(gallery.path, "UPDATE contents SET detector = 'an earlier one'")
    query(gallery.path, "UPDATE faces SET code = 'too_blurred' WHERE id = ?", named[0])
    ((geometry,),) = query(gallery.path, "SELECT geometry FROM faces WHERE id = ?", missed)
    elsewhere = json.dumps(json.loads(geometry) | {"box": [0, 0, 5, 99]})
    query(gallery.path, "UPDATE faces SET geometry = ? WHERE id = ?", elsewhere, missed)
    result = gallery.index()
    assert (counts(result), result.faces, gallery.info().faces) == ((0, 0, 0, 15), 1, 15)
    assert stems(gallery.faces_of("Ada")) == ["a0", "a1"] and roll(gallery) == {"Ada": 2}
    assert gallery.faces([missed]) == [] and gallery.index().faces == 0


@pytest.mark.parametrize("emptied", [slice(None), slice(-1), slice(1, None)])
def test_a_chain_of_folders_is_listed_a_few_times_each(gallery, ada, tmp_path, monkeypatch, emptied):
    photos = [tmp_path.joinpath(*"d" * depth, "a.png") for depth in range(1, 61)]
    for photo in photos:
        photo.parent.mkdir()
        shutil.copy(ada[0], photo)
    gallery.index(tmp_path / "d")
    for photo in photos[emptied]:
        photo.unlink()
    listed, list_folder = [], folders.list_folder
    monkeypatch.setattr(folders, "list_folder", lambda path, *rest: listed.append(path) or list_folder(path, *rest))
    result = gallery.index()
    assert (result.removed, len(result.skipped)) == ((59, 0) if emptied.stop else (0, 1))
    assert len(listed) <= 3 * len(photos)


@pytest.mark.parametrize("name", ["faces", "faces.gallery", "faces.db"])
def test_a_gallery_inside_an_indexed_folder_keeps_its_locks(library, name):
    probe = "import sqlite3, sys; sqlite3.connect(sys.argv[1], 0).execute('BEGIN IMMEDIATE')"
    with Gallery(library / name) as gallery:
        gallery.index(library)
        for long in (False, True):
            with gallery._store.writing(long=long):
                folders.list_folder(str(library))
                other = subprocess.run([sys.executable, "-c", probe, gallery.path], capture_output=True, text=True)
            assert "locked" in other.stderr
        assert gallery.index().skipped == ()


@pytest.mark.sqlite_only
def test_an_old_sqlite_is_named_as_the_cause(gallery, library, monkeypatch):
    gallery.index(library)
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(FaceVerifyError, match=r"needs SQLite 3\.35"):
        Gallery(gallery.path).info()
