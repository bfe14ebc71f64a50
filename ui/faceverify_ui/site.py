"""What all visitors share: the gallery, the rules set at launch, and the indexing under way."""

import logging
import threading
from dataclasses import dataclass
from pathlib import Path

from faceverify.errors import FaceVerifyError
from faceverify.gallery.gallery import Gallery
from faceverify.gallery.results import Indexing


class IndexJob(threading.Thread):
    """Indexes a folder and then groups its faces, while the pages go on answering."""

    def __init__(self, gallery: Gallery, folder: Path) -> None:
        super().__init__(daemon=True)
        self.folder, self._gallery = folder, gallery
        self.done = self.total = 0.0
        self.result: Indexing | None = None
        self.error: str | None = None

    def run(self) -> None:
        try:
            self.result = self._gallery.index(self.folder, progress=self._advance)
            self._gallery.groups()
        except Exception as error:
            self.error = explain(error)

    def _advance(self, done: float, total: float) -> None:
        self.done, self.total = done, total


@dataclass
class Site:
    gallery: Gallery
    secret: str | None
    folders: list[Path] | None  # None allows any
    job: IndexJob | None = None

    def start_indexing(self, folder: Path) -> None:
        if not (self.job and self.job.is_alive()):
            self.job = IndexJob(self.gallery, folder)
            self.job.start()


def explain(error: Exception) -> str:
    if isinstance(error, FaceVerifyError):
        return str(error)
    logging.getLogger(__name__).error("Unexpected failure", exc_info=error)
    return "Something went wrong. Try again; the terminal that runs faceverify has the details."
