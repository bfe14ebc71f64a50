"""The nested boxes of ISO base media files, for what no library tells: a HEIC's layout, and a CR3's metadata."""

import io
import struct
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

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


class HeifPicture(NamedTuple):
    """`orientation` is EXIF's number for the container's own rotation. The EXIF tag at best repeats it.

    `tiles` are the items that fill the picture, row by row; none if it is cropped or composed in another way.
    `colours` are the matrix's code and whether the range is full, where the container states them.
    """

    orientation: int
    tiles: list[int]
    tile_size: tuple[int, int]
    colours: tuple[int, bool] | None


def heif_picture(file: BinaryIO) -> HeifPicture:
    """How the main picture is stored."""
    meta = dict(boxes(next(boxes(file, b"meta"))[1][4:]))
    main, properties = int.from_bytes(meta[b"pitm"][4:]), _properties(meta)
    own, orientation = properties.get(main, []), 1
    for kind, content in own:
        if kind == b"irot":
            for _ in range(content[0] & 3):
                orientation = _TURNED[orientation]
        elif kind == b"imir":
            orientation = _MIRRORED[content[0] & 1][orientation]

    tiles = _grid_tiles(meta, main) or [main]
    first = properties.get(tiles[0], [])
    edits = {kind for tile in tiles if tile != main for kind, _ in properties.get(tile, [])} & {
        b"irot",
        b"imir",
        b"clap",
    }
    is_plain = b"hvcC" in dict(first) and b"clap" not in dict(own) and not edits
    size = dict(first).get(b"ispe", b"")
    stated = (box for kind, box in (*own, *first) if kind == b"colr" and box.startswith(b"nclx"))
    colours = next(((int.from_bytes(box[8:10]), box[10:] >= b"\x80") for box in stated), None)
    tile_size = int.from_bytes(size[4:8]), int.from_bytes(size[8:12])
    return HeifPicture(orientation, tiles if is_plain else [], tile_size, colours)


def _grid_tiles(meta: dict[bytes, bytes], item: int) -> list[int]:
    """The item numbers of a grid's tiles. Empty if the item is no grid, or if the file has over 65,535 items."""
    number, references = item.to_bytes(4)[2:], meta.get(b"iref", b"")
    entries = (entry for _, entry in boxes(meta.get(b"iinf", b"")[6:], b"infe"))
    if references[:1] == b"\0" and any(entry[4:12] == number + b"\0\0grid" for entry in entries):
        for _, reference in boxes(references[4:], b"dimg"):
            if reference.startswith(number):
                return [int.from_bytes(reference[start : start + 2]) for start in range(4, len(reference), 2)]
    return []


def _properties(meta: dict[bytes, bytes]) -> dict[int, list[tuple[bytes, bytes]]]:
    """The properties of each item, in the order in which they apply."""
    parts, properties = dict(boxes(meta[b"iprp"])), {}
    every, table = list(boxes(parts[b"ipco"])), io.BytesIO(parts[b"ipma"])
    version, flags = struct.unpack(">BxxB4x", table.read(8))
    while item := table.read(4 if version else 2):
        code, mask = ("H", 0x7FFF) if flags & 1 else ("B", 0x7F)
        row = struct.Struct(f">{ord(table.read(1))}{code}")
        indices = [index & mask for index in row.unpack(table.read(row.size))]
        properties[int.from_bytes(item)] = [every[index - 1] for index in indices if index]
    return properties
