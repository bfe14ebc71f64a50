"""All that the repositories need of a database. `sqlite.py` and `postgres.py` each provide it."""

from contextlib import AbstractContextManager
from typing import Literal, Protocol

from faceverify.gallery.store.sql import Connection
from faceverify.reasons import Reason

Access = Literal["read", "write", "create", "derive"]
"""With "derive", only what can be computed again is written. For a read-only file it goes to a copy in memory."""

PATIENCE_SECONDS = 15
MOMENT_SECONDS = 0.05  # for work that does not `wait`; enough for the reads under way to end
BUSY = Reason.BUSY, "locked by another program; try again when it has finished"
MISSING = Reason.NO_GALLERY, "no gallery here yet; enroll someone or index a folder first"
NEWER = Reason.BAD_GALLERY, "made by a newer faceverify; upgrade to open it"


class Database(Protocol):
    """A gallery's database. It may be used from several threads, and every failure is a `FaceVerifyError`."""

    is_shared: bool
    """Whether other machines may use it, with another release."""

    @property
    def origin(self) -> object:
        """Changes when a transaction finds that the data may have gone back in time, as after a restore."""

    def exists(self) -> bool: ...

    def transaction(self, access: Access, long: bool = False, wait: bool = True) -> AbstractContextManager[Connection]:
        """A reader sees one committed state throughout. Writers take turns, and each sees all that came before it.

        Only "create" makes a gallery that is missing. Without `wait`, a writer is refused if another is writing.
        """

    def purge(self, wait: bool) -> None:
        """Remove what is left of deleted rows, as far as this database can."""

    def close(self) -> None:
        """Let go of whatever would keep the data from being deleted. A later call opens it again."""
