"""Every kind of picture, by way of Pillow."""

import io
from typing import cast

import numpy as np
from PIL import ExifTags, Image, JpegImagePlugin, UnidentifiedImageError

from faceverify import limits
from faceverify.errors import PhotoError
from faceverify.media import formats
from faceverify.media.jpeg import decode_sound, is_scalable, reduction
from faceverify.media.pixels import ORIENTATIONS, Photo
from faceverify.media.sources import check_pixels, too_many_pixels

_STRIP_PIXELS = 2**17


def read_picture(source: bytes | Image.Image | np.ndarray, label: str, long_side: float) -> Photo:
    try:
        if isinstance(source, bytes):
            image, orientation = _open_image(source, label)
            return _by_ffmpeg(source, image, label) or _decoded(image, label, long_side, orientation)
        return _decoded(source if isinstance(source, Image.Image) else Image.fromarray(source), label)
    except UnidentifiedImageError:
        raise PhotoError(label, "not a picture or a video; use JPEG, PNG, HEIC, TIFF, a raw file or MP4") from None
    except Image.DecompressionBombError:
        raise too_many_pixels(limits.OTHER_PIXELS, label) from None


def _open_image(content: bytes, label: str) -> tuple[Image.Image, int | None]:
    """The picture, and its orientation where that is not for Pillow to tell."""
    file, head = io.BytesIO(content), content[: formats.HEAD_BYTES]
    # Camera formats skip Image.open, whose process-wide pixel limit would refuse a 200-megapixel photo.
    if head.startswith(formats.JPEG):
        return JpegImagePlugin.JpegImageFile(file), None
    if formats.is_heic(head):
        from pillow_heif import HeifImageFile

        return HeifImageFile(file), None
    # A short command on JPEG files does not wait for these.
    from faceverify.media.deep import open_deep
    from faceverify.media.tiff import is_raw

    if is_raw(io.BytesIO(content), label):
        from faceverify.media.raw import open_raw

        return open_raw(content, label)
    return open_deep(content, label) or (Image.open(file, formats=formats.PILLOW_FORMATS), None)


def _by_ffmpeg(content: bytes, image: Image.Image, label: str) -> Photo | None:
    if image.format != "HEIF" or image.mode != "RGB":
        return None
    from faceverify.media.heic import decode_plain

    check_pixels(image.width * image.height, limits.CAMERA_PIXELS, label)
    return decode_plain(content, image.size)


def _decoded(image: Image.Image, label: str, long_side: float | None = None, orientation: int | None = None) -> Photo:
    width, height = image.size
    limit = limits.OTHER_PIXELS if image.format in formats.PILLOW_FORMATS else limits.CAMERA_PIXELS
    check_pixels(width * height, limit, label)
    scale = 1.0
    if long_side is not None and isinstance(image, JpegImagePlugin.JpegImageFile):
        content = cast(io.BytesIO, image.fp).getvalue()
        factor = reduction(width, height, long_side) if is_scalable(content) else 1
        if (rgb := decode_sound(content, width, height, factor)) is not None:
            return Photo.of_stored(rgb, 1 / factor, width, height, orientation or _orientation(image))
        drafted = image.draft(None, (max(1, width // factor), max(1, height // factor)))
        scale = drafted[1][2] / width if drafted else 1.0
    image.load()
    if scale == 1.0:
        width, height = image.size  # Pillow turns a TIFF upright as it loads it.
    return Photo.of_stored(_as_array(image), scale, width, height, orientation or _orientation(image))


def _orientation(image: Image.Image) -> int:
    try:
        tag = image.getexif().get(ExifTags.Base.Orientation, 1)
    except Exception:  # Viewers show a photo whose metadata is damaged, so it is not refused here.
        return 1
    return int(tag) if tag in ORIENTATIONS else 1


def _as_array(image: Image.Image) -> np.ndarray:
    """The picture as an RGB array, converted in strips: all at once takes three copies and thrice the time."""
    if image.mode.startswith("I") or image.mode == "F":
        from faceverify.media.deep import narrowed

        image = narrowed(image)
    rgb, rows = np.empty((image.height, image.width, 3), np.uint8), 1 + _STRIP_PIXELS // image.width
    for top in range(0, image.height, rows):
        strip = image.crop((0, top, image.width, min(top + rows, image.height)))
        rgb[top : top + rows] = np.asarray(_to_rgb(strip))
    return rgb


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:
        # Colours under transparent pixels are arbitrary, and no viewer shows them.
        overlay = image.convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(overlay, mask=overlay)
    return image if image.mode == "RGB" else image.convert("RGB")
