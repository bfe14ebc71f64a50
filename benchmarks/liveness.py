"""Liveness on NUAA, by ISO/IEC 30107-3's two rates for each person, and its time a face.

APCER is the share of attacks that are called live. BPCER is the share of people who are not, undecided ones included.
--nuaa holds ClientRaw and ImposterRaw. --model is as for --liveness-model. Each person gives up to --each frames of
either kind, spread evenly over their sessions.
"""

import time

import numpy as np

from common import options
from faceverify import Pipeline
from faceverify.faces.search import LONG_SIDE
from faceverify.media.photos import read_photo

given = options(__doc__, "nuaa", "model", each=150)
pipeline, seconds = Pipeline(liveness_model=given.model), []


def is_live(path):
    faces, photo = pipeline.find_faces(path, "largest", hashed=False).faces, read_photo(path, LONG_SIDE)
    _ = photo.rgb  # In the pipeline, the detector has made this array already.
    began = time.process_time()
    checked = pipeline.liveness.check(photo, faces)
    seconds.extend([time.process_time() - began] * len(faces))
    return bool(checked and checked[0].live)


def share_live(folder):
    paths = sorted(folder.glob("*.jpg"))
    return np.mean([is_live(paths[row]) for row in np.unique(np.linspace(0, len(paths) - 1, given.each).astype(int))])


apcer = {folder.name: share_live(folder) for folder in sorted(given.nuaa.glob("ImposterRaw/0*"))}
bpcer = {folder.name: 1 - share_live(folder) for folder in sorted(given.nuaa.glob("ClientRaw/0*"))}
print("| Person | APCER | BPCER |\n| --- | --- | --- |")
for person in sorted({*apcer, *bpcer}):
    print(f"| {person} | {' | '.join(f'{rates[person]:.1%}' if person in rates else '' for rates in (apcer, bpcer))} |")
print(f"| Mean | {np.mean([*apcer.values()]):.1%} | {np.mean([*bpcer.values()]):.1%} |")
print(f"\n{len(seconds):,} faces, at {1000 * np.median(seconds):.1f} ms of processor time each")
