"""Narrow versions of every published network on CIFAR-10. docs/training.md has the results.

--train and --test each have one subfolder a class.
"""

import tempfile
from pathlib import Path

from common import options
from faceverify.media.folders import labelled_photos
from faceverify_training.engine.loop import Run
from faceverify_training.networks.architectures import DESIGNS, Architecture
from faceverify_training.pictures.classifier import PictureClassifier
from faceverify_training.pictures.train import train_on_pictures

METHODS = ("single-scale", "multi-scale", "dense", "multi-crop", "multi-crop-dense")


def trained(given, title, name, run, methods=METHODS[:1], paper=False):
    architecture = Architecture(name, 0.125, 195 if name == "nin" else 32)
    train_on_pictures(given.train, run, architecture, paper)
    classifier = PictureClassifier.load(run.out)
    test = [(classifier.classes.index(label), path) for label, path in labelled_photos(given.test)][::20]
    for method in methods:
        scores = classifier.accuracy(test, method)
        print(f"| {title} | {run.steps:,} | {method} | {scores['top1']:.1%} | {scores['top5']:.1%} |", flush=True)


if __name__ == "__main__":
    given = options(__doc__, "train test", steps=400)
    print("| Network | Steps | Method | Top-1 | Top-5 |\n" + "| --- " * 5 + "|")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for design in (design for design, row in DESIGNS.items() if not row.embedding):
            run = Run(scratch / design, steps=given.steps, batch=64, rate=0.02)
            trained(given, design, design, run, METHODS if design == "vgg11" else METHODS[:1])
        run = Run(scratch / "a", steps=3 * given.steps, batch=64)
        trained(given, "vgg11, paper's recipe", "vgg11", run, paper=True)
        run = Run(scratch / "d", steps=3 * given.steps, batch=64, start_from=scratch / "a")
        trained(given, "vgg16, paper's recipe, from that vgg11", "vgg16", run, paper=True)
