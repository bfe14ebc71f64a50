"""How often each verdict is wrong at the default thresholds, by kind of photo. docs/model.md has the results.

The options are those of accuracy.py. A person's folder in --fiw is named FAMILY_MEMBER.
"""

import numpy as np

from common import options, pair_scores, print_table
from faceverify import Pipeline
from faceverify.evaluation.cohort import few_of_each
from faceverify.verification.templates import template_of
from hard_sets import COVERS, FRONTAL, HardSets


def verdicts(calibration, *sides):
    """Over the pairs of two usable faces."""
    scores, qualities, same = pair_scores(*(side[side.usable] for side in sides))
    accepted = scores >= calibration.one_to_one().score
    rejected = ~accepted & (scores < calibration.rejections(qualities))
    shares = (f"{share.mean():.1%}" for share in (accepted[same], rejected[same], rejected[~same]))
    return f"{same.sum():,}", f"{accepted[~same].mean():.3%}", *shares


def relatives(calibration, faces):
    family = np.array([person.split("_")[0] for person in faces.people])
    related = np.triu(
        (family[:, None] == family) & (faces.people[:, None] != faces.people) & np.outer(faces.usable, faces.usable)
    )
    passing = (faces.embeddings @ faces.embeddings.T)[related] >= calibration.one_to_one().score
    return f"Two members of one family are called the same in {passing.mean():.2%} of {len(passing):,} pairs."


def one_against_many(calibration, faces, enrolled, photos_each):
    """Members enrol some photos and keep one back; everyone else tries once. Those with enough photos enrol first."""
    random, faces, tries = np.random.default_rng(0), faces[faces.usable], []
    order = np.argsort(faces.people, kind="stable")
    everyone = np.split(order, np.unique(faces.people[order], return_index=True)[1][1:])
    for _ in range(min(30, 9000 // enrolled)):
        people = [random.permutation(everyone[person]) for person in random.permutation(len(everyone))]
        people.sort(key=lambda rows: len(rows) <= photos_each)
        templates = [
            template_of(faces.embeddings[rows[: min(photos_each, len(rows) - 1) or 1]]) for rows in people[:enrolled]
        ]
        scores = faces.embeddings[[rows[-1] for rows in people]] @ np.transpose(templates)
        named = scores.max(axis=1) >= calibration.among(enrolled).score
        asking = [member for member, rows in enumerate(people[:enrolled]) if len(rows) > 1]
        own = scores[asking].argmax(axis=1) == asking
        tries.append([named[enrolled:].mean(), np.mean(named[asking] & own), np.mean(named[asking] & ~own)])
    return f"{enrolled:,}", f"up to {photos_each}", *"{:.2%} {:.1%} {:.2%}".format(*np.mean(tries, axis=0)).split()


def main(given):
    sets = HardSets(Pipeline(given.model, given.detector), given)
    calibration, lfw, masks = (
        sets.pipeline.model.calibration,
        sets.lfw,
        sets.real_masks,
    )
    # Ten photos at most of each person, so that the few with hundreds do not decide the rates.
    few = lfw[few_of_each(lfw.people, 10)]
    front, profile = sets.front_and_profile
    kinds = {
        "LFW: clear and frontal": [few[(abs(few.yaw) < FRONTAL) & (few.quality >= 0.9)][:5000]],
        "VGGFace2: everyday poses": [sets.everyday],
        "VGGFace2: front against profile": [front, profile],
        "VGGFace2: both in profile": [profile],
        "Families in the Wild": [sets.families],
        "MFR2: real mask against none": [masks[masks.covered], masks[~masks.covered]],
        "MFR2: both in real masks": [masks[masks.covered]],
        "LFW: both really covered": [lfw[lfw.covered]],
    }
    for cover in COVERS:
        covered, plain = sets.drawn(cover)
        kinds |= {f"LFW: drawn {cover} against none": [covered, plain], f"LFW: drawn {cover} on both": [covered]}
    columns = ["Photos", "True pairs", "Strangers: same", "True: same", "True: different", "Strangers: different"]
    print_table(columns, [(name, *verdicts(calibration, *sides)) for name, sides in kinds.items()])
    print(relatives(calibration, sets.families), end="\n\n")
    rows = [one_against_many(calibration, lfw, enrolled, each) for enrolled in (10, 300, 3000) for each in (1, 3)]
    print_table(["Enrolled", "Photos each", "Strangers named", "Members named", "Members misnamed"], rows)


if __name__ == "__main__":
    main(options(__doc__, "lfw vgg fiw mfr2", "pairs model detector cache"))
