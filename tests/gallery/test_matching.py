"""Who a face is, among people who look alike. No photos of twins can be shipped, so most faces here are made up."""

from dataclasses import replace

import numpy as np
import pytest

from faceverify import FaceVerifyError, Reason
from faceverify.gallery.matching.rules import Rules
from faceverify.models.embedder import unit_length
from faceverify.models.model import Model
from helpers import cli, roll

MODELS = Model().calibration.at(1e-3).score


# The gallery as its own cohort


@pytest.mark.parametrize(("shared", "passes"), [(0, True), (0.27, False)])
def test_thresholds_rise_by_themselves_among_people_who_are_alike(make, gallery, shared, passes):
    camera = make.face()
    make.crowd(10, (camera, shared))
    make.enroll("Ada", ada := make.face((camera, shared)))
    visitor = make.face((ada, 0.3 - shared**2), (camera, shared))
    verdict, identity = gallery.verify(make.photo(visitor), "Ada"), make.who(visitor)
    assert (bool(verdict), identity.person == "Ada") == (passes, passes)
    assert (verdict.similarity >= verdict.threshold) == (identity.similarity >= identity.threshold) == passes
    assert min(verdict.threshold, identity.threshold) >= MODELS
    assert make.who(make.like(ada, 0.5)).person == "Ada"


def test_a_gallery_too_small_to_tell_assumes_one_camera(make, gallery):
    make.enroll("Ada", ada := make.face())
    assert gallery.verify(make.photo(make.like(ada, 0.3)), "Ada").threshold > MODELS + 0.08


def test_no_threshold_falls_below_the_models(make, gallery):
    make.crowd(20)  # Their scores are 0, which is below the mean of the model's strangers.
    make.enroll("Ada", ada := make.face())
    assert gallery.verify(make.photo(make.like(ada, 0.9)), "Ada").threshold == MODELS


def test_photos_from_many_sittings_raise_a_threshold_less(make, gallery):
    thresholds = []
    for score in (0.95, 0.6):
        ada = make.face()
        make.enroll("Ada", *(make.like(ada, score) for _ in range(3)), force=True)
        thresholds.append(make.gallery.identify(make.photo(make.face())).threshold)
        gallery.forget("Ada")
    assert thresholds[0] > thresholds[1] + 0.05


def test_those_enrolled_together_are_the_cohort_in_a_large_gallery(make, gallery):
    camera = make.face()
    people = make.crowd(30, (camera, 0.27))
    make.crowd(120)
    visitor = make.photo(make.face((people[0], 0.23), (camera, 0.27)))
    assert gallery.verify(visitor, "person 0").threshold > 0.33


def test_someone_enrolled_twice_is_a_look_alike_and_still_verifies(make, gallery):
    make.crowd(4)
    make.enroll("Ada", make.like(ada := make.face(), 0.8))
    before = gallery.verify(probe := make.photo(make.like(ada, 0.8)), "Ada")
    make.enroll("Second", make.like(ada, 0.8), allow_duplicate=True)
    (identity,) = gallery.identify(probe).faces
    assert (identity.person, identity.code) == (None, "look_alike")
    assert sorted((one.person, one.passes) for one in identity.candidates) == [("Ada", True), ("Second", True)]
    after = gallery.verify(probe, "Ada")
    assert after and gallery.verify(probe, "Second") and after.threshold <= before.threshold


@pytest.mark.parametrize(("alike", "named"), [(0.0, "Ann"), (0.6, None)])
def test_the_more_alike_two_people_are_the_more_one_must_lead(make, alike, named):
    make.enroll("Ann", one := make.face())
    make.enroll("Bea", make.face((one, alike), (apart := make.face(), np.sqrt(1 - alike**2) - 1e-3)), force=True)
    probe = make.face((one, 0.6), (apart, (0.45 - 0.6 * alike) / np.sqrt(1 - alike**2)))  # 0.6 against 0.45
    assert make.who(probe).person == named


def test_identify_takes_a_rate(make, gallery, ada):
    make.crowd(10)
    make.enroll("Eve", eve := make.face())
    assert [make.who(make.like(eve, 0.3), far=far).person for far in (None, 1e-5)] == ["Eve", None]
    assert cli("identify", ada[0], "--far", 0, "--gallery", gallery.path).is_refusal("strangers named")
    loose, strict = (cli("identify", ada[0], "--far", far, "--json", "--gallery", gallery.path) for far in (0.1, 1e-4))
    assert loose.rows[0]["threshold"] < strict.rows[0]["threshold"]


def test_the_rules_follow_the_models_scale():
    calibration = Model().calibration
    wider = replace(calibration, thresholds=[2 * score for score in calibration.thresholds])
    spread = np.repeat(calibration.different_counts[25:75], 2).tolist()
    ours, theirs = Rules(calibration), Rules(replace(wider, different_counts=spread))
    assert theirs.margin == pytest.approx(2 * ours.margin, rel=0.02) and theirs.clear > 1.8 * ours.clear


# One answer


def test_every_command_gives_a_face_the_same_person(make, gallery):
    one = make.face()
    other = make.like(one, 0.35)
    make.enroll("Ann", one)
    make.enroll("Bea", other, force=True)
    for name, embedding in (("Ann", make.face((one, 0.7), (other, 0.2))), (None, make.face((one, 0.4), (other, 0.4)))):
        photo, (face,) = make.indexed(embedding)
        guess = gallery.faces_in(photo.path)[0].guess
        assert (guess and guess.person) == gallery.identify(photo).faces[0].person == name
        for person in ("Ann", "Bea"):
            erased = {face.face for face in gallery.forget(person, dry_run=True).faces}
            answers = {face in make.listed(person), face in erased, bool(gallery.verify(photo, person))}
            assert answers == {person == name}
        gallery.remove_folder("/made")
    assert gallery.verify(photo, "Bea").code == "look_alike"


def test_a_face_goes_with_its_group_in_every_command(make, gallery):
    make.enroll("Ada", old := make.face())
    now = make.like(old, 0.7)
    for _ in range(4):
        make.indexed(make.like(now, 0.9))
    photo, (face,) = make.indexed(make.face((now, 0.7), (old, -0.4)))
    (match,) = (match for match in gallery.search(person="Ada") if match.face == face)
    assert MODELS > match.similarity >= match.threshold
    assert gallery.identify(photo).faces[0].person == gallery.groups()[0].suggestion.person == "Ada"
    assert gallery.verify(photo, "Ada").decision == "undecided"


@pytest.mark.parametrize("hindrance", [None, Reason.COVERED])
def test_two_covered_faces_need_more_in_every_command(make, gallery, hindrance):
    make.crowd(12)
    gallery.enroll("Ada", make.photo(ada := make.face(), hindrance=hindrance), force=True)
    probe = make.photo(make.like(ada, 0.27), hindrance=hindrance)
    make.indexed(first := make.like(ada, 0.27), hindrance=hindrance)
    answers = [gallery.verify(probe, "Ada"), gallery.identify(probe).faces[0].person, make.listed("Ada")]
    answers.append(not gallery.enroll("Eve", probe, allow_unlike=True)[0].enrolled)
    for _ in range(12):
        make.indexed(make.face())
    second = make.like(unit_length(first - 0.27 * ada), 0.28)
    answers.append(gallery.search(make.photo(second, hindrance=hindrance)))
    make.indexed(second, hindrance=hindrance)
    assert list(map(bool, [*answers, gallery.groups()])) == [hindrance is None] * 6


def test_strangers_at_one_camera_do_not_group(make, gallery):
    camera = make.face()
    for _ in range(12):
        make.indexed(last := make.face((camera, 0.27)))
    probe = make.face((last, 0.22), (camera, 0.27))
    assert gallery.search(make.photo(probe)) == []
    make.indexed(probe)
    assert gallery.groups() == []


# Who is beside whom


@pytest.fixture
def brothers(make, gallery):
    """Two who are as alike as twins, side by side in four photos. Gives each one's embedding and group."""
    one = make.face()
    other = make.like(one, 0.65)
    for _ in range(4):
        _, faces = make.indexed(make.like(one, 0.9), make.like(other, 0.9))
    groups = [next(group for group in gallery.groups() if face in group.faces) for face in faces]
    assert [len(group.faces) for group in groups] == [4, 4]
    return one, other, *groups


def test_a_brother_seen_beside_is_not_suggested_and_gets_only_his_own_name(make, gallery, brothers):
    _, other, first, second = brothers
    gallery.name_group(first.group, "Al")
    assert gallery.groups()[0].suggestion is None and make.listed("Al") == set(first.faces)
    assert make.who(make.like(other, 0.9)).person is None
    with pytest.raises(FaceVerifyError, match='beside "Al"'):
        gallery.name_group(second.group, "Al")
    assert gallery.name_group(second.group, "Bo") == 4
    with pytest.raises(FaceVerifyError, match="two people"):
        gallery.merge("Bo", "Al")


def test_a_search_by_photo_lists_one_of_two_who_are_seen_together(make, gallery, brothers):
    one, _, first, second = brothers
    assert {match.face for match in gallery.search(make.photo(make.like(one, 0.9)))} == set(first.faces)
    make.enroll("Al", make.like(one, 0.9))
    assert make.listed("Al") == set(first.faces) and gallery.name_group(second.group, "Bo") == 4


def test_twins_can_be_enrolled_from_one_photo_but_not_a_face_and_its_mirror(make, gallery):
    for score, code in ((0.6, None), (0.95, "duplicate")):
        photo = make.photo(one := make.face(), make.like(one, score))
        gallery.enroll(f"left {score}", photo.only(0))
        assert gallery.enroll(f"right {score}", photo.only(1))[0].code == code


def test_a_second_face_in_a_photo_is_named_only_if_it_is_clear(make, gallery):
    make.crowd(10)
    make.enroll("Ada", ada := make.face())
    for score, second in ((0.35, None), (0.5, "Ada")):
        faces = make.like(ada, 0.8), make.like(ada, score)
        assert make.who(faces[1]).person == "Ada"
        assert [face.person for face in gallery.identify(make.photo(*faces)).faces] == ["Ada", second]


@pytest.mark.parametrize("said", ["nothing", "no", "split"])
def test_a_new_name_is_refused_only_until_the_user_tells_the_two_apart(make, gallery, said):
    ada = make.face()
    faces = [make.indexed(make.like(ada, 0.8))[1][0] for _ in range(4)]
    if said == "split":
        gallery.split_group(gallery.groups()[0].group, faces[2:])
    gallery.name_faces(faces[:2], "Ada", id="u1")
    if said == "no":
        gallery.reject(faces[2], "Ada")
    if said == "nothing":
        with pytest.raises(FaceVerifyError, match=r'match "Ada" \(ID "u1"\) at 0.7'):
            gallery.name_faces(faces[2:], "Eve")
    else:
        assert gallery.name_faces(faces[2:], "Eve") == 2


def test_a_second_face_reports_the_threshold_that_it_missed(make, gallery):
    make.enroll("Ada", ada := make.face())
    now = make.like(ada, 0.7)
    for _ in range(4):
        make.indexed(make.like(now, 0.9))
    photo, _ = make.indexed(make.face((ada, 1), (now, -0.55)), make.face((now, 0.7), (ada, -0.15)))
    first, second = gallery.identify(photo, top=1).faces
    assert (first.person, second.person) == ("Ada", None)
    assert second.similarity < second.threshold and not second.candidates[0].passes


def test_someone_named_elsewhere_in_the_photo_is_no_rival_for_a_claim(make, gallery):
    make.crowd(10)
    make.enroll("Ann", ann := make.face())
    photo = make.photo(bea := make.face(), make.face((ann, 0.4), (bea, 0.38)))
    gallery.enroll("Bea", photo.only(0))
    assert gallery.identify(photo).faces[1].person == "Ann" and gallery.verify(photo.only(1), "Ann")


# Corrections


@pytest.mark.parametrize("said", ["no", "split"])
def test_twins_whom_the_user_told_apart_are_not_one_person_with_two_accounts(make, gallery, said):
    ann = make.face()
    bea = make.like(ann, 0.85)
    faces = [make.indexed(make.like(person, 0.95))[1][0] for person in (ann, ann, bea, bea)]
    if said == "split":
        gallery.split_group(gallery.groups()[0].group, faces[2:])
    gallery.name_faces(faces[:2], "Ann")
    if said == "no":
        gallery.reject(faces[2:], "Ann")
    gallery.name_faces(faces[2:], "Bea")
    for claimed, other in (("Ann", bea), ("Bea", ann)):
        assert not gallery.verify(make.photo(make.like(other, 0.8)), claimed)


def test_one_rejection_sorts_a_sisters_other_and_future_photos(make, gallery):
    make.enroll("Ada", ada := make.face())
    sister = make.like(ada, 0.55)
    photos, faces = zip(*(make.indexed(make.like(sister, 0.9)) for _ in range(4)), strict=True)
    assert len(make.listed("Ada")) == 4 and make.who(make.like(sister, 0.9)).person == "Ada"
    gallery.reject(faces[0], "Ada")
    _, own = make.indexed(make.like(ada, 0.8))
    assert make.listed("Ada") == set(own) and make.who(make.like(sister, 0.9)).person is None
    assert not gallery.verify(make.photo(make.like(sister, 0.9)), "Ada")
    assert gallery.verify(photos[0], "Ada").decision == "different"
    gallery.undo()
    assert len(make.listed("Ada")) == 5


def test_after_a_split_a_face_that_could_be_either_joins_neither(make, gallery):
    one = make.face()
    other = make.like(one, 0.6)
    faces = [make.indexed(make.like(person, 0.9))[1][0] for person in (one, one, other, other)]
    gallery.split_group(gallery.groups()[0].group, faces[2:])
    _, (hers,) = make.indexed(make.like(other, 0.8))
    make.indexed(make.face((one, 0.2), (other, 0.2)))
    assert [group.faces for group in gallery.groups()] == [(*faces[2:], hers), tuple(faces[:2])]


def test_the_command_says_why_a_matching_face_is_different(gallery, ada):
    gallery.enroll("Ada", ada[:2])
    gallery.reject(gallery.faces_of("Ada")[1].face, "Ada")
    assert "different: you said" in cli("verify", ada[1], "--person", "Ada", "--gallery", gallery.path).out


# Enrolment


def test_each_photo_offered_makes_the_check_stricter(make, gallery):
    make.crowd(30)
    make.enroll("Ada", ada := make.face())
    stranger = make.like(ada, 0.28)
    assert gallery.verify(make.photo(stranger), "Ada")
    results = make.enroll("Ada", stranger, *(make.face() for _ in range(39)), replace=True)
    assert {result.code for result in results} == {"unlike_person"} and gallery.verify(make.photo(ada), "Ada")


def test_a_photo_that_would_not_verify_among_these_people_is_refused(make, gallery):
    make.crowd(10, (camera := make.face(), 0.27))
    make.enroll("Ada", ada := make.face((camera, 0.27)))
    assert make.enroll("Ada", make.face((ada, 0.23), (camera, 0.27)))[0].code == "unlike_person"


@pytest.mark.parametrize("others", [0, 1, 2])
@pytest.mark.parametrize(("over", "enrolled"), [(-0.01, 1), (0.08, 2)])
def test_a_new_persons_photos_do_not_lower_their_own_threshold(make, gallery, others, over, enrolled):
    make.crowd(others)
    make.enroll("Ada", ada := make.face())
    second = make.like(ada, gallery.verify(make.photo(make.like(ada, 0.3)), "Ada").threshold + over)
    assert bool(gallery.verify(make.photo(second), "Ada")) == (enrolled == 2)
    gallery.undo()
    make.enroll("Ada", ada, second)
    assert roll(gallery)["Ada"] == enrolled


def test_a_face_beside_the_person_is_not_enrolled_as_them(make, gallery):
    make.crowd(10)
    photo = make.photo(al := make.face(), make.like(al, 0.4))
    gallery.enroll("Al", photo.only(0))
    verdict = gallery.verify(photo.only(1), "Al")
    assert (verdict.decision, verdict.code) == ("different", "unlike_person") and "beside" in verdict.reason
    assert gallery.enroll("Al", photo.only(1), replace=True)[0].code == "unlike_person"


def test_a_face_that_could_be_either_of_two_people_is_enrolled_as_neither(make, gallery):
    make.crowd(10)
    make.enroll("Ann", ann := make.face())
    make.enroll("Bea", bea := make.face())
    photo = make.photo(make.face((ann, 0.45), (bea, 0.43)))
    assert gallery.verify(photo, "Ann").code == "look_alike"
    (refusal,) = gallery.enroll("Ann", photo, replace=True)
    assert (refusal.code, refusal.enrolled) == ("duplicate", False) and '"Bea"' in refusal.reason
    assert gallery.enroll("Ann", photo, allow_duplicate=True)[0].enrolled


@pytest.mark.parametrize("force", [False, True])
def test_a_strangers_photo_never_lets_him_verify(gallery, shared, force):
    people = shared / "photos/people"
    photos = [*(people / f"person05/{number}.jpg" for number in (1, 2, 3)), people / "person31/1.jpg"]
    gallery.enroll("person05", photos, face="center", force=force)
    assert roll(gallery) == {"person05": 3 + force}
    assert not any(gallery.verify(photo, "person05", face="center") for photo in (people / "person31").iterdir())


# Bursts


def test_bursts_of_one_person_make_one_group(make, gallery):
    ada = make.face()
    for pose in [make.like(ada, 0.75) for _ in range(5)]:
        for _ in range(20):
            make.indexed(make.like(pose, 0.96))
    assert [len(group.faces) for group in gallery.groups()] == [100]
