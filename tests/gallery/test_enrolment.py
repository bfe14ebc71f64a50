import shutil
import stat

import pytest
from PIL import Image

from cameras import before_camera
from faceverify import Capture, FaceVerifyError, Gallery, GalleryError, Pipeline, UnknownPersonError
from faceverify.media.samples import group_photo
from helpers import cli, query, roll, stored_bytes

pytestmark = pytest.mark.both_databases


def test_an_enrolled_person_verifies_and_a_stranger_does_not(gallery, ada, bob, stranger):
    assert all(result.enrolled for result in gallery.enroll("Ada", ada[:3]))
    with Gallery(gallery.path) as reopened:
        assert reopened.verify(ada[3], "ada").decision == "same"
        assert reopened.verify(bob[0], "Ada").decision == "different" and not reopened.verify(stranger[0], "Ada")
        with pytest.raises(UnknownPersonError, match="Eve"):
            reopened.verify(ada[3], "Eve")


@pytest.mark.sqlite_only
def test_only_its_owner_can_read_the_file(gallery, ada):
    gallery.enroll("Ada", ada[0])
    assert stat.S_IMODE(gallery.path.stat().st_mode) == 0o600


def test_only_adding_something_creates_the_file(gallery, ada, no_face, group):
    results = gallery.enroll("Ada", [no_face, group, "gone.jpg"], force=True)
    assert [result.reason.split()[0] for result in results if not result.enrolled] == ["no", "several", "cannot"]
    for ask in (lambda: gallery.identify(ada[0]), lambda: gallery.search(ada[0]), gallery.info, gallery.groups):
        with pytest.raises(GalleryError, match="no gallery here yet"):
            ask()
    assert gallery.people() == [] and not gallery._store.exists()


def test_enrolling_a_photo_twice_changes_nothing(gallery, ada):
    gallery.enroll("Ada", [ada[0], ada[0]])
    before = stored_bytes(gallery.path)
    (again,) = gallery.enroll("Ada", ada[0])
    assert (again.enrolled, again.reason, roll(gallery)) == (True, "already enrolled", {"Ada": 1})
    assert stored_bytes(gallery.path) == before


def test_a_photo_of_someone_else_is_refused_wherever_it_stands_unless_forced(gallery, ada, bob):
    results = gallery.enroll("Ada", [bob[0], *ada[:3]])
    assert [result.enrolled for result in results] == [False, True, True, True]
    assert "does not look like" in results[0].reason
    assert gallery.enroll("Ada", bob[0], force=True)[0].enrolled


def test_a_face_enrolled_under_another_name_is_refused_unless_forced(gallery, ada):
    gallery.enroll("Ada", ada[:3])
    assert 'already enrolled as "Ada"' in gallery.enroll("Eve", ada[3])[0].reason
    assert roll(gallery) == {"Ada": 3}
    assert gallery.enroll("Eve", ada[3], force=True)[0].enrolled


def test_names_that_differ_by_case_spacing_or_unicode_form_are_one_person(gallery, ada):
    for name, photo in zip(
        ["Zoë Straß", " ZOË STRASS ", "zoe\u0308\u00a0straß", "\ufeffZoë  Straß"], ada, strict=False
    ):
        gallery.enroll(name, photo)
    assert roll(gallery) == {"Zoë Straß": 4}


@pytest.mark.parametrize("name", ["", "  ", "\u200b", "a\nb", "a\x1b[2J", "x" * 201, "a\udcffb"])
def test_a_name_that_cannot_be_shown_is_refused(gallery, ada, name):
    with pytest.raises(FaceVerifyError, match="name"):
        gallery.enroll(name, ada[0])


def test_a_name_is_text_to_the_database(gallery, ada):
    gallery.enroll("'); DROP TABLE people; --%", ada[0])
    assert len(gallery.people("%")) == 1 and gallery.people("_") == []


def test_folders_enrol_in_bulk(gallery, people_folder, samples):
    results = gallery.enroll_folders(people_folder)
    assert len(results) == sum(map(len, samples))
    assert sum(result.enrolled for result in results) > 0.9 * len(results)
    assert sum(roll(gallery).values()) == sum(result.enrolled for result in results)


def test_identify_names_members_and_not_strangers(gallery, ada, bob, group):
    gallery.enroll("Ada", ada[:3])
    gallery.enroll("Bob", bob[:3])
    assert [face.person for face in sorted(gallery.identify(group).faces, key=lambda face: face.box)] == [
        "Ada",
        None,
        "Bob",
    ]


def test_a_clear_match_is_named_twice_in_a_collage(gallery, ada):
    gallery.enroll("Ada", ada[:3])
    collage = group_photo([Image.open(ada[1]), Image.open(ada[0])])
    assert [face.person for face in gallery.identify(collage).faces] == ["Ada", "Ada"]


def test_a_second_face_does_not_get_a_lookalikes_name(gallery, shared):
    people = shared / "photos/people"
    gallery.enroll("person61", [people / f"person61/{number}.jpg" for number in (1, 4, 5)], face="center")
    gallery.enroll("person52", [people / f"person52/{number}.jpg" for number in (1, 2)], face="center", force=True)
    assert [face.person for face in gallery.identify(shared / "cases/twice.jpg").faces if face.person] == [
        "person52"
    ] * 2


def test_a_face_too_poor_to_judge_is_not_called_unknown(gallery, ada):
    gallery.enroll("Ada", ada[:3])
    (face,) = gallery.identify(Image.open(ada[3]).resize((16, 20)), top=1).faces
    assert (face.person, face.code, face.candidates[0].passes) == (None, "too_small", False)


def test_the_face_that_was_shown_is_the_one_that_is_stored(gallery, group, ada, bob):
    found = Pipeline().find_faces(group)
    left, _, right = sorted(range(3), key=lambda row: found.faces[row].box)
    gallery.enroll("Ada", found.only(left))
    gallery.enroll("Bob", group, face=found.faces[right].box)
    assert gallery.verify(ada[0], "Ada") and gallery.verify(bob[0], "Bob")
    assert gallery.faces_of("Ada")[0].photo == group
    assert gallery.enroll("Eve", group, face=(0, 0, 9, 9))[0].code == "no_such_face"


@pytest.mark.parametrize("own_photos", [1, 3])
@pytest.mark.parametrize("wrong_first", [False, True])
def test_one_wrong_face_lets_nobody_else_verify(gallery, ada, bob, own_photos, wrong_first):
    # With one face each, the first has to be taken for the person.
    photos = [bob[0], *ada[: own_photos + 1]] if wrong_first else [*ada[:own_photos], bob[0]]
    for photo in photos:
        gallery.enroll("Ada", photo, force=True)
    assert gallery.verify(ada[4], "Ada") and not any(gallery.verify(photo, "Ada") for photo in bob)


def test_a_covered_face_is_refused_as_a_first_photo(gallery, shared):
    for name in ("masked-a.jpg", "sunglasses-a.jpg"):
        assert gallery.enroll("Someone", shared / "cases" / name, face="center")[0].code == "covered"
    assert gallery.enroll("Someone", shared / "cases/masked-a.jpg", face="center", allow_unlike=True)[0].enrolled


def test_a_name_is_found_without_its_accents(gallery, ada):
    gallery.enroll("José", ada[0])
    assert len(gallery.people("jose")) == len(gallery.people("SÉ")) == 1


def test_a_large_gallery_uses_a_stricter_threshold(gallery, ada):
    gallery.enroll("Ada", ada[:3])
    few = gallery.identify(ada[3])
    many = "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 5000) SELECT i, i FROM n"
    query(gallery.path, f"INSERT INTO people (name, key) {many}")
    query(gallery.path, "UPDATE state SET people = (SELECT count(*) FROM people)")
    crowded = gallery.identify(ada[3])
    assert crowded.threshold > few.threshold + 0.05 and (few.estimated, crowded.estimated) == (False, True)


def test_rename_and_merge(gallery, ada, bob):
    gallery.enroll("Ada", ada[:2])
    gallery.enroll("A. L.", ada[2:4], force=True)
    gallery.enroll("Bob", bob[0])
    with pytest.raises(FaceVerifyError, match="merge"):
        gallery.rename("Bob", "ADA")
    with pytest.raises(FaceVerifyError, match="already one person"):
        gallery.merge("Ada", "ada")
    gallery.merge("A. L.", "Ada")
    gallery.rename("ada", "ADA")
    assert roll(gallery) == {"ADA": 4, "Bob": 1}
    assert gallery.identify(ada[2]).faces[0].person == "ADA"


def test_a_file_in_nobodys_subfolder_is_reported_and_enrolling_nobody_fails(gallery, ada, no_face, tmp_path):
    (tmp_path / "people/Ada").mkdir(parents=True)
    shutil.copy(ada[0], tmp_path / "people/loose.png")
    shutil.copy(no_face, tmp_path / "people/Ada")
    (tmp_path / "people/Ada/clip.mp4").write_bytes(b"\0\0\0\x10ftypisom\0\0\0\0")
    outcome = cli("enroll", "--folders", tmp_path / "people", "--gallery", gallery.path)
    assert outcome.code == 2 and "loose.png: not enrolled: it is in nobody's subfolder" in outcome.err
    assert "clip.mp4: not enrolled: the video" in outcome.err
    shutil.copy(ada[1], tmp_path / "people/Ada")
    assert cli("enroll", "--folders", tmp_path / "people", "--gallery", gallery.path).code == 0
    assert roll(gallery) == {"Ada": 1}


def test_a_burst_is_not_taken_for_the_enrolled_photo_that_it_starts_with(liveness_model, ada, bob, tmp_path):
    before_camera(ada[0]).save(enrolled := tmp_path / "ada.png")
    with Gallery(tmp_path / "door.db") as gallery:
        gallery.enroll("Ada", enrolled)
        (result,) = gallery.enroll("Ada", Capture(enrolled, before_camera(bob[0]), before_camera(bob[1])))
        assert (result.enrolled, roll(gallery)) == (False, {"Ada": 1})
        burst = Capture(enrolled, before_camera(bob[0]), before_camera(bob[1]))
        assert "Ada" not in [face.person for face in gallery.identify(burst).faces]
