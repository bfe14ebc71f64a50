"""What the benchmarks share."""

import argparse
import contextlib
import hashlib
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from faceverify import FaceVerifyError, Reason
from faceverify.evaluation.calibrate import embeddings_of as embedded_crops
from faceverify.evaluation.scores import usable_subjects
from faceverify.models.embedder import lengths

FACEVERIFY = [str(Path(sys.executable).with_name("faceverify"))]


def options(about, required="", optional="", **numbers):
    """Parse paths with these names, and numbers with these defaults."""
    parser = argparse.ArgumentParser(description=about, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in (*required.split(), *optional.split()):
        parser.add_argument(f"--{name}", type=lambda text: Path(text).absolute(), required=name in required.split())
    for name, default in numbers.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    cv2.setNumThreads(1)
    return parser.parse_args()


@dataclass
class Subjects:
    """Each photo's central face. Where it is unusable, its embedding is zero and its quality 0."""

    people: np.ndarray
    embeddings: np.ndarray
    quality: np.ndarray
    yaw: np.ndarray
    covered: np.ndarray

    def __getitem__(self, rows):
        return Subjects(*(column[rows] for column in vars(self).values()))

    @property
    def usable(self):
        return self.embeddings.any(axis=1)


def kept(cache, name, make):
    """Arrays by name, made once if there is a `cache` folder. Empty it when the photos or the detector change."""
    if cache is None:
        return make()
    cache.mkdir(exist_ok=True)
    if not (path := cache / f"{name}.npz").exists():
        np.savez(path, **make())
    return np.load(path)


def subjects_of(pipeline, labelled, cache=None, alter=None):
    """For (label, path) pairs. `alter` is a name, and a function that makes another photo from a path."""
    labels, photos = zip(*labelled, strict=True)
    name = hashlib.sha256(repr((photos, alter and alter[0], pipeline.settings.detector)).encode()).hexdigest()[:16]

    def find():
        results = pipeline.find_faces_in_each([*map(alter[1], photos)] if alter else photos, "center")
        try:
            found = {row: (photo.crops_rgb[0], photo.faces[0]) for row, photo in usable_subjects(results)}
        except FaceVerifyError:  # None is usable.
            found = {}
        facts = np.zeros((len(photos), 3))
        for row, (_, face) in found.items():
            facts[row] = face.quality, face.yaw, face.hindrance is Reason.COVERED
        return {"rows": np.array([*found], int), "crops": [crop for crop, _ in found.values()], "facts": facts}

    def embed():
        embeddings = np.zeros(
            (len(photos), pipeline.model.embed([np.zeros((112, 112, 3), np.uint8)]).shape[1]), np.float32
        )
        if len(faces["rows"]):
            embeddings[faces["rows"]] = embedded_crops(pipeline.model.embed, faces["crops"], pipeline.workers)
        return {"embeddings": embeddings}

    faces = kept(cache, name, find)
    embeddings, (quality, yaw, covered) = (
        kept(cache, f"{name}-{pipeline.model.fingerprint}", embed)["embeddings"],
        faces["facts"].T,
    )
    return Subjects(np.array(labels), embeddings, quality, yaw, covered > 0)


def embeddings_of(pipeline, photos):
    """The central face's embedding for each photo, zero where it is undecided, and which are usable."""
    subjects = subjects_of(pipeline, [("", photo) for photo in photos])
    return subjects.embeddings, subjects.usable


def pair_scores(a, b=None):
    """Scores, pair qualities and truth of every pair within `a`, or between it and `b`. Unusable faces score -2."""
    pairs = (
        np.triu(np.ones((len(a.people),) * 2, bool), 1) if b is None else np.ones((len(a.people), len(b.people)), bool)
    )
    b = a if b is None else b
    people = np.unique(np.concatenate([a.people, b.people]), return_inverse=True)[1]
    scores = np.where(np.outer(a.usable, b.usable), a.embeddings @ b.embeddings.T, np.float32(-2))
    same = people[: len(a.people), None] == people[len(a.people) :]
    return scores[pairs], np.outer(np.float32(a.quality), np.float32(b.quality))[pairs], same[pairs]


def pair_verdicts(calibration, a, b=None):
    """For the pairs of `pair_scores`: which `verify` calls the same, which different, and which are one person."""
    scores, qualities, same = pair_scores(a, b)
    first, second = np.triu_indices(len(a.people), 1) if b is None else np.divmod(np.arange(len(same)), len(b.people))
    b, threshold = b or a, calibration.bare_pair()
    weights = lengths(a.embeddings)[first], lengths(b.embeddings)[second]
    needed = threshold.score * calibration.pair_discounts(weights, np.float32([a.quality[first], b.quality[second]]))
    accepted = scores >= np.maximum(
        needed, (a.covered[first] & b.covered[second]) * calibration.between_covered(threshold)
    )
    return accepted, ~accepted & (scores < calibration.rejections(qualities)), same


def print_table(columns, rows):
    for cells in (columns, ["---"] * len(columns), *rows):
        print("|", " | ".join(cells), "|")
    print(flush=True)


@dataclass
class Timed:
    seconds: float
    megabytes: float
    out: str

    @property
    def last_row(self):
        return json.loads(self.out.splitlines()[-1])


def megabytes_in_all(*command):
    """The peak over a process and its workers together, with shared pages counted once. Sampling slows it."""
    process, peak = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        with contextlib.suppress(OSError, IndexError):  # A worker may end at any moment.
            family = [process.pid, *Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()]
            sizes = [Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0] for pid in family]
            peak = max(peak, sum(map(int, sizes)))
        time.sleep(0.02)
    return peak / 1024


def timed(*command, **environment):
    """Run a whole process. GNU time reports its peak memory, which a forked child would inherit from this one."""
    started = time.perf_counter()
    arguments = ["/usr/bin/time", "-f", "%M", *map(str, command)]
    done = subprocess.run(arguments, capture_output=True, text=True, env=os.environ | environment)
    if done.returncode not in (0, 1, 3) or "Traceback" in done.stderr:
        raise RuntimeError(f"{command}: {done.stderr}")
    return Timed(time.perf_counter() - started, int(done.stderr.split()[-1]) / 1024, done.stdout)
