"""The directories of tags in TIFF files, EXIF blocks and most raw files."""

from contextlib import suppress
from typing import BinaryIO

from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from faceverify.media import formats

_SENSOR_DATA = (32803, 34892)  # the codes for a colour filter array and for linear raw
_MOST_SUBDIRECTORIES = 16


class Directory(ImageFileDirectory_v2):
    """The first directory, or the one at `offset`. Pillow reads it, whatever the maker put for TIFF's signature."""

    def __init__(self, file: BinaryIO, offset: int | None = None) -> None:
        file.seek(0)
        head, self._file = file.read(16), file
        super().__init__(b"II+\0" + head[4:] if b"+" in head[2:4] else b"II*\0" + head[4:8], prefix=head[:2])
        file.seek(offset or self.next)
        self.load(file)

    def numbers(self, tag: int) -> list[int]:
        value = self.get(tag, ())
        return list(map(int, value if isinstance(value, tuple | bytes) else (value,)))

    def number(self, tag: int, default: int = 0) -> int:
        return next(iter(self.numbers(tag)), default)

    def below(self, tag: int) -> list["Directory"]:
        """The directories that a tag points to."""
        return [Directory(self._file, offset) for offset in self.numbers(tag)[:_MOST_SUBDIRECTORIES] if offset]


def is_raw(file: BinaryIO, name: str) -> bool:
    """Whether it is a raw file.

    Many look like a TIFF file of a thumbnail, so for TIFF files the extension counts too.
    """
    head = file.read(16)
    if not head.startswith(formats.TIFF):
        return head.startswith((formats.FUJI_RAW, *formats.TIFF_LIKE_RAW)) or formats.is_cr3(head)
    if head[8:11] == b"CR\2" or name.lower().endswith(formats.RAW_SUFFIXES):
        return True
    with suppress(Exception):  # Decoding it as a TIFF will report the damage.
        first = Directory(file)
        kinds = (each.number(Tag.PhotometricInterpretation) for each in (first, *first.below(Tag.SubIFDs)))
        return Tag.DNGVersion in first or any(kind in _SENSOR_DATA for kind in kinds)
    return False
