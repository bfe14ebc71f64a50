"""No export carries what was erased or removed, and no import brings it back."""

import json
import shutil
import zipfile

import pytest

from clock import pass_days
from faceverify import AuditTrail, Gallery, GalleryError
from faceverify.gallery.names import name_digest
from helpers import edit, exported, face_ids, query, roll, stored_bytes, tagged, takeout_json

NAME = "Adalberta"


@pytest.fixture
def other(tmp_path, stranger):
    (tmp_path / "other").mkdir()
    with Gallery(tmp_path / "other" / "gallery.db") as opened:
        opened.enroll("Cy", stranger[5])
        yield opened


def test_an_export_has_neither_the_picture_nor_the_path_of_a_removed_face(gallery, ada, tmp_path):
    gallery.remove_faces(gallery.enroll(NAME, ada[:2])[1].face)
    faces = map(json.loads, exported(gallery, tmp_path / "all.zip")["faces.jsonl"].splitlines())
    assert [(face["enrolled_from"], bool(face["jpeg"])) for face in faces] == [(ada[0], True), ("", False)]


def test_an_export_has_no_overdue_record_and_only_the_day_of_a_match(gallery, ada, tmp_path, monkeypatch):
    with AuditTrail(days=5) as trail:
        gallery.audited(trail).enroll(NAME, ada[0])
        pass_days(monkeypatch, 6)
        gallery.audited(trail).verify(ada[1], NAME)
    files = exported(gallery, tmp_path / "all.zip")
    assert [json.loads(line)["action"] for line in files["audit.jsonl"].splitlines()] == ["verify"]
    assert json.loads(files["people.jsonl"])["matched_at"] % 86_400 == 0


def test_an_import_stores_no_picture_of_a_removed_face(gallery, other, ada, tmp_path):
    gallery.enroll(NAME, ada[0])
    files = exported(gallery, tmp_path / "all.zip")
    files["faces.jsonl"] = json.dumps(json.loads(files["faces.jsonl"]) | {"named": None, "removed": [0]})
    with zipfile.ZipFile(tmp_path / "with its picture.zip", "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    other.import_from(archive.filename)
    assert roll(other) == {NAME: 0, "Cy": 1} and query(other.path, "SELECT count(*) FROM crops") == [(1,)]


def test_a_removed_face_does_not_go_back_to_whose_it_was_in_an_older_export(gallery, ada, tmp_path):
    (enrolled,) = gallery.enroll("Eve", ada[0])
    gallery.export_to(tmp_path / "older.zip")
    gallery.name_faces([enrolled.face], NAME), gallery.remove_faces(enrolled.face)
    gallery.import_from(tmp_path / "older.zip")
    assert roll(gallery) == {NAME: 0, "Eve": 0}


def test_a_forgotten_face_does_not_return_from_an_export_made_before_its_photo_was_edited(gallery, ada, tmp_path):
    (folder := tmp_path / "photos").mkdir()
    shutil.copy(ada[0], photo := folder / "a.png")
    gallery.index(folder), gallery.export_to(tmp_path / "older.zip")
    edit(photo), gallery.index(), gallery.enroll(NAME, ada[1:3])
    assert gallery.forget(NAME) == 3
    gallery.import_from(tmp_path / "older.zip")
    assert query(gallery.path, "SELECT id FROM faces") == []


def test_a_forgotten_face_stays_out_of_a_copy_of_the_gallery_after_an_edit(gallery, other, library, tmp_path):
    gallery.index(library), gallery.name_faces(face_ids(gallery, library, "a0"), NAME), gallery.forget(NAME)
    gallery.export_to(tmp_path / "all.zip"), other.import_from(tmp_path / "all.zip")
    edit(library / "a0.png")
    assert other.index().changed == 1 and other.faces_in(library / "a0.png") == []


def test_an_import_leaves_no_tag_or_list_by_which_someone_erased_could_return(gallery, other, library, group, tmp_path):
    (library / "b0.xmp").write_bytes(tagged(NAME))
    shutil.copy(group, library / "party.png")
    (library / "party.png.json").write_text(takeout_json(1562270700, NAME, title="party.png"))
    gallery.index(library), gallery.reject(face_ids(gallery, library, "b0"))
    gallery.export_to(tmp_path / "older.zip"), gallery.forget(NAME)
    other.apply_erasures(gallery.erasures()), other.import_from(tmp_path / "older.zip")
    assert name_digest(NAME) not in stored_bytes(other.path)
    other.index(again=True)
    assert roll(other) == {"Cy": 1}


def test_an_import_leaves_out_someone_who_was_erased_as_one_of_the_two_merged_into_them(gallery, other, ada, tmp_path):
    gallery.enroll(NAME, ada[0]), gallery.export_to(tmp_path / "first.zip")
    other.import_from(tmp_path / "first.zip"), other.forget(NAME)
    gallery.enroll("Second", ada[1:4], force=True), gallery.merge(NAME, "Second")
    gallery.export_to(tmp_path / "merged.zip"), other.import_from(tmp_path / "merged.zip")
    assert roll(other) == {"Cy": 1}


def test_erasures_are_not_applied_to_a_gallery_that_is_yet_to_be_restored(tmp_path):
    with pytest.raises(GalleryError, match="restore the backup first"):
        Gallery(tmp_path / "missing.db", missing_ok=True).apply_erasures(["0" * 24])
