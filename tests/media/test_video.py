import io
import os

import av
import numpy as np
import pytest
from PIL import Image

from faceverify import PhotoError, limits
from faceverify.media.folders import list_folder
from faceverify.media.metadata import read_metadata
from faceverify.media.photos import read_photo
from faceverify.media.sources import is_video, loaded
from faceverify.media.video import sampled_frames
from forms import FORMS, as_video

KINDS = [
    ("mp4", "libx264"),
    ("mov", "libx265"),
    ("webm", "libvpx-vp9"),
    ("matroska", "libx264"),
    ("avi", "mpeg4"),
    ("avi", "mjpeg"),
    ("mpeg", "mpeg2video"),
    ("mpeg1video", "mpeg1video"),
    ("mpegts", "libx264"),
]


def clock(seconds, rate=25):
    """Pictures whose grey level is 40 times their time."""
    return [Image.new("RGB", (64, 64), (round(40 * number / rate),) * 3) for number in range(seconds * rate)]


def noise(count):
    random = np.random.default_rng(0)
    return [Image.fromarray(random.integers(256, size=(64, 64, 3), dtype=np.uint8)) for _ in range(count)]


def times(video):
    return [time for time, _ in sampled_frames(video, 640)]


@pytest.mark.parametrize("key_every", [1, 25, 50, 250])
@pytest.mark.parametrize(("container", "codec"), KINDS)
def test_frames_cover_the_video_and_each_has_its_true_time(container, codec, key_every):
    video = as_video(clock(6), container, codec, rate=25, key_every=key_every)
    assert is_video(video)
    stated, shown = np.array([(time, photo.rgb.mean() / 40) for time, photo in sampled_frames(video, 640)]).T
    assert np.abs(stated - shown).max() < 0.15
    assert stated[0] < 0.1 and np.diff([*stated, 6]).max() < 1.7 and np.diff(stated).min() > 0.4


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_phones_rotation_is_applied(orientation, portrait):
    ((_, photo),) = sampled_frames(as_video([portrait] * 3, orientation=orientation), 640)
    assert (photo.width, photo.height) == portrait.size
    assert np.abs(photo.rgb - np.asarray(portrait, int)).mean() < 4


def test_a_large_frame_is_small_until_more_is_asked_for(portrait):
    for _, photo in sampled_frames(as_video([portrait.resize((1280, 720))]), 640):
        assert (photo.width, photo.rgb.shape, photo.with_scale(0.9).rgb.shape) == (1280, (360, 640, 3), (720, 1280, 3))


def test_time_runs_on_through_mpeg_files_that_were_joined():
    assert 4.4 < times(as_video(clock(3), "mpeg", "mpeg2video", rate=25) * 2)[-1] < 6


@pytest.mark.parametrize("container", ["matroska", "mpegts"])
def test_time_counts_from_the_start_of_a_video_whose_clock_starts_late(container):
    late = as_video(clock(3, 10), container, output_ts_offset="20000")
    assert times(late) == [0, 1, 2]
    if container == "mpegts":
        assert times(as_video(clock(3, 10), container) + late) == pytest.approx(range(6), abs=0.3)


def test_an_avi_that_was_written_to_a_pipe_has_no_stated_length():
    video = bytearray(as_video(clock(3, 10), "avi", "mjpeg"))
    length = video.index(b"strh") + 40
    video[length : length + 4] = (2**30).to_bytes(4, "little")
    assert times(bytes(video))[-1] == 2.5


def test_a_video_is_told_by_content_and_never_loaded(portrait, tmp_path):
    (path := tmp_path / "clip.jpg").write_bytes(as_video([portrait]))
    assert is_video(path) and loaded(path) is path
    with pytest.raises(PhotoError, match="a video, where a photo is needed"):
        read_photo(path)
    os.mkfifo(tmp_path / "pipe.mp4")
    others = [
        tmp_path / "pipe.mp4",
        tmp_path / "gone.mp4",
        portrait,
        b"",
        b"G" * 999,
        b"\0\0\0\x18ftypcrx " + bytes(99),
    ]
    assert not any(map(is_video, others + [save(portrait) for save in FORMS.values()]))


def test_a_playlist_does_not_open_the_video_that_it_names(portrait, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "clip.ts").write_bytes(as_video([portrait] * 10, "mpegts"))
    for playlist in ("ffconcat version 1.0\nfile clip.ts\n", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nclip.ts\n"):
        (path := tmp_path / "list.mp4").write_text(playlist)
        assert not is_video(path)
        with pytest.raises(PhotoError, match="damaged"):
            times(path)


@pytest.mark.parametrize("container", ["mp4", "matroska", "avi"])
def test_a_video_that_is_cut_short_is_refused(container):
    video = as_video(noise(60), container, "mpeg4")
    assert len(times(video)) >= 6
    with pytest.raises(PhotoError, match="damaged or cut short"):
        times(video[: len(video) // 2])


def test_a_video_whose_frames_are_wiped_is_refused():
    video = as_video(noise(30))
    start, end = video.index(b"mdat") + 4, video.rindex(b"moov") - 4
    with pytest.raises(PhotoError, match="damaged"):
        times(video[:start] + bytes(end - start) + video[end:])


def test_sound_alone_is_refused():
    with av.open(file := io.BytesIO(), "w", format="matroska") as output:
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 800), np.int16), layout="mono")
        frame.sample_rate = 8000
        output.mux(output.add_stream("pcm_s16le", 8000, layout="mono").encode(frame))
    with pytest.raises(PhotoError, match="no pictures"):
        times(file.getvalue())


@pytest.mark.parametrize("container", ["mp4", "mpegts"])
@pytest.mark.parametrize(("limit", "value"), [("VIDEO_SECONDS", 2), ("VIDEO_BYTES", 99), ("VIDEO_PIXELS", 63 * 63)])
def test_a_video_past_a_limit_is_refused(limit, value, container, monkeypatch):
    video = as_video(clock(4, 10), container)
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(PhotoError, match="than the limit"):
        times(video)


def test_a_videos_date_is_apples_local_time_or_else_the_standard_one(portrait):
    tags = {"creation_time": "2019-07-04T20:05:00Z"}
    assert read_metadata(as_video([portrait])).taken is None
    for container in ("mp4", "matroska"):
        assert read_metadata(as_video([portrait], container, tags=tags)).taken == "2019-07-04T20:05:00"
    tags["com.apple.quicktime.creationdate"] = "2019-07-04T13:05:00-0700"
    video = as_video([portrait], "mov", tags=tags, movflags="use_metadata_tags")
    assert read_metadata(video).taken == "2019-07-04T13:05:00"
    assert read_metadata(video[:200]).taken is None


@pytest.mark.parametrize("key_every", [10, 25, 75])
@pytest.mark.parametrize("container", ["mp4", "matroska", "mpegts"])
def test_h264_with_intra_refresh_is_seen_to_its_end(container, key_every):
    texture = np.random.default_rng(0).integers(15, size=(64, 320, 3), dtype=np.uint8)
    pictures = [Image.fromarray(texture + np.asarray(picture)[0, 0]) for picture in clock(6)]
    video = as_video(pictures, container, rate=25, key_every=key_every, x264="intra-refresh=1:scenecut=0")
    stated, shown = np.array([(time, (photo.rgb.mean() - 7) / 40) for time, photo in sampled_frames(video, 640)]).T
    assert np.abs(stated - shown).max() < 0.15
    assert stated[0] < 0.1 and np.diff([*stated, 6]).max() < 0.8 and np.diff(stated).min() > 0.4


@pytest.mark.parametrize(("clock_bytes", "time"), [("13 05 59", "13:05:59"), ("00 00 03 01", "00:00:01")])
def test_an_avchd_clips_date_is_read_from_its_first_key_frame(portrait, clock_bytes, time):
    video, tags = as_video([portrait] * 3, "mpegts"), b"MDPM" + bytes.fromhex(f"02 18 02 2019 07 19 04 {clock_bytes}")
    start = video.index(b"x264 - core")  # The encoder's own note is the same kind of message.
    assert read_metadata(video[:start] + tags + video[start + len(tags) :]).taken == f"2019-07-04T{time}"


def test_camcorder_and_phone_files_are_found_and_their_namesakes_ignored(portrait, tmp_path):
    kinds = {"ts": ("mpegts", "libx264"), "mod": ("mpeg", "mpeg2video"), "vob": ("vob", "mpeg2video")}
    for suffix, kind in (kinds | {"3g2": ("3g2", "libx264")}).items():
        (tmp_path / f"{suffix}.{suffix.upper()}").write_bytes(as_video([portrait] * 5, *kind, rate=25))
    (tmp_path / "app.ts").write_text("let a = 1;")
    (tmp_path / "go.mod").write_text("module a")
    listing = list_folder(str(tmp_path))
    assert [len(times(file.path)) for file in listing.media] == [1] * 4 and listing.ignored == {".ts": 1, ".mod": 1}
