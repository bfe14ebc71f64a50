"""Names without places, from Takeout's JSON and from PersonInImage; and Picasa's faces."""

import itertools
import shutil

import numpy as np
import pytest
from PIL import Image

import faceverify
from faceverify.gallery.exchange.regions import unlisted_mark
from faceverify.gallery.photos import assignment
from faceverify.media.samples import group_photo
from helpers import cli, delete_gallery, exported, is_sound, query, roll, stems, stored_bytes, tagged, takeout_json

pytestmark = pytest.mark.both_databases
PEOPLE = {"Ada": 5, "Bob": 13, "Cy": 6, "Di": 2}


@pytest.fixture
def album(tmp_path, samples):
    """Adds a photo of people from the left, with a JSON that lists them backwards, or lists others."""
    (folder := tmp_path / "Takeout").mkdir()
    shots = {name: iter(samples[number]) for name, number in PEOPLE.items()}

    def add(stem, *people, listed=None):
        group_photo([next(shots[name]) for name in people]).save(folder / f"{stem}.png")
        relist(folder, stem, *(people[::-1] if listed is None else listed))
        return folder

    return add


def relist(folder, stem, *people):
    (folder / f"{stem}.png.supplemental-metadata.json").write_text(takeout_json(1e9, *people))


def names(gallery, photo):
    return [face.person for face in from_left(gallery, photo)]


def from_left(gallery, photo):
    return sorted(gallery.faces(photo=photo), key=lambda face: face.box)


@pytest.fixture
def family(album, gallery):
    album("alone", "Ada")
    album("two", "Ada", "Bob")
    gallery.index(folder := album("three", "Cy", "Bob", "Ada"))
    return folder


def test_names_are_placed_by_photos_of_one_person_and_by_who_recurs(gallery, family):
    assert names(gallery, family / "three.png") == ["Cy", "Bob", "Ada"] and roll(gallery) == {
        "Ada": 3,
        "Bob": 2,
        "Cy": 1,
    }
    assert all(face.inferred for face in gallery.faces()) and gallery.write_xmp() == []
    again = gallery.index()
    assert (again.unchanged, again.inferred, again.unplaced, again.ignored) == (3, 0, 0, {})


def test_two_who_always_appear_together_are_asked_about_and_one_answer_names_both(gallery, album):
    for stem in "abc":
        folder = album(stem, "Ada", "Bob")
    outcome = cli("index", folder, "--gallery", gallery.path)
    assert "3 photos with a listed name that has no face" in outcome.err and roll(gallery) == {"Ada": 0, "Bob": 0}
    assert [group.listed for group in gallery.groups()] == [("Ada", "Bob")] * 2
    assert "is it Ada or Bob?" in cli("groups", "--gallery", gallery.path).out
    assert stems(gallery.search(person="Ada", maybe=True)) == ["a", "b", "c"] and not gallery.search(person="Ada")
    left = from_left(gallery, folder / "a.png")[0].face
    gallery.name_group(next(group.group for group in gallery.groups() if left in group.faces), "Ada")
    assert [names(gallery, folder / f"{stem}.png") for stem in "abc"] == [["Ada", "Bob"]] * 3
    gallery.undo()
    assert roll(gallery) == {"Ada": 0, "Bob": 0} and len(gallery.groups()) == 2


def test_what_an_index_inferred_from_one_answer_is_undone_with_it(gallery, album):
    for stem in "abc":
        folder = album(stem, "Ada", "Bob")
    gallery.index(folder)
    gallery.name_faces([from_left(gallery, folder / "a.png")[0].face], "Bob")
    assert gallery.index().inferred == 4 and names(gallery, folder / "c.png") == ["Bob", "Ada"]
    gallery.undo()
    assert roll(gallery) == {"Ada": 0, "Bob": 0}


def test_someone_who_is_never_seen_without_an_unlisted_companion_is_not_guessed(gallery, album):
    for stem in "abcd":
        folder = album(stem, "Ada", "Bob", listed=["Bob"])
    assert gallery.index(folder).inferred == 0
    album("e", "Bob")
    assert gallery.index().inferred == 5 and names(gallery, folder / "a.png") == [None, "Bob"]


def test_a_name_whose_face_is_not_there_does_not_go_to_a_stranger(gallery, family, album):
    gallery.index(album("back", "Di", listed=["Ada"]))
    (face,) = gallery.faces(unnamed=True)
    assert (stems([face]), face.listed) == (["back"], ("Ada",))


def test_a_region_and_the_users_word_outrank_a_list(gallery, family):
    (family / "alone.png.xmp").write_bytes(
        tagged("Tagged", area=(0.2, 0.2, 0.8, 0.8), size=Image.open(family / "alone.png").size)
    )
    cy, bob, _ = from_left(gallery, family / "three.png")
    gallery.name_faces([cy.face], "Mine")
    gallery.reject(bob.face)
    relist(family, "three", "Ada", "Bob", "Cy", "Di")
    gallery.index(again=True)
    assert names(gallery, family / "alone.png") == ["Tagged"] and names(gallery, family / "three.png")[0] == "Mine"
    assert names(gallery, family / "three.png")[1] != "Bob"


def test_a_changed_list_is_followed_but_a_deleted_one_takes_nothing_back(gallery, family):
    relist(family, "three", "Ada", "Bob")
    (family / "two.png.supplemental-metadata.json").unlink()
    gallery.index()
    assert names(gallery, family / "three.png") == [None, "Bob", "Ada"]
    assert [match.taken[:4] for match in gallery.search(person="Bob", confirmed=True)] == ["2001"] * 2


def test_person_in_image_lists_people_too(gallery, library):
    (library / "a0.png.xmp").write_text(
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<r:Description xmlns:e="http://iptc.org/std/Iptc4xmpExt/2008-02-29/">'
        "<e:PersonInImage><r:Bag><r:li>Ada</r:li></r:Bag></e:PersonInImage></r:Description></r:RDF></x:xmpmeta>"
    )
    assert gallery.index(library).inferred == 1 and stems(gallery.faces_of("Ada")) == ["a0"]


def test_lists_follow_a_renaming_a_merge_its_undo_and_an_export(gallery, family, tmp_path):
    before = query(gallery.path, "SELECT * FROM listed_people ORDER BY hash, person")
    gallery.rename("Ada", "Ada L.")
    gallery.merge("Cy", "Bob", force=True)
    gallery.index(again=True)
    assert gallery.search(person="Ada L.", sort="date")[1].present == ("Ada L.", "Bob")
    gallery.undo()
    assert query(gallery.path, "SELECT * FROM listed_people ORDER BY hash, person") == before
    files = exported(gallery, tmp_path / "all.zip")
    with faceverify.Gallery(tmp_path / "copy.db") as copy:
        copy.import_from(tmp_path / "all.zip")
        assert exported(copy, tmp_path / "again.zip") == files and b'"listed": [0, 1, 2]' in files["photos.jsonl"]


def test_a_forgotten_person_does_not_come_back_from_the_lists(gallery, family, album, tmp_path):
    gallery.index(album("back", "Di", listed=["Bob"]))
    gallery.export_to(tmp_path / "before.zip")
    plan = gallery.forget("Bob", dry_run=True)
    assert [path.rpartition("/")[2][:3] for path in plan.named_in] == ["bac", "thr", "two"]
    gallery.forget("Bob")
    gallery.import_from(tmp_path / "before.zip")
    gallery.index(again=True)
    assert set(roll(gallery)) == {"Ada", "Cy"} and b"Bob" not in stored_bytes(gallery.path) and is_sound(gallery.path)
    gallery.export_to(tmp_path / "after.zip")
    with faceverify.Gallery(tmp_path / "copy.db") as copy:
        copy.import_from(tmp_path / "after.zip")
        copy.index()
        assert set(roll(copy)) == {"Ada", "Cy"}


@pytest.mark.parametrize("how", ["excluded", "removed, in an export"])
def test_a_forgotten_person_does_not_come_back_with_photos_that_were_away(how, gallery, album, tmp_path):
    gallery.index(folder := album("back", "Cy", "Di", listed=["Bob"]))
    gallery.forget("Bob")
    if how == "excluded":
        gallery.index(exclude="back.png")
        assert gallery.info().faces == 0
    else:
        gallery.remove_folder(folder)
        gallery.export_to(tmp_path / "all.zip")
        gallery.close()
        delete_gallery(gallery.path)
        gallery.import_from(tmp_path / "all.zip")
    gallery.index(folder, include="back.png" if how == "excluded" else ())
    assert roll(gallery) == {} and gallery.info().faces == 2 and is_sound(gallery.path)


def test_forgetting_keeps_someone_listed_whose_name_has_the_same_mark(gallery, album):
    other = next(name for number in itertools.count() if unlisted_mark(name := f"Bob {number}") == unlisted_mark("Ada"))
    album("alone", "Ada")
    gallery.index(album("two", "Ada", "Bob", listed=["Ada", other]))
    gallery.forget("Ada")
    gallery.index(again=True)
    assert roll(gallery) == {other: 1}


def test_a_list_whose_photo_is_elsewhere_is_reported_by_forget(gallery, album):
    relist(folder := album("alone", "Ada"), "in another archive", "Ada")
    gallery.index(folder)
    assert len(gallery.forget("Ada", dry_run=True).named_in) == 2


def test_a_deleted_photos_inferred_faces_go_with_it(gallery, family):
    (family / "three.png").unlink()
    assert gallery.index().removed == 1 and gallery.info().faces == 3


def test_a_damaged_json_is_reported_and_read_again(gallery, album):
    folder = album("a", "Ada")
    (path := folder / "a.png.supplemental-metadata.json").write_text(takeout_json(1e9, "Ada")[:-9])
    for _ in range(2):
        (skipped,) = gallery.index(folder).skipped
        assert skipped.photo == str(path) and "not valid JSON" in skipped.reason and gallery.info().photos == 1


def test_copies_of_a_photo_pool_their_lists(gallery, family):
    (other := family / "Album").mkdir()
    shutil.copy(family / "three.png", other)
    relist(other, "three", "Ada")
    gallery.index()
    assert names(gallery, other / "three.png") == ["Cy", "Bob", "Ada"]


def test_a_merge_between_two_copies_of_a_photo_does_not_stop_the_index(gallery, album, bob, monkeypatch):
    monkeypatch.setattr("faceverify.gallery.photos.scan._COMMIT_SECONDS", -1)
    gallery.enroll("Bob", bob[5])
    shutil.copy((folder := album("one", "Ada")) / "one.png", folder / "two.png")
    relist(folder, "two", "Ada")
    gallery.index(folder, progress=lambda done, _: done == 1 and gallery.merge("Ada", "Bob", force=True))
    assert set(roll(gallery)) == {"Bob"} and gallery.info().photos == 2


def test_picasas_faces_are_tags(gallery, library):
    ini = "[Contacts2]\nb8e4=Ada;;\n[a0.png]\nfaces=rect64(1a002600e600f300),b8e4\n[a1.png]\n{}\n"
    (library / ".picasa.ini").write_text(ini.format("faces=rect64(1a002600e600f300),b8e4"))
    assert gallery.index(library).tagged == 2 and stems(gallery.faces_of("Ada")) == ["a0", "a1"]
    (library / ".picasa.ini").write_text(ini.format("star=yes"))
    gallery.index()
    assert stems(gallery.faces_of("Ada")) == ["a0"]
    assert gallery.forget("Ada", dry_run=True).named_in == (str(library / ".picasa.ini"),)


def test_the_shares_of_a_photos_names_agree_with_counting_every_assignment():
    odds = np.array([[300, 2.0], [1, 0.1], [5, 40]])
    weights = np.zeros((3, 3))  # by face and name; the last column is for no name
    for choice in itertools.product(range(3), repeat=3):
        if all(choice.count(name) <= 1 for name in range(2)):
            weights[range(3), choice] += np.prod([odds[face, name] for face, name in enumerate(choice) if name < 2])
    shares = assignment._one_to_one(odds.ravel(), *np.indices(odds.shape).reshape(2, -1))
    assert shares == pytest.approx((weights[:, :2] / weights[0].sum()).ravel(), abs=0.02)
