"""Web servers on this machine, which stand in for a model's makers and for a network camera."""

import contextlib
import http.server
import os
import threading
from unittest import mock


@contextlib.contextmanager
def answering(answer, port=0):
    """Gives the address of a server that calls `answer` with each request."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            with contextlib.suppress(ConnectionError):
                answer(self)

        def log_message(self, *arguments):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            with mock.patch.dict(os.environ, no_proxy="*"):
                yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
