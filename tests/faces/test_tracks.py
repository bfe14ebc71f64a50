import hashlib

import numpy as np
import pytest
from PIL import Image, ImageFilter

import faceverify
from faceverify import PhotoError, Pipeline, Reason, limits
from forms import as_video


@pytest.fixture(scope="module")
def pipeline():
    return Pipeline()


@pytest.fixture(scope="module")
def faces(samples):
    return {"ada": samples[5][0], "bob": samples[13][0], "eve": samples[6][0]}


def shot(seconds, *portraits, colour="gray", drift=1):
    """Ten pictures a second of these portraits, side by side and moving right."""
    pictures = [Image.new("RGB", (480, 256), colour) for _ in range(10 * seconds)]
    for number, picture in enumerate(pictures):
        for place, portrait in enumerate(portraits):
            picture.paste(portrait, (20 + 240 * place + drift * number, 16))
    return pictures


def appearances(found, faces):
    """Who each track is, with its start and end."""
    names = [
        [name for name, face in faces.items() if faceverify.verify(found.only(row), face).decision == "same"]
        for row in range(len(found.faces))
    ]
    return [(*name, face.start, face.end) for name, face in zip(names, found.faces, strict=True)]


def about(name, start, end):
    return name, pytest.approx(start, abs=1), pytest.approx(end, abs=1.1)


def test_a_moving_face_is_one_track_from_a_path_or_from_bytes(pipeline, faces, tmp_path):
    (path := tmp_path / "clip.mp4").write_bytes(video := as_video(shot(4, faces["ada"], drift=8)))
    for found in pipeline.analyse_batch([path, video]):
        assert appearances(found, faces) == [about("ada", 0, 4)]
        (face,) = found.faces
        assert (found.width, found.height, found.hash) == (480, 256, hashlib.sha256(video).digest())
        assert (face.box[0] + face.box[2]) / 2 == pytest.approx(20 + 80 * face.time + 46, abs=15)


def test_people_in_one_shot_each_have_a_track(pipeline, faces):
    found = pipeline.analyse(as_video(shot(3, faces["ada"], faces["bob"])))
    assert appearances(found, faces) == [about("ada", 0, 3), about("bob", 0, 3)]
    assert faceverify.verify(found.only(1), faces["bob"]).decision == "same"


def test_a_track_breaks_when_someone_else_takes_the_same_place(pipeline, faces):
    pictures = [shot(seconds, faces[name], drift=0) for seconds, name in ((2, "ada"), (1, "bob"), (2, "ada"))]
    found = pipeline.analyse(as_video(sum(pictures, []), key_every=5))  # noqa: RUF017
    assert appearances(found, faces) == [about("ada", 0, 2), about("bob", 2, 3), about("ada", 3, 5)]


def test_a_track_breaks_at_a_cut_and_after_an_absence(pipeline, faces):
    ada = faces["ada"]
    found = pipeline.analyse(as_video(shot(2, ada, colour="navy") + shot(2, ada) + shot(4) + shot(2, ada)))
    assert appearances(found, faces) == [about("ada", 0, 2), about("ada", 2, 4), about("ada", 8, 10)]


def test_the_best_frame_is_a_clear_one(pipeline, faces):
    blurred = faces["ada"].filter(ImageFilter.GaussianBlur(4))
    (face,) = pipeline.analyse(as_video(shot(2, blurred) + shot(1, faces["ada"]) + shot(1, blurred)), None).faces
    assert face.code is None and 2 <= face.time < 3


def test_a_tracks_score_is_the_mean_of_its_frames_scores(pipeline, samples):
    pictures = [picture for portrait in samples[5][:3] for picture in shot(1, portrait, drift=0)]
    (track,) = pipeline.analyse(as_video(pictures)).embeddings
    frames = np.array([pipeline.analyse(picture).embeddings[0] for picture in pictures[::10]])
    assert track @ frames[0] == pytest.approx((frames @ frames[0]).mean(), abs=0.05)
    assert track @ track < 0.97 * np.mean(frames**2) * frames.shape[1]


def test_verify_takes_the_tracks_of_one_person_as_one_subject(faces):
    video = as_video(shot(2, faces["ada"], colour="navy") + shot(2, faces["ada"]))
    assert faceverify.verify(video, faces["ada"]).decision == "same"
    assert faceverify.verify(video, faces["bob"]).decision == "different"


def test_two_equally_prominent_people_are_undecided_but_a_bystander_is_passed_over(faces):
    ada, bob = faces["ada"], faces["bob"]
    for pictures in (shot(2, ada, bob), shot(2, ada) + shot(2, bob), shot(2, ada, ada)):
        assert faceverify.verify(as_video(pictures), ada).code == Reason.SEVERAL_FACES
    assert faceverify.verify(as_video(shot(2, ada.resize((184, 224)), bob)), ada).decision == "same"


def test_a_blurred_subject_does_not_give_way_to_a_clear_bystander(faces):
    blurred = faces["ada"].filter(ImageFilter.GaussianBlur(4)).resize((184, 224))
    assert faceverify.verify(as_video(shot(2, blurred, faces["bob"])), faces["bob"]).decision == "undecided"


def test_a_video_of_nobody_has_no_face(pipeline, faces):
    assert pipeline.analyse(video := as_video(shot(1))).faces == []
    assert faceverify.verify(video, faces["ada"]).code == Reason.NO_FACE


def test_a_damaged_or_crowded_video_is_an_error_in_its_batch(pipeline, faces, monkeypatch):
    video = as_video(shot(1, faces["ada"], faces["bob"]))
    monkeypatch.setattr(limits, "FACES_IN_VIDEO", 1)
    damaged, crowded, photo = pipeline.analyse_batch([video[:999], video, faces["ada"]])
    assert isinstance(damaged, PhotoError) and "damaged" in damaged.reason
    assert isinstance(crowded, PhotoError) and "limit of 1" in crowded.reason
    assert len(photo.embeddings) == 1


def test_a_burst_is_known_by_all_of_its_frames(liveness_model, ada, bob):
    bursts = [(ada[0],), (ada[0], bob[0]), (ada[0], bob[1]), (ada[0], bob[1])]
    hashes = [Pipeline().find_faces(faceverify.Capture(*frames)).hash for frames in bursts]
    assert len(set(hashes)) == 3 and hashes[2] == hashes[3]
