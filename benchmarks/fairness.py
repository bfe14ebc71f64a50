"""False accepts within each group of UTKFace. docs/model.md has the results.

--utk is UTKFace's pack, of which the photos set aside are used. They have no identities, so every pair counts as two
people; some people do appear twice, which makes these rates a little too high.
"""

import numpy as np

from common import options, pair_verdicts, print_table, subjects_of
from faceverify import Pipeline
from faceverify_training.faces.demographics import alike_sets, groups_of
from faceverify_training.faces.pack import Pack


def passing(pipeline, faces, sets):
    """The share of the pairs within these sets of rows that are called the same."""
    return np.concatenate([pair_verdicts(pipeline.model.calibration, faces[rows])[0] for rows in sets]).mean()


def main(given):
    pipeline, pack, table = Pipeline(given.model), Pack([given.utk]), []
    photos = pack.photos[pack.aside].tolist()
    faces = subjects_of(pipeline, [(photo, photo) for photo in photos], given.cache)
    alike = alike_sets(photos)
    for name, members in ({"Everyone": faces.people != ""} | groups_of(photos)).items():
        judged = np.flatnonzero(members & faces.usable)
        rates = (
            f"{passing(pipeline, faces, sets):.2%}"
            for sets in ([judged], [np.intersect1d(rows, judged) for rows in alike])
        )
        table.append((name, f"{members.sum():,}", f"{1 - faces.usable[members].mean():.1%}", *rates))
    print_table(["Group", "Photos", "No usable face", "Strangers: same", "Of one age, sex and origin"], table)


if __name__ == "__main__":
    main(options(__doc__, "utk", "model cache"))
