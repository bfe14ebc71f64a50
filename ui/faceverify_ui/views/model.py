"""How often the model is wrong, by its card and in this gallery, and where it comes from."""

import numpy as np
import streamlit as st

from faceverify.evaluation.charts import roc_chart, score_chart
from faceverify.gallery.people.accuracy import Accuracy
from faceverify.models.calibration import DEFAULT_FAR, STRANGERS_NAMED, Calibration
from faceverify.models.model import Model
from faceverify.system.text import counted, one_in
from faceverify_ui import markup
from faceverify_ui.site import Site
from faceverify_ui.who import Who

CONDITIONS = "conditions.md"  # in a model's folder: the table that benchmarks/conditions.py prints for it

_COLUMNS = {  # of that table
    "Photos": "Photos",
    "True pairs": "Pairs of one person",
    "True: same": "Matched",
    "True: different": "Wrongly called different",
    "Strangers: same": "Strangers who pass",
}
_MOST_CONFUSED = 10
_LIMITS = """
- A print or a screen passes unless liveness is checked, and even that check can be fooled. Do not guard anything of
  value with a face alone.
- Error rates differ by age, sex and ethnicity. Young children are confused far more often than adults.
- Twins and close relatives can pass as each other. Profiles, masks and many years between photos cause misses.
- Your photos may be easier or harder than these. `faceverify calibrate` measures the rates on yours.
"""


def show(site: Site) -> None:
    model = site.gallery.pipeline.model
    calibration = model.calibration
    kinds = _kinds_of_photo(model)
    if matched := [float(kind["True: same"].rstrip("%")) for kind in kinds]:
        matches = f"{min(matched):.0f}% to {max(matched):.0f}% of pairs of one person, by the kind of photo"
    else:
        matches = f"{calibration.true_accepts_at(calibration.bare_pair().score):.0%} of pairs of one person"
    text = f"It is set to let about {one_in(DEFAULT_FAR)} pairs of strangers pass. It then matches {matches}."
    markup.notice(text, heading="How often is it wrong?")
    st.caption(f"Calibrated on {calibration.photos:,} photos of {calibration.people:,} people kept out of training.")
    st.subheader("In this gallery", anchor=False)
    with st.container():
        if site.gallery.people(limit=1):
            _own(site.gallery.accuracy())
        else:
            st.caption("Once people are enrolled, their own photos are tried here.")
    if kinds:
        _by_kind(kinds)
    st.subheader("Limits", anchor=False)
    st.markdown(_LIMITS)
    st.subheader("About this model", anchor=False)
    markup.lines(f"{model.name}. {_origin(model.card.fields.get('training'))}")
    markup.lines(f"Licence: {model.card.fields.get('licence') or 'not stated'}")
    with st.expander("By strictness, on the calibration's photos"):
        _by_strictness(calibration)


def _own(accuracy: Accuracy) -> None:
    verified = _share(accuracy.verified, accuracy.compared) if accuracy.compared else "Nobody has two photos yet"
    misnamed = _share(accuracy.misnamed, accuracy.faces) if accuracy.people > 1 else "It takes two people"
    rows = [
        ("Verified against the person's other photos", verified),
        ("Taken for someone else, had the person not been enrolled", misnamed),
    ]
    markup.table((f"{counted(accuracy.faces, 'face')} of {counted(accuracy.people, 'person', 'people')}", ""), rows)
    st.caption(
        "Enrolment refuses a photo that is unlike the person's others or like someone else's, so new photos may do "
        f"worse. Identify aims to give a name to at most {one_in(STRANGERS_NAMED)} strangers."
    )
    if accuracy.confused:
        listed = "; ".join(f"{Who.of(one)} and {Who.of(other)}" for one, other in accuracy.confused[:_MOST_CONFUSED])
        markup.notice(f"These people look alike, or are one person enrolled twice: {listed}.", "unsure")


def _share(count: int, of: int) -> str:
    return f"{count / of:.0%} ({count:,} of {of:,})"


def _kinds_of_photo(model: Model) -> list[dict[str, str]]:
    if not (file := model.folder / CONDITIONS).is_file():
        return []
    header, _, *rows = (line.strip("| ").split(" | ") for line in file.read_text("utf-8").splitlines())
    return [dict(zip(header, row, strict=True)) for row in rows]


def _by_kind(kinds: list[dict[str, str]]) -> None:
    st.subheader("By kind of photo", anchor=False)
    markup.table(list(_COLUMNS.values()), ([kind[column] for column in _COLUMNS] for kind in kinds))
    st.caption(
        "From the model card: two photos at the default strictness, on public test sets such as LFW. "
        'The other pairs of one person get "Cannot tell".'
    )


def _by_strictness(calibration: Calibration) -> None:
    rates = [rate for rate in calibration.rates if f"{rate:e}"[0] == "1"]
    thresholds = {rate: calibration.bare_pair(rate).score for rate in rates}
    rows = [
        (
            one_in(rate),
            f"{1 - calibration.true_accepts_at(score):.0%}{' or more' * (score > calibration.thresholds[-1])}",
        )
        for rate, score in thresholds.items()
    ]
    markup.table(("Strangers who pass", "Pairs of one person that do not match"), rows)
    with st.container(horizontal=True):
        markup.chart(roc_chart(np.array([1, *calibration.rates]), np.array([1, *calibration.true_accepts])))
        marks = {"needed": calibration.bare_pair().score}
        markup.chart(score_chart(calibration.same_counts, calibration.different_counts, marks))


def _origin(stages: list[dict] | None) -> str:
    if not stages:
        return "It was trained elsewhere and calibrated here."
    faces = max(stage["faces"] for stage in stages)
    taught = ", with another face network as its teacher" * any(stage.get("teacher") for stage in stages)
    return f"It was trained in {counted(len(stages), 'stage')} on up to {faces:,} faces{taught}."
