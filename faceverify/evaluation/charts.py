"""Line charts as inline SVG, for the report and the web UI. They take the text colour of the page around them."""

import html
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from faceverify.models.calibration import SCORE_BINS

_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 440, 270, 62, 414, 30, 226
_COLOURS = ("#1f9d8a", "#e07b39")


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: Sequence[float]
    label: Callable[[float], str] = lambda tick: f"{100 * tick:g}%"
    scale: Callable[[np.ndarray], np.ndarray] = lambda values: values

    def place(self, values: Sequence[float] | np.ndarray, start: float, end: float) -> np.ndarray:
        low, high = self.scale(np.array([self.ticks[0], self.ticks[-1]]))
        return start + (end - start) * (self.scale(np.clip(values, self.ticks[0], self.ticks[-1])) - low) / (high - low)


def roc_chart(far: np.ndarray, tar: np.ndarray) -> str:
    x = Axis("False accepts", [1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1], scale=np.log10)
    return _chart(x, Axis("True accepts", [0, 0.25, 0.5, 0.75, 1]), {"": (far, tar)})


def det_chart(far: np.ndarray, tar: np.ndarray) -> str:
    ticks, probit = [1e-4, 1e-3, 1e-2, 0.1, 0.5], np.vectorize(NormalDist().inv_cdf)
    return _chart(
        Axis("False accepts", ticks, scale=probit), Axis("False rejects", ticks, scale=probit), {"": (far, 1 - tar)}
    )


def score_chart(same_counts: Sequence[int], different_counts: Sequence[int], marks: dict[str, float]) -> str:
    """Histograms over SCORE_BINS, each scaled to its own peak, with a labelled line at each mark."""
    centres = (SCORE_BINS[1:] + SCORE_BINS[:-1]) / 2
    counted = {"same person": same_counts, "different people": different_counts}
    lines = {name: (centres, np.array(counts) / max(*counts, 1)) for name, counts in counted.items()}
    x = Axis("Similarity", [-0.5, -0.25, 0, 0.25, 0.5, 0.75, 1], "{:g}".format)
    return _chart(x, Axis("How often", [0, 1.3], lambda _: ""), lines, marks)


def _chart(
    x: Axis, y: Axis, lines: dict[str, tuple[np.ndarray, np.ndarray]], marks: dict[str, float] | None = None
) -> str:
    parts = [_text((_LEFT + _RIGHT) / 2, _HEIGHT - 6, x.title)]
    parts.append(f'<g transform="rotate(-90)">{_text(-(_TOP + _BOTTOM) / 2, 12, y.title)}</g>')
    for tick, place in zip(x.ticks, x.place(x.ticks, _LEFT, _RIGHT), strict=True):
        parts += [_rule(f"M{place:.0f} {_TOP}V{_BOTTOM}"), _text(place, _BOTTOM + 17, x.label(tick))]
    for tick, place in zip(y.ticks, y.place(y.ticks, _BOTTOM, _TOP), strict=True):
        parts += [_rule(f"M{_LEFT} {place:.0f}H{_RIGHT}"), _text(_LEFT - 6, place + 4, y.label(tick), "end")]
    for number, (name, (xs, ys)) in enumerate(lines.items()):
        points = zip(x.place(xs, _LEFT, _RIGHT), y.place(ys, _BOTTOM, _TOP), strict=True)
        path = " ".join(dict.fromkeys(f"{across:.1f},{up:.1f}" for across, up in points))
        parts.append(f'<polyline points="{path}" fill="none" stroke="{_COLOURS[number]}" stroke-width="2.5"/>')
        parts.append(_text((_RIGHT, _LEFT)[number], 18, name, ("end", "start")[number], _COLOURS[number]))
    for number, (name, value) in enumerate((marks or {}).items()):
        (place,), top = x.place([value], _LEFT, _RIGHT), _TOP + 16 * (number + 1)
        dashes = "" if number else 'stroke-dasharray="4"'
        parts.append(f'<path d="M{place:.0f} {top + 4}V{_BOTTOM}" stroke="currentColor" stroke-width="2" {dashes}/>')
        parts.append(_text(place, top, name))
    about = f'role="img" aria-label="{y.title} by {x.title.lower()}" style="max-width:{1.3 * _WIDTH:.0f}px;width:100%"'
    return f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" font-size="13" {about}>{"".join(parts)}</svg>'


def _rule(path: str) -> str:
    return f'<path d="{path}" stroke="currentColor" opacity=".15"/>'


def _text(x: float, y: float, text: str, anchor: str = "middle", colour: str = "currentColor") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{html.escape(text)}</text>'
