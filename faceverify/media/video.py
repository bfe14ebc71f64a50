"""Sampled, upright frames of a video, streamed from its file."""

import io
import itertools
import math
import re
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import BinaryIO, NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.sidedata.sidedata import SideDataContainer, Type
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from faceverify import limits
from faceverify.errors import PhotoError
from faceverify.media import formats
from faceverify.media.dates import iso_time
from faceverify.media.pixels import Photo
from faceverify.media.sources import check_pixels, open_file, photo_label
from faceverify.system.files import StrPath

# Seconds. Where a key frame comes every second or less, as from most phones, no other frame is decoded.
_SAMPLE_EVERY = 0.45
_WAIT_FOR_KEY_FRAME = 1.1
_LONGEST_MPEG_STEP = 10
_UNFINISHED_AVI = 2**30  # the number of frames stated by a writer that could not go back to the header
_MOST_HELD_PACKETS, _MOST_HELD_BYTES = 600, 32 * 2**20
_MOST_FAILED = 0.1  # the share of packets that may fail to decode; players pass over a glitch too
_MOST_MISSING = 0.1  # the share of the stated length that may be missing
# EXIF's number for the signs of a display matrix's a, b, c and d.
_ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}
# Apple's is local time. The standard one is UTC on most phones, with no zone to correct it by.
_DATE_KEYS = ("com.apple.quicktime.creationdate", "creation_time", "date")
_UNSET_CLOCK = ("1904-01-01", "1970-01-01")
# An AVCHD camcorder puts tags of four bytes into each key frame. Two hold its clock's time, in binary-coded decimal.
_CAMCORDER_TIME = re.compile(rb"MDPM.(?:.{5}){0,9}?\x18.(...)\x19(....)", re.DOTALL)


class _IntraRefreshError(Exception):
    """A key frame gave no picture. With intra refresh, H.264 marks as key a frame that renews only a strip."""


def sampled_frames(
    source: StrPath | bytes, long_side: int, step: float | None = None
) -> Generator[tuple[float, Photo], None, None]:
    """One or two frames a second, each with its time; shrunk, but not to a longer side below `long_side`.

    With `step`, every frame is decoded, so as to give one after each so many seconds.
    """
    label = photo_label(source)
    with io.BytesIO(source) if isinstance(source, bytes) else open_file(source) as file:
        if file.seek(0, io.SEEK_END) > limits.VIDEO_BYTES:
            raise PhotoError(label, f"larger than the limit of {limits.VIDEO_BYTES >> 30} GiB; cut it into parts")
        try:
            last = -math.inf
            for skips_to_keys in (False,) if step else (True, False):
                with suppress(_IntraRefreshError), _container(file) as container:
                    video = _Video(container, label, skips_to_keys)
                    for time, frame in video.samples(last, step):
                        last = time
                        yield round(max(time, 0), 2), video.photo(frame, long_side)
                    return
        except av.FFmpegError as error:
            raise _damaged(label, str(error.strerror).lower()) from error


class VideoTags(NamedTuple):
    taken: str | None = None
    seconds: float | None = None
    live_photo: str | None = None  # Apple's identifier for the photo and its clip


def read_tags(file: BinaryIO) -> VideoTags:
    with suppress(av.FFmpegError, OSError, ValueError), _container(file) as container:
        tags = {key.lower(): value for key, value in container.metadata.items()}
        seconds = container.duration and container.duration / av.time_base
        return VideoTags(_creation_time(container, tags), seconds, tags.get("com.apple.quicktime.content.identifier"))
    return VideoTags()


def _creation_time(container: InputContainer, tags: dict[str, str]) -> str | None:
    if container.format.name == "mpegts" and container.streams.video:
        key_frames = (packet for packet in itertools.islice(container.demux(video=0), 60) if packet.is_keyframe)
        if found := _CAMCORDER_TIME.search(bytes(next(key_frames, b"")).replace(b"\0\0\3", b"\0\0")):
            return iso_time("{:02x}{:02x}-{:02x}-{:02x}T{:02x}:{:02x}:{:02x}".format(*found[1], *found[2]))
    times = (iso_time(tags.get(key, "")) for key in _DATE_KEYS)
    return next((time for time in times if time and not time.startswith(_UNSET_CLOCK)), None)


def _container(file: BinaryIO) -> InputContainer:
    """Open a video with one demuxer and no protocol, so that no content can make FFmpeg open anything else."""
    file.seek(0)
    demuxer = formats.demuxer(file.read(formats.HEAD_BYTES))
    file.seek(0)
    only = {"protocol_whitelist": "none", "format_whitelist": str(demuxer)}
    probing = {"max_pixels": str(limits.VIDEO_PIXELS), "threads": "1"}
    return av.open(file, "r", format=demuxer, options=probing, container_options=only, metadata_errors="replace")


class _Video:
    def __init__(self, container: InputContainer, label: str, skips_to_keys: bool) -> None:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.disposition & av.stream.Disposition.attached_pic:
            raise PhotoError(label, "the video has no pictures; use another copy")
        if stream.codec_context is None or stream.time_base is None:
            raise PhotoError(label, "the video's codec is not known; convert it to H.264")
        self._container, self._stream, self._label = container, stream, label
        self._decoder, self._reformatter = stream.codec_context, VideoReformatter()
        self._skips_to_keys = skips_to_keys
        self._tick = float(stream.time_base)
        self._start = (container.start_time or 0) / av.time_base
        self._fed = self._failed = 0
        check_pixels(self._decoder.width * self._decoder.height, limits.VIDEO_PIXELS, label)
        self._check_length(self._stated_length())
        self._decoder.options = {"max_pixels": str(limits.VIDEO_PIXELS)}
        self._decoder.thread_count = 1  # Files are read in parallel, and each thread would hold frames of its own.

    def samples(self, last: float, step: float | None) -> Iterator[tuple[float, av.VideoFrame]]:
        """The sampled frames after the time `last`, each with its time."""
        self._decoder.skip_frame = "DEFAULT" if step else "NONREF"
        awaited = None  # the stamp of a key frame that has not yet come out of the decoder
        for packet in self._needed_packets():
            if packet is not None and self._is_key(packet) and self._decoder.name == "h264":
                awaited = packet.pts
            for frame in (frame for frame in self._decode(packet) if not frame.is_corrupt):
                if frame.pict_type == PictureType.I:
                    awaited = None
                if awaited is not None and (frame.pts or 0) >= awaited:
                    raise _IntraRefreshError
                if (time := (frame.pts or 0) * self._tick) >= last + (step or _SAMPLE_EVERY):
                    last = time
                    yield time, frame
            if awaited is not None and packet is None:
                raise _IntraRefreshError
        if last == -math.inf or self._failed > _MOST_FAILED * self._fed:
            raise _damaged(self._label, "its frames cannot be decoded")

    def photo(self, frame: av.VideoFrame, long_side: float) -> Photo:
        return frame_as_photo(frame, long_side, float(self._stream.sample_aspect_ratio or 1), self._reformatter)

    def _needed_packets(self) -> Iterator[av.Packet | None]:
        """The packets to decode, with None wherever the decoder has to restart.

        Packets are held back for a while, since a key frame that comes soon makes decoding them needless.
        """
        held: list[av.Packet] = []
        fed_until = last_key = -math.inf
        keys_are_frequent = False
        for time, packet in self._timed_packets():
            if self._is_key(packet):
                keys_are_frequent, last_key = time - last_key <= _WAIT_FOR_KEY_FRAME, time
                held.clear()
                yield None
            held.append(packet)
            is_due = time - fed_until >= (_SAMPLE_EVERY if self._is_key(packet) else _WAIT_FOR_KEY_FRAME)
            if is_due or len(held) > _MOST_HELD_PACKETS or sum(each.size for each in held) > _MOST_HELD_BYTES:
                yield from held
                held.clear()
                fed_until = time
        yield from () if keys_are_frequent else held
        yield None

    def _is_key(self, packet: av.Packet) -> bool:
        return packet.is_keyframe and self._skips_to_keys

    def _timed_packets(self) -> Iterator[tuple[float, av.Packet]]:
        """The video's packets, restamped to count from its start. Joined MPEG files restart their clock midway."""
        step = round(1 / (self._tick * float(self._stream.average_rate or 25)))
        longest_step = _LONGEST_MPEG_STEP if self._container.format.name.startswith("mpeg") else math.inf
        shift, clock, reached = -round(self._start / self._tick), None, 0.0
        for packet in self._container.demux():
            stamp = packet.pts if packet.dts is None else packet.dts
            if stamp is not None and packet.time_base:  # The sound may outlast the pictures.
                reached = max(reached, (stamp + (packet.duration or 0)) * float(packet.time_base) - self._start)
            if packet.stream_index != self._stream.index or not packet.size:
                continue
            if stamp is None:
                stamp = (0 if clock is None else clock + step) - shift
            elif clock is not None and not -0.5 < (stamp + shift - clock) * self._tick < longest_step:
                shift = clock + step - stamp
            clock = stamp + shift
            packet.pts, packet.dts = (stamp if packet.pts is None else packet.pts) + shift, clock
            self._check_length(clock * self._tick)
            yield clock * self._tick, packet
        if reached < (1 - _MOST_MISSING) * (stated := self._stated_length()) - _SAMPLE_EVERY:
            raise _damaged(self._label, f"it ends after {reached:.0f} of {stated:.0f} seconds")

    def _decode(self, packet: av.Packet | None) -> list[av.VideoFrame]:
        self._fed += packet is not None
        try:
            return self._decoder.decode(packet) if self._fed else []
        except av.InvalidDataError:
            self._failed += 1
            return []
        finally:
            if packet is None and self._fed:
                self._decoder.flush_buffers()

    def _stated_length(self) -> float:
        """The length that the container states, in seconds; 0 if it has none, or FFmpeg only guesses it."""
        kind, duration = self._container.format.name, (self._container.duration or 0) / av.time_base
        if kind == "avi":
            return self._stream.frames % _UNFINISHED_AVI * self._tick
        if kind.startswith("matroska"):  # It states the time of its end.
            return duration - max(self._start, 0)
        return 0 if kind.startswith("mpeg") else duration

    def _check_length(self, seconds: float) -> None:
        if seconds > limits.VIDEO_SECONDS:
            hours = limits.VIDEO_SECONDS / 3600
            raise PhotoError(self._label, f"longer than the limit of {hours:g} hours; cut it into parts")


def frame_as_photo(frame: av.VideoFrame, long_side: float, pixel_aspect: float, reformatter: VideoReformatter) -> Photo:
    """The frame with square pixels, shrunk by a whole factor."""
    width, height = round(frame.width * (pixel_aspect if 0.25 < pixel_aspect < 4 else 1)), frame.height
    factor = max(1, int(max(width, height) / long_side))
    size = max(1, width // factor), max(1, height // factor)
    rgb = reformatter.reformat(frame, *size, format="rgb24", interpolation="AREA", threads=1).to_ndarray()
    photo = Photo.of_stored(rgb, 1 / factor, width, height, _orientation(frame))
    return replace(photo, decode_again=lambda side: frame_as_photo(frame, side, pixel_aspect, reformatter))


def _orientation(frame: av.VideoFrame) -> int:
    # Not frame.side_data, which ties the frame into a cycle and so keeps its pixels until the next collection.
    if (matrix := SideDataContainer(frame).get(Type.DISPLAYMATRIX)) is None:  # type: ignore[call-arg]
        return 1
    turn = np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]].astype(float)
    return _ORIENTATIONS.get(tuple((turn / (abs(turn).max() or 1)).round().tolist()), 1)


def _damaged(label: str, detail: str) -> PhotoError:
    return PhotoError(label, f"the video is damaged or cut short ({detail}); use another copy")
