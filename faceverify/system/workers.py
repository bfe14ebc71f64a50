"""Spreading work over cores, and reporting how far it has come."""

import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

Progress = Callable[[float, float], object]
"""Called with the work done so far and the work in all."""

_FEWEST_FOR_PROCESSES = 200  # fewer items are done before the processes have paid for their start
_forking_thread: threading.Thread | None = None


def no_progress(done: float, total: float) -> None:
    """The Progress of a caller who is not watching."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def ordered_map(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    workers: int | None = None,
    executor: Executor | None = None,
) -> Iterator[Result]:
    """Like `map`, on several threads or a given executor, and never far ahead of the consumer."""
    workers = workers or usable_cores()
    if workers == 1 and executor is None:
        yield from map(function, items)
        return
    pool = executor or ThreadPoolExecutor(workers)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 3 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
        if executor is None:
            pool.shutdown()


def chunks(items: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def allow_forking() -> None:
    """Let this thread fork workers. Only our command line does: other programs' threads may not survive a fork."""
    global _forking_thread
    _forking_thread = threading.current_thread() if sys.platform == "linux" else None


def forbid_forking() -> None:
    """Use threads from now on, because this process has started something that a forked copy could not use."""
    global _forking_thread
    _forking_thread = None


def process_pool(workers: int, items: int) -> AbstractContextManager[Executor | None]:
    """Forked workers if there are many items, since threads would queue for the interpreter's lock. Otherwise None."""
    return forked_pool(workers) if workers > 1 and items >= _FEWEST_FOR_PROCESSES else nullcontext()


def forked_pool(workers: int) -> AbstractContextManager[Executor | None]:
    """A pool of forked workers, or None where forking is not allowed."""
    if _forking_thread is threading.current_thread() and workers:
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor

        with suppress(OSError):  # Some containers have no shared memory for its semaphores.
            pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _follow_parent)
            pool.submit(int)  # It forks at its first task, which has to come from this thread.
            return pool
    return nullcontext()


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed."""
    import multiprocessing

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()
