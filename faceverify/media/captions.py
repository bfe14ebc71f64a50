"""The keywords, caption and credits that a photo holds outside XMP, in IPTC's older records and in EXIF."""

from contextlib import suppress
from typing import Any

from PIL import ExifTags, Image, IptcImagePlugin, JpegImagePlugin, TiffImagePlugin

from faceverify.media import formats
from faceverify.media.sources import open_file

# By the XMP field that stands for each, as the Metadata Working Group's guidelines pair them.
_IPTC = {"dc:subject": 25, "dc:title": 5, "dc:description": 120, "dc:creator": 80, "dc:rights": 116}
_EXIF = {
    "dc:description": ExifTags.Base.ImageDescription,
    "dc:creator": ExifTags.Base.Artist,
    "dc:rights": ExifTags.Base.Copyright,
}
_APPLICATION_RECORD = 2


def captions_of(path: str) -> dict[str, list[str]]:
    """The captions of a JPEG or a TIFF file, by XMP field. Only headers are read, and damaged ones give nothing."""
    with open_file(path) as file, suppress(OSError, SyntaxError, ValueError, LookupError, TypeError):
        head = file.read(formats.HEAD_BYTES)
        file.seek(0)
        if head.startswith(formats.JPEG):
            return _captions(JpegImagePlugin.JpegImageFile(file))
        if head.startswith(formats.TIFF):
            return _captions(TiffImagePlugin.TiffImageFile(file))
    return {}


def _captions(image: Image.Image) -> dict[str, list[str]]:
    iptc, exif = IptcImagePlugin.getiptcinfo(image) or {}, image.getexif()  # type: ignore[arg-type]
    fields = {field: _texts(iptc.get((_APPLICATION_RECORD, number))) for field, number in _IPTC.items()}
    fields = {field: texts or _texts(exif.get(_EXIF.get(field, -1))) for field, texts in fields.items()}
    return {field: texts for field, texts in fields.items() if texts}


def _texts(value: Any) -> list[str]:
    values = value if isinstance(value, list) else [value]
    # Pillow reads EXIF's text as Latin-1, whatever it is.
    raw = (one.encode("latin-1") if isinstance(one, str) else one for one in values if isinstance(one, str | bytes))
    return [text for text in (_decoded(one).strip("\0 ") for one in raw) if text]


def _decoded(raw: bytes) -> str:
    """Text from UTF-8 or Windows-1252. Programs write either, whatever the standards say, and seldom state which."""
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("cp1252", "replace")
