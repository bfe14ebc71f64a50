"""The newest frames of a camera or a network stream, or all the frames of a recording, several times a second.

An address can hold a password in its path or its query too, so no message here repeats any part of one.
"""

import itertools
import os
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import av
import cv2
from av.video.reformatter import VideoReformatter

from faceverify import limits
from faceverify.errors import PhotoError
from faceverify.media.pixels import Photo
from faceverify.media.sources import is_video
from faceverify.media.video import frame_as_photo, sampled_frames
from faceverify.system.files import StrPath

StreamSource = int | StrPath
Frames = Generator[tuple[float, Photo | None], None, None]
Notify = Callable[[str], object]

_STEP = 0.15  # seconds between the frames that are given
_OPEN_SECONDS, _SILENCE_SECONDS = 10, 5
_RETRY_SECONDS = 1
_FIRST_CONNECTION_SECONDS = 10  # a camera may start later than its computer
_MOST_WAITING = 600  # packets, of a stream that has no key frames to skip to
_OPTIONS = {
    # No playlists, whose entries could name any address or file.
    "format_whitelist": "rtsp,mpjpeg,mjpeg,jpeg_pipe,mpegts,flv,live_flv,matroska,mov,avi,asf,h264,hevc",
    "protocol_whitelist": "http,https,httpproxy,tcp,tls",
    "rtsp_transport": "tcp",  # A lost packet would spoil every frame up to the next key frame.
    "allowed_media_types": "video",
    "analyzeduration": "300000",  # microseconds; by default FFmpeg studies a stream for 5 seconds
}
_DECODING = {"max_pixels": str(limits.VIDEO_PIXELS), "threads": "1"}


class _Packet(NamedTuple):
    """A packet that waits to be decoded. A key packet can be decoded without those before it."""

    is_key: bool
    decode: Callable[[], list[av.VideoFrame]]
    pixel_aspect: float = 1


class _LostError(Exception):
    """The source cannot be reached, or has stopped. It may come back."""


def is_live(source: StreamSource) -> bool:
    return _camera_number(source) is not None or bool(re.match("(rtsps?|https?)://", str(source), re.IGNORECASE))


def stream_frames(source: StreamSource, long_side: int, notify: Notify) -> Frames:
    """Frames with their seconds from the start. While a live source gives no picture, the time comes with None."""
    if (number := _camera_number(source)) is not None:
        return _newest_frames(_Receiver(f"camera {number}", partial(_camera_packets, number), notify), long_side)
    if is_live(source):
        return _newest_frames(_Receiver("the stream", partial(_network_packets, str(source)), notify), long_side)
    if isinstance(source, int) or not os.path.exists(source):  # noqa: PTH110 (pathlib raises for a long address)
        raise PhotoError("the source", "no such file; give a video, a camera's number, or an rtsp or http address")
    if not is_video(Path(source)):
        raise PhotoError(os.fspath(source), "not a video; for a photo, use `identify`")
    return sampled_frames(source, long_side, _STEP)


def _camera_number(source: StreamSource) -> int | None:
    return int(str(source)) if isinstance(source, int | str) and re.fullmatch("[0-9]{1,3}", str(source)) else None


def _newest_frames(receiver: "_Receiver", long_side: int) -> Frames:
    """Each turn decodes what has arrived since the last and gives the newest frame, so it never falls behind."""
    reformatter, began = VideoReformatter(), time.monotonic()
    with closing(receiver):
        receiver.start()
        while (packets := receiver.take()) is not None:
            now, newest = time.monotonic(), None
            for packet in packets:
                with suppress(av.FFmpegError):  # A stream that is joined midway starts with frames that cannot be read.
                    newest = next((frame for frame in packet.decode()[::-1] if not frame.is_corrupt), newest)
            photo = frame_as_photo(newest, long_side, packets[-1].pixel_aspect, reformatter) if newest else None
            yield round(now - began, 2), photo
            time.sleep(max(0, now + _STEP - time.monotonic()))


class _Receiver(threading.Thread):
    """Reads packets as they arrive, and connects again when they stop. A key packet displaces all that wait."""

    def __init__(self, label: str, connect: Callable[[], Iterator[_Packet]], notify: Notify) -> None:
        super().__init__(daemon=True)
        self._label, self._connect, self._notify = label, connect, notify
        self._waiting: deque[_Packet] = deque(maxlen=_MOST_WAITING)
        self._arrived, self._closed = threading.Condition(), threading.Event()
        self._error: Exception | None = None

    def take(self) -> list[_Packet] | None:
        """The waiting packets; an empty list after a short silence, and None at the end of a recording."""
        with self._arrived:
            is_over = not self.is_alive()
            self._arrived.wait_for(lambda: self._waiting or is_over, _STEP)
            packets = list(self._waiting)
            self._waiting.clear()
        if self._error:
            raise self._error
        return packets if packets or not is_over else None

    def close(self) -> None:
        self._closed.set()
        self.join(_RETRY_SECONDS)

    def run(self) -> None:
        try:
            self._receive()
        except Exception as error:  # It is raised again on the caller's thread.
            self._error = error

    def _receive(self) -> None:
        deadline, has_worked, is_working = time.monotonic() + _FIRST_CONNECTION_SECONDS, False, False
        while not self._closed.is_set():
            try:
                for packet in itertools.takewhile(lambda _: not self._closed.is_set(), self._connect()):
                    if not is_working:
                        self._notify(f"{self._label} is back" if has_worked else f"watching {self._label}")
                        has_worked = is_working = True
                    self._keep(packet)
                return
            except (_LostError, PhotoError) as error:
                cause = error.reason if isinstance(error, PhotoError) else str(error)
                if not has_worked and (isinstance(error, PhotoError) or time.monotonic() > deadline):
                    raise PhotoError(self._label, f"cannot be opened ({cause}); check it and try again") from None
            if is_working:
                self._notify(f"lost {self._label} ({cause}); connecting again")
                is_working = False
            self._closed.wait(_RETRY_SECONDS)

    def _keep(self, packet: _Packet) -> None:
        with self._arrived:
            if packet.is_key:
                self._waiting.clear()
            self._waiting.append(packet)
            self._arrived.notify()


def _camera_packets(number: int) -> Iterator[_Packet]:
    camera = cv2.VideoCapture(number)
    try:
        while (bgr := camera.read()[1]) is not None:
            yield _Packet(True, lambda bgr=bgr: [av.VideoFrame.from_ndarray(bgr, "bgr24")])  # type: ignore[misc]
    finally:
        camera.release()
    raise _LostError("it is missing, in use, or not allowed")


def _network_packets(address: str) -> Iterator[_Packet]:
    """The packets of a stream, for as long as it lasts. A recording is played in real time, and then ends."""
    scheme, _, rest = address.partition(":")
    try:
        url, timeouts = f"{scheme.lower()}:{rest}", (_OPEN_SECONDS, _SILENCE_SECONDS)
        with av.open(url, "r", None, _DECODING, _OPTIONS, metadata_errors="replace", timeout=timeouts) as container:
            if not container.streams.video or (stream := container.streams.video[0]).codec_context is None:
                raise PhotoError("", "it has no video of a known codec")
            decoder, began = stream.codec_context, time.monotonic()
            decoder.options = _DECODING
            aspect, start = float(stream.sample_aspect_ratio or 1), stream.start_time or 0
            is_recording = (container.duration or 0) > av.time_base
            for packet in filter(lambda packet: packet.size, container.demux(stream)):
                if is_recording and packet.dts is not None and packet.time_base:
                    due = began + float((packet.dts - start) * packet.time_base)
                    time.sleep(min(max(0, due - time.monotonic()), _SILENCE_SECONDS))
                yield _Packet(packet.is_keyframe, partial(decoder.decode, packet), aspect)
    except av.ExitError:
        raise _LostError("no answer") from None
    except av.FFmpegError as error:  # Its own message holds the address.
        cause = str(error.strerror).lower()
        is_refusal = isinstance(error, av.HTTPClientError | ValueError)
        raise (PhotoError("", cause) if is_refusal else _LostError(cause)) from None
    if not is_recording:
        raise _LostError("it ended")
