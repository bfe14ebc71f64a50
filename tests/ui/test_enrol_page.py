import re
import shutil

from PIL import Image, ImageOps
from playwright.sync_api import expect

import faceverify
from browsing import AWKWARD, button, choose, press, roll, says, settle, shows, stems, type_in, upload, visit
from faceverify.faces.results import same_place
from helpers import wait_until


def test_enrolment_counts_truly_and_can_be_undone(page, url, gallery, ada, saved_forms, unreadable):
    page.goto(url)
    upload(page, [ada[1]] * 3)
    press(page, "Enrol")
    says(page, "Type the person's name first")
    type_in(page, "Name", AWKWARD)
    press(page, "Enrol")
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


def test_a_stranger_in_a_batch_is_refused_and_a_tie_is_asked_about(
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
    says(page, "seem to show different people")
    assert "Bob" not in roll(gallery)
    press(page, "This is them", 1)
    says(page, "Bob is enrolled with 1 photo")
    assert stems(gallery.faces_of("Bob")) == ["1"]


def test_the_face_that_was_picked_is_the_one_stored_and_a_dress_is_no_face(page, url, gallery, shared, tmp_path):
    scenes = shared / "photos" / "scenes"
    with Image.open(scenes / "scene12.jpg") as scene:
        ImageOps.contain(scene, (4032, 4032)).save(tmp_path / "large.jpg", quality=90)
    page.goto(url)
    for name, photo, number in (("Left", tmp_path / "large.jpg", 1), ("Second", scenes / "scene27.jpg", 2)):
        type_in(page, "Name", name)
        upload(page, photo)
        if (pick := button(page, f"Use face {number}")).count():
            pick.click()
        expect(button(page, f"Using face {number}")).to_be_visible()
        press(page, "Enrol")
        if button(page, "Enrol anyway").count():
            press(page, "Enrol anyway")
        says(page, f"{name} is enrolled with 1 photo")
        from_the_left = sorted(face.box for face in faceverify.detect(photo))
        assert same_place(gallery.faces_of(name)[0].box, from_the_left[number - 1])

    visit(page, "Verify")
    upload(page, scenes / "scene16.jpg")
    says(page, "Which one is meant?")
    expect(page.locator(".fv-box")).to_have_count(2)


def test_the_camera_guides_and_its_shots_never_reach_the_next_person(page, url, gallery, ada, bob):
    def shoot(count):
        page.wait_for_function("document.querySelector('video')?.readyState === 4")
        press(page, "Take Photo")
        expect(page.locator(".fv-box")).to_have_count(count)
        settle(page)

    page.goto(f"{url}/?from=camera")
    shows(page, "A print or a screen would pass")
    says(page, "Next shot: facing the camera")
    shoot(1)
    visit(page, "People")
    visit(page, "Enrol")
    says(page, "Next shot: facing the camera")
    expect(button(page, "Enrol")).to_be_disabled()
    shoot(1)
    choose(page, "Uploads")
    type_in(page, "Name", "Bob")
    upload(page, bob[0])
    press(page, "Enrol")
    says(page, "Bob is enrolled with 1 photo.")

    choose(page, "Camera")
    type_in(page, "Name", "Ada")
    shoot(1)
    says(page, "Good shot. Next shot: turned a little")
    shoot(2)
    press(page, "Remove")
    expect(page.locator(".fv-box")).to_have_count(1)
    press(page, "Enrol")
    says(page, "Ada is enrolled with 1 photo.")
    assert gallery.verify(ada[1], "Ada")


def test_a_folder_is_enrolled_and_its_refusals_settled_one_by_one(page, url, gallery, ada, bob, group, tmp_path):
    for name, photos in (("Ada", [*ada[:2], group]), ("Bob", bob[:2]), ("Twin", [ada[4]])):
        (folder := tmp_path / "people" / name).mkdir(parents=True)
        for photo in photos:
            shutil.copy(photo, folder)
    page.goto(f"{url}/?from=folder")
    type_in(page, "Folder", tmp_path / "people")
    says(page, "Enrolled 4 photos of 2 people. Refused: 2")
    says(page, 'already enrolled as "Ada"')
    press(page, "Use face 1")
    press(page, "Enrol this face")
    says(page, "Ada now has 3 photos")
    press(page, "Enrol anyway")
    says(page, "Enrolled 6 photos of 3 people.")
    assert roll(gallery) == {"Ada": 3, "Bob": 2, "Twin": 1}
    press(page, "Undo them all")
    says(page, "Took back 6 photos")
    assert roll(gallery) == {}


def test_a_cancelled_folder_enrolment_can_be_undone(page, url, gallery, portrait, tmp_path):
    portrait.save(tmp_path / "ada.jpg")
    content = (tmp_path / "ada.jpg").read_bytes()
    for number in range(6000):
        (folder := tmp_path / "people" / f"{number // 260:02}").mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.jpg").write_bytes(content + str(number).encode())
    page.goto(f"{url}/?from=folder")
    type_in(page, "Folder", tmp_path / "people")
    wait_until(gallery.people)
    press(page, "Cancel")
    says(page, "Stopped")
    press(page, "Undo them all")
    says(page, "Took back 260 photos")
    assert roll(gallery) == {}
