"""`train prepare`: detect, align and pack the faces in a folder, and set some people aside."""

import hashlib
import json
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from faceverify.faces.detect import Detector
from faceverify.faces.finder import find_faces

from faceverify.errors import FaceVerifyError, PhotoError
from faceverify.faces.align import CROP_SIDE
from faceverify.system.files import labelled_photos, replacing, walk_photos
from faceverify.system.workers import Progress, chunks, no_progress, ordered_map
from faceverify_training.faces.pack import MANIFEST, Pack, place_in_split

_SHARD_PHOTOS = 2048
_SMALLEST_FACE = 32


@dataclass(frozen=True)
class Packed:
    photos: int
    faces: int
    people: int
    faces_aside: int


def prepare(
    folder: Path,
    out: Path,
    detector: Detector,
    *,
    labelled: bool = True,
    aside: float = 0.05,
    seed: int = 0,
    minutes: float | None = None,
    workers: int | None = None,
    progress: Progress = no_progress,
) -> Packed:
    """Pack each labelled photo's central face, or every face of unlabelled photos. Finished shards are kept."""
    photos = labelled_photos(folder) if labelled else [("", path) for path in walk_photos(folder)]
    if not photos:
        raise FaceVerifyError(f"{folder}: no photos; check the path")
    out.mkdir(parents=True, exist_ok=True, mode=0o700)
    started, shards = time.monotonic(), []
    for number, chunk in enumerate(chunks(photos, _SHARD_PHOTOS)):
        stamps = [(path, Path(path).lstat().st_mtime_ns) for _, path in chunk]
        shards.append(hashlib.sha256(repr((stamps, labelled, aside, seed)).encode()).hexdigest()[:16])
        table = out / f"{shards[-1]}.npz"
        if not table.exists():
            if minutes is not None and time.monotonic() - started > 60 * minutes:
                raise FaceVerifyError(f"{out}: the time budget ran out; run the same command to continue")
            found = ordered_map(partial(_aligned_faces, detector), chunk, workers)
            rows = [(*photo, *face) for photo, faces in zip(chunk, found, strict=True) for face in faces]
            _write_shard(table, rows, aside, seed)
        progress(number * _SHARD_PHOTOS + len(chunk), len(photos))
    with replacing(out / MANIFEST) as manifest:
        manifest.write_text(json.dumps({"shards": shards}))
    pack = Pack([out])
    return Packed(len(photos), len(pack), int(pack.people.max(initial=-1)) + 1, int(pack.aside.sum()))


def _aligned_faces(detector: Detector, photo: tuple[str, str]) -> list[tuple[np.ndarray, np.ndarray]]:
    label, path = photo
    try:
        found = find_faces(detector, path, "center" if label else "all")
    except PhotoError:
        return []
    return [
        (np.array([*face.box, *np.ravel(face.landmarks), face.score]), crop)
        for face, crop in zip(found.faces, found.crops_rgb, strict=True)
        if face.box[3] - face.box[1] >= _SMALLEST_FACE
    ]


def _write_shard(table: Path, rows: list[tuple[str, str, np.ndarray, np.ndarray]], aside: float, seed: int) -> None:
    labels, photos, detections, crops = zip(*rows, strict=True) if rows else ((),) * 4
    with replacing(table.with_suffix(".npy")) as scratch:
        np.save(scratch, np.array(crops, np.uint8).reshape(-1, CROP_SIDE, CROP_SIDE, 3))
    with replacing(table) as scratch:
        np.savez(
            scratch,
            labels=np.array(labels, str),
            aside=np.array([place_in_split(label or Path(path).name, seed) < aside for label, path, *_ in rows], bool),
            photos=np.array([str(Path(path).absolute()) for path in photos], str),
            detections=np.array(detections, np.float32).reshape(-1, 15),
        )
