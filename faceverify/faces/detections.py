"""A detector's output as one collection with named fields, and the geometry of boxes."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from faceverify.media.pixels import Cutout

SAME_FACE_OVERLAP, _VOTING_OVERLAP = 0.3, 0.6


@dataclass(frozen=True, slots=True)
class Detections:
    """Faces found in one picture. Index it like an array: with a position, a slice or a mask.

    `points_xy` has the shape (faces, 7, 2): each box's two corners, then the eyes, nose tip and mouth corners.

    >>> detections = Pipeline().detect("party.jpg")
    >>> len(detections), detections[detections.scores > 0.5].boxes_xyxy.shape
    (3, (3, 4))
    """

    points_xy: np.ndarray
    scores: np.ndarray

    @classmethod
    def joined(cls, parts: Iterable["Detections"] = ()) -> "Detections":
        parts = list(parts) or [cls(np.empty((0, 7, 2), np.float32), np.empty(0, np.float32))]
        if len(parts) == 1:
            return parts[0]
        return cls(np.concatenate([part.points_xy for part in parts]), np.concatenate([part.scores for part in parts]))

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, which: int | np.integer | slice | np.ndarray) -> "Detections":
        rows = which if isinstance(which, slice) or np.ndim(which) else np.atleast_1d(which)
        return Detections(self.points_xy[rows], self.scores[rows])

    def __iter__(self) -> Iterator["Detections"]:
        return (self[row : row + 1] for row in range(len(self)))

    @property
    def boxes_xyxy(self) -> np.ndarray:
        return self.points_xy[:, :2].reshape(-1, 4)

    @property
    def landmarks_xy(self) -> np.ndarray:
        return self.points_xy[:, 2:]

    @property
    def centres_xy(self) -> np.ndarray:
        return (self.points_xy[:, 0] + self.points_xy[:, 1]) / 2

    @property
    def heights(self) -> np.ndarray:
        return self.points_xy[:, 1, 1] - self.points_xy[:, 0, 1]

    @property
    def longer_sides(self) -> np.ndarray:
        return (self.points_xy[:, 1] - self.points_xy[:, 0]).max(axis=1)

    @property
    def best_score(self) -> float:
        return float(self.scores.max(initial=0))

    def transformed(self, scale: ArrayLike = 1, shift_xy: ArrayLike = 0) -> "Detections":
        """The detections with every point moved to point * scale + shift."""
        return Detections(self.points_xy * np.asarray(scale) + shift_xy, self.scores)

    def into(self, cutout: Cutout) -> "Detections":
        return self.transformed(cutout.scale, np.negative(cutout.corner_xy))

    def out_of(self, cutout: Cutout) -> "Detections":
        return self.transformed(1 / cutout.scale, np.divide(cutout.corner_xy, cutout.scale))

    def turned_back(self, quarters: int, width: int, height: int) -> "Detections":
        """From the pixels of np.rot90(picture, quarters) to those of the picture itself."""
        x, y = self.points_xy[..., 0], self.points_xy[..., 1]
        points_xy = np.stack({1: (width - y, x), 2: (width - x, height - y), 3: (y, height - x)}[quarters], axis=-1)
        points_xy[:, :2].sort(axis=1)
        return Detections(points_xy, self.scores)

    def suppressed(self, min_score: float, most: float = math.inf) -> "Detections":
        """Non-maximum suppression, best first. The candidates on one face vote on its points, which steadies them."""
        order = np.argsort(-self.scores, kind="stable")
        points, scores = self.points_xy[order].reshape(-1, 14), self.scores[order]
        kept_points: list[np.ndarray] = []
        kept_scores: list[float] = []
        while len(scores) and scores[0] >= min_score and len(kept_scores) < most:
            overlap = overlaps(points[0], points)
            overlap[0] = 1
            votes = (overlap > _VOTING_OVERLAP) * scores**4
            kept_points.append(votes @ points / votes.sum())
            kept_scores.append(scores[0])
            points, scores = points[overlap <= SAME_FACE_OVERLAP], scores[overlap <= SAME_FACE_OVERLAP]
        return Detections(np.array(kept_points, np.float32).reshape(-1, 7, 2), np.array(kept_scores, np.float32))


def overlaps(box_xyxy: np.ndarray, boxes_xyxy: np.ndarray) -> np.ndarray:
    """Intersection over union of one box with each of several."""
    common = np.maximum(np.minimum(box_xyxy[2:4], boxes_xyxy[:, 2:4]) - np.maximum(box_xyxy[:2], boxes_xyxy[:, :2]), 0)
    shared = common[:, 0] * common[:, 1]
    sides = boxes_xyxy[:, 2:4] - boxes_xyxy[:, :2]
    area = (box_xyxy[2] - box_xyxy[0]) * (box_xyxy[3] - box_xyxy[1])
    return shared / (area + sides[:, 0] * sides[:, 1] - shared + 1e-9)
