"""Which faces, steps and traces `forget` takes, and which it leaves."""

import contextlib
import shutil
import sqlite3

import pytest

from clock import pass_days
from faceverify import FaceVerifyError, Gallery, UnknownPersonError
from faceverify.gallery.names import name_digest
from faceverify.gallery.people import forgetting
from faceverify.gallery.store import Store
from faceverify.gallery.store.sqlite import SQLite
from helpers import cli, face_ids, is_sound, query, roll, stored_bytes, tagged

NAME = "Adalberta Quixote"


@pytest.fixture
def hers(make):
    make.crowd(10)
    make.enroll(NAME, embedding := make.face())
    return embedding


def refusal(call, *arguments, **options):
    with pytest.raises(FaceVerifyError) as raised:
        call(*arguments, **options)
    return raised.value.code


# Faces


def test_a_face_that_is_theirs_only_by_its_group_goes_though_nobody_has_listed_the_groups(make, gallery, hers):
    now = make.like(hers, 0.7)
    for _ in range(4):
        make.indexed(make.like(now, 0.9))
    _, faces = make.indexed(make.face((now, 0.7), (hers, -0.4)))
    assert gallery.forget(NAME) == 6 and gallery.faces(faces) == []


def test_a_near_match_is_listed_and_stays(make, gallery, hers):
    _, faces = make.indexed(make.like(hers, 0.22))
    assert [face.face for face in gallery.forget(NAME, dry_run=True).near] == faces
    assert gallery.forget(NAME) == 1 and len(gallery.faces(faces)) == 1


def test_the_indexed_copy_of_an_enrolled_face_goes_though_its_folder_was_removed(make, gallery, hers):
    photo, (face,) = make.indexed(make.face())
    gallery.enroll(NAME, photo, force=True), gallery.remove_folder("/made"), gallery.forget(NAME)
    assert gallery.crop(face) is None


def test_a_photo_that_was_kept_only_for_their_name_goes_with_its_other_faces(make, gallery, hers, monkeypatch):
    _, (named, stranger) = make.indexed(make.like(hers, 0.9), make.face())
    gallery.name_faces([named], NAME), gallery.remove_folder("/made"), pass_days(monkeypatch, 40), gallery.tidy()
    assert gallery.crop(stranger)
    gallery.forget(NAME)
    assert gallery.crop(stranger) is None


def test_an_enrolled_face_that_was_rejected_goes_too(gallery, ada):
    _, rejected = gallery.enroll(NAME, ada[:2])
    crop = gallery.crop(rejected.face)
    gallery.reject(rejected.face), gallery.forget(NAME)
    assert crop[-200:] not in stored_bytes(gallery.path) and query(gallery.path, "SELECT id FROM faces") == []


def test_a_photo_that_another_account_has_too_is_still_indexed(gallery, library):
    for name in (NAME, "Second"):
        gallery.enroll(name, library / "a0.png", force=True)
    gallery.forget(NAME), gallery.index(library)
    assert [face.person for face in gallery.faces_in(library / "a0.png")] == ["Second"]


def test_enrolling_one_forgotten_face_of_a_photo_leaves_the_other_forgotten(gallery, group, tmp_path):
    (folder := tmp_path / "party").mkdir()
    photo = shutil.copy(group, folder)
    left, middle, right = sorted(face.box for face in gallery.pipeline.find_faces(photo).faces)
    for box in (left, right):
        gallery.enroll(NAME, photo, face=box), gallery.forget(NAME)
    gallery.enroll(NAME, photo, face=left), gallery.index(folder)
    assert sorted(face.box for face in gallery.faces_in(photo)) == [left, middle]


def test_the_forgotten_do_not_crowd_someone_else_out_of_an_answer(make, gallery, hers):
    probe = make.like(hers, 0.5)
    for number in range(6):
        make.enroll(f"Nearer {number}", make.like(probe, 0.9), force=True)
    assert make.who(probe).code == "look_alike"
    for number in range(6):
        gallery.forget(f"Nearer {number}")
    assert make.who(probe).person == NAME


# Namesakes


def test_a_namesake_keeps_their_tags_and_the_folder_that_they_were_enrolled_from(gallery, library, ada, bob, tmp_path):
    (library / "a0.xmp").write_bytes(tagged(NAME))
    (folder := tmp_path / NAME).mkdir()
    gallery.index(library), gallery.enroll(NAME, photo := shutil.copy(ada[5], folder))
    gallery.update(NAME, new_id="1"), gallery.enroll(NAME, bob[5], id="2")
    gallery.forget(id="2")
    assert [face.photo for face in gallery.faces_of(id="1") if face.enrolled] == [photo]
    assert query(gallery.path, "SELECT tag FROM faces WHERE tag IS NOT NULL") == [(name_digest(NAME),)]


# The history


def test_a_step_about_nothing_but_their_guessed_faces_goes(make, gallery, hers):
    for _ in range(3):
        make.indexed(make.like(hers, 0.9))
    gallery.ignore_groups(gallery.groups()[0].group), gallery.forget(NAME)
    assert {step.action for step in gallery.steps()} == {"enroll"}


def test_an_enrolment_that_brought_a_forgotten_photo_back_leaves_no_step(gallery, ada):
    for _ in range(2):
        gallery.enroll(NAME, ada[0]), gallery.forget(NAME)
    assert gallery.steps() == []


def test_a_step_that_they_shared_loses_their_name_and_can_be_undone_for_the_rest(gallery, ada, bob, tmp_path):
    for name, photo in ((NAME, ada[0]), ("Bob", bob[0])):
        (folder := tmp_path / "people" / name).mkdir(parents=True)
        shutil.copy(photo, folder)
    gallery.enroll_folders(folder.parent), gallery.forget(NAME)
    assert NAME.encode() not in stored_bytes(gallery.path)
    assert gallery.undo().person == "Bob" and roll(gallery) == {} and is_sound(gallery.path)


# Changes meanwhile


def test_a_plan_is_refused_once_the_name_and_the_faces_are_someone_elses(gallery, ada):
    (enrolled,), plan = gallery.enroll(NAME, ada[0]), gallery.forget(NAME, dry_run=True)
    gallery.rename(NAME, "Eve"), gallery.name_faces([enrolled.face], NAME)
    assert refusal(gallery.forget, NAME, shown=plan) == "stale" and roll(gallery) == {NAME: 1, "Eve": 0}


def test_a_plan_is_refused_once_someone_has_been_merged_in_even_with_no_face(gallery, ada, bob):
    gallery.enroll(NAME, ada[0]), gallery.remove_faces(gallery.enroll("Bob", bob[0])[0].face)
    plan = gallery.forget(NAME, dry_run=True)
    gallery.merge("Bob", NAME)
    assert [refusal(gallery.forget, NAME, shown=shown) for shown in (plan, plan.token)] == ["stale"] * 2


def test_nobody_is_erased_if_the_name_changes_hands_while_the_folders_are_searched(gallery, ada, bob, monkeypatch):
    def slowly(*arguments, real=forgetting.find_mentions, **options):
        gallery.rename(NAME, "Eve"), gallery.rename("Bob", NAME)
        return real(*arguments, **options)

    gallery.enroll(NAME, ada[0]), gallery.enroll("Bob", bob[0])
    monkeypatch.setattr(forgetting, "find_mentions", slowly)
    assert refusal(gallery.forget, NAME) == "stale" and roll(gallery) == {NAME: 1, "Eve": 1}


def test_the_command_refuses_a_token_that_no_longer_holds(gallery, library, ada):
    forget = "people", "forget", NAME, "--gallery", gallery.path
    gallery.enroll(NAME, ada[5])
    token = cli(*forget, "--dry-run", "--json").rows[0]["token"]
    gallery.index(library)
    assert cli(*forget, "--yes", "--shown", token).is_refusal("has changed") and face_ids(gallery, library, "a0")


# Wiping the file


def leave_in_free_pages(path):
    """As SQLite does when it moves a row from one page to another."""
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.executescript(f"PRAGMA secure_delete = OFF; CREATE TABLE old AS SELECT '{NAME * 20_000}'; DROP TABLE old")


def test_copies_of_the_name_in_the_files_free_space_are_wiped(gallery, ada):
    gallery.enroll(NAME, ada[0]), leave_in_free_pages(gallery.path)
    gallery.forget(NAME)
    assert NAME.encode() not in stored_bytes(gallery.path)


def test_a_forget_that_a_reader_keeps_from_wiping_says_so_and_is_finished_by_another(gallery, ada, monkeypatch):
    monkeypatch.setattr("faceverify.gallery.store.sqlite.PATIENCE_SECONDS", 0.05)
    monkeypatch.setattr("faceverify.gallery.store.transaction._ERASURE_PATIENCE_SECONDS", 0)
    gallery.enroll(NAME, ada[0])
    with Store(gallery.path).reading(long=True) as tx:
        assert tx.people.count() == 1
        assert refusal(gallery.forget, NAME) == "busy"
    assert gallery.forget(NAME) == 0 and NAME.encode() not in stored_bytes(gallery.path)
    with pytest.raises(UnknownPersonError):
        gallery.forget(NAME)


def test_an_erasure_during_another_ones_wiping_is_wiped_on_the_next_opening(gallery, ada, bob, monkeypatch):
    def purge(database, wait, real=SQLite.purge):
        real(database, wait)
        with other.writing() as tx:  # as a second `forget` that is then killed
            tx.erase(number, [enrolled.face])
        leave_in_free_pages(gallery.path)

    (enrolled,), _ = gallery.enroll(NAME, ada[0]), gallery.enroll("Bob", bob[0])
    other, number = Store(gallery.path), gallery.person(NAME).number
    with monkeypatch.context() as patch:
        patch.setattr(SQLite, "purge", purge)
        gallery.forget("Bob")
    Gallery(gallery.path).close()
    assert NAME.encode() not in stored_bytes(gallery.path)
