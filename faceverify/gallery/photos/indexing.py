"""`index`: restore forgotten faces, scan the folders here or on a cluster, and group the new faces."""

import os
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from typing import NamedTuple

from faceverify.gallery.bound_store import BoundStore
from faceverify.gallery.photos.distributed import cluster_executor
from faceverify.gallery.photos.folders import restore_faces
from faceverify.gallery.photos.grouping import prepare_groups
from faceverify.gallery.photos.scan import Scan
from faceverify.gallery.results import Indexing
from faceverify.system.files import StrPath
from faceverify.system.workers import Progress


class Options(NamedTuple):
    """The arguments of `Gallery.index`, which explains them."""

    prune: bool
    again: bool
    restore: StrPath | Iterable[StrPath]
    exclude: str | Iterable[str]
    include: str | Iterable[str]
    cluster: str | None


def index(bound: BoundStore, folders: Sequence[StrPath], options: Options, progress: Progress) -> Indexing:
    if photos := [options.restore] if isinstance(options.restore, str | os.PathLike) else list(options.restore):
        with bound.store.writing() as tx:
            for photo in photos:
                restore_faces(tx, photo)
    patterns = ([given] if isinstance(given, str) else list(given) for given in (options.exclude, options.include))
    scan = Scan(bound, options.prune, options.again, *patterns)
    with nullcontext() if options.cluster is None else cluster_executor(options.cluster) as cluster:
        indexing = scan.run(folders, progress, cluster)
    if indexing.faces:
        prepare_groups(bound)
    return indexing
