"""Running a stage on many photos: in batches, in parallel, and with an unreadable photo's error as its result."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from faceverify.errors import PhotoError
from faceverify.faces.capture import Source
from faceverify.system.workers import Progress, chunks, ordered_map, process_pool

Result = TypeVar("Result")

_PHOTOS_A_TASK = 16


def result_or_error(work: Callable[[], Result]) -> Result | PhotoError:
    try:
        return work()
    except PhotoError as error:
        return PhotoError(error.photo, error.reason)  # The traceback would keep its pixels alive.


def in_parallel(
    run_batch: Callable[[Sequence[Source]], list[Result]], photos: Sequence[Source], workers: int, progress: Progress
) -> Iterator[Result]:
    """A result for each photo, in order."""
    batches = chunks(photos, max(1, min(_PHOTOS_A_TASK, len(photos) // (4 * workers))))
    with process_pool(workers, len(photos)) as pool:
        results = ordered_map(run_batch, batches, min(workers, len(photos) or 1), pool)
        for done, result in enumerate(itertools.chain.from_iterable(results), 1):
            progress(done, len(photos))
            yield result
