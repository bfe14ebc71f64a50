"""Kill commands at random moments, and check what is left. docs/reliability.md has the results."""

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
from faceverify_training.engine.checkpoint import load_checkpoint

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from helpers import is_sound, query, wait_until, write_reversed_model

NAME_AND_KEY = b"person 5person 5"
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
    base, work, tally = scratch / "base.db", scratch / "work" / "gallery.db", Counter()
    with Gallery(scratch / "other.db") as other, Gallery(base) as gallery:
        other.enroll_folders(scratch / "more", force=True)
        other.export_to(scratch / "other.zip")
        gallery.enroll_folders(scratch / "people", force=True)
        gallery.index(scratch / "people")
    commands = {
        "index": ["index", scratch / "more"],
        "enroll": ["enroll", "--folders", scratch / "more", "--force"],
        "migrate": ["gallery", "migrate", "--model", write_reversed_model(scratch / "model")],
        "forget": ["people", "forget", "person 5", "--yes"],
        "import": ["gallery", "import", scratch / "other.zip"],
    }

    def reset():
        shutil.rmtree(work.parent, ignore_errors=True)
        work.parent.mkdir()
        shutil.copy(base, work)

    before = set(query(base, STATE))
    assert NAME_AND_KEY in base.read_bytes()
    for name, command in commands.items():
        reset()
        command = [*command, "--gallery", work]
        seconds, after = timed(*FACEVERIFY, *command).seconds, set(query(work, STATE))
        while tally[name] < times:
            reset()
            # Half of the kills wait for a transaction to begin, since most of a command's time is outside one.
            journal, aimed = work.with_name("gallery.db-journal"), random.random() < 0.5
            hit, reported = killed(command, journal.exists if aimed else lambda: True, 0.02 if aimed else seconds)
            tally[name] += hit
            tally["inside a transaction"] += hit and journal.exists()
            with Gallery(work) as gallery:
                state, done = set(query(work, STATE)), {row["photo"] for row in reported if row.get("enrolled")}
                assert is_sound(work) and gallery.identify(scratch / "people" / "person 6" / "0.png").faces[0].person
            assert before <= state <= after if name in ("index", "enroll") else state in (before, after), name
            assert done <= {source.decode() for _, source, *_ in state if source}
            assert state == after or not reported or name == "enroll"
            assert name != "forget" or state == before or NAME_AND_KEY not in work.read_bytes()
            if state != after:
                timed(*FACEVERIFY, *command)
                assert set(query(work, STATE)) == after, name
    return tally


def training_kills(scratch, times):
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
    given = options(__doc__, each=38, training=10)
    random.seed(0)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for person, pictures in enumerate(sample_people()):
            for folder, turns in (("people", [0]), ("more", [2, -2])):
                (place := scratch / folder / f"person {person}").mkdir(parents=True)
                for number, (picture, turn) in enumerate((picture, turn) for picture in pictures for turn in turns):
                    picture.rotate(turn).save(place / f"{number}.png")
        print("Kills survived:", dict(gallery_kills(scratch, given.each) + training_kills(scratch, given.training)))
