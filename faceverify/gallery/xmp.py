"""Named faces as regions in XMP sidecars, in the Metadata Working Group's form."""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from xml.dom import minidom
from xml.dom.minidom import Document, Element
from xml.parsers.expat import ExpatError

from faceverify.errors import FaceVerifyError
from faceverify.faces.finder import Box
from faceverify.gallery.core import Core
from faceverify.gallery.matching import at_any, confirmed_faces
from faceverify.gallery.results import Sidecar
from faceverify.gallery.store import faces, people, photos
from faceverify.gallery.store.database import set_meta
from faceverify.media.pixels import box_as_stored
from faceverify.system.files import replacing

_NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "mwg-rs": "http://www.metadataworkinggroup.com/schemas/regions/",
    "stArea": "http://ns.adobe.com/xmp/sType/Area#",
    "stDim": "http://ns.adobe.com/xap/1.0/sType/Dimensions#",
}
_EMPTY = f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{_NAMESPACES["rdf"]}"/></x:xmpmeta>'
_OURS = "faceverify"  # as a region's description: which regions a later run may replace
_LARGEST_SIDECAR = 16 * 2**20

Regions = list[tuple[str, Box]]


def write_sidecars(core: Core, only: set[str] | None = None) -> list[Sidecar]:
    """Write each indexed photo's named faces beside it, and clear our regions where a name has gone.

    With `only`, just those photos' sidecars are brought up to date, and none is created.
    """
    with core.database.writing() as db:
        set_meta(db, "wrote_sidecars", 1)
    with core.database.reading() as db:
        named: dict[bytes, Regions] = defaultdict(list)
        for person, name in people.names_by_id(db).items():
            rejected = people.rejected_faces(db, person)
            for face in faces.by_id(db, set(confirmed_faces(db, person)) - rejected).values():
                named[face.hash].append((name, face.box))
        work = [(path, content) for content in photos.every_content(db) for path in photos.paths_of(db, content.hash)]
    results = []
    stems_in = functools.cache(lambda folder: Counter(file.stem for file in folder.glob("*.*")))
    for path, content in sorted((item for item in work if only is None or item[0] in only), key=lambda item: item[0]):
        sidecar = _sidecar_of(Path(path), stems_in)
        if content.unreadable or not (sidecar.exists() or (only is None and content.hash in named)):
            continue
        try:
            if not Path(path).exists():
                raise FaceVerifyError("the photo is missing; index again")
            if _update(sidecar, content, named[content.hash]) or named[content.hash]:
                results.append(Sidecar(path, str(sidecar), True, None))
        except (OSError, FaceVerifyError, ExpatError, ValueError, LookupError) as error:
            results.append(Sidecar(path, str(sidecar), False, f"left as it is: {error}"))
    return results


def _sidecar_of(photo: Path, stems_in: Callable[[Path], Counter[str]]) -> Path:
    """digiKam's name, photo.jpg.xmp, unless there is already one with Lightroom's, photo.xmp."""
    appended, replaced = photo.with_name(f"{photo.name}.xmp"), photo.with_suffix(".xmp")
    if appended.exists() or not replaced.exists():
        return appended
    return replaced if stems_in(photo.parent)[photo.stem] == 2 else appended


def _update(sidecar: Path, content: photos.Content, regions: Regions) -> bool:
    existing = sidecar.exists()
    if existing and (not sidecar.is_file() or sidecar.stat().st_size > _LARGEST_SIDECAR):
        raise FaceVerifyError("not a sidecar of a usual size")
    document = minidom.parseString(sidecar.read_bytes() if existing else _EMPTY)
    before = document.toxml()
    if not regions and _OURS not in before:
        return False
    bag = _region_bag(document, content)
    theirs = []
    for item in [child for child in bag.childNodes if isinstance(child, Element)]:
        if _value(item, "mwg-rs", "Description") == _OURS:
            bag.removeChild(item)
        elif _value(item, "mwg-rs", "Name"):
            x, y, w, h = (float(_value(item, "stArea", key) or 0) for key in "xywh")
            theirs.append((x - w / 2, y - h / 2, x + w / 2, y + h / 2))
    for name, box in regions:
        x1, y1, x2, y2 = area = _as_stored(box, content)
        if not at_any(area, theirs):
            item = _struct(bag, "rdf:li", {"mwg-rs:Name": name, "mwg-rs:Type": "Face", "mwg-rs:Description": _OURS})
            sides = zip("xywh", ((x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1), strict=True)
            _struct(item, "mwg-rs:Area", {f"stArea:{k}": f"{v:.5f}" for k, v in sides} | {"stArea:unit": "normalized"})
    if document.toxml() == before:
        return False
    with replacing(sidecar.resolve(), sidecar.stat().st_mode & 0o777 if existing else 0o644) as scratch:
        scratch.write_bytes(document.toxml(encoding="utf-8"))
    return True


def _as_stored(box: Box, content: photos.Content) -> Box:
    """Regions are shares of the pixels as stored, before the orientation tag is applied."""
    shares = tuple(side / length for side, length in zip(box, (content.width, content.height) * 2, strict=True))
    return box_as_stored(shares, 1.0, 1.0, content.orientation)


def _region_bag(document: Document, content: photos.Content) -> Element:
    if not (roots := _all(document, "rdf", "RDF")):
        raise FaceVerifyError("not an XMP file")
    if lists := _all(document, "mwg-rs", "RegionList"):
        bag = _all(lists[0], "rdf", "Bag")[0]
    elif _all(document, "mwg-rs", "Regions"):
        raise FaceVerifyError("its regions have no list")
    else:
        description = _child(roots[0], "rdf:Description")
        description.setAttribute("rdf:about", _value(roots[0], "rdf", "about") or "")
        _declare_prefixes(description)
        regions = _struct(description, "mwg-rs:Regions", {})
        width, height = (content.height, content.width) if content.orientation >= 5 else (content.width, content.height)
        _struct(
            regions,
            "mwg-rs:AppliedToDimensions",
            {"stDim:w": str(width), "stDim:h": str(height), "stDim:unit": "pixel"},
        )
        return _child(_child(regions, "mwg-rs:RegionList"), "rdf:Bag")
    _declare_prefixes(bag)
    return bag


def _declare_prefixes(element: Element) -> None:
    for prefix, uri in _NAMESPACES.items():
        element.setAttribute(f"xmlns:{prefix}", uri)


def _all(node: Document | Element, prefix: str, name: str) -> list[Element]:
    return list(node.getElementsByTagNameNS(_NAMESPACES[prefix], name))


def _value(element: Element, prefix: str, name: str) -> str | None:
    """XMP allows a field to be written as an element or as an attribute."""
    for holder in (element, *element.getElementsByTagName("*")):
        if (holder.namespaceURI, holder.localName) == (_NAMESPACES[prefix], name):
            return "".join(text.nodeValue or "" for text in holder.childNodes)
        if value := holder.getAttributeNS(_NAMESPACES[prefix], name):
            return value
    return None


def _child(parent: Element, tag: str) -> Element:
    assert parent.ownerDocument is not None
    return parent.appendChild(parent.ownerDocument.createElementNS(_NAMESPACES[tag.partition(":")[0]], tag))


def _struct(parent: Element, tag: str, fields: dict[str, str]) -> Element:
    struct = _child(parent, tag)
    struct.setAttribute("rdf:parseType", "Resource")
    for name, text in fields.items():
        assert parent.ownerDocument is not None
        _child(struct, name).appendChild(parent.ownerDocument.createTextNode(text))
    return struct
