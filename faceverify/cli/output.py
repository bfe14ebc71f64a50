"""Results go to standard output; messages and progress go to standard error."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any

from faceverify.system.text import printable, without_passwords

if TYPE_CHECKING:
    from faceverify.gallery.results import GalleryFace

SAME, DIFFERENT, FAILED, UNDECIDED = 0, 1, 2, 3


def say(text: str) -> None:
    print(printable(text))


def tell(text: str) -> None:
    with suppress(OSError):  # With nowhere to say it, the exit code must still be right.
        print(printable(without_passwords(text)), file=sys.stderr)


def emit(result: Any, as_json: bool, text: str = "") -> None:
    """One result, a dataclass or a dict: as a line of JSON, or as `text`."""
    if as_json:
        print(json.dumps(result, default=vars))
    elif text:
        say(text)


def box_text(box: tuple[float, ...]) -> str:
    return f"[{' '.join(f'{side:.0f}' for side in box)}]"


def person_text(name: str, exact_id: str | None) -> str:
    return name if exact_id in (None, name) else f"{name} (ID {exact_id})"


def clock(seconds: float | None) -> str:
    minutes, rest = divmod(round(seconds or 0, 1), 60)
    return f"{minutes:.0f}:{rest:04.1f}"


def face_text(face: "GalleryFace") -> str:
    when = "" if face.time is None else f" at {clock(face.time)}"
    note = "  enrolled" * face.enrolled + "  disputed tag" * face.disputed + "  inferred" * face.inferred
    return f"face {face.face}  {face.photo or '(photo gone)'}{when} {box_text(face.box)}{note}"


@contextmanager
def progress_bar(title: str, unit: str = "photos", announce: bool = False) -> Iterator[Callable[[float, float], None]]:
    """A bar that shows on a terminal while work is under way. `announce` gives a log a line at each tenth instead."""
    bar, tenths = None, -1

    def update(done: float, total: float) -> None:
        nonlocal bar, tenths
        if sys.stderr.isatty():
            bar = bar or stack.enter_context(_rich_bar(title))
            (task,) = bar.tasks
            rate = f"{task.speed:,.0f} {unit}/s" if task.speed and unit else ""
            bar.update(task.id, completed=done, total=total, rate=rate)
            if done >= total:
                stack.close()
                bar = None
        elif announce and tenths != (tenths := int(10 * done / (total or 1))):
            tell(f"{title}: {10 * tenths}%")

    with ExitStack() as stack:
        yield update


def _rich_bar(title: str) -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

    columns = (title, BarColumn(), TaskProgressColumn(), "{task.fields[rate]}", TimeRemainingColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty())
    bar.add_task(title, total=None, rate="")
    return bar
