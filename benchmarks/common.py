"""What the benchmarks share."""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from faceverify.faces.pipeline import Seen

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


def embeddings_of(pipeline, photos):
    """The central face's embedding for each photo, zero where it is undecided, and which are usable."""
    unit_embeddings = np.zeros((len(photos), pipeline.model.dimension), np.float32)
    for row, seen in enumerate(pipeline.see_each(photos, "center")):
        if isinstance(seen, Seen) and not seen.problem:
            unit_embeddings[row] = seen.unit_embeddings[0]
    return unit_embeddings, unit_embeddings.any(axis=1)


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
    if done.returncode not in (0, 1) or "Traceback" in done.stderr:
        raise RuntimeError(f"{command}: {done.stderr}")
    return Timed(time.perf_counter() - started, int(done.stderr.split()[-1]) / 1024, done.stdout)
