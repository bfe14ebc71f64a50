import io
import os

import numpy as np
import pytest
from PIL import Image

import faceverify
from faceverify import PhotoError, limits
from faceverify.faces.pipeline import Pipeline
from faceverify.media.photos import read_photo
from forms import FORMS, UNREADABLE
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
    for factor in (1, 2, 3, 7):
        x, y, side = random.integers((-300, -300, 350), (1100, 900, 900))
        cutout = photo.cutout((x, y, x + side, y + side), 1 / (factor + 0.5))
        (left, top), (rows, columns) = np.multiply(cutout.corner_xy, factor).round().astype(int), cutout.rgb.shape[:2]
        assert (cutout.scale, left, top) == (1 / factor, max(x, 0), max(y, 0))
        assert 0 <= min(x + side, 1201) - (left + columns * factor) < factor
        blocks = upright[top : top + rows * factor, left : left + columns * factor]
        assert np.abs(blocks.reshape(rows, factor, columns, factor, 3).mean(axis=(1, 3)) - cutout.rgb).max() <= 1


@pytest.mark.parametrize("orientation", [1, 3, 6, 7])
def test_large_and_small_faces_of_a_large_photo_are_cut_from_the_right_places(orientation, samples):
    large = Image.new("RGB", (4000, 3000), "gray")
    placed = [(samples[5][0], 12, (100, 1500)), (samples[6][0], 3, (2000, 100)), (samples[13][0], 2, (3800, 2760))]
    for picture, zoom, corner in placed:
        large.paste(picture.resize((92 * zoom, 112 * zoom)), corner)
    seen = Pipeline().see(with_orientation(large, orientation))
    from_the_left = np.argsort([face.box[0] for face in seen.faces])
    for row, (picture, zoom, corner) in zip(from_the_left, placed, strict=True):
        landmarks = (np.array(seen.faces[row].landmarks) - corner) / zoom
        assert np.allclose(landmarks, faceverify.detect(picture)[0].landmarks, atol=5)
        assert seen.unit_embeddings[row] @ faceverify.embed(picture) > 0.85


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
