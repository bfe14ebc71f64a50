"""How small a JPEG can be decoded, and decoding a sound one straight into an array."""

import math
import re

import numpy as np

_MOST_DECODED_PIXELS = 64_000_000
_LEAST_SIDE = 8  # below it, several reductions give one size
_SEGMENT = re.compile(rb"\xff([^\x00\x01\xd0-\xd8\xff])(..)", re.DOTALL)  # a marker that has a length, and that length
_LOSSY_FRAMES, _END_OF_HEADERS = b"\xc0\xc1\xc2\xc9\xca", b"\xc3\xcb\xd9\xda"
_END = b"\xff\xd9"


def is_scalable(content: bytes) -> bool:
    """False for a lossless JPEG. Asked to scale one, libjpeg writes past the end of the buffer that it is given."""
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


def decode_sound(content: bytes, width: int, height: int, factor: int) -> np.ndarray | None:
    """Decode an intact JPEG, or one that lacks only its end marker. None for any other, which Pillow may still read."""
    import simplejpeg  # type: ignore[import-untyped]

    least = {"min_width": math.ceil(width / factor), "min_height": math.ceil(height / factor)} if factor > 1 else {}
    try:
        if simplejpeg.decode_jpeg_header(content)[:2] == (height, width):  # The limit was checked on Pillow's size.
            return simplejpeg.decode_jpeg(content if content.endswith(_END) else content + _END, **least)
    except (ValueError, KeyError):
        pass
    return None
