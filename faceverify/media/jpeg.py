"""A sound JPEG decoded straight into an array, which on a large photo takes a third less time than through Pillow."""

import io
import math
import re

import numpy as np

from faceverify import limits
from faceverify.media import formats
from faceverify.media.headers import read_header
from faceverify.media.pixels import Photo
from faceverify.media.sources import check_pixels

_MOST_DECODED_PIXELS = 64_000_000
_BLOCK = 32  # rows; a multiple of the height of any JPEG's blocks
_LEAST_SIDE = 8  # below it, several reductions give one size
_SEGMENT = re.compile(rb"\xff([^\x00\x01\xd0-\xd8\xff])(..)", re.DOTALL)  # a marker that has a length, and that length
_LOSSY_FRAMES, _END_OF_HEADERS = b"\xc0\xc1\xc2\xc9\xca", b"\xc3\xcb\xd9\xda"


def is_scalable(content: bytes) -> bool:
    """libjpeg cannot scale a lossless JPEG. Neither wrapper asks it, and it then writes past their buffer's end."""
    position = 0
    while (segment := _SEGMENT.search(content, position)) and segment[1] not in _END_OF_HEADERS:
        if segment[1] in _LOSSY_FRAMES:
            return True
        position = segment.end() + max(0, int.from_bytes(segment[2]) - 2)
    return False


def reduction(width: int, height: int, long_side: float) -> int:
    """How many times smaller a JPEG can be decoded, for a longer side of at least `long_side`."""
    most = min(max(width, height) / max(long_side, _LEAST_SIDE), width, height)
    least = 2 if width * height > _MOST_DECODED_PIXELS else 1
    return next((factor for factor in (8, 4, 2) if factor <= most), least)


def read_jpeg(content: bytes, label: str, long_side: float, rows: float = math.inf) -> Photo | None:
    """None for a file that is lossless, in printers' inks or blemished. Pillow reads those.

    What lies below the first `rows`, as stored and at full size, may be left black.
    """
    import simplejpeg  # type: ignore[import-untyped]

    header = read_header(io.BytesIO(content), content[: formats.HEAD_BYTES])
    try:
        height, width, colours, _ = simplejpeg.decode_jpeg_header(content)
        check_pixels(width * height, limits.CAMERA_PIXELS, label)
        if colours in ("CMYK", "YCCK") or not is_scalable(content):
            return None
        factor, stated = reduction(width, height, long_side), height
        if rows + 2 * _BLOCK < height and header.size == (width, height):
            # The decoder cannot be asked to stop early, so it is told that the picture is shorter.
            stated, start = (int(rows) // _BLOCK + 2) * _BLOCK, header.height_at
            content = b"".join([content[:start], stated.to_bytes(2), memoryview(content)[start + 2 :]])
        size = {"min_height": math.ceil(stated / factor), "min_width": math.ceil(width / factor)}
        rgb = simplejpeg.decode_jpeg(content, **size, strict=stated == height)
        if stated != height:
            rgb = np.pad(rgb, ((0, math.ceil(height / factor) - len(rgb)), (0, 0), (0, 0)))
    except (ValueError, KeyError):
        return None
    return Photo.of_stored(rgb, 1 / factor, width, height, header.upright_by)
