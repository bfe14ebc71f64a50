"""What a Google Takeout's JSON files, names and stacking add to `index`. docs/performance.md has the results.

Of --files, two fifths are photos and as many their JSON files; a fifth of the photos are in an album again, and a tenth
have an edit. They are tiny, and their synthetic faces are stored beforehand, so no network runs. --large is a
12-megapixel JPEG, to compare with. Times are this process's processor time.
"""

import hashlib
import io
import json
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from common import options, print_table
from synthetic import with_faces_found

_PEOPLE = 100


def write_library(root, photos):
    """Gives each picture's hashes and people. Some people are in far more photos than others."""
    random, pictures, jpeg = np.random.default_rng(0), [], io.BytesIO()
    Image.new("L", (8, 8)).save(jpeg, "JPEG")
    shares = 1 / np.arange(1, _PEOPLE + 1)
    for number in range(photos):
        shown = random.choice(_PEOPLE, random.integers(1, 4), replace=False, p=shares / shares.sum())
        fields = {"photoTakenTime": {"timestamp": str(10**9 + 30_000 * number)}, "description": "." * 600}
        fields["people"] = [{"name": f"Person {person}"} for person in shown]
        folders = [root / f"Photos from {2000 + number % 20}", *[root / f"Album {number % 200}"] * (number % 5 == 0)]
        contents = [jpeg.getvalue() + f"{number} {version}".encode() for version in range(1 + (number % 10 == 1))]
        for folder in folders:
            folder.mkdir(parents=True, exist_ok=True)
            for content, suffix in zip(contents, ("", "-edited"), strict=False):
                (folder / f"IMG_{number}{suffix}.jpg").write_bytes(content)
            (folder / f"IMG_{number}.jpg.supplemental-metadata.json").write_text(json.dumps(fields))
        pictures.append(([hashlib.sha256(content).digest() for content in contents], shown))
    return pictures


def seconds(work, *arguments, **settings):
    started = time.process_time()
    work(*arguments, **settings)
    return time.process_time() - started


def main():
    given = options(__doc__, "large", files=50_000)
    with tempfile.TemporaryDirectory() as scratch:
        pictures = write_library(root := Path(scratch, "in"), given.files * 2 // 5)
        with with_faces_found(Path(scratch, "gallery.db"), pictures, _PEOPLE) as gallery:
            times = {"`index`, first": seconds(gallery.index, root), "Again": seconds(gallery.index)}
            next(root.glob("Photos*/*.json")).touch()
            times["After one JSON file changes"] = seconds(gallery.index)
            times["A search for the commonest person"] = seconds(gallery.search, person="Person 0", sort="date")
            named = sum(person.photos for person in gallery.people())
            print(
                f"{named:,} of {gallery.info().faces:,} faces named; Person 0 has {gallery.person('Person 0').photos:,}"
            )
            large = min(seconds(gallery.pipeline.analyse, given.large) for _ in range(5))
    times[f"Analysing {len(pictures):,} photos like --large, from the quickest of five"] = large * len(pictures)
    print_table(["Work", "Seconds"], [[work, f"{time:.1f}"] for work, time in times.items()])


if __name__ == "__main__":
    main()
