import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import faceverify
from faceverify.faces.covers import covered
from faceverify.media.photos import read_photo
from forms import as_heic, write_clip
from helpers import cli, encoded, exiftool, tagged, with_orientation

NOBODY = np.empty((0, 4))


def flat(copy, photo):
    """For each face of the photo from the left, whether the middle of its box is all one colour in the copy."""
    rgb, boxes = read_photo(copy).rgb, sorted(face.box for face in faceverify.detect(photo))
    middles = (np.rint(np.reshape(box, (2, 2)).T @ [[0.8, 0.2], [0.2, 0.8]]).astype(int) for box in boxes)
    return [bool(rgb[y1:y2, x1:x2].std(axis=(0, 1)).max() < 2) for (x1, x2), (y1, y2) in middles]


def test_every_face_is_hidden_without_a_gallery(group, tmp_path):
    (row,) = cli("blur", group, "--out", tmp_path / "new" / "folder", "--json").rows
    assert (row["photo"], row["hidden"], row["kept"]) == (group, 3, 0)
    assert flat(row["out"], group) == [True] * 3
    assert not (tmp_path / "default.db").exists()


def test_a_cover_holds_nothing_of_the_face_but_its_mean_colour():
    random, box = np.random.default_rng(0), np.array([[40.0, 30, 80, 90]])
    one = random.integers(0, 256, (120, 120, 3), np.uint8)
    other = one.copy()
    other[30:90, 40:80] = random.permutation(one[30:90, 40:80].reshape(-1, 3)).reshape(60, 40, 3)
    assert np.array_equal(covered(one, box, NOBODY), covered(other, box, NOBODY))


def test_a_cover_spares_a_kept_neighbour_except_where_the_faces_overlap():
    rgb = np.random.default_rng(0).integers(0, 256, (100, 200, 3), np.uint8)
    result = covered(rgb, np.array([[20.0, 20, 80, 80]]), np.array([[70.0, 20, 130, 80]]))
    assert np.array_equal(result[45:55, 94:130], rgb[45:55, 94:130])
    assert result[45:55, 20:80].std(axis=(0, 1)).max() == 0


def test_faces_that_detect_passes_over_are_hidden(portrait, tmp_path):
    photo = Image.new("RGB", (1600, 1200), "gray")
    photo.paste(portrait.resize((368, 448)), (100, 100))
    photo.paste(portrait.resize((20, 24)), (1000, 300))
    photo.paste(portrait.resize((92, 112)).rotate(180), (1000, 800))
    (copy,) = faceverify.blur(photo, tmp_path)
    assert Path(copy.out).name == "photo-blurred.jpg"
    assert copy.hidden == len(faceverify.detect(photo)) < 3
    rgb = read_photo(copy.out).rgb
    assert rgb[306:320, 1004:1016].std(axis=(0, 1)).max() < 3
    assert rgb[820:880, 1020:1070].std(axis=(0, 1)).max() < 3


@pytest.mark.parametrize("orientation", [3, 5, 6])
def test_the_copy_is_upright(orientation, group, tmp_path):
    (copy,) = faceverify.blur(with_orientation(Image.open(group).convert("RGB"), orientation), tmp_path)
    assert Image.open(copy.out).size == Image.open(group).size
    assert flat(copy.out, group) == [True] * 3


def test_a_copy_holds_nothing_but_its_pixels(portrait, ada, tmp_path):
    portrait.save(preview := tmp_path / "preview.jpg")
    write_clip(clip := tmp_path / "clip.mp4", ada[:1])
    depth_map = {"save_all": True, "append_images": [portrait.convert("L")]}
    (phone := tmp_path / "phone.jpg").write_bytes(encoded(portrait, "MPO", xmp=tagged("Ada"), **depth_map))
    (heic := tmp_path / "phone.heic").write_bytes(as_heic(portrait))
    tags = "-GPSLatitude=51.5", "-Artist=Ada", "-XMP:Subject=Ada", "-Comment=Ada", f"-ThumbnailImage<={preview}"
    exiftool(*tags, phone, heic)
    phone.write_bytes(phone.read_bytes() + clip.read_bytes())
    assert all(word in exiftool(phone) for word in ("GPS Latitude", "Thumbnail Image", "Region Name", "MP Image 2"))

    for copy in faceverify.blur([phone, heic], tmp_path / "out"):
        lines = exiftool("-a", "-u", "-ee", "-G0", "-s", copy.out).splitlines()
        assert {line.split()[0] for line in lines} == {"[ExifTool]", "[File]", "[JFIF]", "[Composite]"}
        content = Path(copy.out).read_bytes()
        assert (content.count(b"\xff\xd8"), content.index(b"\xff\xd9")) == (1, len(content) - 2)
        assert not any("Ada" in line for line in lines)


def test_nothing_is_overwritten_and_a_second_run_adds_nothing(ada, bob, tmp_path):
    (tmp_path / "other").mkdir()
    photos = [shutil.copy(ada[0], tmp_path / "a.png"), shutil.copy(bob[0], tmp_path / "other" / "a.png")]
    shutil.copy(ada[1], tmp_path / "a-blurred.jpg")
    before = {path: path.read_bytes() for path in tmp_path.rglob("a*")}
    for _ in range(2):
        names = [Path(copy.out).name for copy in faceverify.blur(photos, tmp_path)]
        assert names == ["a-blurred (2).jpg", "a-blurred (3).jpg"]
    assert {path: path.read_bytes() for path in before} == before


def test_what_cannot_be_read_is_not_copied(ada, tmp_path):
    write_clip(clip := tmp_path / "clip.mp4", ada[:1])
    assert cli("blur", clip, "--out", tmp_path / "out").is_refusal("a video")
    assert cli("blur", ada[0], "--out", clip).is_refusal("cannot be made a folder")
    outcome = cli("blur", "missing.jpg", ada[0], "--out", tmp_path / "out", "--json")
    assert (outcome.code, [row["code"] for row in outcome.rows]) == (0, ["unreadable", None])
    assert len(list((tmp_path / "out").iterdir())) == 1
