"""How the model in use does on each kind of photo, measured on the sample faces that come with faceverify."""

import itertools
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from faceverify import Pipeline
from faceverify.media.samples import sample_people
from faceverify.system.workers import Progress
from faceverify.verification.verdicts import Subject, judge, judge_pair

ENROLLED = 1000  # the size of gallery whose threshold Identify is tried at
_PROBES_EACH = 2


def _covered(portrait: Image.Image) -> Image.Image:
    copy, (width, height) = portrait.copy(), portrait.size
    ImageDraw.Draw(copy).ellipse((0.12 * width, 0.56 * height, 0.88 * width, height), fill="lightgray")
    return copy


def _dim(portrait: Image.Image) -> Image.Image:
    pixels = np.asarray(portrait)
    noisy = 0.25 * pixels + np.random.default_rng(0).normal(0, 3, pixels.shape)
    return Image.fromarray(noisy.clip(0, 255).astype(np.uint8))


_KINDS: dict[str, Callable[[Image.Image], Image.Image]] = {
    "Clear": lambda portrait: portrait,
    "Small": lambda portrait: portrait.resize((portrait.width * 2 // 5, portrait.height * 2 // 5)),
    "Blurred": lambda portrait: portrait.filter(ImageFilter.GaussianBlur(2)),
    "Dim": _dim,
    "Masked": _covered,
}


@dataclass(frozen=True)
class Outcome:
    """Counts of each decision, for pairs of one person and pairs of two; and of true pairs that Identify would name."""

    kind: str
    true_pairs: Counter[str]
    stranger_pairs: Counter[str]
    named: int


def run_trial(pipeline: Pipeline, progress: Progress) -> list[Outcome]:
    """Each person's first photo, as it is, against everyone's next photos, made poorer in each way."""
    people, calibration, done = sample_people(), pipeline.model.calibration, itertools.count(1)
    usual, strict = calibration.bare_pair(), calibration.among(ENROLLED)
    portraits = [(person, one) for person, theirs in enumerate(people) for one in theirs[1 : 1 + _PROBES_EACH]]

    def subject(portrait: Image.Image) -> Subject:
        progress(next(done), len(people) + len(portraits) * len(_KINDS))
        return Subject.of(pipeline.analyse(portrait, "center", hashed=False))

    references, outcomes = [subject(theirs[0]) for theirs in people], []
    for kind, harm in _KINDS.items():
        true_pairs, stranger_pairs, named = Counter[str](), Counter[str](), 0
        for person, portrait in portraits:
            probe = subject(harm(portrait))
            named += bool(judge(probe, references[person], calibration, strict))
            for other, reference in enumerate(references):
                decision = judge_pair(probe, reference, calibration, usual).decision
                (true_pairs if other == person else stranger_pairs)[decision] += 1
        outcomes.append(Outcome(kind, true_pairs, stranger_pairs, named))
    return outcomes
