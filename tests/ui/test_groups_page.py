import json
import shutil

import pytest
from PIL import Image
from playwright.sync_api import expect

from browsing import button, choose, press, roll, says, shows, stems
from faceverify.media.samples import group_photo
from grids import tick, tiles, type_name


def name_box(page):
    return page.get_by_label("Type a name, then Enter")


def open_groups(page, url, gallery, question):
    gallery.groups()
    page.goto(f"{url}/gallery?task=groups")
    shows(page, question)
    expect(page.get_by_text("Grouping new faces")).to_have_count(0)
    expect(name_box(page)).to_be_focused()


def test_naming_groups_takes_a_name_and_an_enter_each(page, url, gallery, people_folder, tmp_path):
    for person in ("p04", "p05", "p06", "p13", "p20", "p21"):
        shutil.copytree(people_folder / person, tmp_path / "photos" / person)
    gallery.index(tmp_path / "photos")
    groups = gallery.groups()
    names = ["Julia Smith", "Yuri Nunn", "Laura Ruiz", "Ian Cury", "Una Rice"]
    open_groups(page, url, gallery, f"{len(groups)} groups left")
    for name in names:  # With no pause for the page.
        type_name(page, name)
    says(page, f"{names[-1]}.")
    shows(page, f"{len(groups) - len(names)} group")
    expect(name_box(page)).to_be_focused()
    assert [tuple(face.face for face in gallery.faces_of(name)) for name in names] == [one.faces for one in groups[:5]]

    steps = gallery.steps()
    page.get_by_text("largest first").click()
    type_name(page, "abcdefghijklmnopqrstuvwxyz")
    press(page, "Undo")
    says(page, f"Undone: Named {len(groups[4].faces)} faces {names[-1]}.")
    assert gallery.steps() == steps[1:]


@pytest.mark.both_databases
def test_a_refused_name_leaves_its_group_on_show(page, url, gallery, library, samples):
    gallery.index(library)
    gallery.enroll("Adam", samples[20][0])
    open_groups(page, url, gallery, "Who is this?")
    with gallery._store.writing():  # The answer has to wait until the next name has been begun.
        type_name(page, "Adam")
        page.keyboard.type("Be")
    says(page, "Nothing was changed")
    expect(button(page, "Ignore")).to_be_enabled()
    type_name(page, "n")
    assert "the same faces" in name_box(page).evaluate("box => box.validationMessage")
    page.keyboard.type("Typed first")
    page.get_by_role("checkbox", name="5 faces").first.check(force=True)
    expect(button(page, "Ignore the ticked groups")).to_be_enabled()
    tick(page, "a0")
    expect(name_box(page)).to_have_value("Typed first")
    press(page, "Do it anyway")
    says(page, "Named 5 faces Adam")
    assert roll(gallery) == {"Adam": 6}


def test_names_that_the_photos_list_are_offered(page, url, gallery, samples, tmp_path):
    (folder := tmp_path / "takeout").mkdir()
    for number in range(3):
        group_photo([samples[5][number], samples[13][number]]).save(folder / f"{number}.jpg")
        listing = {"title": f"{number}.jpg", "photoTakenTime": {"timestamp": "1562241600"}}
        (folder / f"{number}.jpg.json").write_text(json.dumps(listing | {"people": [{"name": "Ada"}, {"name": "Bob"}]}))
    gallery.index(folder)
    open_groups(page, url, gallery, "Who is this?")
    expect(button(page, "It is Bob")).to_be_visible()
    press(page, "It is Ada")
    shows(page, "No groups are waiting")
    assert roll(gallery) == {"Ada": 3, "Bob": 3}


def test_only_the_faces_shown_get_a_name_and_split_halves_stay(page, url, gallery, library, samples):
    for stem in ("b4", "s3", "s4"):
        (library / f"{stem}.png").unlink()
    gallery.index(library)
    open_groups(page, url, gallery, "Number 1 has 5 faces")
    samples[5][0].rotate(3).save(library / "a9.png")
    gallery.index(library)
    assert len(gallery.groups()[0].faces) == 6
    type_name(page, "Ada")
    says(page, "Named 5 faces Ada.")
    assert stems(gallery.faces_of("Ada")) == ["a0", "a1", "a2", "a3", "a4"]
    press(page, "Undo")
    shows(page, "Number 1 has 6 faces")
    tick(page, "a9")
    press(page, "Not in this group")
    shows(page, "Number 1 has 5 faces")

    expect(name_box(page)).to_be_focused()
    page.keyboard.press("PageDown")
    shows(page, "Number 2 has 4 faces")
    tick(page, "b0", "b1")
    press(page, "Split off")
    shows(page, "4 groups left")
    for name, faces in (("Bob", ["b2", "b3"]), ("Rob", ["b0", "b1"])):
        expect(tiles(page).first).to_have_accessible_name(f"{faces[0]}.png")
        type_name(page, name)
        says(page, f"Named 2 faces {name}")
        assert stems(gallery.faces_of(name)) == faces
    shows(page, "Number 2 has 3 faces")


def test_groups_are_reviewed_by_keyboard_and_in_bulk(page, url, gallery, library, ada, bob):
    gallery.index(library)
    gallery.enroll("Ada", Image.open(ada[0]).rotate(3), metadata={"team": "engines"})
    gallery.enroll("Bob", Image.open(bob[0]).rotate(3), metadata=["any", "JSON"])
    assert [group.suggestion and group.suggestion.person for group in gallery.groups()] == ["Ada", "Bob", None]
    open_groups(page, url, gallery, "Is this Ada?")
    expect(page.get_by_alt_text("The suggested person")).to_have_js_property("naturalWidth", 112)
    page.get_by_text("5 faces", exact=True).first.click()
    press(page, "Accept the ticked suggestions")
    shows(page, "2 groups left")
    assert roll(gallery) == {"Ada": 1, "Bob": 6}
    name_box(page).press("Enter")
    name_box(page).press("Control+Enter")
    says(page, "Named 5 faces Ada")
    shows(page, "Who is this?")
    page.keyboard.press("Control+i")
    shows(page, "No groups are waiting")
    assert roll(gallery) == {"Ada": 6, "Bob": 6}
    choose(page, "Ignored")
    press(page, "Show again")
    says(page, "5 faces can be named again")
    assert len(gallery.groups()) == 1


def test_a_group_that_changed_unseen_is_neither_named_nor_ignored(page, url, gallery, library, ada):
    gallery.index(library)
    gallery.enroll("Ada", Image.open(ada[0]).rotate(3))
    open_groups(page, url, gallery, "Is this Ada?")
    shutil.copy(ada[5], library / "new.png")
    gallery.index(library)
    first = gallery.groups()[0]
    assert len(first.faces) == 6
    press(page, "Ignore")
    says(page, "altered elsewhere")
    shows(page, "Number 1 has 6 faces")
    assert not gallery.groups(ignored=True)
    press(page, "Close")
    expect(button(page, "Close")).to_have_count(0)
    gallery.name_group(first.group, "Eve", force=True)
    press(page, "Yes")
    says(page, "altered elsewhere")
    assert roll(gallery) == {"Ada": 1, "Eve": 6}
