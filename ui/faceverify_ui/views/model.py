"""The model's card, curves and limits."""

import numpy as np
import streamlit as st

from faceverify.evaluation.charts import roc_chart, score_chart
from faceverify.system.text import one_in
from faceverify_ui import markup
from faceverify_ui.site import Site

_LIMITS = """
- There is no liveness check: a printed photo or a screen passes. Do not guard anything with a face alone.
- Error rates differ by age, sex and ethnicity. Young children are confused far more often than adults.
- Twins and close relatives can pass as each other. Profiles, masks and many years between photos cause misses.
- The rates above hold for photos like the calibration's. `faceverify calibrate` measures them on yours.
"""


def show(site: Site) -> None:
    model = site.gallery.pipeline.model
    calibration = model.calibration
    markup.notice(f"Licence: {model.card.get('licence')}", heading=model.name)

    st.subheader("Error rates", anchor=False)
    st.write(
        f"Measured on {calibration.photos:,} photos of {calibration.people:,} people who were kept out of training."
    )
    if calibration.headroom > 1:
        st.write(
            f"To allow for other people, {calibration.headroom:g} times fewer of these strangers pass than is stated."
        )
    rows = zip(calibration.rates, calibration.thresholds, calibration.true_accepts, strict=True)
    table = "\n".join(
        f"| {one_in(rate)} | {tar:.1%} | {least:.3f} |" for rate, least, tar in rows if f"{rate:e}"[0] == "1"
    )
    st.markdown(f"| Strangers who pass | True pairs that pass | Similarity needed |\n| --- | --- | --- |\n{table}")
    left, right = st.columns(2)
    with left:
        markup.chart(roc_chart(np.array([1, *calibration.rates]), np.array([1, *calibration.true_accepts])))
    with right:
        marks = {"default": calibration.one_to_one().similarity}
        markup.chart(score_chart(calibration.same_counts, calibration.different_counts, marks))

    st.subheader("Limits", anchor=False)
    st.markdown(_LIMITS)
    st.subheader("Training", anchor=False)
    for stage in model.card.get("training", []):
        teacher = f", with {stage['teacher']['file']} as teacher" if stage.get("teacher") else ""
        data = f"{stage['faces']:,} faces from {', '.join(stage['data'])}"
        markup.notice(f"{stage['stage'].title()}: {stage['steps']:,} steps on {data}{teacher}.")
    if not model.card.get("training"):
        st.write("This model was trained elsewhere and calibrated here.")
