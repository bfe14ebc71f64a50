"""An answer about faces: words first, then a meter of the numbers that decided it, if any did."""

from collections.abc import Sequence
from typing import NamedTuple

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from faceverify_ui.markup import Tone, escaped, inline


class Meter(NamedTuple):
    """A similarity beside its thresholds. Without `different_below`, there is no undecided range."""

    similarity: float
    needed: float
    different_below: float | None = None

    def __str__(self) -> str:
        low = self.needed if self.different_below is None else self.different_below
        # With enough digits that the similarity does not read as equal to a bound.
        digits = next((n for n in (2, 3) if round(self.similarity, n) not in (round(low, n), round(self.needed, n))), 4)
        bounds = []
        if self.different_below is not None and self.similarity < self.needed:
            bounds.append(f"under {low:.{digits}f} is different")
        if self.different_below is None or self.similarity >= low:
            bounds.append(f"a match needs {self.needed:.{digits}f}")
        return f"Similarity {self.similarity:.{digits}f}; {', and '.join(bounds)}"


class Answer(NamedTuple):
    """What a page says about faces. `faces` are JPEG crops, and `note` says whether liveness was checked."""

    heading: str
    text: str = ""
    tone: Tone = "plain"
    meter: Meter | None = None
    faces: Sequence[bytes | None] = ()
    note: str = ""


def show(answer: Answer) -> None:
    faces = "".join(f'<img alt="A face" src="{inline(jpeg)}">' for jpeg in answer.faces if jpeg)
    parts = (
        f'<div class="fv-crops">{faces}</div>' * bool(faces),
        f'<b dir="auto">{escaped(answer.heading)}</b>' * bool(answer.heading),
        f"<p>{escaped(answer.text)}</p>" * bool(answer.text),
        _meter(answer.meter) if answer.meter else "",
        f"<small>{escaped(answer.note)}</small>" * bool(answer.note),
    )
    st.html(f'<div class="fv-notice fv-answer fv-{answer.tone}" role="status">{"".join(parts)}</div>')


def place() -> DeltaGenerator:
    """Where a page's answer goes. It stays in view while the photos under it are scrolled."""
    return st.container(key="answer")


def _meter(meter: Meter) -> str:
    low = meter.needed if meter.different_below is None else meter.different_below
    marks = {"at": meter.similarity, "low": low, "high": meter.needed}
    style = ";".join(f"--{name}:{min(1, max(0, value)):.1%}" for name, value in marks.items())
    return f'<div class="fv-meter"><div style="{style}"></div><span>{meter}</span></div>'
