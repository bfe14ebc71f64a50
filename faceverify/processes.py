"""Worker processes for many small photos, on which threads queue for the interpreter's lock."""

import os
import signal
import sys
import threading
from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext, suppress

_FEWEST_PHOTOS = 200  # fewer are done before the processes have paid for their start
_forking_thread: threading.Thread | None = None


def allow_forking() -> None:
    """For this thread of a program that is ours alone. Someone else's, or a server's threads, may not survive it."""
    global _forking_thread
    _forking_thread = threading.current_thread() if sys.platform == "linux" else None


def process_pool(workers: int, photos: int) -> AbstractContextManager[Executor | None]:
    """Forks that share the loaded networks, or None where threads have to do."""
    if _forking_thread is threading.current_thread() and workers > 1 and photos >= _FEWEST_PHOTOS:
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor

        with suppress(OSError):  # Some containers have no shared memory for its semaphores.
            return ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _follow_parent)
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
