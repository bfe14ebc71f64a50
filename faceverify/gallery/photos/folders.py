"""Listing the indexed folders, dropping one, and restoring a photo's forgotten faces."""

import os
from pathlib import Path

from faceverify.errors import FaceVerifyError
from faceverify.gallery.results import Folder
from faceverify.gallery.store import IndexedPhoto, Transaction
from faceverify.reasons import Reason
from faceverify.system.files import StrPath, checked_path


def list_folders(tx: Transaction) -> list[Folder]:
    exclusions, unfinished = tx.folders.exclusions(), tx.folders.unfinished()
    return [
        Folder(
            folder,
            tx.photos.count(folder),
            Path(folder).is_dir(),
            tuple(dict.fromkeys(pattern for within, pattern in exclusions if Path(within).is_relative_to(folder))),
            folder not in unfinished,
        )
        for folder in tx.folders.all()
    ]


def indexed_photo(tx: Transaction, photo: StrPath) -> IndexedPhoto:
    checked_path(photo)
    if (indexed := tx.photos.at(os.path.abspath(photo)) or tx.photos.at(os.path.realpath(photo))) is None:  # noqa: PTH100
        raise FaceVerifyError(f"{photo}: not an indexed photo; check the path, or index it first", Reason.NOT_FOUND)
    return indexed


def restore_faces(tx: Transaction, photo: StrPath) -> None:
    """Let the next index find the faces that `forget` erased in an indexed photo."""
    tx.photos.unmark_forgotten(indexed_photo(tx, photo).hash)


def remove_folder(tx: Transaction, given: StrPath) -> int:
    """Drop a folder, and give its number of photos. Names are kept, in case the photos are indexed again."""
    folder = os.path.realpath(checked_path(given))
    tx.journal.begin("remove_folder")
    if not tx.folders.remove(folder):
        around = next((root for root in tx.folders.all() if Path(folder).is_relative_to(root)), None)
        advice = f"it lies inside {around}, which the next index would read again" if around else "list the folders"
        raise FaceVerifyError(f"{given}: not one of the indexed folders; {advice}", Reason.FOLDER_MISSING)
    tx.folders.set_exclusions(one for one in tx.folders.exclusions() if not Path(one[0]).is_relative_to(folder))
    paths = [photo.path for photo in tx.photos.under(folder)]
    tx.photos.remove(paths)
    return len(paths)
