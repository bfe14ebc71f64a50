"""The directories of tags in TIFF files, EXIF blocks and most raw files.

Pillow reads them too, but knows neither Olympus's nor Panasonic's variant, and is several times slower.
"""

import struct
from typing import BinaryIO

from faceverify import limits

WIDTH, HEIGHT, DEPTH, CROP_SIZE, ORIENTATION = 256, 257, 32997, 50720, 274
BITS, PHOTOMETRIC, SAMPLES, PLANAR, EXTRA_SAMPLES = 258, 262, 277, 284, 338
SUBDIRECTORIES, EXIF, XMP, DNG_VERSION = 330, 34665, 700, 50706
DATE_TAKEN, DATE_DIGITISED = 36867, 36868

_TYPES = {1: "B", 2: "B", 3: "H", 4: "I", 5: "2I", 7: "B", 13: "I", 16: "Q", 18: "Q"}
_MOST_ENTRIES, _MOST_SUBDIRECTORIES = 1000, 16


class Directory:
    """The first directory, or the one at `offset`. A damaged one raises struct.error, ValueError or OverflowError."""

    def __init__(self, file: BinaryIO, offset: int | None = None) -> None:
        file.seek(0)
        head = file.read(16)
        self._file, self._order = file, "<" if head[:2] == b"II" else ">"
        is_big = head[2:4] in (b"+\0", b"\0+")
        self._pointer = self._order + ("Q" if is_big else "I")
        count, entry = (self._order + part for part in (("Q", "HHQ8s") if is_big else ("H", "HHI4s")))
        file.seek(offset or struct.unpack_from(self._pointer, head, 8 if is_big else 4)[0])
        (entries,), size = struct.unpack(count, file.read(struct.calcsize(count))), struct.calcsize(entry)
        table = file.read(min(entries, _MOST_ENTRIES) * size)
        self._entries = {row[0]: row for row in struct.iter_unpack(entry, table[: len(table) // size * size])}

    def __contains__(self, tag: int) -> bool:
        return tag in self._entries

    def content(self, tag: int) -> bytes:
        """A tag's value as it is stored; empty if there is none."""
        _, kind, count, inline = self._entries.get(tag, (tag, 0, 0, b""))
        if kind not in _TYPES or (length := count * struct.calcsize("=" + _TYPES[kind])) > limits.SIDECAR_BYTES:
            return b""
        if length <= len(inline):
            return inline[:length]
        self._file.seek(struct.unpack(self._pointer, inline)[0])
        return self._file.read(length)

    def numbers(self, tag: int) -> list[int]:
        if not (content := self.content(tag)):
            return []
        rows = struct.iter_unpack(self._order + _TYPES[self._entries[tag][1]], content)
        return [row[0] // (row[1] or 1) if row[1:] else row[0] for row in rows]

    def number(self, tag: int, default: int = 0) -> int:
        return next(iter(self.numbers(tag)), default)

    def below(self, tag: int) -> list["Directory"]:
        """The directories that a tag points to."""
        return [Directory(self._file, offset) for offset in self.numbers(tag)[:_MOST_SUBDIRECTORIES] if offset]
