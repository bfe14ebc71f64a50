"""Face tags in XMP: the Metadata Working Group's (MWG) regions and Microsoft's. All else is kept as it is."""

import copy
import itertools
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from faceverify import limits
from faceverify.errors import FaceVerifyError
from faceverify.media import rdf
from faceverify.media.dates import iso_time
from faceverify.media.rdf import Element
from faceverify.media.regions import Area, Region, area_within_photo
from faceverify.media.sources import read_sidecar
from faceverify.system.files import PUBLIC, StrPath, replacing

__all__ = ["Region", "Xmp", "read_xmp", "write_xmp"]

_EMPTY = f"""<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{rdf.NAMESPACES["rdf"]}"/></x:xmpmeta>
<?xpacket end="w"?>""".encode()
_MWG, _MICROSOFT = ("mwg-rs:Regions", "mwg-rs:RegionList"), ("MP:RegionInfo", "MPRI:Regions")
_DIMENSIONS = "mwg-rs:AppliedToDimensions"
_DATES = ("exif:DateTimeOriginal", "photoshop:DateCreated", "xmp:CreateDate")
# Each list, and what separates the levels of a keyword in it, as in "People|Ada".
_KEYWORD_LISTS = {
    "dc:subject": None,
    "Iptc4xmpExt:PersonInImage": None,
    "lr:hierarchicalSubject": "|",
    "mediapro:CatalogSets": "|",
    "digiKam:TagsList": "/",
    "MicrosoftPhoto:LastKeywordXMP": "/",
    "MicrosoftPhoto_:LastKeywordXMP": "/",
}
_CAPTIONS = ("dc:title", "dc:description")
_ARRAYS = {"dc:subject": "rdf:Bag", "dc:creator": "rdf:Seq"}  # The other captions are lists of translations.
_MARK = "faceverify"
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Xmp:
    """An XMP packet, from a sidecar or a photo; a new and empty one if `packet` is None."""

    def __init__(self, packet: bytes | None = None) -> None:
        self._rdf = rdf.parse(_EMPTY if packet is None else packet)

    def to_bytes(self) -> bytes:
        return rdf.serialised(self._rdf)

    def taken(self) -> str | None:
        return next(filter(None, (iso_time(rdf.text(self._rdf, name)) for name in _DATES)), None)

    def people(self) -> list[str]:
        """The names in IPTC's PersonInImage, which gives no place in the picture."""
        items = itertools.islice(rdf.items(self._rdf, "Iptc4xmpExt:PersonInImage"), limits.FACES_IN_PHOTO)
        return [item.text or "" for item in items]

    def has_region_list(self) -> bool:
        """Whether there is a list of regions. Even an empty one counts: it says that the photo has no tags."""
        return bool(rdf.arrays(self._rdf, *_MWG) or rdf.arrays(self._rdf, *_MICROSOFT))

    def regions(self, stored_size: tuple[int, int] | None = None) -> list[Region]:
        """The named faces. `stored_size` serves for regions in pixels whose list does not give the photo's size."""
        mwg = [region for _, region in itertools.islice(self._mwg(stored_size), limits.FACES_IN_PHOTO)]
        microsoft = (region for _, region in itertools.islice(self._microsoft(), limits.FACES_IN_PHOTO))
        return mwg + [region for region in microsoft if not any(map(region.same_place, mwg))]

    def add(self, region: Region, stored_size: tuple[int, int]) -> None:
        """Add an MWG region, ahead of any without a name: digiKam stops reading at the first of those."""
        if _NOT_XML.search(region.name):
            raise FaceVerifyError(f"the name {region.name!r} has a character that XMP cannot hold; rename the person")
        array = self._mwg_array(stored_size)
        unnamed = [item for item in array.findall("*") if not rdf.text(item, "mwg-rs:Name")]
        x1, y1, x2, y2 = region.area_xyxy
        sides = {"x": (x1 + x2) / 2, "y": (y1 + y2) / 2, "w": x2 - x1, "h": y2 - y1}
        area = {f"stArea:{key}": f"{share:.6f}" for key, share in sides.items()} | {"stArea:unit": "normalized"}
        mark = {"mwg-rs:Description": _MARK} if region.marked else {}
        item = rdf.append_struct(array, "rdf:li", {"mwg-rs:Name": region.name, "mwg-rs:Type": "Face"} | mark)
        rdf.append_struct(item, "mwg-rs:Area", area)
        if unnamed:
            unnamed[0].addprevious(item)

    def remove(self, region: Region, *, keywords: bool = False) -> None:
        """Take that name off that face; with `keywords`, off the keyword lists too, unless another face has it."""
        namesakes = [pair for pair in (*self._mwg(), *self._microsoft()) if pair[1].name == region.name]
        going = [item for item, other in namesakes if region.same_place(other)]
        if keywords and len(going) == len(namesakes):
            going += self._keywords(region.name)
        for item in going:
            rdf.detach(item)

    def names(self) -> Iterator[str]:
        """Whatever may be a person's name: the regions' names, and the last level of each keyword."""
        yield from (rdf.text(item, "mwg-rs:Name") for item in rdf.items(self._rdf, *_MWG))
        yield from (rdf.text(item, "MPReg:PersonDisplayName") for item in rdf.items(self._rdf, *_MICROSOFT))
        for field, separator in _KEYWORD_LISTS.items():
            keywords = (item.text or "" for item in rdf.items(self._rdf, field))
            yield from (keyword.rpartition(separator)[2] if separator else keyword for keyword in keywords)

    def captions(self) -> Iterator[str]:
        """The title and the description, in every language."""
        for element in (element for field in _CAPTIONS for element in rdf.fields(self._rdf, field)):
            yield from map(str, element.itertext())

    def add_captions(self, texts_by_field: dict[str, list[str]]) -> None:
        """Add those fields from `captions_of` that this packet lacks."""
        for field, texts in texts_by_field.items():
            if next(rdf.fields(self._rdf, field), None) is None and not rdf.text(self._rdf, field):
                array = rdf.append(rdf.append(rdf.append_description(self._rdf), field), _ARRAYS.get(field, "rdf:Alt"))
                for text in texts if field in _ARRAYS else texts[:1]:
                    (item := rdf.append(array, "rdf:li")).text = _NOT_XML.sub("", text)
                    if field not in _ARRAYS:
                        item.set("{http://www.w3.org/XML/1998/namespace}lang", "x-default")

    def merge_missing(self, other: "Xmp") -> None:
        """Copy the top-level properties that this packet lacks."""
        # The note points to more XMP in the same JPEG, and would be false anywhere else.
        present = {rdf.tag("rdf:about"), rdf.tag("xmpNote:HasExtendedXMP"), "about"}
        for holder in rdf.holders(self._rdf):
            present |= {*map(str, holder.keys()), *(child.tag for child in holder.findall("*"))}
        for holder in rdf.holders(other._rdf):
            attributes = [(name, value) for name, value in holder.items() if name not in present]
            children = [copy.deepcopy(child) for child in holder.findall("*") if child.tag not in present]
            if attributes or children:
                description = rdf.append_description(self._rdf, like=holder)
                description.extend(children)
                for name, value in attributes:
                    description.set(name, value)

    def _mwg(self, stored_size: tuple[int, int] | None = None) -> Iterator[tuple[Element, Region]]:
        stated = [rdf.text(self._rdf, _MWG[0], _DIMENSIONS, f"stDim:{side}") for side in "wh"]
        applied_to = _size(*stated)
        size = applied_to or stored_size or (0, 0)
        for item in rdf.items(self._rdf, *_MWG):
            name, kind = rdf.text(item, "mwg-rs:Name"), rdf.text(item, "mwg-rs:Type")
            if name and kind.lower() in ("face", "") and (area := _mwg_area(item, *size)):
                yield item, Region(name, area, rdf.text(item, "mwg-rs:Description") == _MARK, applied_to)

    def _microsoft(self) -> Iterator[tuple[Element, Region]]:
        for item in rdf.items(self._rdf, *_MICROSOFT):
            if (name := rdf.text(item, "MPReg:PersonDisplayName")) and (area := _microsoft_area(item)):
                yield item, Region(name, area)

    def _mwg_array(self, stored_size: tuple[int, int]) -> Element:
        """The list of regions, with the photo's size beside it, without which immich ignores them."""
        regions = next(rdf.fields(self._rdf, _MWG[0]), None)
        if regions is None:
            regions = rdf.append_struct(rdf.append_description(self._rdf), _MWG[0], {})
        has_size = all(rdf.text(regions, _DIMENSIONS, f"stDim:{side}") for side in "wh")
        if not (has_size and rdf.items(regions, _MWG[1])):  # With no region left, an earlier size is of no use.
            for incomplete in list(rdf.fields(regions, _DIMENSIONS)):
                rdf.detach(incomplete)
            size = {"stDim:w": str(stored_size[0]), "stDim:h": str(stored_size[1]), "stDim:unit": "pixel"}
            rdf.append_struct(rdf.extensible(regions), _DIMENSIONS, size)
        if arrays := rdf.arrays(regions, _MWG[1]):
            return arrays[0]
        field = next(rdf.fields(regions, _MWG[1]), None)
        if field is not None and (len(field) or field.attrib):
            raise FaceVerifyError("its face regions are not a list")
        return rdf.append(rdf.append(rdf.extensible(regions), _MWG[1]) if field is None else field, "rdf:Bag")

    def _keywords(self, name: str) -> Iterator[Element]:
        for field, separator in _KEYWORD_LISTS.items():
            for item in rdf.items(self._rdf, field):
                keyword = (item.text or "").strip()
                if keyword == name or (separator and keyword.endswith(separator + name)):
                    yield item
        for tree in rdf.fields(self._rdf, "mwg-kw:Keywords"):
            for item in tree.iter(rdf.tag("rdf:li")):
                if rdf.text(item, "mwg-kw:Keyword") == name and not rdf.items(item, "mwg-kw:Children"):
                    yield item


def _size(width: str, height: str) -> tuple[float, float] | None:
    with suppress(ValueError):
        if all(0 < float(side) < math.inf for side in (width, height)):
            return float(width), float(height)
    return None


def _mwg_area(item: Element, width: float, height: float) -> Area | None:
    with suppress(ValueError, ZeroDivisionError):
        x, y, w, h = (float(rdf.text(item, "mwg-rs:Area", f"stArea:{key}")) for key in "xywh")
        if rdf.text(item, "mwg-rs:Area", "stArea:unit").lower().startswith("pixel"):
            x, y, w, h = x / width, y / height, w / width, h / height
        return area_within_photo(x - w / 2, y - h / 2, w, h)
    return None


def _microsoft_area(item: Element) -> Area | None:
    with suppress(ValueError):
        left, top, width, height = map(float, rdf.text(item, "MPReg:Rectangle").split(","))
        return area_within_photo(left, top, width, height)
    return None


def read_xmp(path: StrPath) -> Xmp:
    """Read a sidecar. An error gives only the cause, since the caller knows which file it asked for."""
    packet = read_sidecar(path)
    return Xmp(packet if packet.strip() else None)


def write_xmp(sidecar: StrPath, document: Xmp) -> None:
    """Replace or create a sidecar, following a link to it and keeping its permissions."""
    path = Path(sidecar).resolve()
    with replacing(path, path.stat().st_mode & 0o777 if path.exists() else PUBLIC) as file:
        file.write(document.to_bytes())
