import numpy as np
import pytest

from faceverify.verification.templates import agreeing, consistency, inliers, template_of

ADA, EVE, OTHER = np.eye(3)
ADA_AGAIN = 0.6 * ADA + 0.8 * OTHER


def kept(embeddings, photos, trusted):
    given = np.array(embeddings), [photo.encode() for photo in photos], np.full(len(photos), trusted)
    return inliers(*given, 0.25).tolist()


def test_a_template_is_longer_than_the_mean_and_shorter_than_its_faces():
    faces = np.array([ADA, ADA_AGAIN])
    mean, template = faces.mean(axis=0), template_of(faces)
    assert np.linalg.norm(mean) + 0.05 < np.linalg.norm(template) < 0.98
    assert np.cross(template, mean) == pytest.approx(0)


def test_two_faces_of_one_photo_do_not_vouch_for_each_other():
    assert kept([ADA, ADA_AGAIN, EVE, EVE], "abcc", trusted=True) == [True, True, False, False]


def test_where_no_two_faces_agree_the_first_is_the_person():
    assert kept([ADA, EVE, OTHER], "abc", trusted=True) == [True, False, False]


def test_among_tags_alone_the_most_typical_face_is_the_person():
    assert kept([EVE, ADA, ADA_AGAIN], "abc", trusted=False) == [False, True, True]


def test_a_face_agrees_through_another_that_lies_between():
    assert agreeing(np.array([OTHER, EVE]), ADA[None], 0.25).tolist() == [False, False]
    assert agreeing(np.array([OTHER, EVE, ADA_AGAIN]), ADA[None], 0.25).tolist() == [True, False, True]


def test_consistency_is_the_mean_score_between_two_of_the_faces():
    assert [consistency(np.array(faces)) for faces in ([ADA], [ADA, ADA_AGAIN, EVE])] == pytest.approx([1, 0.2])
