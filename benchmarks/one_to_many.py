"""Strangers and members named at each gallery size, and what groups and searches find. docs/photo-library.md has the results.

--people has one subfolder a person, none of whom the model was trained on. Each photo's subject is at its centre.
Each search that lists someone else is printed, since many of those are errors in the labels.
Photos are analysed once, into --cache, and everything after that goes through `Gallery`. --library 0 skips the
groups and searches.
"""

import itertools
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from alike_sets import analysed
from common import options
from faceverify import Gallery, Pipeline
from faceverify.media.folders import labelled_photos


def naming(pipeline, photos_of, scratch):
    """Members enrol up to 1 or 3 photos and keep one back; each stranger tries once."""
    random, galleries = np.random.default_rng(0), itertools.count()
    print("| Enrolled | Photos each | Strangers named | Members named | Members misnamed |\n" + "| --- " * 5 + "|")
    for size, most in itertools.product((size for size in (10, 300, 3000) if size < len(photos_of)), (1, 3)):
        strangers, members, rounds = [], [], max(1, min(20, 900 // size))
        for _ in range(rounds):
            names = list(map(str, random.permutation(list(photos_of))))
            # So that members do have a photo to keep back, while any such people remain.
            names.sort(key=lambda name: -min(len(photos_of[name]), most + 1))
            with Gallery(scratch / f"{next(galleries)}.db", pipeline=pipeline) as gallery:
                asking = {}
                for name in names[:size]:
                    first, *others = (photos_of[name][row] for row in random.permutation(len(photos_of[name])))
                    gallery.enroll(name, [first, *others[:-1]][:most], force=True)
                    asking |= {name: others[-1]} if others else {}
                answers = gallery.identify_each(list(asking.values()))
                members += [(name, answer.faces[0].person) for name, answer in zip(asking, answers, strict=True)]
                probes = [photos_of[name][0] for name in random.permutation(names[size:])[: 3000 // rounds]]
                strangers += [answer.faces[0].person is not None for answer in gallery.identify_each(probes)]
        right = np.mean([name == given for name, given in members])
        wrong = np.mean([given not in (name, None) for name, given in members])
        print(f"| {size:,} | up to {most} | {np.mean(strangers):.2%} | {right:.1%} | {wrong:.2%} |", flush=True)


def is_subject(face, subject_of):
    subject = subject_of.get(face.photo)
    return subject is not None and np.abs(np.subtract(face.box, subject.faces[0].box)).max() < 15


def grouping(gallery, photos_of, subject_of):
    def pairs(counts):
        return sum(count * (count - 1) // 2 for count in counts)

    placed = [
        (group.group, Path(face.photo).parent.name)
        for group in gallery.groups()
        for face in gallery.faces(group.faces)
        if is_subject(face, subject_of)
    ]
    right, made = pairs(Counter(placed).values()), pairs(Counter(group for group, _ in placed).values())
    print(f"Groups: pairwise precision {right / made:.2%}, recall {right / pairs(map(len, photos_of.values())):.1%}")


def searching(gallery, photos_of, subject_of):
    """From about 1,000 photos spread evenly. Recall is the mean over the searches for people with other photos."""
    everyone = [(name, photo) for name, photos in photos_of.items() for photo in photos]
    recalls, mistaken = [], []
    for name, probe in everyone[:: max(1, len(everyone) // 1000)]:
        listed = [match.photo for match in gallery.search(probe) if is_subject(match, subject_of)]
        own = [Path(photo).parent.name == name for photo in listed if photo != probe.path]
        recalls += [sum(own) / (len(photos_of[name]) - 1)] if len(photos_of[name]) > 1 else []
        mistaken.append(not all(own))
        if not all(own):
            print(
                f"  {Path(probe.path).stem} lists",
                *sorted(Path(photo).stem for photo in listed if Path(photo).parent.name != name)[:3],
            )
    print(
        f"Searches: {np.mean(recalls):.1%} of the other photos found; {np.mean(mistaken):.1%} of {len(mistaken)} list someone else"
    )


if __name__ == "__main__":
    given = options(__doc__, "people cache", "model", library=1)
    pipeline = Pipeline(given.model)
    given.cache.mkdir(exist_ok=True)
    photos_of = analysed(pipeline, given.people.name, labelled_photos(given.people.resolve()), given.cache)
    subject_of = {photo.path: photo for photos in photos_of.values() for photo in photos}
    with tempfile.TemporaryDirectory() as scratch:
        naming(pipeline, photos_of, Path(scratch))
    if given.library:
        with Gallery(
            given.cache / f"{given.people.name}-{pipeline.model.fingerprint}.db", pipeline=pipeline
        ) as gallery:
            gallery.index(given.people)
            grouping(gallery, photos_of, subject_of)
            searching(gallery, photos_of, subject_of)
