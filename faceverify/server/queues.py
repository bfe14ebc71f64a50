"""The threads that do the work, and the bounds on what may wait for them."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, TypeVar

from faceverify.reasons import Reason
from faceverify.server.failures import RequestError

Result = TypeVar("Result")

Work = Literal["photos", "read", "write", "monitor"]
"""Each kind has its own queue, so that requests which wait for a gallery's lock hold up no other kind."""


def overloaded() -> RequestError:
    return RequestError("the server has too many requests waiting; try again shortly", Reason.OVERLOADED)


class Queue:
    def __init__(self, threads: int, waiting: int, on_start: Callable[[float], None]) -> None:
        """`on_start` is told how many seconds each job waited."""
        self._threads, self._places = ThreadPoolExecutor(threads), threading.Semaphore(threads + waiting)
        self._on_start = on_start

    async def run(self, job: Callable[[], Result]) -> Result:
        def timed() -> Result:
            self._on_start(time.perf_counter() - arrived)
            return job()

        if not self._places.acquire(blocking=False):
            raise overloaded()
        arrived = time.perf_counter()
        try:
            return await asyncio.wrap_future(self._threads.submit(timed))
        finally:
            self._places.release()

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
