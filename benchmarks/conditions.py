"""How often each verdict is wrong at the default thresholds, by kind of photo. docs/model.md has the results.

The options are those of accuracy.py. A person's folder in --fiw is named FAMILY_MEMBER.
"""

from dataclasses import replace

import numpy as np

from common import options, pair_scores, pair_verdicts, print_table
from faceverify import Pipeline
from faceverify.evaluation.cohort import few_of_each
from hard_sets import COVERS, FRONTAL, HardSets


def verdicts(calibration, *sides):
    """Over the pairs of two usable faces."""
    accepted, rejected, same = pair_verdicts(calibration, *(side[side.usable] for side in sides))
    shares = (f"{share.mean():.1%}" for share in (accepted[same], rejected[same], rejected[~same]))
    return f"{same.sum():,}", f"{accepted[~same].mean():.3%}", *shares


def relatives(calibration, faces):
    faces = faces[faces.usable]
    accepted, _, same = pair_verdicts(calibration, faces)
    families = replace(faces, people=np.array([person.split("_")[0] for person in faces.people]))
    passing = accepted[pair_scores(families)[2] & ~same]
    return f"Two members of one family are called the same in {passing.mean():.2%} of {len(passing):,} pairs."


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
    print(relatives(calibration, sets.families))


if __name__ == "__main__":
    main(options(__doc__, "lfw vgg fiw mfr2", "pairs model detector cache"))
