import numpy as np
import pytest
from PIL import ImageEnhance, ImageFilter
from PIL.Image import fromarray

from faceverify import Reason
from faceverify.faces.check import Chances
from faceverify.faces.close_up import Crop
from faceverify.faces.quality import judged


@pytest.fixture
def face(real_face):
    def described(degrees=0, frame=112, edit=lambda crop: crop, mask=0.0, sunglasses=0.0, distorted=0.0):
        across, down, forward = np.array([(-32, 0, 0), (32, 0, 0), (0, 37, 27), (-26, 73, 0), (26, 73, 0)]).T
        landmarks = np.c_[across * np.cos(np.radians(degrees)) + forward * np.sin(np.radians(degrees)), down]
        rgb = np.asarray(edit(fromarray(real_face.crops_rgb[0])))
        crop = Crop(rgb, frame, Chances(1, mask, sunglasses, distorted))
        return judged(np.array([0.0, 0, 99, 99]), landmarks, 1.0, crop)

    return described


def test_a_face_that_is_turned_far_either_way_is_marked_and_can_still_be_judged(face):
    turned = [face(degrees) for degrees in (-60, -50, 50, 60)]
    assert [one.hindrance for one in turned] == [Reason.TURNED, None, None, Reason.TURNED]
    assert {one.code for one in turned} == {None}


@pytest.mark.parametrize("cover", ["mask", "sunglasses"])
def test_a_mask_or_sunglasses_mark_a_face_as_covered(face, cover):
    assert [face(**{cover: chance}).hindrance for chance in (0.1, 0.99)] == [None, Reason.COVERED]


@pytest.mark.parametrize(
    "fault",
    [
        {"degrees": 40},
        {"frame": 35},
        {"edit": lambda crop: crop.filter(ImageFilter.GaussianBlur(1.2))},
        {"edit": lambda crop: ImageEnhance.Contrast(crop).enhance(0.3)},
    ],
    ids=["turned", "small", "soft", "faint"],
)
def test_each_fault_lowers_the_quality_of_a_face_that_can_still_be_judged(face, fault):
    assert face(**fault).code is None and 0.5 < face(**fault).quality < 0.96 * face().quality


def test_a_face_that_cannot_be_judged_has_no_quality(face):
    assert [(one.code, one.quality) for one in (face(frame=29), face(distorted=0.9))] == [
        (Reason.TOO_SMALL, 0),
        (Reason.DISTORTED, 0),
    ]
