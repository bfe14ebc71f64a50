"""A camera's raw file as a picture: its embedded preview where that is large enough, else a quick development."""

import io
from contextlib import suppress

import rawpy
from PIL import Image, JpegImagePlugin

from faceverify import limits
from faceverify.errors import PhotoError
from faceverify.media.sources import check_pixels

_ENOUGH_PREVIEW = 1600  # pixels on the longer side; many Sony cameras embed 1616
_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # EXIF's number for each of LibRaw's


def open_raw(content: bytes, label: str) -> tuple[Image.Image, int]:
    """The picture as stored, and its orientation."""
    try:
        with rawpy.imread(io.BytesIO(content)) as raw:
            sizes = raw.sizes
            check_pixels(sizes.raw_width * sizes.raw_height, limits.CAMERA_PIXELS, label)
            orientation, preview = _ORIENTATIONS[sizes.flip % 8], _preview(raw)
            if preview and max(preview.size) >= min(_ENOUGH_PREVIEW, max(sizes.width, sizes.height) // 2):
                is_turned_already = (preview.width - preview.height) * (sizes.width - sizes.height) < 0
                return preview, 1 if is_turned_already and orientation >= 5 else orientation
            rgb = raw.postprocess(half_size=True, use_camera_wb=True, user_flip=0)
    except rawpy.LibRawError as error:
        raise PhotoError(label, "a raw file that is damaged, or from an unknown camera; export a JPEG") from error
    if not rgb.any():  # LibRaw gives black for some files whose sensor data is missing.
        raise PhotoError(label, "the raw file holds no picture; use another copy")
    return Image.fromarray(rgb[..., 0] if rgb.shape[2] == 1 else rgb), orientation


def _preview(raw: rawpy.RawPy) -> Image.Image | None:
    # rawpy has not implemented the H.265 preview of Canon's HDR files.
    with suppress(rawpy.LibRawNonFatalError, NotImplementedError, SyntaxError, OSError):
        preview = raw.extract_thumb().data
        return (
            JpegImagePlugin.JpegImageFile(io.BytesIO(preview))
            if isinstance(preview, bytes)
            else Image.fromarray(preview)
        )
    return None
