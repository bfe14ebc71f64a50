"""How often the model is wrong, and where it comes from."""

import functools

import numpy as np
import streamlit as st

from faceverify import Pipeline
from faceverify.evaluation.charts import roc_chart, score_chart
from faceverify.models.calibration import DEFAULT_FAR, STRANGERS_NAMED, Calibration
from faceverify.system.text import counted, one_in
from faceverify_ui import markup
from faceverify_ui.jobs import Job, show_progress
from faceverify_ui.site import Site
from faceverify_ui.trial import ENROLLED, Outcome, run_trial

_LIMITS = """
- A print or a screen passes unless faceverify was started with a liveness model, and even that can be fooled. Do not
  guard anything of value with a face alone.
- Error rates differ by age, sex and ethnicity. Young children are confused far more often than adults.
- Twins and close relatives can pass as each other. Profiles, masks and many years between photos cause misses.
- Your photos may be easier or harder than these. `faceverify calibrate` measures the rates on yours.
"""


def show(site: Site) -> None:
    pipeline = site.gallery.pipeline
    model, calibration = pipeline.model, pipeline.model.calibration
    missed = 1 - calibration.true_accepts_at(calibration.bare_pair().score)
    markup.notice(
        f"It mistakes about {one_in(DEFAULT_FAR)} pairs of strangers for one person, "
        f"and fails to match {missed:.0%} of pairs of photos that do show one person.",
        heading="How often is it wrong?",
    )
    st.caption(f"Measured on {calibration.photos:,} photos of {calibration.people:,} people kept out of training.")
    st.subheader("By kind of photo", anchor=False)
    with st.container():
        _by_kind(_trial(pipeline))
    left, right = st.columns(2, gap="medium")
    with left:
        _verify(calibration)
    with right:
        _identify(calibration, site.gallery.info().people)
    st.subheader("Limits", anchor=False)
    st.markdown(_LIMITS)
    st.subheader("About this model", anchor=False)
    markup.lines(f"{model.name}. {_origin(model.card.fields.get('training'))}")
    markup.lines(f"Licence: {model.card.fields.get('licence') or 'not stated'}")
    with st.expander("Curves"), st.container(horizontal=True):
        markup.chart(roc_chart(np.array([1, *calibration.rates]), np.array([1, *calibration.true_accepts])))
        marks = {"needed": calibration.bare_pair().score}
        markup.chart(score_chart(calibration.same_counts, calibration.different_counts, marks))


@functools.lru_cache(1)
def _trial(pipeline: Pipeline) -> Job[list[Outcome]]:
    return Job(functools.partial(run_trial, pipeline))


def _by_kind(trial: Job[list[Outcome]]) -> None:
    if trial.is_alive():
        show_progress(trial, "Trying the model on the sample faces")
        return
    if not trial.result:
        markup.notice(trial.error or "", "bad")
        return
    rows, pairs = [], trial.result[0].true_pairs.total()
    for outcome in trial.result:
        counts = (*(outcome.true_pairs[answer] for answer in ("same", "undecided", "different")), outcome.named)
        passed = f"{outcome.stranger_pairs['same']} of {outcome.stranger_pairs.total():,}"
        rows.append((outcome.kind, *(f"{count / pairs:.0%}" for count in counts), passed))
    header = ("Photo", "Matched", "Cannot tell", "Wrongly different", "Identified", "Strangers passed")
    markup.table(header, rows)
    st.caption(
        f"Each row sets {pairs} sample portraits, made poorer in that way, against a clear photo of each person. "
        f"Identified means alike enough to be named among {ENROLLED:,} enrolled people. The samples are studio photos, "
        "nearly all of men, so read the rows against each other: everyday photos do worse."
    )


def _verify(calibration: Calibration) -> None:
    st.subheader("Verify, by strictness", anchor=False)
    measured = zip(calibration.rates, calibration.true_accepts, strict=True)
    rows = [(one_in(rate), f"{1 - accepted:.0%}") for rate, accepted in measured if f"{rate:e}"[0] == "1"]
    markup.table(("Strangers who pass", "True pairs missed"), rows)


def _identify(calibration: Calibration, enrolled: int) -> None:
    st.subheader("Identify, by people enrolled", anchor=False)
    rows = []
    for people in sorted({10, 100, 1000, 10_000, enrolled} - {0}):
        threshold = calibration.among(people)
        missed = f"{1 - calibration.true_accepts_at(threshold.score):.0%}{' or more' * threshold.estimated}"
        rows.append((f"{people:,}{' (yours)' * (people == enrolled)}", missed))
    markup.table(("People enrolled", "Their faces left unnamed"), rows)
    st.caption(
        f"With one photo of each person; more photos miss fewer. About {one_in(STRANGERS_NAMED)} strangers "
        "is given a name. To keep to that, a small gallery or one of people who look alike is stricter, and leaves "
        "more unnamed. A relative who is not enrolled is named more often than a stranger."
    )


def _origin(stages: list[dict] | None) -> str:
    if not stages:
        return "It was trained elsewhere and calibrated here."
    faces = max(stage["faces"] for stage in stages)
    taught = ", with another face network as its teacher" * any(stage.get("teacher") for stage in stages)
    return f"It was trained in {counted(len(stages), 'stage')} on up to {faces:,} faces{taught}."
