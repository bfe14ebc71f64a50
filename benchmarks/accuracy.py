"""How well a model ranks pairs, from raw photos. docs/model.md has the results.

--lfw and --pairs are LFW's photos and pairs.txt. --vgg, --fiw and --mfr2 are the reporting splits of data/README.md.
--yale is Extended Yale B, of which the people with even numbers are used. --cache keeps crops and embeddings for the next run.
"""

import numpy as np

from alike_sets import yale
from common import options, pair_scores, print_table
from faceverify import Pipeline
from faceverify.evaluation.metrics import measure
from faceverify.evaluation.protocols import from_list
from faceverify.evaluation.scores import score_embeddings
from faceverify.media.folders import labelled_photos
from hard_sets import HardSets


def true_accepts(*sides):
    scores, _, same = pair_scores(*sides)
    return f"{np.mean(scores[same] > np.quantile(scores[~same], 0.999)):.1%}"


def lfw_accuracy(sets, given):
    protocol = from_list(given.pairs, given.lfw)
    rows = {photo: row for row, (_, photo) in enumerate(labelled_photos(given.lfw))}
    faces = sets.lfw[[rows[photo] for photo in protocol.photos]]
    result = measure(
        score_embeddings(protocol, faces.embeddings, faces.usable), sets.pipeline.model.calibration.one_to_one(), []
    )
    return "{:.2%} ({:.1%} to {:.1%})".format(result.accuracy, *result.intervals["accuracy"])


def main(given):
    sets = HardSets(Pipeline(given.model, given.detector), given)
    rows = [
        ("LFW: ten-fold accuracy", lfw_accuracy(sets, given)),
        ("VGGFace2: everyday poses", true_accepts(sets.everyday)),
        ("Families in the Wild: all ages", true_accepts(sets.families)),
        ("MFR2: real masks, all pairs", true_accepts(sets.real_masks)),
        ("VGGFace2: front against profile", true_accepts(*sets.front_and_profile)),
        ("LFW: drawn sunglasses against none", true_accepts(*sets.drawn("sunglasses"))),
    ]
    if given.yale:
        lit = sets.subjects(yale(given.yale))
        rows.append(("Extended Yale B: hard light, usable faces", true_accepts(lit[lit.usable])))
    print_table(["Photos", sets.pipeline.model.name], rows)


if __name__ == "__main__":
    main(options(__doc__, "lfw pairs vgg fiw mfr2", "model detector cache yale"))
