"""The nested boxes of ISO base media files, for what no library tells: a HEIC's rotation, and a CR3's metadata."""

import io
import struct
from collections.abc import Iterator
from typing import BinaryIO

from faceverify import limits

_MOST_BOXES = 100_000
# What an EXIF orientation becomes after a further quarter turn anticlockwise, and after each of HEIF's two mirrorings.
_TURNED = {1: 8, 8: 3, 3: 6, 6: 1, 2: 5, 5: 4, 4: 7, 7: 2}
_MIRRORED = ({1: 4, 4: 1, 2: 3, 3: 2, 5: 8, 8: 5, 6: 7, 7: 6}, {1: 2, 2: 1, 3: 4, 4: 3, 5: 6, 6: 5, 7: 8, 8: 7})


def boxes(source: BinaryIO | bytes, *wanted: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The type and content of each box of one level; only of the `wanted` types, if any are given."""
    file, start = io.BytesIO(source) if isinstance(source, bytes) else source, 0
    for _ in range(_MOST_BOXES):
        file.seek(start)
        if len(head := file.read(8)) < 8:
            return
        size, kind = struct.unpack(">I4s", head)
        size = int.from_bytes(file.read(8)) if size == 1 else size
        if (length := start + size - file.tell()) < 0:
            return
        if (not wanted or kind in wanted) and length <= limits.SIDECAR_BYTES:
            yield kind, file.read(length)
        start += size


def heif_orientation(file: BinaryIO) -> int:
    """EXIF's number for the container's own rotation, which decoders apply. The EXIF tag at best repeats it."""
    orientation = 1
    for kind, content in _main_properties(dict(boxes(next(boxes(file, b"meta"))[1][4:]))):
        if kind == b"irot":
            for _ in range(content[0] & 3):
                orientation = _TURNED[orientation]
        elif kind == b"imir":
            orientation = _MIRRORED[content[0] & 1][orientation]
    return orientation


def _main_properties(meta: dict[bytes, bytes]) -> list[tuple[bytes, bytes]]:
    """Those of the main picture, in the order in which they apply."""
    parts = dict(boxes(meta[b"iprp"]))
    every, table = list(boxes(parts[b"ipco"])), io.BytesIO(parts[b"ipma"])
    version, flags = struct.unpack(">BxxB4x", table.read(8))
    while item := table.read(4 if version else 2):
        code, mask = ("H", 0x7FFF) if flags & 1 else ("B", 0x7F)
        row = struct.Struct(f">{ord(table.read(1))}{code}")
        indices = [index & mask for index in row.unpack(table.read(row.size))]
        if int.from_bytes(item) == int.from_bytes(meta[b"pitm"][4:]):
            return [every[index - 1] for index in indices if index]
    return []
