"""The Gallery page's photos, searches and unnamed faces, and the viewer."""

import io
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps
from playwright.sync_api import expect

import faceverify
from browsing import AWKWARD, button, choose, press, roll, says, select, shows, slow_double_click, stems, type_in
from faceverify.gallery.store import NewFace
from faceverify.media.samples import group_photo
from forms import as_video
from grids import saved, tab, tick, tile, tiles, type_name, unzipped, viewer


def add_both(library, samples):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2019:07:04 12:00:00"
    ImageOps.contain(group_photo([samples[5][3], samples[13][3]]), (3000, 3000)).save(library / "both.jpg", exif=exif)
    return library / "both.jpg"


def type_date(page, label, digits):
    page.get_by_test_id("stDateInput").filter(has_text=label).get_by_role("spinbutton").first.click()
    page.keyboard.type(digits)
    page.get_by_text("faceverify", exact=True).click()


def test_a_long_grid_is_scrolled_and_selected_with_few_tiles_drawn(page, url, gallery, tmp_path):
    (folder := tmp_path / "many").mkdir()
    for number in range(300):
        Image.new("RGB", (40, 30), (number % 256, number // 256 * 99, 0)).save(folder / f"{number:03}.png")
    gallery.index(folder)
    page.goto(f"{url}/gallery")
    shows(page, "300 pictures")
    expect(tile(page, "000").locator("img")).to_have_js_property("naturalWidth", 40)
    tick(page, "001")
    tile(page, "004").click(modifiers=["Shift"])
    tile(page, "002").click()
    shows(page, "3 selected")
    assert list(unzipped(saved(page, "Download"))) == ["001.png", "003.png", "004.png"]

    page.get_by_role("listbox").focus()
    for key in ("Escape", "End", "Space", "Shift+ArrowLeft", "Shift+ArrowLeft"):
        page.keyboard.press(key)
    expect(tile(page, "299")).to_be_in_viewport()
    assert sorted(unzipped(saved(page, "Download"))) == ["297.png", "298.png", "299.png"]
    assert tiles(page).count() < 80
    page.get_by_role("listbox").focus()
    page.keyboard.press("Control+a")
    shows(page, "300 selected")
    page.keyboard.press("Enter")
    expect(viewer(page)).to_contain_text("298 of 300")
    page.keyboard.press("Escape")
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.get_by_role("tab", name="Folders").dispatch_event("click")
    shows(page, "Indexed folders")
    assert sum(url.endswith("/thumbnail") for url in asked) < 80


@pytest.mark.both_databases
def test_the_viewer_turns_saves_zooms_and_names(page, url, gallery, library, samples, ada):
    both = add_both(library, samples)
    (library / "copy.jpg").write_bytes(both.read_bytes())
    gallery.index(library)
    gallery.enroll("Ada", ada[5:8])
    page.goto(f"{url}/gallery")
    expect(page.get_by_role("listbox").get_by_role("heading")).to_have_text(["2019", "No date"])
    slow_double_click(page, tile(page, "both"))
    expect(viewer(page)).to_contain_text(re.compile("1 of 16 · 2019-07-04 12:00 · .*both.jpg · also .*copy.jpg"))
    expect(photo := viewer(page).get_by_alt_text("The photo")).to_have_js_property("naturalWidth", 3000)
    expect(photo).to_be_in_viewport(ratio=0.99)
    assert (fitted := photo.bounding_box()["width"]) > 800
    assert saved(page, viewer(page).get_by_role("link", name="Save")) == both.read_bytes()

    page.get_by_role("button", name="Face 2").click()
    type_name(page, AWKWARD)
    says(page, f"Named 1 face {AWKWARD}.")
    expect(viewer(page).locator(".fv-box")).to_have_text(["Ada?", AWKWARD])
    page.get_by_role("button", name="Face 1").click()
    press(page, "Not them")
    expect(viewer(page).locator(".fv-box")).to_have_text(["", AWKWARD])
    press(page, "Undo")
    press(page, "It is them")
    expect(viewer(page).locator(".fv-box")).to_have_text(["Ada", AWKWARD])
    assert [face.person for face in sorted(gallery.faces_in(both), key=lambda face: face.box)] == ["Ada", AWKWARD]

    button(page, "Next photo").dblclick()
    expect(viewer(page)).to_contain_text("a1.png3 of 16")
    page.keyboard.press("ArrowLeft")
    expect(viewer(page)).to_contain_text("a0.png2 of 16")
    page.keyboard.press("Escape")
    expect(viewer(page)).to_have_count(0)
    type_date(page, "From", "20190704")
    shows(page, "1 picture from those dates")

    wide = Image.new("L", (1600, 900), "gray")
    wide.paste(samples[5][1], (1200, 300))
    wide.save(library / "wide.png")
    gallery.index(library)
    page.goto(f"{url}/gallery?task=search&person=Ada")
    tile(page, "wide").click()
    press(page, "Zoom to face")
    assert photo.bounding_box()["width"] > 2 * fitted
    expect(page.get_by_role("button", name="Face 1")).to_be_in_viewport(ratio=1)


def test_search_results_can_be_narrowed_corrected_and_taken_out(
    page, url, gallery, samples, ada, bob, library, portrait, tmp_path
):
    both = add_both(library, samples)
    frames = [Image.new("RGB", portrait.size, "gray")] * 30 + [portrait] * 30
    (library / "clip.webm").write_bytes(as_video(frames, "webm", "libvpx-vp9"))
    (library / "more").mkdir()
    samples[5][0].rotate(3).save(library / "more" / "a0.png")
    gallery.index(library)
    gallery.enroll("Ada", ada[:2])
    gallery.enroll("Bob", bob[:2], id="b7")

    page.goto(f"{url}/gallery?task=search&person=Ada")
    shows(page, "8 photos found")
    paths = saved(page, "List of paths").decode().splitlines()
    assert sorted(paths) == sorted(match.photo for match in gallery.search(person="Ada"))
    assert list(unzipped(saved(page, "Download all")).values()) == [Path(path).read_bytes() for path in paths]
    tick(page, "a3", "a4")
    slow_double_click(page, button(page, "Not them"))
    shows(page, "6 photos found")
    press(page, "Undo")
    shows(page, "8 photos found")

    tick(page, "both", "clip")
    original, covered = np.asarray(Image.open(both).convert("RGB"), int), {}
    for action in ("Download blurred", "Blur the others"):
        files = unzipped(saved(page, action))
        assert files["missing.txt"].decode().splitlines() == [str(library / "clip.webm")]
        change = abs(np.asarray(Image.open(io.BytesIO(files["both-blurred.jpg"]))) - original)
        covered[action] = [half.mean() > 2 for half in np.array_split(change, 2, axis=1)]
    assert covered == {"Download blurred": [True, True], "Blur the others": [False, True]}
    press(page, "Clear the selection")

    tile(page, "clip").click()
    page.wait_for_function("document.querySelector('video')?.readyState >= 2")
    assert 2.5 < page.locator("video").evaluate("video => video.currentTime") < 4.5
    page.keyboard.press("Escape")

    choose(page, "Copy to a folder")
    choose(page, "In a folder for each year")
    type_in(page, "Copy the photos found to", tmp_path / "out")
    says(page, "Copied 8 photos")
    assert (tmp_path / "out" / "2019" / "both.jpg").read_bytes() == both.read_bytes()
    page.keyboard.press("Escape")
    choose(page, "Filters")
    page.get_by_role("combobox", name="Without").click()
    page.get_by_role("option", name="Bob (ID b7)").click()
    shows(page, "7 photos found")
    page.go_back()
    shows(page, "8 photos found")
    page.goto(f"{url}/gallery?task=search&person=Ada&confirmed=1&alone=1")
    shows(page, "2 photos found")

    page.goto(f"{url}/gallery?task=search&person=Ada")
    select(page, "Bob (ID b7)")
    page.keyboard.press("Escape")
    shows(page, "1 photo found")
    choose(page, "Any of them, not only all together")
    shows(page, "13 photos found")
    page.goto(f"{page.url}&after=2019")
    shows(page, "1 photo found. 12 photos with no date left out")


def test_a_search_by_photo_shows_names_and_takes_corrections(page, url, gallery, library, bob):
    gallery.index(library)
    gallery.enroll("Bob", [bob[0], *bob[6:8]])
    page.goto(f"{url}/gallery?task=search&by=photo")
    page.locator("input[type=file]").set_input_files(bob[5])
    expect(tiles(page).locator(".fv-label")).to_have_text(["Bob", "Bob?", "Bob?", "Bob?", "Bob?"])
    tick(page, "b1")
    press(page, "It is them")
    expect(tiles(page).locator(".fv-label")).to_have_text(["Bob", "Bob", "Bob?", "Bob?", "Bob?"])
    tick(page, "b4")
    press(page, "Not them")
    expect(tile(page, "b4")).to_have_count(0)
    assert stems(gallery.search(person="Bob")) == ["b0", "b1", "b2", "b3"]


def test_unnamed_faces_are_moved_to_a_person_unless_another_tab_was_first(page, browser, url, gallery, library, bob):
    gallery.index(library)
    gallery.enroll("Bob", bob[5:8], id="7")
    gallery.enroll("Bob", library / "s4.png", id="")
    with browser.new_page() as other:
        for one in (other, page):
            one.goto(f"{url}/gallery?task=unnamed")
            shows(one, "14 faces with no name")
        expect(tiles(page).locator(".fv-label")).to_have_text([""] * 5 + ["Bob?"] * 9)
        expect(tile(page, "b0")).to_contain_text("ID 7")
        for starts, name, said in ((["a0", "a1"], "Ada", 2), (["s0"], "Bob", 1), (["b0"], "Bob (ID 7)", 1)):
            tick(page, *starts)
            type_in(page, "Move to a person", name)
            says(page, re.compile(rf"Named {said} faces? {re.escape(name)}\."))
        shows(page, "10 faces with no name")
        tick(other, "a1", "a2")
        type_in(other, "Move to a person", "Eve")
        says(other, "altered elsewhere")
        shows(other, "10 faces with no name")
    tick(page, "s1")
    type_in(page, "Move to a person", "Eve (ID 7)")
    says(page, 'belongs to someone who is not called "Eve"')
    press(page, "Clear the selection")
    tick(page, "a2")
    type_in(page, "Move to a person", "Ada (ID 8)")
    press(page, "Do it anyway")
    says(page, "Named 1 face Ada (ID 8).")
    choose(page, "History")
    shows(page, "Named 1 face (Ada, ID 8).")
    assert [(one.person, one.id, one.photos) for one in gallery.people()] == [
        ("Ada", None, 2),
        ("Ada", "8", 1),
        ("Bob", None, 2),
        ("Bob", "7", 4),
    ]


def test_a_grid_outlasts_a_forgetting_in_another_tab_and_a_moved_folder(page, browser, url, gallery, library, ada, bob):
    gallery.index(library)
    gallery.enroll("Ada", ada[5:8])
    gallery.enroll("Bartholomew Featherstonehaugh", bob[5:8])
    for stem in ("a0", "b0"):
        gallery.thumbnail(library / f"{stem}.png")
    page.goto(f"{url}/gallery")
    expect(tile(page, "a0").locator("img")).to_have_js_property("naturalWidth", 92)
    with browser.new_page() as other:
        other.goto(f"{url}/gallery?task=search&person=Ada")
        with other.expect_download() as download:
            button(other, "Download all").click()
        assert other.request.get(download.value.url).ok
        other.goto(f"{url}/people?person=Ada&do=forget")
        choose(other, "I understand that this cannot be undone")
        press(other, "Forget this person")
        says(other, "Forgot Ada")
        assert other.request.get(download.value.url).status == 410
    tile(page, "b0").click()
    expect(viewer(page).locator(".fv-box")).to_have_text("Bartholomew Featherstonehaugh?")

    library.rename(library.with_name("moved"))
    page.reload()
    says(page, "cannot be reached")
    expect(tile(page, "b0").locator("img")).to_have_js_property("naturalWidth", 92)
    expect(tile(page, "a0")).to_contain_class("fv-absent")

    tab(page, "Unnamed")
    label = tile(page, "b0").locator(".fv-label")
    assert label.evaluate("one => one.firstChild.scrollWidth > one.clientWidth && one.scrollWidth <= one.clientWidth")
    expect(label).to_have_text("Bartholomew Featherstonehaugh?")


def test_more_unnamed_faces_come_as_the_grid_is_scrolled(page, url, gallery, library):
    gallery.index(library)
    with gallery._store.writing() as tx:  # Finding this many in photos would take long.
        (face,), (_, (embedding,)) = tx.faces.by_id([1]).values(), tx.faces.embeddings([1])
        tx.faces.add(face.hash, [NewFace(face.face, embedding, tx.faces.crop(1))] * 500)
    page.goto(f"{url}/gallery?task=unnamed")
    shows(page, "Over 500 faces")
    page.get_by_role("listbox").press("End")
    shows(page, "515 faces")


def test_a_near_match_and_a_doubtful_tag_are_offered_for_review(page, url, gallery, samples, ada, tmp_path):
    gallery.enroll("Ada", ada[1:3])
    (folder := tmp_path / "photos").mkdir()
    samples[20][0].save(folder / "mistagged.png")
    with faceverify.Gallery(tmp_path / "other.db") as other:
        other.index(folder)
        other.name_faces([face.face for face in other.faces_in(folder / "mistagged.png")], "Ada")
        other.write_xmp()
    blends = (Image.blend(samples[5][0], samples[13][0], percent / 100) for percent in range(100, 0, -1))
    next(blend for blend in blends if gallery.verify(blend, "Ada", far=5e-3)).save(folder / "blend.png")
    gallery.index(folder)
    (near,) = gallery.faces_in(folder / "blend.png")
    page.goto(f"{url}/gallery?task=groups&list=disputed&person=Ada")
    tick(page, "mistagged")
    press(page, "Not them")
    shows(page, "No tag in your files disagrees")
    assert roll(gallery) == {"Ada": 2}
    tab(page, "Search")
    shows(page, "0 photos found.")
    choose(page, "Filters")
    page.get_by_text("Include near matches").click()
    shows(page, "0 photos found, then 1 near match.")
    page.keyboard.press("Escape")
    tile(page, "blend").click()
    expect(viewer(page).locator(".fv-box")).to_have_text("Ada?")
    press(page, "It is them")
    if "Nothing" in says(page, re.compile("Named 1 face|Nothing was changed")).inner_text():
        press(page, "Do it anyway")
    expect(viewer(page).locator(".fv-box")).to_have_text("Ada")
    assert gallery.faces([near.face])[0].person == "Ada"
