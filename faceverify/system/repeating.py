"""Work that a long-running program does now and then."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

HOUR = 3600


@contextmanager
def hourly(work: Callable[[], object]) -> Iterator[None]:
    """Run `work` on another thread as the block starts, and then each hour until it ends."""
    ended = threading.Event()

    def repeat() -> None:
        work()
        while not ended.wait(HOUR):
            work()

    (thread := threading.Thread(target=repeat, daemon=True)).start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
