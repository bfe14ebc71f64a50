"""The identifier that an iPhone writes into both the photo and the clip of a Live Photo."""

import io
from contextlib import suppress

from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from faceverify.media import tiff

_MAKER_NOTE, _DIRECTORY_AT, _CONTENT_IDENTIFIER = b"Apple iOS\0", 14, 0x11


def content_identifier(exif: bytes) -> str | None:
    with suppress(Exception):  # Pillow raises a dozen unrelated types.
        if _MAKER_NOTE in exif:
            (details,) = tiff.Directory(io.BytesIO(exif.removeprefix(b"Exif\0\0"))).below(Tag.ExifOffset)
            # The note is a directory of its own, whose offsets count from its start.
            (note := io.BytesIO(details[Tag.MakerNote])).seek(_DIRECTORY_AT)
            (tags := ImageFileDirectory_v2(b"MM\0*\0\0\0\0")).load(note)
            return str(tags[_CONTENT_IDENTIFIER])
    return None
