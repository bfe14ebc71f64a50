"""Aligned crops as the JPEG that a gallery keeps, so that another model can embed them later."""

import io

import numpy as np
from PIL import Image

from faceverify.errors import GalleryError
from faceverify.faces.align import CROP_SIDE
from faceverify.faces.pipeline import Seen
from faceverify.gallery.store.faces import NewFace
from faceverify.media.photos import as_jpeg


def new_faces(seen: Seen) -> list[NewFace]:
    return [
        NewFace(face, embedding, as_jpeg(crop))
        for face, embedding, crop in zip(seen.faces, seen.unit_embeddings, seen.crops_rgb, strict=True)
    ]


def decoded_crop(jpeg: bytes) -> np.ndarray:
    try:
        with Image.open(io.BytesIO(jpeg), formats=["JPEG"]) as image:
            if image.size == (CROP_SIDE, CROP_SIDE):
                return np.asarray(image.convert("RGB"))
    except (OSError, Image.DecompressionBombError):
        pass
    raise GalleryError("a stored face is damaged; restore a backup")
