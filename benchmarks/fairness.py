"""False accepts within each group of UTKFace. docs/model.md has the results.

--utk is UTKFace's pack, of which the photos set aside are used. They have no identities, so every pair counts as two
people; some people do appear twice, which makes these rates a little too high.
"""

from common import options, pair_scores, print_table, subjects_of
from faceverify import Pipeline
from faceverify_training.faces.pack import Pack
from faceverify_training.faces.thresholds import utkface_groups


def main(given):
    pipeline, pack, rows = Pipeline(given.model), Pack([given.utk]), []
    photos = pack.photos[pack.aside].tolist()
    faces = subjects_of(pipeline, [(photo, photo) for photo in photos], given.cache)
    for name, members in ({"Everyone": faces.people != ""} | utkface_groups(photos)).items():
        scores, _, _ = pair_scores(faces[members & faces.usable])
        far = (scores >= pipeline.model.calibration.one_to_one().score).mean()
        rows.append((name, f"{members.sum():,}", f"{1 - faces.usable[members].mean():.1%}", f"{far:.2%}"))
    print_table(["Group", "Photos", "No usable face", "Strangers: same"], rows)


if __name__ == "__main__":
    main(options(__doc__, "utk", "model cache"))
