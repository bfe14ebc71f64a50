"""Following faces through a video, a burst or a camera's frames, so that each appearance of a person is one face."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import cv2
import numpy as np

from faceverify import limits
from faceverify.errors import PhotoError
from faceverify.faces.pairing import greedy_pairs
from faceverify.faces.results import AlignedFaces, EmbeddedFaces, Face, same_place, shared_seconds
from faceverify.media.pixels import Photo
from faceverify.models.embedder import CROP_SIDE
from faceverify.models.model import Model

BEST_FRAMES = 3
_LOST_AFTER = 2.5  # seconds; a face may be missed in one sample
_LINK_FAR = 1e-4  # A broken track costs one more face; a wrong link would put two people in one.
_PLACE_BONUS = 0.2
_WEAK_MERIT, _MOMENT = 0.6, 0.5  # a face of about half the crop's size, or much turned; seconds
_SURE_SCORE = 0.8  # the detector's, for a face that is seen in one frame only
# The share of the colours that changes between samples. In WIDER FACE's training photos, over 95% of pairs of scenes
# differ by more, and under 1% of pans by a quarter of the frame.
_CUT = 0.25


@dataclass(frozen=True)
class Sighting:
    """One face in one frame."""

    face: Face
    crop_rgb: np.ndarray
    embedding: np.ndarray

    @property
    def merit(self) -> float:
        x1, y1, x2, y2 = self.face.box
        return (self.face.quality or 1) * self.face.score * min(1, max(x2 - x1, y2 - y1) / CROP_SIDE)


@dataclass(frozen=True)
class Frame:
    """One sampled frame with its faces."""

    time: float
    photo: Photo
    sightings: list[Sighting]


@dataclass(eq=False)
class Track:
    """One appearance of a person.

    Either all of its sightings can be judged or none can, since a poor face's embedding says little.
    """

    start: float
    end: float
    last: Sighting
    best: list[Sighting]

    def extend(self, time: float, sighting: Sighting) -> None:
        self.end, self.last = time, sighting
        self.best = sorted([*self.best, sighting], key=lambda each: -each.merit)[:BEST_FRAMES]

    def is_at(self, sighting: Sighting) -> bool:
        return same_place(self.last.face.box, sighting.face.box)

    @property
    def embedding(self) -> np.ndarray:
        """The mean of the best frames.

        It is not scaled up again, so that its score is the mean of theirs, and no higher.
        """
        return np.mean([sighting.embedding for sighting in self.best], axis=0)

    @property
    def is_credible(self) -> bool:
        return len(self.best) > 1 or (not self.last.face.code and self.last.face.score >= _SURE_SCORE)

    def summary(self) -> Sighting:
        best = self.best[0]
        return Sighting(replace(best.face, start=self.start, end=self.end), best.crop_rgb, self.embedding)


class Follower:
    """Links the faces of successive frames into tracks. It keeps only the open tracks, and their best frames.

    A burst or a camera has no cuts, so there a bad frame or two does not end a track.
    """

    def __init__(self, model: Model, source: Literal["video", "burst", "camera"]) -> None:
        self.model, self._source = model, source
        self.tracks: list[Track] = []
        self._same_person = model.calibration.at(_LINK_FAR).score
        self._colours: np.ndarray | None = None

    def update(self, frame: Frame) -> list[Track]:
        """Take the next frame, and give the tracks that it ends."""
        if self._source != "video":
            # Linking comes first, since a long gap here means that the caller was busy, not that anyone was away.
            replaced = [track for track in self._link(frame) if track.last.face.code]
            return self._close(replaced) + self.expire(frame.time)
        before, self._colours = self._colours, _colours(frame.photo)
        is_cut = before is not None and float(np.abs(self._colours - before).sum()) / 2 > _CUT
        ended = self.finish() if is_cut else self.expire(frame.time)
        # Someone who has been replaced in their place is gone: their track must not span the other's time.
        return ended + self._close(self._link(frame))

    def expire(self, time: float) -> list[Track]:
        """End the tracks that have been out of sight for too long by then, and give them."""
        return self._close([track for track in self.tracks if time - track.end > _LOST_AFTER])

    def finish(self) -> list[Track]:
        """End every track, and give them."""
        return self._close(self.tracks)

    def _close(self, ended: list[Track]) -> list[Track]:
        self.tracks = [track for track in self.tracks if track not in ended]
        return ended

    def _link(self, frame: Frame) -> list[Track]:
        """Extend the tracks and start new ones. Gives the tracks in whose place a clear newcomer now stands."""
        newcomers = self._link_clear([each for each in frame.sightings if not each.face.code], frame.time)
        replaced = [track for track in self.tracks if track.end < frame.time and any(map(track.is_at, newcomers))]
        newcomers += self._link_poor([each for each in frame.sightings if each.face.code], frame.time)
        self.tracks += [Track(frame.time, frame.time, sighting, [sighting]) for sighting in newcomers]
        return replaced

    def _link_clear(self, clear: list[Sighting], time: float) -> list[Sighting]:
        """Clear faces join a track by likeness, since a face moves far between samples. Gives those that join none."""
        known, linked = [track for track in self.tracks if not track.last.face.code], set()
        if clear and known:
            embeddings = np.array([sighting.embedding for sighting in clear]).T
            to_best, to_last = [track.embedding for track in known], [track.last.embedding for track in known]
            scores = np.maximum(np.array(to_best) @ embeddings, np.array(to_last) @ embeddings)
            # Position decides between look-alikes, such as identical twins or a face and its reflection.
            stayed = [[track.is_at(each) for each in clear] for track in known]
            needed = [[self._needed(track, each, time) for each in clear] for track in known]
            for row, column in greedy_pairs(scores + _PLACE_BONUS * np.array(stayed), allowed=scores >= needed):
                known[row].extend(time, clear[column])
                linked.add(column)
        return [sighting for column, sighting in enumerate(clear) if column not in linked]

    def _needed(self, track: Track, sighting: Sighting, time: float) -> float:
        """The score that links a sighting to a track.

        A small or turned face scores low against itself. So before a camera, one that is where the track was a moment
        ago only has to escape the verdict "different".
        """
        is_weak = min(track.last.merit, sighting.merit) < _WEAK_MERIT
        if self._source == "camera" and is_weak and time - track.end <= _MOMENT and track.is_at(sighting):
            return self.model.calibration.rejection(track.last.face.quality * sighting.face.quality)
        return self._same_person

    def _link_poor(self, poor: list[Sighting], time: float) -> list[Sighting]:
        """Link faces that are too poor to judge by their position. Gives those that are where no track is."""
        newcomers = []
        for sighting in poor:
            there = next((track for track in self.tracks if track.end < time and track.is_at(sighting)), None)
            if there is None:
                newcomers.append(sighting)
            elif there.last.face.code:
                there.extend(time, sighting)
            elif self._source != "video":
                there.end = time
        return newcomers


def follow_faces(label: str, frames: Iterable[Frame], follower: Follower) -> EmbeddedFaces:
    """One face for each track of a video or a burst, in order of appearance."""
    model, size = follower.model, (0, 0)
    finished: list[Sighting] = []
    for frame in frames:
        size = frame.photo.width, frame.photo.height
        finished += [track.summary() for track in follower.update(frame) if track.is_credible]
        if len(finished) + len(follower.tracks) > limits.FACES_IN_VIDEO:
            raise PhotoError(label, f"more faces than the limit of {limits.FACES_IN_VIDEO}; cut it into parts")
    finished += [track.summary() for track in follower.finish() if track.is_credible]
    finished.sort(key=lambda track: (track.face.start, track.face.box))
    embeddings = np.array([track.embedding for track in finished]) if finished else model.embed([])
    faces_found, crops = [track.face for track in finished], [track.crop_rgb for track in finished]
    return EmbeddedFaces(label, None, None, *size, faces_found, crops, None, embeddings, model.fingerprint)


def _colours(photo: Photo) -> np.ndarray:
    """A coarse histogram, which movement changes little and a cut changes much. Blurred, since light drifts."""
    thumbnail = cv2.resize(photo.as_stored, (64, 64), interpolation=cv2.INTER_NEAREST_EXACT)
    counts = cv2.calcHist([thumbnail], [0, 1, 2], None, [8] * 3, [0, 256] * 3).reshape(8, 8, 8)
    spread = np.eye(8) + np.eye(8, k=1) / 2 + np.eye(8, k=-1) / 2
    for _ in range(3):
        counts = np.moveaxis(counts @ spread, 2, 0)
    return counts / counts.sum()


def one_track_each(video: AlignedFaces, model: Model) -> AlignedFaces:
    """The most prominent track of each person, to choose a subject among. A photo's faces are left as they are."""
    faces = video.faces
    if not (isinstance(video, EmbeddedFaces) and faces and faces[0].time is not None):
        return video
    same_person, clear = model.calibration.one_to_one().score, [face for face in faces if not face.code]
    people: list[list[int]] = []
    for row in sorted(range(len(faces)), key=lambda row: -_prominence(faces[row])):
        # A poor face that is never seen beside a clear one is most likely that person in a bad moment.
        if faces[row].code and clear and not any(_together(faces[row], face) for face in clear):
            continue
        for rows in people:
            if bool(faces[row].code) != bool(faces[rows[0]].code) or any(_together(faces[row], faces[r]) for r in rows):
                continue
            if faces[row].code or (video.embeddings[rows] @ video.embeddings[row]).max() >= same_person:
                rows.append(row)
                break
        else:
            people.append([row])
    return video.only(*sorted(rows[0] for rows in people))


def _prominence(face: Face) -> float:
    x1, y1, x2, y2 = face.box
    return (x2 - x1) * (y2 - y1) * (face.quality or 1)


def _together(face: Face, other: Face) -> bool:
    """Whether two tracks are seen at one time and in two places, and so are two people."""
    at_once = shared_seconds((face.start or 0, face.end or 0), (other.start or 0, other.end or 0)) >= 0
    return at_once and not same_place(face.box, other.box)
