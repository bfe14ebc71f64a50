"""A photo's size, orientation, date and XMP packet, from the headers of each format. No pixels are read."""

import io
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, BinaryIO

from PIL import Image, JpegImagePlugin, PngImagePlugin
from PIL.ExifTags import Base as Tag

from faceverify.media import formats, tiff
from faceverify.media.boxes import boxes, heif_picture
from faceverify.media.dates import iso_time
from faceverify.media.pixels import ORIENTATIONS

_XMP, _EXTENDED_XMP = b"http://ns.adobe.com/xap/1.0/\0", b"http://ns.adobe.com/xmp/extension/\0"
_CANON_BOX = bytes.fromhex("85c0b687820f11e08111f4ce462b6a48")
_XMP_BOX = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
_DAMAGE = Exception  # Pillow raises a dozen unrelated types.


@dataclass(slots=True)
class Header:
    size: tuple[int, int] = (0, 0)  # as stored
    orientation: int | None = None
    taken: str | None = None
    exif: bytes = b""
    xmp: bytes = b""
    extended_xmp: bytes = b""  # what did not fit in a JPEG's one segment

    @property
    def upright_by(self) -> int:
        """The orientation to apply. Without an EXIF tag XMP's counts, as it does in Pillow."""
        orientation = self.orientation
        if orientation is None and (match := re.search(rb'tiff:Orientation(?:="|>)([0-9])', self.xmp)):
            orientation = int(match[1])
        return orientation if orientation and orientation in ORIENTATIONS else 1


def read_header(file: BinaryIO, head: bytes) -> Header:
    """Read a file's header, as far as it can be read before any damage."""
    header = Header()
    file.seek(0)
    with suppress(_DAMAGE):
        if head.startswith(formats.JPEG):
            _read_jpeg(file, header)
        elif head.startswith(formats.PNG):
            _read_png(file, header)
        elif head.startswith(formats.TIFF + formats.TIFF_LIKE_RAW):
            _read_tiff(file, header)
        elif head.startswith(formats.FUJI_RAW):
            _read_jpeg(file, header, int.from_bytes(head[84:88]))
        elif formats.is_cr3(head):
            _read_cr3(file, header)
        elif formats.is_heic(head):
            _read_heic(file, header)
        else:
            image = Image.open(file, formats=formats.PILLOW_FORMATS)
            header.size = image.size
            _read_info(image.info, header)
    return header


def _read_info(info: dict[Any, Any], header: Header) -> None:
    header.xmp = header.xmp or info.get("xmp") or b""
    _read_exif(info.get("exif") or b"", header)


def _read_exif(block: bytes, header: Header) -> None:
    header.exif = header.exif or block
    with suppress(_DAMAGE):
        _read_tags(tiff.Directory(io.BytesIO(re.sub(rb"^(Exif\0\0)+", b"", block))), header)


def _read_tags(first: tiff.Directory, header: Header) -> None:
    header.orientation = header.orientation or first.number(Tag.Orientation) or None
    directories = (*first.below(Tag.ExifOffset), first)
    dates = (_as_bytes(each.get(tag)) for tag in (Tag.DateTimeOriginal, Tag.DateTimeDigitized) for each in directories)
    header.taken = header.taken or next(filter(None, (iso_time(date.decode("latin-1")) for date in dates)), None)


def _as_bytes(value: object) -> bytes:
    """A tag's text as bytes. Pillow gives a string, bytes or a tuple, by the type that the file's writer chose."""
    value = value[0] if isinstance(value, tuple) and value else value
    return value.encode("latin-1") if isinstance(value, str) else value if isinstance(value, bytes) else b""


def _read_jpeg(file: BinaryIO, header: Header, start: int = 0) -> None:
    file.seek(start)
    image = JpegImagePlugin.JpegImageFile(file)
    segments = [content for marker, content in image.applist if marker == "APP1"]
    # After a digest and the whole length, each part of an extension has its offset.
    parts = sorted({each[len(_EXTENDED_XMP) + 36 :] for each in segments if each.startswith(_EXTENDED_XMP)})
    header.size, header.extended_xmp = image.size, b"".join(part[4:] for part in parts)
    header.xmp = next((each.removeprefix(_XMP) for each in segments if each.startswith(_XMP)), b"")
    _read_info(image.info, header)


def _read_png(file: BinaryIO, header: Header) -> None:
    """Read a PNG's chunks directly. Pillow's image would have to be decoded to reach those after its pixels."""
    file.seek(8)
    chunks = PngImagePlugin.PngStream(file)
    with suppress(_DAMAGE):
        while (chunk := chunks.read())[0] != b"IEND":
            if chunk[0] in (b"IHDR", b"eXIf", b"iTXt", b"tEXt", b"zTXt"):
                chunks.call(*chunk)
            file.seek(chunk[1] + chunk[2] + 4)
    header.size, info = chunks.im_size, chunks.im_info
    for kind in ("exif", "xmp"):  # as ImageMagick and digiKam write them: a name, a length, then hex
        with suppress(KeyError, ValueError, IndexError):
            info.setdefault(kind, bytes.fromhex(info[f"Raw profile type {kind}"].split(None, 2)[2]))
    header.xmp = info.get("xmp") or _as_bytes(info.get("XML:com.adobe.xmp"))
    _read_info(info, header)


def _read_tiff(file: BinaryIO, header: Header) -> None:
    first = tiff.Directory(file)
    header.size, header.xmp = _picture_size(first), _as_bytes(first.get(Tag.XMLPacket))
    with suppress(_DAMAGE):
        _read_tags(first, header)
    # A raw file's first picture is often its thumbnail.
    header.size = max(map(_picture_size, (first, *first.below(Tag.SubIFDs))))


def _picture_size(picture: tiff.Directory) -> tuple[int, int]:
    if len(cropped := picture.numbers(Tag.DefaultCropSize)) == 2:
        return cropped[0], cropped[1]
    if Tag.ImageWidth in picture:
        return picture.number(Tag.ImageWidth), picture.number(Tag.ImageLength)
    top, left, bottom, right = map(picture.number, (4, 5, 6, 7))  # the borders of a Panasonic sensor
    return max(0, right - left), max(0, bottom - top)


def _read_cr3(file: BinaryIO, header: Header) -> None:
    for kind, content in boxes(file, b"moov", b"uuid"):
        if content.startswith(_XMP_BOX):
            header.xmp = content[16:]
        for _, inner in boxes(content, b"uuid") if kind == b"moov" else ():
            if inner.startswith(_CANON_BOX):
                blocks = dict(boxes(inner[16:], b"CMT1", b"CMT2"))
                header.size = _picture_size(tiff.Directory(io.BytesIO(blocks[b"CMT1"])))
                for block in blocks.values():
                    _read_exif(block, header)


def _read_heic(file: BinaryIO, header: Header) -> None:
    import pillow_heif

    header.orientation = heif_picture(file).orientation
    file.seek(0)
    upright = pillow_heif.open_heif(file)
    header.size = upright.size[::-1] if header.orientation >= 5 else upright.size
    _read_info(upright.info, header)
