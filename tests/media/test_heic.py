import io

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from faceverify import PhotoError
from faceverify.media.heic import decode_plain
from faceverify.media.photos import read_photo

_ROWS, _COLUMNS = np.mgrid[:100, :150]
RAMPS = np.dstack([2.5 * _ROWS, 1.7 * _COLUMNS, 250 - _ROWS - _COLUMNS]).astype(np.uint8)  # No two tiles are alike.


def heic(pixels=RAMPS, mode="RGB", orientation=1, **options):
    (exif := Image.Exif())[274] = orientation
    image, file = pillow_heif.from_bytes(mode, pixels.shape[1::-1], pixels.tobytes()), io.BytesIO()
    image.save(file, exif=exif.tobytes(), enc_params={"preset": "ultrafast"}, **({"tile_size": 64} | options))
    return file.getvalue()


def assert_read_as_libheif_does(content, by_ffmpeg):
    image = pillow_heif.HeifImageFile(io.BytesIO(content))
    difference = abs(read_photo(content).rgb.astype(np.int16) - np.asarray(image.convert("RGB")))
    assert difference.mean() < 2.5  # They round differently. A wrong matrix or range is off by 5 or more.
    assert difference.max() < 8
    assert (image.mode == "RGB" and decode_plain(content, image.size) is not None) == by_ffmpeg


@pytest.mark.parametrize(
    "options",
    [
        *({"orientation": tag} for tag in range(1, 9)),
        *({"matrix_coefficients": matrix, "full_range_flag": full} for matrix in (1, 6, 9) for full in (0, 1)),
        {"tile_size": 0},
        {"chroma": 422},
        {"chroma": 444},
        {"pixels": RAMPS * np.uint16(257), "mode": "RGB;16"},
    ],
)
def test_ffmpeg_gives_libheifs_pixels(options):
    assert_read_as_libheif_does(heic(**options), by_ffmpeg=True)


@pytest.mark.parametrize(
    "options",
    [
        {"pixels": RAMPS[:99, :149], "tile_size": 0},  # An odd size is stored with a crop.
        {"pixels": RAMPS[..., 0], "mode": "L"},
        {"matrix_coefficients": 0, "chroma": 444},
    ],
)
def test_rare_kinds_are_left_to_libheif(options):
    assert_read_as_libheif_does(heic(**options), by_ffmpeg=False)


def test_the_containers_colour_range_is_not_overlooked():
    content = bytearray(heic(tile_size=0, matrix_coefficients=6, full_range_flag=1))
    content[content.index(b"colrnclx") + 14] = 0
    assert_read_as_libheif_does(bytes(content), by_ffmpeg=False)


def test_transparent_parts_are_white():
    rgb = read_photo(heic(np.dstack([RAMPS, np.uint8(255) * (_COLUMNS < 64)]), "RGBA", tile_size=0)).rgb
    assert rgb[:, 80:].min() > 245
    assert abs(rgb[:, :48].astype(int) - RAMPS[:, :48]).mean() < 3


def test_a_file_that_lacks_the_end_of_its_last_tile_is_refused(shared):
    with pytest.raises(PhotoError, match="damaged or cut short"):
        read_photo((shared / "formats/heic/arrow.heic").read_bytes()[:-200])


@pytest.mark.parametrize("name", ["arrow.heic", "spatial_photo.heic", "empty_icc.heic"])
def test_real_grids_are_read_by_ffmpeg(shared, name):
    assert_read_as_libheif_does((shared / "formats/heic" / name).read_bytes(), by_ffmpeg=True)
