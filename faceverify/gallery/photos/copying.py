"""Copying a search's results into a folder."""

import filecmp
import functools
import io
import os
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from PIL import ExifTags, Image

from faceverify.errors import FaceVerifyError, GalleryError, PhotoError
from faceverify.gallery.exchange.own_regions import own_records
from faceverify.gallery.results import Match
from faceverify.gallery.store import Store
from faceverify.media import formats
from faceverify.media.folders import MediaFile, files_in
from faceverify.media.photos import read_photo
from faceverify.media.sources import open_file
from faceverify.media.versions import composed
from faceverify.media.xmp import read_xmp
from faceverify.reasons import Reason
from faceverify.system.files import StrPath, replacing
from faceverify.system.text import numbered

_JPEG_QUALITY = 92


class Destination(NamedTuple):
    folder: StrPath
    by_year: bool
    jpeg: bool


def copy_matches(store: Store, matches: list[Match], to: Destination) -> list[Match]:
    """Copy the photos, and give the matches with `copy` set, unless the file is gone. A second run adds nothing."""
    with store.reading() as tx:
        photos = filter(None, (tx.photos.at(match.photo) for match in matches))
        identical = {photo.path: [other.path for other in tx.photos.of_content(photo.hash)] for photo in photos}
    copies, sidecars, listing = dict[str, str](), [], functools.cache(files_in)
    stems_in = functools.cache(_stems_in)
    try:
        Path(to.folder).mkdir(parents=True, exist_ok=True)
        for photo, taken in {match.photo: match.taken for match in matches}.items():
            paths = (path for path in (photo, *identical.get(photo, ())) if os.access(path, os.R_OK))
            if files := [file for path in paths if (file := listing(str(Path(path).parent)).get(path))]:
                folder = Path(to.folder, (taken or "")[:4] or "undated") if to.by_year else Path(to.folder)
                with suppress(PhotoError):
                    converted = _as_jpeg(files[0], taken) if to.jpeg else None
                    folder.mkdir(exist_ok=True)
                    copies[photo] = str(target := _copied(Path(files[0].path), folder, converted, stems_in(folder)))
                    # A converted photo is turned upright, so the regions in a sidecar might not fit it.
                    if not converted and (sidecar := _copied_sidecar(files, target)):
                        sidecars.append(sidecar)
    except OSError as error:
        message = f"{error.filename or to.folder}: cannot be copied to ({error.strerror}); choose another folder"
        raise FaceVerifyError(message, Reason.UNWRITABLE) from error
    _record(store, sidecars)
    return [replace(match, copy=copies.get(match.photo)) for match in matches]


def _as_jpeg(file: MediaFile, taken: str | None) -> bytes | None:
    """The photo as an upright JPEG with no metadata but its date.

    None for a JPEG or a video, which need no converting.
    """
    with open_file(file.path) as opened:
        if file.kind == "video" or opened.read(len(formats.JPEG)) == formats.JPEG:
            return None
    exif, converted = Image.Exif(), io.BytesIO()
    if taken:
        exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: taken.replace("-", ":").replace("T", " ")}
    Image.fromarray(read_photo(file.path).rgb).save(converted, "JPEG", quality=_JPEG_QUALITY, exif=exif)
    return converted.getvalue()


def _stems_in(folder: Path) -> set[str]:
    """The stems in use in a folder. IMG.jpg, IMG.xmp and IMG.jpg.xmp all have the stem IMG."""
    names = [_key(path.name) for path in folder.iterdir()]
    return {Path(one).stem for name in names for one in (name, name.removesuffix(".xmp"))}


def _key(name: str) -> str:
    """A file name as some drives compare it: without case, and with one spelling for each accent."""
    return composed(name).casefold()


def _copied(source: Path, folder: Path, converted: bytes | None, stems: set[str]) -> Path:
    """Copy the file under a stem that is not in `stems`, and add that stem. An identical earlier copy is reused.

    Files that shared a stem would be taken for one picture, and would share a sidecar.
    """
    suffix = ".jpg" if converted else source.suffix
    for stem in numbered(source.stem):
        target = folder / f"{stem}{suffix}"
        if _key(target.stem) not in stems and not os.path.lexists(target):
            _write(source, target, converted)
            stems.add(_key(target.stem))
            break
        if target.is_file() and (target.read_bytes() == converted if converted else filecmp.cmp(source, target, False)):
            break
    return target


def _write(source: Path, target: Path, content: bytes | None = None) -> None:
    status = source.stat()
    with (
        io.BytesIO(content) if content else source.open("rb") as original,
        replacing(target, status.st_mode & 0o666) as copy,
    ):
        shutil.copyfileobj(original, copy)
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))


def _copied_sidecar(files: list[MediaFile], photos_copy: Path) -> str | None:
    """Copy the first sidecar that any of these identical files has. Its name keeps its form: IMG.xmp or IMG.jpg.xmp."""
    for file in files:
        if file.sidecar and Path(file.sidecar).is_file() and os.access(file.sidecar, os.R_OK):
            by_stem = Path(file.sidecar).stem == Path(file.path).stem
            target = photos_copy.with_name(f"{photos_copy.stem if by_stem else photos_copy.name}.xmp")
            if not os.path.lexists(target):
                _write(Path(file.sidecar), target)
            return str(target)
    return None


def _record(store: Store, sidecars: list[str]) -> None:
    """Record our regions in the copied sidecars, so that `forget` erases them too. A read-only gallery is skipped."""
    regions = {}
    for sidecar in sidecars:
        with suppress(FaceVerifyError):
            regions[os.path.realpath(sidecar)] = read_xmp(sidecar).regions()
    if any(regions.values()):
        with suppress(GalleryError), store.transaction("derive") as tx:
            for sidecar, some in regions.items():
                tx.regions.put(own_records(tx, sidecar, some).values())
