"""A HEIC photo's tiles through FFmpeg, which decodes them in under half of libheif's time.

PyAV shows each tile as a stream but not how they fit together, so that is read from the file's boxes.
"""

import io
import itertools
from collections.abc import Iterator
from contextlib import suppress

import av
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from faceverify import limits
from faceverify.media.boxes import HeifPicture, heif_picture
from faceverify.media.pixels import Photo

_THREADS = 4  # as many as libheif takes
_BT601 = 6  # the matrix that both libraries assume
_SAME_AS_BT601 = (2, 5)
_MATRICES = (1, _BT601, 9)  # with BT.709 and BT.2020


def decode_plain(content: bytes, size: tuple[int, int]) -> Photo | None:
    """An opaque colour picture whose upright `size` libheif has read.

    None if it is cropped, blemished or otherwise unlike a camera's, which leaves it to libheif.
    """
    with suppress(av.FFmpegError, LookupError, ValueError):
        picture = heif_picture(io.BytesIO(content))
        width, height = size[::-1] if picture.orientation >= 5 else size
        if picture.tiles:
            return Photo.of_stored(_joined(content, picture, width, height), 1.0, width, height, picture.orientation)
    return None


def _joined(content: bytes, picture: HeifPicture, width: int, height: int) -> np.ndarray:
    across, down = picture.tile_size
    corners = itertools.product(range(0, height, down), range(0, width, across))
    rgb, reformatter = np.empty((height, width, 3), np.uint8), VideoReformatter()
    for (y, x), frame in zip(corners, _frames(content, picture), strict=True):
        colours = _matrix(frame.colorspace), frame.color_range == ColorRange.JPEG
        stated = (_matrix(picture.colours[0]), picture.colours[1]) if picture.colours else colours
        if (frame.width, frame.height) != picture.tile_size or colours != stated or colours[0] not in _MATRICES:
            raise ValueError("the tile is not as the boxes describe it, or has a rare colour matrix")
        tile = reformatter.reformat(frame, format="rgb24", threads=1).to_ndarray()
        rgb[y : y + down, x : x + across] = tile[: height - y, : width - x]
    return rgb


def _matrix(code: int) -> int:
    return _BT601 if code in _SAME_AS_BT601 else code


def _frames(content: bytes, picture: HeifPicture) -> Iterator[av.VideoFrame]:
    """Decode every tile with one decoder, as if they were the key frames of a video."""
    nothing_else = {"protocol_whitelist": "none", "codec_whitelist": "none"}
    with av.open(io.BytesIO(content), "r", "mov", container_options=nothing_else, metadata_errors="replace") as file:
        packets = {packet.stream.id: packet for packet in file.demux() if packet.size and not packet.is_corrupt}
        if {stream.id for stream in file.streams if stream.id not in packets}.intersection(picture.tiles):
            raise EOFError("part of the picture is missing")  # libheif would leave it blank, and say nothing.
        (parameters,) = {packets[tile].stream.codec_context.extradata for tile in picture.tiles}
        decoder = av.CodecContext.create("hevc", "r")
        decoder.extradata, decoder.thread_type = parameters, "FRAME"
        decoder.thread_count = min(_THREADS, len(picture.tiles))
        decoder.options = {"err_detect": "explode", "max_pixels": str(limits.CAMERA_PIXELS // len(picture.tiles))}
        for packet in (*(packets[tile] for tile in picture.tiles), None):
            yield from decoder.decode(packet)
