"""How many faces have their shadows brightened, and what that gains. docs/model.md has the results.

--vgg, --fiw, --mfr2 and --yale are as in accuracy.py. --utk is UTKFace's pack, of which the photos set aside are used.
"""

from dataclasses import replace

import numpy as np

from alike_sets import yale
from common import options, print_table
from faceverify import Pipeline
from faceverify.evaluation.calibrate import embeddings_of, labelled_faces
from faceverify.models.embedder import Embedder
from faceverify.models.session import Session
from faceverify.models.shadows import lift_shadows
from faceverify_training.faces.demographics import groups_of
from faceverify_training.faces.pack import Pack
from hard_sets import sampled


def brightened(crops):
    return f"{np.mean([lift_shadows(crop) is not crop for crop in crops]):.1%}"


def true_accepts(model, faces, lifts_shadows):
    """At 1 false accept in 1,000."""
    embedder = Embedder(Session(model.card.onnx_path), replace(model.preprocessing, lifts_shadows=lifts_shadows))
    embeddings = model.cohort(embeddings_of(embedder.outputs, faces.crops_rgb))
    first, second = np.triu_indices(len(embeddings), 1)
    scores, same = (embeddings @ embeddings.T)[first, second], faces.people[first] == faces.people[second]
    return f"{np.mean(scores[same] > np.quantile(scores[~same], 0.999)):.1%}"


def main(given):
    pipeline, pack, rows = Pipeline(), Pack([given.utk]), []
    for name, labelled in {
        "Extended Yale B": [(person, str(photo)) for person, photo in yale(given.yale)],
        "VGGFace2": sampled(given.vgg, 150),
        "Families in the Wild": sampled(given.fiw, 150),
        "MFR2": sampled(given.mfr2, 150),
    }.items():
        faces = labelled_faces(labelled, pipeline)
        accepts = [true_accepts(pipeline.model, faces, lifts) for lifts in (False, True)]
        rows.append([name, brightened(faces.crops_rgb), *accepts])
    print_table(["Usable faces", "Brightened", "True accepts without", "With"], rows)
    for name, members in groups_of(pack.photos).items():
        print(f"UTKFace, {name}: {brightened([pack[row] for row in np.flatnonzero(members & pack.aside)])} brightened")


if __name__ == "__main__":
    main(options(__doc__, "vgg fiw mfr2 yale utk"))
