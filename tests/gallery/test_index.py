import os
import shutil
from pathlib import Path

import pytest
from PIL import Image

from faceverify import FaceVerifyError
from faceverify.faces.pipeline import Pipeline
from helpers import query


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
    assert names(gallery.search(ada[0])) == ["a3.png", "a4.png", "copy.png", "moved.png"]
    assert (gallery.info().photos, gallery.info().faces) == (15, 14)


def test_a_photo_replaced_with_its_size_and_time_kept_is_noticed(gallery, ada, bob, tmp_path):
    (tmp_path / "in").mkdir()
    for source in (ada[0], bob[0]):
        Image.open(source).save(tmp_path / "in" / "photo.bmp")
        os.utime(tmp_path / "in" / "photo.bmp", (1, 1))
        result = gallery.index(tmp_path / "in")
    assert result.changed == 1 and gallery.search(ada[0]) == []


def test_identical_and_moved_files_are_looked_at_once_and_never_written(gallery, library, monkeypatch):
    looked_at, see_together = [], Pipeline.see_together
    monkeypatch.setattr(
        Pipeline, "see_together", lambda self, photos: looked_at.extend(photos) or see_together(self, photos)
    )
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
    query(gallery.path, "UPDATE photos SET own_drive = 1 WHERE instr(CAST(path AS TEXT), '/mounted/')")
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
