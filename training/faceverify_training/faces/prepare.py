"""`train prepare`: detect, align and pack the faces in a folder, and set some people aside."""

import hashlib
import json
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from faceverify.errors import FaceVerifyError, PhotoError
from faceverify.faces.pipeline import Pipeline
from faceverify.media.folders import labelled_photos, photos_under
from faceverify.models.embedder import CROP_SIDE
from faceverify.system.files import check_output, replacing
from faceverify.system.workers import Progress, chunks, no_progress
from faceverify_training.faces.pack import MANIFEST, Pack, place_in_split

_SHARD_PHOTOS = 2048
_SMALLEST_FACE = 32
LEAST_ASIDE = 10  # people; about the fewest that can calibrate a model


@dataclass(frozen=True)
class Packed:
    photos: int
    faces: int
    people: int
    faces_aside: int


def prepare(
    folder: Path,
    out: Path,
    pipeline: Pipeline,
    *,
    labelled: bool = True,
    aside: float = 0.05,
    seed: int = 0,
    minutes: float | None = None,
    progress: Progress = no_progress,
) -> Packed:
    """Pack each labelled photo's central face, or every face of unlabelled photos. Finished shards are kept."""
    photos = labelled_photos(folder) if labelled else [("", path) for path in photos_under(folder)]
    if not photos:
        raise FaceVerifyError(f"{folder}: no photos; check the path")
    check_output(out / MANIFEST, "part of a pack", lambda path: path.read_bytes().startswith(b'{"shards"'))
    aside = _share_aside({label for label, _ in photos}, aside, seed)
    out.mkdir(parents=True, exist_ok=True, mode=0o700)
    started, shards = time.monotonic(), []
    for number, chunk in enumerate(chunks(photos, _SHARD_PHOTOS)):
        stamps = [(path, Path(path).lstat().st_mtime_ns) for _, path in chunk]
        shards.append(hashlib.sha256(repr((stamps, labelled, aside, seed)).encode()).hexdigest()[:16])
        table = out / f"{shards[-1]}.npz"
        if not table.exists():
            if minutes is not None and time.monotonic() - started > 60 * minutes:
                raise FaceVerifyError(f"{out}: the time budget ran out; run the same command to continue")
            found = pipeline.find_faces_in_each([path for _, path in chunk], "center" if labelled else "all")
            rows = [
                (*photo, np.array([*face.box, *np.ravel(face.landmarks), face.score]), crop)
                for photo, aligned in zip(chunk, found, strict=True)
                if not isinstance(aligned, PhotoError)
                for face, crop in zip(aligned.faces, aligned.crops_rgb, strict=True)
                if face.box[3] - face.box[1] >= _SMALLEST_FACE
            ]
            _write_shard(table, rows, aside, seed)
        progress(number * _SHARD_PHOTOS + len(chunk), len(photos))
    with replacing(out / MANIFEST) as manifest:
        manifest.write(json.dumps({"shards": shards}).encode())
    pack = Pack([out])
    return Packed(len(photos), len(pack), int(pack.people.max(initial=-1)) + 1, int(pack.aside.sum()))


def _share_aside(labels: set[str], wanted: float, seed: int) -> float:
    """The share of people to set aside. It is raised where the hash would pick too few to calibrate on."""
    if not wanted or len(labels) < 2 * LEAST_ASIDE:
        return wanted
    return max(wanted, sorted(place_in_split(label, seed) for label in labels)[LEAST_ASIDE])


def _write_shard(table: Path, rows: list[tuple[str, str, np.ndarray, np.ndarray]], aside: float, seed: int) -> None:
    labels, photos, detections, crops = zip(*rows, strict=True) if rows else ((),) * 4
    with replacing(table.with_suffix(".npy")) as file:
        np.save(file, np.array(crops, np.uint8).reshape(-1, CROP_SIDE, CROP_SIDE, 3))
    with replacing(table) as file:
        np.savez(
            file,
            labels=np.array(labels, str),
            aside=np.array([place_in_split(label or Path(path).name, seed) < aside for label, path, *_ in rows], bool),
            photos=np.array([str(Path(path).absolute()) for path in photos], str),
            detections=np.array(detections, np.float32).reshape(-1, 15),
        )
