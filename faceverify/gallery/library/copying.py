"""Copying a search's results into a folder."""

import filecmp
import itertools
import os
import shutil
from dataclasses import replace
from pathlib import Path

from faceverify.errors import FaceVerifyError
from faceverify.gallery.results import Match
from faceverify.reasons import Reason
from faceverify.system.files import StrPath, replacing


def copy_matches(matches: list[Match], folder: StrPath) -> list[Match]:
    """Each with its `copy`, or without one if its file is gone. A second run copies nothing again."""
    copies: dict[str, str] = {}
    used: set[Path] = set()
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        for source in dict.fromkeys(match.photo for match in matches):
            if Path(source).is_file() and os.access(source, os.R_OK):
                used.add(target := _copied(Path(source), Path(folder), used))
                copies[source] = str(target)
    except OSError as error:
        message = f"{error.filename or folder}: cannot be copied to ({error.strerror}); choose another folder"
        raise FaceVerifyError(message, Reason.UNWRITABLE) from error
    return [replace(match, copy=copies.get(match.photo)) for match in matches]


def _copied(source: Path, folder: Path, used: set[Path]) -> Path:
    for number in itertools.count(1):
        target = folder / (source.name if number == 1 else f"{source.stem} ({number}){source.suffix}")
        if not os.path.lexists(target):
            with source.open("rb") as original, replacing(target, source.stat().st_mode & 0o666) as copy:
                shutil.copyfileobj(original, copy)
            os.utime(target, ns=(source.stat().st_atime_ns, source.stat().st_mtime_ns))
            break
        if target not in used and target.is_file() and filecmp.cmp(source, target, shallow=False):
            break
    return target
