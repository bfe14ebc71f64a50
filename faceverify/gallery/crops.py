"""Aligned crops as the JPEG that a gallery keeps, so that another model can embed them later."""

import io
from collections.abc import Sequence

import numpy as np

from faceverify.errors import GalleryError
from faceverify.faces.pipeline import Pipeline
from faceverify.faces.results import EmbeddedFaces
from faceverify.gallery.store import NewFace
from faceverify.media.photos import as_jpeg
from faceverify.models.embedder import CROP_SIDE
from faceverify.system.workers import chunks, ordered_map


def new_faces(analysis: EmbeddedFaces) -> list[NewFace]:
    rows = zip(analysis.faces, analysis.embeddings, analysis.crops_rgb, strict=True)
    return [NewFace(face, embedding, as_jpeg(crop)) for face, embedding, crop in rows]


def embed_stored(pipeline: Pipeline, jpegs: list[bytes]) -> np.ndarray:
    def embed(some: Sequence[bytes]) -> np.ndarray:
        return pipeline.model.embed([decoded_crop(jpeg) for jpeg in some])

    pipeline.model.load()
    return np.concatenate(list(ordered_map(embed, chunks(jpegs, 64), pipeline.workers)))


def decoded_crop(jpeg: bytes) -> np.ndarray:
    from PIL import Image

    try:
        with Image.open(io.BytesIO(jpeg), formats=["JPEG"]) as image:
            if image.size == (CROP_SIDE, CROP_SIDE):
                return np.asarray(image.convert("RGB"))
    except (OSError, Image.DecompressionBombError):
        pass
    raise GalleryError("a stored face is damaged; restore a backup")
