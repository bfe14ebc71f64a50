import json
import os
import shutil
import subprocess

import pytest

from faceverify import FaceVerifyError, limits
from faceverify.media.rdf import NAMESPACES
from faceverify.media.xmp import Region, Xmp, read_xmp

ADA, BOB = Region("Ada", (0.1, 0.2, 0.3, 0.6)), Region("Bob <&> 写", (0.6, 0.1, 0.9, 0.5))
SIZE = (1000, 500)
AREA = '<mwg-rs:Area stArea:x="0.2" stArea:y="0.4" stArea:w="0.2" stArea:h="0.4" stArea:unit="normalized"/>'
UNNAMED = f'<rdf:li rdf:parseType="Resource"><mwg-rs:Type>Face</mwg-rs:Type>{AREA}</rdf:li>'
DIMENSIONS = '<mwg-rs:AppliedToDimensions stDim:w="1000" stDim:h="500" stDim:unit="pixel"/>'


def packet(properties="", attributes=""):
    prefixes = " ".join(f'xmlns:{prefix}="{uri}"' for prefix, uri in NAMESPACES.items() if "Microsoft" not in prefix)
    return (
        f'<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?><x:xmpmeta xmlns:x="adobe:ns:meta/">'
        f'<rdf:RDF {prefixes}><rdf:Description rdf:about="" {attributes}>{properties}</rdf:Description>'
        '</rdf:RDF></x:xmpmeta>   <?xpacket end="w"?>'
    ).encode()


def mwg(items, array="Bag", dimensions=""):
    listed = f"<mwg-rs:RegionList><rdf:{array}>{items}</rdf:{array}></mwg-rs:RegionList>"
    return f'<mwg-rs:Regions rdf:parseType="Resource">{dimensions}{listed}</mwg-rs:Regions>'


def item(name="Ada", kind="Face", area=AREA, more=""):
    return (
        f'<rdf:li><rdf:Description mwg-rs:Name="{name}" mwg-rs:Type="{kind}" {more}>{area}</rdf:Description></rdf:li>'
    )


def bag(field, *keywords):
    return f"<{field}><rdf:Bag>{''.join(f'<rdf:li>{keyword}</rdf:li>' for keyword in keywords)}</rdf:Bag></{field}>"


MICROSOFT = (
    '<MP:RegionInfo rdf:parseType="Resource"><MPRI:Regions><rdf:Bag>'
    '<rdf:li MPReg:PersonDisplayName="Ada" MPReg:Rectangle="0.1, 0.2, 0.2, 0.4"/>'
    "</rdf:Bag></MPRI:Regions></MP:RegionInfo>"
)
AS_ELEMENTS = (
    '<rdf:li rdf:parseType="Resource"><mwg-rs:Area rdf:parseType="Resource"><stArea:x>.2</stArea:x><stArea:y>.4'
    "</stArea:y><stArea:w>.2</stArea:w><stArea:h>.4</stArea:h></mwg-rs:Area><!-- a note --><mwg-rs:Name>Ada"
    "</mwg-rs:Name></rdf:li>"
)
IN_PIXELS = '<mwg-rs:Area stArea:x="200" stArea:y="200" stArea:w="200" stArea:h="200" stArea:unit="pixel"/>'
NAMING_ADA = {
    "attributes": mwg(item(), dimensions=DIMENSIONS),
    "elements": mwg(AS_ELEMENTS),
    "sequence, then keywords": mwg(UNNAMED + item(), "Seq") + bag("dc:subject", "beach"),
    "pixels": mwg(item(area=IN_PIXELS), dimensions=DIMENSIONS),
    "nested description": f"<mwg-rs:Regions><rdf:Description><mwg-rs:RegionList><rdf:Bag>{item()}</rdf:Bag>"
    "</mwg-rs:RegionList></rdf:Description></mwg-rs:Regions>",
    "Microsoft": MICROSOFT,
    "Microsoft, and MWG without a list": MICROSOFT + "<mwg-rs:Regions/>",
    "both": mwg(item()) + MICROSOFT,
}


@pytest.mark.parametrize("form", NAMING_ADA)
def test_every_form_of_a_region_is_read_added_to_and_removed(form):
    xmp = Xmp(packet(NAMING_ADA[form]))
    assert xmp.regions() == [ADA]
    xmp.add(BOB, SIZE)
    xmp = Xmp(xmp.to_bytes())
    assert set(xmp.regions()) == {ADA, BOB}
    xmp.remove(ADA)
    assert xmp.regions() == [BOB] and b"Ada" not in xmp.to_bytes()


@pytest.mark.skipif(not shutil.which("exiftool"), reason="needs exiftool")
def test_exiftool_reads_what_is_written_with_the_size_and_ahead_of_unnamed_regions(tmp_path):
    for number, source in enumerate([None, *map(packet, NAMING_ADA.values())]):
        xmp = Xmp(source)
        xmp.merge_missing(Xmp(packet(attributes='xmp:Rating="4"')))
        xmp.add(BOB, SIZE)
        (tmp_path / f"{number}.xmp").write_bytes(xmp.to_bytes())
    files = json.loads(subprocess.run(["exiftool", "-j", "-struct", tmp_path], capture_output=True).stdout)
    assert len(files) == len(NAMING_ADA) + 1
    for tags in files:
        assert "Warning" not in tags and tags["Rating"] == 4 and tags.get("Subject", ["beach"]) == ["beach"]
        assert tags["RegionInfo"]["AppliedToDimensions"] == {"W": 1000, "H": 500, "Unit": "pixel"}
        regions = tags["RegionInfo"]["RegionList"]
        position = [region.get("Name") for region in regions].index(BOB.name)
        assert all("Name" in region for region in regions[:position])
        assert regions[position]["Area"] == {"X": 0.75, "Y": 0.3, "W": 0.3, "H": 0.4, "Unit": "normalized"}


def test_only_named_faces_with_a_real_area_are_regions():
    areas = [AREA.replace('x="0.2"', f'x="{x}"') for x in ("nan", "inf", "7", "left")] + ["", IN_PIXELS]
    others = UNNAMED + item("Rex", "Pet") + item("AF", "Focus") + "".join(item("Eve", area=area) for area in areas)
    xmp = Xmp(packet(mwg(others + item(more='mwg-rs:Description="faceverify"'))))
    assert xmp.regions() == [Region("Ada", ADA.area_xyxy, marked=True)]
    assert [region.name for region in xmp.regions(SIZE)] == ["Eve", "Ada"]


def test_what_is_not_understood_is_kept():
    foreign = '<own:Edit xmlns:own="urn:own"><!-- why --><own:Step own:n="1">crop</own:Step></own:Edit>'
    xmp = Xmp(packet(foreign, 'photoshop:Headline="one&#xA;two"\n photoshop:Credit="it\'s > three\nfour"'))
    xmp.add(ADA, SIZE)
    written = xmp.to_bytes()
    for part in (foreign, '"one&#10;two"', 'three&#10;four"', '<?xpacket begin="\ufeff"', '<?xpacket end="w"?>'):
        assert part.encode() in written
    assert Xmp(written).to_bytes() == written


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_sidecar_saved_by_a_text_editor_is_read(encoding, tmp_path):
    (tmp_path / "a.xmp").write_text(packet(mwg(item())).decode(), encoding)
    assert read_xmp(tmp_path / "a.xmp").regions() == [ADA]


def test_keywords_go_only_when_asked_and_only_with_the_last_region_of_that_name():
    keywords = bag("dc:subject", "Ada", "Adam") + bag("Iptc4xmpExt:PersonInImage", "Ada")
    keywords += bag("lr:hierarchicalSubject", "People|Ada") + bag("digiKam:TagsList", "People/Ada", "Places/Nevada")
    xmp, mirrored = Xmp(packet(mwg(item()) + keywords)), Region("Ada", BOB.area_xyxy)
    xmp.remove(ADA)
    assert xmp.to_bytes().count(b"Ada<") == 4
    xmp.add(ADA, SIZE)
    xmp.add(mirrored, SIZE)
    xmp.remove(ADA, keywords=True)
    assert xmp.regions() == [mirrored] and xmp.to_bytes().count(b"Ada<") == 5
    xmp.remove(mirrored, keywords=True)
    assert [xmp.to_bytes().count(word) for word in (b"Ada<", b"Adam", b"Nevada")] == [0, 1, 1]


def test_merging_copies_only_what_is_missing():
    xmp = Xmp(packet("<xmp:Rating>5</xmp:Rating>"))
    other = Xmp(packet(mwg(item()) + MICROSOFT, 'xmp:Rating="1" xmp:Label="Red"'))
    xmp.merge_missing(other)
    written = xmp.to_bytes()
    assert Xmp(written).regions() == [ADA] and b'xmp:Label="Red"' in written and b'Rating="1"' not in written
    xmp.merge_missing(other)
    assert xmp.to_bytes() == written
    xmp.remove(ADA)
    assert xmp.has_region_list() and b"Ada" not in xmp.to_bytes() and other.regions() == [ADA]


def test_a_name_that_xml_cannot_hold_changes_nothing():
    xmp = Xmp()
    with pytest.raises(FaceVerifyError, match="cannot hold"):
        xmp.add(Region("a\x01", ADA.area_xyxy), SIZE)
    assert xmp.to_bytes() == Xmp().to_bytes()


def test_what_is_no_sidecar_is_refused_with_its_cause(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "cut").write_bytes(packet()[:-40])
    (tmp_path / "page").write_text("<html/>")
    (tmp_path / "entity").write_bytes(b'<!DOCTYPE x [<!ENTITY e SYSTEM "page">]>' + packet("<dc:title>&e;</dc:title>"))
    (tmp_path / "huge").touch()
    os.truncate(tmp_path / "huge", limits.SIDECAR_BYTES + 1)
    causes = {"pipe": "regular", "cut": "damaged XML", "page": "not XMP", "entity": "document type", "huge": "limit"}
    for name, cause in (causes | {"gone": "no such file"}).items():
        with pytest.raises(FaceVerifyError, match=cause):
            read_xmp(tmp_path / name)
