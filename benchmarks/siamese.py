"""Whether classifying first is worth its steps, and contrastive against triplet loss. docs/training.md has the results.

Every row takes the same number of steps on --pack, with no teacher.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

from common import options
from faceverify_training.engine.loop import Run
from faceverify_training.faces.stages import train_classifier, train_siamese
from faceverify_training.networks.architectures import Architecture


def show(title, state):
    last = state.history[-1]
    print(f"| {title} | {last['tar_at_0.01']:.1%} | {last['tar_at_0.001']:.1%} |", flush=True)


if __name__ == "__main__":
    given = options(__doc__, "pack", steps=500, batch=96, width=0.5, size=32)
    packs, architecture = [given.pack], Architecture(width=given.width, size=given.size)
    print("| Training | True accepts at 1 in 100 | At 1 in 1,000 |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        run = Run(scratch / "classifier", steps=given.steps, batch=given.batch, minutes=10_000)
        first = replace(run, steps=round(0.8 * given.steps))
        show("Classifier, after four fifths of the steps", train_classifier(packs, first, architecture))
        for loss in ("contrastive", "triplet-semi-hard"):
            second = replace(run, out=scratch / f"then-{loss}", steps=run.steps - first.steps, start_from=first.out)
            show(f"Classifier, then {loss}", train_siamese(packs, second, loss))
            alone = replace(run, out=scratch / loss)
            show(f"From random weights, {loss}", train_siamese(packs, alone, loss, architecture=architecture))
