import re

import pytest
from PIL import ImageFilter
from playwright.sync_api import expect

import faceverify
from browsing import AWKWARD, button, choose, press, says, select, shows, upload, visit
from cameras import LIVENESS_MODEL, before_camera, on_a_phone
from forms import as_video


@pytest.mark.parametrize("options", [["--liveness-model", str(LIVENESS_MODEL)]])
def test_liveness_starts_on_for_the_camera_and_off_for_files(page, url, gallery, ada, tmp_path):
    gallery.enroll("Ada", ada[1:4])
    on_a_phone(ada[2]).save(phone := tmp_path / "phone.png")
    page.goto(f"{url}/verify")
    choose(page, "An enrolled person")
    select(page, "Ada")
    upload(page, phone)
    says(page, "Same person")
    press(page, "Change")
    choose(page, "Refuse prints and screens")
    for _ in range(2):  # The switch stays on for the next photo.
        upload(page, phone)
        expect(says(page, "Cannot tell")).to_contain_text("a print or a screen")
        press(page, "Change")
    choose(page, "Use the camera")
    page.wait_for_function("document.querySelector('video')?.readyState === 4")
    press(page, "Take Photo")
    says(page, "Same person")
    expect(page.locator(".fv-face").first).to_contain_text("Live")

    visit(page, "Enrol")
    choose(page, "Refuse prints and screens")
    upload(page, phone)
    says(page, "a print or a screen")
    expect(button(page, "Enrol")).to_be_disabled()


@pytest.mark.parametrize("options", [["--liveness-model", str(LIVENESS_MODEL)]])
def test_the_enrolled_photo_is_shown_as_a_copy(page, url, gallery, ada, tmp_path):
    def send_it_again():
        choose(page, "Refuse prints and screens")
        upload(page, frame)
        says(page, "a copy of a stored photo")
        expect(card := page.locator(".fv-face").first).to_contain_text("A copy of another photo")
        expect(card).not_to_contain_text("Similarity")

    before_camera(ada[2]).save(frame := tmp_path / "frame.png")
    gallery.enroll("Ada", frame)
    page.goto(f"{url}/verify")
    choose(page, "An enrolled person")
    select(page, "Ada")
    send_it_again()
    visit(page, "Identify")
    send_it_again()


def test_verify_explains_its_verdict_first_and_keeps_its_inputs(page, url, gallery, ada, bob, tmp_path):
    gallery.enroll(AWKWARD, ada[:3])
    page.goto(f"{url}/verify")
    upload(page, ada[3])
    upload(page, ada[1])
    expect(says(page, "Same person")).to_be_in_viewport(ratio=1)
    verdict = faceverify.verify(ada[3], ada[1])
    says(page, f"similarity of {verdict.similarity:.3f}; a match needs {verdict.threshold:.3f}")
    choose(page, "1 in 10,000")
    says(page, "1 in 10,000 pairs")
    choose(page, "This pair at each strictness")
    expect(page.get_by_role("img", name="How often by similarity")).to_contain_text("this pair")

    choose(page, "An enrolled person")
    select(page, AWKWARD)
    says(page, "Same person")
    gallery.enroll("Bob", bob[0])
    visit(page, "People")
    page.go_back()
    says(page, "Same person")
    expect(page.locator(".fv-face").last).to_contain_text(AWKWARD)
    choose(page, "Another photo")
    says(page, f"similarity of {verdict.similarity:.3f}")

    press(page, "Change", 1)
    (tmp_path / "notes.jpg").write_text("not a picture")
    upload(page, tmp_path / "notes.jpg")
    says(page, "notes.jpg: not a picture")
    expect(page.locator(".fv-notice b")).to_have_count(0)
    press(page, "Change", 1)
    upload(page, min(bob, key=lambda photo: faceverify.verify(ada[3], photo).similarity))
    expect(page.locator(".fv-notice b")).to_have_text("Different people")


def test_identify_gives_every_face_a_numbered_card(page, url, gallery, samples, ada, bob, group, tmp_path):
    gallery.enroll(AWKWARD, ada[:3])
    gallery.enroll("Bob", bob[:3])
    page.goto(f"{url}/identify")
    upload(page, group)
    expect(page.locator(".fv-box span")).to_have_text(["1", "2", "3"])
    expect(page.locator(".fv-face")).to_contain_text([f"1. {AWKWARD}", "2. No match", "3. Bob"])
    press(page, "Change")
    samples[5][3].filter(ImageFilter.GaussianBlur(3.5)).save(tmp_path / "blurred.png")
    upload(page, tmp_path / "blurred.png")
    expect(says(page, "too blurred")).not_to_contain_text("nobody")
    press(page, "Change")
    (tmp_path / "clip.mp4").write_bytes(
        as_video([samples[person][3].convert("RGB") for person in [5] * 30 + [13] * 30])
    )
    upload(page, tmp_path / "clip.mp4")
    expect(page.locator(".fv-face")).to_contain_text([f"1. {AWKWARD}0:00 to", "2. Bob0:03 to"])


def test_the_model_page_needs_no_gallery(page, url, gallery):
    page.goto(url)
    visit(page, "Model")
    expect(says(page, "How often is it wrong?")).to_contain_text("1 in 1,000 pairs of strangers")
    expect(page.get_by_role("row", name="Clear")).to_contain_text(re.compile(r"Clear(9\d|100)%"))
    shows(page, "A print or a screen passes unless")
    assert not gallery.path.exists()
