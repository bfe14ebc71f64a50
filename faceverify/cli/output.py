"""Results go to standard output; messages and progress go to standard error."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from faceverify.text import printable

SAME, DIFFERENT, FAILED, UNDECIDED = 0, 1, 2, 3


def say(text: str) -> None:
    print(printable(text))


def tell(text: str) -> None:
    with suppress(OSError):  # With nowhere to say it, the exit code must still be right.
        print(printable(text), file=sys.stderr)


def emit(result: Any, as_json: bool, text: str = "") -> None:
    """One result, a dataclass or a dict: as a line of JSON, or as `text`."""
    if as_json:
        print(json.dumps(result, default=vars))
    elif text:
        say(text)


def box_text(box: tuple[float, ...]) -> str:
    return f"[{' '.join(f'{side:.0f}' for side in box)}]"


@contextmanager
def progress_bar(title: str, unit: str = "photos") -> Iterator[Callable[[float, float], None]]:
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich import progress
    from rich.console import Console

    columns = (
        title,
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        "{task.fields[rate]}",
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        task = bar.add_task(title, total=None, rate="")

        def update(done: float, total: float) -> None:
            speed = bar.tasks[0].speed
            bar.update(task, completed=done, total=total, rate=f"{speed:,.0f} {unit}/s" if speed and unit else "")

        yield update
