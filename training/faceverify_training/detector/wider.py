"""WIDER FACE's list of boxes."""

from pathlib import Path

import numpy as np

from faceverify.errors import FaceVerifyError


def read_boxes(listing: Path, photos: Path) -> dict[str, np.ndarray]:
    """x1, y1, x2, y2 for each listed photo that is present. A photo's line is followed by `x y w h ...` lines."""
    boxes: dict[str, list[list[float]]] = {}
    current: list[list[float]] = []
    for number, line in enumerate(listing.read_text("utf-8-sig", "replace").splitlines(), 1):
        cells = line.split()
        if cells and not cells[0].lstrip("-").replace(".", "").isdigit():
            current = boxes.setdefault(str(photos / line.strip()), [])
        elif len(cells) > 1:
            try:
                x, y, width, height = map(float, cells[:4])
            except ValueError:
                raise FaceVerifyError(f"{listing}, line {number}: expected x y width height") from None
            if width > 0 and height > 0:
                current.append([x, y, x + width, y + height])
    present = {path: np.array(rows, np.float32) for path, rows in boxes.items() if rows and Path(path).is_file()}
    if not present:
        raise FaceVerifyError(f"{listing}: names no photo in {photos}; give WIDER FACE's list and its images folder")
    return present
