import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from faceverify import FaceVerifyError, Gallery
from faceverify.gallery.names import name_digest
from helpers import (
    cli,
    face_ids,
    finished,
    is_sound,
    kill_at,
    query,
    roll,
    spawn,
    stems,
    stored_bytes,
    tagged,
    wait_until,
)

pytestmark = pytest.mark.both_databases
NAME = "Adalberta Quixote"


def test_forgetting_leaves_no_name_path_embedding_or_crop(gallery, library, ada, bob, group, tmp_path):
    shutil.copy(group, library)
    private = shutil.copy(ada[5], tmp_path / "private-source.png")
    gallery.enroll(NAME, [private, ada[6], ada[7]])
    gallery.enroll("Bob", bob[5:])
    gallery.index(library)
    gallery.groups()
    gallery.rename(NAME, "An Earlier Name")
    gallery.rename("An Earlier Name", NAME)
    theirs = [match.face for match in gallery.search(person=NAME)] + [face.face for face in gallery.faces_of(NAME)]
    traces = [NAME.encode(), NAME.lower().encode(), b"private-source", b"Earlier Name"]
    traces += [template[:32] for (template,) in query(gallery.path, "SELECT template FROM people WHERE name = ?", NAME)]
    for face in theirs:
        traces += [
            gallery.crop(face)[700:732],
            query(gallery.path, "SELECT embedding FROM faces WHERE id = ?", face)[0][0][:32],
        ]
    assert len(theirs) == 9 and all(trace in stored_bytes(gallery.path) for trace in traces)

    with Gallery(gallery.path) as elsewhere:
        assert elsewhere.search(ada[0])
        assert gallery.forget(NAME) == 9
        assert elsewhere.search(ada[0]) == [] and elsewhere.identify(ada[0]).faces[0].person is None
    assert not any(trace in stored_bytes(gallery.path) for trace in traces)
    assert is_sound(gallery.path) and len(gallery.search(person="Bob")) == 6


def test_a_forgotten_face_does_not_return_with_its_photo(gallery, library, ada, tmp_path):
    gallery.enroll(NAME, ada[5:])
    gallery.index(library)
    gallery.forget(NAME)
    assert gallery.index(library).unchanged == 15
    Image.open(library / "a0.png").convert("RGB").save(library / "a0.png")
    assert gallery.index(library).changed == 1
    moved = library.rename(tmp_path / "moved")
    gallery.index(library, prune=True)
    assert gallery.index(moved).faces == 10
    assert gallery.search(ada[0]) == []


@pytest.mark.sqlite_only
def test_an_interrupted_forget_is_finished_on_the_next_opening(gallery, ada):
    gallery.enroll(NAME, ada)
    gallery.close()
    kill_at("VACUUM", "people", "forget", NAME, "--yes", "--gallery", gallery.path)
    Gallery(gallery.path).close()
    assert query(gallery.path, "PRAGMA freelist_count") == [(0,)] and NAME.encode() not in stored_bytes(gallery.path)


@pytest.mark.sqlite_only
def test_forgetting_makes_no_copy_in_the_temporary_folder(gallery, ada, bob, tmp_path):
    gallery.enroll(NAME, ada)
    gallery.enroll("Bob", bob[0])
    query(gallery.path, "UPDATE crops SET jpeg = zeroblob(50000000) WHERE face = ?", gallery.faces_of("Bob")[0].face)
    (temporary := tmp_path / "temporary").mkdir()
    os.utime(temporary, (1, 1))  # Making a file there, even one that is unlinked at once, would change this.
    environment = os.environ | {"TMPDIR": str(temporary), "SQLITE_TMPDIR": str(temporary)}
    assert finished(spawn("people", "forget", NAME, "--yes", "--gallery", gallery.path, env=environment)).code == 0
    assert temporary.stat().st_mtime == 1


def test_photos_that_were_only_enrolled_do_not_return_when_indexed(gallery, library, ada):
    gallery.enroll(NAME, sorted(library.glob("a?.png")))
    gallery.forget(NAME)
    assert gallery.index(library).faces == 10 and gallery.search(ada[5]) == []
    gallery.enroll(NAME, library / "a0.png")
    gallery.index(library)
    assert stems(gallery.search(person=NAME)) == ["a0"]


@pytest.mark.parametrize("meanwhile", ["nothing", "renamed", "other photos", "merged"])
def test_an_older_export_does_not_bring_them_back(meanwhile, gallery, library, ada, tmp_path):
    gallery.enroll(NAME, ada[5:7])
    gallery.index(library)
    gallery.export_to(tmp_path / "older.zip")
    name = "Someone" if meanwhile in ("renamed", "merged") else NAME
    if meanwhile == "renamed":
        gallery.rename(NAME, name)
    elif meanwhile != "nothing":
        gallery.enroll(name, ada[7], force=True, replace=True)
    if meanwhile == "merged":
        gallery.merge(NAME, name)
    gallery.forget(name)
    gallery.import_from(tmp_path / "older.zip")
    assert (gallery.people(), gallery.search(ada[0]), gallery.info().faces) == ([], [], 10)
    assert NAME.encode() not in stored_bytes(gallery.path)


def test_an_older_export_does_not_bring_back_a_face_that_was_replaced(gallery, ada, tmp_path):
    gallery.enroll(NAME, ada[0])
    gallery.enroll(NAME, ada[1], replace=True)
    gallery.export_to(tmp_path / "older.zip")
    gallery.forget(NAME)
    gallery.import_from(tmp_path / "older.zip")
    assert query(gallery.path, "SELECT count(*) FROM faces") == [(0,)]


def test_no_hash_of_the_name_stays_on_a_face_whose_tag_was_rejected(gallery, library, tmp_path):
    for photo in ("a0", "b0"):
        (library / f"{photo}.xmp").write_bytes(tagged(NAME))
    gallery.index(library)
    gallery.reject(face_ids(gallery, library, "b0"))
    gallery.rename(NAME, "Eve")
    assert name_digest(NAME) in stored_bytes(gallery.path)
    gallery.forget("Eve")
    gallery.index(again=True)
    assert name_digest(NAME) not in stored_bytes(gallery.path) and gallery.people() == []


def test_their_folders_name_does_not_stay_on_a_face_that_went_to_someone_else(gallery, ada, bob, tmp_path):
    (folder := tmp_path / "people" / NAME).mkdir(parents=True)
    shutil.copy(ada[0], folder)
    shutil.copy(bob[1], folder)
    _, misfiled = gallery.enroll_folders(folder.parent, force=True)
    gallery.name_faces([misfiled.face], "Bob", force=True)
    gallery.forget(NAME)
    assert NAME.encode() not in stored_bytes(gallery.path) and stems(gallery.faces_of("Bob")) == ["1"]


def test_forgets_at_once_all_finish(gallery, samples):
    names = [f"Person {number}" for number in range(12)]
    for name, pictures in zip(names, samples, strict=False):
        gallery.enroll(name, pictures[0], force=True)

    def forget(name):
        with Gallery(gallery.path) as own:
            return own.forget(name)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(forget, names)) == [1] * 12
    assert b"Person" not in stored_bytes(gallery.path)


def test_a_forget_that_has_erased_outwaits_another_program(gallery, ada, monkeypatch):
    """In a large gallery, a second `forget` holds the file for longer than any other change would wait."""
    monkeypatch.setattr("faceverify.gallery.store.sqlite.PATIENCE_SECONDS", 0.05)
    gallery.enroll(NAME, ada[0])
    with Gallery(gallery.path) as other, ThreadPoolExecutor(1) as pool:
        with other._store.reading(long=True) as tx:
            assert tx.people.count() == 1
            forgetting = pool.submit(gallery.forget, NAME)
            wait_until(lambda: not gallery.people())
            time.sleep(0.5)
        assert forgetting.result() == 1
    assert NAME.encode() not in stored_bytes(gallery.path)


def test_a_wrong_photo_takes_no_other_face_of_that_stranger(gallery, library, ada, bob):
    gallery.enroll(NAME, [*ada[5:], bob[5]], force=True)
    gallery.index(library)
    listed, plan = gallery.search(person=NAME), gallery.forget(NAME, dry_run=True)
    assert {face.face for face in plan.faces} == {face.face for face in (*listed, *gallery.faces_of(NAME))}
    assert gallery.forget(NAME) == len(plan.faces) and stems(gallery.search(bob[0])) == [f"b{n}" for n in range(5)]


def test_forgetting_erases_few_strangers_among_real_photos(gallery, shared):
    people = sorted((shared / "photos/people").iterdir())[:30]
    gallery.index(*people)
    for folder in people[:10]:
        gallery.enroll(folder.name, sorted(folder.iterdir())[:3], face="center", force=True)
    gallery.enroll("person02", people[0].parent / "person04/1.jpg", face="center", force=True)
    taken = {
        (folder.name, os.path.relpath(face.photo, people[0].parent))
        for folder in people[:10]
        for face in gallery.forget(folder.name, dry_run=True).faces
    }
    assert [pair for pair in taken if not pair[1].startswith(pair[0])] == [("person02", "person04/1.jpg")]
    assert len(taken) > 45


def test_only_what_was_shown_is_erased(gallery, library, ada):
    gallery.enroll(NAME, ada[6:])
    gallery.index(library)
    plan = gallery.forget(NAME, dry_run=True)
    shutil.copy(ada[5], library / "unseen.png")
    gallery.index(library)
    gallery.forget(NAME, shown=plan)
    assert stems(gallery.search(ada[0])) == ["unseen"]


def test_forgetting_is_final_and_leaves_others_history(gallery, library, ada):
    gallery.index(library)
    gallery.name_faces(face_ids(gallery, library, "b0"), "Bob")
    gallery.name_faces(face_ids(gallery, library, "a0", "a1"), "Merged Away")
    gallery.enroll(NAME, ada[5:], force=True)
    gallery.merge("Merged Away", NAME)
    gallery.remove_faces(gallery.faces_of(NAME)[-1].face)
    gallery.forget(NAME)
    assert b"Merged Away" not in stored_bytes(gallery.path)
    assert query(gallery.path, "SELECT count(*) FROM faces") == [(10,)]
    assert gallery.undo().person == "Bob" and roll(gallery) == {}
    with pytest.raises(FaceVerifyError, match="nothing to undo"):
        gallery.undo()


def test_the_command_shows_the_list_before_it_asks(gallery, library, ada, monkeypatch):
    gallery.enroll(NAME, ada[5])
    gallery.index(library)
    forget = ["people", "forget", NAME, "--gallery", gallery.path]
    assert cli(*forget, "--dry-run").out.count("erase face") == 6 and roll(gallery) == {NAME: 1}
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("click.termui.visible_prompt_func", lambda prompt: "n")
    declined = cli(*forget)
    assert (declined.code, declined.err.count("erase face"), roll(gallery)) == (2, 6, {NAME: 1})
