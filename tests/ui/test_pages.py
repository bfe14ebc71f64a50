import http.client
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from helpers import cli, serving

AWKWARD = '<b>Zoë</b> **"O\'Neil"** :smile: [x](http://a.example) 李 مريم'
SECRET = "correct horse battery staple"


def settle(page):
    """Wait until the server has answered the last change."""
    page.wait_for_timeout(250)
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")


def visit(page, title):
    page.get_by_role("link", name=title, exact=True).click()
    expect(page.get_by_role("heading", name=title, exact=True)).to_be_visible()
    settle(page)


def type_in(page, label, text):
    box = page.get_by_role("textbox", name=label).first
    box.fill(str(text))
    box.press("Enter")
    settle(page)


def choose(page, text):
    page.get_by_text(text, exact=True).first.click()
    settle(page)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()
    settle(page)


def select(page, name):
    page.get_by_role("combobox").click()
    page.get_by_role("option", name=name).click()
    settle(page)


def upload(page, files, which=0):
    page.locator("input[type=file]").nth(which).set_input_files(files)
    settle(page)


def says(page, text):
    expect(page.locator(".fv-notice", has_text=text).first).to_be_visible()


def roll(gallery):
    return {row["person"]: row["photos"] for row in cli("people", "list", "--json", "--gallery", gallery.path).rows}


def test_enrol_from_uploads_then_verify_that_person_and_a_stranger(page, url, gallery, ada, stranger):
    page.goto(url)
    type_in(page, "Name", AWKWARD)
    upload(page, ada[:3])
    expect(page.locator(".fv-box")).to_have_count(3)
    press(page, "Enrol")
    says(page, f"{AWKWARD} is enrolled with 3 photos")
    assert roll(gallery) == {AWKWARD: 3}

    visit(page, "Verify")
    choose(page, "An enrolled person")
    select(page, AWKWARD)
    upload(page, ada[3])
    says(page, "Same person")
    says(page, "1 in 1,000 pairs")
    upload(page, stranger[0])
    says(page, "Different people")


def test_enrolment_explains_refusals_and_lets_the_user_pick_a_face(
    page, url, gallery, ada, bob, group, no_face, tmp_path
):
    (tmp_path / "notes.jpg").write_text("not a picture")
    page.goto(url)
    upload(page, [*ada[:2], bob[0], group, no_face, str(tmp_path / "notes.jpg")])
    says(page, "No face found")
    says(page, "notes.jpg: not a picture")
    page.get_by_role("radiogroup", name="Which face?").get_by_text("1", exact=True).click()
    settle(page)
    press(page, "Enrol")
    says(page, "the name is empty")
    type_in(page, "Name", "Ada")
    press(page, "Enrol")
    says(page, "does not look like this person's other photos")
    assert roll(gallery) == {"Ada": 3}
    press(page, "These are right: enrol them anyway")
    says(page, "Ada is enrolled with 4 photos")


def test_every_form_enrols_as_one_person_and_every_bad_file_is_explained(page, url, gallery, saved_forms, unreadable):
    page.goto(url)
    type_in(page, "Name", "Ada")
    upload(page, [*saved_forms, *unreadable])
    expect(page.locator(".fv-box")).to_have_count(len(saved_forms))
    for path, cause in unreadable.items():
        says(page, re.compile(f"{path.name}: .*{cause}"))
    press(page, "Enrol")
    says(page, f"Ada is enrolled with {len(saved_forms)} photos")


def test_enrol_from_the_camera_and_from_a_folder(page, url, gallery, ada, people_folder):
    page.goto(url)
    choose(page, "Camera")
    type_in(page, "Name", "Ada")
    page.wait_for_function("document.querySelector('video')?.readyState === 4")
    press(page, "Take Photo")
    expect(page.locator(".fv-box")).to_have_count(1)
    press(page, "Enrol")
    says(page, "Ada is enrolled with 1 photo")
    assert gallery.verify(ada[1], "Ada")

    choose(page, "A folder of people")
    type_in(page, "Folder", people_folder)
    press(page, "Enrol everyone")
    says(page, 'already enrolled as "Ada"')
    assert len(roll(gallery)) > 20


def test_verify_two_photos_at_a_chosen_strictness_and_identify(page, url, gallery, ada, bob, group):
    page.goto(f"{url}/verify")
    upload(page, ada[0])
    upload(page, ada[1], which=1)
    choose(page, "1 in 10,000")
    says(page, "1 in 10,000 pairs")
    expect(page.get_by_role("img", name="How often by similarity")).to_contain_text("this pair")
    expect(page.locator(".fv-face img")).to_have_count(2)

    gallery.enroll(AWKWARD, ada[:3])
    gallery.enroll("Bob", bob[:3])
    visit(page, "Identify")
    upload(page, group)
    expect(page.locator(".fv-box span")).to_have_text([AWKWARD, "unknown", "Bob"])


def test_index_name_a_group_and_search(page, url, gallery, library):
    page.goto(f"{url}/gallery")
    type_in(page, "Folder", library)
    press(page, "Index this folder")
    says(page, "15 added")
    choose(page, "Groups")
    expect(page.locator(".fv-face")).to_have_count(15)
    choose(page, "Wrong")
    type_in(page, "Name", "Ada")
    press(page, "Name them")
    says(page, "Named 4 faces Ada")
    assert [Path(face.photo).stem for face in gallery.faces_of("Ada")] == ["a1", "a2", "a3", "a4"]

    choose(page, "Search")
    select(page, "Ada")
    expect(page.get_by_text("4 photos found")).to_be_visible()
    press(page, "Not them")
    expect(page.get_by_text("3 photos found")).to_be_visible()
    choose(page, "Photo")
    upload(page, library / "b0.png")
    expect(page.locator(".fv-face")).to_contain_text([re.compile(r"^b\d\.png")] * 5)
    press(page, "Open")
    expect(page.get_by_role("dialog").locator(".fv-box")).to_be_visible()


def test_people_can_be_found_renamed_merged_trimmed_and_forgotten(page, url, gallery, ada, bob):
    gallery.enroll("Ada", ada[:2])
    gallery.enroll("Twin", ada[2:4], force=True)
    gallery.enroll("Bob", bob[0])
    page.goto(f"{url}/people")
    type_in(page, "Search", "ad")
    expect(page.locator(".fv-face")).to_have_count(1)
    press(page, "Open")
    type_in(page, "New name", AWKWARD)
    press(page, "Save the name")
    says(page, f"Renamed Ada to {AWKWARD}")
    page.get_by_role("tab", name="Merge").click()
    select(page, "Twin")
    press(page, "Merge the two")
    press(page, "Remove")
    says(page, "Removed that face")
    assert roll(gallery) == {"Bob": 1, "Twin": 3}
    page.get_by_role("tab", name="Forget").click()
    expect(page.get_by_role("button", name="Forget this person")).to_be_disabled()
    choose(page, "I understand that this cannot be undone")
    press(page, "Forget this person")
    says(page, "Forgot Twin")
    assert roll(gallery) == {"Bob": 1}


def test_empty_pages_say_what_to_do_and_a_damaged_gallery_shows_no_traceback(page, url, gallery):
    page.goto(url)
    for title in ("Identify", "People"):
        visit(page, title)
        expect(page.get_by_text("Add someone on the Enrol page")).to_be_visible()
    visit(page, "Gallery")
    choose(page, "Search")
    expect(page.get_by_text("No photos are indexed yet")).to_be_visible()
    visit(page, "Model")
    expect(page.get_by_role("cell", name="1 in 1,000", exact=True)).to_be_visible()
    expect(page.get_by_text("no liveness check")).to_be_visible()
    assert not gallery.path.exists()
    gallery.path.write_bytes(b"garbage" * 999)
    visit(page, "People")
    says(page, "damaged")


def test_a_shared_server_needs_the_secret_and_offers_only_its_folders(page, gallery, ada, library):
    gallery.enroll("Ada", ada[0])
    with serving("ui", "--gallery", gallery.path, "--folder", library, FACEVERIFY_SECRET=SECRET) as url:
        page.goto(f"{url}/people")
        type_in(page, "Secret", "a guess")
        says(page, "not the secret")
        expect(page.locator(".fv-face")).to_have_count(0)
        type_in(page, "Secret", SECRET)
        expect(page.locator(".fv-face")).to_contain_text("Ada")
        visit(page, "Gallery")
        expect(page.get_by_role("textbox")).to_have_count(0)
        press(page, "Index this folder")
        says(page, "15 added")


@pytest.mark.parametrize("path", ["/", "/_stcore/stream"])
def test_another_sites_page_is_turned_away(url, path):
    def status(**headers):
        connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=30)
        upgrade = {
            "Connection": "Upgrade",
            "Upgrade": "websocket",
            "Sec-WebSocket-Version": "13",
            "Sec-WebSocket-Key": "A" * 22 + "==",
        }
        connection.request("GET", path, headers=headers | (upgrade if path != "/" else {}))
        return connection.getresponse().status

    assert status(Origin=url) in (200, 101)
    assert status(Origin="http://localhost:1") == status(Host="site.example", Origin="http://site.example") == 403
