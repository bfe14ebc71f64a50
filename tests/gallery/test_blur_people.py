import pytest
from PIL import Image, ImageFilter

import faceverify
from faceverify.media.samples import group_photo
from helpers import cli, takeout_json


@pytest.fixture
def family(gallery, ada, bob):
    gallery.enroll("Ada", ada[:3])
    gallery.enroll("Bob", bob[:3], id="u7")
    return gallery


def visible(copy):
    """For each face of the photo from the left, whether a face is still found there in the copy."""
    left = [face.box for face in faceverify.detect(copy.out)]
    centres = sorted((face.box[0] + face.box[2]) / 2 for face in faceverify.detect(copy.photo))
    return [any(box[0] < centre < box[2] for box in left) for centre in centres]


@pytest.mark.parametrize(
    ("people", "expected"),
    [
        ({}, [False, False, False]),
        ({"only": []}, [False, False, False]),
        ({"except_": "ada"}, [True, False, False]),
        ({"except_": ["Ada"], "except_id": "u7"}, [True, False, True]),
    ],
)
def test_only_the_right_people_stay_visible(people, expected, family, group, tmp_path):
    (copy,) = family.blur(group, tmp_path / "out", **people)
    assert (visible(copy), copy.kept) == (expected, sum(expected))
    assert {face.person for face in family.identify(copy.out).faces} - {None} == {
        name for name, shown in zip(("Ada", "Bob"), expected[::2], strict=True) if shown
    }


def test_only_hides_the_people_named(family, ada, bob, tmp_path):
    group_photo([Image.open(ada[3]), Image.open(bob[3])]).save(pair := tmp_path / "pair.png")
    requests = {"only": "Ada"}, {"only_id": ["u7"]}, {"only": "Ada", "only_id": "u7"}
    seen = [visible(family.blur(pair, tmp_path, **people)[0]) for people in requests]
    assert seen == [[False, True], [True, False], [False, False]]


def test_only_hides_a_stranger_whose_verdict_is_undecided(family, people_folder, tmp_path):
    photos = sorted(people_folder.glob("p*/0.png"))
    decisions = [family.verify(photo, "Ada").decision for photo in photos]
    assert "undecided" in decisions
    assert [copy.kept for copy in family.blur(photos, tmp_path, only="Ada")] == [
        one == "different" for one in decisions
    ]


@pytest.mark.parametrize("people", [{"except_": "Ada"}, {"only": "Bob"}])
def test_a_face_that_cannot_be_judged_is_hidden_either_way(people, family, portrait, tmp_path):
    blurred = portrait.filter(ImageFilter.GaussianBlur(9))
    assert [bool(face.code) for face in faceverify.detect(blurred)] == [True]
    assert [(copy.hidden, copy.kept) for copy in family.blur(blurred, tmp_path, **people)] == [(1, 0)]


def test_a_low_score_does_not_spare_a_face_that_cannot_be_judged(family, samples, tmp_path):
    blurred = [pictures[0].filter(ImageFilter.GaussianBlur(5)) for pictures in samples]
    judged = ((picture, family.verify(picture, "Ada")) for picture in blurred)
    low = next(picture for picture, one in judged if one.code == "too_blurred" and one.similarity < one.different_below)
    assert [(copy.hidden, copy.kept) for copy in family.blur(low, tmp_path, only="Ada")] == [(1, 0)]


def test_a_look_alike_whom_the_user_named_is_spared(family, ada, tmp_path):
    family.enroll("Her twin", ada[4], allow_duplicate=True)
    assert [copy.kept for copy in family.blur(ada[4], tmp_path, only="Ada")] == [1]


def test_someone_who_appears_twice_is_hidden_twice(family, ada, tmp_path):
    collage = group_photo([Image.open(ada[0]), Image.open(ada[4])])
    assert [(copy.hidden, copy.kept) for copy in family.blur(collage, tmp_path, only="Ada")] == [(2, 0)]


def test_what_the_user_said_about_a_face_wins(family, library, tmp_path):
    family.index(library)
    unlike, alike = library / "s0.png", library / "a4.png"
    family.name_faces([family.faces_in(unlike)[0].face], "Ada", force=True)
    family.reject([family.faces_in(alike)[0].face], "Ada")
    assert [copy.kept for copy in family.blur([unlike, alike], tmp_path / "out", except_="Ada")] == [1, 0]
    assert [copy.kept for copy in family.blur([unlike, alike], tmp_path / "out", only="Ada")] == [0, 1]


def test_an_inferred_name_hides_a_face_but_never_spares_one(gallery, ada, tmp_path):
    (folder := tmp_path / "Takeout").mkdir()
    Image.open(ada[0]).save(photo := folder / "a.png")
    (folder / "a.png.json").write_text(takeout_json(1e9, "Cy"))
    gallery.enroll("Ada", ada[1:3], force=True)
    gallery.index(folder)
    assert [(face.person, face.inferred) for face in gallery.faces_in(photo)] == [("Cy", True)]
    for people in ({"only": "Ada"}, {"only": "Cy"}, {"except_": "Cy"}):
        assert [copy.kept for copy in gallery.blur(photo, tmp_path, **people)] == [0], people


def test_a_wrong_request_writes_nothing(family, group, tmp_path):
    command = "blur", group, "--out", tmp_path / "out"
    assert cli(*command, "--only", "Ada").is_refusal("gallery")
    command += "--gallery", family.path
    assert cli(*command, "--only", "Ada", "--only", "Eve").is_refusal('nobody called "Eve"')
    assert cli(*command, "--except", "Eve").is_refusal('nobody called "Eve"')
    assert cli(*command, "--only", "").is_refusal("name")
    assert cli(*command, "--except", "Ada", "--only", "Bob").is_refusal("not both")
    assert not (tmp_path / "out").exists()
    assert "hid 1 face" in cli(*command, "--except", "Ada", "--except-id", "u7").out
