"""The geometry of detections. Each is a row of 15 numbers: x1, y1, x2, y2, five landmarks as x, y, and the score."""

import numpy as np

from faceverify.pixels import Cutout

BOX, LANDMARKS, SCORE = slice(0, 4), slice(4, 14), 14

_SAME_FACE_OVERLAP = 0.3


def overlaps(box_xyxy: np.ndarray, boxes_xyxy: np.ndarray) -> np.ndarray:
    """Intersection over union of one box with each of several."""
    common = np.maximum(np.minimum(box_xyxy[2:4], boxes_xyxy[:, 2:4]) - np.maximum(box_xyxy[:2], boxes_xyxy[:, :2]), 0)
    shared = common[:, 0] * common[:, 1]
    sides = boxes_xyxy[:, 2:4] - boxes_xyxy[:, :2]
    area = (box_xyxy[2] - box_xyxy[0]) * (box_xyxy[3] - box_xyxy[1])
    return shared / (area + sides[:, 0] * sides[:, 1] - shared + 1e-9)


def merged(candidates: np.ndarray, min_score: float) -> np.ndarray:
    """One row a face. The cells that saw a face vote on its landmarks, which steadies them."""
    candidates = candidates[np.argsort(-candidates[:, SCORE], kind="stable")]
    faces = []
    while len(candidates) and candidates[0, SCORE] >= min_score:
        overlap = overlaps(candidates[0], candidates)
        overlap[0] = 1
        votes = (overlap > 0.6) * candidates[:, SCORE] ** 4
        face = votes @ candidates / votes.sum()
        face[SCORE] = candidates[0, SCORE]
        faces.append(face)
        candidates = candidates[overlap <= _SAME_FACE_OVERLAP]
    return np.array(faces, np.float32).reshape(-1, 15)


def turned_back(faces: np.ndarray, quarters: int, width: int, height: int) -> np.ndarray:
    """Detections made in np.rot90(picture, quarters), in the pixels of the picture itself."""
    x, y = faces[:, 0:14:2].copy(), faces[:, 1:14:2].copy()
    faces[:, 0:14:2], faces[:, 1:14:2] = {1: (width - y, x), 2: (width - x, height - y), 3: (y, height - x)}[quarters]
    faces[:, BOX] = np.sort(faces[:, BOX].reshape(-1, 2, 2), axis=1).reshape(-1, 4)
    return faces


def longer_sides(faces: np.ndarray) -> np.ndarray:
    return (faces[:, 2:4] - faces[:, 0:2]).max(axis=1)


def best_score(faces: np.ndarray) -> float:
    return float(faces[:, SCORE].max(initial=0))


def into_cutout(cutout: Cutout, rows: np.ndarray) -> np.ndarray:
    moved = rows.copy()
    moved[..., :SCORE] = rows[..., :SCORE] * cutout.scale - cutout.corner_xy * 7
    return moved


def out_of_cutout(cutout: Cutout, rows: np.ndarray) -> np.ndarray:
    moved = rows.astype(float)
    moved[..., :SCORE] = (moved[..., :SCORE] + cutout.corner_xy * 7) / cutout.scale
    return moved


def heights(rows: np.ndarray) -> np.ndarray:
    return rows[:, 3] - rows[:, 1]
