"""An evaluation as one HTML file that needs nothing else."""

import base64
import html
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from faceverify.evaluation import charts
from faceverify.evaluation.metrics import Evaluation, level_counts, roc
from faceverify.evaluation.scores import Scores
from faceverify.faces.choice import FaceChoice
from faceverify.faces.pipeline import Pipeline
from faceverify.media.photos import as_jpeg
from faceverify.models.calibration import SCORE_BINS
from faceverify.system.files import StrPath, check_output, replacing
from faceverify.system.text import printable

_MISTAKES = 12
_START = '<!doctype html><html lang="en"><meta charset="utf-8"><title>faceverify report</title>'
_STYLE = """
:root { color-scheme: light dark } body { font: 16px system-ui; max-width: 60em; margin: 2em auto; padding: 0 1em }
td, th { padding: .2em 1.5em .2em 0; text-align: left } section { display: flex; flex-wrap: wrap; gap: 1em }
figure { margin: 0; width: 224px; font-size: 12px; overflow-wrap: anywhere } section > div { flex: 1 1 26em }
"""


class Measured(NamedTuple):
    evaluation: Evaluation
    scores: Scores
    pipeline: Pipeline


def figure_rows(evaluation: Evaluation) -> list[tuple[str, str]]:
    """Each figure's name, and its value with its interval, in words."""

    def shown(key: str, value: float | None, digits: int = 2) -> str:
        if value is None:
            return "too few pairs to tell"
        low, high = evaluation.intervals[key]
        text = f"{value:.{digits}%} ({low:.{digits}%} to {high:.{digits}%})"
        if key in evaluation.gains:
            low, high = evaluation.gains[key]
            text += f"; {100 * low:+.2f} to {100 * high:+.2f} points against the first model"
        return text

    pairs = (
        f"{evaluation.same_pairs:,} same, {evaluation.different_pairs:,} different, {evaluation.undecided:,} undecided"
    )
    return [
        ("Accuracy, ten-fold", shown("accuracy", evaluation.accuracy)),
        ("Area under the ROC curve", shown("auc", evaluation.auc)),
        ("Equal error rate", shown("eer", evaluation.eer)),
        *(
            (f"True accepts at {rate} false", shown(f"tar_at_{rate}", tar))
            for rate, tar in evaluation.tar_at_far.items()
        ),
        (f"True accepts at threshold {evaluation.threshold}", shown("tar", evaluation.tar)),
        (f"False accepts at threshold {evaluation.threshold}", shown("far", evaluation.far, 3)),
        ("True pairs called different", f"{evaluation.same_called_different:.2%}"),
        ("Strangers called different", f"{evaluation.strangers_called_different:.2%}"),
        ("Pairs", pairs),
        ("Truth", "as the list says" if evaluation.truth == "list" else "from folders: one folder is one person"),
        ("Photos", f"{evaluation.photos:,}, of which {evaluation.unusable_photos:,} have no usable face"),
    ]


def check_report_output(path: StrPath) -> None:
    def is_report(file: Path) -> bool:
        with file.open("rb") as content:
            return content.read(len(_START)) == _START.encode()

    check_output(path, "a faceverify report", is_report)


def write_report(
    path: StrPath, measured: Sequence[Measured], face: FaceChoice = "center", summary: str = "", more_html: str = ""
) -> None:
    """Write the report: a part for each model, and then `more_html`."""
    check_report_output(path)
    parts = [line for one in measured for line in _part(*one, face, summary)]
    with replacing(path) as file:
        file.write("\n".join([f"{_START}<style>{_STYLE}</style>", *parts, more_html]).encode())


def _part(evaluation: Evaluation, scores: Scores, pipeline: Pipeline, face: FaceChoice, summary: str) -> list[str]:
    far, tar, _ = roc(level_counts(scores)[0])
    same, score, model = scores.protocol.same, scores.score, pipeline.model
    same_counts, different_counts = (np.histogram(score[kind], SCORE_BINS)[0].tolist() for kind in (same, ~same))
    plots = {
        "ROC curve": charts.roc_chart(far[:-1], tar[:-1]),
        "DET curve": charts.det_chart(far[:-1], tar[:-1]),
        "Scores": charts.score_chart(same_counts, different_counts, {"threshold": evaluation.threshold}),
    }
    accepted = scores.accepted(evaluation.threshold)
    false_accepts, false_rejects = (np.flatnonzero(~same & accepted), np.flatnonzero(same & ~accepted & scores.decided))
    name = model.name if model.folder.name == model.name else f"{model.name} in {model.folder.name}"
    return [
        f"<h1>Error rates of {_text(name)}</h1><p>{_text(summary)}</p><table>",
        *(f"<tr><th>{name}</th><td>{value}</td></tr>" for name, value in figure_rows(evaluation)),
        "</table><p>Brackets hold 95% intervals, from resampling people.</p><section>",
        *(f"<div><h2>{title}</h2>{svg}</div>" for title, svg in plots.items()),
        "</section><h2>Worst false accepts</h2>",
        _pictures(false_accepts[np.argsort(-score[false_accepts])], scores, pipeline, face),
        "<h2>Worst false rejects</h2>",
        _pictures(false_rejects[np.argsort(score[false_rejects])], scores, pipeline, face),
    ]


def _pictures(pairs: np.ndarray, scores: Scores, pipeline: Pipeline, face: FaceChoice) -> str:
    protocol, figures = scores.protocol, []
    for pair in pairs[:_MISTAKES]:
        paths = protocol.photos[protocol.first[pair]], protocol.photos[protocol.second[pair]]
        picture = base64.b64encode(as_jpeg(np.hstack([pipeline.find_faces(path, face).crops_rgb[0] for path in paths])))
        caption = "<br>".join([f"<b>{scores.score[pair]:.2f}</b>", *map(_text, paths)])
        image = f'<img alt="The two faces" src="data:image/jpeg;base64,{picture.decode()}">'
        figures.append(f"<figure>{image}<figcaption>{caption}</figcaption></figure>")
    return f"<section>{''.join(figures) or 'None.'}</section>"


def _text(text: str) -> str:
    return html.escape(printable(text))
