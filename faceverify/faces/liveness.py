"""The liveness stage: whether a face was before the camera, or on a print or a screen."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from faceverify.faces.results import AlignedFaces, EmbeddedFaces, Face
from faceverify.faces.tracks import Frame, follow_faces
from faceverify.media.pixels import Photo
from faceverify.models.liveness import LivenessModel, surrounding_sides
from faceverify.models.model import Model
from faceverify.reasons import Reason

# Square face heights. A crop of the head alone has under 2, and a face that fills 70% of a webcam's height has 2.7.
_LEAST_SURROUNDINGS = 2.3
_REACH = 3  # face heights; what lies further away does not count as surroundings
_UNJUDGEABLE = (Reason.TOO_SMALL, Reason.TOO_DARK)


class LivenessStage:
    def __init__(self, path: Path) -> None:
        self.model = LivenessModel(path)

    def check(self, photo: Photo, faces: Sequence[Face]) -> list[Face]:
        return [self._judged(face, [self._score(photo, face)]) for face in faces]

    def follow(self, label: str, frames: Iterable[Frame], model: Model) -> EmbeddedFaces:
        """A clip's tracks, each judged by every frame that shows its person, so that none borrows another's score."""
        seen: list[tuple[np.ndarray, list[float | None]]] = []

        def scored(frame: Frame) -> Frame:
            if frame.sightings:
                embeddings = np.array([each.embedding for each in frame.sightings])
                seen.append((embeddings, [self._score(frame.photo, each.face) for each in frame.sightings]))
            return frame

        clip, same_person = follow_faces(label, map(scored, frames), model), model.calibration.one_to_one().score

        def scores_of(track: np.ndarray) -> list[float | None]:
            likeness = ((embeddings @ track, scores) for embeddings, scores in seen)
            return [scores[alike.argmax()] for alike, scores in likeness if alike.max() >= same_person]

        return replace(clip, faces=list(map(self._judged, clip.faces, map(scores_of, clip.embeddings))))

    def confirm(self, found: AlignedFaces) -> AlignedFaces:
        """Faces that were found without this stage have lost their surroundings, so they cannot pass it now."""
        faces = [self._judged(face, []) if face.frames is None else face for face in found.faces]
        return replace(found, faces=faces)

    def _score(self, photo: Photo, face: Face) -> float | None:
        surroundings = surrounding_sides(photo, face.box, _REACH).prod() / (face.box[3] - face.box[1]) ** 2
        if face.code in _UNJUDGEABLE or surroundings < _LEAST_SURROUNDINGS:
            return None
        return self.model.score(photo, face.box)

    def _judged(self, face: Face, frames: list[float | None]) -> Face:
        """A frame that could not be scored counts against the face, so one lucky frame never carries a clip."""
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
