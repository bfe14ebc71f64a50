"""Faces found and false faces, beside YuNet. docs/model.md has the results.

--tight holds tightly cropped frontal portraits, --negatives photos of nobody, and --portraits is a pack.
--every takes only each nth photo, for a quick look.
"""

from functools import partial

import numpy as np
from faceverify.faces.detect import SHIPPED_DETECTOR, Detector
from faceverify.faces.finder import find_faces

from common import options
from faceverify.faces.detections import overlaps
from faceverify.media.photos import read_photo
from faceverify.system.files import walk_photos
from faceverify_training.detector.wider import read_boxes
from faceverify_training.faces.pack import Pack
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
    for index in np.flatnonzero(large)[abs(pack.nose_offsets[large]) > PROFILE]:
        box = pack.detections[index, :4]
        x1, y1, x2, y2 = (box + np.tile(box[2:] - box[:2], 2) * (-0.1, -0.1, 0.1, 0.1)).clip(0).astype(int)
        yield read_photo(pack.photos[index]).rgb[y1:y2, x1:x2]


def main():
    given = options(__doc__, "yunet lfw wider boxes negatives tight portraits", "detector", every=1)
    detector = given.detector or SHIPPED_DETECTOR
    finders = {"ours": partial(ours, Detector(detector)), "YuNet": YuNet(given.yunet).find}

    def pictures(folder):
        return (read_photo(path).rgb for path in list(walk_photos(folder))[:: given.every])

    profiles = list(tight_profiles(Pack([given.portraits])))
    for name, find in finders.items():
        print(f"{name}: LFW {found_at_centre(find, pictures(given.lfw)):.2%}", end="")
        print(f", tight frontal {found_at_centre(find, pictures(given.tight)):.2%}", end="")
        print(f", {len(profiles)} tight profiles {found_at_centre(find, profiles):.2%}", end="")
        print(f", photos of nobody {np.mean([len(find(rgb)) > 0 for rgb in pictures(given.negatives)]):.2%}")

    truth = read_boxes(given.boxes, given.wider)
    their_hits, their_false = wider_scores(finders["YuNet"], truth)
    hits, false = wider_scores(partial(ours, Detector(detector, min_score=0.4)), truth)
    level = false[min(len(their_false), len(false) - 1)]
    print(f"WIDER FACE, {len(hits)} faces: YuNet {np.mean(their_hits > 0):.2%} with {len(their_false)} false faces")
    print(f"  ours at that count (score {level:.2f}): {np.mean(hits > level):.2%}")
    hits, false = wider_scores(finders["ours"], truth)
    print(f"  ours by default: {np.mean(hits > 0):.2%} with {len(false)} false faces")


if __name__ == "__main__":
    main()
