"""What a photo's folder adds to its metadata: Takeout's JSON, Picasa's faces, and the date in its name."""

import functools
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from faceverify.errors import FaceVerifyError
from faceverify.media.dates import are_one_moment, time_in_name
from faceverify.media.folders import MediaFile
from faceverify.media.metadata import Metadata
from faceverify.media.picasa import file_key, read_picasa
from faceverify.media.regions import Region
from faceverify.media.takeout import read_takeout


class FolderMetadata:
    """Reads what folders add. `picasa_files` are all of the library's, since one may lack some contacts."""

    def __init__(self, picasa_files: Sequence[str] = ()) -> None:
        self._picasa_files, self._picasa = picasa_files, functools.lru_cache(4)(read_picasa)
        self.unreadable: dict[str, str] = {}  # causes by path

    def added_to(self, metadata: Metadata, file: MediaFile) -> Metadata:
        for path, add in ((file.takeout, _with_takeout), (file.picasa, self._with_picasa)):
            if path and path not in self.unreadable:
                try:
                    metadata = add(metadata, file)
                except FaceVerifyError as error:
                    self.unreadable[path] = str(error)
        return metadata if metadata.taken else replace(metadata, taken=time_in_name(os.path.basename(file.path)))  # noqa: PTH119

    def _with_picasa(self, metadata: Metadata, file: MediaFile) -> Metadata:
        """Add Picasa's faces to the metadata, except where XMP has a region on the same face."""
        folder = self._picasa(str(file.picasa))
        faces = folder.faces.get(file_key(os.path.basename(file.path)))  # noqa: PTH119
        if faces is None or file.kind == "video":
            return metadata
        regions = [
            # Picasa measures a raw file as it is shown, and any other as it is stored.
            Region(name, metadata.as_stored(area) if file.kind == "raw" else area)
            for area, contact in faces
            if (name := folder.contacts.get(contact) or self._all_contacts.get(contact))
        ]
        more = (region for region in regions if not any(map(region.same_place, metadata.regions)))
        return replace(metadata, regions=(*metadata.regions, *more), in_picasa=True)

    @functools.cached_property
    def _all_contacts(self) -> dict[str, str]:
        contacts: dict[str, str] = {}
        for path in self._picasa_files:
            with suppress(FaceVerifyError):
                contacts |= read_picasa(path).contacts
        return contacts


def _with_takeout(metadata: Metadata, file: MediaFile) -> Metadata:
    """Add Takeout's people and date. The camera's local time is kept, unless Google Photos corrected it."""
    _, taken, people = read_takeout(str(file.takeout))
    keeps_own = metadata.redated or (file.borrows_takeout and file.kind == "video")  # It may be no clip of that photo.
    if not taken or (metadata.taken and (keeps_own or are_one_moment(metadata.taken, taken))):
        taken = metadata.taken
    if people is not None and not file.borrows_takeout:
        metadata = replace(metadata, people=(*(metadata.people or ()), *people))
    return replace(metadata, taken=taken)
