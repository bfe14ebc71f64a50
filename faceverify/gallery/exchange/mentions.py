"""Looking through the indexed folders for the files that name some people.

The gallery's records do not cover a sidecar that was copied, or one that another gallery wrote, such as this one before
it was rebuilt. There a region counts as faceverify's if it has our mark, or lies just where we would have put it.
"""

import html
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from faceverify.errors import FaceVerifyError
from faceverify.faces.detections import overlaps
from faceverify.faces.pipeline import Pipeline
from faceverify.gallery.exchange.own_regions import is_record_of, record_of, short_digest
from faceverify.gallery.exchange.regions import regions_at
from faceverify.gallery.names import name_key
from faceverify.gallery.store import Content, RegionRecord, Store
from faceverify.media.captions import captions_of
from faceverify.media.folders import Listing, MediaFile, has_media_suffix, list_folder, walk
from faceverify.media.metadata import Metadata, read_metadata
from faceverify.media.picasa import read_picasa
from faceverify.media.regions import Region
from faceverify.media.sources import content_hash, read_sidecar
from faceverify.media.takeout import read_takeout
from faceverify.media.xmp import Xmp, read_xmp

_OUR_BOX = 0.9  # other programs draw other boxes, but may round ours to whole pixels
_EXACT_COPY = 0.995


class Subject(NamedTuple):
    """The person who is looked for."""

    row: int
    names: list[str]  # their present one, and those that they had
    faces: set[int]
    template: np.ndarray | None
    records: list[RegionRecord]


class Mentions(NamedTuple):
    ours: list[RegionRecord]
    other_files: list[str]  # the files that will still hold the name once our regions are erased


class _Face(NamedTuple):
    box: Sequence[float]
    is_theirs: bool
    is_namesakes: bool


class _Wording(NamedTuple):
    """The text in a file that could hold a name."""

    keys: set[str]  # the `name_key` of each region, keyword and listed name
    texts: list[str]  # its captions, each passed through `_words`

    @classmethod
    def of(cls, names: Iterable[str], texts: Iterable[str] = ()) -> Self:
        return cls(set(map(name_key, names)), [_words(name_key(text)) for text in texts])


def find_mentions(store: Store, pipeline: Pipeline, subjects: Sequence[Subject], in_photos: bool) -> list[Mentions]:
    """The files that name each person. Photos' own metadata is optional: it is slow to read, and is never erased.

    A file is read once for all of them, and again only for those whom it may name.
    """
    with store.reading() as tx:
        roots = tx.folders.all()
    searches = [_Search(store, pipeline, subject) for subject in subjects]
    for listing, some in _listings(roots, searches) if searches else ():
        others = _files_that_are_no_media(listing)
        for sidecar in (path for path in others if ".xmp" in Path(path).name.lower()):  # and backups, as .xmp_original
            with suppress(FaceVerifyError):
                _search_sidecar(some, sidecar, listing)
        if in_photos:
            _search_lists(some, listing, [path for path in others if path.lower().endswith(".json")])
        for file in (file for file in listing.media if in_photos and file.kind != "video"):
            with suppress(FaceVerifyError):
                wording = _wording(_embedded(file))
                for search in (search for search in some if search.is_named_in(wording)):
                    search.in_photo(file)
    return [Mentions(search.found.ours, sorted(search.found.other_files)) for search in searches]


def _listings(roots: list[str], searches: list["_Search"]) -> Iterator[tuple[Listing, list["_Search"]]]:
    """Each folder to read, with the searches that need it.

    All need the indexed folders. A folder that is no longer indexed is read only for names that we wrote in it.
    """
    unvisited = defaultdict(list)
    for search in searches:
        for folder in {str(Path(sidecar).parent) for sidecar in search.recorded}:
            unvisited[folder].append(search)
    for listing in (listing for root in roots for listing in walk(root, lambda *_: None)):
        unvisited.pop(listing.path, None)
        yield listing, searches
    for folder in sorted(unvisited):
        with suppress(OSError):
            yield list_folder(folder), unvisited[folder]


def _search_sidecar(searches: list["_Search"], sidecar: str, listing: Listing) -> None:
    try:
        wording = _wording(read_xmp(sidecar))
    except FaceVerifyError:
        wording = _Wording.of((), [html.unescape(read_sidecar(sidecar).decode(errors="ignore"))])
        for search in searches:
            if sidecar not in search.recorded and search.is_named_in(wording):  # Erasing reports the others.
                search.found.other_files.append(sidecar)
        return
    for search in (search for search in searches if search.other_names or search.is_named_in(wording)):
        search.in_sidecar(sidecar, listing)


def _search_lists(searches: list["_Search"], listing: Listing, jsons: list[str]) -> None:
    """Look for the names in Takeout's JSON files, even those with no photo here, and in Picasa's contacts."""
    for path in filter(None, (listing.picasa, *jsons)):
        with suppress(FaceVerifyError):
            names = read_picasa(path).contacts.values() if path == listing.picasa else read_takeout(path).people
            wording = _Wording.of(names or ())
            for search in (search for search in searches if search.is_named_in(wording)):
                search.found.other_files.append(path)


def _embedded(file: MediaFile) -> Xmp:
    document = Xmp(read_metadata(file.path).embedded)
    document.add_captions(captions_of(file.path))
    return document


def _wording(document: Xmp) -> _Wording:
    return _Wording.of(document.names(), document.captions())


def _files_that_are_no_media(listing: Listing) -> list[str]:
    with suppress(OSError), os.scandir(listing.path) as entries:
        return sorted(one.path for one in entries if not (one.name.startswith(".") or has_media_suffix(one.name)))
    return listing.sidecars


class _Search:
    def __init__(self, store: Store, pipeline: Pipeline, subject: Subject) -> None:
        self._store, self._pipeline, self._subject = store, pipeline, subject
        self._keys = set(map(name_key, subject.names))
        self._phrases = list(map(_words, self._keys))
        self.recorded = {record.sidecar for record in subject.records}
        self._areas = np.array([record.area_xyxy for record in subject.records]).reshape(-1, 4)
        self._digests = np.array([record.digest for record in subject.records])
        # If a name was written and the renaming then undone, the gallery knows that name only by its digest.
        self.other_names = {record.digest for record in subject.records} - set(map(short_digest, subject.names))
        self.found = Mentions([], [])

    def is_named_in(self, wording: _Wording) -> bool:
        """Whether the person's name is a region, a keyword, or part of a caption."""
        return not self._keys.isdisjoint(wording.keys) or any(
            phrase in text for text in wording.texts for phrase in self._phrases
        )

    def in_sidecar(self, sidecar: str, listing: Listing) -> None:
        document = read_xmp(sidecar)
        stem = sidecar.rpartition(".")[0]
        beside = (file for file in listing.media if stem in (file.path, file.raw, file.path.rpartition(".")[0]))
        regions = self._with_name(document.regions())
        faces = self._faces_under(regions, [file for file in beside if file.kind != "video"])
        for region in regions:
            face, shares = faces.get(region, (None, None))
            if self._is_ours(sidecar, region, face, shares):
                self.found.ours.append(record_of(sidecar, region, None))
                document.remove(region, keywords=True)
            elif face and face.is_namesakes:
                document.remove(region, keywords=True)  # from this copy in memory alone
        if self.is_named_in(_wording(document)):
            self.found.other_files.append(sidecar)

    def in_photo(self, file: MediaFile) -> None:
        document = _embedded(file)
        for region, (face, _) in self._faces_under(self._with_name(document.regions()), [file]).items():
            if face.is_namesakes:
                document.remove(region, keywords=True)
        if self.is_named_in(_wording(document)):
            self.found.other_files.append(file.path)

    def _with_name(self, regions: Iterable[Region]) -> list[Region]:
        return [
            region
            for region in regions
            if name_key(region.name) in self._keys or short_digest(region.name) in self.other_names
        ]

    def _is_ours(self, sidecar: str, region: Region, face: _Face | None, shares: np.ndarray | None) -> bool:
        if any(record.sidecar == sidecar and is_record_of(record, region) for record in self._subject.records):
            return True
        if face and face.is_namesakes:
            return False
        area = np.array(region.area_xyxy)
        like_recorded = overlaps(area, self._areas[self._digests == short_digest(region.name)]).max(initial=0)
        if face is None:
            with self._store.reading() as tx:
                others = [one for one in tx.regions.at_area(region.area_xyxy) if one not in self._subject.records]
            return like_recorded > _OUR_BOX and not any(one.person and is_record_of(one, region) for one in others)
        if face.is_theirs and shares is not None:
            return region.marked or max(like_recorded, overlaps(area, shares[None])[0]) > _OUR_BOX
        return bool(like_recorded > _EXACT_COPY)

    def _faces_under(self, regions: list[Region], files: list[MediaFile]) -> dict[Region, tuple[_Face, np.ndarray]]:
        """For each region, the face under it and that face's area.

        The subject's face wins where photos share a sidecar.
        """
        found: dict[Region, tuple[_Face, np.ndarray]] = {}
        for file in files if regions else ():
            with suppress(FaceVerifyError):
                metadata, (content, faces) = read_metadata(file.path), self._faces_in(file.path)
                for region, face in regions_at(regions, faces, [one.box for one in faces], metadata, content).items():
                    if face.is_theirs or region not in found:
                        found[region] = face, _as_area(face.box, metadata, content)
        return found

    def _faces_in(self, path: str) -> tuple[Content, list[_Face]]:
        digest, subject = content_hash(path), self._subject
        with self._store.reading() as tx:
            if content := tx.photos.content(digest):
                faces = tx.faces.indexed_in(digest)
                namesakes = {one.row for name in subject.names for one in tx.people.ever_called(name)} - {subject.row}
                return content, [_Face(one.box, one.row in subject.faces, one.person in namesakes) for one in faces]
        found = self._pipeline.analyse(path, hashed=False)  # It was added or edited since the last index.
        return Content(digest, found.width, found.height, None, None), [
            _Face(face.box, is_theirs, False)
            for face, is_theirs in zip(found.faces, self._like_them(found.embeddings), strict=True)
        ]

    def _like_them(self, embeddings: np.ndarray) -> Iterator[bool]:
        least, template = self._pipeline.model.calibration.one_to_one().score, self._subject.template
        return (template is not None and bool(embedding @ template >= least) for embedding in embeddings)


def _as_area(box: Sequence[float], metadata: Metadata, content: Content) -> np.ndarray:
    return np.array(metadata.as_stored(tuple(np.divide(box, (content.width, content.height) * 2))))


def _words(text: str) -> str:
    return f" {' '.join(''.join(one if one.isalnum() else ' ' for one in text).split())} "
