"""Whom `blur` leaves visible. Any doubt hides a face."""

from collections.abc import Iterable, Sequence
from functools import partial

from faceverify.errors import FaceVerifyError
from faceverify.faces.blurring import Blurred, write_copies
from faceverify.faces.results import AlignedFaces, EmbeddedFaces
from faceverify.gallery.bound_store import BoundStore
from faceverify.gallery.lookup import PersonKey, require_template
from faceverify.gallery.matching.appearances import Probe, probes_in
from faceverify.gallery.matching.claims import is_surely_not
from faceverify.gallery.matching.matcher import Answer, Matcher
from faceverify.gallery.photos.grouping import answered
from faceverify.media.sources import PhotoSource
from faceverify.system.files import StrPath
from faceverify.system.workers import Progress

_STRANGERS_KEPT = 1e-4  # a hundredth of the rate at which `identify` names them, since a party has many


def blur(
    bound: BoundStore,
    photos: PhotoSource | Iterable[PhotoSource],
    out: StrPath,
    spared: Sequence[PersonKey],
    only: Sequence[PersonKey],
    progress: Progress,
) -> list[Blurred]:
    if spared and only:
        raise FaceVerifyError("give either the people to leave visible or the only ones to hide, not both")
    pipeline = bound.ready()
    with bound.reading(pipeline) as tx:
        for key in (*spared, *only):
            require_template(tx, key)  # A wrong name is reported before any copy is written.
    ask = partial(_all_but, only) if only else partial(_surely_among, spared)

    def keeps(found: AlignedFaces) -> list[bool]:
        return answered(bound, pipeline, partial(ask, pipeline.embed([found])[0]), _STRANGERS_KEPT)

    return write_copies(pipeline, photos, out, keeps, progress)


def _surely_among(keys: Sequence[PersonKey], analysis: EmbeddedFaces, matcher: Matcher) -> list[bool]:
    people = {key.require(matcher.tx).row for key in keys}
    return [answer.person in people for _, answer in _answers(analysis, matcher)]


def _all_but(keys: Sequence[PersonKey], analysis: EmbeddedFaces, matcher: Matcher) -> list[bool]:
    people = {key.require(matcher.tx).row for key in keys}
    return [
        all(is_surely_not(matcher, probe, answer, person) for person in people)
        for probe, answer in _answers(analysis, matcher)
    ]


def _answers(analysis: EmbeddedFaces, matcher: Matcher) -> Iterable[tuple[Probe, Answer]]:
    """Each face with its answer. An inferred name is not sure enough, so it is ignored and the face must match."""
    probes = probes_in(matcher.tx, analysis.hash, analysis.faces, analysis.embeddings)
    stated = [probe._replace(stored=[face for face in probe.stored if not face.inferred]) for probe in probes]
    return zip(probes, matcher.of_probes(stated), strict=True)
