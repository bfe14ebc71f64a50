"""Strangers and members named at each gallery size, and the quality of groups. docs/model.md has the results.

--people has one subfolder a person, none of whom the model was trained on.
"""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from common import embeddings_of, options
from faceverify import Gallery
from faceverify.faces.pipeline import Pipeline
from faceverify.gallery.roster import as_query
from faceverify.media.photos import read_photo
from faceverify.system.files import labelled_photos


def naming(pipeline, folder):
    """Members enrol up to 1 or 3 photos and keep one back; each stranger tries once."""
    labels, photos = zip(*labelled_photos(folder), strict=True)
    (unit_embeddings, usable), random = embeddings_of(pipeline, photos), np.random.default_rng(0)
    people = np.unique(labels, return_inverse=True)[1]
    rows_of = [rows for person in range(people.max() + 1) if len(rows := np.flatnonzero((people == person) & usable))]
    print("| Enrolled | Photos each | Strangers named | Members named | Members misnamed |\n" + "| --- " * 5 + "|")
    for size in (size for size in (10, 300, 3000) if size < len(rows_of)):
        threshold = pipeline.model.calibration.among(size).similarity
        for most in (1, 3):
            strangers, right, wrong = [], [], []
            for _ in range(min(100, 9000 // size)):
                order = [random.permutation(rows_of[person]) for person in random.permutation(len(rows_of))]
                if most > 1:
                    order.sort(
                        key=lambda rows: len(rows) <= most
                    )  # So that members do have that many, while any remain.
                members = order[:size]
                templates = as_query(
                    np.array(
                        [unit_embeddings[rows[: max(1, min(most, len(rows) - 1))]].mean(axis=0) for rows in members]
                    )
                )
                strangers += list(
                    (unit_embeddings[[rows[0] for rows in order[size:]]] @ templates.T).max(axis=1) >= threshold
                )
                asking = [number for number, rows in enumerate(members) if len(rows) > 1]
                scores = unit_embeddings[[members[number][-1] for number in asking]] @ templates.T
                named, own = scores.max(axis=1) >= threshold, scores.argmax(axis=1) == asking
                right, wrong = right + list(named & own), wrong + list(named & ~own)
            print(
                f"| {size:,} | up to {most} | {np.mean(strangers):.2%} | {np.mean(right):.1%} | {np.mean(wrong):.2%} |"
            )


def grouping(gallery, folder):
    """Over the subject of each photo: the face that covers its centre."""

    def pairs(counts):
        return sum(count * (count - 1) // 2 for count in counts.values())

    labelled = labelled_photos(folder)
    x, y = np.array(read_photo(labelled[0][1]).rgb.shape[1::-1]) / 2
    gallery.index(folder)
    placed = [
        (group.group, Path(face.photo).parent.name)
        for group in gallery.groups()
        for face in gallery.faces(group.faces)
        if face.box[0] < x < face.box[2] and face.box[1] < y < face.box[3]
    ]
    right, made, wanted = (
        pairs(Counter(placed)),
        pairs(Counter(g for g, _ in placed)),
        pairs(Counter(n for n, _ in labelled)),
    )
    print(f"Groups: pairwise precision {right / made:.2%}, recall {right / wanted:.1%}")
    probes = [
        path
        for _, path in labelled[:: max(1, len(labelled) // 500)]
        if not gallery.pipeline.see(path, "center").problem
    ]
    strangers = [
        any(
            Path(match.photo).parent.name != Path(path).parent.name and match.box[0] < x < match.box[2]
            for match in gallery.search(path, face="center")
        )
        for path in probes
    ]
    print(f"Searches that list a photo of someone else: {np.mean(strangers):.1%} of {len(probes)}")


if __name__ == "__main__":
    given = options(__doc__, "people", "model")
    naming(Pipeline(given.model), given.people)
    with tempfile.TemporaryDirectory() as scratch, Gallery(Path(scratch, "gallery.db"), model=given.model) as gallery:
        grouping(gallery, given.people)
