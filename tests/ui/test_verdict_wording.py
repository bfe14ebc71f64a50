"""What Verify and Identify say about an answer. A number is shown only if it decided."""

import pickle
import re
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image, ImageFilter

import faceverify
from faceverify import Reason
from faceverify.models.model import SHIPPED_MODEL
from faceverify_ui import wording
from faceverify_ui.answers import Meter
from faceverify_ui.views.identify import about_face, summary
from faceverify_ui.views.model import CONDITIONS
from faceverify_ui.views.verify import explained

# Those that a photo, a face or a comparison can have, which come first.
FACE_CODES = list(Reason)[list(Reason).index(Reason.NO_FACE) : list(Reason).index(Reason.ALREADY_ENROLLED)]


def test_a_rejected_face_is_explained_without_the_bounds_that_did_not_decide(gallery, ada):
    gallery.enroll("Ada", ada[:2])
    gallery.reject(gallery.faces_of("Ada")[1].face, "Ada")
    answer = explained(gallery.verify(ada[1], "Ada"), faceverify.detect(ada[1]))
    assert answer.text.startswith("You said that this face is not theirs") and answer.meter is None


def test_a_face_that_cannot_be_judged_has_no_meter_wherever_its_score_falls(ada):
    blurred = Image.open(ada[3]).filter(ImageFilter.GaussianBlur(3.5))
    verdict, faces = faceverify.verify(blurred, ada[1]), faceverify.detect(blurred)
    for similarity in (-0.5, (verdict.different_below + verdict.threshold) / 2, 0.9):
        answer = explained(replace(verdict, similarity=similarity), faces)
        assert (answer.heading, answer.meter) == ("Cannot tell", None) and "too blurred" in answer.text


def test_a_close_call_has_a_meter(ada):
    verdict = faceverify.verify(ada[0], ada[1])
    between = (verdict.different_below + verdict.threshold) / 2
    close = replace(verdict, decision="undecided", code=Reason.TOO_CLOSE_TO_CALL, similarity=between)
    assert explained(close, faceverify.detect(ada[0])).meter == (between, verdict.threshold, verdict.different_below)


def test_a_look_alike_is_named_as_both_and_has_no_meter(gallery, ada):
    gallery.enroll("Ada", ada[:2])
    gallery.enroll("Twin", ada[4:6], force=True)
    (identity,), faces = gallery.identify(ada[2]).faces, faceverify.detect(ada[2])
    about = about_face(identity, faces[0], is_stored=False)
    assert re.fullmatch(r"(Ada or Twin|Twin or Ada)\?", about.heading) and about.meter is None
    assert summary([identity], faces)[:3] == ("Cannot tell", wording.advice(Reason.LOOK_ALIKE), "unsure")
    verdict = replace(gallery.verify(ada[2], "Ada"), decision="undecided", code=Reason.LOOK_ALIKE)
    assert explained(verdict, faces).meter is None


def test_an_unnamed_face_never_shows_a_similarity_that_would_pass(gallery, ada, bob):
    gallery.enroll("Ada", ada[:2])
    (identity,), (face,) = gallery.identify(bob[0]).faces, faceverify.detect(bob[0])
    assert about_face(identity, face, is_stored=False).meter == (identity.similarity, identity.threshold, None)
    assert about_face(replace(identity, similarity=0.40, threshold=0.34), face, is_stored=False).meter is None


@pytest.mark.parametrize(
    ("meter", "words"),
    [
        (Meter(0.7, 0.31, 0.17), "Similarity 0.70; a match needs 0.31"),
        (Meter(0.05, 0.31, 0.17), "Similarity 0.05; under 0.17 is different"),
        (Meter(0.308, 0.311, 0.17), "Similarity 0.308; under 0.170 is different, and a match needs 0.311"),
        (Meter(0.12, 0.34), "Similarity 0.12; a match needs 0.34"),
    ],
)
def test_a_meter_gives_the_bounds_that_decided_with_enough_digits(meter, words):
    assert str(meter) == words


@pytest.mark.parametrize("code", FACE_CODES)
def test_every_code_of_a_face_has_words(code):
    assert re.fullmatch(r"[A-Z][a-z ]+", wording.briefly(code))
    assert re.fullmatch(r"[A-Z][^_{]+ [^_{]+\.", wording.advice(code))


def test_the_model_page_has_the_model_cards_own_table():
    card = (Path(__file__).parents[2] / "docs" / "model.md").read_text()
    assert f"\n\n{(SHIPPED_MODEL / CONDITIONS).read_text()}\n" in card


def test_faces_refused_as_someone_elses_are_explained_by_whom_they_match(make, gallery):
    ada = make.face()
    make.enroll("Ada", ada, id="u1")
    with pytest.raises(faceverify.FaceVerifyError) as refused:
        gallery.name_faces(make.indexed(make.like(ada, 0.9))[1], "Eve")
    error = pickle.loads(pickle.dumps(refused.value))
    error.args = ("any other wording",)
    assert error.code == Reason.DUPLICATE
    assert wording.explain(error) == "Nothing was changed: these faces match Ada (ID u1) at 0.90."
