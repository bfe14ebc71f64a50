"""What `index` passes over: other programs' previews and caches, folders that opt out, and the user's exclusions."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path, PurePath

from faceverify.errors import FaceVerifyError
from faceverify.gallery.names import storable
from faceverify.media import bundles
from faceverify.media.folders import Listing
from faceverify.media.versions import composed

_LEADING_STARS = re.compile(r"^(\*\*?/)+")


def tidy_pattern(pattern: str, folder: Path) -> str:
    """The pattern with forward slashes. A relative path into the folder, as a shell completes it, becomes absolute."""
    given = Path(storable(pattern, "pattern"))
    leads_there = len(given.parts) > 1 and Path(given.parts[0]).is_dir() and given.resolve().is_relative_to(folder)
    if not given.parts:
        raise FaceVerifyError(f'"{pattern}" is no pattern; give a name such as Screenshots or *.gif')
    return composed((given.resolve() if leads_there else given).as_posix())


class LeavingOut:
    """A pattern matches the end of a path within its folder, in any case: a name, or names with slashes between."""

    def __init__(self, exclusions: Iterable[tuple[str, str]]) -> None:
        self._exclusions = [(Path(folder), _LEADING_STARS.sub("", pattern.lower())) for folder, pattern in exclusions]

    def prune(self, listing: Listing, is_root: bool) -> list[str]:
        """Remove what is left out from the listing, and give those paths.

        A folder that the user named cannot opt out.
        """
        if listing.opted_out and not is_root:
            listing.media, listing.folders, listing.ignored = [], [], Counter()
            return [listing.path]
        folders = [entry.path for entry in listing.folders]
        left_out = {path for path in folders if not bundles.leads_to_originals(path) or self._excludes(path)}
        if not bundles.holds_originals(listing.path):
            listing.ignored.clear()
            left_out.update(file.path for file in listing.media)
        elif self._exclusions:
            left_out.update(file.path for file in listing.media if self._excludes(file.path))
        if left_out:
            listing.folders = [entry for entry in listing.folders if entry.path not in left_out]
            listing.media = [file for file in listing.media if file.path not in left_out]
        return sorted(left_out)

    def _excludes(self, path: str) -> bool:
        whole = Path(path)
        for folder, pattern in self._exclusions:
            if whole.is_relative_to(folder):
                text = composed(
                    (whole if Path(pattern).is_absolute() else whole.relative_to(folder)).as_posix()
                ).lower()
                # A name such as "Trip [2019]" is no character class.
                if f"/{text}".endswith(f"/{pattern}") or PurePath(text).match(pattern):
                    return True
        return False
