"""A path, bytes, PIL image or array becomes a decoded RGB photo, within limits."""

import io
import math
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
from PIL import ExifTags, Image, JpegImagePlugin, UnidentifiedImageError

from faceverify import limits
from faceverify.errors import PhotoError
from faceverify.media import formats
from faceverify.media.deep import narrowed, open_deep
from faceverify.media.pixels import TO_UPRIGHT, Photo
from faceverify.media.sources import (
    PhotoSource,
    check_length,
    check_pixels,
    is_video,
    loaded,
    photo_label,
    too_many_pixels,
)

_MOST_DECODED_PIXELS = 64_000_000
_JPEG_QUALITY = 92


def read_photo(source: PhotoSource, long_side: float = math.inf) -> Photo:
    """Decode a photo; a JPEG at the smallest size whose longer side is at least `long_side`."""
    label, source = photo_label(source), loaded(source)
    try:
        if isinstance(source, np.ndarray):
            return _decoded(_from_array(source, label), label)
        if isinstance(source, Image.Image):
            return _decoded(source, label)
        if not isinstance(source, bytes) or is_video(source):
            raise PhotoError(label, "a video, where a photo is needed; save one of its frames")
        image, orientation = _open_image(source, label)
        photo = _decoded(image, label, long_side, orientation)
        return photo if photo.scale == 1 else replace(photo, decode_again=partial(read_photo, source))
    except PhotoError:
        raise
    except UnidentifiedImageError:
        raise PhotoError(label, "not a picture or a video; use JPEG, PNG, HEIC, TIFF, a raw file or MP4") from None
    except Image.DecompressionBombError:
        raise too_many_pixels(limits.OTHER_PIXELS, label) from None
    except Exception as error:  # Decoders raise a dozen unrelated types on damaged input.
        detail = " ".join(str(error).split()) or type(error).__name__
        raise PhotoError(label, f"damaged or cut short ({detail}); use another copy") from error


def _open_image(content: bytes, label: str) -> tuple[Image.Image, int | None]:
    """The picture, and its orientation where that is not for Pillow to tell."""
    check_length(len(content), label)
    file, head = io.BytesIO(content), content[: formats.HEAD_BYTES]
    # Camera formats skip Image.open, whose process-wide pixel limit would refuse a 200-megapixel photo.
    if head.startswith(formats.JPEG):
        return JpegImagePlugin.JpegImageFile(file), None
    if formats.is_heif(head) and formats.brands(head).isdisjoint((b"avif", b"avis")):
        from pillow_heif import HeifImageFile

        return HeifImageFile(file), None
    if formats.is_raw(io.BytesIO(content), label):
        from faceverify.media.raw import open_raw

        return open_raw(content, label)
    return open_deep(content, label) or (Image.open(file, formats=formats.PILLOW_FORMATS), None)


def _from_array(pixels: np.ndarray, label: str) -> Image.Image:
    if pixels.dtype != np.uint8 or pixels.size == 0 or pixels.shape[2:] not in ((), (3,), (4,)) or pixels.ndim < 2:
        raise PhotoError(label, f"expected uint8 of shape (height, width, 3), got {pixels.dtype} {pixels.shape}")
    return Image.fromarray(pixels)


def _decoded(image: Image.Image, label: str, long_side: float | None = None, orientation: int | None = None) -> Photo:
    width, height = image.size
    limit = limits.OTHER_PIXELS if image.format in formats.PILLOW_FORMATS else limits.CAMERA_PIXELS
    check_pixels(width * height, limit, label)
    scale = 1.0
    if long_side is not None and image.format == "JPEG":
        wanted = min(long_side / max(width, height), 0.5 if width * height > _MOST_DECODED_PIXELS else 1)
        if wanted <= 0.5:
            drafted = image.draft(None, (max(1, int(width * wanted)), max(1, int(height * wanted))))
            scale = drafted[1][2] / width if drafted else 1.0
    image.load()
    if scale == 1.0:
        width, height = image.size  # Pillow turns a TIFF upright as it loads it.
    orientation = orientation or _orientation(image)
    if orientation >= 5:
        width, height = height, width
    return Photo(_to_rgb(image), scale, width, height, orientation)


def _orientation(image: Image.Image) -> int:
    try:
        tag = image.getexif().get(ExifTags.Base.Orientation)
    except Exception:  # Viewers show a photo whose metadata is damaged, so it is not refused here.
        return 1
    return int(tag) if tag in TO_UPRIGHT else 1


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I") or image.mode == "F":
        image = narrowed(image)
    if image.has_transparency_data:
        # Colours under transparent pixels are arbitrary, and no viewer shows them.
        overlay = image.convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(overlay, mask=overlay)
    return image if image.mode == "RGB" else image.convert("RGB")


def as_jpeg(rgb: np.ndarray) -> bytes:
    _, encoded = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])
    return encoded.tobytes()
