import io
import os

import imagecodecs
import numpy as np
import pytest
import rawpy
from PIL import Image

import faceverify
from faceverify import PhotoError, Pipeline, limits
from faceverify.media.photos import read_photo
from forms import FORMS, UNREADABLE, as_dng, as_tiff
from helpers import encoded, with_orientation

IN_MEMORY = {
    "PIL image": lambda image: image,
    "array": np.asarray,
    "grey array": lambda image: np.asarray(image.convert("L")),
}


@pytest.mark.parametrize("form", FORMS | IN_MEMORY)
def test_every_form_of_a_photo_is_the_same_person(form, portrait, bob):
    saved = (FORMS | IN_MEMORY)[form](portrait)
    assert faceverify.verify(saved, portrait).similarity > 0.85
    assert faceverify.verify(saved, bob[0]).decision == "different"


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_tags_give_the_upright_pixels(kind, orientation, portrait):
    saved = with_orientation(portrait, orientation, kind)
    for source in (saved, Image.open(io.BytesIO(saved))):
        photo = read_photo(source)
        assert (photo.width, photo.height) == portrait.size
        assert np.abs(photo.rgb - np.asarray(portrait, int)).mean() < 3


def test_a_large_jpeg_is_decoded_small_but_boxes_are_in_its_own_pixels(portrait):
    large = Image.new("RGB", (3000, 4000), "gray")
    large.paste(portrait.resize((920, 1120)), (1500, 2000))
    saved = with_orientation(large, 6)
    photo = read_photo(saved, 640)
    assert (photo.width, photo.height, photo.rgb.shape, photo.scale) == (3000, 4000, (1000, 750, 3), 0.25)
    (face,), (small,) = faceverify.detect(saved), faceverify.detect(portrait)
    assert np.allclose(face.box, np.array(small.box) * 5 + (1500, 2000) * 2, atol=120)
    assert faceverify.verify(saved, portrait).similarity > 0.85


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_cutout_is_the_upright_photo_averaged_over_blocks(orientation):
    random = np.random.default_rng(orientation)
    upright = random.integers(256, size=(1003, 1201, 3), dtype=np.uint8)
    photo = read_photo(with_orientation(Image.fromarray(upright), orientation, "PNG"))
    for most, factor in ((1, 1), (2, 2), (3, 2), (7, 4)):
        x, y, side = random.integers((-300, -300, 350), (1100, 900, 900))
        cutout = photo.cutout((x, y, x + side, y + side), 1 / (most + 0.5))
        (left, top), (rows, columns) = np.multiply(cutout.corner_xy, factor).round().astype(int), cutout.rgb.shape[:2]
        assert (cutout.scale, left, top) == (1 / factor, max(x, 0), max(y, 0))
        assert 0 <= min(x + side, 1201) - (left + columns * factor) < factor
        blocks = upright[top : top + rows * factor, left : left + columns * factor]
        assert np.abs(blocks.reshape(rows, factor, columns, factor, 3).mean(axis=(1, 3)) - cutout.rgb).max() <= 1


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"subsampling": 0}, {"restart_marker_rows": 1}])
def test_a_jpeg_decoded_again_is_the_one_decoded_at_that_size(orientation, options, portrait):
    saved = with_orientation(portrait.resize((600, 704)), orientation, "JPEG", **options)
    for scale in (0.25, 0.5, 1):
        again = read_photo(saved, 50).with_scale(scale)
        assert again.scale == scale and np.array_equal(again.rgb, read_photo(saved, 704 * scale).rgb)


@pytest.mark.parametrize("orientation", [1, 3, 6, 7])
def test_large_and_small_faces_of_a_large_photo_are_cut_from_the_right_places(orientation, samples):
    large = Image.new("RGB", (4000, 3000), "gray")
    placed = [(samples[5][0], 12, (100, 1500)), (samples[6][0], 3, (2000, 100)), (samples[13][0], 2, (3800, 2760))]
    for picture, zoom, corner in placed:
        large.paste(picture.resize((92 * zoom, 112 * zoom)), corner)
    found = Pipeline().analyse(with_orientation(large, orientation))
    from_the_left = np.argsort([face.box[0] for face in found.faces])
    for row, (picture, zoom, corner) in zip(from_the_left, placed, strict=True):
        landmarks = (np.array(found.faces[row].landmarks) - corner) / zoom
        assert np.allclose(landmarks, faceverify.detect(picture)[0].landmarks, atol=5)
        assert faceverify.verify(found.only(row), picture).similarity > 0.85


def test_a_small_face_in_a_large_jpeg_is_decoded_again_at_full_detail(portrait):
    large = Image.new("RGB", (5200, 3900), "gray")
    large.paste(portrait, (1500, 2000))
    assert faceverify.verify(encoded(large, "JPEG", quality=90), portrait).similarity > 0.8


def test_colours_hidden_by_transparency_do_not_show():
    assert (read_photo(encoded(Image.new("RGBA", (4, 4), (255, 0, 0, 0)))).rgb == 255).all()


@pytest.mark.parametrize("name", ["with space.JPG", "Zoë 写真 😀.png", "no-extension", "really-a-png.jpg"])
def test_files_are_read_by_content_whatever_their_name(name, portrait, tmp_path):
    (tmp_path / name).write_bytes(encoded(portrait))
    assert np.array_equal(read_photo(tmp_path / name).rgb, portrait)


def test_every_valid_picture_in_the_collection_opens(shared):
    paths = [path for path in (shared / "formats").rglob("*") if path.is_file()]
    assert len(paths) > 150
    for path in paths:
        photo = read_photo(path)
        assert (photo.rgb.shape, photo.rgb.dtype) == ((photo.height, photo.width, 3), np.uint8), path


def test_camera_files_open_upright(shared):
    upright, *others = (read_photo(shared / f"formats/camera/portrait_{n}.jpg").rgb for n in range(1, 9))
    assert all(np.abs(rgb - upright.astype(int)).mean() < 20 for rgb in others)
    assert all(np.abs(rgb[::-1] - upright.astype(int)).mean() > 30 for rgb in others)
    assert all(np.abs(rgb - others[0].astype(int)).mean() < 6 for rgb in others)
    turned_heic = read_photo(shared / "formats/heic/arrow.heic")
    assert turned_heic.height > turned_heic.width


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("content", "cause"),
    [*UNREADABLE, (np.zeros((9, 9, 3)), "expected uint8"), (np.zeros((3, 9, 9), np.uint8), "expected uint8")],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_with_its_cause(content, cause):
    with pytest.raises(PhotoError, match=cause):
        read_photo(content)


def test_paths_that_would_block_or_fill_memory_are_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe.jpg")
    (tmp_path / "huge.jpg").touch()
    os.truncate(tmp_path / "huge.jpg", limits.PHOTO_BYTES + 1)
    for name, cause in (("pipe.jpg", "not a regular file"), ("huge.jpg", "limit of 256 MiB"), ("gone.jpg", "no such")):
        with pytest.raises(PhotoError, match=cause):
            read_photo(tmp_path / name)


DEPTHS = [("<u2", 65535), (">u2", 4095), ("<u2", 1023), ("<u4", 2**32 - 1), ("<f2", 1), (">f4", 1), ("<f8", 255)]


@pytest.fixture(scope="module")
def shares(portrait):
    """The portrait from 0 to 1, with a white band."""
    shares = np.asarray(portrait) / 255
    shares[:8] = 1
    return shares


@pytest.mark.parametrize(("dtype", "white"), DEPTHS)
def test_deep_tiffs_give_the_same_pixels_in_every_layout(dtype, white, shares):
    rgb, grey = (shares * white).astype(dtype), (shares[..., 0] * white).astype(dtype)
    layouts = [
        (as_tiff(rgb, photometric="rgb"), shares),
        (as_tiff(rgb, photometric="rgb", compression="lzw", predictor=True, tile=(64, 64)), shares),
        (as_tiff(np.moveaxis(rgb, 2, 0), photometric="rgb", planarconfig="separate"), shares),
        (as_tiff(np.dstack([rgb, np.full_like(grey, white)]), photometric="rgb"), shares),
        (as_tiff(np.rot90(rgb), photometric="rgb", extratags=[(274, "H", 1, 6, True)]), shares),
        (as_tiff(grey, photometric="minisblack"), shares[..., :1]),
        (as_tiff(((1 - shares[..., 0]) * white).astype(dtype), photometric="miniswhite"), shares[..., :1]),
    ]
    for number, (saved, expected) in enumerate(layouts):
        difference = np.abs(read_photo(saved).rgb - expected * 255).mean()
        assert difference < (1 if number < 6 else 25), number  # A negative's darkest sample becomes black.


@pytest.mark.parametrize("channels", [[0], [0, 3], [0, 1, 2], [0, 1, 2, 3]])
@pytest.mark.parametrize("white", [4095, 65535])
def test_deep_pngs_give_the_same_pixels(white, channels, shares):
    samples = np.dstack([shares * white, np.full(shares.shape[:2], 65535)]).astype(np.uint16)
    rgb = read_photo(imagecodecs.png_encode(samples[..., channels].squeeze().copy())).rgb
    assert np.abs(rgb - shares[..., : 3 if len(channels) > 2 else 1] * 255).max() < 1


def test_a_lamp_in_a_float_picture_does_not_darken_the_rest(shares):
    samples = shares.astype(np.float32)
    samples[20:24, 20:24], samples[30, 30], samples[31, 31] = 500, np.nan, np.inf
    assert np.abs(read_photo(as_tiff(samples, photometric="rgb")).rgb - shares * 255).mean() < 1


def test_a_deep_negative_that_pillow_opened_is_read_as_a_positive(shares):
    saved = as_tiff(((1 - shares[..., 0]) * 65535).astype(np.uint16), photometric="miniswhite")
    assert np.array_equal(read_photo(Image.open(io.BytesIO(saved))).rgb, read_photo(saved).rgb)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_raw_file_is_upright_from_its_preview_or_its_sensor(orientation, portrait):
    for preview in (None, portrait):
        photo = read_photo(as_dng(portrait, orientation, preview))
        assert (photo.width, photo.height) == portrait.size
        assert np.corrcoef(photo.rgb[..., 1].ravel(), np.asarray(portrait)[..., 1].ravel())[0, 1] > 0.97


def test_a_raw_files_preview_is_used_only_if_it_is_large_enough(portrait):
    red = Image.new("RGB", portrait.size, "red")
    assert read_photo(as_dng(portrait, preview=red)).rgb[..., 1].max() < 5
    assert read_photo(as_dng(portrait, preview=red.reduce(2))).rgb[..., 1].max() > 100


def test_a_jpeg_named_as_a_raw_file_is_a_jpeg_and_a_cut_raw_file_is_refused(portrait, tmp_path):
    (tmp_path / "a.dng").write_bytes(encoded(portrait, "JPEG"))
    assert read_photo(tmp_path / "a.dng").width == portrait.width
    (tmp_path / "b.dng").write_bytes(as_dng(portrait)[:50_000])
    with pytest.raises(PhotoError, match="raw file that is damaged"):
        read_photo(tmp_path / "b.dng")
    with pytest.raises(PhotoError, match="holds no picture"):
        read_photo(as_dng(Image.new("RGB", (64, 64))))


@pytest.mark.parametrize("orientation", [1, 6, 8])
def test_a_square_preview_and_a_monochrome_sensor_are_upright(orientation, portrait):
    square = portrait.resize((224, 224))
    rgb = read_photo(as_dng(portrait, orientation, square)).rgb
    assert np.abs(rgb - np.asarray(square, int)).mean() < 3
    grey = read_photo(as_dng(portrait, orientation, monochrome=True)).rgb
    shown = np.asarray(Image.fromarray(grey).resize(portrait.size))
    assert np.corrcoef(shown[..., 1].ravel(), np.asarray(portrait)[..., 1].ravel())[0, 1] > 0.97


def test_a_raw_file_whose_preview_rawpy_cannot_extract_is_developed(portrait, monkeypatch):
    def as_for_canons_hdr(self):
        raise NotImplementedError("thumb type: 6")

    monkeypatch.setattr(rawpy, "RawPy", type("RawPy", (rawpy.RawPy,), {"extract_thumb": as_for_canons_hdr}))
    monkeypatch.setattr(rawpy, "imread", lambda file: (raw := rawpy.RawPy(), raw.open_buffer(file))[0])
    assert read_photo(as_dng(portrait, preview=Image.new("RGB", portrait.size, "red"))).rgb[..., 1].max() > 100
