"""How many faces `blur` hides, what else it covers, and whom it spares. docs/detection.md has the results.

--wider and --boxes are WIDER FACE's photos and its list. --every takes only each nth photo.
--people holds portraits, one subfolder a person. Ten people at a time are enrolled as a family from two photos each,
and their other photos are blurred with everyone else's as the strangers.
"""

import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

import faceverify
from common import options
from faceverify.faces.covers import covered
from faceverify.media.folders import labelled_photos
from faceverify.media.photos import read_photo
from faceverify_training.detector.wider import read_boxes

HIDDEN_SHARE = 0.9  # of a labelled box
FAMILY = 10


def replaced_pixels(shape, boxes_xyxy):
    """Where the covers give one result on a chequerboard and on its negative, which have the same mean colour."""
    board = np.zeros(shape, np.uint8)
    board[::2, ::2] = board[1::2, 1::2] = 255
    one, other = (covered(rgb, np.reshape(boxes_xyxy, (-1, 4)), np.empty((0, 4)))[..., 0] for rgb in (board, ~board))
    return abs(one.astype(np.int16) - other) <= 4


def report_wider(pipeline, truth, out):
    sides, shares, elsewhere, matched, compared, seconds = [], [], [], 0, 0, 0
    for path, boxes in truth:
        started = time.process_time()
        (copy,) = faceverify.blur(path, out, pipeline=pipeline)
        seconds += time.process_time() - started
        replaced = replaced_pixels(read_photo(path).rgb.shape, copy.boxes)
        outside = replaced.copy()
        for x1, y1, x2, y2 in boxes.clip(0).astype(int):
            sides.append(min(width := x2 - x1, height := y2 - y1))
            shares.append(replaced[y1:y2, x1:x2].mean())
            outside[max(0, y1 - height // 2) : y2 + height // 2, max(0, x1 - width // 2) : x2 + width // 2] = False
        elsewhere.append(outside.mean())

        # Someone who knows where the face was aligns the copy there, and compares it with the face itself.
        before, faces = pipeline.analyse(path), pipeline.detect(path)
        after = pipeline.model.embed(pipeline.align(copy.out, faces)[1])
        usable = np.array([not face.code for face in before.faces], bool)
        scores = (before.embeddings * after).sum(axis=1)[usable]
        matched += (scores >= pipeline.model.calibration.one_to_one(None).score).sum()
        compared += len(scores)
    sides, shares = np.array(sides), np.array(shares)
    for low, high in ((40, np.inf), (20, 40), (10, 20)):
        some = shares[(sides >= low) & (sides < high)]
        print(f"{low} to {high} pixels: {sum(some >= HIDDEN_SHARE)} of {len(some)} hidden,", end=" ")
        print(f"{np.mean(some >= HIDDEN_SHARE):.1%}; {sum(some < 0.5)} are less than half covered")
    print(f"covered away from any face: {np.mean(elsewhere):.1%} of a photo, {np.median(elsewhere):.1%} at the median")
    print(f"{matched} of {compared} hidden faces match themselves; {seconds / len(truth):.2f} s of processor a photo")


def is_covered_at_centre(copy):
    centre = np.array(read_photo(copy.photo).rgb.shape[1::-1]) / 2
    boxes = np.reshape(copy.boxes, (-1, 4))
    return ((boxes[:, :2] < centre) & (boxes[:, 2:] > centre)).all(axis=1).any()


def report_people(pipeline, folder, out, every):
    by_person, outcomes = defaultdict(list), defaultdict(list)
    for person, path in labelled_photos(folder):
        by_person[person].append(path)
    people = list(by_person)
    for start in range(0, len(people), FAMILY * every):
        family = people[start : start + FAMILY]
        theirs = [(person, path) for person in family for path in by_person[person][2:]]
        strangers = [paths[start // FAMILY % len(paths)] for one, paths in by_person.items() if one not in family]
        with faceverify.Gallery(out / f"{start}.db", pipeline=pipeline) as gallery:
            for person in family:
                gallery.enroll(person, by_person[person][:2], face="center", force=True)
            for who, photos in (("family", [path for _, path in theirs]), ("strangers", strangers)):
                outcomes[f"--except: {who} hidden"] += map(
                    is_covered_at_centre, gallery.blur(photos, out, except_=family)
                )
            for person, path in theirs:
                (copy,) = gallery.blur(path, out, only=person)
                outcomes["--only: that person hidden"].append(is_covered_at_centre(copy))
                outcomes["their copy verifies as them"].append(bool(gallery.verify(copy.out, person, face="center")))
            copies = gallery.blur(strangers, out, only=family[0])
            outcomes["--only: strangers hidden"] += map(is_covered_at_centre, copies)
    for name, results in outcomes.items():
        print(f"{name}: {sum(results)} of {len(results)}")


def main():
    given = options(__doc__, optional="wider boxes people", every=1)
    pipeline = faceverify.Pipeline(workers=1)
    with tempfile.TemporaryDirectory() as out:
        if given.wider:
            report_wider(pipeline, list(read_boxes(given.boxes, given.wider).items())[:: given.every], out)
        if given.people:
            report_people(pipeline, given.people, Path(out), given.every)


if __name__ == "__main__":
    main()
