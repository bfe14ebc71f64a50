import itertools
import re
import shutil
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
import streamlit
from PIL import Image, ImageOps
from playwright.sync_api import TimeoutError as PlaywrightTimeout
from playwright.sync_api import expect
from streamlit.runtime.scriptrunner import RerunException

import faceverify
from browsing import AWKWARD, button, press, roll, says, settle, shows, stems, type_in, upload, visit
from faceverify.faces.results import same_place
from faceverify_ui.cameras import Manual
from faceverify_ui.site import Site
from faceverify_ui.trays import Tray
from helpers import wait_until


def test_enrolment_counts_truly_and_can_be_undone(page, url, gallery, ada, saved_forms, unreadable):
    page.goto(url)
    upload(page, [ada[1]] * 3)
    press(page, "Enrol")
    says(page, "Type the person's name first")
    type_in(page, "Name", AWKWARD)
    says(page, f"{AWKWARD} is enrolled with 1 photo. Left out 2 repeats")
    press(page, "Undo")
    says(page, "Undone")
    assert roll(gallery) == {}

    gallery.enroll("Ada", ada[1:4])
    type_in(page, "Name", "ada")
    upload(page, ada[4])
    press(page, "Enrol")
    expect(says(page, "Added 1 photo. Ada now has 4 photos")).to_be_in_viewport()
    press(page, "Undo")
    says(page, "Undone")
    assert roll(gallery) == {"Ada": 3}

    type_in(page, "Name", "Ada")
    upload(page, [*unreadable, *saved_forms])
    expect(page.locator(".fv-box")).to_have_count(len(saved_forms))
    for path, cause in unreadable.items():
        says(page, re.compile(f"{path.name}: .*{cause}"))
    press(page, "Enrol")
    says(page, f"Added {len(saved_forms)} photos")


def test_a_stranger_in_a_batch_is_refused_and_a_tie_can_be_turned_round(
    page, url, gallery, ada, bob, stranger, people_folder
):
    page.goto(url)
    type_in(page, "Name", "Ada")
    upload(page, [bob[0], stranger[4], *ada[1:4]])
    press(page, "Enrol")
    says(page, "Ada is enrolled with 3 photos. 2 photos could not be used")
    says(page, "does not look like this person's other photos")
    assert stems(gallery.faces_of("Ada")) == ["1", "2", "3"]
    press(page, "Enrol anyway", 1)
    says(page, "Ada now has 4 photos")
    assert stems(gallery.faces_of("Ada")) == ["1", "2", "3", "4"]
    press(page, "Done")
    expect(page.locator(".fv-box")).to_have_count(0)

    type_in(page, "Name", "Bob")
    upload(page, [people_folder / "p20" / "0.png", bob[1]])
    press(page, "Enrol")
    says(page, "Bob is enrolled with 1 photo. 1 photo could not be used")
    expect(page.locator(".fv-box")).to_have_text(["", "Bob"])
    assert stems(gallery.faces_of("Bob")) == ["0"]
    press(page, "This is them instead")
    expect(page.locator(".fv-text", has_text=".png")).to_have_text(["0.png", "1.png"])
    assert stems(gallery.faces_of("Bob")) == ["1"]


def test_names_typed_one_after_another_erase_nobody(page, url, gallery, ada, bob, stranger):
    page.goto(url)
    upload(page, ada[0])
    page.get_by_label("Name", exact=True).click()
    page.keyboard.type("Julia Smith\n", delay=60)
    says(page, "Julia Smith is enrolled")
    page.keyboard.type("Laura", delay=60)
    upload(page, bob[0])
    press(page, "Enrol")
    says(page, "Laura is enrolled")
    expect(page.get_by_label("Name", exact=True)).to_be_focused()
    page.keyboard.type("Yunus", delay=60)
    upload(page, stranger[0])
    page.keyboard.press("Enter")
    says(page, "Yunus is enrolled")
    assert roll(gallery) == {"Julia Smith": 1, "Laura": 1, "Yunus": 1}


def test_a_run_that_is_interrupted_while_photos_are_analysed_loses_none(gallery, ada, monkeypatch):
    """Streamlit ends a run when its state is next read after the visitor has done something."""
    files = [SimpleNamespace(name=photo.name, getvalue=photo.read_bytes) for photo in map(Path, ada[:3])]
    reads, tray = itertools.count(1), Tray(Manual)

    class Interrupted(dict):
        def get(self, key, default=None):
            if key == "liveness" and next(reads) == 2:
                raise RerunException(None)
            return files if key.startswith("files") else default

    monkeypatch.setattr(streamlit, "session_state", Interrupted())
    tray._take_files()
    with pytest.raises(RerunException):
        tray.analyse(site := Site(gallery, None, None))
    tray.analyse(site)
    assert [upload.name for upload in tray.uploads] == [file.name for file in files]


def test_enrol_anyway_goes_by_the_name_that_is_in_the_box(page, url, gallery, ada, bob):
    gallery.enroll("Ada", ada[:3])
    page.goto(url)
    upload(page, bob[0])
    type_in(page, "Name", "Ada")
    says(page, "Not enrolled as Ada")
    page.get_by_label("Name", exact=True).fill("Bob")
    press(page, "Enrol anyway")
    says(page, "Bob is enrolled with 1 photo")
    assert roll(gallery) == {"Ada": 3, "Bob": 1}


def test_a_namesake_without_an_id_gets_more_photos(page, url, gallery, ada, bob):
    gallery.enroll("Sam", ada[0])
    gallery.enroll("Sam", bob[0], id="u2")
    page.goto(f"{url}/?person=Sam")
    shows(page, "Sam has 1 photo")
    upload(page, ada[1])
    press(page, "Enrol")
    says(page, "Added 1 photo. Sam now has 2 photos")
    assert [(person.id, person.photos) for person in gallery.people()] == [(None, 2), ("u2", 1)]


def test_a_restart_keeps_the_name_and_says_that_the_photos_are_gone(page, url, restart, gallery, ada):
    page.goto(url)
    type_in(page, "Name", "Ada")
    upload(page, ada[0])
    with page.expect_websocket():
        restart()
    with suppress(PlaywrightTimeout):  # The page may have noticed by itself, and disabled the button.
        button(page, "Enrol").click(timeout=10_000)
    says(page, "The server was restarted")
    expect(page.get_by_label("Name", exact=True)).to_have_value("Ada")
    upload(page, ada[0])
    press(page, "Enrol")
    says(page, "Ada is enrolled with 1 photo")
    expect(page.get_by_text("The server was restarted")).to_have_count(0)


def test_the_face_that_was_picked_is_the_one_stored_and_a_dress_is_no_face(page, url, gallery, shared, tmp_path):
    scenes = shared / "photos" / "scenes"
    with Image.open(scenes / "scene12.jpg") as scene:
        ImageOps.contain(scene, (4032, 4032)).save(tmp_path / "large.jpg", quality=90)
    page.goto(url)
    for name, photo, number in (("Left", tmp_path / "large.jpg", 1), ("Second", scenes / "scene27.jpg", 2)):
        type_in(page, "Name", name)
        upload(page, photo)
        (face := page.get_by_role("button", name=f"Face {number}")).click()
        expect(face).to_have_text("This one")
        settle(page)
        press(page, "Enrol")
        if "Not" in says(page, re.compile(f"{name} is enrolled|Not enrolled as {name}")).inner_text():
            press(page, "Enrol anyway")
        says(page, f"{name} is enrolled with 1 photo")
        from_the_left = sorted(face.box for face in faceverify.detect(photo))
        assert same_place(gallery.faces_of(name)[0].box, from_the_left[number - 1])

    visit(page, "Verify")
    upload(page, scenes / "scene16.jpg")
    says(page, "Click the one that is meant")
    expect(page.locator(".fv-box")).to_have_count(2)


def test_a_folder_is_enrolled_and_its_refusals_settled_one_by_one(page, url, gallery, ada, bob, group, tmp_path):
    for name, photos in (("Ada", [*ada[:2], group]), ("Bob", bob[:2]), ("Twin", [ada[4]])):
        (folder := tmp_path / "people" / name).mkdir(parents=True)
        for photo in photos:
            shutil.copy(photo, folder)
    page.goto(f"{url}/?from=folder")
    type_in(page, "Folder", tmp_path / "people")
    says(page, "Enrolled 4 photos of 2 people. Refused: 2")
    says(page, 'already enrolled as "Ada"')
    page.get_by_role("button", name="Face 1", exact=True).first.click()
    press(page, "Enrol this face")
    says(page, "Ada now has 3 photos")
    press(page, "Enrol anyway")
    says(page, "Enrolled 6 photos of 3 people.")
    assert roll(gallery) == {"Ada": 3, "Bob": 2, "Twin": 1}
    press(page, "Undo them all")
    says(page, "Took back 6 photos")
    assert roll(gallery) == {}


def test_a_folder_enrolment_is_seen_after_a_reload_and_in_another_tab(browser, page, url, gallery, portrait, tmp_path):
    portrait.save(tmp_path / "ada.jpg")
    content = (tmp_path / "ada.jpg").read_bytes()
    for number in range(6000):
        (folder := tmp_path / "people" / f"{number // 260:02}").mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.jpg").write_bytes(content + str(number).encode())
    page.goto(f"{url}/?from=folder")
    type_in(page, "Folder", tmp_path / "people")
    wait_until(gallery.people)
    page.reload()
    expect(button(page, "Enrol everyone")).to_be_disabled()
    with browser.new_page() as other:
        other.goto(url)
        expect(other.get_by_text("Enrolling a folder")).to_be_visible()
    press(page, "Cancel")
    says(page, "Stopped")
    page.reload()
    press(page, "Undo them all")
    says(page, re.compile(r"Took back [\d,]+ photos"))
    assert roll(gallery) == {}
