import pytest
from PIL import Image, ImageFilter
from playwright.sync_api import expect

import faceverify
from browsing import AWKWARD, button, choose, press, roll, says, select, settle, shows, type_in, upload, visit
from cameras import LIVENESS_MODEL, before_camera, on_a_phone
from forms import as_video

PHONE = {"width": 390, "height": 700}


def click_face(page, name):
    page.get_by_role("button", name=name).click()
    expect(page.get_by_role("button", name=name, pressed=True)).to_be_visible()
    settle(page)


@pytest.mark.parametrize("options", [["--liveness-model", str(LIVENESS_MODEL)]])
def test_files_are_checked_for_liveness_once_that_is_asked_for(page, url, gallery, ada, tmp_path):
    gallery.enroll("Ada", ada[1:4])
    on_a_phone(ada[2]).save(phone := tmp_path / "phone.png")
    page.goto(f"{url}/verify?with=person&person=Ada")
    upload(page, phone)
    expect(says(page, "Same person")).to_contain_text("Liveness not checked")
    choose(page, "Advanced")
    choose(page, "In files too")
    expect(answer := says(page, "Cannot tell")).to_contain_text("looks like a print or a screen")
    expect(answer).not_to_contain_text("Similarity")

    visit(page, "Enrol")
    upload(page, phone)
    says(page, "a print or a screen")
    expect(button(page, "Enrol")).to_be_disabled()
    page.get_by_label("Name", exact=True).fill("Ada")
    choose(page, "Advanced")
    choose(page, "Never")
    shows(page, "Ada has 3 photos")
    expect(button(page, "Enrol")).to_be_enabled()


@pytest.mark.parametrize("options", [["--liveness-model", str(LIVENESS_MODEL)]])
def test_the_enrolled_photo_is_shown_as_a_copy(page, url, gallery, ada, tmp_path):
    before_camera(ada[2]).save(frame := tmp_path / "frame.png")
    gallery.enroll("Ada", frame)
    for address in ("verify?with=person&person=Ada", "identify"):
        page.goto(f"{url}/{address}")
        choose(page, "Advanced")
        choose(page, "In files too")
        upload(page, frame)
        expect(answer := says(page, "a copy of a stored photo")).to_contain_text("Cannot tell")
        expect(answer).to_contain_text("Liveness checked: not passed")
        expect(page.get_by_text("Similarity")).to_have_count(0)
    expect(page.locator(".fv-box")).to_have_text("A copy of another photo")


def test_verify_explains_its_verdict_first_and_keeps_its_inputs(page, url, gallery, ada, bob, tmp_path):
    gallery.enroll(AWKWARD, ada[:3])
    page.goto(f"{url}/verify")
    upload(page, ada[3])
    upload(page, ada[1])
    expect(says(page, "Same person")).to_be_in_viewport(ratio=1)
    verdict = faceverify.verify(ada[3], ada[1])
    says(page, f"Similarity {verdict.similarity:.2f}; a match needs {verdict.threshold:.2f}")
    choose(page, "Advanced")
    choose(page, "1 in 10,000")
    says(page, "1 in 10,000 strangers")

    choose(page, "Against an enrolled person")
    select(page, AWKWARD)
    says(page, "Same person")
    gallery.enroll("Bob", bob[0])
    visit(page, "People")
    page.go_back()
    says(page, "Same person")
    choose(page, "Two photos")
    says(page, f"Similarity {verdict.similarity:.2f}")

    press(page, "Change", 1)
    (tmp_path / "notes.jpg").write_text("not a picture")
    upload(page, tmp_path / "notes.jpg")
    says(page, "notes.jpg: not a picture")
    expect(page.locator(".fv-notice b")).to_have_count(0)
    press(page, "Change", 1)
    upload(page, min(bob, key=lambda photo: faceverify.verify(ada[3], photo).similarity))
    expect(page.locator(".fv-notice b")).to_have_text("Different people")
    expect(page.locator(".fv-tone-good")).to_have_count(0)


def test_a_selfie_of_three_points_to_the_face_that_may_match(page, url, gallery, ada, bob, stranger, tmp_path):
    selfie = Image.new("L", (640, 400), "gray")
    for photo, size, place in (stranger, 230, 30), (ada, 120, 300), (bob, 120, 470):
        selfie.paste(Image.open(photo[3]).resize((size, size * 11 // 9)), (place, 80))
    selfie.save(tmp_path / "selfie.png")
    gallery.enroll("Bob", bob[:3])
    page.set_viewport_size(PHONE)
    page.goto(f"{url}/verify")
    upload(page, ada[1])
    upload(page, tmp_path / "selfie.png")
    expect(says(page, "Another face may match")).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Face 2: May match").click()
    expect(answer := says(page, "Same person")).to_contain_text("Only the marked face of the 3 in selfie.png")
    page.get_by_text("Advanced").scroll_into_view_if_needed()
    page.mouse.wheel(0, 2000)
    expect(page.get_by_text("Two photos")).not_to_be_in_viewport()
    expect(answer).to_be_in_viewport(ratio=1)
    assert answer.evaluate(
        "(one) => one.contains(document.elementFromPoint(195, one.getBoundingClientRect().top + 12))"
    ), "something covers the verdict"

    page.goto(f"{url}/verify?with=person&person=Bob")
    upload(page, tmp_path / "selfie.png")
    page.get_by_role("button", name="Face 3: May match").click()
    expect(says(page, "Same person")).to_be_in_viewport(ratio=1)


def test_identify_draws_the_names_on_the_photo(page, url, gallery, samples, ada, bob, group, tmp_path):
    gallery.enroll(AWKWARD, ada[:3])
    gallery.enroll("Bob", bob[:3], id="u7")
    page.goto(f"{url}/identify")
    upload(page, group)
    expect(page.locator(".fv-box")).to_have_text([AWKWARD, "Unknown", "Bob (ID u7)"])
    press(page, "Change")
    samples[5][3].filter(ImageFilter.GaussianBlur(3.5)).save(tmp_path / "blurred.png")
    upload(page, tmp_path / "blurred.png")
    expect(says(page, "too blurred")).not_to_contain_text("nobody")
    press(page, "Change")
    (tmp_path / "clip.mp4").write_bytes(
        as_video([samples[person][3].convert("RGB") for person in [5] * 30 + [13] * 30])
    )
    upload(page, tmp_path / "clip.mp4")
    expect(page.locator(".fv-box")).to_contain_text([f"{AWKWARD} · 0:00 to", "Bob (ID u7) · 0:03 to"])


def test_a_click_on_a_face_names_or_corrects_it(browser, page, url, gallery, ada, group):
    gallery.enroll("Ada", ada[:3])
    page.goto(f"{url}/identify")
    upload(page, group)
    click_face(page, "Face 3")
    type_in(page, "Who is this?", "Bbo")
    says(page, "Bbo is enrolled with 1 photo")
    type_in(page, "Someone else?", "Bob")
    expect(page.locator(".fv-box")).to_have_text(["Ada", "Unknown", "Bob"])
    assert {name: photos for name, photos in roll(gallery).items() if photos} == {"Ada": 3, "Bob": 1}

    with browser.new_page() as other:
        other.goto(f"{url}/identify")
        upload(other, group)
        click_face(other, "Face 3")
        press(other, "Not them")
        expect(other.locator(".fv-box")).to_have_text(["Ada", "Unknown", "Unknown"])
    press(page, "Not them")
    says(page, "Nothing was changed")

    click_face(page, "Face 1")
    type_in(page, "Someone else?", "Eve")
    says(page, 'Not enrolled as Eve. This face is already enrolled as "Ada"')
    press(page, "Do it anyway")
    expect(page.locator(".fv-box").first).to_have_text("Eve")


def test_a_crowd_fits_the_window_with_no_label_on_another_and_zooms_to_a_face(page, url, samples, tmp_path):
    crowd = Image.new("L", (1400, 1100), "gray")
    for number, theirs in enumerate(samples[:24]):
        crowd.paste(theirs[0], (100 + number % 8 * 130, 200 + number // 8 * 250))
    crowd.save(tmp_path / "crowd.png")
    page.set_viewport_size(PHONE)
    page.goto(f"{url}/identify")
    upload(page, tmp_path / "crowd.png")
    expect(photo := page.locator(".fv-photo")).to_be_in_viewport(ratio=0.99)
    labels = [label.bounding_box() for label in page.locator(".fv-box span").filter(visible=True).all()]
    assert len(labels) > 8
    for position, a in enumerate(labels):
        for b in labels[:position]:
            assert abs(a["x"] - b["x"]) >= a["width"] - 1 or abs(a["y"] - b["y"]) >= a["height"] - 1
    click_face(page, "Face 24")
    press(page, "Zoom to face")
    frame, face = photo.bounding_box(), page.locator(".fv-chosen").bounding_box()
    assert face["height"] > 0.3 * frame["height"] and 0 < face["x"] - frame["x"] < frame["width"] - face["width"]


def test_the_model_page_gives_the_cards_figures_and_the_gallerys_own(page, url, gallery, ada, bob):
    page.goto(f"{url}/model")
    expect(says(page, "How often is it wrong?")).to_contain_text("1 in 1,000 pairs of strangers")
    expect(page.get_by_role("row", name="MFR2: both in real masks")).to_contain_text("%")
    shows(page, "A print or a screen passes unless")
    assert not gallery.path.exists()
    gallery.enroll(AWKWARD, ada[:2])
    gallery.enroll("Bob", bob[:3])
    gallery.enroll("Twin", ada[4], force=True)
    page.reload()
    expect(page.get_by_role("row", name="Verified against")).to_contain_text("100% (5 of 5)")
    says(page, f"one person enrolled twice: {AWKWARD} and Twin")
