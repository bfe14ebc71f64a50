"""Kill commands at random moments, and check what is left. docs/formats.md has the results."""

import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from common import FACEVERIFY, options, timed
from faceverify import Gallery
from faceverify.media.samples import sample_people

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from helpers import is_sound, query, wait_until, write_wider_model

OLD_GALLERY = Path(__file__).parent.parent / "tests/fixtures/ee49efb/gallery.db"
FORGOTTEN = b"person 5"
STATE = """SELECT hex(hash), enrolled_from, geometry, embedding, name FROM faces
           LEFT JOIN names ON face = faces.id LEFT JOIN people ON people.id = person"""


def killed(command, ready, longest):
    """Whether the kill came while the command was still running, and the results that it had printed."""
    process = subprocess.Popen([*FACEVERIFY, *map(str, command), "--json"], stdout=subprocess.PIPE, text=True)
    wait_until(lambda: process.poll() is not None or ready())
    time.sleep(random.uniform(0, longest))
    process.kill()
    out = process.communicate()[0]
    return process.returncode < 0, [json.loads(line) for line in out.splitlines(keepends=True) if line.endswith("\n")]


def gallery_kills(scratch, times):
    """After each kill nothing that the user said is lost, nor anyone else's face; and a second run finishes the job."""
    work, kept, tally = scratch / "work", scratch / "kept", Counter()
    path, library = work / "gallery.db", shutil.copytree(scratch / "people", work / "library")
    with Gallery(scratch / "other.db") as other, Gallery(path) as gallery:
        other.enroll_folders(scratch / "more", force=True)
        other.export_to(scratch / "other.zip")
        gallery.enroll_folders(scratch / "people", force=True)
        gallery.index(library)
        gallery.write_xmp()
        gallery.merge("person 1", "person 2", force=True)
    shutil.copytree(work, kept)
    # Each with what happens before it.
    commands = {
        "index": (["index", scratch / "more"], None),
        "move": (["index", work / "moved"], lambda: library.rename(work / "moved")),
        "enroll": (["enroll", "--folders", scratch / "more", "--force"], None),
        "migrate": (["gallery", "migrate", "--model", write_wider_model(scratch / "model")], None),
        "upgrade": (["identify", scratch / "people/person 5/6.png"], lambda: shutil.copy(OLD_GALLERY, path)),
        "undo": (["undo"], None),
        "write-xmp": (["gallery", "write-xmp"], None),
        "forget": (["people", "forget", FORGOTTEN.decode(), "--yes"], None),
        "export": (["gallery", "export", work / "all.zip"], None),
        "import": (["gallery", "import", scratch / "other.zip"], None),
    }

    def reset(prepare):
        shutil.rmtree(work)
        shutil.copytree(kept, work)
        if prepare:
            prepare()

    def files():
        """All but the gallery; sidecars by their content."""
        others = (file for file in work.rglob("*") if file.is_file() and not file.name.startswith(path.name))
        return {file: file.suffix == ".xmp" and file.read_bytes() for file in others}

    def outcome():
        return set(query(path, STATE)), query(path, "SELECT path FROM photos"), files()

    def in_transaction():
        return any(path.with_name(f"gallery.db-{journal}").exists() for journal in ("journal", "wal"))

    for name, (command, prepare) in commands.items():
        reset(prepare)
        command, (before, _, files_before) = [*command, "--gallery", path], outcome()
        seconds, finished = timed(*FACEVERIFY, *command).seconds, outcome()
        after, _, files_after = finished
        while tally[name] < times:
            reset(prepare)
            # Half of the kills wait for a transaction to begin, since most of a command's time is outside one.
            aimed = random.random() < 0.5
            hit, reported = killed(command, in_transaction if aimed else lambda: True, 0.02 if aimed else seconds)
            tally[name] += hit
            tally["inside a transaction"] += hit and in_transaction()
            Gallery(path).close()
            state, _, left = now = outcome()
            assert is_sound(path), name
            assert before <= state <= after if name in ("index", "enroll") else state in (before, after), name
            leftovers = [file for file in left if left[file] not in (files_before.get(file), files_after.get(file))]
            assert all(file.suffix == ".partial" for file in leftovers), (name, leftovers)
            tally["left a partial file until the next run"] += bool(leftovers)
            assert {row["photo"] for row in reported if row.get("enrolled")} <= {
                one[1].decode() for one in state if one[1]
            }
            assert now == finished or not reported or name == "enroll", name
            if now != finished:
                timed(*FACEVERIFY, *command)
                assert outcome() == finished, name
            if name == "forget":
                assert not any(FORGOTTEN in content for content in left_after_forgetting(path, files()))
    return tally


def left_after_forgetting(path, files):
    """The sidecars, and the gallery but for the indexed folder that is called after the person."""
    return [path.read_bytes().replace(b"library/" + FORGOTTEN, b""), *filter(None, files.values())]


def training_kills(scratch, times):
    from faceverify_training.engine.checkpoint import load_checkpoint

    timed(*FACEVERIFY, "train", "prepare", scratch / "people", "--out", scratch / "pack")
    run, tally = scratch / "run", Counter()
    command = [
        "train",
        "classifier",
        scratch / "pack",
        "--out",
        run,
        "--width",
        0.1,
        "--size",
        32,
        "--batch",
        8,
        "--steps",
        100,
    ]
    checkpoint = run / "checkpoint.npz"
    while tally["training"] < times:
        stamp = checkpoint.exists() and checkpoint.stat().st_mtime_ns
        hit, reported = killed(
            command, lambda stamp=stamp: checkpoint.exists() and checkpoint.stat().st_mtime_ns != stamp, 0.4
        )
        step = load_checkpoint(run)[0].step
        assert all(row["step"] <= step for row in reported)
        tally["training"] += hit
        if step == 100:
            shutil.rmtree(run)
    return tally


if __name__ == "__main__":
    given = options(__doc__, each=20, training=10)
    random.seed(0)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for person, pictures in enumerate(sample_people()):
            for folder, turns in (("people", [0]), ("more", [2, -2])):
                (place := scratch / folder / f"person {person}").mkdir(parents=True)
                for number, (picture, turn) in enumerate((picture, turn) for picture in pictures for turn in turns):
                    picture.rotate(turn).save(place / f"{number}.png")
        print("Kills survived:", dict(gallery_kills(scratch, given.each)), flush=True)
        if given.training:
            print("And:", dict(training_kills(scratch, given.training)))
