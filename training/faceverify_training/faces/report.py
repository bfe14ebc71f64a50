"""A face run's report: the evaluation of its model, followed by what the network has learnt."""

import base64
from pathlib import Path

import numpy as np

from faceverify.evaluation.calibrate import LabelledFaces
from faceverify.evaluation.charts import score_chart
from faceverify.evaluation.metrics import measure
from faceverify.evaluation.protocols import all_pairs
from faceverify.evaluation.report import Measured, write_report
from faceverify.evaluation.scores import score_photos
from faceverify.faces.pipeline import Pipeline
from faceverify.media.photos import as_jpeg
from faceverify.models.calibration import SCORE_BINS
from faceverify_training.engine.checkpoint import REPORT
from faceverify_training.engine.initial_weights import InitialWeights
from faceverify_training.faces import illustrations
from faceverify_training.faces.network import FaceNetwork

_MOST_PEOPLE, _PHOTOS_EACH = 20, 8
_CAVEAT = "The threshold was fitted on these same people, so expect its two rates to be worse on others."


def measured_on(aside: LabelledFaces, pipeline: Pipeline) -> Measured:
    scores = score_photos(all_pairs(aside.photos, aside.people), pipeline)
    return Measured(measure(scores, pipeline.model.calibration.bare_pair(), (1e-2, 1e-3)), scores, pipeline)


def write_run_report(measured: Measured, aside: LabelledFaces, start_from: Path | None, notes: list[str]) -> None:
    """Write the report into the model's folder. `start_from` began the last stage; None is random weights."""
    model = measured.pipeline.model
    initial, final = InitialWeights(start_from), InitialWeights(model.folder)
    after = FaceNetwork.restored(final)
    before = FaceNetwork(initial.architecture or after.architecture)
    initial.restore(before.network)

    best_covered = np.argsort(-np.bincount(aside.people), kind="stable")[:_MOST_PEOPLE]
    rows = np.concatenate([np.flatnonzero(aside.people == person)[:_PHOTOS_EACH] for person in best_covered])
    crops, people, embed = [aside.crops_rgb[row] for row in rows], aside.people[rows], model.load()
    first, second = np.triu_indices(len(rows), 1)
    same, embeddings = people[first] == people[second], embed(crops)
    old, new = ((unit @ unit.T)[first, second] for unit in (before.embed(crops), embeddings))
    true_pairs, impostors = (np.flatnonzero(kind)[np.argsort(-new[kind])] for kind in (same, ~same))

    def matching(pair: int) -> str:
        picture = _image(illustrations.matching_parts(embed, crops[first[pair]], crops[second[pair]]), "Two faces")
        who = "Same person" if same[pair] else "Different people"
        return f"<figure>{picture}<figcaption>{who}, similarity {new[pair]:.2f}</figcaption></figure>"

    def scores(title: str, similarity: np.ndarray) -> str:
        same_counts, others = (np.histogram(similarity[kind].clip(-1, 1), SCORE_BINS)[0] for kind in (same, ~same))
        return f"<div><h3>{title}</h3>{score_chart(same_counts.tolist(), others.tolist(), {})}</div>"

    stage = "the twin towers" if final.stages[-1]["stage"] == "siamese" else "classifying"
    kernel = after.network.get_layer("block1_conv1").kernel.numpy()
    sections = [
        f"<h1>What the network learnt</h1><p>Shown on {len(rows)} photos of people whom it was not trained on.</p>",
        "<h2>Similarities before and after</h2><p>The less the two curves overlap, the fewer the mistakes.</p>",
        "<section>",
        scores(f"Before {stage}" + ("" if start_from else ", with random weights"), old),
        scores(f"After {stage}", new),
        "</section><h2>First-layer filters</h2><p>Each responds to the pattern that it shows. Grey is zero.</p>",
        _image(illustrations.filter_sheet(kernel), "The filters"),
        "<h2>Map of the embeddings</h2><p>Similar embeddings lie together (t-SNE). A colour is a person.</p>",
        _image(illustrations.embedding_map(embeddings, crops, people), "The map"),
        "<h2>Which parts made two faces match</h2><p>Hiding a red part lowers the similarity most. "
        "First come two typical true pairs, then the two most alike pairs of different people.</p><section>",
        *map(matching, [*true_pairs[len(true_pairs) // 2 :][:2], *impostors[:2]]),
        "</section>",
    ]
    write_report(model.folder / REPORT, [measured], summary=" ".join([*notes, _CAVEAT]), more_html="\n".join(sections))


def _image(rgb: np.ndarray, description: str) -> str:
    source = f"data:image/jpeg;base64,{base64.b64encode(as_jpeg(rgb)).decode()}"
    return f'<img alt="{description}" style="max-width:100%" src="{source}">'
