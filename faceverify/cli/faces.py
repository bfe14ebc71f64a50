"""`detect` and `embed`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from faceverify.cli import options
from faceverify.cli.output import FAILED, box_text, emit, progress_bar, tell
from faceverify.errors import FaceVerifyError, PhotoError

if TYPE_CHECKING:
    from faceverify.faces.choice import FaceChoice
    from faceverify.faces.finder import Face


@click.command()
@click.argument("photos", nargs=-1, required=True, metavar="PHOTO...")
@options.common
def detect(photos: tuple[str, ...], as_json: bool, detector: str | None, workers: int | None) -> int:
    """Find the faces in photos."""
    from faceverify.faces import pipeline
    from faceverify.parallel import ordered_map

    def attempt(photo: str) -> tuple[list[Face], str | None]:
        try:
            return pipeline.detect(photo, detector=detector), None
        except PhotoError as error:
            if len(photos) == 1:
                raise
            return [], error.reason

    read = 0
    with progress_bar("Detecting") as progress:
        for done, (photo, (faces, reason)) in enumerate(
            zip(photos, ordered_map(attempt, photos, workers), strict=True), 1
        ):
            found = ", ".join(f"{box_text(face.box)} score {face.score:.2f}" for face in faces)
            emit(
                {"photo": photo, "faces": faces, "reason": reason}, as_json, f"{photo}: {reason or found or 'no face'}"
            )
            read += reason is None
            progress(done, len(photos))
    return 0 if read else FAILED


@click.command()
@click.argument("photos", nargs=-1, required=True, metavar="PHOTO...")
@click.option("--out", required=True, metavar="FILE.npz", help="Gets the arrays embeddings, photos, boxes and usable.")
@options.face
@options.common
def embed(
    photos: tuple[str, ...],
    out: str,
    face: FaceChoice,
    as_json: bool,
    model: str | None,
    detector: str | None,
    workers: int | None,
) -> None:
    """Write an embedding of every face, for other tools."""
    import numpy as np

    from faceverify.faces.choice import NO_FACE
    from faceverify.faces.pipeline import Pipeline
    from faceverify.files import has_photo_suffix, replacing

    if has_photo_suffix(out):
        raise FaceVerifyError(f"{out}: --out would overwrite a photo; give a name that ends in .npz")
    pipeline, rows, skipped = Pipeline(model, detector), [], []
    with progress_bar("Embedding") as progress:
        for photo, seen in zip(photos, pipeline.see_each(photos, face or "all", workers, progress), strict=True):
            if isinstance(seen, PhotoError) or not seen.faces:
                skipped.append({"photo": photo, "reason": seen.reason or NO_FACE})
            else:
                pairs = zip(seen.faces, seen.unit_embeddings, strict=True)
                rows += [(embedding, photo, found.box, found.problem is None) for found, embedding in pairs]
    if not rows:
        raise PhotoError(**skipped[0])
    columns = dict(
        zip(("embeddings", "photos", "boxes", "usable"), map(np.array, zip(*rows, strict=True)), strict=True)
    )
    with replacing(out) as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, model=pipeline.model.fingerprint, **columns)
    for entry in skipped:
        tell("skipped {photo}: {reason}".format(**entry))
    emit({"out": out, "faces": len(rows), "skipped": skipped}, as_json, f"wrote {len(rows)} embeddings to {out}")


COMMANDS = [detect, embed]
