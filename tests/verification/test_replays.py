"""A photo that is sent again is not a selfie, and a burst is one probe."""

import shutil

import numpy as np
import pytest
from PIL import Image, ImageChops

from cameras import before_camera
from faceverify import Burst, Capture, FaceVerifyError, Pipeline, liveness, verify, verify_pairs
from faceverify.faces.replays import is_same_picture, sightings_in
from forms import as_video
from helpers import blank, cli, encoded

pytestmark = pytest.mark.usefixtures("liveness_model")


@pytest.fixture(scope="module")
def frames(ada, tmp_path_factory):
    folder = tmp_path_factory.mktemp("frames")
    for number, portrait in enumerate(ada[:4]):
        before_camera(portrait).save(folder / f"{number}.jpg", quality=95)
    return sorted(map(str, folder.iterdir()))


def copies(path):
    picture = Image.open(path)
    edits = picture.resize((320, 240)), picture.resize((1000, 750)), picture.crop((21, 13, 640, 480))
    return [path, encoded(picture, "JPEG", quality=40), *(encoded(edit, "JPEG") for edit in edits)]


def test_a_stored_photo_is_refused_in_any_copy_and_another_frame_passes(frames, gallery):
    gallery.enroll("Ada", frames[0])
    for copy in copies(frames[0]):
        verdict, (face,) = gallery.verify(copy, "Ada", liveness=True), gallery.identify(copy, liveness=True).faces
        assert (verdict.decision, verdict.code, face.person, face.code) == ("undecided", "replayed", None, "replayed")
    assert gallery.verify(frames[1], "Ada", liveness=True) and gallery.verify(frames[0], "Ada")
    assert gallery.identify(frames[1], liveness=True).faces[0].person == "Ada"


@pytest.mark.parametrize("size", [(1280, 960), (4000, 3000)])
def test_a_large_photo_is_refused_at_whatever_size_it_was_decoded(frames, gallery, size):
    gallery.enroll("Ada", large := encoded(Image.open(frames[0]).resize(size), "JPEG"))
    assert gallery.identify(large, liveness=True).faces[0].code == "replayed"
    assert gallery.verify(frames[0], "Ada", liveness=True).code == "replayed"


def test_an_indexed_photo_is_stored_too(frames, gallery, tmp_path):
    (folder := tmp_path / "album").mkdir()
    shutil.copy(frames[1], folder)
    gallery.enroll("Ada", frames[0])
    gallery.index(folder)
    assert [gallery.verify(frame, "Ada", liveness=True).code for frame in frames[1:3]] == ["replayed", None]


def test_someone_who_holds_still_but_sways_is_no_copy(frames):
    def with_noise(pixels_moved):
        moved = np.asarray(ImageChops.offset(Image.open(frames[0]), pixels_moved, 0))
        noisy = np.uint8(np.clip(moved + np.random.default_rng(0).normal(0, 6, (480, 640, 1)), 0, 255))
        return sightings_in(Pipeline().analyse(noisy))[0]

    (first,) = sightings_in(Pipeline().analyse(frames[0]))
    assert [is_same_picture(with_noise(pixels), first, 640) for pixels in (0, 1)] == [True, False]
    assert is_same_picture(with_noise(1), first, 4000)  # A reduced decoding can misplace a copy by that much.


def test_the_reference_photo_is_no_selfie_of_itself(frames):
    assert [verify(copy, frames[0], liveness=True).code for copy in copies(frames[0])[:3]] == ["replayed"] * 3
    pairs = [(frames[0], frames[0]), (frames[1], frames[0])]
    assert [verdict.code for verdict in verify_pairs(pairs, liveness=True)] == ["replayed", None]


def test_copies_of_one_frame_are_no_burst_and_no_clip(frames):
    for repeated in (
        Capture(*[frames[0]] * 3),
        Capture(*copies(frames[0])[:2]),
        as_video([Image.open(frames[0])] * 20),
    ):
        result = liveness(repeated)
        assert (result.live, result.code) == (None, "replayed")
    assert liveness(Capture(frames[0], frames[0], frames[1])).live is True


@pytest.mark.parametrize("liveness_option", [[], ["--liveness"]])
def test_one_bad_frame_in_a_burst_turns_nobody_away(frames, bob, tmp_path, liveness_option):
    blank().save(bad := tmp_path / "bad.png")
    burst = [frames[1], bad, frames[2], "--burst", *liveness_option]
    assert cli("enroll", "Ada", frames[0]).code == 0
    assert cli("verify", *burst, "--person", "Ada").code == 0
    assert [cli("verify", *burst, other).code for other in (frames[0], bob[0])] == [0, 1]
    (row,) = cli("identify", *burst, "--json").rows
    assert [face["person"] for face in row["faces"]] == ["Ada"]
    assert cli("verify", *frames[:3]).is_refusal("--burst")


def test_frames_in_a_list_or_in_another_burst_are_refused_with_the_right_form(frames):
    for kind, wrapped in ((Burst, frames), (Capture, Burst(*frames)), (Burst, Capture(frames[0]))):
        with pytest.raises(FaceVerifyError, match=rf"as in {kind.__name__}\(\*frames\)"):
            kind(wrapped)


def test_a_burst_needs_no_liveness_model_and_shows_one_person(frames, bob, monkeypatch):
    monkeypatch.delenv("FACEVERIFY_LIVENESS_MODEL")
    assert verify(Burst(*frames[1:]), frames[0])
    assert verify(Burst(frames[1], *[before_camera(one) for one in bob[:2]]), frames[0]).code == "several_faces"
