"""Faces found and false faces, beside YuNet. docs/model.md has the results and the method.

Usage: python benchmarks/detection.py --yunet FILE --lfw DIR --wider DIR --boxes FILE --negatives DIR
       --tight DIR --portraits PACK
"""

import argparse
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from faceverify.faces.detect import SHIPPED_DETECTOR, Detector, overlaps
from faceverify.faces.finder import find_faces
from faceverify.files import walk_photos
from faceverify.photos import read_photo
from faceverify_training.detector.wider import read_boxes
from faceverify_training.pack import Pack, turn_of_head
from peer import YuNet

SMALLEST_FACE = 40
PROFILE = 11.5


def ours(detector, rgb):
    return np.array([(*face.box, face.score) for face in find_faces(detector, rgb).faces]).reshape(-1, 5)


def found_at_centre(find, pictures):
    def holds_centre(rgb):
        boxes, centre = find(rgb)[:, :4], np.array(rgb.shape[1::-1]) / 2
        return ((boxes[:, :2] < centre) & (boxes[:, 2:] > centre)).all(axis=1).any()

    return np.mean([holds_centre(rgb) for rgb in pictures])


def wider_scores(find, truth):
    """The scores of the large faces that were found, and of detections that are no labelled face."""
    hits, false = [], []
    for path, boxes in truth.items():
        faces = find(read_photo(path).rgb)
        overlap = np.array([overlaps(face, boxes) for face in faces]).reshape(len(faces), len(boxes))
        false += list(faces[overlap.max(axis=1) < 0.3, -1])
        large = (boxes[:, 2:] - boxes[:, :2]).min(axis=1) >= SMALLEST_FACE
        hits += list(((overlap >= 0.5) * faces[:, -1:]).max(axis=0, initial=0)[large])
    return np.array(hits), np.sort(false)[::-1]


def tight_profiles(pack):
    """Full-size portraits set aside whose nose is far to one side, cut a tenth outside the face's box."""
    large = pack.aside & (pack.detections[:, 3] - pack.detections[:, 1] > 70)
    for index in np.flatnonzero(large)[abs(turn_of_head(pack.detections[large])) > PROFILE]:
        box = pack.detections[index, :4]
        x1, y1, x2, y2 = (box + np.tile(box[2:] - box[:2], 2) * (-0.1, -0.1, 0.1, 0.1)).clip(0).astype(int)
        yield read_photo(pack.photos[index]).rgb[y1:y2, x1:x2]


def main():
    parser = argparse.ArgumentParser()
    for name in ("yunet", "lfw", "wider", "boxes", "negatives", "tight", "portraits"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    parser.add_argument("--detector", type=Path, default=SHIPPED_DETECTOR)
    parser.add_argument("--every", type=int, default=1, help="take every nth photo, for a quick look")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    finders = {"ours": partial(ours, Detector(options.detector)), "YuNet": YuNet(options.yunet).find}

    def pictures(folder):
        return (read_photo(path).rgb for path in list(walk_photos(folder))[:: options.every])

    profiles = list(tight_profiles(Pack([options.portraits])))
    for name, find in finders.items():
        print(f"{name}: LFW {found_at_centre(find, pictures(options.lfw)):.2%}", end="")
        print(f", tight frontal {found_at_centre(find, pictures(options.tight)):.2%}", end="")
        print(f", {len(profiles)} tight profiles {found_at_centre(find, profiles):.2%}", end="")
        print(f", photos of nobody {np.mean([len(find(rgb)) > 0 for rgb in pictures(options.negatives)]):.2%}")

    truth = read_boxes(options.boxes, options.wider)
    their_hits, their_false = wider_scores(finders["YuNet"], truth)
    hits, false = wider_scores(partial(ours, Detector(options.detector, min_score=0.4)), truth)
    level = false[min(len(their_false), len(false) - 1)]
    print(f"WIDER FACE, {len(hits)} faces: YuNet {np.mean(their_hits > 0):.2%} with {len(their_false)} false faces")
    print(f"  ours at that count (score {level:.2f}): {np.mean(hits > level):.2%}")
    hits, false = wider_scores(finders["ours"], truth)
    print(f"  ours by default: {np.mean(hits > 0):.2%} with {len(false)} false faces")


if __name__ == "__main__":
    main()
