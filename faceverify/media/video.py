"""Sampled, upright frames of a video, streamed from its file."""

from contextlib import suppress
from typing import BinaryIO

import av
from av.container import InputContainer

from faceverify.media import formats
from faceverify.media.dates import iso_time

# Apple's is local time. The standard one is UTC on most phones, with no zone to correct it by.
_DATE_KEYS = ("com.apple.quicktime.creationdate", "creation_time", "date")
_UNSET_CLOCK = ("1904-01-01", "1970-01-01")


def creation_time(file: BinaryIO) -> str | None:
    with suppress(av.FFmpegError, OSError, ValueError), _container(file) as container:
        tags = {key.lower(): value for key, value in container.metadata.items()}
        times = (iso_time(tags.get(key, "")) for key in _DATE_KEYS)
        return next((time for time in times if time and not time.startswith(_UNSET_CLOCK)), None)
    return None


def _container(file: BinaryIO) -> InputContainer:
    """FFmpeg gets an open file, one demuxer and no protocol, so no content can make it open anything else."""
    file.seek(0)
    demuxer = formats.demuxer(file.read(formats.HEAD_BYTES))
    file.seek(0)
    options = {"protocol_whitelist": "none", "format_whitelist": str(demuxer)}
    return av.open(file, "r", format=demuxer, container_options=options, metadata_errors="replace")
