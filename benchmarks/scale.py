"""Galleries of up to a million faces, with synthetic embeddings. docs/performance.md has the results."""

import os
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np

from common import FACEVERIFY, options, timed
from faceverify.gallery.store import faces
from faceverify.media.samples import sample_people
from synthetic import synthetic_gallery


def report(title, result):
    print(f"{title}: {result.seconds:.2f} s, {result.megabytes:.0f} MB", flush=True)


def searching(scratch, count, portraits):
    gallery = synthetic_gallery(scratch / "million.db", count, enrolled=200)
    (folder := scratch / "new").mkdir()
    portraits[0].save(folder / "0.png")
    where = ["--gallery", gallery.path]
    report(f"Building the search index of {count:,} faces", timed(*FACEVERIFY, "index", folder, *where))
    report("`search` from cold", timed(*FACEVERIFY, "search", folder / "0.png", *where))
    portraits[1].save(folder / "1.png")
    report("Adding one face", timed(*FACEVERIFY, "index", folder, *where))
    report("`search` from cold after that", timed(*FACEVERIFY, "search", folder / "1.png", *where))
    gallery.search(person="Person 0")
    seconds = []
    for person in range(200):
        started = time.perf_counter()
        gallery.search(person=f"Person {person}")
        seconds.append(time.perf_counter() - started)
    print(f"Search, warm, through the library: {1000 * np.median(seconds):.1f} ms")
    with gallery._database.reading() as db:
        pages = [faces.searchable_after(db, 0)]
        while len((page := faces.searchable_after(db, int(pages[-1][0][-1])))[0]):
            pages.append(page)
        ids, unit_embeddings = (np.concatenate(column) for column in zip(*pages, strict=True))
        random = np.random.default_rng(1)
        strangers = random.normal(size=(100, unit_embeddings.shape[1])).astype(np.float32) / np.sqrt(
            128, dtype=np.float32
        )
        for kind, probes in (("people in it", random.choice(unit_embeddings, 100)), ("strangers", strangers)):
            hits = []
            for probe, scores in zip(probes, probes @ unit_embeddings.T, strict=True):
                best = np.argpartition(-scores, 10)[:10]
                hits.append(np.isin(ids[best], gallery._core.index.above(db, probe, scores[best].min() - 1e-6)[0]))
            print(f"Recall at 10 against exact search, for {kind}: {np.mean(hits):.3f}")
    gallery.close()
    gallery.path.unlink()


def indexing(scratch, portraits):
    """Real photos, each made distinct by a trailing number. The last set is 100,000 paths to 20,000 contents."""
    (folder := scratch / "photos").mkdir()
    portraits[0].save(scratch / "one.jpg")
    jpeg, made = (scratch / "one.jpg").read_bytes(), 0
    for count in (2000, 20_000):
        for number in range(made, count):
            (folder / f"{number // 500}").mkdir(exist_ok=True)
            (folder / f"{number // 500}" / f"{number}.jpg").write_bytes(jpeg + number.to_bytes(4))
        made, command = count, [*FACEVERIFY, "index", folder, "--gallery", scratch / f"{count}.db"]
        report(f"`index`, {count:,} photos", timed(*command))
    shutil.copytree(folder, scratch / "copy", copy_function=os.link)
    for copy in range(4):
        shutil.copytree(scratch / "copy", folder / f"copy{copy}", copy_function=os.link)
    report("`index`, 80,000 more copies", timed(*command))
    report("`index` again on 100,000 unchanged photos", timed(*command))


if __name__ == "__main__":
    given, portraits = options(__doc__, faces=1_000_000), sample_people()[5]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        searching(scratch, given.faces, portraits)
        indexing(scratch, portraits)
        synthetic_gallery(scratch / "groups.db", 100_000).close()
        report(
            "`groups` on 100,000 faces",
            result := timed(*FACEVERIFY, "groups", "--json", "--gallery", scratch / "groups.db"),
        )
        print(f"  {len(result.out.splitlines()):,} groups for 10,000 people")
