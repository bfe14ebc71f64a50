import io
import math

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from faceverify import PhotoError
from faceverify.media import pictures
from faceverify.media.photos import read_photo
from helpers import encoded


@pytest.mark.parametrize("long_side", [math.inf, 400, 200, 1])
@pytest.mark.parametrize("size", [(801, 603), (333, 1001), (900, 3), (5, 5)])
@pytest.mark.parametrize("options", [{}, {"subsampling": 0}, {"progressive": True}, {"keep_rgb": True}])
@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
def test_both_decoders_give_the_same_photo(portrait, size, long_side, options, mode, monkeypatch):
    saved = encoded(portrait.resize(size).convert(mode), "JPEG", **options)
    quick = read_photo(saved[:-2], long_side)
    monkeypatch.setattr(pictures, "decode_sound", lambda *given: None)
    general = read_photo(saved, long_side)
    assert (quick.width, quick.height, quick.rgb.shape) == (*size, general.rgb.shape)
    assert quick.scale == pytest.approx(general.scale) and np.abs(quick.rgb - general.rgb.astype(int)).max() <= 1


def test_a_blemish_is_forgiven_in_silence_and_a_cut_file_refused(portrait, capfd):
    saved = encoded(portrait, "JPEG")
    blemished = saved.replace(b"\xff\xdb", b"stray\xff\xdb", 1)
    assert np.array_equal(read_photo(blemished).rgb, Image.open(io.BytesIO(saved)).convert("RGB"))
    with pytest.raises(PhotoError, match="cut short"):
        read_photo(saved[: len(saved) // 2])
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_may_lack_its_end_marker_but_none_of_its_picture(portrait, options):
    saved = encoded(portrait, "JPEG", **options)
    assert np.array_equal(read_photo(saved[:-2]).rgb, read_photo(saved).rgb)
    with pytest.raises(PhotoError, match="cut short"):
        read_photo(saved[:-40])


@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize("before_frame", [b"", b"\xff\xd0", b"\xff\xfe\0\6\xff\xc0\0\2"])
def test_a_large_lossless_jpeg_is_read_whole_however_little_is_asked_for(portrait, mode, before_frame):
    picture = portrait.convert(mode).resize((3000, 2000))
    saved = bytes(imagecodecs.jpeg8_encode(np.asarray(picture), lossless=True))
    photo = read_photo(saved.replace(b"\xff\xc3", before_frame + b"\xff\xc3", 1), 400)
    assert photo.scale == 1 and np.array_equal(photo.rgb, picture.convert("RGB"))
