"""A photo's size, orientation, date and XMP packet, from the headers of each format. No pixels are read."""

import io
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO

from faceverify import limits
from faceverify.media import formats, tiff
from faceverify.media.boxes import HeifItems, boxes
from faceverify.media.dates import iso_time
from faceverify.media.pixels import ORIENTATIONS

_EXIF, _XMP, _EXTENDED_XMP = b"Exif\0\0", b"http://ns.adobe.com/xap/1.0/\0", b"http://ns.adobe.com/xmp/extension/\0"
_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_CANON_BOX = bytes.fromhex("85c0b687820f11e08111f4ce462b6a48")
_XMP_BOX = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
# What an EXIF orientation becomes after a further quarter turn anticlockwise, and after each of HEIF's two mirrorings.
_TURNED = {1: 8, 8: 3, 3: 6, 6: 1, 2: 5, 5: 4, 4: 7, 7: 2}
_MIRRORED = ({1: 4, 4: 1, 2: 3, 3: 2, 5: 8, 8: 5, 6: 7, 7: 6}, {1: 2, 2: 1, 3: 4, 4: 3, 5: 6, 6: 5, 7: 8, 8: 7})
_DAMAGE = (struct.error, zlib.error, ValueError, LookupError, OverflowError, OSError)
_MOST_PARTS = 100_000  # segments or chunks


@dataclass(slots=True)
class Header:
    size: tuple[int, int] = (0, 0)  # as stored
    height_at: int = 0  # where a JPEG states it
    orientation: int | None = None
    taken: str | None = None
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
    """Whatever could be read before any damage."""
    header = Header()
    with suppress(*_DAMAGE):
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
        elif formats.is_heif(head):
            _read_heif(file, header)
        elif head[8:12] == b"WEBP":
            _read_webp(file, header)
        else:
            _read_other(file, header)
    return header


def _read_other(file: BinaryIO, header: Header) -> None:
    from PIL import Image

    with suppress(Image.DecompressionBombError):
        header.size = Image.open(file, formats=formats.PILLOW_FORMATS).size


def _read_exif(block: bytes, header: Header) -> None:
    with suppress(*_DAMAGE):
        _read_tags(tiff.Directory(io.BytesIO(block.removeprefix(_EXIF))), header)


def _read_tags(first: tiff.Directory, header: Header) -> None:
    header.orientation = header.orientation or first.number(tiff.ORIENTATION) or None
    directories = (*first.below(tiff.EXIF), first)
    dates = (each.content(tag) for tag in (tiff.DATE_TAKEN, tiff.DATE_DIGITISED) for each in directories)
    header.taken = header.taken or next(filter(None, (iso_time(date.decode("latin-1")) for date in dates)), None)


def _read_jpeg(file: BinaryIO, header: Header, start: int = 0) -> None:
    position, extended = start + 2, {}
    for _ in range(_MOST_PARTS):
        file.seek(position)
        lead, marker, length = struct.unpack(">BBH", file.read(4))
        if lead != 0xFF or marker in (0, 0xFF):  # padding
            position += 1
            continue
        if marker == 0xDA:  # The pixels begin.
            break
        if marker in _FRAME_MARKERS:
            header.size, header.height_at = struct.unpack(">xHH", file.read(5))[::-1], position + 5
        elif marker == 0xE1:
            segment = file.read(max(0, length - 2))
            if segment.startswith(_EXIF):
                _read_exif(segment, header)
            elif segment.startswith(_XMP):
                header.xmp = header.xmp or segment.removeprefix(_XMP)
            elif segment.startswith(_EXTENDED_XMP) and position < limits.SIDECAR_BYTES:
                part = segment[len(_EXTENDED_XMP) + 36 :]  # after a digest and the whole length
                extended[part[:4]] = part[4:]
        position += 2 + length
    header.extended_xmp = b"".join(extended[offset] for offset in sorted(extended))


def _chunks(file: BinaryIO, position: int, wanted: tuple[bytes, ...], *, riff: bool) -> Iterator[tuple[bytes, int]]:
    """The type and length of each wanted chunk of a PNG or WebP file, with the file at its content."""
    for _ in range(_MOST_PARTS):
        file.seek(position)
        if len(head := file.read(8)) < 8:
            return
        kind, length = struct.unpack("<4sI", head) if riff else struct.unpack(">I4s", head)[::-1]
        if kind in wanted:
            yield kind, min(length, limits.SIDECAR_BYTES)
        position += 8 + length + (length % 2 if riff else 4)


def _read_png(file: BinaryIO, header: Header) -> None:
    for kind, length in _chunks(file, 8, (b"IHDR", b"eXIf", b"iTXt", b"tEXt", b"zTXt"), riff=False):
        content = file.read(length)
        keyword, _, text = content.partition(b"\0")
        if kind == b"IHDR":
            header.size = struct.unpack_from(">II", content)
        elif kind == b"eXIf":
            _read_exif(content, header)
        elif keyword == b"XML:com.adobe.xmp":
            header.xmp = _png_text(kind, text)
        elif keyword == b"Raw profile type exif":  # as ImageMagick and digiKam write it: a name, a length, then hex
            _read_exif(bytes.fromhex(_png_text(kind, text).split(None, 2)[2].decode()), header)


def _png_text(kind: bytes, content: bytes) -> bytes:
    if kind == b"tEXt":
        return content
    text = content[1:] if kind == b"zTXt" else content[2:].split(b"\0", 2)[2]
    return zlib.decompressobj().decompress(text, limits.SIDECAR_BYTES) if kind == b"zTXt" or content[0] else text


def _read_webp(file: BinaryIO, header: Header) -> None:
    for kind, length in _chunks(file, 12, (b"VP8X", b"VP8L", b"VP8 ", b"EXIF", b"XMP "), riff=True):
        if kind == b"EXIF":
            _read_exif(file.read(length), header)
        elif kind == b"XMP ":
            header.xmp = file.read(length)
        elif header.size == (0, 0):
            # Where each kind of chunk has the size: the first bit, the bits a side, their stride, and what to add.
            first, bits, stride, more = {b"VP8X": (32, 24, 24, 1), b"VP8L": (8, 14, 14, 1)}.get(kind, (48, 14, 16, 0))
            sides = int.from_bytes(file.read(10), "little") >> first
            header.size = sides % 2**bits + more, (sides >> stride) % 2**bits + more


def _read_tiff(file: BinaryIO, header: Header) -> None:
    first = tiff.Directory(file)
    header.size, header.xmp = _picture_size(first), first.content(tiff.XMP)
    with suppress(*_DAMAGE):
        _read_tags(first, header)
    # A raw file's first picture is often its thumbnail.
    header.size = max(map(_picture_size, (first, *first.below(tiff.SUBDIRECTORIES))))


def _picture_size(picture: tiff.Directory) -> tuple[int, int]:
    if len(cropped := picture.numbers(tiff.CROP_SIZE)) == 2:
        return cropped[0], cropped[1]
    if tiff.WIDTH in picture:
        return picture.number(tiff.WIDTH), picture.number(tiff.HEIGHT)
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


def _read_heif(file: BinaryIO, header: Header) -> None:
    """The container's own rotation counts, as in every decoder. The EXIF tag at best repeats it."""
    items, header.orientation = HeifItems(file), 1
    for kind, content in items.properties():
        if kind == b"ispe":
            header.size = struct.unpack_from(">II", content, 4)
        elif kind == b"clap":  # A small or odd-sized picture is stored padded.
            width, per_width, height, per_height = struct.unpack_from(">4I", content)
            width, height = width // (per_width or 1), height // (per_height or 1)
            header.size = (height, width) if header.orientation >= 5 else (width, height)
        elif kind == b"irot":
            for _ in range(content[0] & 3):
                header.orientation = _TURNED[header.orientation]
        elif kind == b"imir":
            header.orientation = _MIRRORED[content[0] & 1][header.orientation]
    header.xmp, exif = items.block(b"mime"), items.block(b"Exif")
    _read_exif(exif[4 + int.from_bytes(exif[:4]) :], header)
