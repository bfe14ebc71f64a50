"""What speaks for and against the claim that a face is one given person: in `verify`, `enroll` and naming."""

import pytest

from faceverify import FaceVerifyError, Reason
from helpers import roll


@pytest.fixture
def ann(make):
    """Enrolled among strangers, from so many photos that one more hardly moves her template."""
    make.crowd(20)
    make.enroll("Ann", *[embedding := make.face()] * 8)
    return embedding


@pytest.fixture
def bea(make):
    make.enroll("Bea", embedding := make.face())
    return embedding


def answer(verdict):
    return verdict.decision, verdict.code


# Verifying


def test_a_face_that_cannot_be_judged_stays_undecided_though_it_was_rejected(make, gallery, ann):
    photo, faces = make.indexed(make.like(ann, 0.6), code=Reason.TOO_BLURRED)
    gallery.reject(faces, "Ann")
    assert answer(gallery.verify(photo, "Ann")) == ("undecided", "too_blurred")


@pytest.mark.parametrize(("quality", "decision"), [(1.0, "different"), (0.4, "undecided")])
def test_it_takes_a_lower_score_to_differ_from_someone_enrolled_from_a_poor_photo(make, gallery, quality, decision):
    gallery.enroll("Ada", make.photo(ada := make.face(), quality=quality))
    assert gallery.verify(make.photo(make.like(ada, 0.07), quality=1.0), "Ada").decision == decision


def test_a_face_that_the_user_named_is_not_denied_for_standing_beside_the_person(make, gallery, ann):
    photo, faces = make.indexed(make.like(ann, 0.9), make.like(ann, 0.05))
    gallery.name_faces(faces, "Ann", force=True)
    assert answer(gallery.verify(photo.only(1), "Ann")) == ("undecided", "too_close_to_call")


def test_a_face_that_the_user_named_has_no_look_alike(make, gallery, ann, bea):
    photo = make.photo(make.face((ann, 0.4), (bea, 0.6)))
    assert answer(gallery.verify(photo, "Ann")) == ("undecided", "look_alike")
    gallery.enroll("Ann", photo, allow_duplicate=True)
    assert gallery.verify(photo, "Ann")


def test_a_face_whose_group_is_someone_elses_does_not_verify(make, gallery, ann, bea):
    now = make.like(bea, 0.7)
    for _ in range(4):
        make.indexed(make.like(now, 0.9))
    photo, _ = make.indexed(face := make.face((now, 0.7), (bea, -0.4), (ann, 0.36)))
    assert gallery.verify(make.photo(face), "Ann")
    assert answer(gallery.verify(photo, "Ann")) == ("undecided", "look_alike")


def test_someone_for_whom_the_face_was_rejected_is_no_look_alike(make, gallery, ann, bea):
    photo, faces = make.indexed(make.face((ann, 0.5), (bea, 0.5)))
    assert answer(gallery.verify(photo, "Ann")) == ("undecided", "look_alike")
    gallery.reject(faces, "Bea")
    assert gallery.verify(photo, "Ann")


def test_a_clear_lead_over_another_match_verifies_and_enrols(make, gallery, ann, bea):
    photo = make.photo(make.face((ann, 0.7), (bea, 0.45)))
    assert gallery.verify(photo, "Ann") and gallery.enroll("Ann", photo)[0].enrolled


def test_someone_whose_own_threshold_is_missed_is_no_look_alike(make, gallery, ann):
    gallery.enroll("Bea", make.photo(bea := make.face(), hindrance=Reason.COVERED), force=True)
    face = make.face((ann, 0.3), (bea, 0.285))
    assert answer(gallery.verify(make.photo(face), "Ann")) == ("undecided", "look_alike")
    assert gallery.verify(make.photo(face, hindrance=Reason.COVERED), "Ann")


def test_a_second_account_that_fits_far_better_makes_a_claim_undecided(make, gallery, ann):
    make.enroll("Second", second := make.like(ann, 0.5), allow_duplicate=True)
    assert gallery.verify(make.photo(make.face((ann, 0.4), (second, 0.5))), "Ann")
    assert answer(gallery.verify(make.photo(make.like(second, 0.9)), "Ann")) == ("undecided", "look_alike")


def test_twins_enrolled_from_one_photo_are_not_one_person_with_two_accounts(make, gallery):
    photo = make.photo(one := make.face(), other := make.like(one, 0.7))
    gallery.enroll("Ann", photo.only(0)), gallery.enroll("Bea", photo.only(1))
    either = make.photo(make.face((one, 0.45), (other, 0.45)))
    assert answer(gallery.verify(either, "Ann")) == ("undecided", "look_alike")


# Enrolling


def test_a_new_persons_photos_are_all_duplicates_or_none_is(make, ann):
    eve = make.face()
    photos = make.face((eve, 0.7), (ann, 0.65)), make.face((eve, 0.7), (ann, 0.1))
    assert [result.code for result in make.enroll("Eve", *photos)] == ["duplicate"] * 2


def test_a_photo_is_accepted_through_another_that_lies_between(make, ann):
    between = make.like(ann, 0.7)
    far = make.face((between, 0.95), (ann, -0.5))
    assert [result.enrolled for result in make.enroll("Ann", far)] == [False]
    assert [result.enrolled for result in make.enroll("Ann", far, between)] == [True, True]


def test_not_even_force_enrols_a_face_that_cannot_be_judged(make, gallery):
    (result,) = gallery.enroll("Ada", make.photo(make.face(), code=Reason.TOO_DARK), force=True)
    assert (result.enrolled, result.code) == (False, "too_dark")


def test_replacing_someones_photos_leaves_the_indexed_faces_that_were_named(make, gallery, ann):
    gallery.name_faces(named := make.indexed(make.like(ann, 0.8))[1], "Ann")
    (new,) = make.enroll("Ann", make.like(ann, 0.8), replace=True)
    assert [face.face for face in gallery.faces_of("Ann")] == [*named, new.face]


# Naming


def test_faces_that_are_alike_only_through_one_of_them_are_not_named(make, gallery, ann):
    between = make.like(ann, 0.3)
    others = [make.face((between, 0.8), (ann, -0.34)) for _ in range(4)]
    with pytest.raises(FaceVerifyError, match="does not look like"):
        gallery.name_faces([make.indexed(one)[1][0] for one in (between, *others)], "Ann")


@pytest.mark.parametrize("at_once", [False, True])
def test_two_faces_of_a_photo_get_one_name_only_if_they_match_clearly(make, gallery, at_once):
    def name(score, person):
        _, faces = make.indexed(one := make.face(), make.like(one, score))
        for some in [faces] if at_once else [faces[:1], faces[1:]]:
            gallery.name_faces(some, person)

    name(0.6, "In a collage")
    with pytest.raises(FaceVerifyError, match="in a photo beside"):
        name(0.3, "Two people")


def test_someone_who_is_often_before_a_mirror_can_be_named_twice_in_each_photo(make, gallery, ann):
    poses = [make.like(ann, 0.8) for _ in range(3)]
    faces = [face for pose in poses for face in make.indexed(pose, make.like(pose, 0.95))[1]]
    assert gallery.name_faces(faces, "Ann") == 6


def test_a_face_whose_group_is_seen_beside_someone_is_no_duplicate_of_them(make, gallery, ann):
    sister = make.like(ann, 0.65)
    for _ in range(4):
        make.indexed(make.like(ann, 0.9), make.like(sister, 0.9))
    _, alone = make.indexed(make.like(sister, 0.9))
    assert sorted(len(group.faces) for group in gallery.groups()) == [4, 5]
    gallery.name_faces(alone, "Her sister")
    assert roll(gallery)["Her sister"] == 1
