"""Long work that runs in the background, so that the pages go on answering."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

import streamlit as st

from faceverify.system.workers import Progress
from faceverify_ui.wording import explain

Result = TypeVar("Result")


class _Cancelled(Exception):
    pass


class Job(threading.Thread, Generic[Result]):
    """Starts at once. It ends with a `result`, with an `error` in words, or with neither if it was cancelled."""

    def __init__(self, work: Callable[[Progress], Result]) -> None:
        super().__init__(daemon=True)
        self._work = work
        self.done = self.total = 0.0
        self.cancelled = False
        self.result: Result | None = None
        self.error: str | None = None
        self.start()

    def run(self) -> None:
        try:
            self.result = self._work(self._advance)
        except _Cancelled:
            pass
        except Exception as error:
            self.error = explain(error)

    def cancel(self) -> None:
        self.cancelled = True

    def _advance(self, done: float, total: float) -> None:
        self.done, self.total = done, total
        if self.cancelled and done < total:
            raise _Cancelled


def is_running(job: Job | None) -> bool:
    return job is not None and job.is_alive()


@st.fragment(run_every=0.5)
def show_progress(job: Job, doing: str, can_cancel: bool = False) -> None:
    """Draws the whole page again when the job ends."""
    if not job.is_alive():
        st.rerun()
    count = f": {job.done:,.0f} of {job.total:,.0f} photos" if job.total else ""
    st.progress(min(1.0, job.done / (job.total or 1)), "Stopping" if job.cancelled else doing + count)
    if can_cancel:
        st.button("Cancel", on_click=job.cancel, disabled=job.cancelled)
