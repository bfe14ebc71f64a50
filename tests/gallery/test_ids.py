import pytest

from faceverify import FaceVerifyError, Gallery, UnknownPersonError
from helpers import stems

pytestmark = pytest.mark.both_databases


def test_ids_are_exact_and_people_with_ids_may_share_a_name(gallery, ada, bob, stranger):
    gallery.enroll("John Smith", ada[:2], id="zQ7", metadata={"plan": "gold"})
    gallery.enroll("john smith", bob[:2], id="Zq7")
    with pytest.raises(FaceVerifyError, match='"Zq7", "zQ7"') as refusal:
        gallery.enroll("John Smith", stranger[0])
    assert refusal.value.code == "ambiguous_name"
    gallery.enroll("John Smith", stranger[0], id="")
    verdict = gallery.verify(ada[2], id="zQ7")
    assert (verdict.decision, verdict.id, verdict.metadata) == ("same", "zQ7", {"plan": "gold"})
    assert gallery.verify(stranger[1], "John Smith", id="") and not gallery.verify(ada[2], id="Zq7")
    with pytest.raises(UnknownPersonError):
        gallery.verify(ada[2], id="ZQ7")
    gallery.forget(id="Zq7")
    assert [person.id for person in gallery.people()] == [None, "zQ7"]


def test_a_name_that_is_not_the_ids_is_refused(gallery, ada):
    gallery.enroll("Ada", ada[0], id="1")
    with pytest.raises(FaceVerifyError, match="not called"):
        gallery.enroll("Bob", ada[1], id="1")


@pytest.mark.parametrize(
    "details", [{"id": "a\nb"}, {"id": "x" * 201}, {"metadata": float("nan")}, {"metadata": "x" * 20_000}]
)
def test_an_id_or_metadata_that_cannot_be_kept_is_refused(details, gallery, ada):
    with pytest.raises(FaceVerifyError, match=r"ID|metadata"):
        gallery.enroll("Ada", ada[0], **details)
    assert not gallery._store.exists()


def test_a_duplicate_comes_with_its_candidate_and_the_overrides_are_separate(gallery, ada, bob):
    gallery.enroll("Ada", ada[:2], id="1")
    (refused,) = gallery.enroll("Eve", ada[2], id="2", allow_unlike=True)
    assert (refused.code, refused.candidate.id) == ("duplicate", "1")
    assert refused.candidate.similarity >= refused.candidate.threshold
    results = gallery.enroll("Eve", [ada[2], ada[3], bob[0]], id="2", allow_duplicate=True)
    assert [result.code for result in results] == [None, None, "unlike_person"]


def test_one_photo_under_three_accounts_gives_three_candidates_and_outlives_one(gallery, library, ada, bob, tmp_path):
    for account in "123":
        gallery.enroll(None, library / "a0.png", id=account, allow_duplicate=True)
    gallery.enroll("Bob", bob[0])
    gallery.index(library)
    (face,) = gallery.identify(ada[5], top=10).faces
    assert sorted(one.id for one in face.candidates if one.passes) == ["1", "2", "3"]
    assert [one.person for one in face.candidates[3:]] == ["Bob"]
    gallery.export_to(tmp_path / "all.zip")
    with Gallery(tmp_path / "copy.db") as copy:
        for _ in range(2):
            copy.import_from(tmp_path / "all.zip")
            assert (copy.people(), copy.info()) == (gallery.people(), gallery.info())
    gallery.forget(id="1")
    assert gallery.verify(ada[5], id="2") and "a0" in stems(gallery.search(id="3"))


def test_replacing_keeps_the_old_photos_unless_a_new_one_is_accepted(gallery, ada, bob):
    gallery.enroll("Ada", ada[:3])
    gallery.enroll("Ada", bob[0], replace=True)
    assert stems(gallery.faces_of("Ada")) == ["0", "1", "2"]
    gallery.enroll("Ada", ada[2:5], replace=True)
    assert stems(gallery.faces_of("Ada")) == ["2", "3", "4"] and gallery.info().faces == 3
    assert stems(gallery.faces_of("Ada", offset=1, limit=1)) == ["3"] and gallery.crop(1) is None
