"""Finding the photos and videos in folders, each with its sidecar."""

import itertools
import os
import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from faceverify import limits
from faceverify.errors import FaceVerifyError
from faceverify.media import bundles, formats, picasa
from faceverify.media.dates import are_one_moment
from faceverify.media.metadata import read_metadata
from faceverify.media.sources import open_file
from faceverify.media.takeout import JsonFiles
from faceverify.media.versions import composed, unedited_stem
from faceverify.system.files import StrPath, checked_path, is_database

Kind = Literal["photo", "raw", "video"]
Pairing = Callable[[str, str], bool]  # as `is_raw_of`

_KINDS: dict[str, Kind | None] = {
    **dict.fromkeys((".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".heic", ".heif", ".hif", ".avif"), "photo"),
    **dict.fromkeys((".webp", ".tif", ".tiff", ".bmp", ".gif", ".pgm", ".ppm", ".pbm", ".pnm", ".jp2"), "photo"),
    **dict.fromkeys(formats.RAW_SUFFIXES, "raw"),
    **dict.fromkeys((".mp4", ".m4v", ".mov", ".3gp", ".3g2", ".webm", ".mkv", ".avi"), "video"),
    **dict.fromkeys((".mpg", ".mpeg", ".vob", ".mts", ".m2ts"), "video"),
    # Never opened: what sits beside photos in a library.
    **dict.fromkeys((".xmp", ".aae", ".json", ".txt", ".csv", ".ini", ".db", ".thm", ".partial"), None),
}
_MAYBE_VIDEO = (".ts", ".m2t", ".mod", ".tod")
_CAMERA_SUFFIXES = (".jpg", ".jpeg", ".heic", ".hif")  # what a camera writes beside a raw file
_COMPANIONS = (*formats.RAW_SUFFIXES, ".mp")  # PXL_1.MP is the clip of PXL_1.MP.jpg
_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG", b"GIF8", b"II*\0", b"MM\0*", b"P5\n", b"P6\n")
_BRANDS = (b"WEBP", b"heic", b"heix", b"mif1", b"avif")
_REGION_LIST = re.compile(rb":RegionList|:RegionInfo")
_SYSTEM_FOLDERS = frozenset({"@eaDir", "#recycle", "$RECYCLE.BIN", "System Volume Information", "__MACOSX"})


@dataclass(slots=True)
class MediaFile:
    """One photo or video. A raw file and its JPEG are one photo, whose `path` is the JPEG's."""

    path: str
    kind: Kind
    raw: str | None = None
    sidecar: str | None = None  # the one for its face tags, among those that are this photo's alone
    shared_sidecar: str | None = None  # IMG.xmp, where several photos are called IMG
    owns_stem: bool = True  # whether it is the only photo of its name
    original: str | None = None  # the photo that, by its name, this is an edit or the clip of
    takeout: str | None = None  # Google's JSON
    borrows_takeout: bool = False  # whether that is the original's
    picasa: str | None = None  # the folder's .picasa.ini

    @property
    def new_sidecar(self) -> str:
        """The path for a new sidecar.

        Lightroom reads only IMG.xmp, for raw files; digiKam and immich read IMG.jpg.xmp.
        """
        by_stem = self.owns_stem and (self.raw or self.kind == "raw")
        return f"{_split(self.path)[0] if by_stem else self.path}.xmp"


@dataclass
class Listing:
    """What one folder holds."""

    path: str
    media: list[MediaFile] = field(default_factory=list)
    folders: list[os.DirEntry[str]] = field(default_factory=list)
    sidecars: list[str] = field(default_factory=list)  # with a photo or without
    ignored: Counter[str] = field(default_factory=Counter)  # by suffix
    picasa: str | None = None
    opted_out: bool = False  # whether it holds a file such as .nomedia


def has_media_suffix(name: str) -> bool:
    return _KINDS.get(_split(name)[1]) is not None


def has_video_suffix(name: str) -> bool:
    return _KINDS.get(suffix := _split(name)[1]) == "video" or suffix in _MAYBE_VIDEO


def is_raw_of(raw: str, jpeg: str) -> bool:
    """Whether a raw file and a photo of the same name are one shot.

    They are, unless they were taken on different days.
    """
    with suppress(FaceVerifyError, OSError):
        if (taken := read_metadata(raw).taken) and (other := read_metadata(jpeg).taken):
            return are_one_moment(taken, other)
    return True


def list_folder(folder: str, pairing: Pairing = is_raw_of) -> Listing:
    """In name order, leaving out hidden files and the folders of file managers and NAS systems."""
    listing, sidecars, jsons, by_stem = Listing(folder), {}, {}, defaultdict(list)
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        listing.opted_out |= entry.name in bundles.MARKERS
        if entry.name.lower() in picasa.NAMES:
            listing.picasa = listing.picasa or entry.path
            continue
        if entry.name.startswith(".") or entry.name in _SYSTEM_FOLDERS:
            continue
        stem, suffix = _split(entry.path)
        # DirEntry.is_dir raises on a link loop.
        if Path(entry.path).is_dir() if entry.is_symlink() else entry.is_dir():
            listing.folders.append(entry)
        elif suffix == ".xmp":
            sidecars[stem] = entry.path
            listing.sidecars.append(entry.path)
        elif suffix == ".json":
            jsons[entry.name] = entry.path
        elif kind := _KINDS[suffix] if suffix in _KINDS else _kind_by_content(entry):
            by_stem[stem].append(MediaFile(entry.path, kind))
        else:
            listing.ignored[suffix or "no extension"] += 1
    for stem, namesakes in by_stem.items():
        namesakes = _with_raw_paired(namesakes, pairing) if len(namesakes) > 1 else namesakes
        for file in namesakes if sidecars or len(namesakes) > 1 else ():
            # A live photo's clip has no claim on the photo's sidecar.
            owners = [other for other in namesakes if other.kind != "video"] or namesakes
            file.owns_stem = owners == [file]
            own, file.shared_sidecar = (sidecars.get(stem), None) if file.owns_stem else (None, sidecars.get(stem))
            file.sidecar = _leading(list(filter(None, (sidecars.get(file.path), own, sidecars.get(file.raw or "")))))
        listing.media += namesakes
    _relate(listing, JsonFiles(jsons))
    if unused := set(jsons.values()) - {file.takeout for file in listing.media}:
        listing.ignored[".json"] = len(unused)
    return listing


def files_in(folder: str) -> dict[str, MediaFile]:
    """A folder's photos and videos by path. Empty if the folder cannot be listed."""
    with suppress(OSError):
        return {file.path: file for file in list_folder(folder).media}
    return {}


def _relate(listing: Listing, jsons: JsonFiles) -> None:
    """Give each file its original and its JSON. An edit and a clip have no JSON of their own."""
    names = [composed(file.path.rpartition(os.sep)[2]) for file in listing.media]
    stems = [_split(name)[0] for name in names]
    stills = {stem: file for stem, file in zip(stems[::-1], listing.media[::-1], strict=True) if file.kind != "video"}
    by_name, versions = dict(zip(names, listing.media, strict=True)), []
    for name, stem, file in zip(names, stems, listing.media, strict=True):
        suffix, unedited = name[len(stem) :], unedited_stem(stem)
        file.picasa, file.takeout = listing.picasa, jsons.of(stem, suffix)
        original = (by_name.get(unedited + suffix) or stills.get(unedited)) if unedited else None
        if original := original or (stills.get(stem) if file.kind == "video" else None):
            versions.append((file, original))
        elif unedited:
            file.takeout = file.takeout or jsons.of(unedited, suffix)
    for file, original in versions:
        file.original, file.takeout = original.path, file.takeout or original.takeout
        file.borrows_takeout = file.takeout == original.takeout


class Companions:
    """Finds the files that belong to a photo but are never indexed: its raw file, and a Pixel phone's clip."""

    def __init__(self) -> None:
        self._by_folder: dict[str, dict[str, list[str]]] = {}

    def of(self, path: str) -> list[str]:
        folder, name = os.path.split(path)
        stem, suffix = _split(name)
        if suffix not in _CAMERA_SUFFIXES:
            return []
        if folder not in self._by_folder:
            self._by_folder[folder] = found = defaultdict[str, list[str]](list)
            with suppress(OSError):
                for other in sorted(one for one in os.listdir(folder) if one.lower().endswith(_COMPANIONS)):  # noqa: PTH208
                    found[other if other.endswith(".MP") else _split(other)[0]].append(f"{folder}{os.sep}{other}")
        others = self._by_folder[folder].get(stem, [])
        return [other for other in others if _split(other)[1] == ".mp" or is_raw_of(other, path)]


def _leading(sidecars: list[str]) -> str | None:
    """The first sidecar with a list of faces, or else the first. darktable writes one with none beside Lightroom's."""
    for sidecar in sidecars if len(sidecars) > 1 else ():
        with suppress(OSError, FaceVerifyError), open_file(sidecar) as file:
            if _REGION_LIST.search(file.read(limits.SIDECAR_BYTES)):
                return sidecar
    return next(iter(sidecars), None)


def _split(path: str) -> tuple[str, str]:
    stem, dot, suffix = path.rpartition(".")
    return (stem, f".{suffix.lower()}") if dot and os.sep not in suffix else (path, "")


def _with_raw_paired(namesakes: list[MediaFile], pairing: Pairing) -> list[MediaFile]:
    raws = (file for file in namesakes if file.kind == "raw")
    jpegs = (file for file in namesakes if _split(file.path)[1] in _CAMERA_SUFFIXES)
    for raw, jpeg in itertools.product(raws, jpegs):
        if pairing(raw.path, jpeg.path):
            jpeg.raw = raw.path
            return [file for file in namesakes if file is not raw]
    return namesakes


def _kind_by_content(entry: os.DirEntry[str]) -> Kind | None:
    try:
        if is_database(entry.path):
            return None
        if not entry.is_file():
            return "photo"  # A pipe or a broken link: reading it gives the user the reason.
        with Path(entry.path).open("rb") as file:
            head = file.read(formats.HEAD_BYTES)
    except OSError:
        return "photo"
    if formats.demuxer(head):  # By name alone, .ts may be TypeScript, and .mod music or Go's list of modules.
        return "video" if _split(entry.name)[1] in _MAYBE_VIDEO else None
    is_bmp = head[:2] == b"BM" and head[6:10] == bytes(4)
    return "photo" if head.startswith(_SIGNATURES) or head[8:12] in _BRANDS or is_bmp else None


def walk(
    root: StrPath,
    on_error: Callable[[str, OSError], None] | None = None,
    is_real: bool = False,
    pairing: Pairing = is_raw_of,
) -> Iterator[Listing]:
    """List a folder and all below it, except subfolders that the caller removes from a listing.

    Links are followed, but each folder is listed once.
    """
    top = os.fspath(root)
    folders = deque([(top, top if is_real else None)])  # each with its real path, if that is known
    seen = set()  # by path, since some network drives give every folder the same inode number
    while folders:
        folder, real = folders.pop()
        try:
            if (real := real or os.path.realpath(folder)) in seen:
                continue
            seen.add(real)
            listing = list_folder(folder, pairing)
        except OSError as error:
            if on_error is None:
                raise FaceVerifyError(f"{folder}: cannot be listed ({error.strerror}); check the path") from error
            on_error(folder, error)
            continue
        yield listing
        for entry in reversed(listing.folders):
            # Links wait until last, so that a folder is known by its real name where it has one.
            if entry.is_symlink():
                folders.appendleft((entry.path, None))
            else:  # On Windows it may still be a junction.
                folders.append((entry.path, None if os.name == "nt" else f"{real.rstrip('/')}/{entry.name}"))


def photos_under(root: StrPath) -> Iterable[str]:
    """The paths of the still photos under a folder."""
    return (file.path for listing in walk(root) for file in listing.media if file.kind != "video")


def labelled_media(root: StrPath) -> list[tuple[str, MediaFile]]:
    """Each photo and video with its label, the subfolder's name. A file that lies in no subfolder has an empty one."""
    listings = [(Path(listing.path).relative_to(root).parts, listing) for listing in walk(checked_path(root))]
    labelled = [(parts[0] if parts else "", file) for parts, listing in listings for file in listing.media]
    if not any(label for label, _ in labelled):
        raise FaceVerifyError(f"{root}: no photos in subfolders; put each person's photos in a folder of their own")
    return labelled


def labelled_photos(root: StrPath) -> list[tuple[str, str]]:
    """(label, path) for each still photo in a folder with one subfolder a person."""
    labelled = [(label, file.path) for label, file in labelled_media(root) if label and file.kind != "video"]
    if not labelled:
        raise FaceVerifyError(f"{root}: its subfolders hold only videos; add photos")
    return labelled


def holds_media(folder: StrPath, known: dict[str, bool] | None = None) -> bool:
    """Whether there are photos or videos in or below a folder. False for a missing one, or an unmounted drive's.

    Calls that share `known` list no chain of folders twice.
    """
    top, known, visited = os.fspath(folder), {} if known is None else known, []
    if top in known:
        return known[top]
    # At worst, a link leads round once more. How files pair makes no difference, so no header is read.
    for listing in walk(top, lambda path, error: None, is_real=True, pairing=lambda raw, jpeg: True):
        visited.append(listing.path)
        if listing.media or any(known.get(entry.path) for entry in listing.folders):
            known.update((path, True) for path in visited if f"{listing.path}{os.sep}".startswith(path + os.sep))
            return True
        listing.folders = [entry for entry in listing.folders if entry.path not in known]
    known.update(dict.fromkeys([top, *visited], False))
    return False
