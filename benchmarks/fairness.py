"""Faces found and false accepts within each group of UTKFace. docs/model.md has the results.

--utk holds the photos that were set aside. They have no identities, so every pair counts as two people;
some people do appear twice, which makes these rates a little too high.
"""

import re
from pathlib import Path

import numpy as np

from common import options
from faceverify.faces.pipeline import Pipeline
from faceverify.system.files import walk_photos

AGES = [(0, 3), (4, 12), (13, 19), (20, 39), (40, 59), (60, 120)]
SEXES, ETHNICITIES = ["Male", "Female"], ["White", "Black", "Asian", "Indian", "Other"]

if __name__ == "__main__":
    given = options(__doc__, "utk", "model")
    pipeline = Pipeline(given.model)
    labels = {path: re.match(r"(\d+)_(\d)_(\d)_", Path(path).name) for path in walk_photos(given.utk)}
    photos = [path for path, label in labels.items() if label]
    age, sex, ethnicity = np.array([labels[path].groups() for path in photos], int).T
    sights = list(pipeline.see_each(photos, "center"))
    found, usable = np.array([(bool(seen.faces), not seen.problem) for seen in sights]).T
    unit_embeddings = np.array([seen.unit_embeddings[0] for seen in sights if not seen.problem])
    accepted = unit_embeddings @ unit_embeddings.T >= pipeline.model.calibration.one_to_one().similarity
    groups = {"Everyone": age >= 0} | {f"Aged {low} to {high}": (age >= low) & (age <= high) for low, high in AGES}
    groups |= {f"{name} adults": (age >= 20) & (sex == number) for number, name in enumerate(SEXES)}
    groups |= {f"{name} adults": (age >= 20) & (ethnicity == number) for number, name in enumerate(ETHNICITIES)}
    print("| Group | Photos | Found | Undecided | False accepts |\n| --- | --- | --- | --- | --- |")
    for name, members in groups.items():
        within = accepted[np.ix_(members[usable], members[usable])]
        far = within[np.triu_indices(len(within), 1)].mean()
        print(
            f"| {name} | {members.sum():,} | {found[members].mean():.1%} | {1 - usable[members].mean():.1%} | {far:.2%} |"
        )
