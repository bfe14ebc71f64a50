"""What the Verify page says about a verdict."""

from faceverify_ui.views.verify import _explanation


def test_a_rejected_face_is_explained_without_the_bounds_that_did_not_decide(gallery, ada):
    gallery.enroll("Ada", ada[:2])
    gallery.reject(gallery.faces_of("Ada")[1].face, "Ada")
    verdict = gallery.verify(ada[1], "Ada")
    said = _explanation(verdict, {verdict.far: verdict})
    assert said.startswith("You said that this face is not theirs") and "similarity" not in said
