from pathlib import Path

import numpy as np
from PIL import Image

import faceverify
from faceverify.faces.align import warp
from faceverify.faces.check import FaceCheck
from faceverify.faces.detector import SHIPPED_DETECTOR, Detector
from faceverify.faces.views import faces_in
from faceverify_training.detector.train import train_detector
from faceverify_training.detector.train_check import train_check
from faceverify_training.engine.loop import Run
from faceverify_training.faces.occlusions import masked
from faceverify_training.faces.pack import Pack


def listing(folder, boxes_xyxy):
    lines = [f"{x1:.0f} {y1:.0f} {x2 - x1:.0f} {y2 - y1:.0f} 0 0" for x1, y1, x2, y2 in boxes_xyxy]
    (folder / "boxes.txt").write_text("\n".join(["group.png", str(len(lines)), *lines]))
    return folder / "boxes.txt"


def test_training_teaches_the_shipped_detector_the_boxes_that_it_is_given(pack, group, no_face, tmp_path):
    rgb = np.asarray(Image.open(group).convert("RGB"))
    before = faces_in(Detector(), rgb)
    narrow = before.boxes_xyxy + np.array([15, 0, -15, 0])
    run = Run(tmp_path / "run", steps=40, batch=8, rate=0.01, start_from=SHIPPED_DETECTOR)
    data = Path(group).parent, listing(tmp_path, narrow), [pack], [Path(no_face).parent]
    train_detector(*data, SHIPPED_DETECTOR, run, "test")
    after = faces_in(Detector(run.out / "model"), rgb)
    assert len(after) == len(before) == 3
    assert np.ptp(after.points_xy[:, :2, 0], axis=1).mean() < 0.85 * np.ptp(before.points_xy[:, :2, 0], axis=1).mean()


def test_the_face_check_learns_from_random_weights(pack, group, no_face, tmp_path):
    faces, random = Pack([pack]), np.random.default_rng(0)
    unseen = [faces[row] for row in np.flatnonzero(faces.aside)]
    boxes = listing(tmp_path, [face.box for face in faceverify.detect(group)])
    run = Run(tmp_path / "run", steps=320, batch=32)
    train_check(Path(group).parent, boxes, [pack], None, [Path(no_face).parent], SHIPPED_DETECTOR, run, "test")
    check = FaceCheck(run.out / "model")

    def mean(change):
        return np.mean([check.chances(np.ascontiguousarray(change(crop))) for crop in unseen], axis=0)

    plain, overturned, in_masks = mean(np.copy), mean(np.flipud), mean(lambda crop: masked(crop, 0, random))
    assert plain[0] > overturned[0] + 0.3 and in_masks[1] > plain[1] + 0.3
    turned_about_the_nose = mean(lambda crop: warp(crop, -1, 2 * complex(56, 70), len(crop)))
    assert plain[0] > turned_about_the_nose[0] + 0.8
