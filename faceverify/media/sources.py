"""What callers may give as a photo, and getting at its bytes within limits."""

import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Self, TypeAlias, Union

import numpy as np

from faceverify import limits
from faceverify.errors import FaceVerifyError, PhotoError
from faceverify.media import formats
from faceverify.system.files import StrPath

if TYPE_CHECKING:
    from PIL import Image

PhotoSource: TypeAlias = Union[StrPath, bytes, "Image.Image", np.ndarray]


class NamedBytes(bytes):
    """A file's content. Its name appears in results, and is never opened."""

    name: str

    def __new__(cls, content: bytes, name: str = "") -> Self:
        named = super().__new__(cls, content)
        named.name = name
        return named


def photo_label(source: PhotoSource) -> str:
    """What messages and results call a photo."""
    if isinstance(source, NamedBytes):
        return source.name
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "<photo in memory>"


class _FileError(Exception):
    def __init__(self, cause: str, advice: str) -> None:
        self.cause, self.advice = cause, advice


@contextmanager
def open_file(path: StrPath) -> Iterator[BinaryIO]:
    """Open a photo's or a video's file, refusing anything that could block."""
    try:
        with _regular_file(path) as file:
            yield file
    except _FileError as error:
        raise PhotoError(os.fspath(path), f"{error.cause}; {error.advice}") from error.__cause__


@contextmanager
def _regular_file(path: StrPath) -> Iterator[BinaryIO]:
    try:
        if not stat.S_ISREG(Path(path).stat().st_mode):
            raise _FileError("not a regular file", "give the path of a photo")
        file = Path(path).open("rb")  # noqa: SIM115
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise _FileError(f"cannot be opened ({cause.lower()})", "check the path") from error
    with file:
        try:
            yield file
        except OSError as error:
            raise _FileError(f"cannot be read ({error.strerror})", "check the drive") from error


def loaded(source: PhotoSource) -> PhotoSource:
    """A path as its file's bytes, so that hashing and decoding read it once and see the same content.

    A video's path is returned as it is, since a video is never held in memory.
    """
    if not isinstance(source, str | os.PathLike):
        return source
    with open_file(source) as file:
        head = file.read(formats.HEAD_BYTES)
        if formats.demuxer(head):
            return source
        check_length(os.fstat(file.fileno()).st_size, os.fspath(source))
        file.seek(0)
        return NamedBytes(file.read(), os.fspath(source))


def is_video(source: PhotoSource) -> bool:
    """Whether it is a video, by content and not by name. False if it cannot be opened; reading will say why."""
    if isinstance(source, str | os.PathLike):
        with suppress(PhotoError), open_file(source) as file:
            source = file.read(formats.HEAD_BYTES)
    return isinstance(source, bytes) and formats.demuxer(source[: formats.HEAD_BYTES]) is not None


def file_size(source: object) -> int:
    """The size in bytes, or 0 for what is neither a file nor its content."""
    with suppress(OSError, ValueError):
        if isinstance(source, str | os.PathLike):
            return Path(source).stat().st_size
    return len(source) if isinstance(source, bytes) else 0


def check_length(length: int, label: str) -> None:
    if length == 0:
        raise PhotoError(label, "the file is empty; use another copy")
    if length > limits.PHOTO_BYTES:
        raise PhotoError(label, f"larger than the limit of {limits.PHOTO_BYTES >> 20} MiB; save it smaller")


def check_pixels(pixels: float, limit: int, label: str) -> None:
    if pixels > limit:
        raise too_many_pixels(limit, label)


def too_many_pixels(limit: int, label: str) -> PhotoError:
    return PhotoError(label, f"larger than the limit of {limit // 10**6} megapixels; save it smaller")


def content_hash(source: PhotoSource) -> bytes:
    """Identifies a photo wherever it is moved: SHA-256 of its file, or of its pixels if it has none."""
    if not isinstance(source, str | os.PathLike):
        return hashlib.sha256(source if isinstance(source, bytes) else source.tobytes()).digest()
    with open_file(source) as file:
        return hashlib.file_digest(file, "sha256").digest()  # type: ignore[call-overload]


def read_sidecar(path: StrPath) -> bytes:
    """Read a file that describes photos. An error gives only the cause, since the caller knows the file."""
    try:
        with _regular_file(path) as file:
            content = file.read(min(os.fstat(file.fileno()).st_size, limits.SIDECAR_BYTES) + 1)
    except _FileError as error:
        raise FaceVerifyError(error.cause) from error
    if len(content) > limits.SIDECAR_BYTES:
        raise FaceVerifyError(f"larger than the limit of {limits.SIDECAR_BYTES >> 20} MiB for a sidecar")
    return content
