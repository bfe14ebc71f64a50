import contextlib
import threading
import time
import traceback

import cv2
import numpy as np
import pytest
from PIL import Image

from faceverify import PhotoError
from faceverify.media import streams
from faceverify.media.streams import stream_frames
from forms import as_video
from helpers import wait_until
from loopback import Camera, answering

BLACK, WHITE = (Image.new("RGB", (320, 240), colour) for colour in ("black", "white"))


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(streams, "_RETRY_SECONDS", 0.1)
    monkeypatch.setattr(streams, "_FIRST_CONNECTION_SECONDS", 0.2)


def watching(source, notes=None):
    return contextlib.closing(stream_frames(source, 640, (notes if notes is not None else []).append))


def shades(frames):
    """Whether each picture is white."""
    for seconds, photo in frames:
        assert seconds < 60, "waited in vain"
        if photo:
            yield photo.rgb.mean() > 128


def with_password(address):
    return address.replace("://", "://admin:hunter2@") + "/user=admin&password=hunter2?key=hunter2"


@pytest.mark.parametrize(
    "serve", [Camera.over_rtsp, Camera.over_http, lambda camera: camera.over_http("mpjpeg", "mjpeg")]
)
def test_a_stream_is_followed_and_joined_again_when_it_drops(serve):
    camera, notes = Camera(BLACK), []
    with serve(camera) as address, watching(with_password(address), notes) as frames:
        assert not next(shades(frames))
        camera.is_on = False
        wait_until(lambda: len(notes) == 2)
        assert None in (photo for _, photo in frames)
        camera.picture, camera.is_on = WHITE, True
        assert True in shades(frames)
    assert [note.split(" (")[0] for note in notes] == ["watching the stream", "lost the stream", "the stream is back"]
    assert "hunter2" not in " ".join(notes)
    wait_until(lambda: not any(isinstance(thread, streams._Receiver) for thread in threading.enumerate()))


def test_a_stream_that_falls_silent_is_lost_too(monkeypatch):
    monkeypatch.setattr(streams, "_SILENCE_SECONDS", 0.5)
    camera, notes = Camera(BLACK), []
    with camera.over_rtsp() as address, watching(address, notes) as frames:
        assert not next(shades(frames))
        camera.picture = None
        wait_until(lambda: any(note.startswith("lost") for note in notes))
        camera.picture = WHITE
        assert True in shades(frames)
        camera.is_on = False


def test_a_caller_who_was_busy_gets_the_newest_frame_and_no_backlog():
    with (camera := Camera(BLACK)).over_http() as address, watching(address) as frames:
        assert not next(shades(frames))
        time.sleep(1)
        camera.picture = WHITE
        time.sleep(2)
        assert next(shades(frames))
        camera.is_on = False


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (401, b"", "401"),
        (404, b"", "404"),
        (503, b"", "5xx"),
        (200, b"<html>Welcome</html>", "invalid"),
        (200, b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.ts\n", "invalid"),
    ],
)
def test_a_wrong_address_is_refused_without_its_password(status, body, cause):
    def answer(request):
        paths.add(request.path)
        request.send_response(status)
        request.send_header("Content-Length", len(body))
        request.end_headers()
        request.wfile.write(body)

    paths = set()
    with answering(answer) as address, pytest.raises(PhotoError, match=cause) as refusal:
        list(stream_frames(with_password(address) + ".m3u8", 640, print))
    assert "hunter2" not in "".join(traceback.format_exception(refusal.value)) and len(paths) == 1


@pytest.mark.parametrize("source", ["rtps://admin:hunter2@door", "admin:hunter2@door/live", "hunter2" * 99, -1])
def test_a_mistyped_address_is_not_repeated(source):
    with pytest.raises(PhotoError, match=r"^the source: no such file"):
        stream_frames(source, 640, print)


def test_a_recording_ends_whether_it_is_a_file_or_on_the_web(tmp_path):
    (path := tmp_path / "door.mp4").write_bytes(as_video([BLACK] * 10 + [WHITE] * 10, movflags="frag_keyframe"))
    assert [seconds for seconds, _ in stream_frames(path, 640, print)] == pytest.approx(np.arange(0, 2, 0.2))

    def answer(request):
        request.send_response(200)
        request.send_header("Content-Length", len(recording := as_video([BLACK] * 10 + [WHITE] * 10, "matroska")))
        request.end_headers()
        request.wfile.write(recording)

    with answering(answer) as address:
        seen = list(shades(stream_frames(address, 640, print)))
    assert seen == sorted(seen) and seen[-1]


def test_a_stream_whose_tags_are_not_utf_8_is_watched():
    def answer(request):
        request.send_response(200)
        request.end_headers()
        request.wfile.write(recording.replace(b"Lavf", "Café".encode("latin-1")))

    recording = as_video([WHITE] * 12, "matroska")
    assert b"Lavf" in recording
    with answering(answer) as address, watching(address) as frames:
        assert next(shades(frames))


def test_a_number_is_a_camera_on_this_machine(monkeypatch):
    class Device:
        def __init__(self, number):
            self.bgr = np.full((240, 320, 3), (255, 0, 0), np.uint8) if number == 1 else None

        def read(self):
            time.sleep(0.03)
            return self.bgr is not None, self.bgr

        def release(self):
            released.append(self)

    released = []
    monkeypatch.setattr(cv2, "VideoCapture", Device)
    with watching("1") as frames:
        assert next(photo for _, photo in frames if photo).rgb[0, 0].tolist() == [0, 0, 255]
    wait_until(lambda: released)
    with pytest.raises(PhotoError, match="camera 0: cannot be opened"):
        list(stream_frames(0, 640, print))
