"""Looking through the indexed pictures: listing them by date, and their thumbnails."""

import os
from contextlib import closing, suppress
from pathlib import PurePath

import cv2

from faceverify.errors import GalleryError
from faceverify.gallery.photos.folders import indexed_photo
from faceverify.gallery.photos.survey import is_as_indexed
from faceverify.gallery.results import Picture
from faceverify.gallery.store import IndexedPhoto, Store, Transaction
from faceverify.media.folders import has_video_suffix
from faceverify.media.photos import as_jpeg, read_photo
from faceverify.media.sources import is_video
from faceverify.media.versions import composed, unedited_stem
from faceverify.system.files import StrPath

_THUMBNAIL_SIDE, _THUMBNAIL_QUALITY = 384, 75


def list_pictures(tx: Transaction, after: str | None, before: str | None) -> list[Picture]:
    keys, files = tx.pictures.all_keys(), dict[bytes, list[IndexedPhoto]]()
    for content_hash, photos in tx.photos.all().items():
        files.setdefault(keys.get(content_hash, content_hash), []).extend(photos)
    pictures = list(map(_picture, files.values()))
    if after or before:
        pictures = [one for one in pictures if one.taken and (after or "") <= one.taken < (before or "9999")]
    pictures.sort(key=lambda one: one.photo)
    return sorted(pictures, key=lambda one: one.taken or "", reverse=True)


def _picture(files: list[IndexedPhoto]) -> Picture:
    if len(files) == 1:
        return Picture(files[0].path, files[0].taken)
    first, *others = files = sorted(files, key=_rank)
    taken = next((file.taken for file in files if file.taken), None)
    return Picture(first.path, taken, tuple(other.path for other in others))


def _rank(file: IndexedPhoto) -> tuple[object, ...]:
    """The sort key of a picture's files: as in a search, an original first, and then the least deeply nested."""
    is_edit = bool(unedited_stem(composed(PurePath(file.path).stem)))
    return has_video_suffix(file.path), is_edit, not file.taken, file.path.count(os.sep), file.path


def thumbnail(store: Store, path: StrPath) -> bytes:
    with store.reading() as tx:
        if kept := tx.thumbnails.of((photo := indexed_photo(tx, path)).hash):
            return kept
    jpeg = _shrunk(photo.path)
    if is_as_indexed(photo):
        # A gallery that is read-only or busy is only slower without it.
        with suppress(GalleryError), store.writing_if_free() as tx:
            tx.thumbnails.keep(photo.hash, jpeg)
    return jpeg


def _shrunk(path: str) -> bytes:
    if is_video(path):
        from faceverify.media.video import sampled_frames  # Few commands need FFmpeg.

        with closing(sampled_frames(path, _THUMBNAIL_SIDE)) as frames:
            _, photo = next(frames)
    else:
        photo = read_photo(path, _THUMBNAIL_SIDE)
    ratio = min(1, _THUMBNAIL_SIDE / max(photo.width, photo.height))
    size = [max(1, round(side * ratio)) for side in (photo.width, photo.height)]
    rgb = cv2.resize(photo.overview(_THUMBNAIL_SIDE).rgb, size, interpolation=cv2.INTER_AREA)
    return as_jpeg(rgb, _THUMBNAIL_QUALITY)
