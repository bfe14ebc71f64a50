"""Folders that belong to other programs: their libraries, previews and caches."""

import os
from pathlib import PurePath

# Apple's Photos, iPhoto and Aperture, Lightroom and Capture One keep originals among their own files.
_LIBRARIES = (".photoslibrary", ".photolibrary", ".migratedphotolibrary", ".aplibrary", ".lrlibrary", ".cocatalog")
_ORIGINALS = frozenset({"originals", "masters"})
_PREVIEWS = (".lrdata", ".lrcat-data")
_CACHES = tuple(f"{os.sep}{name}" for name in ("ipod photo cache", "@__thumb", os.path.join("captureone", "cache")))  # noqa: PTH118
MARKERS = (".nomedia", "CACHEDIR.TAG")  # by which Android, and programs with a cache, ask that a folder be passed over


def bundle_of(path: str) -> str | None:
    """The name of another program's library or cache that the path lies in. Nothing may be written there."""
    folders = PurePath(path).parents
    return next((one.name for one in folders if str(one).lower().endswith(_LIBRARIES + _PREVIEWS + _CACHES)), None)


def holds_originals(folder: str) -> bool:
    """Whether the pictures that lie directly in the folder are originals, and not a program's copies."""
    if bundle_of(f"{folder}{os.sep}any") is None:
        return True
    return not _ORIGINALS.isdisjoint(_below_library(folder) or ())


def leads_to_originals(folder: str) -> bool:
    """Whether there may be originals in it or below it. Lightroom keeps them two levels into its library."""
    below = _below_library(folder)
    return holds_originals(folder) or (below is not None and len(below) < 2)


def _below_library(folder: str) -> tuple[str, ...] | None:
    parts = PurePath(folder.lower()).parts
    return next((parts[depth:] for depth, part in enumerate(parts, 1) if part.endswith(_LIBRARIES)), None)
