"""XMP's XML: parsing it safely, and reaching a field in whichever of RDF's equivalent forms it was written."""

import re
from collections.abc import Iterator
from functools import cache

from lxml import etree
from lxml.etree import _Element as Element

from faceverify.errors import FaceVerifyError

NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "mwg-rs": "http://www.metadataworkinggroup.com/schemas/regions/",
    "mwg-kw": "http://www.metadataworkinggroup.com/schemas/keywords/",
    "stArea": "http://ns.adobe.com/xmp/sType/Area#",
    "stDim": "http://ns.adobe.com/xap/1.0/sType/Dimensions#",
    "MP": "http://ns.microsoft.com/photo/1.2/",
    "MPRI": "http://ns.microsoft.com/photo/1.2/t/RegionInfo#",
    "MPReg": "http://ns.microsoft.com/photo/1.2/t/Region#",
    "MicrosoftPhoto": "http://ns.microsoft.com/photo/1.0",  # as exiftool spells it
    "MicrosoftPhoto_": "http://ns.microsoft.com/photo/1.0/",  # as Windows and digiKam do
    "dc": "http://purl.org/dc/elements/1.1/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "mediapro": "http://ns.iview-multimedia.com/mediapro/1.0/",
    "Iptc4xmpExt": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "xmpNote": "http://ns.adobe.com/xmp/note/",
}
_MARKUP = re.compile(rb"<!--.*?-->|<!\[CDATA\[.*?]]>|<\?.*?\?>|(<(?:[^>\"']++|\"[^\"]*+\"|'[^']*+')*+>)", re.DOTALL)
_BROKEN_VALUE = re.compile(rb"""=\s*+(?:"[^"<\n]*+|'[^'<\n]*+)\n""")
_QUOTED = re.compile(rb"\"[^\"]*\"|'[^']*'")
_LINE_BREAK = re.compile(rb"\r\n?|\n")


@cache
def tag(name: str) -> str:
    """lxml's spelling of a name such as "rdf:li"."""
    prefix, local = name.split(":")
    return f"{{{NAMESPACES[prefix]}}}{local}"


def parse(packet: bytes) -> Element:
    """The packet's rdf:RDF element."""
    is_wide = b"\0" in packet[:4]  # UTF-16 or UTF-32
    packet = packet if is_wide else packet.strip(b"\0 \t\r\n")
    parser = etree.XMLParser(resolve_entities=False, no_network=True, strip_cdata=False)
    try:
        root = etree.fromstring(packet, parser)
        if root.getroottree().docinfo.doctype:  # type: ignore[union-attr]
            raise FaceVerifyError("not XMP (it declares a document type)")
        if not is_wide and _BROKEN_VALUE.search(packet):
            root = etree.fromstring(_MARKUP.sub(_with_line_breaks_escaped, packet), parser)
    except etree.XMLSyntaxError as error:
        raise FaceVerifyError(f"damaged XML at line {error.lineno}") from error
    for rdf in root.iter(tag("rdf:RDF")):
        return rdf
    raise FaceVerifyError("not XMP (it has no rdf:RDF element)")


def _with_line_breaks_escaped(markup: re.Match[bytes]) -> bytes:
    """XML turns a bare line break in an attribute into a space, but programs write captions that way."""
    if not markup[1] or b"\n" not in markup[1]:
        return markup[0]
    return _QUOTED.sub(lambda value: _LINE_BREAK.sub(b"&#10;", value[0]), markup[1])


def serialised(rdf: Element) -> bytes:
    return etree.tostring(rdf.getroottree(), encoding="utf-8", xml_declaration=False) + b"\n"


def holders(struct: Element) -> list[Element]:
    """The elements whose attributes and children are the fields of a structure, or of the whole document."""
    if struct.tag == tag("rdf:RDF"):
        return list(struct.iterchildren("*"))
    return list(struct.iterchildren(tag("rdf:Description"))) or [struct]


def fields(struct: Element, *path: str) -> Iterator[Element]:
    """The elements reached by going from field to field."""
    for holder in holders(struct):
        for child in holder.iterchildren(tag(path[0])):
            yield from fields(child, *path[1:]) if path[1:] else (child,)


def text(struct: Element, *path: str) -> str:
    """A simple field's value, whether an attribute or an element; empty if there is none."""
    for inner in fields(struct, *path[:-1]) if path[:-1] else (struct,):
        for holder in holders(inner):
            if value := holder.get(tag(path[-1])):
                return value.strip()
        for child in fields(inner, path[-1]):
            return (child.text or "").strip() or text(child, "rdf:value")
    return ""


def arrays(struct: Element, *path: str) -> list[Element]:
    return [
        child for field in fields(struct, *path) for child in field if child.tag in map(tag, ("rdf:Bag", "rdf:Seq"))
    ]


def items(struct: Element, *path: str) -> list[Element]:
    return [item for array in arrays(struct, *path) for item in array.iterchildren(tag("rdf:li"))]


def append(parent: Element, name: str, *others: str) -> Element:
    """A new child, with the usual prefixes declared for it and for the `others` that it will hold."""
    prefixes = {each.split(":")[0] for each in (name, *others)}
    return etree.SubElement(parent, tag(name), nsmap={prefix: NAMESPACES[prefix] for prefix in sorted(prefixes)})


def append_struct(parent: Element, name: str, values: dict[str, str]) -> Element:
    struct = append(parent, name, *values)
    struct.set(tag("rdf:parseType"), "Resource")
    for field, value in values.items():
        append(struct, field).text = value
    return struct


def append_description(rdf: Element, like: Element | None = None) -> Element:
    """A new place for top-level properties, with the prefixes of `like`. Readers want all to be about one thing."""
    about = next((about for holder in holders(rdf) if (about := holder.get(tag("rdf:about")))), "")
    prefixes = None if like is None else like.nsmap
    return etree.SubElement(rdf, tag("rdf:Description"), {tag("rdf:about"): about}, nsmap=prefixes)  # type: ignore[arg-type]


def extensible(struct: Element) -> Element:
    """Where a structure's new fields go. One that was written as attributes alone cannot take children."""
    if (holder := holders(struct)[0]) is not struct or struct.get(tag("rdf:parseType")):
        return holder
    holder = append(struct, "rdf:Description")
    for name, value in struct.items():
        holder.set(name, value)
    struct.attrib.clear()
    return holder


def detach(element: Element) -> None:
    if (parent := element.getparent()) is not None:
        parent.remove(element)
