"""How many faces `index` names from lists of names with no places, and how many rightly. docs/photo-library.md has the results.

--families is the folder of Families in the Wild that holds F0001. Each album gets Takeout's JSON files, with each
photo's names shuffled. With --tuning 1 it measures the families on whom the constants were chosen.
--every N takes one album in N.
"""

import json
import random
import shutil
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import alike_sets
from common import options, print_table
from faceverify import Gallery, Pipeline

_MISSING = {"All": 0.0, "Four fifths": 0.2}


def write_lists(album, folder, missing, chance):
    for photo, crops in album.crops_of.items():
        names = [name for name in sorted({crop.parent.name for crop in crops}) if chance.random() >= missing]
        chance.shuffle(names)
        fields = {"photoTakenTime": {"timestamp": "1"}, "people": [{"name": name} for name in names]}
        (folder / f"{photo}.png.supplemental-metadata.json").write_text(json.dumps(fields))


def count(album, gallery, counts):
    counts["faces"] += len(album)
    for face in gallery.faces():
        truth = album.person_at(face.photo, face.box)
        guess = face.guess and face.guess.person
        counts.update(named=bool(face.person), right=face.person == truth, guessed=bool(guess), well=guess == truth)
        counts.update(offered=not guess and truth in face.listed)


def main():
    given = options(__doc__, "families cache", tuning=0, every=1)
    pipeline, chance, totals = Pipeline(workers=1), random.Random(0), defaultdict(Counter)
    for album in alike_sets.albums(given.families, given.cache, bool(given.tuning))[:: given.every]:
        album.photos()
        with tempfile.TemporaryDirectory() as scratch, Gallery(Path(scratch, "g.db"), pipeline=pipeline) as gallery:
            folder = shutil.copytree(album.folder, Path(scratch, "Takeout"))
            for label, missing in _MISSING.items():
                write_lists(album, folder, missing, chance)
                gallery.index(folder)
                count(album, gallery, totals[label])
    shares = ("named", "faces"), ("right", "named"), ("guessed", "faces"), ("well", "guessed"), ("offered", "faces")
    print_table(
        ["Names given", "Faces", "Named", "Rightly", "Guessed", "Rightly", "Only offered the right name"],
        [
            [label, str(counts["faces"]), *(f"{counts[part] / max(counts[whole], 1):.1%}" for part, whole in shares)]
            for label, counts in totals.items()
        ],
    )


if __name__ == "__main__":
    main()
