"""`verify` and `verify_pairs`: from photos to verdicts."""

from collections.abc import Iterator, Sequence

from faceverify.faces.capture import probe
from faceverify.faces.choice import FaceChoice, plain
from faceverify.faces.pipeline import Pipeline, Source, shared_pipeline
from faceverify.faces.replays import LEAST_SIMILARITY, refusing_replays, sightings_in
from faceverify.media.sources import file_size
from faceverify.system.files import StrPath
from faceverify.system.workers import Progress, no_progress, ordered_map
from faceverify.verification.verdicts import Subject, Verdict, judge_pair

_LARGE_FILE = 200_000  # bytes; on smaller ones, two threads mostly wait for the interpreter's lock


def verify(
    a: Source,
    b: Source,
    *,
    far: float | None = None,
    face: FaceChoice = None,
    face_b: FaceChoice = None,
    liveness: bool = False,
    model: StrPath | None = None,
    detector: StrPath | None = None,
    workers: int | None = None,
    pipeline: Pipeline | None = None,
) -> Verdict:
    """Say whether two photos show the same person, or raise `PhotoError` if one cannot be read.

    Args:
        a, b: Each a path, a file's bytes, a PIL image, an RGB array, or faces that a `Pipeline` found.
        far: The false-accept rate among strangers of one age, sex and origin; 1 in 1,000 if None.
        face: Which face to use: "largest", "center", a box, or a position in the list that `detect` gives.
            If None, the one that clearly dominates.
        face_b: Another choice for `b`. Without it, `b` follows `face`, unless that is a box in `a`.
        liveness: `a` is from a camera, and is never "same" unless its face is live. `b` may be any picture.
        model, detector: As for `Pipeline`.
        workers: Two large files are read at once, unless this is 1. If None, it is the pipeline's.
        pipeline: One that you made, in place of those settings.

    Returns:
        A `Verdict`.

    >>> verify("ada1.jpg", "ada2.jpg").decision
    'same'
    """
    pipeline = pipeline or shared_pipeline(model, detector)
    calibration = pipeline.model.calibration
    threshold = calibration.bare_pair(far)
    if face_b is None and isinstance(plain(face), str | int):
        face_b = face
    pipeline.model.load_meanwhile()
    at_once = min(2, workers or pipeline.workers) if min(file_size(a), file_size(b)) > _LARGE_FILE else 1
    sides = (probe(a, liveness), face), (b, face_b)
    found = ordered_map(lambda side: pipeline.find_faces(*side, hashed=False), sides, at_once)
    embedded_a, embedded_b = pipeline.embed(list(found))
    embedded_a = refusing_replays(embedded_a, lambda _: sightings_in(embedded_b))
    return judge_pair(Subject.of(embedded_a), Subject.of(embedded_b), calibration, threshold)


def verify_pairs(
    pairs: Sequence[tuple[StrPath, StrPath]],
    *,
    far: float | None = None,
    face: FaceChoice = None,
    liveness: bool = False,
    model: StrPath | None = None,
    detector: StrPath | None = None,
    workers: int | None = None,
    pipeline: Pipeline | None = None,
    progress: Progress = no_progress,
) -> Iterator[Verdict]:
    """Verify many pairs of paths in parallel, reading each photo once.

    Args:
        pairs: Two paths each.
        far, face, liveness, model, detector, pipeline: As for `verify`.
        workers: As for `Pipeline`.
        progress: Called with the photos done and the photos in all.

    Returns:
        A `Verdict` for each pair, in order. One with an unreadable photo is undecided.

    >>> [verdict.decision for verdict in verify_pairs([("ada1.jpg", "ada2.jpg"), ("ada1.jpg", "missing.jpg")])]
    ['same', 'undecided']
    """
    pipeline = pipeline or shared_pipeline(model, detector, workers=workers)
    calibration = pipeline.model.calibration
    threshold = calibration.bare_pair(far)
    sides = list(dict.fromkeys(side for a, b in pairs for side in ((a, liveness), (b, False))))
    analyses = pipeline.analyse_each([probe(*side) for side in sides], face, hashed=False, progress=progress)
    arriving = zip(sides, analyses, strict=True)
    subjects: dict[tuple[StrPath, bool], Subject] = {}

    def subject(path: StrPath, must_be_live: bool) -> Subject:
        while (path, must_be_live) not in subjects:
            side, analysis = next(arriving)
            subjects[side] = Subject.of(analysis)
        return subjects[path, must_be_live]

    def verdict(a: StrPath, b: StrPath) -> Verdict:
        judged = judge_pair(subject(a, liveness), subject(b, False), calibration, threshold)
        if liveness and judged and (judged.similarity or 0) >= LEAST_SIMILARITY:
            # Telling a copy takes the crops, which a long list cannot keep.
            return verify(a, b, far=far, face=face, liveness=True, pipeline=pipeline)
        return judged

    return (verdict(a, b) for a, b in pairs)
