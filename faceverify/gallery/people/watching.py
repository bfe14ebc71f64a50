"""A camera, a stream or a recording against the enrolled people."""

from collections.abc import Generator
from contextlib import closing
from functools import partial

from faceverify.errors import GalleryError
from faceverify.faces.pipeline import analyse_frame
from faceverify.faces.results import EmbeddedFaces
from faceverify.faces.search import LONG_SIDE
from faceverify.gallery.bound_store import BoundStore
from faceverify.gallery.matching.rules import naming_rate
from faceverify.gallery.people.identify import identify
from faceverify.media.streams import Notify, StreamSource, stream_frames
from faceverify.reasons import Reason
from faceverify.system.workers import no_progress
from faceverify.verification.visits import Answer, Event, Visits


def watch(
    bound: BoundStore, source: StreamSource, far: float | None, liveness: bool, notify: Notify
) -> Generator[Event, None, None]:
    """Whatever is wrong with the arguments or the gallery is raised at once, before the source is opened."""
    pipeline = bound.ready()
    with bound.reading(pipeline):
        pipeline.load()
    visits = Visits(pipeline.model, pipeline.liveness if liveness else None, partial(who_is, bound), naming_rate(far))
    frames = stream_frames(source, LONG_SIDE, notify)

    def events() -> Generator[Event, None, None]:
        with closing(frames):
            for time, picture in frames:
                yield from visits.update(analyse_frame(pipeline, time, picture)) if picture else visits.expire(time)
        yield from visits.finish()

    return events()


def who_is(bound: BoundStore, found: EmbeddedFaces, far: float) -> Answer:
    """Each look reads the gallery afresh, and so sees who was enrolled or forgotten meanwhile."""
    live = found.faces[0].live
    try:
        (identified,) = identify(bound, [found], "all", far, 0, no_progress)
    except GalleryError as error:
        if error.code != Reason.BUSY:
            raise
        return Answer(live=live)
    (face,) = identified.faces
    return Answer(face.person, face.id, face.metadata, None if face.code == Reason.REPLAYED else live, face.code)
