"""Servers on this machine, which stand in for a model's makers and for a network camera."""

import contextlib
import http.server
import io
import itertools
import os
import socketserver
import struct
import threading
import time
from unittest import mock

import av

_SDP = "v=0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\n"
_RTSP_REPLIES = {
    "OPTIONS": "\r\n",
    "DESCRIBE": f"Content-Length: {len(_SDP)}\r\n\r\n{_SDP}",
    "SETUP": "Session: 1\r\nTransport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n\r\n",
    "PLAY": "\r\n",
}


@contextlib.contextmanager
def _serving(server):
    server.daemon_threads = True
    with server, mock.patch.dict(os.environ, no_proxy="*"):
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


@contextlib.contextmanager
def answering(answer):
    """Gives the address of a server that calls `answer` with each request."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            with contextlib.suppress(ConnectionError):
                answer(self)

        def log_message(self, *arguments):
            pass

    with _serving(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)) as port:
        yield f"http://127.0.0.1:{port}"


def sharing(folder):
    """Gives the address of a server of that folder's files."""

    def answer(request):
        request.send_response(200)
        request.end_headers()
        request.wfile.write((folder / request.path.lstrip("/")).read_bytes())

    return answering(answer)


class Camera:
    """Films whatever `picture` is, ten times a second, and encodes that with FFmpeg's libraries for each client.

    While `picture` is None, it keeps its connections open and sends nothing.
    """

    def __init__(self, picture):
        self.picture, self._size, self.is_on = picture, picture.size, True

    def over_http(self, container="mpegts", codec="libx264"):
        def answer(request):
            request.send_response(200 if self.is_on else 503)
            request.end_headers()
            with (
                contextlib.suppress(av.FFmpegError),
                av.open(request.wfile, "w", container, container_options={"flush_packets": "1"}) as output,
            ):
                for packet in self._film(output, codec):
                    output.mux(packet)

        return answering(answer)

    @contextlib.contextmanager
    def over_rtsp(self):
        """As little of the protocol as a player needs: H.264 over the same connection, a NAL unit to a packet."""
        camera = self

        class Handler(socketserver.StreamRequestHandler):
            def handle(self):
                with contextlib.suppress(ConnectionError):
                    while lines := list(iter(lambda: self.rfile.readline().decode().strip(), "")):
                        (number,) = (line for line in lines if line.startswith("CSeq"))
                        self.wfile.write(
                            f"RTSP/1.0 200 OK\r\n{number}\r\n{_RTSP_REPLIES[lines[0].split()[0]]}".encode()
                        )
                        if lines[0].startswith("PLAY"):
                            return self.play()

            def play(self):
                numbers = itertools.count()
                for packet in camera._film(av.open(io.BytesIO(), "w", "h264"), "libx264"):
                    for unit in bytes(packet).split(b"\0\0\1")[1:]:
                        rtp = struct.pack(">BBHII", 0x80, 96, next(numbers), 9000 * packet.pts, 1) + unit
                        self.wfile.write(struct.pack(">cBH", b"$", 0, len(rtp)) + rtp)

        with _serving(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)) as port:
            yield f"rtsp://127.0.0.1:{port}"

    def _film(self, output, codec):
        stream = output.add_stream(codec, 10, {"preset": "ultrafast", "tune": "zerolatency", "g": "10"})
        stream.width, stream.height = self._size
        stream.bit_rate, stream.pix_fmt = 1_000_000, "yuvj420p" if codec == "mjpeg" else "yuv420p"
        while self.is_on:
            if picture := self.picture:
                yield from stream.encode(av.VideoFrame.from_image(picture))
            time.sleep(0.1)
