"""The list of erasures: the uids of forgotten people, by which they can be erased again from a restored backup."""

import json
import os
import re
from collections.abc import Collection, Iterable
from functools import partial
from pathlib import Path

from faceverify.errors import FaceVerifyError, GalleryError
from faceverify.gallery.names import storable
from faceverify.gallery.people.retention import Choice
from faceverify.gallery.results import Erasure
from faceverify.gallery.store import Store, Transaction
from faceverify.reasons import Reason
from faceverify.system.files import StrPath, checked_path, replacing

UID = "[0-9a-f]{24}"
_LONGEST_LINE = 1_000


def holders_of(uids: set[str]) -> Choice:
    def choose(tx: Transaction, among: Collection[int] | None) -> list[int]:
        owners = [tx.people.uids()] if among is None else map(tx.people.uids, among)
        return sorted({person for some in owners for uid, person in some.items() if person and uid in uids})

    return choose


def uids_in(listed: StrPath | Iterable[Erasure | str]) -> set[str]:
    if isinstance(listed, str | os.PathLike):
        return _read(checked_path(listed))
    return {storable(one.uid, "uid") if isinstance(one, Erasure) else _checked(one) for one in listed}


def _checked(uid: str) -> str:
    """Refuse anything but a uid. The text is kept for good, so it must not be a person's name or ID."""
    if not re.fullmatch(UID, uid):
        raise FaceVerifyError("expected the uids that the list of erasures gives, each of 24 hexadecimal digits")
    return uid


def remember(store: Store, uids: set[str]) -> None:
    """Mark the uids that nobody here has as forgotten, so that an import leaves their people out."""
    if not store.exists():
        raise GalleryError(f"{store.path}: no gallery here yet; restore the backup first", Reason.NO_GALLERY)
    with store.writing() as tx:
        tx.people.add_uids(None, sorted(uids))


def _read(path: StrPath) -> set[str]:
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            lines = iter(partial(file.readline, _LONGEST_LINE), "")
            return {_uid(json.loads(line)) for line in lines if line.strip()}
    except OSError as error:
        raise FaceVerifyError(f"{path}: cannot be read ({error.strerror}); check the path", Reason.UNREADABLE) from None
    except (ValueError, RecursionError):
        raise FaceVerifyError(
            f"{path}: damaged, or not a list of erasures; check the path", Reason.UNREADABLE
        ) from None


def list_erasures(store: Store, out: StrPath | None, offset: int, limit: int | None) -> list[Erasure]:
    with store.reading() as tx:
        uids = tx.retention.erased(offset, limit)
    if out is not None:
        _add_to_file(checked_path(out), uids)
    return list(map(Erasure, uids))


def _add_to_file(path: StrPath, uids: Iterable[str]) -> None:
    """Add to the file's uids and drop none, since a restored gallery may know of fewer erasures."""
    kept = _read(path) if Path(path).exists() else set()
    with replacing(path) as file:
        file.writelines(f"{json.dumps({'uid': uid})}\n".encode() for uid in sorted(kept.union(uids)))


def _uid(record: object) -> str:
    match record:
        case {"uid": str(uid)} if uid.isprintable():
            return uid
    raise ValueError("no uid")
