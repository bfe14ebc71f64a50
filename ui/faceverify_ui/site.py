"""What all visitors share: the gallery, the rules set at launch, and the work under way."""

import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from faceverify import Gallery
from faceverify.gallery.results import Indexing
from faceverify_ui.downloads import Downloads
from faceverify_ui.folder_enrolment import FolderEnrolment
from faceverify_ui.jobs import Job, is_running
from faceverify_ui.tiles import TileLinks


@dataclass
class Site:
    gallery: Gallery
    secret: str | None
    folders: list[Path] | None  # None allows any
    downloads: Downloads = field(default_factory=Downloads)
    changing: threading.Lock = field(default_factory=threading.Lock)
    indexing: Job[Indexing] | None = None
    enrolling: FolderEnrolment | None = None
    grouping: Job[object] | None = None
    tiles: TileLinks = field(init=False)

    def __post_init__(self) -> None:
        self.tiles = TileLinks(self.gallery)

    def allows(self, folder: Path) -> bool:
        return self.folders is None or any(folder.is_relative_to(offered) for offered in self.folders)

    def start_indexing(self, folder: Path, **options: Any) -> bool:
        """Start `Gallery.index` with these options. Gives False if another folder is being indexed."""
        if is_running(self.indexing):
            return False
        self.indexing = Job(lambda progress: self.gallery.index(folder, progress=progress, **options))
        return True

    def start_grouping(self) -> None:
        if not is_running(self.grouping):
            self.grouping = Job(lambda _: self.gallery.groups(limit=0))
