"""Which photos are compared with which: every pair in labelled folders, a CSV list, or LFW's list."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from faceverify.errors import FaceVerifyError
from faceverify.media.folders import labelled_photos
from faceverify.system.files import StrPath
from faceverify.verification.pair_list import Pair, read_pairs, read_text, resolve

Truth = Literal["folders", "list"]

MOST_PAIRS = 10_000_000  # of each kind; beyond it they are a random sample
_FOLDS = 10
# Spreadsheets save true and false in their own language.
_YES = {"true", "t", "yes", "y", "same", "match", "genuine", "positive", "wahr", "vrai", "verdadero", "vero"}
_NO = {"false", "f", "no", "n", "different", "diff", "mismatch", "nomatch", "nonmatch", "impostor", "imposter"}
_NO |= {"negative", "falsch", "faux", "falso"}
_LFW_ROW = re.compile(r"(\S+)\s+(\d+)\s+(?:(\S+)\s+)?(\d+)")


@dataclass(frozen=True)
class Protocol:
    """Pair by pair, `first` and `second` are positions in `photos`. `people` numbers each photo's person."""

    photos: list[str]
    people: np.ndarray
    first: np.ndarray
    second: np.ndarray
    same: np.ndarray
    folds: np.ndarray
    truth: Truth = "folders"  # where `same` came from


def all_pairs(photos: list[str], labels: list[str] | np.ndarray) -> Protocol:
    people = np.unique(labels, return_inverse=True)[1].astype(np.int32)
    random = np.random.default_rng(0)
    order = np.argsort(people, kind="stable").astype(np.int32)
    ends = np.searchsorted(people[order], people[order], side="right")
    places = np.arange(len(order))
    same = _between(places + 1, ends, random)
    different = _between(ends, np.full(len(order), len(order)), random)
    first, second = (order[np.concatenate(side)] for side in zip(same, different, strict=True))
    folds = (people[first] + people[second] * (people[first] != people[second])) % _FOLDS
    return Protocol(photos, people, first, second, people[first] == people[second], folds.astype(np.int8))


def _between(starts: np.ndarray, ends: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Pairs (row, column) with starts[row] <= column < ends[row]."""
    offsets = np.concatenate([[0], np.cumsum(ends - starts)])
    total = offsets[-1]
    # One from each equal stretch, which samples evenly without repeats.
    picks = (
        np.arange(total)
        if total <= MOST_PAIRS
        else (np.arange(MOST_PAIRS) + random.random(MOST_PAIRS)) * (total / MOST_PAIRS)
    )
    picks = np.minimum(picks.astype(np.int64), total - 1)
    rows = np.searchsorted(offsets, picks, side="right") - 1
    return rows.astype(np.int32), (starts[rows] + picks - offsets[rows]).astype(np.int32)


def from_folders(folder: StrPath) -> Protocol:
    labels, photos = zip(*labelled_photos(folder), strict=True)
    return all_pairs(list(photos), list(labels))


def from_list(path: StrPath, folder: StrPath | None) -> Protocol:
    """The pairs in a list. A photo's person is its own folder.

    LFW's names are looked up in `folder`, if given. A CSV file's paths are tried from its own folder first.
    """
    rows = _lfw_rows(path, Path(folder or Path(path).parent))
    truth: Truth = "list"
    if rows is None:
        pairs = read_pairs(path)
        rows = [_labelled(pair, path, folder) for pair in pairs]
        truth = "folders" if any(pair.same is None for pair in pairs) else "list"
    position = {photo: number for number, photo in enumerate(dict.fromkeys(photo for row in rows for photo in row[:2]))}
    first, second = np.array([(position[a], position[b]) for a, b, _ in rows], np.int32).reshape(-1, 2).T
    people = np.unique([str(Path(photo).parent) for photo in position], return_inverse=True)[1]
    same = np.array([row[2] for row in rows], bool)
    if (people[first] == people[second])[~same].any():
        people = np.arange(len(position))
    # The nth tenth of each kind makes a fold, which for LFW's list gives its ten official folds.
    ranks = np.where(same, same.cumsum(), (~same).cumsum()) - 1
    folds = ranks * _FOLDS // np.maximum(1, np.where(same, same.sum(), (~same).sum()))
    return Protocol(list(position), people, first, second, same, folds, truth)


def _lfw_rows(path: StrPath, folder: Path) -> list[tuple[str, str, bool]] | None:
    lines = [(number, line.strip()) for number, line in enumerate(read_text(path).split("\n"), 1) if line.strip()]
    if lines and re.fullmatch(r"\d+(\s+\d+)?", lines[0][1]):
        lines = lines[1:]
    elif not lines or not _LFW_ROW.fullmatch(lines[0][1]):
        return None
    rows = []
    for number, line in lines:
        if not (match := _LFW_ROW.fullmatch(line)):
            raise FaceVerifyError(
                f"{path}, line {number}: expected `name 1 2` or `name 1 other_name 2`, as in LFW's list"
            )
        sides = (match[1], match[2]), (match[3] or match[1], match[4])
        a, b = (str(folder / name / f"{name}_{index:0>4}.jpg") for name, index in sides)
        rows.append((a, b, match[3] is None))
    return rows


def _labelled(pair: Pair, path: StrPath, folder: StrPath | None) -> tuple[str, str, bool]:
    a, b = (resolve(cell, path) for cell in (pair.a, pair.b))
    if folder and not Path(a).exists():
        a, b = (resolve(cell, Path(folder, "list")) for cell in (pair.a, pair.b))
    if pair.same is None:
        return a, b, Path(a).parent == Path(b).parent
    if (same := _truth_value(pair.same)) is None:
        raise FaceVerifyError(
            f"{path}, line {pair.line}: expected 1 for one person or 0 for two, got {pair.same!r}; "
            "mend it, or name the right column `same`"
        )
    return a, b, same


def _truth_value(cell: str) -> bool | None:
    try:
        return {1.0: True, 0.0: False, -1.0: False}.get(float(cell.replace(",", ".")))
    except ValueError:
        word = re.sub(r"[ _-]", "", cell.lower())
        return word in _YES if word in _YES | _NO else None
