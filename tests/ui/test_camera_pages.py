"""The live camera in Chromium, whose fake device plays a film, with the real liveness model."""

import io

import pytest
from PIL import Image, ImageOps
from playwright.sync_api import expect

from browsing import AWKWARD, button, choose, press, roll, says, type_in, upload, visit
from cameras import before_camera, on_a_phone, write_film
from helpers import cli

PHONE = {"width": 390, "height": 700}


@pytest.fixture(scope="module")
def minifasnet(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "minifasnet"
    assert cli("model", "get", "minifasnet", "--from", shared / "models", "--out", folder).code == 0
    return folder


@pytest.fixture
def options(minifasnet):
    return ["--liveness-model", str(minifasnet)]


def is_filming(page):
    return page.evaluate("window.streams.some((stream) => stream.active)")


def note_streams(page):
    page.add_init_script("""
        window.streams = [];
        const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
        navigator.mediaDevices.getUserMedia = async (wanted) => {
          window.streams.push(await open(wanted));
          return window.streams.at(-1);
        };
    """)


def test_enrolment_shoots_three_poses_by_itself_and_keeps_the_form(page, url, gallery, camera_file, ada):
    turned = before_camera(ada[9])
    write_film(camera_file, [before_camera(ada[0])] * 20 + [turned] * 20 + [ImageOps.mirror(turned)] * 20)
    note_streams(page)
    page.goto(url)
    upload(page, ada[1])
    page.get_by_label("Name", exact=True).fill("Ada")
    press(page, "Use the camera")
    says(page, "Liveness is checked")
    expect(page.get_by_text("4 photos are ready")).to_be_visible(timeout=80_000)
    expect(page.locator("video")).to_have_count(0)
    assert not is_filming(page)
    press(page, "Enrol")
    says(page, "Ada is enrolled with 4 photos.")
    assert gallery.verify(ada[5], "Ada")


def test_shots_never_reach_the_next_person_and_the_camera_stops_with_its_page(page, url, camera_file, ada):
    write_film(camera_file, [before_camera(ada[0])])
    note_streams(page)
    page.set_viewport_size(PHONE)
    page.goto(url)
    with page.expect_request("**/camera/*") as sent:
        press(page, "Use the camera")
    expect(page.get_by_text("1 photo is ready")).to_be_visible()
    says(page, "Turn a little to your left")
    expect(button(page, "Take photo")).to_be_in_viewport(ratio=1)
    press(page, "Take photo")
    expect(page.get_by_text("2 photos are ready")).to_be_visible()
    assert page.request.post(sent.value.url, data=bytes(5 * 2**20)).status == 413
    assert page.request.post(f"{url}/camera/guessed", data=b"frame").status == 404
    visit(page, "Model")
    page.wait_for_function("window.streams.every((stream) => !stream.active)")
    visit(page, "Enrol")
    expect(button(page, "Use the camera")).to_be_visible()
    expect(button(page, "Enrol")).to_be_disabled()


def test_the_verdict_comes_unasked_and_in_view_on_a_phone(page, url, gallery, camera_file, ada):
    gallery.enroll("Ada", [ada[1], ada[3]])
    write_film(camera_file, [before_camera(ada[number]) for number in (0, 2, 5, 6, 8)])
    page.set_viewport_size(PHONE)
    page.goto(f"{url}/verify?with=person&person=Ada")
    press(page, "Use the camera")
    expect(answer := says(page, "Same person")).to_contain_text("Liveness checked: passed")
    expect(answer).to_be_in_viewport(ratio=1)

    for film, reason in ([on_a_phone(ada[0])], "a print or a screen"), ([before_camera(ada[0])], "one frame repeated"):
        write_film(camera_file, film)
        press(page, "Try again")
        expect(answer := says(page, reason)).to_contain_text("Cannot tell")
        expect(answer).to_contain_text("Liveness checked: not passed")
        expect(answer).not_to_contain_text("Similarity")

    choose(page, "Advanced")
    choose(page, "Never")
    expect(answer := says(page, "Same person")).to_contain_text("Liveness not checked")
    expect(answer).to_be_in_viewport(ratio=1)


def test_names_come_as_people_do_and_a_screen_gets_none(page, url, gallery, camera_file, ada, bob):
    gallery.enroll(AWKWARD, ada[1:4])
    write_film(camera_file, [before_camera(bob[0], at=480, frame=before_camera(ada[0], at=160))])
    page.goto(f"{url}/identify")
    press(page, "Use the camera")
    expect(says(page, AWKWARD)).to_contain_text("Liveness is checked")
    known, unknown = (page.locator(".fv-box", has_text=label) for label in (AWKWARD, "Unknown"))
    expect(unknown).to_be_visible()
    assert unknown.bounding_box()["x"] < known.bounding_box()["x"]  # as in a mirror
    gallery.enroll("Bob", bob[1:4])
    expect(page.locator(".fv-box", has_text="Bob")).to_be_visible()
    press(page, "Close camera")

    write_film(camera_file, [on_a_phone(ada[0])])
    press(page, "Use the camera")
    expect(says(page, "This looks like a print or a screen")).to_contain_text("Not recognised")
    expect(page.locator(".fv-box")).to_have_text("A print or a screen")


@pytest.mark.parametrize("options", [[]])
def test_frames_keep_their_proportions_and_say_that_liveness_was_not_checked(page, url, gallery, camera_file, ada):
    write_film(camera_file, [before_camera(ada[0]).crop((180, 0, 460, 480))])
    page.goto(f"{url}/identify")
    press(page, "Use the camera")
    says(page, "Liveness not checked")
    shown = page.locator("video").bounding_box()
    assert shown["width"] / shown["height"] == pytest.approx(280 / 480, rel=0.01)
    press(page, "Take photo")
    says(page, "Nobody recognised")
    taken = page.get_by_alt_text("The photo").evaluate("async (photo) => [...await (await fetch(photo.src)).bytes()]")
    assert Image.open(io.BytesIO(bytes(taken))).size == (280, 480)
    type_in(page, "Who is this?", "Ada")
    says(page, "Ada is enrolled with 1 photo")
    assert roll(gallery) == {"Ada": 1}


@pytest.mark.parametrize("options", [[]])
def test_a_camera_that_is_not_allowed_says_so(page, url):
    page.add_init_script(
        "navigator.mediaDevices.getUserMedia = () => Promise.reject(new DOMException('', 'NotAllowedError'))"
    )
    page.goto(url)
    press(page, "Use the camera")
    says(page, "The browser may not use the camera")
    press(page, "Close camera")
    expect(button(page, "Use the camera")).to_be_visible()
