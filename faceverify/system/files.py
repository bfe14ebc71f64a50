"""Writing files so that a crash leaves the old one or the new one, and no file of another kind is replaced."""

import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from faceverify.errors import FaceVerifyError
from faceverify.reasons import Reason

StrPath = str | os.PathLike[str]

PRIVATE, PUBLIC = 0o600, 0o644
_databases: set[str] = set()


def checked_path(path: StrPath) -> StrPath:
    """The path, unless no file could have it. Python's own functions would raise `ValueError` for such a path."""
    with suppress(UnicodeEncodeError):
        if b"\0" not in os.fsencode(path):
            return path
    raise FaceVerifyError("the path holds a NUL or broken text, which no file's name can; type it again")


def note_database(path: StrPath) -> None:
    """Remember that SQLite has this file open. Closing any other handle on it would drop SQLite's locks."""
    _databases.add(os.path.realpath(path))


def is_database(path: str) -> bool:
    """Whether SQLite may have it open in this process, so that nothing else may open it."""
    return path.endswith(("-wal", "-shm", "-journal")) or os.path.realpath(path) in _databases


def check_output(path: StrPath, kind: str, is_that_kind: Callable[[Path], bool]) -> None:
    """Refuse a path that holds anything but an earlier output of the same kind. Call it before the work."""
    file = Path(checked_path(path))
    if file.exists() and not (file.is_file() and (file.stat().st_size == 0 or is_that_kind(file))):
        raise FaceVerifyError(f"{path}: exists and is not {kind}; choose another name")


def is_zip_with(path: Path, member: str) -> bool:
    import zipfile

    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return member in archive.namelist()
    return False


def partial_path(path: StrPath) -> Path:
    """The only file that a killed `replacing` can leave behind. It is not hidden, and the next call removes it."""
    return Path(f"{os.fspath(path)}.partial")


@contextmanager
def replacing(path: StrPath, mode: int = PRIVATE) -> Iterator[BinaryIO]:
    """Give a file that takes the place of `path` once the block ends without an error.

    Writers of one path take turns at the partial name, each holding a lock on its file, and the last one wins.
    """
    partial = partial_path(path)
    with ExitStack() as opened:
        try:
            _remove_abandoned(partial)
            nameless = _nameless_file(partial.parent)
            file = opened.enter_context(os.fdopen(_claimed(partial, mode) if nameless is None else nameless, "rb+"))
        except OSError as error:
            message = f"{path}: cannot be written ({error.strerror}); choose another place"
            raise FaceVerifyError(message, Reason.UNWRITABLE) from error
        try:
            yield file
            file.flush()
            os.fsync(file.fileno())
            if nameless is not None:
                os.fchmod(nameless, mode)
                _link(nameless, partial)
            _ready_to_move(file)
            partial.replace(path)
        except BaseException:
            _remove_if_at(file, partial)
            raise


def _claimed(partial: Path, mode: int) -> int:
    """Create and lock the file at the partial path."""
    while True:
        with suppress(FileExistsError):
            descriptor = os.open(partial, os.O_CREAT | os.O_EXCL | os.O_RDWR | getattr(os, "O_BINARY", 0), mode)
            _lock(descriptor)
            if _is_at(descriptor, partial):  # Before it was locked, it may have passed for abandoned.
                create(partial, mode)
                return descriptor
            os.close(descriptor)
        _remove_abandoned(partial)


def _link(nameless: int, partial: Path) -> None:
    _lock(nameless)
    while True:
        with suppress(FileExistsError):
            # Only with a src_dir_fd, which an absolute path ignores, does Python follow the link.
            return os.link(f"/proc/self/fd/{nameless}", partial, src_dir_fd=nameless)
        _remove_abandoned(partial)


def _remove_abandoned(partial: Path) -> None:
    """Wait for the writer that has the name, and remove the file if that writer was killed."""
    with suppress(FileNotFoundError):
        if not stat.S_ISREG(partial.lstat().st_mode):
            return partial.unlink()
        with partial.open("rb") as file:
            _lock(file.fileno())
            _remove_if_at(file, partial)


def _remove_if_at(file: BinaryIO, partial: Path) -> None:
    if file.closed or _is_at(file.fileno(), partial):
        _ready_to_move(file)
        partial.unlink(missing_ok=True)


def _lock(descriptor: int) -> None:
    if sys.platform != "win32":
        import fcntl

        with suppress(OSError):  # Some network drives have no locks.
            fcntl.flock(descriptor, fcntl.LOCK_EX)


def _ready_to_move(file: BinaryIO) -> None:
    """Close the file on Windows, which neither renames nor removes an open file. Being open is its lock there."""
    if sys.platform == "win32":
        file.close()


def _is_at(descriptor: int, path: Path) -> bool:
    with suppress(FileNotFoundError):
        return os.path.samestat(os.fstat(descriptor), path.lstat())
    return False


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


def cause_of(error: OSError | FaceVerifyError) -> str:
    """Why a file could not be read or written, without its name and the advice, which the caller gives."""
    cause = error.__cause__ if isinstance(error.__cause__, OSError) else error
    return (cause.strerror or str(cause)).lower() if isinstance(cause, OSError) else str(cause)
