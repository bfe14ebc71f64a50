"""Galleries of up to a million faces, with synthetic embeddings. docs/performance.md has the results."""

import io
import os
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from common import FACEVERIFY, options, timed
from faceverify.media.samples import sample_people
from faceverify.media.xmp import Region, Xmp
from faceverify.models.embedder import unit_length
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
    with gallery._store.reading() as tx:
        pages = [tx.faces.searchable_after(0)]
        while len((page := tx.faces.searchable_after(int(pages[-1][0][-1])))[0]):
            pages.append(page)
        ids, unit_embeddings = (np.concatenate(column) for column in zip(*pages, strict=True))
        random = np.random.default_rng(1)
        strangers = unit_length(random.normal(size=(100, unit_embeddings.shape[1])).astype(np.float32))
        for kind, probes in (("people in it", random.choice(unit_embeddings, 100)), ("strangers", strangers)):
            hits = []
            for probe, scores in zip(probes, probes @ unit_embeddings.T, strict=True):
                best = np.argpartition(-scores, 10)[:10]
                hits.append(np.isin(ids[best], tx.index.above(probe, scores[best].min() - 1e-6)[0]))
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


def reviewing(scratch, count, portraits):
    """Whole commands on a library in which a tenth of the people are enrolled."""
    synthetic_gallery(path := scratch / f"library{count}.db", count, enrolled=count // 100).close()

    def run(title, *arguments):
        report(f"{title}, {count:,} faces", result := timed(*FACEVERIFY, *arguments, "--json", "--gallery", path))
        return result

    groups = run("`groups`, the first time", "groups")
    print(f"  {len(groups.out.splitlines()):,} groups for {count // 10:,} people")
    (folder := scratch / f"new{count}").mkdir()
    for number, portrait in enumerate(portraits):
        portrait.save(folder / f"{number}.png")
    run("`index` of a few new photos", "index", folder)
    run("`groups` after that", "groups")
    assert run(
        "A two-person dated search", "search", "--person", "Person 0", "--person", "Person 1", "--before", "2015"
    ).out
    run("`groups ignore`", "groups", "ignore", groups.last_row["group"])
    run("`undo`", "undo")
    run("`gallery folders`", "gallery", "folders")


def metadata_cost(scratch, portraits, count, side, rounds):
    """Plain portraits, and the same with a date, one of 200 names in a tag, and a raw file beside each."""
    exif, tags = Image.Exif(), [Xmp() for _ in range(200)]
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2019:07:04 13:05:00"
    for number, tag in enumerate(tags):
        tag.add(Region(f"Person {number}", (0.1, 0.15, 0.9, 0.95)), (side * 92 // 112, side))
    for kind in ("plain", "with metadata"):
        jpegs = []
        for number, tag in enumerate(tags):
            metadata = {} if kind == "plain" else {"exif": exif, "xmp": tag.to_bytes()}
            portraits[number % 5].resize((side * 92 // 112, side)).save(file := io.BytesIO(), "JPEG", **metadata)
            jpegs.append(file.getvalue())
        for number in range(count):
            (path := scratch / kind / str(number // 500) / f"{number}.jpg").parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(jpegs[number % len(jpegs)] + number.to_bytes(4))
            if kind != "plain":
                path.with_suffix(".cr2").touch()  # Beside its JPEG, a raw file is never opened.
        galleries = (scratch / f"{kind}{count}-{run}.db" for run in range(rounds))
        runs = [timed(*FACEVERIFY, "index", scratch / kind, "--gallery", gallery) for gallery in galleries]
        report(f"`index`, {count:,} portraits, {kind}", min(runs, key=lambda run: run.seconds))
        shutil.rmtree(scratch / kind)


if __name__ == "__main__":
    given, portraits = options(__doc__, faces=1_000_000), sample_people()[5]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        searching(scratch, given.faces, portraits)
        indexing(scratch, portraits)
        metadata_cost(scratch, portraits, 1000, side=250, rounds=3)
        metadata_cost(scratch, portraits, 100_000, side=112, rounds=1)
        for count in (1000, 100_000):
            reviewing(scratch, count, portraits)
