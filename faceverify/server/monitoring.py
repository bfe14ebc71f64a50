"""Metrics, and a log line for each request. Neither holds anything that a client wrote."""

import json
import logging
import os
import secrets
import time
import traceback
from dataclasses import dataclass
from datetime import UTC, datetime
from http import HTTPMethod

from prometheus_client import REGISTRY, CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from faceverify.reasons import Reason

METRICS_FOLDER = "PROMETHEUS_MULTIPROC_DIR"  # the variable that has prometheus-client share counts between processes
REQUEST_ID = "X-Request-ID"
LOG = logging.getLogger("faceverify.requests")

_REQUESTS = Counter("faceverify_requests", "Requests answered", ("method", "route", "status", "code"))
_SECONDS = Histogram("faceverify_request_seconds", "Time from a request's arrival to its reply", ("route",))
QUEUE_SECONDS = Histogram("faceverify_queue_seconds", "Time that a request waited for a thread", ("work",))


def metrics_text() -> bytes:
    if METRICS_FOLDER not in os.environ:
        return generate_latest(REGISTRY)
    MultiProcessCollector(registry := CollectorRegistry())
    return generate_latest(registry)


@dataclass
class Outcome:
    """What the application notes about a request, in the scope's "outcome"."""

    route: str = "other"  # The path as it was asked for could hold a name.
    status: int = 500
    code: Reason | None = None
    collection: str | None = None
    key: str | None = None  # its name
    fault: list[str] | None = None

    def note_fault(self, error: Exception) -> None:
        """Note the exception's type and traceback, but not its message, which could quote the request."""
        frames = traceback.extract_tb(error.__traceback__)
        self.fault = [type(error).__name__, *(f"{frame.filename}:{frame.lineno}" for frame in frames)]


class Monitor:
    """ASGI middleware that counts and logs each request, and marks its reply."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        outcome = scope["outcome"] = Outcome()
        arrived, request_id = time.perf_counter(), secrets.token_hex(8)

        async def send_marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                outcome.status = message["status"]
                # The same address gives another collection's faces with another key, so no cache may keep a reply.
                marks = (REQUEST_ID.lower().encode(), request_id.encode()), (b"cache-control", b"no-store")
                message["headers"] = [*message.get("headers", ()), *marks]
            await send(message)

        try:
            await self._app(scope, receive, send_marked)
        finally:
            method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
            _record(request_id, method, outcome, time.perf_counter() - arrived)


def _record(request_id: str, method: str, outcome: Outcome, seconds: float) -> None:
    _REQUESTS.labels(method, outcome.route, outcome.status, outcome.code or "").inc()
    _SECONDS.labels(outcome.route).observe(seconds)
    line = {"time": datetime.now(UTC).isoformat(timespec="milliseconds"), "request": request_id, "method": method}
    noted = {name: value for name, value in vars(outcome).items() if value is not None}
    LOG.info(json.dumps(line | noted | {"ms": round(1000 * seconds, 1)}))
