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
    from faceverify.media.video import VideoTags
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
    people: tuple[str, ...] | None = None  # who is listed as being in it, with no place; None if there is no list
    redated: bool = False  # whether the sidecar gives another day than the file
    in_picasa: bool = False  # whether the folder's .picasa.ini has a section for it
    live_photo: str | None = None  # Apple's identifier for a photo and its clip
    seconds: float | None = None  # a video's length

    def upright(self, area_xyxy: tuple[float, ...]) -> Area:
        """From shares of the stored pixels to shares of the upright photo."""
        undoing = {6: 8, 8: 6}.get(self.orientation, self.orientation)
        return box_as_stored(area_xyxy, 1.0, 1.0, undoing)

    def as_stored(self, area_xyxy: tuple[float, ...]) -> Area:
        """From shares of the upright photo to shares of the stored pixels."""
        return box_as_stored(area_xyxy, 1.0, 1.0, self.orientation)


def read_metadata(source: bytes | StrPath, sidecar: StrPath | None = None) -> Metadata:
    """Read only headers. Raises PhotoError if the path cannot be opened, and never for damaged metadata."""
    from faceverify.media.apple import content_identifier
    from faceverify.media.headers import Header, read_header

    with io.BytesIO(source) if isinstance(source, bytes) else open_file(source) as file:
        head = file.read(formats.HEAD_BYTES)
        video = _video_tags(file) if formats.demuxer(head) else None
        header = Header(taken=video.taken) if video else read_header(file, head)
    beside, problem = _read_sidecar(sidecar) if sidecar else (None, None)
    packet = _packet(header)
    wanted = b"Region" in packet or b"PersonInImage" in packet or (not header.taken and b"Date" in packet)
    inside = _parsed(packet) if wanted else None
    own_time, sidecars_time = header.taken or (inside.taken() if inside else None), beside.taken() if beside else None
    with_regions = beside if beside and beside.has_region_list() else inside
    return Metadata(
        taken=sidecars_time or own_time,
        orientation=header.upright_by,
        stored_size=header.size,
        embedded=packet or None,
        regions=tuple(with_regions.regions(header.size)) if with_regions and not video else (),
        sidecar_problem=problem,
        people=tuple((beside and beside.people()) or (inside and inside.people()) or ()) or None,
        redated=bool(sidecars_time and sidecars_time[:10] != (own_time or "")[:10]),
        live_photo=video.live_photo if video else content_identifier(header.exif),
        seconds=video.seconds if video else None,
    )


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


def _video_tags(file: BinaryIO) -> "VideoTags":
    from faceverify.media.video import read_tags

    return read_tags(file)
