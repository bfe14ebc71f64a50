"""Comparing folders with what the gallery knows of them, without opening a photo."""

import functools
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from faceverify.errors import FaceVerifyError
from faceverify.gallery.results import Skipped
from faceverify.gallery.store import photos
from faceverify.gallery.store.database import Database
from faceverify.system.files import StrPath, walk_photos

_KEPT = "nothing was removed; prune to remove its photos"


@dataclass(frozen=True, slots=True)
class Lead:
    """A path whose content has to be looked at."""

    path: str
    size: int
    stamp: str
    own_drive: bool


@dataclass
class Survey:
    leads: list[Lead] = field(default_factory=list)
    gone: list[str] = field(default_factory=list)
    unchanged: int = 0
    skipped: list[Skipped] = field(default_factory=list)


def survey(database: Database, folders: Sequence[StrPath], prune: bool) -> Survey:
    roots = sorted({Path(os.path.realpath(folder)) for folder in folders})
    roots = [root for root in roots if not any(root != other and root.is_relative_to(other) for other in roots)]
    if not any(root.is_dir() for root in roots) and not (prune and database.path.exists()):
        raise FaceVerifyError(
            f"{folders[0] if folders else 'no folder'}: not a folder; check the path, or plug in the drive"
        )
    result = Survey()
    for root in roots:
        known: dict[str, photos.Indexed] = {}
        if database.path.exists():
            with database.reading() as db:
                known = dict(photos.under(db, str(root)))
        _survey_root(result, root, known, prune)
    return result


def _survey_root(result: Survey, root: Path, known: dict[str, photos.Indexed], prune: bool) -> None:
    out_of_reach: set[str] = set()

    def cannot_reach(path: str, error: OSError) -> None:
        out_of_reach.add(path)
        result.skipped.append(
            Skipped(path, f"cannot be opened ({error.strerror}); check the path, or plug in the drive")
        )

    device, found = root.stat().st_dev if root.is_dir() else None, 0
    device_of = functools.cache(lambda folder: Path(folder).stat().st_dev)
    for path in walk_photos(root, cannot_reach):
        before = known.pop(path, None)
        try:
            status = os.stat(path)  # noqa: PTH116 (pathlib would double the time of a scan that finds no change)
        except OSError as error:
            cannot_reach(path, error)
            known |= {path: before} if before else {}
            continue
        found += 1
        # The change time gives away a file that was replaced with its size and modification time kept.
        stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        if before is None or before.stamp != stamp:
            own_drive = device_of(path.rpartition(os.sep)[0] or os.sep) != device
            result.leads.append(Lead(path, status.st_size, stamp, own_drive))
        elif before.unreadable:
            result.skipped.append(Skipped(path, before.unreadable))
        else:
            result.unchanged += 1

    if known and not found and not prune:
        if not out_of_reach:
            result.skipped.append(Skipped(str(root), f"holds no photos now, as if its drive were unplugged; {_KEPT}"))
        return
    unplugged = set()
    for path, before in known.items():
        folders = [Path(path), *Path(path).parents]
        if not prune and not out_of_reach.isdisjoint(map(str, folders)):
            continue
        if before.own_drive and not prune:
            nearest = next(folder for folder in folders if folder.is_dir())
            if nearest.stat().st_dev == device:
                unplugged.add(str(nearest))
                continue
        result.gone.append(path)
    result.skipped += [
        Skipped(folder, f"a drive that was mounted here is missing; {_KEPT}") for folder in sorted(unplugged)
    ]
