import io
import struct

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image, PngImagePlugin

from faceverify import PhotoError
from faceverify.media.dates import iso_time
from faceverify.media.metadata import Metadata, read_metadata
from faceverify.media.photos import read_photo
from faceverify.media.xmp import Region, Xmp
from forms import FORMS, as_dng, stored
from helpers import encoded

TAKEN = "2019-07-04T13:05:00"
KINDS = ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIC"]
ADA, BOB = Region("Adé", (0.1, 0.2, 0.3, 0.6)), Region("Bob", (0.6, 0.1, 0.9, 0.5))


def packet(*regions, date=None):
    xmp = Xmp()
    for region in regions:
        xmp.add(region, (200, 100))
    dated = f'<rdf:Description xmlns:e="http://ns.adobe.com/exif/1.0/" e:DateTimeOriginal="{date}"/></rdf:RDF>'
    return xmp.to_bytes().replace(b"</rdf:RDF>", dated.encode()) if date else xmp.to_bytes()


def tagged(kind, orientation=1, xmp=None):
    """A black photo, 200 by 100 as stored, that is white within Ada's region."""
    image, exif, xmp = Image.new("RGB", (200, 100)), Image.Exif(), xmp or packet(ADA)
    image.paste("white", (20, 20, 60, 60))
    exif[ExifTags.Base.Orientation] = orientation
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: "2019:07:04 13:05:00"}
    if kind == "HEIC":
        pillow_heif.from_bytes("RGB", image.size, image.tobytes()).save(
            file := io.BytesIO(), exif=exif.tobytes(), xmp=xmp
        )
        return file.getvalue()
    if kind == "TIFF":
        exif[ExifTags.Base.XMLPacket] = xmp
    (text := PngImagePlugin.PngInfo()).add_itxt("XML:com.adobe.xmp", xmp, zip=True)
    return encoded(image, kind, exif=exif.tobytes(), xmp=xmp, pnginfo=text)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", KINDS)
def test_a_region_falls_on_its_pixels_in_every_format_and_orientation(kind, orientation):
    metadata, photo = read_metadata(saved := tagged(kind, orientation)), read_photo(saved)
    assert (metadata.taken, metadata.orientation, metadata.stored_size) == (TAKEN, orientation, (200, 100))
    assert metadata.regions == (ADA,) and Xmp(metadata.embedded).regions() == [ADA]
    rows, columns = np.nonzero(photo.rgb[..., 1] > 128)
    white = np.divide((columns.min(), rows.min(), columns.max() + 1, rows.max() + 1), (photo.width, photo.height) * 2)
    assert metadata.upright(ADA.area_xyxy) == pytest.approx(white, abs=0.011)
    assert metadata.as_stored(tuple(white)) == pytest.approx(ADA.area_xyxy, abs=0.011)


def test_every_form_has_the_size_that_decoding_gives(portrait):
    odd = portrait.resize((183, 225))
    forms = {name: save(odd) for name, save in FORMS.items() if "DNG" not in name}
    for name, saved in (forms | {"lossless WebP": encoded(odd, "WEBP", lossless=True)}).items():
        metadata, photo = read_metadata(saved), read_photo(saved)
        assert metadata.stored_size[:: -1 if metadata.orientation >= 5 else 1] == (photo.width, photo.height), name


def test_a_raw_file_gives_its_sensors_size_and_its_orientation(portrait):
    metadata = read_metadata(as_dng(portrait, 6, preview=portrait.reduce(4)))
    assert (metadata.orientation, metadata.stored_size) == (6, stored(portrait.resize((368, 448)), 6).size)


def test_a_sidecar_overrides_only_what_it_has(tmp_path):
    (photo := tmp_path / "a.jpg").write_bytes(tagged("JPEG"))
    (cleared := Xmp(packet(BOB))).remove(BOB)
    for content, regions, taken in [
        (packet(BOB, date="2001-02-03T04:05:06.7+02:00"), (BOB,), "2001-02-03T04:05:06"),
        (packet(), (ADA,), TAKEN),
        (b"", (ADA,), TAKEN),
        (cleared.to_bytes(), (), TAKEN),
    ]:
        (sidecar := tmp_path / "a.xmp").write_bytes(content)
        metadata = read_metadata(photo, sidecar)
        assert (metadata.regions, metadata.taken, metadata.sidecar_problem) == (regions, taken, None)
    sidecar.write_text("<cut")
    metadata = read_metadata(photo, sidecar)
    assert metadata.regions == (ADA,) and "damaged XML" in metadata.sidecar_problem


def test_the_embedded_xmps_date_counts_only_without_exifs(portrait):
    xmp = packet(ADA, date="1999")
    assert read_metadata(tagged("JPEG", xmp=xmp)).taken == TAKEN
    assert read_metadata(encoded(portrait, "JPEG", xmp=xmp)).taken == "1999-01-01T00:00:00"


def test_regions_in_latin_1_or_in_a_jpegs_extended_xmp_are_read(portrait):
    latin = packet(ADA).decode().replace("\ufeff", "").encode("latin-1")
    assert read_metadata(tagged("JPEG", xmp=latin)).regions == (ADA,)
    extension, segments = packet(BOB), b""
    for offset in (400, 0):
        part = extension[offset : None if offset else 400]
        body = b"http://ns.adobe.com/xmp/extension/\0" + b"0" * 32 + struct.pack(">II", len(extension), offset) + part
        segments += b"\xff\xe1" + struct.pack(">H", len(body) + 2) + body
    assert read_metadata(encoded(portrait, "JPEG", xmp=packet(), extra=segments)).regions == (BOB,)


@pytest.mark.parametrize(
    "written", ["0000:00:00 00:00:00", "    :  :     :  :  ", "2019:13:40 00:00:00", "", "soon", "2019_07_04"]
)
def test_an_unset_or_impossible_date_is_none(written):
    assert iso_time(written) is None


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", KINDS)
def test_damaged_metadata_never_raises(kind):
    random, saved = np.random.default_rng(0), np.frombuffer(tagged(kind, 6), np.uint8)
    dates = set()
    for _ in range(300):
        damaged = saved.copy()
        damaged[random.integers(min(len(saved), 1500), size=8)] = random.choice([0, 255, 1, 128], 8)
        dates.add(read_metadata(damaged[: random.integers(2 * len(saved))].tobytes()).taken)
    assert dates >= {TAKEN, None}


def test_only_a_missing_file_is_an_error(tmp_path):
    assert read_metadata(b"") == read_metadata(b"plain text") == Metadata()
    with pytest.raises(PhotoError, match="no such file"):
        read_metadata(tmp_path / "gone.jpg")


def test_camera_files_give_their_dates_and_rotation(shared):
    heic = read_metadata(shared / "formats/heic/arrow.heic")
    assert (heic.taken, heic.orientation, heic.stored_size) == ("2018-07-31T14:52:07", 6, (4032, 3024))
    assert read_metadata(shared / "formats/camera/Canon_40D.jpg").taken == "2008-05-30T15:56:01"


@pytest.mark.parametrize(
    ("written", "time"),
    [
        ("2019.07.04", "2019-07-04T00:00:00"),
        ("2019:7:4", "2019-07-04T00:00:00"),
        ("2019: 7: 4  9:05:00\0", "2019-07-04T09:05:00"),
        ("2019.07.04 13.05.00", TAKEN),
        ("2019-07-04T13:05-07:00", TAKEN),
        ("2019-07", "2019-07-01T00:00:00"),
        ("2019:  :     :  :  ", "2019-01-01T00:00:00"),
    ],
)
def test_dates_are_read_as_people_write_them(written, time):
    assert iso_time(written) == time


@pytest.mark.parametrize("after_the_pixels", [False, True])
def test_a_pngs_raw_profiles_are_read(portrait, after_the_pixels):
    (exif := Image.Exif())[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: "2019.07.04 13:05:00"}
    text = PngImagePlugin.PngInfo()
    for kind, profile in (("xmp", packet(ADA)), ("exif", exif.tobytes())):
        text.add_text(f"Raw profile type {kind}", f"\n{kind}\n{len(profile):8}\n{profile.hex(chr(10), 36)}\n", zip=True)
    saved = encoded(portrait, pnginfo=text)
    if after_the_pixels:
        pixels = saved.index(b"IDAT") - 4
        saved = saved[:33] + saved[pixels:-12] + saved[33:pixels] + saved[-12:]
    metadata = read_metadata(saved)
    assert (metadata.regions, metadata.taken) == ((ADA,), TAKEN)
