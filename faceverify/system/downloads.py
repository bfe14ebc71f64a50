"""Getting a file whose checksum is known, from the web or from a folder."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from faceverify.errors import ModelError
from faceverify.system.workers import Progress

_CHUNK_BYTES = 2**16
_TIMEOUT = 30  # seconds of silence


@dataclass(frozen=True)
class PinnedFile:
    """A file under the web address `home`, no larger than `size`.

    `checksums` has its SHA-256 by its name, followed by any other forms of it that will do.
    """

    home: str
    size: int
    checksums: dict[str, str]

    @property
    def name(self) -> str:
        return next(iter(self.checksums))

    def content(self, source: str | None, progress: Progress) -> bytes:
        """From its home, or from `source`: a folder, or the web address of one. Nothing is written to the disk."""
        source = source or self.home
        is_remote = source.lower().startswith(("http://", "https://"))
        chunks = self._downloaded(source) if is_remote else self._read(Path(source).expanduser())
        content = bytearray()
        for chunk in chunks:
            content += chunk
            if len(content) > self.size:
                break
            progress(len(content), self.size)
        if hashlib.sha256(content).hexdigest() not in self.checksums.values():
            raise ModelError(f"{self.name}: cut short, or not its makers' file (the checksum differs); get it again")
        return bytes(content)

    def _downloaded(self, address: str) -> Iterator[bytes]:
        import requests

        try:
            with requests.get(f"{address.rstrip('/')}/{self.name}", stream=True, timeout=_TIMEOUT) as reply:
                if not reply.ok:
                    raise self._not_downloaded(f"the server answered {reply.status_code}")
                yield from reply.iter_content(_CHUNK_BYTES)
        except requests.RequestException as error:
            raise self._not_downloaded("the connection failed, or was cut") from error

    def _not_downloaded(self, cause: str) -> ModelError:
        return ModelError(f"{self.name}: not downloaded ({cause}); try again, or use --from. It is at {self._url}")

    def _read(self, folder: Path) -> Iterator[bytes]:
        if not (files := [folder / name for name in self.checksums if (folder / name).is_file()]):
            raise ModelError(f"{folder}: holds no file {self.name}; download it from {self._url}")
        with files[0].open("rb") as file:
            yield file.read(self.size + 1)

    @property
    def _url(self) -> str:
        return f"{self.home}/{self.name}"
