"""Finding where a folder went before its photos are read, so that the user's exclusions hold there too."""

import functools
import math
from collections.abc import Iterable, Sequence
from pathlib import Path

from faceverify.errors import PhotoError
from faceverify.gallery.store import Store
from faceverify.media.folders import holds_media
from faceverify.media.sources import content_hash
from faceverify.media.versions import composed

_PHOTOS_COMPARED = 16


def moved_exclusions(store: Store, exclusions: Iterable[tuple[str, str]], paths: Sequence[str]) -> set[tuple[str, str]]:
    """The exclusions for the new place of their folder, or of one that a pattern names. `paths` are the changed files.

    The caller keeps the old ones too, since the new place may be a backup of a drive that is only unplugged.
    """
    new_places, moved = functools.cache(lambda old: _new_places(store, old, paths)), set()
    for folder, pattern in exclusions:
        whole = Path(folder, pattern)
        for old in (parent for parent in whole.parents if parent.is_relative_to(folder)):
            is_portable = old == Path(folder) and not Path(pattern).is_absolute()
            for new in new_places(old):
                moved.add((str(new), pattern if is_portable else composed((new / whole.relative_to(old)).as_posix())))
    return moved


def _new_places(store: Store, old: Path, paths: Sequence[str]) -> list[Path]:
    """The folders to which `old` may have moved.

    Each holds half or more of its photos under their old names, and no other indexed photo that a pattern could drop.
    """
    if holds_media(old):
        return []
    with store.reading() as tx:
        hashes = {Path(photo.path).relative_to(old).parts: photo.hash for photo in tx.photos.under(str(old))}
    if not hashes:
        return []
    depths, known = set(map(len, hashes)), set(hashes.values())
    split = (Path(path).parts for path in paths)
    places = {Path(*parts[:-depth]) for parts in split for depth in depths if parts[-depth:] in hashes}
    sample = list(hashes)[:: math.ceil(len(hashes) / _PHOTOS_COMPARED)]
    alike = [new for new in places if 2 * sum(_is(new.joinpath(*one), hashes[one]) for one in sample) >= len(sample)]
    with store.reading() as tx:
        return [new for new in alike if all(photo.hash in known for photo in tx.photos.under(str(new)))]


def _is(path: Path, digest: bytes) -> bool:
    try:
        return content_hash(str(path)) == digest
    except PhotoError:
        return False
