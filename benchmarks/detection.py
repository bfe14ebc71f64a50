"""Faces found and false faces, beside YuNet if --yunet is given. docs/detection.md has the results.

Each measure is taken if its input is given:
--lfw and --tight hold portraits with a face at the centre, and --negatives pictures of nobody.
--wider and --boxes are WIDER FACE's photos and its list.
--people holds portraits with room around the face, one subfolder a person, from which cards, rows and large photos are made.
--utk is a pack of UTKFace, for how often each group is called covered or turned.
--yale is Extended Yale B, for how often a shadow is taken for a cover.
--every takes only each nth photo, for a quick look.
"""

import io
import itertools
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import faceverify
from alike_sets import yale
from common import options
from faceverify.faces.detections import overlaps
from faceverify.media.folders import labelled_photos, photos_under
from faceverify.media.photos import read_photo
from faceverify_training.detector.wider import read_boxes
from faceverify_training.faces.pack import Pack

SMALLEST_LABELLED_FACE = 40
ETHNICITIES = ("White", "Black", "Asian", "Indian", "Other")


def jpeg(rgb):
    file = io.BytesIO()
    Image.fromarray(rgb).save(file, "JPEG", quality=88)
    return file.getvalue()


def holds(faces, point_xy):
    return bool(((faces[:, :2] < point_xy) & (faces[:, 2:4] > point_xy)).all(axis=1).any())


def found_at_centre(find, paths):
    return np.mean([holds(find(path), np.divide(Image.open(path).size, 2)) for path in paths])


def wider_scores(find, truth):
    """The scores of the large faces that were found, and of detections that are no labelled face."""
    hits, false = [], []
    for path, boxes in truth.items():
        faces = find(path)
        overlap = np.array([overlaps(face, boxes) for face in faces]).reshape(len(faces), len(boxes))
        false += list(faces[overlap.max(axis=1) < 0.3, -1])
        large = (boxes[:, 2:] - boxes[:, :2]).min(axis=1) >= SMALLEST_LABELLED_FACE
        hits += list(((overlap >= 0.5) * faces[:, -1:]).max(axis=0, initial=0)[large])
    return np.array(hits), np.array(false)


def around_face(pipeline, path, across, down, face_height):
    """A portrait cut to these multiples of its face's box, and scaled so that the face has this height."""
    x1, y1, x2, y2 = pipeline.find_faces(path, "center").faces[0].box
    x, y, width, height = (x1 + x2) / 2, (y1 + y2) / 2, across * (x2 - x1), down * (y2 - y1)
    part = Image.open(path).convert("RGB").crop((x - width / 2, y - height / 2, x + width / 2, y + height / 2))
    return part.resize((round(width * face_height / (y2 - y1)), round(down * face_height)), Image.Resampling.LANCZOS)


def under_rosettes(rgb, random):
    """The looping lines of a banknote. No network was trained on such a pattern."""
    lines, turn = rgb.copy(), np.linspace(0, 2 * np.pi, 4000)
    for _ in range(2):
        centre, loops = complex(*random.uniform(0, rgb.shape[1::-1])), random.integers(40, 70)
        path = centre + len(rgb) * (0.45 * np.exp(1j * turn) + 0.4 * np.exp(1j * loops * turn))
        points = (16 * np.column_stack([path.real, path.imag])).astype(np.int32)
        cv2.polylines(lines, [points], False, random.uniform(40, 220, 3).tolist(), 1, cv2.LINE_AA, shift=4)
    strength = random.uniform(0.4, 0.8)
    return cv2.addWeighted(lines, 0.85 * strength, rgb, 0.85 * (1 - strength), 35)


def card(pipeline, path, random):
    """A scanned page with a portrait, grey half the time and out of proportion, under lines; and the face's centre."""
    portrait = around_face(pipeline, path, 1.8, 1.7, random.uniform(110, 260))
    portrait = portrait.convert("L").convert("RGB") if random.random() < 0.5 else portrait
    portrait = portrait.resize((round(portrait.width * random.uniform(0.88, 1.12)), portrait.height))
    page = Image.new("RGB", (1400, 1050), "white")
    page.paste((205, 220, 230), (200, 200, 1210, 840))
    page.paste(Image.fromarray(under_rosettes(np.asarray(portrait), random)), (240, 300))
    return jpeg(np.asarray(page)), np.divide(portrait.size, 2) + np.array((240, 300))


def report_made_photos(pipeline, finders, folder):
    random, by_person = np.random.default_rng(0), defaultdict(list)
    for person, path in labelled_photos(folder):
        by_person[person].append(path)
    pairs = [paths[:2] for paths in by_person.values() if len(paths) > 1]
    portraits = [first for first, _ in pairs]

    cards = [card(pipeline, path, random) for path in portraits]
    strips = [np.asarray(around_face(pipeline, path, random.uniform(0.9, 1.3), 2, 110)) for path in portraits]
    rows = [jpeg(np.hstack(strips[start : start + 3])) for start in range(len(strips) - 2)]
    large, places = [], list(itertools.product(range(300, 3900, 451), range(300, 2900, 573)))
    for start in range(0, len(portraits), len(places)):
        photo, some = Image.new("RGB", (4000, 3000), "gray"), portraits[start : start + len(places)]
        for path, (x, y) in zip(some, places, strict=False):
            small = around_face(pipeline, path, 2, 2, 60)
            photo.paste(small, (x - small.width // 2, y - small.height // 2))
        large.append((jpeg(np.asarray(photo)), places[: len(some)]))
    for name, find in finders.items():
        counts = np.array([len(find(row)) for row in rows])
        small = sum(holds(faces, xy) for photo, centres in large for faces in [find(photo)] for xy in centres)
        print(f"{name}: of {len(cards)} cards, found {sum(holds(find(page), centre) for page, centre in cards)}")
        print(f"  of {len(rows)} rows of three, {sum(counts > 3)} with more faces and {sum(counts < 3)} with fewer")
        print(f"  of {len(portraits)} faces of 60 pixels at 12 megapixels, found {small}")

    def matches(photos):
        others = (pipeline.find_faces(second, "center") for _, second in pairs)
        verdicts = (
            faceverify.verify(pipeline.find_faces(photo, "center"), other, pipeline=pipeline)
            for photo, other in zip(photos, others, strict=True)
        )
        return sum(verdict.decision == "same" for verdict in verdicts)

    print(f"ours: {matches(page for page, _ in cards)} cards match another photo, and {matches(portraits)} clean ones")


def report_hindrances(pipeline, pack, every):
    """UTKFace's files are named age_sex_ethnicity_time. A few of its faces do wear sunglasses."""
    outcomes = defaultdict(list)
    for path in pack.photos[pack.aside][::every]:
        if len(labels := Path(path).name.split("_")) == 4 and labels[2]:
            faces, age = pipeline.find_faces(path, "center").faces, int(labels[0])
            ages = "under 3" if age < 3 else "3 to 64" if age < 65 else "65 and over"
            for group in ("All", ETHNICITIES[int(labels[2])], ("Men", "Women")[labels[1] == "1"], f"Age {ages}"):
                outcomes[group].append(faces[0].hindrance if faces else "no_face")
    for group, codes in sorted(outcomes.items()):
        shares = (f"{code} {codes.count(code) / len(codes):.2%}" for code in ("no_face", "covered", "turned"))
        print(f"{group}, {len(codes)} faces:", ", ".join(shares))


def report_shadows(pipeline, folder):
    """A file's name ends in its lamp's elevation, in degrees. Nobody in the set is covered."""
    paths = [path for _, path in yale(folder)]
    for name, some in (
        ("any lamp", paths),
        ("a lamp 35 degrees or more above", [p for p in paths if int(p.stem[-3:]) >= 35]),
    ):
        faces = [
            found.faces[0] for found in pipeline.find_faces_in_each(some, "center") if getattr(found, "faces", None)
        ]
        covered, usable = sum(face.hindrance == "covered" for face in faces), sum(not face.code for face in faces)
        print(f"Under {name}: {len(some)} photos, {len(faces)} faces found, {usable} usable, {covered} called covered")


def main():
    given = options(__doc__, "", "yunet lfw tight negatives wider boxes people utk yale detector", every=1)
    pipeline = faceverify.Pipeline(detector=given.detector)

    def ours(photo):
        return np.array([(*face.box, face.score) for face in pipeline.find_faces(photo).faces]).reshape(-1, 5)

    def photos(folder):
        return list(photos_under(folder))[:: given.every]

    finders = {"ours": ours}
    if given.yunet:
        from peer import YuNet

        yunet = YuNet(given.yunet)
        finders["YuNet"] = lambda photo: yunet.find(read_photo(photo).rgb)
    for name, find in finders.items():
        for folder in filter(None, (given.lfw, given.tight)):
            print(f"{name}: found in {found_at_centre(find, photos(folder)):.2%} of {len(photos(folder))} in {folder}")
        if given.negatives:
            paths = photos(given.negatives)
            mistaken = [path for path in paths if len(find(path))]
            print(f"{name}: a face in {len(mistaken)} of {len(paths)} pictures; some may hold people:", *mistaken)
        if given.wider:
            hits, false = wider_scores(find, read_boxes(given.boxes, given.wider))
            print(f"{name}: {np.mean(hits > 0):.2%} of {len(hits)} WIDER faces, with {len(false)} false faces")
    if given.people:
        report_made_photos(pipeline, finders, given.people)
    if given.yale:
        report_shadows(pipeline, given.yale)
    if given.utk:
        report_hindrances(pipeline, Pack([given.utk]), given.every)


if __name__ == "__main__":
    main()
