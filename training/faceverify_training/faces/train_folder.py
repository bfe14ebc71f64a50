"""`train DIR`: from a user's folders to a calibrated model, and a plain account of whether it is better."""

from dataclasses import dataclass, replace
from pathlib import Path

from faceverify.errors import FaceVerifyError
from faceverify.evaluation.metrics import Evaluation
from faceverify.evaluation.report import check_report_output
from faceverify.faces.pipeline import Pipeline
from faceverify.models.calibration import DEFAULT_FAR, people_needed
from faceverify.models.card import check_model_output
from faceverify.models.model import NETWORK_FILE
from faceverify.system.text import one_in
from faceverify_training.engine.checkpoint import REPORT
from faceverify_training.engine.loop import Run
from faceverify_training.faces.export import LOOSEST_FAR, export, people_aside
from faceverify_training.faces.finish import with_model
from faceverify_training.faces.pack import Pack
from faceverify_training.faces.prepare import prepare
from faceverify_training.faces.report import measured_on, write_run_report
from faceverify_training.faces.stages import train_classifier, train_siamese

_ASIDE = 0.3
_PASSES, _BATCH = 20, 64
_ENOUGH_FROM_SCRATCH = 50_000  # faces


@dataclass(frozen=True)
class Comparison:
    before: Evaluation
    after: Evaluation
    findings: list[str]


def train_on_folder(folder: Path, run: Run, before: Pipeline, from_scratch: bool) -> Comparison:
    """Train on a user's folder and compare the result with `before`, which is also the model to fine-tune."""
    start = before.model.folder
    if start == run.out.resolve():
        raise FaceVerifyError(f"{run.out}: is the model to start from; choose another --out")
    check_model_output(run.out, NETWORK_FILE)
    check_report_output(run.out / REPORT)
    work = run.out / "work"
    packed = prepare(folder, work / "pack", before, aside=_ASIDE, seed=run.seed, progress=run.progress)
    packs, faces = [work / "pack"], packed.faces - packed.faces_aside
    try:
        aside = people_aside(Pack(packs), before)
    except FaceVerifyError as error:
        raise FaceVerifyError(
            f"{folder}: too little data: {packed.people} people; it takes about 20 with several photos each"
        ) from error
    people = len(set(aside.people))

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
    exported = export(stage.out, packs, run.out, before, far=LOOSEST_FAR, aside=aside)

    old, new = measured_on(aside, before), measured_on(aside, with_model(before, run.out))
    findings = [_verdict(old.evaluation, new.evaluation, people), *exported.notes]
    if exported.calibration.one_to_one().estimated:
        findings.append(
            f"The data is too small to measure {one_in(DEFAULT_FAR)} false accepts, so that threshold is an estimate; "
            f"it takes about {round(people_needed(DEFAULT_FAR, len(aside.photos) / people) / _ASIDE)} people."
        )
    if from_scratch and faces < _ENOUGH_FROM_SCRATCH:
        findings.append(
            f"{faces:,} faces are too few to train from scratch well; expect to need {_ENOUGH_FROM_SCRATCH:,}."
        )
    write_run_report(new, aside, stage.start_from, findings)
    return Comparison(old.evaluation, new.evaluation, findings)


def _verdict(old: Evaluation, new: Evaluation, people: int) -> str:
    change = f"on the {people} people set aside, the equal error rate went from {old.eer:.2%} to {new.eer:.2%}"
    if new.eer > old.eer:
        return f"The new model is worse: {change}. Keep the one you had."
    if new.eer < old.intervals["eer"][0]:
        return f"The new model is better: {change}."
    return f"The new model is not clearly better: {change}, which is within chance."
