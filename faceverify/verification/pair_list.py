"""Lists of photo pairs, as spreadsheets and people save them."""

import csv
import io
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from faceverify import limits
from faceverify.errors import FaceVerifyError
from faceverify.media.folders import has_media_suffix
from faceverify.system.files import StrPath

_DELIMITERS = ",;\t|"
_LINES_BEFORE_TABLE = 30
# In order of preference, without spaces and underscores.
_TRUTH_COLUMNS = (
    *("same", "issame", "sameperson", "truth", "groundtruth", "gt", "match", "ismatch", "genuine", "label"),
    *("target", "expected", "actual", "ytrue", "class", "decision", "y"),
)


@dataclass(frozen=True, slots=True)
class Pair:
    """Two paths as the list gives them, with the text of the row's `same` or `label` column if there is one."""

    a: str
    b: str
    same: str | None
    line: int


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    start: int  # lines before the first pair
    a: int
    b: int
    same: int | None


def read_text(path: StrPath) -> str:
    file = Path(path)
    try:
        if not file.is_file():
            raise FaceVerifyError(f"{path}: no such file; check the path")
        if file.stat().st_size > limits.LIST_BYTES:
            raise FaceVerifyError(f"{path}: larger than the limit of {limits.LIST_BYTES >> 20} MiB; split it")
        text = file.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FaceVerifyError(f"{path}, line {line}: not UTF-8 text; save the list as CSV UTF-8") from error
    except OSError as error:
        raise FaceVerifyError(f"{path}: cannot be read ({error.strerror}); check the path") from error
    if text.count("\n") > limits.LIST_ROWS + _LINES_BEFORE_TABLE:
        raise FaceVerifyError(f"{path}: longer than the limit of {limits.LIST_ROWS:,} rows; split it")
    return text


def read_pairs(path: StrPath) -> list[Pair]:
    lines, pairs, line = io.StringIO(read_text(path)).readlines(), [], 1
    try:
        layout = _find_layout(path, lines)
        rows, line = _rows(lines[layout.start :], layout.delimiter), layout.start + 1
        for cells, last in rows:
            cells += [""] * (1 + max(layout.a, layout.b, layout.same or 0))
            a, b, last = cells[layout.a], cells[layout.b], layout.start + last
            if last > line and ("\n" in a + b or "".join(lines[line - 1 : last]).count('"') % 2):
                raise csv.Error("a quotation mark is not closed")
            # Lists that were joined repeat their header.
            if any(cells) and (a.lower().lstrip("\ufeff"), b.lower()) != ("a", "b"):
                pairs.append(Pair(a, b, None if layout.same is None else cells[layout.same], line))
            line = last + 1
    except csv.Error as error:
        raise FaceVerifyError(f"{path}, line {line}: {error}; mend that row") from error
    return pairs


def resolve(cell: str, list_path: StrPath) -> str:
    """The path in a cell. A relative one starts at the list's folder, and may have been written on Windows."""
    path = os.path.join(os.path.dirname(list_path), cell) if cell else ""  # noqa: PTH118, PTH120 (pathlib is slow)
    return path.replace("\\", "/") if "\\" in cell and not Path(path).exists() else path


def _rows(lines: list[str], delimiter: str) -> Iterator[tuple[list[str], int]]:
    """Each row's cells, and the number of the line that it ends on."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return (([cell.strip() for cell in cells], reader.line_num) for cells in reader)


def _find_layout(path: StrPath, lines: list[str]) -> _Layout:
    """Find the list's layout from its header, or else from the first row that holds photos."""
    filled = [(number, line) for number, line in enumerate(lines) if line.strip(f"{_DELIMITERS} \n")]
    above: dict[str, list[str]] = {}
    for number, line in filled[:_LINES_BEFORE_TABLE]:
        rows = {delimiter: next(_rows([line], delimiter))[0] for delimiter in _DELIMITERS}
        for delimiter, cells in rows.items():
            names = [cell.lower() for cell in cells]
            if "a" in names and "b" in names:
                if names.count("a") + names.count("b") > 2:
                    raise FaceVerifyError(
                        f"{path}, line {number + 1}: two columns have the same name; keep one a and one b"
                    )
                return _Layout(delimiter, number + 1, names.index("a"), names.index("b"), _truth_column(cells))
        columns = {delimiter: _photo_columns(cells, path) for delimiter, cells in rows.items()}
        delimiter = max(columns, key=lambda delimiter: len(columns[delimiter]))
        if len(columns[delimiter]) == 2:
            a, b = columns[delimiter]
            same = _truth_column(above.get(delimiter, []))
            if same in (None, a, b):
                same = 2 if (a, b, len(rows[delimiter])) == (0, 1, 3) else None
            return _Layout(delimiter, number, a, b, same)
        if columns[delimiter]:
            raise FaceVerifyError(
                f"{path}, line {number + 1}: cannot tell which two cells are the photos; add a header with a and b"
            )
        above = rows
    raise FaceVerifyError(f"{path}: no pairs found; expected a header with columns a and b, then two photos a row")


def _truth_column(header: list[str]) -> int | None:
    names = [re.sub(r"[\W_]", "", cell.lower()) for cell in header]
    return next((names.index(name) for name in _TRUTH_COLUMNS if name in names), None)


def _photo_columns(cells: list[str], list_path: StrPath) -> list[int]:
    def is_photo(cell: str) -> bool:
        names_a_file = os.path.isfile(resolve(cell, list_path)) and cell != Path(list_path).name  # noqa: PTH113
        return has_media_suffix(cell) or names_a_file

    return [column for column, cell in enumerate(cells) if is_photo(cell)]
