"""The nested boxes of ISO base media files: HEIC, AVIF and Canon's CR3."""

import io
import struct
from collections.abc import Iterator
from typing import BinaryIO

from faceverify import limits

_MOST_BOXES = 100_000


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


class HeifItems:
    """The pictures and metadata blocks that a HEIC or AVIF file lists."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._meta = dict(boxes(next(boxes(file, b"meta"), (b"", b""))[1][4:]))
        self._primary = int.from_bytes(self._meta[b"pitm"][4:])

    def properties(self) -> list[tuple[bytes, bytes]]:
        """The main picture's size, rotation and so on, in the order in which they apply."""
        parts = dict(boxes(self._meta[b"iprp"]))
        every, table = list(boxes(parts[b"ipco"])), _Numbers(parts[b"ipma"])
        version, index_bytes = table.take(1), 1 + (table.take(3) & 1)
        for _ in range(table.take(4)):
            item = table.take(4 if version else 2)
            indices = [table.take(index_bytes) % 2 ** (8 * index_bytes - 1) for _ in range(table.take(1))]
            if item == self._primary:
                return [every[index - 1] for index in indices if index]
        return []

    def block(self, kind: bytes) -> bytes:
        """The main picture's block of a type, b"Exif" or b"mime"; empty if it has none."""
        listing, of_others = self._meta[b"iinf"], self._describing_others()
        for _, entry in boxes(listing[8 if listing[0] else 6 :], b"infe"):
            end = 8 if entry[0] == 3 else 6
            item, is_kind = int.from_bytes(entry[4:end]), entry[end + 2 : end + 6] == kind
            if is_kind and item not in of_others and (kind != b"mime" or b"rdf+xml" in entry):
                return self._content(item)
        return b""

    def _describing_others(self) -> set[int]:
        """Depth maps and gain maps have XMP of their own."""
        references, others = self._meta.get(b"iref", b"\0"), set()
        width = 4 if references[0] else 2
        for _, content in boxes(references[4:], b"cdsc"):
            row = _Numbers(content)
            item = row.take(width)
            if self._primary not in [row.take(width) for _ in range(row.take(2))]:
                others.add(item)
        return others

    def _content(self, wanted: int) -> bytes:
        table = _Numbers(self._meta[b"iloc"])
        version, _, sizes = table.take(1), table.take(3), table.take(2)
        offset_bytes, length_bytes, base_bytes, index_bytes = (sizes >> shift & 15 for shift in (12, 8, 4, 0))
        width = 4 if version == 2 else 2
        for _ in range(table.take(width) if length_bytes else 0):
            item, is_inline, _ = table.take(width), version and table.take(2) & 15 == 1, table.take(2)
            base, source = table.take(base_bytes), io.BytesIO(self._meta[b"idat"]) if is_inline else self._file
            content = bytearray()
            for _ in range(table.take(2)):
                table.take(index_bytes if version else 0)
                offset, length = table.take(offset_bytes), table.take(length_bytes)
                if item == wanted and len(content) + length <= limits.SIDECAR_BYTES:
                    source.seek(base + offset)
                    content += source.read(length)
            if item == wanted:
                return bytes(content)
        return b""


class _Numbers(io.BytesIO):
    def take(self, length: int) -> int:
        if len(content := self.read(length)) < length:
            raise ValueError("a box is cut short")
        return int.from_bytes(content)
