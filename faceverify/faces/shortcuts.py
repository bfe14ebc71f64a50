"""`detect` and `embed`: the pipeline in one call."""

from collections.abc import Sequence

import numpy as np

from faceverify.errors import PhotoError
from faceverify.faces.choice import FaceChoice, Wanted
from faceverify.faces.pipeline import Pipeline, Source, shared_pipeline
from faceverify.faces.results import Face
from faceverify.models.embedder import unit_length
from faceverify.reasons import Reason
from faceverify.system.files import StrPath, check_output, is_zip_with, replacing
from faceverify.system.workers import Progress


def detect(
    photo: Source,
    *,
    smallest_face: int | None = None,
    detector: StrPath | None = None,
    pipeline: Pipeline | None = None,
) -> list[Face]:
    """Find the faces in a photo.

    Args:
        photo: A path, a file's bytes, a PIL image or an RGB array.
        smallest_face, detector: As for `Pipeline`.
        pipeline: One that you made, in place of those settings.

    Returns:
        Every face, the surest first.

    >>> len(detect("party.jpg"))
    3
    """
    return (pipeline or shared_pipeline(None, detector, smallest_face)).find_faces(photo, hashed=False).faces


def embed(
    photo: Source,
    *,
    face: FaceChoice = None,
    model: StrPath | None = None,
    detector: StrPath | None = None,
    pipeline: Pipeline | None = None,
) -> np.ndarray:
    """Embed a photo's subject, or raise `PhotoError` if it has none that can be judged.

    Args:
        photo, face, model, detector, pipeline: As for `verify`.

    Returns:
        A unit-length vector. The dot product of two is their similarity.

    >>> round(float(embed("ada1.jpg") @ embed("ada1.jpg")), 3)
    1.0
    """
    analysis = (pipeline or shared_pipeline(model, detector)).analyse(photo, face, hashed=False)
    return unit_length(analysis.require_subject().embeddings[0])


def write_embeddings(
    pipeline: Pipeline, photos: Sequence[Source], out: StrPath, face: Wanted, progress: Progress
) -> tuple[int, list[PhotoError]]:
    """Save unit-length embeddings in NumPy's .npz format. Gives their number, and the photos that had none."""
    check_output(out, "an earlier file of embeddings", lambda path: is_zip_with(path, "embeddings.npy"))
    rows, skipped = [], []
    for analysis in pipeline.analyse_each(photos, face, hashed=False, progress=progress):
        if isinstance(analysis, PhotoError):
            skipped.append(analysis)
        elif not analysis.faces:
            skipped.append(PhotoError(analysis.photo, code=analysis.code or Reason.NO_FACE))
        else:
            pairs = zip(analysis.faces, unit_length(analysis.embeddings), strict=True)
            rows += [(embedding, analysis.photo, found.box, found.code is None) for found, embedding in pairs]
    if not rows:
        raise skipped[0]
    embeddings, names, boxes, usable = map(np.array, zip(*rows, strict=True))
    with replacing(out) as file:
        np.savez(
            file, model=pipeline.model.fingerprint, embeddings=embeddings, photos=names, boxes=boxes, usable=usable
        )
    return len(rows), skipped
