import shutil

import pytest

from clock import pass_days
from faceverify import FaceVerifyError, Gallery, limits
from faceverify.gallery.people import enrolment
from helpers import cli, edit, exported, face_ids, grouped, is_sound, query, roll, stems, tagged, takeout_json

pytestmark = pytest.mark.both_databases


def test_every_kind_of_step_is_taken_back_in_turn_after_a_restart(gallery, library, ada, tmp_path):
    gallery.enroll("Ada", [library / "a0.png", ada[5]], id="1", metadata=[1])
    gallery.enroll("A. L.", [library / "a0.png", ada[6]], force=True)
    gallery.index(library)
    adas, bobs, strangers = (group for _, group in sorted(grouped(gallery).items()))
    steps = {
        "name": lambda: gallery.name_group(bobs.group, "Bob"),
        "reject": lambda: gallery.reject([*bobs.faces[:2], strangers.faces[0]]),
        "split": lambda: gallery.split_group(adas.group, adas.faces[:2]),
        "ignore": lambda: gallery.ignore_groups(strangers.group),
        "remove": lambda: gallery.remove_faces([face.face for face in gallery.faces_of("Ada")]),
        "merge": lambda: gallery.merge("Ada", "A. L."),
        "rename": lambda: gallery.rename("Bob", "Robert"),
        "update": lambda: gallery.update("Robert", new_id="2", metadata="x"),
        "enroll": lambda: gallery.enroll("Robert", ada[7], metadata="y", replace=True, force=True),
        "remove_folder": lambda: gallery.remove_folder(library),
    }

    def state():
        return exported(gallery, tmp_path / "state.zip"), gallery.groups(), gallery.people()

    states = []
    for take in steps.values():
        states.append(state())
        take()
        assert state() != states[-1]
    for action, before in zip(reversed(steps), reversed(states), strict=True):
        with Gallery(gallery.path) as restarted:
            assert restarted.undo().action == action
        assert state() == before, action
    assert gallery.verify(ada[7], id="1")
    assert [gallery.undo().person, gallery.undo().person, gallery.last_step()] == ["A. L.", "Ada", None]
    assert gallery.people() == [] and query(gallery.path, "SELECT count(*) FROM crops") == [(15,)]


def test_undo_refuses_a_step_that_is_no_longer_the_latest(gallery, ada):
    gallery.enroll("Ada", ada[0])
    gallery.rename("Ada", "Eve")
    shown = gallery.last_step()
    gallery.rename("Eve", "Grace")
    with pytest.raises(FaceVerifyError, match="no longer the latest") as refusal:
        gallery.undo(shown.step)
    assert refusal.value.code == "stale"


def test_undo_loses_nothing_that_tags_brought_since(gallery, library, ada):
    gallery.index(library)
    gallery.name_faces(face_ids(gallery, library, "b0"), "Bob")
    gallery.name_faces(face_ids(gallery, library, "a0"), "Ada")
    gallery.rename("Ada", "Eve")
    (library / "s0.xmp").write_bytes(tagged("Ada"))
    (library / "b1.xmp").write_bytes(tagged("Bob"))
    gallery.index(library)
    gallery.undo()
    assert roll(gallery) == {"Ada": 1, "Ada (2)": 1, "Bob": 2} and gallery.verify(ada[5], "Ada (2)")
    gallery.undo()
    gallery.undo()
    assert roll(gallery) == {"Ada": 1, "Bob": 1} and stems(gallery.faces_of("Bob")) == ["b1"]


def test_undo_takes_back_the_enrolment_and_not_the_renaming_before_it(gallery, ada):
    gallery.enroll("Ada", ada[0], metadata=1)
    gallery.rename("Ada", "Eve")
    gallery.enroll("Eve", ada[1], metadata=2)
    assert cli("undo", "--gallery", gallery.path).out.startswith("undid enroll: Eve, 1 face")
    assert [(one.person, one.photos, one.metadata) for one in gallery.people()] == [("Eve", 1, 1)]


def test_a_folders_enrolment_is_one_step_however_many_transactions_it_took(gallery, ada, bob, tmp_path, monkeypatch):
    monkeypatch.setattr(enrolment, "_PHOTOS_A_TRANSACTION", 1)
    for name, photos in (("Ada", ada), ("Bob", bob)):
        (tmp_path / "in" / name).mkdir(parents=True)
        shutil.copy(photos[0], tmp_path / "in" / name)
    gallery.enroll("Ada", ada[1])
    gallery.enroll_folders(tmp_path / "in")
    assert roll(gallery) == {"Ada": 2, "Bob": 1} and len(gallery.undo().faces) == 2 and roll(gallery) == {"Ada": 1}


def test_an_unplugged_folders_removal_is_undone_without_its_files(gallery, library, ada, tmp_path):
    gallery.index(library)
    gallery.name_faces(face_ids(gallery, library, "a0"), "Ada")
    before = gallery.info(), gallery.groups(), gallery.search(ada[5])
    library.rename(tmp_path / "away")
    gallery.remove_folder(library)
    assert (gallery.info().faces, gallery.groups(), gallery.search(ada[5])) == (1, [], [])
    assert exported(gallery, tmp_path / "all.zip")["faces.jsonl"].count(b"\n") == 1
    assert gallery.undo().folder == str(library)
    assert (gallery.info(), gallery.groups(), gallery.search(ada[5])) == before


def test_a_removed_folders_faces_go_with_forget_or_with_the_step(gallery, library, ada, monkeypatch):
    monkeypatch.setattr(limits, "UNDO_STEPS", 2)
    gallery.enroll("Ada", ada[5:])
    gallery.index(library)
    gallery.remove_folder(library)
    assert gallery.forget("Ada") == len(ada[5:]) + 5
    for name in ("Eve", "Grace"):
        gallery.enroll(name, ada[0], force=True)
    assert query(gallery.path, "SELECT count(*) FROM faces") == [(2,)]


def test_undo_follows_a_photo_that_was_edited_since(gallery, library):
    gallery.index(library)
    gallery.name_faces(face_ids(gallery, library, "a0", "a1"), "Ada")
    gallery.reject(face_ids(gallery, library, "a0"))
    edit(library / "a0.png")
    gallery.index(library)
    gallery.undo()
    assert stems(gallery.faces_of("Ada")) == ["a0", "a1"]


def test_a_removed_face_loses_its_crop_when_it_is_too_late_to_undo(gallery, ada, monkeypatch):
    monkeypatch.setattr(limits, "UNDO_STEPS", 2)
    first, _ = gallery.enroll("Ada", ada[:2])
    gallery.remove_faces(first.face)
    for name, crops in (("Eve", 2), ("Grace", 1)):
        gallery.rename(gallery.people()[0].person, name)
        assert query(gallery.path, "SELECT count(*) FROM crops") == [(crops,)]
    assert query(gallery.path, "SELECT embedding FROM faces WHERE id = ?", first.face) == [(b"",)]


def test_unenroll_takes_back_only_what_that_enrolment_stored(gallery, library, ada, bob):
    gallery.enroll("Ada", ada[5])
    gallery.index(library)
    results = [*gallery.enroll("Ada", [ada[5], library / "a0.png"]), *gallery.enroll("Bob", bob[:2])]
    assert (gallery.unenroll(results), gallery.unenroll(results)) == (3, 0)
    assert roll(gallery) == {"Ada": 1} and gallery.crop(results[-1].face) is None
    assert gallery.identify(bob[0]).faces[0].person is None
    assert [match.confirmed for match in gallery.search(person="Ada")] == [False] * 5


def test_unenroll_brings_back_the_photos_and_the_metadata_that_were_replaced(gallery, ada):
    gallery.enroll("Ada", ada[:3], metadata=1)
    results = gallery.enroll("Ada", ada[3], metadata=2, replace=True)
    gallery.rename("Ada", "Eve")
    assert gallery.unenroll(results) == 1
    assert [(one.person, one.photos, one.metadata) for one in gallery.people()] == [("Eve", 3, 1)]
    assert gallery.undo().action == "rename" and gallery.person("Ada").metadata == 1


def test_unenroll_leaves_the_photos_of_someone_who_was_merged_in(gallery, ada):
    gallery.enroll("Earlier", ada[:2])
    results = gallery.enroll("Later", ada[1:4], force=True)
    gallery.merge("Earlier", "Later")
    gallery.unenroll(results)
    assert stems(gallery.faces_of("Later")) == ["0", "1"]
    assert gallery.undo().action == "merge" and stems(gallery.faces_of("Earlier")) == ["0", "1"]


def test_unenroll_is_refused_where_it_could_not_bring_the_replaced_photos_back(gallery, ada):
    gallery.enroll("Ada", ada[:2])
    results = gallery.enroll("Ada", ada[2], replace=True)
    gallery.enroll("Eve", ada[3], force=True)
    gallery.merge("Ada", "Eve")
    with pytest.raises(FaceVerifyError) as refusal:
        gallery.unenroll(results)
    assert refusal.value.code == "stale" and roll(gallery) == {"Eve": 2}


def test_unenroll_keeps_someone_who_was_there_before_with_no_photo(gallery, library, ada, monkeypatch):
    monkeypatch.setattr(limits, "UNDO_STEPS", 1)
    gallery.index(library)
    gallery.name_faces(face_ids(gallery, library, "a0"), "Ada")
    gallery.reject(face_ids(gallery, library, "a0"))
    assert gallery.unenroll(gallery.enroll("Ada", ada[5])) == 1 and roll(gallery) == {"Ada": 0}


def test_unenroll_leaves_a_face_that_has_since_been_removed(gallery, ada):
    results = gallery.enroll("Ada", ada[:2])
    gallery.remove_faces(results[0].face)
    assert gallery.unenroll(results) == 1
    assert gallery.undo().action == "remove" and roll(gallery) == {"Ada": 1}


@pytest.mark.parametrize("has", ["nothing", "metadata", "a sidecar"])
def test_unenroll_of_an_old_enrolment_drops_only_someone_with_nothing_but_a_name(has, gallery, library, monkeypatch):
    results = gallery.enroll("Ada", library / "a0.png", metadata=1 if has == "metadata" else None)
    if has == "a sidecar":
        gallery.index(library), gallery.write_xmp()
    pass_days(monkeypatch, 40), gallery.tidy()
    assert gallery.unenroll(results) == 1 and roll(gallery) == ({} if has == "nothing" else {"Ada": 0})


def test_unenroll_restores_no_rejection_for_someone_who_has_been_merged_away(gallery, library, ada):
    gallery.enroll("Ada", ada[5]), gallery.enroll("Eve", ada[6], force=True), gallery.index(library)
    gallery.reject(face_ids(gallery, library, "a0"), "Ada")
    results = gallery.enroll("Ada", library / "a0.png", force=True)
    gallery.merge("Ada", "Eve")
    assert gallery.unenroll(results) == 1 and roll(gallery) == {"Eve": 2} and is_sound(gallery.path)


def test_a_name_is_undone_after_the_faces_earlier_person_was_forgotten(gallery, library):
    gallery.index(library)
    for name in ("Ada", "Bob"):
        gallery.name_faces(face_ids(gallery, library, "b0"), name, force=True)
    gallery.forget("Ada")
    assert gallery.undo().person == "Bob" and roll(gallery) == {}


def test_an_undone_merge_gives_back_the_faces_that_files_named_meanwhile(gallery, library):
    (library / "a0.xmp").write_bytes(tagged("Ada"))
    (library / "b0.xmp").write_bytes(tagged("Bob"))
    gallery.index(library)
    gallery.merge("Ada", "Bob", force=True)
    (library / "a1.xmp").write_bytes(tagged("Ada"))
    (library / "a2.png.json").write_text(takeout_json(1e9, "Ada"))
    gallery.index()
    assert roll(gallery) == {"Bob": 4}
    gallery.undo()
    assert stems(gallery.faces_of("Ada")) == ["a0", "a1"]
    gallery.index()
    assert roll(gallery) == {"Ada": 3, "Bob": 1}
