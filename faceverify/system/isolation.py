"""Calling a function in another process, so that a crash in native code ends only that process.

multiprocessing will not do in someone else's program: it forks, or else runs that program's main module again.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, TypeVar

Result = TypeVar("Result")

_IDLE_SECONDS = 10  # A process is kept that long for the next call, since starting one takes half a second.
_ONE_CORE = {"OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}  # There is a process for each core.
_idle: list["_Process"] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


class CrashError(Exception):
    """The process ended before it gave a result."""


class Isolation:
    """Runs calls on `executor`.

    Without one, or if it raises `crash`, they run on up to `workers` processes of its own.
    """

    def __init__(self, workers: int, executor: Executor | None = None, crash: type[Exception] = BrokenExecutor) -> None:
        self._turns, self._executor, self._crash = threading.Semaphore(workers), executor, crash

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Call the function elsewhere.

        A crash fails all of an executor's calls, so each is then retried in a process alone.
        """
        if self._executor:
            with suppress(self._crash):
                return self._executor.submit(function, *arguments).result()
        with self._turns:
            process = _idle_process() or _new_process()
            return process.call(function, arguments) if process else function(*arguments)


class _Process:
    def __init__(self) -> None:
        environment = os.environ | _ONE_CORE | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.child = subprocess.Popen([sys.executable, "-P", "-m", __name__], env=environment, **pipes)
        self.expiry: threading.Timer | None = None
        self._exchange(pickle.dumps((os.getpid, ())))  # What cannot start must not pass for a crash in a call.

    def call(self, function: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
        result, error = self._exchange(pickle.dumps((function, arguments)))
        self.expiry = threading.Timer(_IDLE_SECONDS, self._expire)
        self.expiry.daemon = True
        self.expiry.start()
        _idle.append(self)
        if error:
            raise error
        return result

    def _exchange(self, request: bytes) -> Any:
        assert self.child.stdin and self.child.stdout
        try:
            _send(request, self.child.stdin)
            return pickle.load(self.child.stdout)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            self._end()
            raise CrashError from error
        except BaseException:  # After Ctrl-C in a notebook, nobody would take the reply or end the process.
            self._end()
            raise

    def _expire(self) -> None:
        with suppress(ValueError):  # It has just been taken for another call.
            _idle.remove(self)
            self._end()

    def _end(self) -> None:
        with suppress(OSError), self.child:
            self.child.kill()


def _idle_process() -> _Process | None:
    with suppress(IndexError):
        while (process := _idle.pop()).child.poll() is not None:
            pass
        if process.expiry:
            process.expiry.cancel()
        return process
    return None


def _new_process() -> _Process | None:
    """Start a process. None in a frozen or embedded program, where `sys.executable` would start that program again."""
    if "python" in Path(sys.executable or "").name.lower() and not hasattr(sys, "frozen"):
        with suppress(OSError, CrashError):
            return _Process()
    return None


def _send(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _serve() -> None:
    """Leaves Ctrl-C to the parent, and ends as soon as the parent does, even in the middle of a call."""
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def receive() -> None:
        try:
            while True:
                requests.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must stay out of the replies.
    threading.Thread(target=receive, daemon=True).start()
    while True:
        try:
            function, arguments = pickle.loads(requests.get())
            reply: tuple[object, Exception | None] = function(*arguments), None
        except Exception as error:
            reply = None, error
        _send(reply, replies)


if __name__ == "__main__":
    _serve()
