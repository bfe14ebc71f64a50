"""WIDER FACE's list of boxes, with or without the landmarks that RetinaFace's makers added (Deng et al., 2020)."""

from pathlib import Path

import numpy as np

from faceverify.errors import FaceVerifyError
from faceverify_training.detector.targets import BOX

_CELLS_WITH_LANDMARKS = 20  # the box, x, y and a flag for each landmark, and the blur


def read_faces(listing: Path, photos: Path) -> dict[str, np.ndarray]:
    """The faces of each listed photo that is present, as a pack stores them, with NaN for landmarks unknown.

    A photo's line is followed by `x y w h ...` lines.
    """
    faces: dict[str, list[list[float]]] = {}
    current: list[list[float]] = []
    for number, line in enumerate(listing.read_text("utf-8-sig", "replace").splitlines(), 1):
        cells = line.split()
        if cells and not cells[0].lstrip("-").replace(".", "").isdigit():
            current = faces.setdefault(str(photos / line.strip().removeprefix("# ")), [])
        elif len(cells) > 1:
            try:
                x, y, width, height, *more = map(float, cells if len(cells) == _CELLS_WITH_LANDMARKS else cells[:4])
            except ValueError:
                raise FaceVerifyError(f"{listing}, line {number}: expected x y width height") from None
            landmarks = np.reshape(more[:15], (5, 3))[:, :2].ravel() if more and more[2] >= 0 else [np.nan] * 10
            if width > 0 and height > 0:
                current.append([x, y, x + width, y + height, *landmarks, 1])
    present = {path: np.array(rows, np.float32) for path, rows in faces.items() if rows and Path(path).is_file()}
    if not present:
        raise FaceVerifyError(f"{listing}: names no photo in {photos}; give WIDER FACE's list and its images folder")
    return present


def read_boxes(listing: Path, photos: Path) -> dict[str, np.ndarray]:
    """Like `read_faces`, but with only each face's x1, y1, x2, y2."""
    return {path: faces[:, BOX] for path, faces in read_faces(listing, photos).items()}
