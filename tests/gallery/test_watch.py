import contextlib
import json
import signal

import numpy as np
import pytest
from PIL import Image, ImageFilter

from cameras import before_camera, on_a_phone
from faceverify import Face, FaceVerifyError
from faceverify.faces.tracks import Follower, Frame, Sighting
from faceverify.media.photos import read_photo
from faceverify.models.model import Model
from faceverify.verification.visits import Answer, Visits
from forms import as_video
from helpers import cli, exported, finished, spawn
from loopback import Camera

NOBODY = Image.new("RGB", (640, 480), "gray")


@pytest.fixture
def door(gallery, ada, bob):
    gallery.enroll("Ada", ada[:2], id="u1", metadata={"floor": 3})
    gallery.enroll("Bob", bob[:2])
    return gallery


@pytest.fixture
def recorded(tmp_path):
    def record(*shots):
        """Each shot is a picture and its seconds."""
        pictures = [picture for picture, seconds in shots for _ in range(round(5 * seconds))]
        (path := tmp_path / "door.mp4").write_bytes(as_video(pictures, rate=5))
        return path

    return record


def told(events):
    return [(event.event, event.person) for event in events]


def test_each_visit_is_one_arrival_and_one_departure_and_no_stranger_is_recorded(
    door, recorded, ada, stranger, tmp_path
):
    clear = before_camera(ada[2])
    her_visit = (clear, 1), (clear.filter(ImageFilter.GaussianBlur(7)), 3), (NOBODY, 1), (before_camera(ada[3]), 1)
    video = recorded((NOBODY, 1), *her_visit, (NOBODY, 3), (before_camera(stranger[0]), 2))
    before = exported(door, tmp_path / "before.zip")
    rows = cli("watch", video, "--json", "--gallery", door.path).rows
    assert [(row["event"], row["visit"], row["person"], row["id"], row["time"], row["live"]) for row in rows] == [
        ("arrived", 1, "Ada", "u1", 1.4, None),
        ("left", 1, "Ada", "u1", 6.8, None),
        ("arrived", 2, None, None, 11.6, None),
        ("left", 2, None, None, 11.8, None),
    ]
    assert rows[0]["metadata"] == {"floor": 3} and door.person("Ada").matched_on
    assert [(one.action, one.id, one.decision) for one in door.audit()] == [
        ("watch", "u1", "arrived"),
        ("watch", "u1", "left"),
    ]
    after = exported(door, tmp_path / "after.zip")
    assert [name for name in after if after[name] != before[name]] == ["people.jsonl", "audit.jsonl"]


def test_people_side_by_side_each_arrive_once_though_one_shows_twice(door, recorded, ada, bob):
    row = before_camera(bob[2], 530, before_camera(ada[3], 320, before_camera(ada[2], 110)))
    events = sorted(told(door.watch(recorded((row, 1)))))
    assert events == [("arrived", "Ada"), ("arrived", "Bob"), ("left", "Ada"), ("left", "Bob")]


def test_with_liveness_a_picture_or_a_stored_photo_gets_no_name(liveness_model, door, recorded, ada):
    door.enroll("Ada", before_camera(ada[3]))
    answers = []
    for shown in (before_camera(ada[2]), on_a_phone(ada[2]), before_camera(ada[3])):
        arrived, _ = door.watch(recorded((shown, 0.8)), liveness=True)
        answers.append((arrived.person, arrived.live, arrived.code))
    assert answers == [("Ada", True, None), (None, False, "not_live"), (None, None, "replayed")]


def test_a_stream_sees_a_new_enrolment_and_never_shows_its_password(door, stranger):
    with (camera := Camera(before_camera(stranger[2]))).over_rtsp() as address:
        watcher = spawn("watch", address.replace("//", "//admin:hunter2@"), "--json", "--gallery", door.path)
        with contextlib.ExitStack() as stack:
            stack.callback(watcher.kill)
            events = ((row["event"], row["person"]) for row in map(json.loads, watcher.stdout))
            assert next(events) == ("arrived", None)
            door.enroll("Eve", stranger[:3])
            assert [next(events), next(events)] == [("left", None), ("arrived", "Eve")]
            camera.is_on = False
            assert next(events) == ("left", "Eve")
            watcher.send_signal(signal.SIGINT)
            done = finished(watcher)
    assert done.code == 0 and "lost the stream" in done.err and "hunter2" not in done.err


def test_mistakes_are_refused_before_anything_is_watched(door, recorded, ada):
    video, address = recorded((NOBODY, 1)), "rtps://admin:hunter2@door"
    assert cli("watch", video).is_refusal("default.db")
    for arguments, cause in [
        ([ada[0]], "not a video"),
        ([video, "--liveness"], "model get minifasnet"),
        ([video, "--far", 2], "got 2"),
        ([address], "no such file"),
        ([video, address], "one SOURCE"),
    ]:
        done = cli("watch", *arguments, "--gallery", door.path)
        assert done.is_refusal(cause) and "hunter2" not in done.err
    with pytest.raises(FaceVerifyError, match="no such file"):
        door.watch("missing.mp4")


@pytest.mark.parametrize(("source", "side", "tracks"), [("camera", 50, 1), ("camera", 150, 2), ("burst", 50, 2)])
def test_a_small_face_that_stays_in_place_need_not_resemble_itself_as_much(source, side, tracks):
    follower, photo = Follower(model := Model(), source), read_photo(NOBODY)
    faint = model.calibration.one_to_one().score
    for time, embedding in enumerate(np.array([(1, 0), (faint, 0.9)])):
        follower.update(Frame(time / 5, photo, [Sighting(Face((0, 0, side, side), (), 1.0), photo.rgb, embedding)]))
    assert len(follower.tracks) == tracks


def test_all_the_looks_at_a_long_visit_share_one_rate_and_leave_nothing_held():
    rates, photo = [], read_photo(NOBODY)
    visits = Visits(Model(), None, lambda found, far: rates.append(far) or Answer(), 0.01)
    face = Face((0, 0, 99, 99), (), 1.0)
    frames = (Frame(step / 5, photo, [Sighting(face, photo.rgb, np.ones(1))]) for step in range(3000))
    events = [event for frame in frames for event in visits.update(frame)]
    assert told([*events, *visits.expire(700)]) == [("arrived", None), ("left", None)]
    assert len(rates) == 1000 and 0.0099 < sum(rates) <= 0.01
    assert not (visits._visits or visits._follower.tracks)
