"""Finding the photos and videos in folders, each with its sidecar."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from faceverify.errors import FaceVerifyError
from faceverify.media.formats import RAW_SUFFIXES
from faceverify.system.files import StrPath

Kind = Literal["photo", "raw", "video"]

_KINDS: dict[str, Kind | None] = {
    **dict.fromkeys((".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".heic", ".heif", ".hif", ".avif"), "photo"),
    **dict.fromkeys((".webp", ".tif", ".tiff", ".bmp", ".gif", ".pgm", ".ppm", ".pbm", ".pnm", ".jp2"), "photo"),
    **dict.fromkeys(RAW_SUFFIXES, "raw"),
    **dict.fromkeys(
        (".mp4", ".m4v", ".mov", ".3gp", ".webm", ".mkv", ".avi", ".mpg", ".mpeg", ".mts", ".m2ts"), "video"
    ),
    # Never opened: what sits beside photos in a library.
    **dict.fromkeys((".xmp", ".aae", ".json", ".txt", ".csv", ".ini", ".db", ".thm", ".partial"), None),
}
_CAMERA_SUFFIXES = (".jpg", ".jpeg", ".heic", ".hif")  # what a camera writes beside a raw file
_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG", b"GIF8", b"II*\0", b"MM\0*", b"P5\n", b"P6\n")
_BRANDS = (b"WEBP", b"heic", b"heix", b"mif1", b"avif")
_SYSTEM_FOLDERS = frozenset({"@eaDir", "#recycle", "$RECYCLE.BIN", "System Volume Information", "__MACOSX"})


@dataclass(slots=True)
class MediaFile:
    """One photo or video. A raw file and its JPEG are one photo, whose `path` is the JPEG's."""

    path: str
    kind: Kind
    raw: str | None = None
    sidecar: str | None = None  # the one that other programs read first, among those that are this photo's alone
    shared_sidecar: str | None = None  # IMG.xmp, where several photos are called IMG
    owns_stem: bool = True  # whether it is the only photo of its name

    @property
    def new_sidecar(self) -> str:
        """Lightroom reads only IMG.xmp, and only for raw files. digiKam and immich read IMG.jpg.xmp."""
        by_stem = self.owns_stem and (self.raw or self.kind == "raw")
        return f"{_split(self.path)[0] if by_stem else self.path}.xmp"


@dataclass
class Listing:
    """What one folder holds."""

    media: list[MediaFile] = field(default_factory=list)
    folders: list[os.DirEntry[str]] = field(default_factory=list)
    sidecars: list[str] = field(default_factory=list)  # with a photo or without
    ignored: Counter[str] = field(default_factory=Counter)  # by suffix


def has_media_suffix(name: str) -> bool:
    return _KINDS.get(_split(name)[1]) is not None


def list_folder(folder: str) -> Listing:
    """In name order, leaving out hidden files and the folders of file managers and NAS systems."""
    listing, sidecars, by_stem = Listing(), {}, defaultdict(list)
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith(".") or entry.name in _SYSTEM_FOLDERS:
            continue
        stem, suffix = _split(entry.path)
        # DirEntry.is_dir raises on a link loop.
        if Path(entry.path).is_dir() if entry.is_symlink() else entry.is_dir():
            listing.folders.append(entry)
        elif suffix == ".xmp":
            sidecars[stem] = entry.path
            listing.sidecars.append(entry.path)
        elif kind := _KINDS[suffix] if suffix in _KINDS else _kind_by_content(entry):
            by_stem[stem].append(MediaFile(entry.path, kind))
        else:
            listing.ignored[suffix or "no extension"] += 1
    for stem, namesakes in by_stem.items():
        namesakes = _with_raw_paired(namesakes) if len(namesakes) > 1 else namesakes
        for file in namesakes if sidecars or len(namesakes) > 1 else ():
            # A live photo's clip has no claim on the photo's sidecar.
            owners = [other for other in namesakes if other.kind != "video"] or namesakes
            file.owns_stem = owners == [file]
            own, file.shared_sidecar = (sidecars.get(stem), None) if file.owns_stem else (None, sidecars.get(stem))
            file.sidecar = sidecars.get(file.path) or own or sidecars.get(file.raw or "")
        listing.media += namesakes
    return listing


def _split(path: str) -> tuple[str, str]:
    stem, dot, suffix = path.rpartition(".")
    return (stem, f".{suffix.lower()}") if dot and os.sep not in suffix else (path, "")


def _with_raw_paired(namesakes: list[MediaFile]) -> list[MediaFile]:
    raw = next((file for file in namesakes if file.kind == "raw"), None)
    jpeg = next((file for file in namesakes if _split(file.path)[1] in _CAMERA_SUFFIXES), None)
    if raw and jpeg:
        jpeg.raw = raw.path
        namesakes.remove(raw)
    return namesakes


def _kind_by_content(entry: os.DirEntry[str]) -> Kind | None:
    try:
        if not entry.is_file():
            return "photo"  # A pipe or a broken link: reading it gives the user the reason.
        with Path(entry.path).open("rb") as file:
            head = file.read(12)
    except OSError:
        return "photo"
    is_bmp = head[:2] == b"BM" and head[6:10] == bytes(4)
    return "photo" if head.startswith(_SIGNATURES) or head[8:] in _BRANDS or is_bmp else None


def walk(root: StrPath, on_error: Callable[[str, OSError], None] | None = None) -> Iterator[Listing]:
    """A folder and all below it. Links are followed, each folder once."""
    folders, seen = [os.fspath(root)], set()
    while folders:
        folder = folders.pop()
        try:
            # By path, since some network drives give every folder the same inode number.
            if (real := os.path.realpath(folder)) in seen:
                continue
            seen.add(real)
            listing = list_folder(folder)
        except OSError as error:
            if on_error is None:
                raise FaceVerifyError(f"{folder}: cannot be listed ({error.strerror}); check the path") from error
            on_error(folder, error)
            continue
        yield listing
        # Links wait until last, so that a folder is known by its real name where it has one.
        folders[:0] = [entry.path for entry in listing.folders if entry.is_symlink()]
        folders += [entry.path for entry in reversed(listing.folders) if not entry.is_symlink()]


def photos_under(root: StrPath) -> Iterable[str]:
    """The paths of the still photos under a folder."""
    return (file.path for listing in walk(root) for file in listing.media if file.kind != "video")


def labelled_photos(root: StrPath) -> list[tuple[str, str]]:
    """(label, path) for each photo in a folder with one subfolder a person."""
    parts = [(Path(path).relative_to(root).parts, path) for path in photos_under(root)]
    labelled = [(inner[0], path) for inner, path in parts if len(inner) > 1]
    if not labelled:
        raise FaceVerifyError(f"{root}: no photos in subfolders; put each person's photos in a folder of their own")
    return labelled


def holds_media(folder: StrPath) -> bool:
    """False also for a folder that is missing, or is the empty place where a drive was mounted."""
    return any(listing.media for listing in walk(folder, lambda path, error: None))
