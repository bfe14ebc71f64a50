"""`verify A B` among people who look alike, with no gallery to learn from. docs/model.md has the results.

The sets and --cache are those of look_alikes.py. --pairs random pairs of strangers, and a tenth as many true pairs, go
through `verify`.
"""

import numpy as np

import alike_sets
from common import options, print_table
from faceverify import Pipeline, verify


def accepted(pipeline, photos_of, count, one_person):
    random, people = np.random.default_rng(0), [photos for photos in photos_of.values() if len(photos) > 1]

    def two_of(items):
        return [items[row] for row in random.choice(len(items), 2, replace=False)]

    def pair():
        first, second = two_of(people)
        return two_of(first) if one_person else (two_of(first)[0], two_of(second)[0])

    return np.mean([bool(verify(*pair(), pipeline=pipeline)) for _ in range(count)])


if __name__ == "__main__":
    given = options(__doc__, "cache", "nuaa orl yale fgnet model", pairs=20_000)
    pipeline, rows = Pipeline(given.model), []
    given.cache.mkdir(exist_ok=True)
    for name in ("nuaa", "orl", "yale", "fgnet"):
        if folder := getattr(given, name):
            photos_of = alike_sets.analysed(pipeline, name, getattr(alike_sets, name)(folder), given.cache)
            strangers = accepted(pipeline, photos_of, given.pairs, one_person=False)
            true = accepted(pipeline, photos_of, given.pairs // 10, one_person=True)
            rows.append((name, f"{strangers:.2%}", f"{true:.1%}"))
    print_table(["Photos", "Strangers: same", "True: same"], rows)
