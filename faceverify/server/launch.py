"""Running the application, in this process or in several, until a signal stops it."""

import functools
import gc
import logging
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import threading
import time
import warnings
from typing import Any

import uvicorn
from fastapi import FastAPI
from uvicorn.supervisors import Multiprocess

from faceverify.errors import FaceVerifyError
from faceverify.reasons import Reason
from faceverify.server.app import create_app
from faceverify.server.monitoring import LOG, METRICS_FOLDER
from faceverify.server.service import Service
from faceverify.system.network import check_address, listen

_SECONDS_TO_FINISH = 25  # Kubernetes kills a container 30 seconds after asking it to stop.


def serve(service: Service, host: str, port: int, notice: str | None = None) -> None:
    """At SIGTERM or Ctrl-C, answers the requests that have arrived and then returns."""
    config = uvicorn.Config(
        functools.partial(_worker_app, service),
        factory=True,
        workers=service.processes,
        log_config=None,  # Applying one closes every logging handler in the process, and some close standard error.
        log_level="error",
        access_log=False,  # It would show query strings, and so names.
        proxy_headers=False,
        server_header=False,
        http="h11",  # httptools drops the body that comes with `Upgrade: h2c`, which Java's client sends.
        ws="none",
        timeout_keep_alive=75,  # Proxies reuse an idle connection for 60 seconds, and give 502 if it has closed.
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        timeout_worker_healthcheck=60,  # A worker that is starting on a busy machine is not hung.
    )
    url, spread = check_address(host, port), service.processes > 1 and sys.platform == "linux"
    with _listener(host, port, spread) as listener:
        if notice:
            print(notice, file=sys.stderr)
        print(f"The API is at {url}, and its reference at {url}/docs. Ctrl-C stops it.", file=sys.stderr)
        if service.processes == 1:
            _run_here(config, listener)
        else:
            _supervise(config, [listener, _OwnListener(host, port)] if spread else [listener])


def _listener(host: str, port: int, reuse_port: bool) -> socket.socket:
    listener = listen(host, port, reuse_port)
    # asyncio sets this only on sockets of its own making. Without it, each reply's body waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


class _OwnListener:
    """Unpickles as a new listener in each worker, so that Linux spreads the connections over the workers.

    With one listener, the first worker to wake often accepts a client's whole pool, and the others stay idle.
    """

    def __init__(self, host: str, port: int) -> None:
        self._address = host, port

    def __reduce__(self) -> tuple[Any, ...]:
        return _listener, (*self._address, True)


def _run_here(config: uvicorn.Config, listener: socket.socket) -> None:
    server = uvicorn.Server(config)
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, server.handle_exit)  # Once stopped, uvicorn raises the signal again for this handler.
    server.run([listener])


def _supervise(config: uvicorn.Config, listeners: list[Any]) -> None:
    with tempfile.TemporaryDirectory(prefix="faceverify-metrics-") as folder:
        os.environ[METRICS_FOLDER] = folder
        supervisor = _Supervisor(config, listeners)
        supervisor.run()
    if any(process.exitcode == uvicorn.config.STARTUP_FAILURE for process in supervisor.processes):
        raise FaceVerifyError("a worker process could not start; the line above says why")


class _Supervisor(Multiprocess):
    def terminate_all(self) -> None:
        """Stop listening first, or new clients would wait for workers that no longer accept them."""
        self.sockets[0].close()
        super().terminate_all()


def _worker_app(service: Service) -> FastAPI:
    gc.set_threshold(700)  # Python's default. The command line puts collection off, which suits only a short run.
    LOG.addHandler(logging.StreamHandler())
    LOG.setLevel(logging.INFO)
    LOG.propagate = False
    # These libraries' remarks on bad input quote it.
    warnings.simplefilter("ignore")
    for name in ("PIL", "python_multipart"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    if (parent := multiprocessing.parent_process()) is None:
        return create_app(service)
    threading.Thread(target=_stop_after, args=(parent,), daemon=True).start()
    while True:
        try:
            return create_app(service)
        except FaceVerifyError as error:
            print(f"error: {error}", file=sys.stderr)
            if error.code != Reason.UNAVAILABLE:
                sys.exit(uvicorn.config.STARTUP_FAILURE)  # Any other status would have it started again without end.
        time.sleep(1)  # A worker that is replaced while the database is away must not end the whole server.


def _stop_after(parent: multiprocessing.process.BaseProcess) -> None:
    """Stop this worker when its parent ends. The workers of a killed server would otherwise keep its port."""
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)
