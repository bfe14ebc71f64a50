import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

import faceverify
from faceverify import Pipeline, Reason
from faceverify.faces.check import FaceCheck
from faceverify.faces.detector import Detector
from faceverify.media import pictures as pictures_module
from faceverify.media.photos import read_photo
from helpers import encoded, tinted


@pytest.fixture(scope="module")
def pipeline():
    return Pipeline()


@pytest.fixture
def views(monkeypatch):
    """The height and width of each picture that the detector is shown."""
    shown, candidates = [], Detector.candidates
    monkeypatch.setattr(Detector, "candidates", lambda self, rgb: shown.append(rgb.shape[:2]) or candidates(self, rgb))
    return shown


def scattered(samples, size, height, count):
    """A JPEG with portraits from corner to corner, whose faces are nearly `height` tall; and their centres."""
    photo, width = Image.new("RGB", size, "gray"), height * 92 // 112
    corners = np.linspace((0, 0), (size[0] - width, size[1] - height), count).astype(int)
    for pictures, corner in zip(samples, corners, strict=False):
        photo.paste(tinted(pictures[0]).resize((width, height)), tuple(corner))
    return encoded(photo, "JPEG", quality=90), corners + np.array([width, height]) / 2


def assert_found_once_each(found, centres_xy):
    distances = np.linalg.norm(found.centres_xy[:, None] - centres_xy, axis=2)
    assert sorted(distances.argmin(axis=1)) == list(range(len(centres_xy))) and distances.min(axis=1).max() < 20


@pytest.mark.parametrize("size", [(4000, 3000), (12000, 900), (700, 9000)])
def test_small_faces_are_found_in_a_photo_of_any_shape(pipeline, samples, size, views):
    photo, centres_xy = scattered(samples, size, 112, 20)
    assert_found_once_each(pipeline.detect(photo), centres_xy)
    assert np.max(views) <= 1280


def test_faces_of_sixty_pixels_are_found_at_twelve_megapixels(pipeline, shared):
    photo, corners_xy = Image.new("RGB", (4000, 3000), "gray"), np.linspace((0, 0), (3860, 2860), 20).astype(int)
    for path, corner in zip(sorted(shared.glob("photos/people/*/1.jpg")), corners_xy, strict=False):
        photo.paste(Image.open(path).crop((55, 45, 195, 205)).resize((66, 76)), tuple(corner))
    found = pipeline.detect(encoded(photo, "JPEG", quality=90))
    assert_found_once_each(found, corners_xy + np.array([33, 38]))
    assert np.median(found.heights) < 62


def test_small_faces_cost_one_more_decoding(pipeline, samples, monkeypatch):
    photo, decodings, decode = Image.new("L", (4000, 3000), "gray"), [], pictures_module.decode_sound
    for pictures, corner in zip(samples, [(300, 200), (2000, 900), (3500, 500)], strict=False):
        photo.paste(pictures[0].resize((82, 100)), corner)
    monkeypatch.setattr(pictures_module, "decode_sound", lambda *given: decodings.append(given[-1]) or decode(*given))
    found = pipeline.find_faces(encoded(photo, "JPEG", quality=95))
    assert len(found.faces) == 3 and len(decodings) == 2 and decodings[0] > decodings[1]
    assert np.abs(np.subtract(found.crops_rgb, pipeline.align(photo, pipeline.detect(photo))[1], dtype=int)).mean() < 9


def test_smaller_faces_are_found_when_asked_for_and_left_out_when_not_wanted(samples):
    photo, centres_xy = scattered(samples, (4000, 1000), 45, 8)
    assert_found_once_each(Pipeline(smallest_face=24).detect(photo), centres_xy)
    assert not len(Pipeline(smallest_face=50).detect(scattered(samples, (600, 400), 40, 4)[0]))


@pytest.mark.parametrize("size", [(4000, 3000), (1200, 800)])
def test_a_hint_finds_a_face_too_small_for_the_search_and_invents_none(pipeline, samples, size):
    photo, height = Image.new("L", size, "gray"), size[0] // 400 + 22
    photo.paste(samples[5][0].resize((height * 92 // 112, height)), (500, 400))
    tag = np.array([500, 400, 500 + height * 92 // 112, 400 + height]) / (size * 2)
    idle = [(0.7, 0.7, 0.8, 0.8), (0.5, 0.5, 0.5, 0.5), (1.2, -0.5, 1.5, -0.2), (0, 0, 1, 1)]
    assert_found_once_each(pipeline.detect(photo, [tuple(tag), tuple(tag), *idle]), np.array([(512, 414)]))


def test_one_large_face_ends_the_search_for_a_subject_and_a_small_one_is_still_found(pipeline, samples, views):
    assert len(pipeline.find_faces(scattered(samples, (4000, 3000), 900, 1)[0], None).faces) == 1
    assert np.max(views) <= 640
    assert len(pipeline.find_faces(scattered(samples, (4000, 3000), 112, 1)[0], None).faces) == 1


def test_neighbours_cheek_to_cheek_make_no_face_between_them(pipeline, samples):
    strips = [np.asarray(pictures[0])[:, 6:86] for pictures in samples]
    rows = (Image.fromarray(np.hstack(strips[start : start + 3])) for start in range(len(strips) - 2))
    assert {len(pipeline.detect(row)) for row in rows} == {3}


def test_portraits_on_a_scanned_page_under_fine_lines_still_match(samples):
    same = 0
    for number, pictures in enumerate(samples[:12]):
        page = Image.new("RGB", (1400, 1050), "white")
        page.paste(pictures[0].resize((276, 336)), (240, 300))
        for y in range(0, 1050, 5 + number % 4):
            ImageDraw.Draw(page, "RGBA").line((0, y, 1400, y + 20 * number), (200, 215, 230, 150))
        same += faceverify.verify(page, pictures[0]).decision == "same"
    assert same == 12


def test_the_crops_kept_from_the_search_are_those_that_aligning_afresh_gives(pipeline, group):
    photo = read_photo(group)
    found = pipeline.detect(photo)[::-1]
    (faces, crops), (fresh_faces, fresh_crops) = pipeline.align(photo, found), pipeline.align(group, found)
    assert faces == fresh_faces and np.array_equal(crops, fresh_crops) and len(faces) == 3
    assert not np.any(pipeline.align(Image.new("L", (photo.width, photo.height)), found)[1])


def covered(portrait, how):
    (face,), drawn = faceverify.detect(portrait), portrait.convert("RGB")
    left_eye, right_eye, nose, *_ = face.landmarks
    if how == "mask":
        ImageDraw.Draw(drawn).rounded_rectangle((face.box[0], nose[1] - 7, *face.box[2:]), 14, (150, 190, 220))
    else:
        for x, y in (left_eye, right_eye):
            ImageDraw.Draw(drawn).ellipse((x - 16, y - 10, x + 16, y + 12), (15, 15, 20))
    return drawn


@pytest.mark.parametrize("how", ["mask", "sunglasses"])
def test_a_covered_face_is_found_marked_and_of_lower_quality(samples, how):
    for pictures in samples[:10]:
        (face,) = faceverify.detect(covered(pictures[0], how))
        assert face.hindrance == Reason.COVERED and 0.3 < face.quality < 0.8


def test_a_doubtful_mask_does_not_lower_the_threshold_of_a_pair(samples, monkeypatch):
    a, b, chances = samples[0][0], samples[1][0], FaceCheck.chances
    pipeline = Pipeline()
    bare = pipeline.find_faces(b)

    def threshold(mask):
        monkeypatch.setattr(FaceCheck, "chances", lambda self, crop: chances(self, crop)._replace(mask=mask))
        return faceverify.verify(a, bare, pipeline=pipeline).threshold

    assert threshold(0) == threshold(0.5) == threshold(0.85) > threshold(0.95)


def test_plain_portraits_with_beards_and_clear_glasses_have_no_hindrance(samples):
    faces = [faceverify.detect(picture)[0] for pictures in samples for picture in pictures]
    assert {face.hindrance for face in faces} == {None} and np.median([face.quality for face in faces]) > 0.9


def test_quality_falls_with_blur_smallness_and_darkness(samples):
    portrait = samples[5][0]
    poorer = portrait.filter(ImageFilter.GaussianBlur(1)), portrait.resize((35, 43)), portrait.point(lambda v: v // 3)
    (clear,) = faceverify.detect(portrait)
    assert all(0 < faceverify.detect(picture)[0].quality < clear.quality - 0.03 for picture in poorer)


def test_the_check_doubts_an_upside_down_crop(pipeline, samples):
    crops = [pipeline.find_faces(pictures[0]).crops_rgb[0] for pictures in samples]
    assert min(pipeline.check.chances(crop).face for crop in crops) > 0.8
    assert np.median([pipeline.check.chances(crop[::-1].copy()).face for crop in crops]) < 0.3


def test_the_known_hard_inputs_give_the_right_faces(pipeline, shared):
    cases = shared / "cases"
    for name in ("dress", "dog", "room"):
        assert faceverify.verify(cases / f"{name}.jpg", cases / f"{name}.jpg").code == Reason.NO_FACE, name
    assert faceverify.verify(cases / "card-unseen.jpg", shared / "photos/people/person26/1.jpg").decision == "same"
    for name in ("side-by-side", "small-faces", "panorama"):
        assert len(pipeline.detect(cases / f"{name}.jpg")) == 3, name
    for name in ("masked-a", "masked-b", "sunglasses-a", "sunglasses-b"):
        assert pipeline.find_faces(cases / f"{name}.jpg", "center").faces[0].hindrance == Reason.COVERED, name


def test_a_larger_thing_that_is_no_face_does_not_become_the_subject(pipeline, shared, samples):
    with Image.open(shared / "cases/dress.jpg") as photo:
        photo.paste(samples[5][0].resize((69, 84)), (500, 20))
        (subject,) = pipeline.find_faces(photo, "largest").faces
    assert subject.box[0] > 490
