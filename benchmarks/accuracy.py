"""Verification accuracy from raw photos. docs/model.md has the results.

--lfw and --pairs are LFW's photos and pairs.txt; --other is another source, with one subfolder a person.
--yunet repeats LFW with that detector, and --run with the float network of the run that was exported.
"""

import numpy as np

from common import embeddings_of, options
from faceverify.evaluation import protocols
from faceverify.evaluation.evaluate import evaluate
from faceverify.evaluation.metrics import measure
from faceverify.evaluation.report import figure_rows
from faceverify.evaluation.scores import score_embeddings
from faceverify.faces.pipeline import Pipeline
from faceverify.models.embedder import unit_length
from faceverify.system.files import labelled_photos


def show(title, evaluation):
    print(title, *(f"  {name}: {value}" for name, value in figure_rows(evaluation)), sep="\n")


def every_pair(pipeline, folder):
    """All 87 million of LFW's pairs, where `evaluate` would sample ten million."""
    labels, photos = zip(*labelled_photos(folder), strict=True)
    people, (unit_embeddings, usable) = np.unique(labels, return_inverse=True)[1], embeddings_of(pipeline, photos)
    counts = np.zeros((2, 20_002))
    for row in range(len(photos) - 1):
        levels = np.rint(unit_embeddings[row + 1 :] @ unit_embeddings[row] * 10_000).astype(int) + 10_001
        np.add.at(
            counts, ((people[row + 1 :] == people[row]).astype(int), levels * (usable[row] & usable[row + 1 :])), 1
        )
    far, tar = np.cumsum(counts[:, ::-1], axis=1)[:, ::-1] / counts.sum(axis=1, keepdims=True)
    default = round(pipeline.model.calibration.one_to_one().similarity * 10_000) + 10_001
    print(f"LFW, all {counts.sum():,.0f} pairs: true accepts {tar[far <= 1e-3].max():.2%} at 1 in 1,000 false")
    print(f"  by default: true accepts {tar[default]:.2%}, false accepts {far[default]:.4%}")
    print(f"  undecided photos: {np.mean(~usable):.2%}")


def in_float(pipeline, run, protocol):
    from faceverify_training.engine.initial_weights import InitialWeights
    from faceverify_training.faces.export import mean_with_mirror
    from faceverify_training.networks.architectures import build, remove_top

    initial, sights = InitialWeights(run), list(pipeline.see_each(protocol.photos, "center"))
    initial.restore(tower := remove_top(build(initial.architecture, 2, cosine_top=True)))
    crops = np.array([seen.crops_rgb[0] if seen.faces else np.zeros((112, 112, 3), np.uint8) for seen in sights])
    parts = [mean_with_mirror(tower, pipeline.model.embed.preprocessing(part)) for part in np.array_split(crops, 100)]
    scores = score_embeddings(
        protocol, unit_length(np.concatenate(parts)), np.array([not seen.problem for seen in sights])
    )
    return measure(scores, pipeline.model.calibration.one_to_one(), [1e-3])


if __name__ == "__main__":
    given = options(__doc__, "lfw pairs other", "model yunet run")
    pipeline, standard = Pipeline(given.model), {"pairs": given.pairs, "rates": [1e-3], "model": given.model}
    show("LFW", evaluate(given.lfw, **standard))
    every_pair(pipeline, given.lfw)
    show("The other source", evaluate(given.other, rates=[1e-3], model=given.model))
    if given.yunet:
        show("LFW with YuNet", evaluate(given.lfw, detector=given.yunet, **standard))
    if given.run:
        show("LFW in float", in_float(pipeline, given.run, protocols.from_list(given.pairs, given.lfw)))
