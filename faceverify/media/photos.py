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
from faceverify.media.pixels import TO_UPRIGHT, Photo
from faceverify.media.sources import PhotoSource, check_length, loaded, photo_label

# Pillow's other decoders are for formats nobody keeps photos in, and one of them runs Ghostscript.
_OTHER_FORMATS = ("PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF", "JPEG2000")
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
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
        assert isinstance(source, bytes)
        photo = _decoded(_open_image(source, label), label, long_side)
        return photo if photo.scale == 1 else replace(photo, decode_again=partial(read_photo, source))
    except PhotoError:
        raise
    except UnidentifiedImageError:
        raise PhotoError(label, "not a picture; use JPEG, PNG, HEIC, WebP, AVIF, TIFF, BMP or GIF") from None
    except Image.DecompressionBombError:
        raise _too_many_pixels(label, limits.OTHER_PIXELS) from None
    except Exception as error:  # Decoders raise a dozen unrelated types on damaged input.
        detail = " ".join(str(error).split()) or type(error).__name__
        raise PhotoError(label, f"damaged or cut short ({detail}); use another copy") from error


def _too_many_pixels(label: str, limit: int) -> PhotoError:
    return PhotoError(label, f"larger than the limit of {limit // 10**6} megapixels; save it smaller")


def _open_image(content: bytes, label: str) -> Image.Image:
    check_length(len(content), label)
    file, head = io.BytesIO(content), content[:32]
    # Camera formats skip Image.open, whose process-wide pixel limit would refuse a 200-megapixel photo.
    if head.startswith(b"\xff\xd8\xff"):
        return JpegImagePlugin.JpegImageFile(file)
    if head[4:8] == b"ftyp" and head[8:12] in _HEIC_BRANDS and b"avif" not in head:
        from pillow_heif import HeifImageFile

        return HeifImageFile(file)
    return Image.open(file, formats=_OTHER_FORMATS)


def _from_array(pixels: np.ndarray, label: str) -> Image.Image:
    if pixels.dtype != np.uint8 or pixels.size == 0 or pixels.shape[2:] not in ((), (3,), (4,)) or pixels.ndim < 2:
        raise PhotoError(label, f"expected uint8 of shape (height, width, 3), got {pixels.dtype} {pixels.shape}")
    return Image.fromarray(pixels)


def _decoded(image: Image.Image, label: str, long_side: float | None = None) -> Photo:
    width, height = image.size
    limit = limits.OTHER_PIXELS if image.format in _OTHER_FORMATS else limits.CAMERA_PIXELS
    if width * height > limit:
        raise _too_many_pixels(label, limit)
    scale = 1.0
    if long_side is not None and image.format == "JPEG":
        wanted = min(long_side / max(width, height), 0.5 if width * height > _MOST_DECODED_PIXELS else 1)
        if wanted <= 0.5:
            drafted = image.draft(None, (max(1, int(width * wanted)), max(1, int(height * wanted))))
            scale = drafted[1][2] / width if drafted else 1.0
    image.load()
    if scale == 1.0:
        width, height = image.size  # Pillow turns a TIFF upright as it loads it.
    orientation = _orientation(image)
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
        # Pillow's own conversion clips deep grey to white. Files fill 10, 12 or 16 bits, so scale by the peak.
        grey = np.nan_to_num(np.asarray(image, np.float32)).clip(min=0)
        image = Image.fromarray((grey * (255 / (grey.max() or 1))).astype(np.uint8))
    if image.has_transparency_data:
        # Colours under transparent pixels are arbitrary, and no viewer shows them.
        overlay = image.convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(overlay, mask=overlay)
    return image if image.mode == "RGB" else image.convert("RGB")


def as_jpeg(rgb: np.ndarray) -> bytes:
    _, encoded = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])
    return encoded.tobytes()
