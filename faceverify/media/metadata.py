"""When a photo or video was taken, which way up it is stored, and whom its face tags name."""

import io
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO

from faceverify.errors import FaceVerifyError
from faceverify.media import formats
from faceverify.media.pixels import box_as_stored
from faceverify.media.regions import Area, Region
from faceverify.media.sources import open_file
from faceverify.system.files import StrPath

if TYPE_CHECKING:
    from faceverify.media.headers import Header
    from faceverify.media.xmp import Xmp


@dataclass(frozen=True)
class Metadata:
    """What a file and its sidecar say. Whatever is missing or damaged is left empty."""

    taken: str | None = None  # "2019-07-04T13:05:00", by the camera's clock
    orientation: int = 1  # as in EXIF
    stored_size: tuple[int, int] = (0, 0)  # width and height before the orientation is applied
    embedded: bytes | None = None  # the file's own XMP packet
    regions: tuple[Region, ...] = ()  # the sidecar's if it has a list of them, else the file's own
    sidecar_problem: str | None = None

    def upright(self, area_xyxy: tuple[float, ...]) -> Area:
        """From shares of the stored pixels to shares of the upright photo."""
        undoing = {6: 8, 8: 6}.get(self.orientation, self.orientation)
        return box_as_stored(area_xyxy, 1.0, 1.0, undoing)

    def as_stored(self, area_xyxy: tuple[float, ...]) -> Area:
        """From shares of the upright photo to shares of the stored pixels."""
        return box_as_stored(area_xyxy, 1.0, 1.0, self.orientation)


def read_metadata(source: bytes | StrPath, sidecar: StrPath | None = None) -> Metadata:
    """Read only headers. Raises PhotoError if the path cannot be opened, and never for damaged metadata."""
    from faceverify.media.headers import Header, read_header

    with io.BytesIO(source) if isinstance(source, bytes) else open_file(source) as file:
        head = file.read(formats.HEAD_BYTES)
        is_video = formats.demuxer(head) is not None
        header = Header(taken=_video_time(file)) if is_video else read_header(file, head)
    beside, problem = _read_sidecar(sidecar) if sidecar else (None, None)
    packet = _packet(header)
    taken, regions = (beside and beside.taken()) or header.taken, []
    if beside and beside.has_region_list():
        regions, wants_regions = [] if is_video else beside.regions(header.size), False
    else:
        wants_regions = b"Region" in packet
    if (wants_regions or (not taken and b"Date" in packet)) and (inside := _parsed(packet)):
        taken, regions = taken or inside.taken(), inside.regions(header.size) if wants_regions else regions
    return Metadata(taken, header.upright_by, header.size, packet or None, tuple(regions), problem)


def _packet(header: "Header") -> bytes:
    packet = header.xmp.rstrip(b"\0")
    try:
        packet.decode()
    except UnicodeDecodeError:  # Some programs write Latin-1, against the standard.
        packet = packet.decode("latin-1").replace("\xef\xbb\xbf", "\ufeff").encode()
    # An extension is mostly a phone's depth map, but a long list of regions is put there too.
    if b"Region" in header.extended_xmp and (main := _parsed(packet)) and (extension := _parsed(header.extended_xmp)):
        main.merge_missing(extension)
        return main.to_bytes()
    return packet


def _parsed(packet: bytes) -> "Xmp | None":
    from faceverify.media.xmp import Xmp

    with suppress(FaceVerifyError):
        return Xmp(packet)
    return None


def _read_sidecar(path: StrPath) -> tuple["Xmp | None", str | None]:
    from faceverify.media.xmp import read_xmp

    try:
        return read_xmp(path), None
    except FaceVerifyError as error:
        return None, str(error)


def _video_time(file: BinaryIO) -> str | None:
    from faceverify.media.video import creation_time

    return creation_time(file)
