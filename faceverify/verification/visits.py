"""From a camera's frames to one event when someone arrives, and one when they leave.

A visit is a track. Every few clear frames, it gets a look: those frames are identified together. The n-th look may
name a stranger at the rate far / (n * (n + 1)). These add up to `far`, which so holds for a visit of any length.
"""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from faceverify.faces.liveness import LivenessStage
from faceverify.faces.results import Box, EmbeddedFaces
from faceverify.faces.tracks import Follower, Frame, Sighting, Track
from faceverify.models.model import Model
from faceverify.reasons import Reason, sentence

_FRAMES_A_LOOK = 3
_STRANGER_AFTER = 1.5  # seconds without a name


@dataclass(frozen=True)
class Event:
    """Someone `arrived` or `left`. Both events of one visit have the same `visit` number.

    `person` is None for a stranger, and for a face that was refused; `code` and `reason` then say why.
    `live` is None unless liveness was checked and decided. `time` is in seconds from the start of the source,
    and `box` is where the face was then.
    """

    event: Literal["arrived", "left"]
    visit: int
    time: float
    box: Box
    person: str | None
    id: str | None
    metadata: Any
    live: bool | None
    code: Reason | None
    reason: str | None


class Answer(NamedTuple):
    """What one look found."""

    person: str | None = None
    id: str | None = None
    metadata: Any = None
    live: bool | None = None
    code: Reason | None = None


class InView(NamedTuple):
    """A face in the latest frame. It has no `answer` until it has a name, or a reason to have none."""

    box: Box
    answer: Answer | None


Identify = Callable[[EmbeddedFaces, float], Answer]
"""Says who one face is, naming strangers at the given rate at most."""


@dataclass
class _Visit:
    waiting: list[tuple[Sighting, float | None]] = field(default_factory=list)  # each with its liveness score
    looks: int = 0
    live_frames: int = 0
    answer: Answer | None = None  # of the last look
    arrival: Event | None = None


class Visits:
    """Turns frames into events. It holds a few frames of each open track, and nothing of anyone who has left."""

    def __init__(self, model: Model, liveness: LivenessStage | None, identify: Identify, far: float) -> None:
        self._follower = Follower(model, "camera")
        self._liveness, self._identify, self._far = liveness, identify, far
        self._visits: dict[Track, _Visit] = {}
        self._numbers = itertools.count(1)
        self._time = 0.0  # of the latest frame

    def update(self, frame: Frame) -> Iterator[Event]:
        """The events that the next frame brings."""
        self._time = frame.time
        yield from self._end(self._follower.update(frame))
        for track in self._follower.tracks:
            if not track.last.face.code and any(track.last is sighting for sighting in frame.sightings):
                visit = self._visits.setdefault(track, _Visit())
                score = self._liveness.score(frame.photo, track.last.face) if self._liveness else None
                visit.waiting.append((track.last, score))
                if len(visit.waiting) == _FRAMES_A_LOOK:
                    yield from self._decide(visit, self._look(visit, frame), track)

    def expire(self, time: float) -> Iterator[Event]:
        """The departures that are due while there is no picture."""
        return self._end(self._follower.expire(time))

    def finish(self) -> Iterator[Event]:
        return self._end(self._follower.finish())

    def in_view(self) -> list[InView]:
        """For drawing on the latest frame."""
        tracks = (track for track in self._follower.tracks if track.end == self._time)
        return [InView(track.last.face.box, self._standing(track)) for track in tracks]

    def _standing(self, track: Track) -> Answer | None:
        if track.last.face.code:
            return Answer(code=track.last.face.code)
        visit = self._visits.get(track, _Visit())
        if (arrival := visit.arrival) and arrival.person is not None:
            return Answer(arrival.person, arrival.id, arrival.metadata, arrival.live)
        return visit.answer if arrival or (visit.answer and visit.answer.code) else None

    def _look(self, visit: _Visit, frame: Frame) -> Answer:
        (sightings, scores), visit.waiting = zip(*visit.waiting, strict=True), []
        visit.looks += 1
        best = max(sightings, key=lambda sighting: sighting.merit)
        face = replace(best.face, time=None)
        if self._liveness:
            face = self._liveness.judged(face, scores)
            visit.live_frames += sum((score or 0) >= self._liveness.model.thresholds.live for score in scores)
            # The whole visit has to look live too, or a print could wait for a lucky moment.
            if face.live and 2 * visit.live_frames <= visit.looks * _FRAMES_A_LOOK:
                face = replace(face, live=None, code=Reason.LIVENESS_UNCERTAIN)
        if face.code:
            return Answer(live=face.live, code=face.code)
        # Not scaled back to unit length, so its score is the mean of the frames' scores.
        embedding = np.mean([sighting.embedding for sighting in sightings], axis=0)
        size, model = (frame.photo.width, frame.photo.height), self._follower.model.fingerprint
        probe = EmbeddedFaces("", None, None, *size, [face], [best.crop_rgb], None, embedding[None], model)
        return self._identify(probe, self._far / (visit.looks * (visit.looks + 1)))

    def _decide(self, visit: _Visit, answer: Answer, track: Track) -> Iterator[Event]:
        """The events that a look brings. A name stands until another is found, and then the first person leaves."""
        visit.answer = answer
        if answer.person is None:
            if visit.arrival is None and track.end - track.start >= _STRANGER_AFTER:
                yield from self._arrive(visit, answer, track)
        elif visit.arrival is None or not _names(visit.arrival, answer):
            yield from self._leave(visit, track)
            yield from self._arrive(visit, answer, track)

    def _arrive(self, visit: _Visit, answer: Answer, track: Track) -> Iterator[Event]:
        """Announce an arrival, unless the person is here already, in a mirror or on a track that broke."""
        arrivals = (other.arrival for other in self._visits.values() if other.arrival)
        visit.arrival = next((arrival for arrival in arrivals if _names(arrival, answer)), None)
        if visit.arrival is None:
            number, box = next(self._numbers), track.last.face.box
            visit.arrival = Event("arrived", number, track.end, box, *answer, sentence(answer.code))
            yield visit.arrival

    def _leave(self, visit: _Visit, track: Track) -> Iterator[Event]:
        arrival, visit.arrival = visit.arrival, None
        if arrival and all(other.arrival is not arrival for other in self._visits.values()):
            yield replace(arrival, event="left", time=track.end, box=track.last.face.box)

    def _end(self, tracks: list[Track]) -> Iterator[Event]:
        for track in sorted(tracks, key=lambda track: track.end):
            if visit := self._visits.pop(track, None):
                if visit.answer and visit.arrival is None:
                    yield from self._arrive(visit, visit.answer, track)
                yield from self._leave(visit, track)


def _names(arrival: Event, answer: Answer) -> bool:
    return answer.person is not None and (arrival.person, arrival.id) == (answer.person, answer.id)
