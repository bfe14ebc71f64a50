"""A server's settings."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from faceverify import limits
from faceverify.errors import FaceVerifyError
from faceverify.faces.pipeline import Pipeline, shared_pipeline
from faceverify.gallery.store import Location, collection_schemas
from faceverify.server.collection_folder import upgrade_folder
from faceverify.system.network import SECRET_VARIABLE, clean_origin


@dataclass
class Service:
    """What each worker process builds its application from; `faceverify serve --help` describes the fields.

    Without a `secret`, only requests addressed to a loopback name are answered.
    """

    gallery: Location
    pipeline: Pipeline = field(default_factory=shared_pipeline)
    secret: str | None = field(default=None, repr=False)
    collections: Location | None = None
    origins: Sequence[str] = ()
    processes: int = 1
    queue: int = limits.WAITING_REQUESTS
    audit_days: int = limits.AUDIT_DAYS

    def __post_init__(self) -> None:
        if self.secret is not None and not self.secret.strip():
            raise FaceVerifyError(f"the secret is blank; set {SECRET_VARIABLE} to random characters")
        self.origins = [clean_origin(origin) for origin in self.origins]
        if self.collections and not self.secret:
            raise FaceVerifyError(f"--collections needs a secret with which to manage them; set {SECRET_VARIABLE}")
        if self.collections and isinstance(self.collections, Path) != isinstance(self.gallery, Path):
            # Other servers would share the one and not the other.
            raise FaceVerifyError("give a postgresql:// address for both --gallery and --collections, or for neither")
        if isinstance(self.collections, Path):
            self._prepare_folder(self.collections)
        elif self.collections:
            collection_schemas(self.collections).names()  # A wrong address is reported now.

    def _prepare_folder(self, folder: Path) -> None:
        if isinstance(self.gallery, Path) and self.gallery.resolve().parent == folder.resolve():
            raise FaceVerifyError(f"{self.gallery}: would count as a collection; give --collections its own folder")
        if folder.exists() and not folder.is_dir():
            raise FaceVerifyError(f"{folder}: is a file; give --collections a folder")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        upgrade_folder(folder)

    @property
    def cores(self) -> int:
        """The number of cores for each worker process."""
        return -(-self.pipeline.workers // self.processes)
