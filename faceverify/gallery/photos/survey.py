"""Comparing folders with what the gallery knows of them, without opening a photo that is unchanged."""

import functools
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from faceverify.errors import FaceVerifyError
from faceverify.faces.pipeline import Pipeline
from faceverify.gallery.photos.leaving_out import LeavingOut, tidy_pattern
from faceverify.gallery.photos.moved_folders import moved_exclusions
from faceverify.gallery.results import Skipped
from faceverify.gallery.store import IndexedPhoto, Store, Transaction
from faceverify.media.folders import MediaFile, holds_media, is_raw_of, walk
from faceverify.reasons import Reason, sentence
from faceverify.system.files import StrPath, checked_path
from faceverify.system.isolation import CrashError, Isolation


@dataclass(frozen=True, slots=True)
class ChangedFile:
    """A file that has to be read."""

    file: MediaFile
    size: int
    stamp: str


@dataclass
class Survey:
    roots: list[str]
    changed: list[ChangedFile] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    unchanged: int = 0
    skipped: list[Skipped] = field(default_factory=list)
    ignored: Counter[str] = field(default_factory=Counter)
    exclusions: set[tuple[str, str]] = field(default_factory=set)
    exclusions_moved: bool = False  # whether some have followed a folder to its new place
    left_out: list[str] = field(default_factory=list)  # folders and files
    unwanted: list[str] = field(default_factory=list)  # the indexed paths that are now left out
    picasa_files: list[str] = field(default_factory=list)


def survey(
    store: Store,
    pipeline: Pipeline,
    folders: Sequence[StrPath],
    prune: bool,
    again: bool,
    exclude: Sequence[str] = (),
    include: Sequence[str] = (),
) -> Survey:
    """Compare the folders, or else all indexed ones, with the gallery. `include` takes back excluded patterns."""
    if not folders:
        with store.reading() as tx:
            if not (folders := tx.folders.all()):
                raise FaceVerifyError("no folder has been indexed yet; give one")
    paths = sorted({Path(os.path.realpath(checked_path(folder))) for folder in folders})
    roots = [root for root in paths if not any(root != other and root.is_relative_to(other) for other in paths)]
    if not any(root.is_dir() for root in roots) and not (prune and store.exists()):
        raise FaceVerifyError(
            f"{folders[0]}: not a folder; check the path, or plug in the drive", Reason.FOLDER_MISSING
        )
    exclusions = _exclusions(store, paths, exclude, include)
    result = _survey_roots(store, pipeline, roots, exclusions, prune, again)
    if result.changed and store.exists():
        moved = moved_exclusions(store, exclusions, [changed.file.path for changed in result.changed])
        if not moved <= exclusions:
            result = _survey_roots(store, pipeline, roots, exclusions | moved, prune, again)
            result.exclusions_moved = True
    return result


def _survey_roots(
    store: Store, pipeline: Pipeline, roots: list[Path], exclusions: set[tuple[str, str]], prune: bool, again: bool
) -> Survey:
    result = Survey(list(map(str, roots)), exclusions=exclusions)
    for root in result.roots:
        stamps: dict[str, str | None] = {}
        if store.exists():
            with store.reading() as tx:
                stamps = tx.photos.stamps_under(root, pipeline.detector.fingerprint, pipeline.smallest_face)
        if stamps and not os.path.lexists(root):
            result.missing += stamps
        else:
            _survey_root(result, root, stamps, prune, again)
    return result


def _exclusions(
    store: Store, folders: list[Path], exclude: Sequence[str], include: Sequence[str]
) -> set[tuple[str, str]]:
    exclusions = set[tuple[str, str]]()
    if store.exists():
        with store.reading() as tx:
            exclusions.update(tx.folders.exclusions())
    for given in include:
        same = (one for one in exclusions if one[1] in (given, tidy_pattern(given, Path(one[0]))))
        if not (going := {one for one in same if any(Path(one[0]).is_relative_to(folder) for folder in folders)}):
            raise FaceVerifyError(f'"{given}" is not excluded there; list the folders to see what is', Reason.NOT_FOUND)
        exclusions -= going
    return exclusions | {(str(folder), tidy_pattern(pattern, folder)) for folder in folders for pattern in exclude}


def _survey_root(result: Survey, root: str, stamps: dict[str, str | None], prune: bool, again: bool) -> None:
    out_of_reach: set[str] = set()

    def cannot_reach(path: str, error: OSError) -> None:
        out_of_reach.add(path)
        reason = f"cannot be opened ({error.strerror}); check the path, or plug in the drive"
        result.skipped.append(Skipped(path, reason, Reason.UNREADABLE))

    raw_stamps = defaultdict[str, str](str)  # by JPEG

    def pairing(raw: str, jpeg: str) -> bool:
        """Whether the two are one shot. The JPEG's stamp keeps the answer, so unchanged files are not read."""
        stored, raw_stamp = f" {stamps.get(jpeg)}", _stamp_at(raw)
        notes = {True: f" (its raw{raw_stamp})", False: f" (another raw{raw_stamp})"}
        is_current = not again and stored.startswith(f"{_stamp_at(jpeg)} ")
        known = [answer for answer, note in notes.items() if is_current and note in stored]
        is_pair = known[0] if known else _is_raw_of(raw, jpeg)
        raw_stamps[jpeg] += notes[is_pair]
        return is_pair

    leaving_out = LeavingOut(result.exclusions)
    for listing in walk(root, cannot_reach, pairing=pairing):
        result.left_out += leaving_out.prune(listing, listing.path == root)
        result.ignored += listing.ignored
        result.picasa_files += filter(None, [listing.picasa])
        picasa_stamp = _stamp_at(listing.picasa)
        for file in sorted(listing.media, key=lambda file: bool(file.original)):  # An edit joins its stored original.
            try:
                status = os.stat(file.path)  # noqa: PTH116 (pathlib would double the time of a scan that finds no change)
            except OSError as error:
                cannot_reach(file.path, error)
                continue
            stamp = (
                stamp_of(status)
                + "".join(map(_stamp_at, (file.sidecar, file.takeout, file.original)))
                + picasa_stamp
                + raw_stamps.pop(file.path, "")
            )
            if stamps.pop(file.path, None) != stamp or again:
                result.changed.append(ChangedFile(file, status.st_size, stamp))
            else:
                result.unchanged += 1
    unseen = tuple(path + os.sep for path in out_of_reach)
    left_out = set(result.left_out)
    for path in stamps:
        if left_out and not left_out.isdisjoint([path, *map(str, Path(path).parents)]):
            result.unwanted.append(path)
        elif prune or not (path + os.sep).startswith(unseen):
            result.missing.append(path)


def _is_raw_of(raw: str, jpeg: str) -> bool:
    """Like `is_raw_of`, but a HEIC is read in another process, since its decoder may crash."""
    try:
        is_jpeg = jpeg.lower().endswith((".jpg", ".jpeg"))
        return is_raw_of(raw, jpeg) if is_jpeg else Isolation(1).call(is_raw_of, raw, jpeg)
    except CrashError:
        return True  # as for any photo with no date


def stamp_of(status: os.stat_result) -> str:
    """Text that changes when a file does.

    The change time reveals a file that was replaced with its size and modification time kept. Windows has no such time,
    so there the file's number shows at least that another file took its name.
    """
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ino if os.name == 'nt' else status.st_ctime_ns}"


def is_as_indexed(photo: IndexedPhoto) -> bool:
    """Whether the file at its path is still the one that was read."""
    return f" {photo.stamp} ".startswith(f"{_stamp_at(photo.path)} ")


def _stamp_at(path: str | None) -> str:
    try:
        return f" {stamp_of(os.stat(path))}" if path else ""  # noqa: PTH116
    except OSError:
        return " unreadable"


def gone_paths(tx: Transaction, missing: list[str], prune: bool) -> tuple[list[str], list[Skipped]]:
    """Which paths to drop, and the folders whose photos are kept because a drive may only be unplugged.

    A photo goes if others are still beside it. In a folder that is missing or empty it goes only if it has turned up
    elsewhere along with most of that folder, which was then moved.
    """
    moved = {path for path in tx.photos.older_copies_of_fresh() if not os.path.lexists(path)}
    roots, has_media = set(tx.folders.all()), functools.partial(holds_media, known={})

    @functools.cache
    def outermost_without_media(folder: str) -> str | None:
        if has_media(folder):
            return None
        while folder not in roots and (parent := os.path.dirname(folder)) != folder and not has_media(parent):  # noqa: PTH120
            folder = parent
        return folder

    by_folder, surveyed = defaultdict(list), set(missing)
    for path in surveyed | moved:
        by_folder[None if prune and path in surveyed else outermost_without_media(str(Path(path).parent))].append(path)
    gone, kept = by_folder.pop(None, []), []
    for folder, paths in by_folder.items():
        turned_up = moved.intersection(paths)
        if 2 * len(turned_up) >= tx.photos.count(folder):
            gone += turned_up
            paths = [path for path in paths if path not in turned_up]
        if not surveyed.isdisjoint(paths):
            kept.append(Skipped(str(folder), str(sentence(Reason.FOLDER_MISSING)), Reason.FOLDER_MISSING))
    return gone, kept
