"""What `index` passes over: other programs' previews and caches, folders that opt out, and the user's exclusions."""

import fnmatch
import os
import re
from collections.abc import Iterable
from pathlib import Path

from faceverify.media import bundles
from faceverify.media.folders import Listing
from faceverify.media.versions import composed


def tidy_pattern(pattern: str) -> str:
    """With slashes on every system. A path that exists, as a shell completes it, stands for that file or folder."""
    is_path = Path(pattern).is_absolute() or (len(Path(pattern).parts) > 1 and Path(pattern).exists())
    return composed((Path(pattern).resolve() if is_path else Path(pattern)).as_posix())


class LeavingOut:
    """A pattern matches the end of a path within its folder, in any case: a name, or names with slashes between."""

    def __init__(self, exclusions: Iterable[tuple[str, str]]) -> None:
        self._patterns = [(os.path.join(folder, ""), pattern, _compiled(pattern)) for folder, pattern in exclusions]  # noqa: PTH118

    def prune(self, listing: Listing, is_root: bool) -> list[str]:
        """Take them out of the listing, and give their paths. A folder that the user gave by name cannot opt out."""
        if listing.opted_out and not is_root:
            listing.media, listing.folders, listing.ignored = [], [], type(listing.ignored)()
            return [listing.path]
        folders = [entry.path for entry in listing.folders]
        left_out = {path for path in folders if not bundles.leads_to_originals(path) or self._excludes(path)}
        if not bundles.holds_originals(listing.path):
            listing.ignored.clear()
            left_out.update(file.path for file in listing.media)
        elif self._patterns:
            left_out.update(file.path for file in listing.media if self._excludes(file.path))
        if left_out:
            listing.folders = [entry for entry in listing.folders if entry.path not in left_out]
            listing.media = [file for file in listing.media if file.path not in left_out]
        return sorted(left_out)

    def _excludes(self, path: str) -> bool:
        for folder, pattern, compiled in self._patterns:
            if path.startswith(folder):
                whole, within = (composed(text).replace(os.sep, "/") for text in (path, path[len(folder) :]))
                if pattern in (whole, within) or compiled.match(whole if Path(pattern).is_absolute() else f"/{within}"):
                    return True
        return False


def _compiled(pattern: str) -> re.Pattern[str]:
    ending = pattern if Path(pattern).is_absolute() else f"*/{pattern.removeprefix('**/')}"
    return re.compile(fnmatch.translate(ending), re.IGNORECASE)
