"""Other programs' face tags, raw files and videos in an indexed folder."""

import shutil

import numpy as np
import pytest
from PIL import Image

from faceverify.gallery.photos import scan
from faceverify.gallery.photos.survey import survey
from forms import write_clip
from helpers import cli, face_ids, kill_at, roll, stems, tagged, with_orientation

pytestmark = pytest.mark.both_databases


def tag(library, name, *photos):
    for photo in photos:
        (library / f"{photo}.png.xmp").write_bytes(tagged(name))


def test_tags_name_faces_and_reading_then_writing_changes_nothing(gallery, library, ada):
    tag(library, "Ada", "a0")
    (library / "a1.xmp").write_bytes(tagged("ada"))
    Image.open(ada[5]).save(library / "embedded.jpg", xmp=tagged("Ada"))
    assert gallery.index(library).tagged == 3 and roll(gallery) == {"Ada": 3} and gallery.verify(ada[6], "Ada")
    before = {path: path.read_bytes() for path in library.iterdir()}
    assert all(result.written for result in gallery.write_xmp())
    assert {path: path.read_bytes() for path in library.iterdir()} == before


def test_tags_that_a_killed_index_had_not_applied_are_applied_by_the_next(gallery, library):
    tag(library, "Ada", "a0", "a1")
    kill_at("UPDATE faces SET tag", "index", library, "--gallery", gallery.path)
    assert (gallery.info().photos, roll(gallery)) == (15, {})
    assert gallery.index().tagged == 2 and roll(gallery) == {"Ada": 2}
    assert survey(gallery._store, gallery.pipeline, [], False, False).changed == []


def test_tags_applied_in_several_batches_name_one_person_once(gallery, library, monkeypatch):
    monkeypatch.setattr(scan, "_TAGS_AT_ONCE", 1)
    monkeypatch.setattr(scan, "_COMMIT_SECONDS", -1)
    tag(library, "Ada", "a0", "a2")
    tag(library, "ADA", "a4")
    tag(library, "Bob", "b4")
    assert gallery.index(library).tagged == 4 and roll(gallery) == {"Ada": 3, "Bob": 1}


@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
def test_a_tag_names_the_face_under_it_in_any_orientation(orientation, gallery, samples, tmp_path):
    photo, mask = Image.new("L", (400, 300), "gray"), Image.new("L", (400, 300))
    photo.paste(samples[5][0], (30, 20))
    photo.paste(samples[13][0], (270, 170))
    mask.paste(255, (30, 20, 122, 132))
    (folder := tmp_path / "in").mkdir()
    (folder / "photo.jpg").write_bytes(with_orientation(photo, orientation))
    (tmp_path / "mask.png").write_bytes(with_orientation(mask, orientation, "PNG"))
    stored = Image.open(tmp_path / "mask.png")
    (folder / "photo.xmp").write_bytes(
        tagged("Ada", area=tuple(np.divide(stored.getbbox(), stored.size * 2)), size=stored.size)
    )
    gallery.index(folder)
    assert gallery.faces_of("Ada")[0].box[0] < 100 and roll(gallery) == {"Ada": 1}


def test_a_changed_tag_is_followed_but_the_users_word_wins(gallery, library):
    tag(library, "Ada", "a0", "a1", "a2", "a3")
    gallery.index(library)
    gallery.reject(face_ids(gallery, library, "a0"))
    gallery.name_faces(face_ids(gallery, library, "a1"), "Mine", force=True)
    gallery.rename("Ada", "Ada Lovelace")
    tag(library, "Ada", "a0", "a4")
    tag(library, "Theirs", "a1", "a2")
    gallery.index(library)
    gallery.index(library, again=True)
    named = {person: stems(gallery.faces_of(person)) for person in roll(gallery)}
    assert named == {"Ada Lovelace": ["a3", "a4"], "Mine": ["a1"], "Theirs": ["a2"]}
    (library / "a2.png.xmp").write_bytes(tagged())
    gallery.index(library)
    assert gallery.faces_of("Theirs") == []


def test_wrong_tags_are_listed_and_do_not_shape_the_template(gallery, library, ada, bob):
    tag(library, "Ada", "a0", "a1", "a2", "a3", "b0", "b1")
    assert gallery.index(library).disputed == 2 and stems(gallery.disputed()) == ["b0", "b1"]
    assert gallery.verify(ada[5], "Ada") and not gallery.verify(bob[5], "Ada")
    assert gallery.identify(library / "b0.png").faces[0].person is None
    assert stems(match for match in gallery.search(person="Ada", maybe=True) if match.maybe)[:2] == ["b0", "b1"]
    assert stems(gallery.search(person="Ada")) == ["a0", "a1", "a2", "a3", "a4"]
    assert "b0.png" in cli("people", "disputed", "--gallery", gallery.path).out
    gallery.reject([face.face for face in gallery.disputed()])
    assert gallery.disputed() == []


def test_a_tag_on_a_missed_face_gets_a_closer_look(gallery, samples, tmp_path):
    photo = Image.new("L", (3000, 2000), "gray")
    photo.paste(samples[5][0].resize((26, 32)), (1500, 1000))
    (folder := tmp_path / "in").mkdir()
    photo.save(folder / "wide.png")
    assert gallery.index(folder).faces == 0
    (folder / "wide.png.xmp").write_bytes(tagged("Ada", area=(0.5, 0.5, 1526 / 3000, 1032 / 2000), size=photo.size))
    assert gallery.index(folder).tagged == 1


def test_a_damaged_sidecar_is_listed_each_time_and_its_photo_is_indexed(gallery, library):
    (library / "a0.xmp").write_text("<broken")
    for _ in range(2):
        assert stems(gallery.index(library).skipped) == ["a0"] and gallery.info().photos == 15


def test_a_raw_file_and_its_jpeg_are_one_photo_with_one_sidecar(gallery, ada, tmp_path):
    (folder := tmp_path / "in").mkdir()
    Image.open(ada[0]).save(folder / "IMG.JPG")
    (folder / "IMG.CR2").write_bytes(b"never opened")
    gallery.enroll("Ada", folder / "IMG.JPG")
    result = gallery.index(folder)
    assert (result.added, result.skipped, result.ignored) == (1, (), {})
    assert [result.sidecar for result in gallery.write_xmp()] == [str(folder / "IMG.xmp")]


def test_darktables_sidecar_does_not_hide_lightrooms(gallery, ada, tmp_path):
    (folder := tmp_path / "in").mkdir()
    Image.open(ada[0]).save(folder / "IMG.JPG")
    (folder / "IMG.nef").write_bytes(b"never opened")
    (folder / "IMG.xmp").write_bytes(tagged("Ada"))
    gallery.index(folder)
    for name in ("IMG.nef.xmp", "IMG.JPG.xmp"):
        (folder / name).write_bytes(tagged())
    gallery.index(folder)
    assert roll(gallery) == {"Ada": 1} and stems(gallery.faces_of("Ada")) == ["IMG"]


def test_a_video_is_indexed_searched_identified_and_forgotten_by_track(gallery, library, ada, bob, tmp_path):
    write_clip(library / "clip.mp4", [ada[5], bob[5], ada[6]])
    write_clip(tmp_path / "selfie.mp4", [bob[6]])
    (library / "cut.mp4").write_bytes((library / "clip.mp4").read_bytes()[:2000])
    gallery.enroll("Ada", ada[:3])
    assert gallery.enroll("Bob", tmp_path / "selfie.mp4")[0].enrolled and gallery.verify(tmp_path / "selfie.mp4", "Bob")
    assert stems(gallery.index(library).skipped) == ["cut"]
    times = sorted(match.time for match in gallery.search(person="Ada") if match.time is not None)
    assert len(times) == 2 and times[0] < 2 and times[1] >= 4
    assert stems(gallery.search(person=["Ada", "Bob"])) == []  # They appear in turn.
    rows = cli("identify", library / "clip.mp4", "--json", "--gallery", gallery.path).rows
    assert [(row["person"], row["start"] // 2, row["end"] > row["start"]) for row in rows] == [
        ("Ada", 0, True),
        ("Bob", 1, True),
        ("Ada", 2, True),
    ]
    gallery.forget("Ada")
    shutil.move(library, moved := tmp_path / "moved")
    gallery.remove_folder(library)
    gallery.index(moved)
    assert len(gallery.faces_in(moved / "clip.mp4")) == 1
