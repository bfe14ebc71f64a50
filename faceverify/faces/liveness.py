"""The liveness stage: whether a face was before the camera, or on a print or a screen."""

import statistics
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from faceverify.faces.replays import is_same_picture, replayed
from faceverify.faces.results import AlignedFaces, EmbeddedFaces, Face
from faceverify.faces.tracks import Follower, Frame, Sighting, follow_faces
from faceverify.media.pixels import Photo
from faceverify.models.liveness import LivenessModel, surrounding_sides
from faceverify.reasons import Reason

# Square face heights. A crop of the head alone has under 2, and a face that fills 70% of a webcam's height has 2.7.
_LEAST_SURROUNDINGS = 2.3
_REACH = 3  # face heights; what lies further away does not count as surroundings
_UNJUDGEABLE = (Reason.TOO_SMALL, Reason.TOO_DARK)
_RECENT_FACES = 16  # that a frame's face may be a copy of


class _Scored(NamedTuple):
    embedding: np.ndarray
    score: float | None
    is_copy: bool  # of an earlier frame


class LivenessStage:
    def __init__(self, path: Path) -> None:
        self.model = LivenessModel(path)

    def check(self, photo: Photo, faces: Sequence[Face]) -> list[Face]:
        return [self.judged(face, [self.score(photo, face)]) for face in faces]

    def follow(self, label: str, frames: Iterable[Frame], follower: Follower) -> EmbeddedFaces:
        """A clip's tracks, each judged by every frame that shows its person, so that none borrows another's score."""
        seen: list[list[_Scored]] = []
        recent: deque[Sighting] = deque(maxlen=_RECENT_FACES)

        def scored(frame: Frame) -> Frame:
            if frame.sightings:
                seen.append([self._scored(frame.photo, sighting, recent) for sighting in frame.sightings])
                recent.extend(each for each, its in zip(frame.sightings, seen[-1], strict=True) if not its.is_copy)
            return frame

        clip = follow_faces(label, map(scored, frames), follower)
        same_person = follower.model.calibration.one_to_one().score

        def judged(face: Face, track: np.ndarray) -> Face:
            nearest = (max(faces, key=lambda each: each.embedding @ track) for faces in seen)
            theirs = [each for each in nearest if each.embedding @ track >= same_person]
            face = self.judged(face, [each.score for each in theirs])
            is_one_picture = len(theirs) > 1 and all(each.is_copy for each in theirs[1:])
            return replayed(face) if face.live and is_one_picture else face

        return replace(clip, faces=list(map(judged, clip.faces, clip.embeddings)))

    def confirm(self, found: AlignedFaces) -> AlignedFaces:
        """Fail any face that was found without this stage, since its surroundings are gone and cannot be checked."""
        return replace(found, faces=[self.judged(face, []) if face.frames is None else face for face in found.faces])

    def score(self, photo: Photo, face: Face) -> float | None:
        """One frame's score; None if the face or its surroundings show too little."""
        surroundings = surrounding_sides(photo, face.box, _REACH).prod() / (face.box[3] - face.box[1]) ** 2
        if face.code in _UNJUDGEABLE or surroundings < _LEAST_SURROUNDINGS:
            return None
        return self.model.score(photo, face.box)

    def judged(self, face: Face, frames: Sequence[float | None]) -> Face:
        """The face with a verdict from its frames' scores. An unscored frame counts against it."""
        scores, thresholds = [score for score in frames if score is not None], self.model.thresholds
        score = round(statistics.median_low(scores), 4) if scores else None
        live, code = None, face.code
        if score is None:
            code = code or Reason.TOO_TIGHT
        elif score < thresholds.not_live:
            live, code = False, Reason.NOT_LIVE
        elif 2 * sum(each >= thresholds.live for each in scores) > len(frames):
            live = True
        else:
            code = code or Reason.LIVENESS_UNCERTAIN
        return replace(face, code=code, live=live, liveness=score, frames=len(scores))

    def _scored(self, photo: Photo, sighting: Sighting, recent: Iterable[Sighting]) -> _Scored:
        nearest = max(recent, key=lambda each: each.embedding @ sighting.embedding, default=None)
        is_copy = nearest is not None and is_same_picture(sighting, nearest, max(photo.width, photo.height))
        return _Scored(sighting.embedding, self.score(photo, sighting.face), is_copy)
