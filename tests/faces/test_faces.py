import cmath
import csv

import numpy as np
import onnx
import pytest
from PIL import Image, ImageFilter

import faceverify
from faceverify import ModelError, PhotoError, Pipeline, Reason, limits
from faceverify.faces.align import TEMPLATE_XY, similarity_to_template, warp, yaw
from faceverify.faces.choice import choose_face
from faceverify.faces.detections import overlaps
from faceverify.faces.detector import SHIPPED_DETECTOR
from faceverify.faces.views import resized
from faceverify.models.card import write_model_folder
from faceverify.models.model import SHIPPED_MODEL


def test_alignment_undoes_a_known_turn_and_shift():
    turn, shift = cmath.rect(0.4, 0.7), complex(-30, 12)
    points = (TEMPLATE_XY[:, 0] + 1j * TEMPLATE_XY[:, 1] - shift) / turn
    assert similarity_to_template(np.stack([points.real, points.imag], axis=1)) == pytest.approx((turn, shift))


def test_shrinking_a_large_face_neither_aliases_nor_shifts_it():
    stripes = np.tile(np.array([0, 255], np.uint8), (800, 400))[..., None].repeat(3, axis=2)
    assert np.abs(warp(stripes, 0.25, 0, 112)[2:, 2:].astype(int) - 127).max() < 3
    ramp = np.tile(np.arange(256, dtype=np.uint8), (256, 1))[..., None].repeat(3, axis=2)
    assert warp(ramp, 0.25, -5, 40)[20, 20, 0] == pytest.approx(100, abs=1)


@pytest.mark.parametrize("shrinking", [1.9, 2.3, 2.9, 3.7, 5.5])
def test_lines_too_fine_for_the_smaller_picture_leave_no_moire(shrinking):
    wave = 127 + 100 * np.sin(2 * np.pi * np.arange(900) / (1.3 * shrinking))
    lines = np.tile(wave.astype(np.uint8)[None, :, None], (900, 1, 3))
    for small in (warp(lines, 1 / shrinking, 0, 112), resized(lines, round(900 / shrinking))):
        assert small[4:-4, 4:-4].std() < 0.3 * lines.std()


@pytest.mark.parametrize("degrees", [-80, -30, 0, 15, 60])
def test_yaw_is_the_angle_of_a_turned_head_however_it_is_tilted(degrees):
    across, down, forward = np.array([(-32, 0, 0), (32, 0, 0), (0, 37, 27), (-26, 73, 0), (26, 73, 0)]).T
    seen = across * np.cos(np.radians(degrees)) + forward * np.sin(np.radians(degrees)) + 1j * down
    for tilt in (0, 0.5, np.pi):
        points = seen * cmath.rect(2, tilt) + 300
        assert yaw(np.stack([points.real, points.imag], axis=1)) == pytest.approx(degrees, abs=1)


def test_a_face_that_fills_the_frame_is_found_at_any_size(samples):
    for side in (48, 112, 300, 1200):
        found = [len(faceverify.detect(pictures[0].resize((side * 92 // 112, side)))) for pictures in samples]
        assert found == [1] * len(samples), side


def test_a_face_cut_by_the_frame_is_found_and_its_box_stays_inside(samples):
    for pictures in samples[:10]:
        (face,) = faceverify.detect(pictures[0].crop((14, 30, 80, 104)))
        assert 0 <= face.box[0] < face.box[2] <= 66 and 0 <= face.box[1] < face.box[3] <= 74


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_photo_turned_with_no_tag_gives_the_upright_verdict(samples, degrees):
    for pictures in samples:
        assert faceverify.verify(pictures[0].rotate(degrees, expand=True), pictures[0]).similarity > 0.8


def test_a_class_photo_has_all_of_its_hundred_faces_found(samples, monkeypatch):
    photo = Image.new("L", (3000, 2000), "gray")
    for place in range(100):
        photo.paste(
            samples[place % len(samples)][place % 5].resize((138, 168)), (40 + place % 13 * 225, 40 + place // 13 * 240)
        )
    assert len(faceverify.detect(photo)) == 100
    monkeypatch.setattr(limits, "FACES_IN_PHOTO", 99)
    with pytest.raises(PhotoError, match="limit of 99"):
        faceverify.detect(photo)


def test_most_faces_in_real_group_photos_are_found(shared):
    with (shared / "photos/scenes/boxes.csv").open() as file:
        rows = [(row.pop("photo"), np.array(list(row.values()), float)) for row in csv.DictReader(file)]
    found = {name: faceverify.detect(shared / "photos/scenes" / name) for name in {name for name, _ in rows}}
    boxes = {name: np.array([face.box for face in faces]).reshape(-1, 4) for name, faces in found.items()}
    hits = [overlaps(box, boxes[name]).max(initial=0) > 0.5 for name, box in rows if (box[2:] - box[:2]).min() >= 40]
    assert np.mean(hits) > 0.85


@pytest.mark.parametrize("size", [(1, 1), (2, 5000), (5000, 2), (640, 480)])
def test_noise_of_any_shape_has_no_face(size):
    assert faceverify.detect(np.random.default_rng(0).integers(256, size=(*size, 3), dtype=np.uint8)) == []


def test_a_face_is_the_subject_only_if_it_dominates_or_is_picked():
    boxes = np.array([[0, 0, 50, 50], [80, 80, 120, 120.0]])
    assert [choose_face(boxes, 200, 200, how) for how in (None, "largest", "center", 1)] == [
        Reason.SEVERAL_FACES,
        0,
        1,
        1,
    ]
    assert choose_face(np.array([[0, 0, 20, 20], [80, 80, 120, 120.0]]), 200, 200, None) == 1


def test_poor_faces_are_undecided_with_the_reason(samples):
    portrait = samples[5][0]
    poor = {
        Reason.TOO_SMALL: portrait.resize((16, 20)),
        Reason.TOO_DARK: portrait.point(lambda level: level // 6),
        Reason.TOO_BLURRED: portrait.filter(ImageFilter.GaussianBlur(5)),
    }
    for reason, picture in poor.items():
        verdict = faceverify.verify(picture, picture)
        assert (verdict.decision, verdict.code) == ("undecided", reason)


def test_faces_drawn_far_too_narrow_are_undecided_as_distorted(shared):
    def codes(width):
        photos = sorted((shared / "photos/people").glob("*/1.jpg"))[:30]
        pictures = [Image.open(photo).resize((round(250 * width), 250)) for photo in photos]
        return [faceverify.verify(picture, picture, face="center").code for picture in pictures]

    assert set(codes(0.75) + codes(1) + codes(1.33)) == {None}
    narrow = codes(0.32) + codes(0.34) + codes(0.36)  # In some of these, no face is found.
    assert narrow.count(Reason.DISTORTED) > max(45, 2 * narrow.count(None))


def test_a_network_that_is_no_detector_is_refused(ada):
    with pytest.raises(ModelError, match="not a face detector"):
        faceverify.detect(ada[0], detector=SHIPPED_MODEL)


def taking_floats(side):
    """The shipped detector behind YuNet's input: floats, BGR, channels first, and of one size if `side` is a number."""
    network = onnx.load(SHIPPED_DETECTOR / "detector.onnx")
    graph, make = network.graph, onnx.helper
    graph.initializer.append(onnx.numpy_helper.from_array(np.array([2, 1, 0], np.int64), "reversed"))
    graph.input[0].CopyFrom(make.make_tensor_value_info("input", onnx.TensorProto.FLOAT, [1, 3, side, side]))
    graph.node.insert(0, make.make_node("Gather", ["input", "reversed"], ["rgb"], axis=1))
    graph.node.insert(1, make.make_node("Transpose", ["rgb"], ["last"], perm=(0, 2, 3, 1)))
    graph.node.insert(2, make.make_node("Cast", ["last"], ["pictures"], to=onnx.TensorProto.UINT8))
    return network.SerializeToString()


def test_a_detector_that_takes_floats_finds_the_same_faces(portrait, tmp_path):
    write_model_folder(tmp_path, "detector.onnx", taking_floats(None), {})
    assert faceverify.detect(portrait, detector=tmp_path) == faceverify.detect(portrait) != []


@pytest.mark.parametrize("side", [None, 320, 640])
def test_a_file_shaped_like_yunet_serves_for_photos_of_any_size(side, samples, group, tmp_path):
    (tmp_path / "yunet.onnx").write_bytes(taking_floats(side))
    pipeline, wide = Pipeline(detector=tmp_path / "yunet.onnx"), Image.new("L", (4000, 600), "gray")
    for place in range(10):
        wide.paste(samples[place][0], (50 + 410 * place, 40 * place))
    assert [len(pipeline.detect(photo)) for photo in (group, wide, samples[0][0].resize((900, 1100)))] == [3, 10, 1]


def test_numpy_values_choose_a_face_as_plain_ones_do(group):
    pipeline = Pipeline()
    detections, second = pipeline.detect(group), pipeline.find_faces(group, 1).faces
    for which in (np.int64(1), np.array(1), np.array([1]), np.arange(3) == 1):
        assert np.array_equal(detections[which].points_xy, detections.points_xy[1:2])
    for face in (np.int64(1), np.array(1), detections.boxes_xyxy[1], tuple(detections.boxes_xyxy[1])):
        assert pipeline.find_faces(group, face).faces == second
        assert pipeline.find_faces(pipeline.find_faces(group), face).faces == second
    assert faceverify.verify(group, group, face=np.int64(1)).decision == "same"
    with pytest.raises(faceverify.FaceVerifyError, match="expected the face"):
        pipeline.find_faces(group, np.float32(1.5))
