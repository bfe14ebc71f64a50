"""`train DIR`: from a user's folders to a calibrated model, and a plain account of whether it is better."""

from dataclasses import dataclass, replace
from pathlib import Path

from faceverify.errors import FaceVerifyError
from faceverify.evaluation.calibrate import LabelledFaces
from faceverify.evaluation.metrics import Evaluation, measure
from faceverify.evaluation.protocols import all_pairs
from faceverify.evaluation.report import write_report
from faceverify.evaluation.scores import Scores, score_sights
from faceverify.faces.pipeline import Pipeline, load_detector
from faceverify.models.calibration import DEFAULT_FAR, RATES, people_needed
from faceverify.system.files import labelled_photos
from faceverify.system.text import one_in
from faceverify_training.engine.loop import Run
from faceverify_training.faces.export import export, people_aside
from faceverify_training.faces.pack import Pack, place_in_split
from faceverify_training.faces.prepare import prepare
from faceverify_training.faces.stages import train_classifier, train_siamese

_ASIDE, _LEAST_ASIDE = 0.3, 10
_PASSES, _BATCH = 20, 64
_ENOUGH_FROM_SCRATCH = 50_000  # faces; the shipped model had about 150,000


@dataclass(frozen=True)
class Comparison:
    before: Evaluation
    after: Evaluation
    findings: list[str]


def train_on_folder(folder: Path, run: Run, before: Pipeline, from_scratch: bool) -> Comparison:
    """`before` is the model to fine-tune, and to compare with."""
    start = before.model.folder
    if start == run.out.resolve():
        raise FaceVerifyError(f"{run.out}: is the model to start from; choose another --out")
    detector, work = load_detector(before.detector_file), run.out / "work"
    packed = prepare(
        folder, work / "pack", detector, aside=_aside_share(folder, run.seed), seed=run.seed, progress=run.progress
    )
    packs, faces = [work / "pack"], packed.faces - packed.faces_aside
    aside = people_aside(Pack(packs), detector) if packed.faces_aside else None
    people = int(aside.people.max()) + 1 if aside else 0
    photos_each = packed.faces / max(packed.people, 1) if aside is None else len(aside.photos) / people
    supported = [rate for rate in RATES if people >= people_needed(rate, max(photos_each, 1))]
    if aside is None or len(supported) < 2 or photos_each <= 1:
        raise FaceVerifyError(
            f"{folder}: too little data: {packed.people} people, of whom {people} were set aside to measure on; "
            "it takes about 20 people with several photos each"
        )

    stage = replace(run, batch=_BATCH, steps=max(40, _PASSES * faces // _BATCH))
    if from_scratch:
        train_classifier(packs, replace(stage, out=work / "classifier", minutes=0.8 * run.minutes))
        stage = replace(stage, out=work / "siamese", minutes=0.2 * run.minutes, start_from=work / "classifier")
        train_siamese(packs, stage)
    else:
        # The starting model is also the teacher, so that a few people cannot make it forget all the others.
        # For the same reason, batch normalisation does not follow their statistics.
        stage = replace(stage, out=work / "fine-tuning", start_from=start, rate=0.0004, freeze=("*_norm",))
        train_siamese(packs, stage, teacher=start)
    export(stage.out, packs, run.out, detector, far=max(DEFAULT_FAR, supported[-1]))

    after = Pipeline(run.out, before.detector_file)
    (old, _), (new, scores) = _measured(before, aside), _measured(after, aside)
    findings = [_verdict(old, new, people)]
    if supported[-1] > DEFAULT_FAR:
        findings.append(
            f"The data is too small to measure {one_in(DEFAULT_FAR)} false accepts, so that threshold is an estimate; "
            f"it takes about {round(people_needed(DEFAULT_FAR, photos_each) / _ASIDE)} people."
        )
    if from_scratch and faces < _ENOUGH_FROM_SCRATCH:
        findings.append(
            f"{faces:,} faces are too few to train from scratch well; expect to need {_ENOUGH_FROM_SCRATCH:,}."
        )
    caveat = "The threshold was fitted on these same people, so expect its two rates to be worse on others."
    write_report(run.out / "report.html", new, scores, after, "center", " ".join([*findings, caveat]))
    return Comparison(old, new, findings)


def _aside_share(folder: Path, seed: int) -> float:
    """People are set aside by a hash, which in a small set can pick too few to measure on."""
    places = sorted(place_in_split(label, seed) for label in {label for label, _ in labelled_photos(folder)})
    return max(_ASIDE, places[_LEAST_ASIDE]) if len(places) >= 2 * _LEAST_ASIDE else _ASIDE


def _measured(pipeline: Pipeline, aside: LabelledFaces) -> tuple[Evaluation, Scores]:
    scores = score_sights(all_pairs(aside.photos, aside.people), pipeline.see_each(aside.photos, "center"))
    return measure(scores, pipeline.model.calibration.one_to_one(), (1e-2, 1e-3)), scores


def _verdict(old: Evaluation, new: Evaluation, people: int) -> str:
    change = f"on the {people} people set aside, the equal error rate went from {old.eer:.2%} to {new.eer:.2%}"
    if new.eer > old.eer:
        return f"The new model is worse: {change}. Keep the one you had."
    if new.eer < old.intervals["eer"][0]:
        return f"The new model is better: {change}."
    return f"The new model is not clearly better: {change}, which is within chance."
