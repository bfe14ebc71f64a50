"""A path, bytes, PIL image or array becomes a decoded RGB photo, within limits."""

import math
import os
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from faceverify.errors import PhotoError
from faceverify.media.jpeg import reduction
from faceverify.media.pixels import Photo
from faceverify.media.sources import PhotoSource, check_length, is_video, loaded, photo_label

_JPEG_QUALITY = 92


def read_photo(source: PhotoSource, long_side: float = math.inf) -> Photo:
    """Decode a photo; a JPEG at the smallest size whose longer side is at least `long_side`."""
    label, source = photo_label(source), loaded(source)
    try:
        photo = _decoded(source, label, long_side)
        has_more = photo.scale < 1 / reduction(photo.width, photo.height, math.inf)
        return replace(photo, decode_again=partial(read_photo, source)) if has_more else photo
    except PhotoError:
        raise
    except Exception as error:  # Decoders raise a dozen unrelated types on damaged input.
        detail = " ".join(str(error).split()) or type(error).__name__
        raise PhotoError(label, f"damaged or cut short ({detail}); use another copy") from error


def _decoded(source: PhotoSource, label: str, long_side: float) -> Photo:
    if isinstance(source, np.ndarray):
        if source.dtype != np.uint8 or source.size == 0 or source.shape[2:] not in ((), (3,), (4,)) or source.ndim < 2:
            raise PhotoError(label, f"expected uint8 of shape (height, width, 3), got {source.dtype} {source.shape}")
    elif isinstance(source, str | os.PathLike) or is_video(source):
        raise PhotoError(label, "a video, where a photo is needed; save one of its frames")
    elif isinstance(source, bytes):
        check_length(len(source), label)
    from faceverify.media.pictures import read_picture

    return read_picture(source, label, long_side)


def as_jpeg(rgb: np.ndarray, quality: int = _JPEG_QUALITY) -> bytes:
    _, encoded = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])
    return encoded.tobytes()
