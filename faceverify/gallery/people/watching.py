"""Naming the enrolled people in front of a camera, in a stream or in a recording."""

from collections.abc import Generator, Iterable
from contextlib import closing, suppress
from functools import partial

from faceverify.errors import GalleryError
from faceverify.faces.pipeline import analyse_frame
from faceverify.faces.results import EmbeddedFaces
from faceverify.faces.search import LONG_SIDE
from faceverify.gallery.bound_store import BoundStore
from faceverify.gallery.matching.rules import naming_rate
from faceverify.gallery.people.identify import identify
from faceverify.gallery.people.recording import Recorder, outcome, person_shown
from faceverify.media.photos import read_photo
from faceverify.media.pixels import Photo
from faceverify.media.sources import PhotoSource
from faceverify.media.streams import Notify, StreamSource, stream_frames
from faceverify.reasons import Reason
from faceverify.system.workers import no_progress
from faceverify.verification.visits import Answer, Event, InView, Visits


class Watcher:
    """Follows the people in frames that the caller supplies. It is for one thread at a time."""

    def __init__(self, bound: BoundStore, recorder: Recorder, far: float | None, liveness: bool) -> None:
        self._store, self._recorder = bound.store, recorder
        self._pipeline = pipeline = bound.ready()
        with bound.reading(pipeline):
            pipeline.load()
        stage = pipeline.liveness if liveness else None
        self._visits = Visits(pipeline.model, stage, partial(who_is, bound), naming_rate(far))

    def update(self, time: float, frame: PhotoSource | Photo | None) -> list[Event]:
        """The events that a frame brings, at `time` in seconds. With None, time passes without a picture."""
        if frame is None:
            return self._recorded(self._visits.expire(time))
        picture = frame if isinstance(frame, Photo) else read_photo(frame, LONG_SIDE)
        return self._recorded(self._visits.update(analyse_frame(self._pipeline, time, picture)))

    def in_view(self) -> list[InView]:
        return self._visits.in_view()

    def finish(self) -> list[Event]:
        """The departures of those who are still there."""
        return self._recorded(self._visits.finish())

    def _recorded(self, events: Iterable[Event]) -> list[Event]:
        """Record the events and give them back. Strangers, and people forgotten meanwhile, leave no record."""
        events, outcomes = list(events), []
        for event in (event for event in events if event.person):
            with suppress(GalleryError), self._store.reading() as tx:
                if person := person_shown(tx, event.person, event.id):
                    outcomes.append(outcome(tx, person, event.event))
        self._recorder.decisions("watch", outcomes)
        return events


def watch(watcher: Watcher, source: StreamSource, notify: Notify) -> Generator[Event, None, None]:
    """The events in a stream. A bad argument raises at once, before the source is opened."""
    frames = stream_frames(source, LONG_SIDE, notify)

    def events() -> Generator[Event, None, None]:
        with closing(frames):
            for time, picture in frames:
                yield from watcher.update(time, picture)
        yield from watcher.finish()

    return events()


def who_is(bound: BoundStore, found: EmbeddedFaces, far: float) -> Answer:
    """Identify one face. Each call reads the gallery afresh, so it sees who was enrolled or forgotten meanwhile."""
    live = found.faces[0].live
    try:
        ((identified, _),) = identify(bound, [found], "all", far, 0, no_progress)
    except GalleryError as error:
        if error.code != Reason.BUSY:
            raise
        return Answer(live=live)
    (face,) = identified.faces
    return Answer(face.person, face.id, face.metadata, None if face.code == Reason.REPLAYED else live, face.code)
