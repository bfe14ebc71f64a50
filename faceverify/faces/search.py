"""Searching a whole photo for faces: a cheap pass over all of it, then a close look wherever that saw a reason."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from faceverify.faces.check import FaceCheck
from faceverify.faces.close_up import (
    CheckedDetections,
    Crop,
    cropped,
    only_surroundings,
    scale_for,
    seen_closely,
    surroundings,
)
from faceverify.faces.detections import SAME_FACE_OVERLAP, Detections, overlaps
from faceverify.faces.detector import SUSPECT_SCORE, Detector
from faceverify.faces.results import Box
from faceverify.faces.views import SMALLEST_VIEW, candidates_in, resized
from faceverify.media.pixels import Cutout, Photo

LONG_SIDE = 640
DECODED_SIDE = 1280  # adds a tenth to the decoding, and spares most photos with small faces a second one
SMALLEST_FACE = 60

# Chosen on the WIDER FACE training photos and pictures of nobody that were kept out of both networks' training.
_LEAST_CHANCE, _LEAST_CHANCE_ALONE, _SURE_CHANCE = 0.06, 0.5, 0.8
_SURE_SCORE = 0.8
_LEAST_EVIDENCE, _LENIENT_EVIDENCE = 1.0, 0.0
_SMALL_VIEW = 256
_CROWD = 4
_NEAR_ENOUGH = 1.03  # Resampling a view for less than this would only blur it.
# Faces' heights in pixels, as searched.
_BARELY_SEEN_FACE = 30
_WELL_SEEN_FACE = 48  # below it, the score and landmarks are taken again from a close-up
LEAST_FOR_CLOSE_UP = 20  # in the photo itself


class _Confirmed(NamedTuple):
    face: Detections
    crop: Crop
    suspect: Detections | None  # as first seen, if it has passed only a lenient look at too few pixels

    @property
    def is_sure(self) -> bool:
        return self.face.best_score >= _SURE_SCORE and self.crop.chances.face >= _SURE_CHANCE


def search_photo(
    detector: Detector,
    check: FaceCheck,
    photo: Photo,
    smallest_face: int,
    hints: Sequence[Box] = (),
    subject_only: bool = False,
) -> CheckedDetections:
    """The faces in a photo that pass the check, in its upright, full-size pixels, best first.

    `hints` are places, as shares of the upright photo, where a tag says that there is a face.
    With `subject_only`, faces that could not be the photo's subject may be missed.
    """
    search = _Search(detector, check, photo, smallest_face, subject_only)
    search.everywhere()
    search.drop_lone_doubts()
    for hint in hints:
        search.at(np.multiply(hint, (photo.width, photo.height) * 2))
    found = sorted(_without_straddling_boxes(search.found), key=lambda one: -one.face.best_score)
    faces = Detections.joined(one.face for one in found)
    return CheckedDetections(faces.points_xy, faces.scores, [one.crop for one in found], photo)


class _Search:
    """One photo's search. It keeps the most detailed decoding so far, and the faces confirmed so far."""

    def __init__(
        self, detector: Detector, check: FaceCheck, photo: Photo, smallest_face: int, subject_only: bool
    ) -> None:
        self._detector, self._check, self._photo = detector, check, photo
        self._smallest_face, self._subject_only = smallest_face, subject_only
        self._side = max(photo.width, photo.height)
        self.found: list[_Confirmed] = []

    def everywhere(self) -> None:
        settings = self._detector.settings
        first = round(min(max(settings.shrink * self._side, SMALLEST_VIEW), LONG_SIDE))
        thorough = max(first, round(self._side * settings.smallest_face / self._smallest_face))
        for view_side in sorted({first, thorough}) if self._subject_only else [thorough]:
            whole, barely = self._in_whole(view_side), _BARELY_SEEN_FACE * self._side / view_side
            if self._subject_only and self._has_sure_face(taller_than=barely):
                return  # Whatever this look missed is too small to rival that face.
        if not self._has_sure_face():
            self._in_other_ways(whole, first)
        crowd_side = min(round(settings.shrink * self._side), 2 * LONG_SIDE)
        if crowd_side > 1.3 * thorough and sum(one.face.heights[0] < barely for one in self.found) >= _CROWD:
            # Where several faces are barely large enough to be found, others are not.
            self._in_whole(crowd_side)

    def drop_lone_doubts(self) -> None:
        """Drop doubtful faces that have no sure face of their size beside them, or one would become the subject."""
        least = _LEAST_CHANCE_ALONE if self._has_sure_face() else _SURE_CHANCE  # The photo may be of a pet or a room.
        self.found = [
            one
            for one in self.found
            if one.crop.chances.face >= least or self._has_sure_face(0.7 * one.face.heights[0])
        ]

    def at(self, box_xyxy: np.ndarray) -> None:
        if not self._is_taken(box_xyxy):
            self._photo = self._photo.with_scale(scale_for(box_xyxy[3] - box_xyxy[1]))
            near = only_surroundings(self._photo, box_xyxy)
            self._confirm(candidates_in(self._detector, near.rgb, SMALLEST_VIEW).out_of(near), 0)
            if not self._is_taken(box_xyxy):
                self._in_other_ways(near, SMALLEST_VIEW)

    def _in_whole(self, view_side: int) -> Cutout:
        self._photo = self._photo.with_scale(view_side / self._side)
        whole = self._photo.overview(round(view_side / _NEAR_ENOUGH))
        if max(whole.rgb.shape[:2]) < view_side * _NEAR_ENOUGH and whole.scale < 1:
            view_side = max(whole.rgb.shape[:2])
        self._confirm(candidates_in(self._detector, whole.rgb, view_side).out_of(whole), view_side / self._side)
        return whole

    def _in_other_ways(self, cutout: Cutout, view_side: int) -> None:
        """Look for a face under fine lines, one that overflows the frame, and one on its side or head."""
        small = resized(cutout.rgb, min(view_side, _SMALL_VIEW))
        small_side, side = max(small.shape[:2]), max(cutout.rgb.shape[:2])
        smooth = candidates_in(self._detector, small, min(small_side, view_side * 2 // 3))
        self._confirm(smooth.transformed(side / small_side).out_of(cutout), 0)
        if not self.found:
            margin, inner_side = SMALLEST_VIEW // 8, SMALLEST_VIEW * 3 // 4
            padding = (margin, margin), (margin, margin), (0, 0)
            framed = self._detector.candidates(np.pad(resized(small, inner_side), padding))
            framed = framed[framed.longer_sides > inner_side / 2].transformed(shift_xy=-margin)
            self._confirm(framed.transformed(side / inner_side).out_of(cutout), 0)
        for quarters in (1, 2, 3):
            if candidates_in(self._detector, np.rot90(small, quarters), small_side).best_score > _SURE_SCORE:
                turned = candidates_in(self._detector, np.rot90(cutout.rgb, quarters), view_side)
                self._prefer(turned.turned_back(quarters, *cutout.rgb.shape[1::-1]).out_of(cutout))

    def _prefer(self, candidates: Detections) -> None:
        """Let these replace the doubtful faces in their places, but only if one of them is surely a face."""
        before = self.found
        self.found = [one for one in before if one.is_sure]
        count = len(self.found)
        self._confirm(candidates, 0)
        if any(one.is_sure for one in self.found[count:]):
            self.found += [one for one in before if not self._is_taken(one.face.boxes_xyxy[0])]
        else:
            self.found = before

    def _confirm(self, candidates: Detections, view_scale: float) -> None:
        """Keep the candidates that pass a second look. A `view_scale` of 0 asks for a close-up of each."""
        suspects = candidates.suppressed(self._detector.settings.faint_score)
        if self._photo.scale < 1 and len(sure := suspects.heights[suspects.scores >= _SURE_SCORE]) >= _CROWD:
            # In a crowd of small faces, lenient looks would spare no decoding.
            self._photo = self._photo.with_scale(scale_for(np.sort(sure)[_CROWD - 1]))
        # Large and likely faces go first, since what lies inside one needs no look.
        order = np.lexsort((-suspects.longer_sides, suspects.scores < _SURE_SCORE))
        self._look_at(self._photo, (suspects[row] for row in order.tolist()), view_scale)
        if small := [one.suspect for one in self.found if one.suspect]:
            self.found = [one for one in self.found if not one.suspect]
            scale = max(scale_for(face.heights[0]) for face in small)
            self._look_at(self._photo.with_scale(scale), small, view_scale)

    def _look_at(self, photo: Photo, suspects: Iterable[Detections], view_scale: float) -> None:
        for face in suspects:
            if self._is_worth_a_look(face) and not self._is_taken(face.boxes_xyxy[0]):
                one = self._confirmed(photo, face, view_scale)
                if one and (one.face is face or not self._is_taken(one.face.boxes_xyxy[0])):
                    self.found.append(one)

    def _is_worth_a_look(self, face: Detections) -> bool:
        if face.best_score >= self._detector.settings.min_score:
            return True
        height = float(face.heights[0])
        return height >= self._smallest_face / 2 and not (self._subject_only and self._has_sure_face(1.5 * height))

    def _confirmed(self, photo: Photo, face: Detections, view_scale: float) -> _Confirmed | None:
        height = float(face.heights[0])
        # Decoding again costs more than the whole search, so a doubtful place first has to pass a lenient look.
        lenient = photo.has_more(scale_for(height))
        min_score = SUSPECT_SCORE if lenient else self._detector.settings.min_score
        near, closely = surroundings(photo, face.boxes_xyxy[0]), face
        if height >= LEAST_FOR_CLOSE_UP and (height * view_scale < _WELL_SEEN_FACE or face.best_score < _SURE_SCORE):
            closely = seen_closely(self._detector, near, face)
        best = closely if closely.best_score >= min_score else face
        if best.best_score < min_score:
            return None
        crop = cropped(self._check, near, best)
        evidence = sum(map(log_odds, (face.best_score, closely.best_score, crop.chances.face)))
        # The less sure one of the first look, the close-up and the check is, the surer the others must be.
        if crop.chances.face < _LEAST_CHANCE or evidence < (_LENIENT_EVIDENCE if lenient else _LEAST_EVIDENCE):
            return None
        return _Confirmed(best, crop, face if lenient else None)

    def _has_sure_face(self, taller_than: float = 0) -> bool:
        return any(one.is_sure and one.face.heights[0] > taller_than for one in self.found)

    def _is_taken(self, box_xyxy: np.ndarray) -> bool:
        """Whether a face was found there, or around there: from close by, an eye can pass for a small face."""
        if not self.found:
            return False
        boxes = np.array([one.face.points_xy[0, :2] for one in self.found]).reshape(-1, 4)
        around = (boxes[:, :2] < box_xyxy[:2]).all(axis=1) & (boxes[:, 2:] > box_xyxy[2:]).all(axis=1)
        return bool((around | (overlaps(box_xyxy, boxes) > SAME_FACE_OVERLAP)).any())


def log_odds(chance: float) -> float:
    chance = min(max(chance, 0.01), 0.995)
    return math.log(chance / (1 - chance))


def _without_straddling_boxes(found: list[_Confirmed]) -> list[_Confirmed]:
    """Drop each false face that is made of halves of two neighbours: its eyes lie in two different, likelier faces."""
    if len(found) < 3:
        return found
    faces = Detections.joined(one.face for one in found)
    chances = faces.scores * [one.crop.chances.face for one in found]
    eyes_xy, corners_xy = faces.landmarks_xy[:, :2, None], faces.points_xy[:, :2]
    inside = ((eyes_xy > corners_xy[:, 0]) & (eyes_xy < corners_xy[:, 1])).all(axis=-1)
    left, right = (inside & (chances > chances[:, None, None])).transpose(1, 0, 2)
    return list(itertools.compress(found, ~((left & ~right).any(axis=1) & (right & ~left).any(axis=1))))
