"""An export's file: a ZIP of JSON Lines. docs/formats.md gives the fields."""

import io
import itertools
import json
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any

from faceverify.errors import FaceVerifyError
from faceverify.gallery.store import Binding, code_of_format_1
from faceverify.models.calibration import Calibration

FORMAT = 3
_LONGEST_LINE, _LINES_AT_ONCE = 2**20, 32

Record = dict[str, Any]

_ADDED_IN_3: dict[str, Record] = {
    "people": {"former_names": [], "enrolled_at": None, "matched_at": None},
    "folders": {"exclusions": []},
    "photos": {"misplaced_tags": [], "listed": [], "picture": None},
    "forgotten": {"signature": None},
}


def write_table(archive: zipfile.ZipFile, name: str, records: Iterable[Record]) -> None:
    lines = (json.dumps(record).encode() for record in records)
    with archive.open(f"{name}.jsonl", "w", force_zip64=True) as file:
        while some := list(itertools.islice(lines, _LINES_AT_ONCE)):
            file.write(b"\n".join([*some, b""]))


class Reader:
    """Reads an export of any format, and gives its tables in the present format."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        head = next(self._lines("format"))
        self.format, self.unrecorded_sidecars = head["faceverify_gallery"], head.get("unrecorded_sidecars", True)
        if self.format > FORMAT:
            raise FaceVerifyError(f"{archive.filename}: made by a newer faceverify; upgrade to import it")
        self.model: Binding | None = None  # None for the shipped one
        if model := head.get("model"):
            calibration = model["calibration"] and Calibration(**model["calibration"])
            self.model = Binding(str(model["fingerprint"]), str(model["name"]), str(model["folder"]), calibration)

    def table(self, name: str) -> Iterator[Record]:
        if name == "audit" and "audit.jsonl" not in self._archive.namelist():  # It came with format 3.
            return iter(())
        records = self._from_format_1(name) if self.format == 1 else self._lines(name)
        return (_ADDED_IN_3[name] | record for record in records) if name in _ADDED_IN_3 else records

    def _from_format_1(self, name: str) -> Iterator[Record]:
        if name == "people":
            yield from (record | {"id": None, "metadata": None, "uids": []} for record in self._lines(name))
        elif name == "photos":
            added: Record = {"detector": None, "smallest_face": None, "taken": {}}
            yield from (record | added for record in self._lines(name) if not record["unreadable"])
        elif name == "faces":
            numbers = {record["person"]: number for number, record in enumerate(self._lines("people"))}
            for record in self._lines(name):
                yield record | {
                    "code": record["problem"] and code_of_format_1(record["problem"]),
                    "named": None if record["person"] is None else numbers[record["person"]],
                    "rejected": [numbers[person] for person in record["not"]],
                    **{"removed": [], "from_tag": False, "tag": None, "ignored": False, "twins": []},
                }
        elif name == "forgotten":
            yield from self._lines(name)

    def _lines(self, name: str) -> Iterator[Record]:
        with self._archive.open(f"{name}.jsonl") as file:
            lines = io.BufferedReader(file, 2**16)  # type: ignore[type-var]
            while line := lines.readline(_LONGEST_LINE):
                yield json.loads(line.decode(errors="surrogatepass").removeprefix("\ufeff"))
