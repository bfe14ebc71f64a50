"""Finding photos in folders, and writing files so that a crash leaves the old or the new, never half."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from faceverify.errors import FaceVerifyError

StrPath = str | os.PathLike[str]

_PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".heic", ".heif", ".hif", ".avif", ".webp", ".tif"}
    | {".tiff", ".bmp", ".gif", ".pgm", ".ppm", ".pbm", ".pnm", ".jp2"}
)
# Never opened: what sits beside photos in a library. A raw file's TIFF header would yield only its thumbnail.
_OTHER_SUFFIXES = frozenset(
    {".xmp", ".aae", ".json", ".txt", ".csv", ".ini", ".db", ".mp4", ".mov", ".m4v", ".avi", ".thm", ".dng"}
    | {".cr2", ".cr3", ".nef", ".arw", ".orf", ".rw2", ".raf", ".pef", ".srw"}
)
_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG", b"GIF8", b"II*\0", b"MM\0*", b"P5\n", b"P6\n")
_BRANDS = (b"WEBP", b"heic", b"heix", b"mif1", b"avif")
_SYSTEM_FOLDERS = frozenset({"@eaDir", "#recycle", "$RECYCLE.BIN", "System Volume Information", "__MACOSX"})


def has_photo_suffix(name: str) -> bool:
    return _suffix(name) in _PHOTO_SUFFIXES


def _suffix(name: str) -> str:
    return name[name.rfind(".") :].lower()


def _is_ignored(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def _may_be_photo(entry: os.DirEntry[str]) -> bool:
    suffix = _suffix(entry.name)
    if suffix in _PHOTO_SUFFIXES or suffix in _OTHER_SUFFIXES:
        return suffix in _PHOTO_SUFFIXES
    try:
        if not entry.is_file():
            return True  # A pipe or a broken link: reading it gives the user the reason.
        with Path(entry.path).open("rb") as file:
            head = file.read(12)
    except OSError:
        return True
    return head.startswith(_SIGNATURES) or head[8:] in _BRANDS or (head[:2] == b"BM" and head[6:10] == bytes(4))


def walk_photos(root: StrPath, on_error: Callable[[str, OSError], None] | None = None) -> Iterator[str]:
    """Paths of the photos under a folder, in name order. Links are followed, each folder once."""
    folders, seen = [os.fspath(root)], set()
    while folders:
        folder = folders.pop()
        try:
            status = Path(folder).stat()
            if (status.st_dev, status.st_ino) in seen:
                continue
            seen.add((status.st_dev, status.st_ino))
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            if on_error is None:
                raise FaceVerifyError(f"{folder}: cannot be listed ({error.strerror}); check the path") from error
            on_error(folder, error)
            continue
        inner = []
        for entry in entries:
            if _is_ignored(entry.name):
                continue
            # DirEntry.is_dir raises on a link loop.
            if Path(entry.path).is_dir() if entry.is_symlink() else entry.is_dir():
                inner.append(entry)
            elif _may_be_photo(entry):
                yield entry.path
        # Links wait until last, so that a folder is known by its real name where it has one.
        folders[:0] = [entry.path for entry in inner if entry.is_symlink()]
        folders += [entry.path for entry in reversed(inner) if not entry.is_symlink()]


def labelled_photos(root: StrPath) -> list[tuple[str, str]]:
    """(label, path) for each photo in a folder with one subfolder a person."""
    parts = [(Path(path).relative_to(root).parts, path) for path in walk_photos(root)]
    labelled = [(inner[0], path) for inner, path in parts if len(inner) > 1]
    if not labelled:
        raise FaceVerifyError(f"{root}: no photos in subfolders; put each person's photos in a folder of their own")
    return labelled


@contextmanager
def replacing(path: StrPath, mode: int = 0o600) -> Iterator[Path]:
    """Give a scratch file that takes the place of `path` once the block ends without an error."""
    import tempfile  # It would add 3 ms to every `verify`.

    target = Path(path)
    try:
        handle, name = tempfile.mkstemp(prefix=f".{target.name}.", suffix=target.suffix, dir=target.parent)
    except OSError as error:
        raise FaceVerifyError(f"{path}: cannot be written ({error.strerror}); choose another place") from error
    os.close(handle)
    scratch = Path(name)
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.chmod(mode)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
