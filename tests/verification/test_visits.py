"""One face that stays in place before a camera, at five frames a second, with each look's answer given."""

import numpy as np
import pytest

from cameras import LIVENESS_MODEL
from faceverify import Face, Reason
from faceverify.faces.liveness import LivenessStage
from faceverify.faces.tracks import Frame, Sighting
from faceverify.media.photos import read_photo
from faceverify.models.model import Model
from faceverify.verification.visits import Answer, Visits
from helpers import blank


def events(answers, liveness=None, code=None):
    photo, face, each = read_photo(blank()), Face((0, 0, 99, 99), (), 1.0, code), iter(answers)
    visits = Visits(Model(), liveness, lambda found, far: next(each), 0.01)
    frames = (Frame(step / 5, photo, [Sighting(face, photo.rgb, np.ones(1))]) for step in range(3 * len(answers)))
    return [*(event for frame in frames for event in visits.update(frame)), *visits.finish()]


@pytest.mark.parametrize("second", [Answer("Bob", "2"), Answer("Ada", "2")])
def test_a_name_stands_until_another_person_is_found(second):
    first = Answer("Ada", "1")
    assert [(event.event, event.id, event.time) for event in events([first, Answer(), first, second])] == [
        ("arrived", "1", 0.4),
        ("left", "1", 2.2),
        ("arrived", "2", 2.2),
        ("left", "2", 2.2),
    ]


def test_a_face_that_is_never_clear_makes_no_visit():
    assert events([Answer("Ada")] * 5, code=Reason.TOO_BLURRED) == []


def test_a_print_cannot_wait_for_a_moment_that_looks_live():
    stage, scores = LivenessStage(LIVENESS_MODEL), iter([0.0] * 6 + [1.0] * 9)
    stage.score = lambda photo, face: next(scores)
    named = [event.time for event in events([Answer("Ada")] * 5, stage) if event.person and event.event == "arrived"]
    assert named == [2.8]  # Only then have most of the visit's frames looked live.
