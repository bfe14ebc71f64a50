"""A gallery's error rates among people who look alike. docs/model.md has the results.

Give any of the sets: --nuaa (its ClientRaw), --orl, --yale (CroppedYale), --fgnet (its images) and --families (the
folder that holds F0001). Photos are analysed once, into --cache, and everything after that goes through `Gallery`.
With --tuning 1 it measures the people on whom the constants were chosen, in place of those for reporting.
--every N takes one album in N.
"""

import itertools
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

import alike_sets
from common import options, print_table
from faceverify import Gallery, Pipeline

_PROBES_A_PERSON = 8
_VISITORS = 7
_CORRECTIONS = 5


class Shares(defaultdict):
    """Outcomes by name, each true or false or a share."""

    def __init__(self):
        super().__init__(list)

    def cells(self, *names):
        return [f"{np.mean(self[name]):.2%}" if self[name] else "" for name in names]


def at_one_camera(new_gallery, photos_of, size, photos_each, rounds, twice=False):
    """People sign up one by one; then they and the visitors come to the camera. `twice` gives one a second account."""
    random, shares = np.random.default_rng(0), Shares()
    for _ in range(rounds):
        shuffled = {
            name: [photos[row] for row in random.permutation(len(photos))] for name, photos in photos_of.items()
        }
        names = list(map(str, random.permutation(list(photos_of))))
        members, visitors = names[:size], names[size:][:_VISITORS]
        with new_gallery() as gallery:
            for name in members:
                results = gallery.enroll(name, shuffled[name][:photos_each])
                shares["refused"].append(not (enrolled := any(result.enrolled for result in results)))
                shares["photos refused"] += [not result.enrolled for result in results]
                if not enrolled:
                    gallery.enroll(name, shuffled[name][:photos_each], force=True)
            if twice:
                gallery.enroll("again", shuffled[members[0]][-1], force=True)
            for name in members:
                probes = shuffled[name][photos_each:][:_PROBES_A_PERSON]
                shares["verified"] += [bool(gallery.verify(probe, name)) for probe in probes[:2]]
                if not (twice and name == members[0]):
                    shares["named"] += [gallery.identify(probe).faces[0].person == name for probe in probes]
            for probe in (probe for name in visitors for probe in shuffled[name][:_PROBES_A_PERSON]):
                shares["visitors"].append(gallery.identify(probe).faces[0].person is not None)
                shares["impostors"] += [
                    bool(gallery.verify(probe, str(name))) for name in random.permutation(members)[:3]
                ]
    return shares.cells("visitors", "named", "impostors", "verified", "refused", "photos refused")


def cameras(new_gallery, sets, rounds):
    rows = []
    for name, photos_of in sets.items():
        shapes = [(10, 1, False), (10, 3, False)]
        shapes += [(3, 1, False), (10, 1, True), (30, 1, False)] * (name in ("nuaa", "orl"))
        for size, each, twice in (shape for shape in sorted(shapes) if shape[0] < len(photos_of)):
            measured = at_one_camera(new_gallery, photos_of, size, each, rounds, twice)
            rows.append([name, f"{size}{', one twice' * twice}", str(each), *measured])
    columns = "Visitors named", "Members named", "Impostors verified", "Members verified", "Sign-ups refused"
    print_table(["Photos", "Enrolled", "Photos each", *columns, "Photos refused"], rows)


def usable_faces(album, pipeline):
    """Each with its person."""
    return [
        (album.person_at(photo.path, face.box), photo.only(row))
        for photo in album.faces(pipeline)
        for row, face in enumerate(photo.faces)
        if not face.code
    ]


def searches(gallery, album, faces, shares):
    """By every third face, cut out as a photo of its own."""
    photos_with = Counter(crop.parent.name for crops in album.crops_of.values() for crop in crops)
    for person, probe in faces[::3]:
        others = [match for match in gallery.search(probe) if match.photo != probe.path]
        listed = [album.person_at(match.photo, match.box) for match in others]
        shares["relative"].append(set(listed) - {person} != set())
        shares["found"] += [listed.count(person) / (photos_with[person] - 1)] if photos_with[person] > 1 else []


def pairs(counts):
    return sum(count * (count - 1) // 2 for count in counts.values())


def groups(gallery, album):
    """Pairs of faces: those rightly in one group, all that are in one, and all that should be."""
    placed = [
        (group.group, album.person_at(face.photo, face.box))
        for group in gallery.groups()
        for face in gallery.faces(group.faces)
    ]
    everyone = Counter(crop.parent.name for crops in album.crops_of.values() for crop in crops)
    return np.array([pairs(Counter(placed)), pairs(Counter(group for group, _ in placed)), pairs(everyone)])


def naming(gallery, faces, shares):
    """Up to three photos of each relative are enrolled, and their other faces are identified one by one."""
    photos_of = defaultdict(list)
    for person, face in faces:
        photos_of[person].append(face)
    for person, photos in photos_of.items():
        gallery.enroll(person, photos[:3], force=True)
    for person, photos in photos_of.items():
        for name in (gallery.identify(probe).faces[0].person for probe in photos[3:]):
            shares["named"].append(name == person)
            shares["misnamed"].append(name not in (person, None))


def corrections(gallery, album, faces):
    """Wrong and right listings of searches by person, before and after the surest wrong ones are rejected.

    Each relative is named in one photo. A rejected face is no longer wrong, so the last figure is what would be
    left if a correction mended only the face that it was about.
    """
    for person, probe in dict(reversed(faces)).items():
        gallery.enroll(person, probe, force=True)

    def listings():
        matches = [
            one for person in gallery.people() for one in gallery.search(person=person.person) if not one.confirmed
        ]
        wrong = [one for one in matches if album.person_at(one.photo, one.box) != one.person]
        return wrong, len(matches) - len(wrong)

    first_wrong, first_right = wrong, right = listings()
    for _ in range(_CORRECTIONS):
        if wrong:
            surest = max(wrong, key=lambda match: match.similarity)
            gallery.reject(surest.face, surest.person)
            wrong, right = listings()
    return np.array([len(first_wrong), first_right, len(wrong), right, max(0, len(first_wrong) - _CORRECTIONS)])


def families(new_gallery, paths, pipeline, albums):
    shares, grouped, corrected = Shares(), 0, 0
    for album in albums:
        faces = usable_faces(album, pipeline)
        with album.gallery(pipeline, next(paths)) as gallery:
            searches(gallery, album, faces, shares)
            grouped += groups(gallery, album)
            corrected += corrections(gallery, album, faces)
        with new_gallery() as gallery:
            naming(gallery, faces, shares)
    right, made, true = grouped
    print(f"{len(albums)} albums, {sum(map(len, albums)):,} faces")
    print("Searches that list a relative: {}, with {} of photos found".format(*shares.cells("relative", "found")))
    print(f"Groups: precision {right / made:.2%}, recall {right / true:.2%}")
    print("Enrolled relatives given each other's name: {}, with {} named".format(*shares.cells("misnamed", "named")))
    print(
        "Listings: {} wrong and {} right; after corrections {} and {}; {} wrong if they taught nothing".format(
            *corrected
        )
    )


if __name__ == "__main__":
    given = options(__doc__, "cache", "nuaa orl yale fgnet families model", rounds=20, tuning=0, every=1)
    pipeline, tuning = Pipeline(given.model), bool(given.tuning)
    given.cache.mkdir(exist_ok=True)
    labelled = {
        "nuaa": given.nuaa and alike_sets.nuaa(given.nuaa),
        "orl": given.orl and alike_sets.orl(given.orl),
        "yale" + "-tuning" * tuning: given.yale and alike_sets.yale(given.yale, tuning),
        "fgnet" + "-tuning" * tuning: given.fgnet and alike_sets.fgnet(given.fgnet, tuning),
    }
    with tempfile.TemporaryDirectory() as scratch:
        paths = (Path(scratch, f"{number}.db") for number in itertools.count())

        def new_gallery():
            return Gallery(next(paths), pipeline=pipeline)

        if sets := {
            name: alike_sets.analysed(pipeline, name, photos, given.cache)
            for name, photos in labelled.items()
            if photos
        }:
            cameras(new_gallery, sets, given.rounds)
        if given.families:
            families(
                new_gallery, paths, pipeline, alike_sets.albums(given.families, given.cache, tuning)[:: given.every]
            )
