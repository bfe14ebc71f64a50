"""An evaluation as one HTML file that needs nothing else."""

import base64
import html

import numpy as np

from faceverify.evaluation import charts
from faceverify.evaluation.metrics import Evaluation, level_counts, roc
from faceverify.evaluation.scores import Scores
from faceverify.faces.choice import FaceChoice
from faceverify.faces.pipeline import Pipeline
from faceverify.media.photos import as_jpeg
from faceverify.models.calibration import SCORE_BINS
from faceverify.system.files import StrPath, replacing
from faceverify.system.text import printable

_MISTAKES = 12
_STYLE = """
:root { color-scheme: light dark } body { font: 16px system-ui; max-width: 60em; margin: 2em auto; padding: 0 1em }
td, th { padding: .2em 1.5em .2em 0; text-align: left } section { display: flex; flex-wrap: wrap; gap: 1em }
figure { margin: 0; width: 224px; font-size: 12px; overflow-wrap: anywhere } section > div { flex: 1 1 26em }
"""


def figure_rows(evaluation: Evaluation) -> list[tuple[str, str]]:
    """Each figure's name, and its value with its interval, in words."""

    def shown(key: str, value: float | None, digits: int = 2) -> str:
        if value is None:
            return "too few pairs to tell"
        low, high = evaluation.intervals[key]
        return f"{value:.{digits}%} ({low:.{digits}%} to {high:.{digits}%})"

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
        ("Pairs", pairs),
        ("Photos", f"{evaluation.photos:,}, of which {evaluation.unusable_photos:,} have no usable face"),
    ]


def write_report(
    path: StrPath, evaluation: Evaluation, scores: Scores, pipeline: Pipeline, face: FaceChoice, summary: str = ""
) -> None:
    far, tar, _ = roc(level_counts(scores)[0])
    same, similarity = scores.protocol.same, scores.similarity
    same_counts, different_counts = (np.histogram(similarity[kind], SCORE_BINS)[0].tolist() for kind in (same, ~same))
    plots = {
        "ROC curve": charts.roc_chart(far[:-1], tar[:-1]),
        "DET curve": charts.det_chart(far[:-1], tar[:-1]),
        "Scores": charts.score_chart(same_counts, different_counts, {"threshold": evaluation.threshold}),
    }
    accepted = similarity >= np.float32(evaluation.threshold)
    false_accepts, false_rejects = (np.flatnonzero(~same & accepted), np.flatnonzero(same & ~accepted & scores.decided))
    page = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>faceverify report</title><style>{_STYLE}</style>',
        f"<h1>Error rates of {_text(pipeline.model.name)}</h1><p>{_text(summary)}</p><table>",
        *(f"<tr><th>{name}</th><td>{value}</td></tr>" for name, value in figure_rows(evaluation)),
        "</table><p>Brackets hold 95% intervals, from resampling people.</p><section>",
        *(f"<div><h2>{title}</h2>{svg}</div>" for title, svg in plots.items()),
        "</section><h2>Worst false accepts</h2>",
        _pictures(false_accepts[np.argsort(-similarity[false_accepts])], scores, pipeline, face),
        "<h2>Worst false rejects</h2>",
        _pictures(false_rejects[np.argsort(similarity[false_rejects])], scores, pipeline, face),
    ]
    with replacing(path) as scratch:
        scratch.write_text("\n".join(page), "utf-8")


def _pictures(pairs: np.ndarray, scores: Scores, pipeline: Pipeline, face: FaceChoice) -> str:
    protocol, figures = scores.protocol, []
    for pair in pairs[:_MISTAKES]:
        paths = protocol.photos[protocol.first[pair]], protocol.photos[protocol.second[pair]]
        picture = base64.b64encode(
            as_jpeg(np.hstack([pipeline.see_subject(path, face).crops_rgb[0] for path in paths]))
        )
        caption = "<br>".join([f"<b>{scores.similarity[pair]:.2f}</b>", *map(_text, paths)])
        image = f'<img alt="The two faces" src="data:image/jpeg;base64,{picture.decode()}">'
        figures.append(f"<figure>{image}<figcaption>{caption}</figcaption></figure>")
    return f"<section>{''.join(figures) or 'None.'}</section>"


def _text(text: str) -> str:
    return html.escape(printable(text))
