"""Writing files so that a crash leaves the old or the new, and never one of another kind replaced."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from faceverify.errors import FaceVerifyError
from faceverify.reasons import Reason

StrPath = str | os.PathLike[str]

PRIVATE, PUBLIC = 0o600, 0o644


def check_output(path: StrPath, kind: str, is_that_kind: Callable[[Path], bool]) -> None:
    """Refuse a path that holds anything but an earlier output of the same kind. Call it before the work."""
    file = Path(path)
    if file.exists() and not (file.is_file() and (file.stat().st_size == 0 or is_that_kind(file))):
        raise FaceVerifyError(f"{path}: exists and is not {kind}; choose another name")


def is_zip_with(path: Path, member: str) -> bool:
    import zipfile

    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return member in archive.namelist()
    return False


def partial_path(path: StrPath) -> Path:
    """All that a killed `replacing` can leave behind. It is in plain view, and the next one removes it."""
    return Path(f"{os.fspath(path)}.partial")


@contextmanager
def replacing(path: StrPath, mode: int = PRIVATE) -> Iterator[BinaryIO]:
    """Give a file that takes the place of `path` once the block ends without an error."""
    partial = partial_path(path)
    try:
        partial.unlink(missing_ok=True)
        nameless = _nameless_file(partial.parent)
        if nameless is None:
            create(partial, mode)
        file = partial.open("rb+") if nameless is None else os.fdopen(nameless, "rb+")
    except OSError as error:
        message = f"{path}: cannot be written ({error.strerror}); choose another place"
        raise FaceVerifyError(message, Reason.UNWRITABLE) from error
    try:
        with file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            if nameless is not None:
                os.fchmod(nameless, mode)
                # Only with a src_dir_fd, which an absolute path ignores, does Python follow the link.
                os.link(f"/proc/self/fd/{nameless}", partial, src_dir_fd=nameless)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _nameless_file(folder: Path) -> int | None:
    """A file that vanishes if the process is killed. Only Linux has them, and not on every drive."""
    if sys.platform == "linux" and Path("/proc/self/fd").is_dir():
        with suppress(OSError):
            return os.open(folder, os.O_TMPFILE | os.O_RDWR, PRIVATE)
    return None


def create(path: Path, mode: int = PRIVATE) -> None:
    """Make an empty file, unless there is one, and set who may read it."""
    path.touch(mode)
    if sys.platform != "win32":
        with suppress(PermissionError):  # FAT and some network drives have no modes.
            path.chmod(mode)
    elif mode == PRIVATE:
        import subprocess

        # Windows ignores modes. S-1-3-4 stands for whoever owns the file.
        subprocess.run(["icacls", path, "/inheritance:r", "/grant:r", "*S-1-3-4:F"], capture_output=True)
