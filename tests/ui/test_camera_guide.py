import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from faceverify.faces.pipeline import shared_pipeline
from faceverify.media.sources import NamedBytes
from faceverify_ui.uploads import Upload
from faceverify_ui.views.camera_guide import fault_of, pose_of
from helpers import encoded


def shot(picture):
    return Upload.of(shared_pipeline(), NamedBytes(encoded(picture), "shot"))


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
    ],
)
def test_a_poor_shot_is_told_what_to_change(portrait, harm, advice):
    assert fault_of(shot(portrait)) == ""
    assert advice in fault_of(shot(harm(portrait)))


def test_a_turned_head_and_its_mirror_image_fill_different_poses(samples):
    pipeline = shared_pipeline()
    turned = max(samples[5] + samples[13], key=lambda one: abs(pipeline.find_faces(one).faces[0].yaw))
    poses = {pose_of(shot(picture).face.faces[0]) for picture in (turned, ImageOps.mirror(turned))}
    assert poses == {"Turned a little to your left", "Turned a little to your right"}
