import cv2
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from faceverify.faces.align import TEMPLATE_XY, similarity_to_template
from faceverify.models.embedder import Embedder, Preprocessing
from faceverify.models.model import SHIPPED_MODEL, Model
from faceverify.models.session import Session
from faceverify.system.workers import no_progress
from faceverify_training.faces import blends
from faceverify_training.faces.batches import FaceData
from faceverify_training.faces.faults import FAULTS, wide_lens, wrong_proportions
from faceverify_training.faces.lighting import Lighting
from faceverify_training.faces.occlusions import Covers
from faceverify_training.faces.pack import NO_PERSON, Pack
from faceverify_training.faces.translation import translated
from faceverify_training.faces.variation import Variation


@pytest.fixture(scope="module")
def faces(pack):
    return Pack([pack])


def test_a_varied_face_is_changed_but_still_its_person(faces):
    crops, model, random = np.array(faces.shards[0][::3]), Model(), np.random.default_rng(0)
    inputs = np.asarray(Variation(Preprocessing())([crops], np.zeros((*crops.shape[:3], 4), np.uint8), random))
    assert np.allclose(inputs.mean(axis=(1, 2, 3)), 0, atol=1e-3) and np.isfinite(inputs).all()
    assert np.median(abs(inputs - Preprocessing()(crops)).mean(axis=(1, 2, 3))) > 0.2
    scores = model.load()((128 + 50 * inputs).clip(0, 255).astype(np.uint8)) @ model.load()(crops).T
    people = faces.people[::3]
    assert np.mean(people[scores.argmax(axis=1)] == people) > 0.9


@pytest.mark.parametrize("kind", FAULTS)
def test_a_fault_changes_a_face_but_leaves_its_person(kind, faces):
    crops, embed, random = np.array(faces.shards[0][::6]), Model().load(), np.random.default_rng(0)
    scores = embed([kind(random)(crop) for crop in crops]) @ embed(crops).T
    people = faces.people[::6]
    assert np.median(scores.diagonal()) < 0.97 and np.mean(people[scores.argmax(axis=1)] == people) > 0.8


@pytest.mark.parametrize("kind", [wide_lens, wrong_proportions])
def test_a_distorted_face_is_aligned_as_the_detector_would_align_it(kind):
    dots = np.zeros((5, 112, 112), np.uint8)
    for picture, landmark in zip(dots, TEMPLATE_XY.round().astype(int).tolist(), strict=True):
        cv2.circle(picture, landmark, 2, 255, cv2.FILLED)
    fault = kind(np.random.default_rng(0))
    # The frame's edges hold reflections of the dots.
    places = [np.argwhere(fault(picture)[25:106, 15:97] > 100).mean(axis=0) for picture in dots]
    moved = np.array(places)[:, ::-1] + (15, 25)
    turn, shift = similarity_to_template(moved)
    assert abs(turn - 1) < 0.03 and abs(turn * (56 + 72j) + shift - (56 + 72j)) < 1


def test_one_persons_shadows_fall_on_another_face(samples, faces, tmp_path):
    (tmp_path / "sitter").mkdir()
    grey = np.asarray(samples[5][0].convert("L"))
    ramp = np.linspace(0, 1, grey.shape[1])
    for number in range(60):
        cv2.imwrite(tmp_path / "sitter" / f"{number}.png", np.uint8(grey * (ramp if number % 2 else 1 - ramp)))
    lighting, random, sides = Lighting(tmp_path), np.random.default_rng(0), set()
    for fault in (lighting(random) for _ in range(10)):
        lit = np.array([fault(faces[row]) for row in range(0, 80, 20)])[:, 50:100]
        left_over_right = lit[:, :, 30:45].mean(axis=(1, 2, 3)) / lit[:, :, 67:82].mean(axis=(1, 2, 3))
        (side,) = set(np.sign(left_over_right - 1))
        sides.add(side)
    assert sides == {-1, 1}


def test_a_blend_is_a_new_face_that_owes_something_to_both(faces):
    first = np.arange(0, len(faces) // 2, 3)
    second, embed = first + len(faces) // 2, Model().load()
    table = np.random.default_rng(0).random((len(first), blends.DRAWS), np.float32)
    crops = [np.array([faces[row] for row in rows]) for rows in (first, second)]
    mixed = embed(np.asarray(blends.blended(*crops, faces.landmarks_xy[first], faces.landmarks_xy[second], table)))
    strangers = np.sum(embed(crops[0]) * embed(crops[1]), axis=1).mean()
    for source in crops:
        assert strangers + 0.15 < np.sum(mixed * embed(source), axis=1).mean() < 0.8


def test_a_quarter_or_so_of_the_faces_get_a_cover(faces):
    random = np.random.default_rng(0)
    covers = Covers(faces, np.arange(len(faces)), random)
    rows = covers.choose(random.normal(0, 6, 2000), random)
    assert 0.1 < np.mean(rows > 0) < 0.3 and not covers.rgba[0].any()
    assert (covers.rgba[rows[rows > 0], ..., 3].max(axis=(1, 2)) > 100).mean() > 0.95


def test_a_batch_is_the_same_whatever_was_asked_for_before_it(pack):
    fresh, used = (FaceData([pack], 32, 128, 0, no_progress, SHIPPED_MODEL, blend_share=0.75) for _ in range(2))
    earlier = used.shuffled(1, 16)
    first, second = fresh.shuffled(17, 16), used.shuffled(17, 16)
    assert all(np.array_equal(first[name], second[name]) for name in first)
    assert (first["people"][4:] == NO_PERSON).all() and (first["people"][:4] >= 0).all()
    # The same blends come again, varied in another way.
    assert np.array_equal(earlier["targets"][4:], first["targets"][4:])
    assert not np.allclose(earlier["faces"][4:], first["faces"][4:], atol=0.1)


def test_a_translated_teacher_gives_what_onnx_runtime_gives(faces, tmp_path):
    random = np.random.default_rng(0)
    shapes = {"wide": (4, 3, 3, 3), "bias": (4,), "slope": (4, 1, 1), "each": (4, 1, 3, 3), "dense": (8, 4 * 14 * 14)}
    shapes |= dict.fromkeys(["shift", "gain", "offset", "mean"], (8,))
    weights = {name: random.normal(size=shape) for name, shape in shapes.items()} | {"variance": random.random(8)}
    nodes = [
        helper.make_node("Conv", ["pictures", "wide", "bias"], ["a"], strides=(8, 8), pads=(1, 1, 1, 1)),
        helper.make_node("PRelu", ["a", "slope"], ["b"]),
        helper.make_node("Conv", ["b", "each"], ["c"], group=4, pads=(1, 1, 1, 1)),
        helper.make_node("Add", ["b", "c"], ["d"]),
        helper.make_node("Flatten", ["d"], ["e"]),
        helper.make_node("Gemm", ["e", "dense", "shift"], ["f"], transB=1),
        helper.make_node("BatchNormalization", ["f", "gain", "offset", "mean", "variance"], ["embeddings"]),
    ]
    ends = [("pictures", ["batch", 3, 112, 112]), ("embeddings", ["batch", 8])]
    ends = [[helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)] for name, shape in ends]
    constants = [numpy_helper.from_array(np.float32(array), name) for name, array in weights.items()]
    graph = helper.make_graph(nodes, "teacher", *ends, constants)
    path = tmp_path / "teacher.onnx"
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)

    preprocessing = Preprocessing(mean=(100, 120, 140), deviation=(50, 60, 70), bgr=True, channels_first=True)
    crops = np.array(faces.shards[0][:5])
    wanted = Embedder(Session(path, path.read_bytes()), preprocessing)(crops)
    assert np.allclose(translated(path, preprocessing, "float32")(crops), wanted, atol=1e-4)
    assert translated(Model().card.onnx_path, preprocessing) is None
