"""What the live cameras make of their frames, without a browser."""

import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from cameras import before_camera, on_a_phone
from faceverify_ui.cameras import Names, Portraits, Probe
from helpers import encoded


def shown(camera, picture, times=1):
    return [camera.answer(encoded(picture), shoot=False) for _ in range(times)][-1]


def far_away(portrait):
    room = Image.new("RGB", (1280, 720), "gray")
    room.paste(portrait.resize((110, 134)), (580, 290))
    return room


def masked(portrait):
    ImageDraw.Draw(copy := portrait.copy()).ellipse((22, 124, 162, 224), fill="lightblue")
    return copy


@pytest.mark.parametrize(
    ("harm", "advice"),
    [
        (far_away, "move closer"),
        (lambda portrait: portrait.point(lambda level: level * 0.3), "light"),
        (lambda portrait: portrait.filter(ImageFilter.GaussianBlur(7)), "hold still"),
        (masked, "take off the mask"),
        (lambda portrait: Image.new("RGB", (640, 480)), "No face is in view"),
    ],
)
def test_a_poor_frame_is_told_what_to_change_and_never_shot(gallery, portrait, harm, advice):
    camera = Portraits(gallery, liveness=False)
    view = shown(camera, harm(portrait), 5)
    assert advice in view["text"] and view["shots"] == 0
    assert shown(camera, portrait, 5)["shots"] == 1


def test_each_pose_is_shot_once_and_only_when_it_is_held(gallery, ada):
    camera, front, turned = Portraits(gallery, liveness=False), before_camera(ada[0]), before_camera(ada[9])
    for picture in (front, turned) * 4:
        assert shown(camera, picture)["shots"] == 0
    view = shown(camera, front, 9)
    assert (view["shots"], view["heading"]) == (1, "Turn a little to your left")
    assert not shown(camera, turned, 4)["done"]
    view = shown(camera, ImageOps.mirror(turned), 4)
    assert view["done"] and view["steps"] == [("Front", True), ("Left", True), ("Right", True)]
    assert shown(camera, front, 5)["shots"] == 3


def test_a_screen_is_never_shot_for_enrolment_and_gets_one_try_at_verifying(liveness_model, gallery, ada):
    view = shown(Portraits(gallery, liveness=True), on_a_phone(ada[0]), 6)
    assert "a print or a screen" in view["text"] and view["shots"] == 0
    view = shown(probe := Probe(gallery, liveness=True), on_a_phone(ada[0]), 9)
    assert view["done"] and [len(shot) for shot in probe.shots] == [4]


def test_two_accounts_of_one_face_get_no_name(gallery, ada):
    gallery.enroll("Ada", ada[:2])
    gallery.enroll("Twin", ada[4:6], force=True)
    view = shown(Names(gallery, liveness=False), before_camera(ada[2]), 3)
    assert [face["label"] for face in view["faces"]] == ["Two people fit"]
    assert view["heading"] == "Not recognised" and "Two enrolled people fit this face" in view["text"]


def test_a_frame_that_is_no_picture_is_explained_and_the_next_one_is_seen(gallery, portrait):
    camera = Probe(gallery, liveness=False)
    view = camera.answer(b"not a picture", shoot=False)
    assert view["tone"] == "bad" and "not a picture" in view["text"]
    assert len(shown(camera, portrait)["faces"]) == 1
