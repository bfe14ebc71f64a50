"""Whom a face is taken for, and which faces a search by photo lists, where more than its score bears on that."""

from dataclasses import replace

import numpy as np
import pytest

from faceverify import Reason
from faceverify.gallery.matching.rules import Rules
from faceverify.models.model import Model

RULES, NONE = Rules(Model().calibration), np.empty(0)


@pytest.fixture
def ann(make):
    """Enrolled among strangers, from so many photos that one more hardly moves her template."""
    make.crowd(10)
    make.enroll("Ann", *[embedding := make.face()] * 8)
    return embedding


def several(make, person, count=3):
    return [make.indexed(make.like(person, 0.9))[1][0] for _ in range(count)]


# Guesses


def test_an_indexed_face_needs_more_in_a_library_of_many_people(make, ann):
    photo, _ = make.indexed(make.like(ann, 0.29))
    assert make.guesses(photo) == ["Ann"]
    for _ in range(150):
        make.indexed(make.face())
    assert make.guesses(photo) == [None]


def test_a_photo_that_was_enrolled_under_two_names_gets_neither(make, gallery, ann):
    photo = make.photo(make.like(ann, 0.8))
    gallery.enroll("Ann", photo), gallery.enroll("Eve", photo, force=True)
    (face,) = gallery.identify(photo).faces
    assert (face.person, face.code) == (None, "look_alike")


def test_an_indexed_face_that_cannot_be_judged_gets_no_guess(make, ann):
    assert make.guesses(make.indexed(make.like(ann, 0.9), code=Reason.TOO_SMALL)[0]) == [None]


def test_both_faces_of_a_collage_are_guessed_if_both_are_clear(make, ann):
    assert make.guesses(make.indexed(make.like(ann, 0.8), make.like(ann, 0.55))[0]) == ["Ann", "Ann"]


def test_a_face_does_not_go_with_its_group_beside_one_that_has_the_name(make, gallery, ann):
    several(make, now := make.like(ann, 0.7), 4)
    photo, (first, _) = make.indexed(make.face((ann, 1), (now, -0.55)), make.face((now, 0.7), (ann, -0.15)))
    gallery.name_faces([first], "Ann")
    assert [face.person for face in gallery.identify(photo).faces] == ["Ann", None]


def test_a_sister_who_is_often_beside_someone_is_not_taken_for_her_however_alike(make, ann):
    sister = make.like(ann, 0.65)
    photos = [make.indexed(make.like(ann, 0.9), make.like(sister, 0.9))[0] for _ in range(4)]
    assert make.guesses(photos[0]) == ["Ann", None]


@pytest.mark.parametrize(("companion", "named"), [("a stranger", None), ("enrolled", "Ann")])
def test_a_face_needs_more_beside_a_stranger_who_resembles_the_person_too(make, gallery, ann, companion, named):
    face, other = make.like(ann, 0.32), make.like(ann, 0.24)
    if companion == "enrolled":
        make.enroll("Eve", other, force=True)
    assert make.who(face).person == "Ann"
    assert gallery.identify(make.photo(face, other)).faces[0].person == named


@pytest.mark.parametrize(("start", "decision"), [(1.0, "different"), (5.0, "same")])
def test_two_tracks_of_a_video_are_two_people_only_if_they_are_seen_at_once(make, gallery, ann, start, decision):
    clip = make.photo(make.like(ann, 0.9), make.like(ann, 0.35), time=1.0, start=0.0, end=3.0)
    clip.faces[1] = replace(clip.faces[1], time=start, start=start, end=start + 3)
    gallery.enroll("Ann", clip.only(0))
    assert gallery.verify(clip.only(1), "Ann").decision == decision


def test_even_between_two_who_are_unlike_a_narrow_lead_names_nobody(make, ann):
    make.enroll("Eve", eve := make.face())
    leads = 0.4 * RULES.margin, 0.6 * RULES.margin
    assert [make.who(make.face((ann, 0.5 + lead), (eve, 0.5))).person for lead in leads] == [None, "Ann"]


# How far a threshold rises


def test_a_threshold_rises_if_either_the_probe_or_the_template_resembles_the_others():
    high = np.full(24, 0.2)
    assert RULES.rise(high, NONE, 0, ()) == RULES.rise(NONE, high, 0, ()) > RULES.rise(NONE, NONE, 0, ()) + 0.05


def test_a_match_among_the_others_adds_nothing_to_a_threshold_and_a_near_match_only_so_much():
    def rise(*scores):
        return RULES.rise(np.array(scores), NONE, 0.05, ())

    assert rise() == rise(0.9) < rise(RULES.at(5e-4).score) == rise(RULES.at(2e-5).score)


def test_a_library_of_one_person_raises_thresholds_no_more_than_one_camera_might():
    def rise(score):
        return RULES.rise_among(np.c_[np.full(20, score**0.5), np.eye(20) * (1 - score) ** 0.5])

    assert rise(0.03) < rise(0.12) == rise(0.22)


# Searching by photo


def test_a_search_leaves_out_a_sister_who_has_her_own_name(make, gallery, ann):
    hers, sisters = several(make, ann), several(make, make.like(ann, 0.6))
    gallery.name_faces(hers, "Ann"), gallery.name_faces(sisters, "Her sister", force=True)
    assert make.found_by(make.photo(make.like(ann, 0.9))) == set(hers)


def test_a_rejection_keeps_a_face_and_the_person_out_of_each_others_searches(make, gallery, ann):
    gallery.name_faces(hers := several(make, ann), "Ann")
    photo, rejected = make.indexed(make.like(ann, 0.6))
    assert make.found_by(photo) == {*hers, *rejected}
    gallery.reject(rejected, "Ann")
    assert (make.found_by(make.photo(ann)), make.found_by(photo)) == (set(hers), set(rejected))


@pytest.mark.parametrize(("companion", "found"), [(0.0, True), (0.24, False)])
def test_a_search_needs_more_of_a_face_whose_companion_resembles_the_probe_too(make, companion, found):
    for _ in range(12):
        make.indexed(make.face())
    _, (face, _) = make.indexed(one := make.face(), other := make.face())
    assert make.found_by(make.photo(make.face((one, 0.32), (other, companion)))) == ({face} if found else set())


def test_a_search_lists_one_of_two_who_were_once_seen_together(make):
    one, other = make.face(), make.face()
    theirs, _ = several(make, one), several(make, other)
    _, (together, _) = make.indexed(make.like(one, 0.9), make.like(other, 0.9))
    assert make.found_by(make.photo(make.face((one, 0.65), (other, 0.55)))) == {*theirs, together}


def test_a_search_lists_one_side_of_a_split(make, gallery):
    theirs, others = several(make, one := make.face()), several(make, make.like(one, 0.65))
    gallery.split_group(gallery.groups()[0].group, others)
    assert make.found_by(make.photo(make.like(one, 0.9))) == set(theirs)
