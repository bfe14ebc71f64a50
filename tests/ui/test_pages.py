import http.client
import os
import shutil
import subprocess

import pytest
from playwright.sync_api import expect

from browsing import (
    AWKWARD,
    button,
    choose,
    press,
    roll,
    says,
    select,
    shows,
    slow_double_click,
    type_in,
    upload,
    visit,
)
from grids import saved, tab, tick, tile, tiles, unzipped, viewer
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
    tab(page, "Search")
    says(page, "Indexing is still going on")
    tab(page, "Folders")
    expect(page.get_by_role("textbox", name="Folder")).to_have_value(str(many))
    press(page, "Cancel")
    says(page, "Stopped")
    assert gallery.info().photos < 4000
    shows(page, "Indexing stopped before the end")
    expect(button(page, "Finish")).to_be_enabled()
    tab(page, "Photos")
    says(page, "is only partly indexed")


def test_a_folder_is_browsed_for_trimmed_and_given_sidecars(page, url, gallery, library, tmp_path):
    for stem, inner in (("b", "**Trip**"), ("s", "Screenshots")):
        (library / inner).mkdir()
        for photo in library.glob(f"{stem}?.png"):
            photo.rename(library / inner / photo.name)
    page.goto(url)
    page.get_by_role("link", name="Add a folder of photos").click()
    shows(page, "Start with a folder of photos")
    type_in(page, "Folder", tmp_path / "mistyped")
    says(page, "not a folder")
    press(page, "Browse")
    for name in ("library", "**Trip**"):
        press(page, name)
    shows(page, str(library / "**Trip**"))
    press(page, "Up")
    expect(button(page, "Screenshots")).to_be_visible()
    press(page, "Choose this folder")
    expect(page.get_by_role("textbox", name="Folder")).to_have_value(str(library))
    press(page, "Index this folder")
    says(page, "15 added")

    choose(page, "Leave out")
    type_in(page, "A subfolder's name, or a pattern", "screenshots")
    says(page, "5 removed")
    page.keyboard.press("Escape")
    press(page, "Include again")
    says(page, "5 added")
    shutil.rmtree(library / "**Trip**")
    press(page, "Update")
    says(page, "**Trip** is missing or empty")
    press(page, "It is deleted: drop its photos")
    says(page, "5 removed")
    assert [(folder.folder, folder.photos) for folder in gallery.folders()] == [(str(library), 10)]

    gallery.name_faces([gallery.faces_in(library / "a0.png")[0].face], "Ada")
    press(page, "See what would be written")
    says(page, "This would write 1 sidecar file")
    assert not list(library.glob("*.xmp"))
    press(page, "Write them")
    says(page, "Wrote 1 sidecar file")
    assert "Ada" in (library / "a0.png.xmp").read_text()


def test_people_can_be_found_renamed_merged_trimmed_and_forgotten(page, url, gallery, ada, bob):
    gallery.enroll("José", ada[:3])
    gallery.enroll("Twin", ada[3:5], force=True)
    gallery.enroll("Twin", bob[0], id="7")
    page.goto(f"{url}/people")
    type_in(page, "Search", "jose")
    expect(tiles(page)).to_have_count(1)
    slow_double_click(page, tile(page, "José"))
    press(page, "Everyone")
    expect(page.get_by_label("Search", exact=True)).to_have_value("jose")
    page.go_back()
    tab(page, "Faces")
    expect(tiles(page)).to_have_count(3)
    tiles(page).first.click(modifiers=["Control"])
    slow_double_click(page, button(page, "Remove"))
    says(page, "Removed 1 face from José")
    assert gallery.person("José").photos == 2
    press(page, "Undo")
    expect(tiles(page)).to_have_count(3)

    tab(page, "Rename")
    type_in(page, "New name", AWKWARD)
    says(page, f"Renamed José to {AWKWARD}")
    tab(page, "Merge")
    select(page, "Twin (ID 7)")
    press(page, "Merge the two")
    says(page, "do not look like one person")
    expect(button(page, "Do it anyway")).to_be_visible()
    select(page, "Twin")
    expect(button(page, "Do it anyway")).to_have_count(0)  # It would have merged with the one chosen before.
    expect(page.get_by_role("tabpanel").locator(".fv-face")).to_have_count(5)
    press(page, "Merge the two")
    says(page, "5 faces")
    press(page, "Undo")
    expect(page.locator(".fv-notice b")).to_have_text(AWKWARD)
    assert [person.photos for person in gallery.people()] == [3, 2, 1]

    tab(page, "Forget")
    says(page, "the name and the 3 faces below")
    assert page.request.get(link := tiles(page).first.locator("img").evaluate("image => image.src")).ok
    expect(button(page, "Forget this person")).to_be_disabled()
    choose(page, "I understand that this cannot be undone")
    press(page, "Forget this person")
    says(page, "and 3 faces")
    expect(button(page, "Undo")).to_have_count(0)
    assert "expired" in page.request.get(link).text()
    assert [(person.person, person.id) for person in gallery.people()] == [("Twin", None), ("Twin", "7")]


def test_a_namesakes_page_shows_their_photos_and_adds_more_on_a_phone(page, url, gallery, library, ada, bob):
    name = "Maximiliana Wolfeschlegelsteinhausen-Bergerdorff"
    gallery.index(library)
    gallery.enroll(name, bob[5:8], id="7")
    gallery.enroll(name, ada[5:8], id="")
    page.set_viewport_size({"width": 390, "height": 780})
    page.goto(url)
    for title in ("Enrol", "Verify", "Identify", "Gallery", "People", "Model"):
        expect(page.get_by_role("link", name=title, exact=True)).to_be_in_viewport(ratio=1)
    visit(page, "People")
    expect(page).to_have_title("People · faceverify")
    expect(page.get_by_text("ID 7")).to_be_in_viewport(ratio=1)
    tile(page, f"{name}, 3 faces").click()
    shows(page, "5 photos found")
    expect(tile(page, "a0")).to_be_in_viewport(ratio=1)
    tab(page, "Add more")
    shows(page, "Recognised, but not confirmed")
    tick(page, "a0", "a1")
    press(page, "It is them")
    says(page, "5 faces with this name")
    page.get_by_role("link", name="Upload photos").click()
    expect(page.get_by_label("Name", exact=True)).to_have_value(name)
    upload(page, ada[8])
    press(page, "Enrol")
    says(page, "now has 6 photos")
    visit(page, "People")
    tab(page, "Rename")
    type_in(page, "ID", "8")
    expect(page.locator(".fv-notice b")).to_have_text(f"{name} (ID 8)")
    assert [(person.id, person.photos) for person in gallery.people()] == [("7", 3), ("8", 6)]


def test_the_history_outlasts_a_reload_and_no_bar_offers_an_old_undo(page, url, gallery, ada, bob):
    gallery.enroll("Ada", ada[5])
    gallery.enroll("Bob", bob[5])
    page.goto(f"{url}/people?person=Ada&do=forget")
    choose(page, "I understand that this cannot be undone")
    gallery.merge("Bob", "Ada", force=True)
    press(page, "Forget this person")
    says(page, "altered elsewhere")
    says(page, "the name and the 2 faces below")

    tab(page, "Rename")
    type_in(page, "New name", "Eve")
    says(page, "Renamed Ada to Eve")
    gallery.update("Eve", metadata=1)
    press(page, "Undo")
    says(page, "altered elsewhere")
    tab(page, "Rename")
    type_in(page, "New name", "Eva")
    says(page, "Renamed Eve to Eva")
    gallery.update("Eva", metadata=2)
    choose(page, "History")
    expect(button(page, "Undo to here")).to_have_count(6)
    expect(button(page, "Undo")).to_have_count(0)

    page.reload()
    choose(page, "History")
    press(page, "Undo this")
    says(page, "Undone: Changed an ID or metadata (Eva).")
    expect(button(page, "Undo to here")).to_have_count(5)
    press(page, "Undo to here", 2)
    says(page, "Undone: Merged two people (Eva). So were 3 later changes.")
    assert roll(gallery) == {"Ada": 1, "Bob": 1}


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
            tab(page, "Search")
            shows(page, "5 photos found")
            assert len(unzipped(saved(page, "Download all"))["missing.txt"].splitlines()) == 5
            expect(tile(page, "a0").locator("img")).to_have_js_property("naturalWidth", 112)
            tile(page, "a0").click()
            expect(viewer(page)).to_contain_text("plug its drive in")
        finally:
            server.kill()


def test_empty_pages_say_what_to_do_and_a_damaged_gallery_shows_no_traceback(page, url, gallery):
    page.goto(url)
    for title, advice in (("Identify", "click a face to name it"), ("People", "Add someone on the Enrol page")):
        visit(page, title)
        shows(page, advice)
    visit(page, "Gallery")
    tab(page, "Search")
    shows(page, "Start with a folder of photos")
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
        expect(tiles(page)).to_have_count(0)
        type_in(page, "Secret", SECRET)
        expect(tiles(page)).to_contain_text("Ada")
        visit(page, "Gallery")
        expect(page.get_by_role("textbox")).to_have_count(0)
        expect(button(page, "Browse")).to_have_count(0)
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

    for path, usual in (("/", 200), ("/_stcore/stream", 101), ("/files/expired", 410), ("/tiles/0/crop", 410)):
        assert status(path, Origin=url) == usual
        assert status(path, Origin="http://localhost:1") == 403
        assert status(path, Host="site.example", Origin="http://site.example") == 403
