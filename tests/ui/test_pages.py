import http.client
import io
import os
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from PIL import ExifTags, Image, ImageOps
from playwright.sync_api import expect

import faceverify
from browsing import (
    AWKWARD,
    button,
    choose,
    download,
    name_group,
    press,
    roll,
    says,
    select,
    settle,
    shows,
    slow_double_click,
    stems,
    type_in,
    upload,
    visit,
)
from faceverify.media.samples import group_photo
from forms import as_video
from helpers import COMMAND, free_port, is_listening, serving, wait_until

SECRET = "correct horse battery staple"


def test_folders_are_indexed_listed_cancelled_and_removed(page, url, gallery, library, portrait, tmp_path):
    (tmp_path / "empty").mkdir()
    page.goto(f"{url}/gallery")
    type_in(page, "Folder", tmp_path / "empty")
    expect(page.locator(".fv-unsure")).to_contain_text("no photos or videos")
    press(page, "Remove")
    for number in range(55):
        (library / f"broken{number:02}.jpg").write_text(f"not picture {number}")
    type_in(page, "Folder", library)
    says(page, "15 added, 55 skipped")
    press(page, "Page 3")
    shows(page, "broken54.jpg")
    press(page, "Remove")
    says(page, "its 15 photos")
    assert gallery.folders() == []
    press(page, "Undo")
    says(page, "Undone")
    shows(page, "15 photos")

    (many := tmp_path / "many").mkdir()
    portrait.save(many / "0.jpg")
    content = (many / "0.jpg").read_bytes()
    for number in range(1, 4000):
        (many / f"{number}.jpg").write_bytes(content + str(number).encode())
    type_in(page, "Folder", many)
    choose(page, "Search")
    says(page, "Indexing is still going on")
    choose(page, "Index")
    expect(page.get_by_role("textbox", name="Folder")).to_have_value(str(many))
    press(page, "Cancel")
    says(page, "Stopped")
    assert gallery.info().photos < 4000


def test_search_results_can_be_narrowed_opened_and_taken_out(page, url, gallery, samples, ada, bob, library, portrait):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2019:07:04 12:00:00"
    both = group_photo([samples[5][3], samples[13][3]])
    ImageOps.contain(both, (3000, 3000)).save(library / "both.jpg", exif=exif)
    frames = [Image.new("RGB", portrait.size, "gray")] * 30 + [portrait] * 30
    (library / "clip.webm").write_bytes(as_video(frames, "webm", "libvpx-vp9"))
    (library / "more").mkdir()
    samples[5][0].rotate(3).save(library / "more" / "a0.png")
    gallery.index(library)
    gallery.enroll("Ada", ada[:2])
    gallery.enroll("Bob", bob[:2], id="b7")

    page.goto(f"{url}/gallery?task=search&person=Ada")
    shows(page, "8 photos found")
    paths = [match.photo for match in gallery.search(person="Ada")]
    assert download(page, "List of paths").decode().splitlines() == paths
    with zipfile.ZipFile(io.BytesIO(download(page, "Download as ZIP"))) as archive:
        assert [archive.read(name) for name in archive.namelist()] == [Path(path).read_bytes() for path in paths]
    slow_double_click(page, button(page, "Not them").first)
    shows(page, "7 photos found")
    press(page, "Undo")
    shows(page, "8 photos found")

    assert [match.photo for match in gallery.search(person="Ada")] == paths
    press(page, "Open", paths.index(str(library / "clip.webm")))
    page.wait_for_function("document.querySelector('video')?.readyState >= 2")
    assert 2.5 < page.locator("video").evaluate("video => video.currentTime") < 4.5
    page.keyboard.press("Escape")

    select(page, "Bob (ID b7)")
    page.keyboard.press("Escape")
    shows(page, "1 photo found")
    press(page, "Open")
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_alt_text("The photo")).to_have_js_property("naturalWidth", 3000)
    assert dialog.get_by_alt_text("The photo").bounding_box()["width"] > 1000
    expect(dialog.locator(".fv-box span")).to_have_text(["1", "2"])
    expect(dialog.locator(".fv-face.fv-chosen")).to_contain_text(re.compile("1. Looks like Ada|2. Looks like Bob"))
    page.keyboard.press("Escape")
    choose(page, "Any of them, not only all together")
    shows(page, "13 photos found")
    type_in(page, "From", "2019")
    page.reload()
    shows(page, "1 photo found. 12 photos with no date left out")
    page.go_back()
    shows(page, "13 photos found")
    choose(page, "Photo")
    upload(page, library / "s0.png")
    expect(page.locator(".fv-face")).to_contain_text([re.compile(r"^s\d\.png")] * 5)
    assert page.request.get(f"{url}/files/{'0' * 64}").status == 404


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
    press(page, "Not them")
    shows(page, "No tag in your files disagrees")
    assert gallery.person("Ada").photos == 2
    choose(page, "Search")
    shows(page, "found")
    expect(button(page, "It is them")).to_have_count(0)
    choose(page, "Include near matches")
    press(page, "It is them")
    says(page, re.compile("Named that face|Nothing was changed"))
    if button(page, "Do it anyway").count():
        press(page, "Do it anyway")
    says(page, "Named that face")
    assert gallery.faces([near.face])[0].person == "Ada"


def test_only_the_faces_shown_get_a_name_and_split_halves_stay(page, url, gallery, library, samples):
    for stem in ("b4", "s3", "s4"):
        (library / f"{stem}.png").unlink()
    gallery.index(library)
    gallery.enroll("Adam", samples[20][0])
    page.goto(f"{url}/gallery?task=groups")
    shows(page, "5 faces, seemingly")
    settle(page, 1200)  # A progress bar can appear after the groups, and draws the page again when it ends.
    expect(page.get_by_text("Grouping new faces")).to_have_count(0)
    settle(page)
    samples[5][0].rotate(3).save(library / "a9.png")
    gallery.index(library)
    assert len(gallery.groups()[0].faces) == 6
    name_group(page, "Ada")
    says(page, "Named 5 faces Ada.")
    assert stems(gallery.faces_of("Ada")) == ["a0", "a1", "a2", "a3", "a4"]
    press(page, "Undo")

    press(page, "Next")
    shows(page, "4 faces, seemingly")
    press(page, "Open")
    expect(page.get_by_role("dialog")).to_contain_text("b0.png")
    page.keyboard.press("Escape")
    choose(page, "Not them", 0)
    choose(page, "Not them", 1)
    page.get_by_role("combobox").press_sequentially("Typed first")
    page.get_by_text("Split off the ticked", exact=True).click()
    expect(page.get_by_text("2 faces, seemingly")).to_have_count(2)
    name_group(page, "Bob", 1)
    says(page, "Named 2 faces Bob")
    assert stems(gallery.faces_of("Bob")) == ["b0", "b1"]
    assert set(roll(gallery)) == {"Adam", "Bob"}
    press(page, "Leave them for later")
    shows(page, "Group 2")


def test_groups_are_reviewed_by_keyboard_and_in_bulk(page, url, gallery, library, ada, bob):
    gallery.index(library)
    gallery.enroll("Ada", Image.open(ada[0]).rotate(3))
    gallery.enroll("Bob", Image.open(bob[0]).rotate(3))
    suggestions = [group.suggestion and group.suggestion.person for group in gallery.groups()]
    assert suggestions == ["Ada", "Bob", None]
    page.goto(f"{url}/gallery?task=groups")
    says(page, "Is this Ada?")
    page.get_by_text("5 faces", exact=True).first.click()
    press(page, "Accept the ticked suggestions")
    says(page, "Named 5 faces")
    assert roll(gallery) == {"Ada": 1, "Bob": 6}
    for key, text in (("y", "Named 5 faces Ada"), ("i", "Ignored 5 faces"), ("u", "Undone"), ("i", "Ignored 5 faces")):
        page.keyboard.press(key)
        says(page, re.compile(f"^{text}"))
        settle(page)
    assert roll(gallery) == {"Ada": 6, "Bob": 6}
    shows(page, "No groups are waiting")
    choose(page, "Ignored")
    press(page, "Show again")
    says(page, "5 faces can be named again")
    assert len(gallery.groups()) == 1


def test_people_can_be_found_renamed_merged_trimmed_and_forgotten(page, url, gallery, ada, bob):
    gallery.enroll("José", ada[:3])
    gallery.enroll("Twin", ada[3:5], force=True)
    gallery.enroll("Twin", bob[0], id="7")
    page.goto(f"{url}/people")
    type_in(page, "Search", "jose")
    expect(page.locator(".fv-face")).to_have_count(1)
    slow_double_click(page, button(page, "Open"))
    press(page, "Back to everyone")
    expect(page.get_by_label("Search", exact=True)).to_have_value("jose")
    page.go_back()
    slow_double_click(page, button(page, "Remove").first)
    says(page, "Removed that face")
    assert gallery.person("José").photos == 2
    press(page, "Undo")
    expect(page.locator(".fv-face")).to_have_count(3)

    choose(page, "Rename")
    type_in(page, "New name", AWKWARD)
    says(page, f"Renamed José to {AWKWARD}")
    choose(page, "Merge")
    select(page, "Twin (ID 7)")
    press(page, "Merge the two")
    says(page, "do not look like one person")
    expect(button(page, "Do it anyway")).to_be_visible()
    select(page, "Twin")
    expect(button(page, "Do it anyway")).to_have_count(0)  # It would have merged with the one chosen before.
    expect(page.locator(".fv-face")).to_have_count(5)
    press(page, "Merge the two")
    says(page, "5 photos")
    press(page, "Undo")
    expect(page.locator(".fv-notice b")).to_have_text(AWKWARD)
    assert [person.photos for person in gallery.people()] == [3, 2, 1]

    choose(page, "Forget")
    says(page, "the name and the 3 faces below")
    expect(button(page, "Forget this person")).to_be_disabled()
    choose(page, "I understand that this cannot be undone")
    press(page, "Forget this person")
    says(page, "and 3 faces")
    expect(button(page, "Undo")).to_have_count(0)
    assert [(person.person, person.id) for person in gallery.people()] == [("Twin", None), ("Twin", "7")]


def test_what_changed_in_another_tab_is_refused_and_undo_outlasts_a_reload(page, url, gallery, library, ada, bob):
    gallery.enroll("Ada", ada[5])
    gallery.enroll("Bob", bob[5])
    page.goto(f"{url}/people?person=Ada&do=forget")
    choose(page, "I understand that this cannot be undone")
    gallery.merge("Bob", "Ada", force=True)
    press(page, "Forget this person")
    says(page, "altered elsewhere")
    says(page, "the name and the 2 faces below")
    page.reload()
    shows(page, "Last change: Merged two people (Ada).")
    press(page, "Undo this change")
    says(page, "Undone: Merged")
    assert roll(gallery) == {"Ada": 1, "Bob": 1}

    gallery.index(library)
    first = gallery.groups()[0]
    page.goto(f"{url}/gallery?task=groups")
    says(page, "Is this Ada?")
    gallery.name_group(first.group, "Eve", force=True)
    press(page, "Yes")
    says(page, "altered elsewhere")
    assert roll(gallery) == {"Ada": 1, "Bob": 1, "Eve": 5}


def test_ignore_hides_no_face_that_joined_the_group_unseen(page, url, gallery, library, ada):
    gallery.index(library)
    gallery.enroll("Ada", Image.open(ada[0]).rotate(3))
    gallery.groups()
    page.goto(f"{url}/gallery?task=groups")
    says(page, "Is this Ada?")
    settle(page)
    shutil.copy(ada[5], library / "new.png")
    gallery.index(library)
    assert len(gallery.groups()[0].faces) == 6
    press(page, "Ignore")
    says(page, "altered elsewhere")
    assert not gallery.groups(ignored=True)
    press(page, "Ignore")
    says(page, "Ignored 6 faces")


def test_a_drive_that_goes_away_loses_nothing(page, gallery, library, ada, tmp_path):
    (drive := tmp_path / "drive").mkdir()
    private = ["unshare", "--map-root-user", "--mount"]  # The mount exists for this server alone.
    mount = ["mount", "--bind", str(library), str(drive)]
    if not shutil.which("unshare") or subprocess.run([*private, *mount], capture_output=True).returncode:
        pytest.skip("needs Linux's unshare, and the right to mount in a namespace of one's own")
    gallery.enroll("Ada", ada[:2])
    serve = [*COMMAND, "ui", "--gallery", str(gallery.path), "--port", str(port := free_port())]
    script = 'mount --bind "$1" "$2" && shift 2 && exec "$@"'
    with subprocess.Popen([*private, "sh", "-c", script, "sh", library, drive, *serve], env=os.environ) as server:
        try:
            wait_until(lambda: is_listening(port))
            page.goto(f"http://127.0.0.1:{port}/gallery?person=Ada")
            type_in(page, "Folder", drive)
            says(page, "15 added")
            inside = ["nsenter", "--target", str(server.pid), "--user", "--mount", "--preserve-credentials"]
            subprocess.run([*inside, "umount", drive], check=True)
            press(page, "Update")
            says(page, "Nothing was removed")
            shows(page, "15 photos. Cannot be reached")
            choose(page, "Search")
            shows(page, "5 photos found")
            with zipfile.ZipFile(io.BytesIO(download(page, "Download as ZIP"))) as archive:
                assert len(archive.read("missing.txt").splitlines()) == 5
            press(page, "Open")
            says(page, "Plug its drive in")
        finally:
            server.kill()


def test_empty_pages_say_what_to_do_and_a_damaged_gallery_shows_no_traceback(page, url, gallery):
    page.goto(url)
    for title in ("Identify", "People"):
        visit(page, title)
        shows(page, "Add someone on the Enrol page")
    visit(page, "Gallery")
    choose(page, "Search")
    shows(page, "No photos are indexed yet")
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


def test_another_sites_page_is_turned_away(url):
    def status(path, **headers):
        connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=30)
        upgrade = {
            "Connection": "Upgrade",
            "Upgrade": "websocket",
            "Sec-WebSocket-Version": "13",
            "Sec-WebSocket-Key": "A" * 22 + "==",
        }
        connection.request("GET", path, headers=headers | (upgrade if "stream" in path else {}))
        return connection.getresponse().status

    for path, usual in (("/", 200), ("/_stcore/stream", 101), ("/files/expired", 404)):
        assert status(path, Origin=url) == usual
        assert status(path, Origin="http://localhost:1") == 403
        assert status(path, Host="site.example", Origin="http://site.example") == 403
