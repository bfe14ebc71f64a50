"""A change that was decided on something shown is refused once that has changed."""

import shutil

import pytest

from faceverify import FaceVerifyError, Gallery
from helpers import cli, exported, face_ids, grouped, roll

pytestmark = pytest.mark.both_databases
MEANWHILE = {
    "someone is merged in": lambda other, ada: other.merge("Bob", "Ada", force=True),
    "another photo is enrolled": lambda other, ada: other.enroll("Ada", ada[1]),
    "the name goes to someone else": lambda other, ada: (other.rename("Ada", "Eve"), other.rename("Bob", "Ada")),
    "they are renamed": lambda other, ada: other.rename("Ada", "Eve"),
    "they are forgotten and enrolled again": lambda other, ada: (other.forget("Ada"), other.enroll("Ada", ada[0])),
}


@pytest.fixture
def two(gallery, ada, bob):
    gallery.enroll("Ada", ada[0])
    gallery.enroll("Bob", bob[0])
    return gallery


def is_stale(change):
    with pytest.raises(FaceVerifyError) as refusal:
        change()
    return refusal.value.code == "stale"


@pytest.mark.parametrize("meanwhile", MEANWHILE)
def test_nothing_is_done_to_a_person_who_has_changed(meanwhile, two, ada, tmp_path):
    plan, person = two.forget("Ada", dry_run=True), two.person("Ada")
    with Gallery(two.path) as other:
        MEANWHILE[meanwhile](other, ada)
    before = exported(two, tmp_path / "state.zip")
    assert is_stale(lambda: two.forget("Ada", shown=plan)) and is_stale(lambda: two.forget("Ada", shown=plan.token))
    assert is_stale(lambda: two.rename("Ada", "Grace", shown=person))
    assert is_stale(lambda: two.update("Ada", metadata=1, shown=person))
    assert is_stale(lambda: two.merge("Ada", "Bob", force=True, shown=[person]))
    assert exported(two, tmp_path / "state.zip") == before


def test_a_change_to_someone_else_does_not_matter(two, bob):
    plan = two.forget("Ada", dry_run=True)
    two.enroll("Bob", bob[1])
    assert cli("people", "forget", "Ada", "--yes", "--shown", plan.token, "--gallery", two.path).code == 0
    assert roll(two) == {"Bob": 2}


def test_the_prompt_is_stale_after_a_merge_while_it_waited(two, monkeypatch):
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("click.termui.visible_prompt_func", lambda _: two.merge("Bob", "Ada", force=True) or "y")
    outcome = cli("people", "forget", "Ada", "--gallery", two.path)
    assert outcome.code == 2 and "since it was shown" in outcome.err and roll(two) == {"Ada": 2}


def test_a_group_is_not_named_twice_nor_with_faces_that_joined_it(gallery, library, ada):
    gallery.index(library)
    adas, bobs, _ = (group for _, group in sorted(grouped(gallery).items()))
    faces = gallery.faces(bobs.faces)
    gallery.name_group(bobs.group, "Bob", shown=bobs)
    assert is_stale(lambda: gallery.name_group(bobs.group, "Robert", shown=bobs))
    assert is_stale(lambda: gallery.name_faces(bobs.faces, "Robert", shown=faces))
    assert is_stale(lambda: gallery.remove_faces(bobs.faces, shown=faces))
    shutil.copy(ada[5], library / "new.png")
    gallery.index(library)
    assert (
        face_ids(gallery, library, "new")[0] in next(one for one in gallery.groups() if one.group == adas.group).faces
    )
    assert is_stale(lambda: gallery.name_group(adas.group, "Ada", shown=adas)) and roll(gallery) == {"Bob": 5}
    assert is_stale(lambda: gallery.ignore_groups(adas.group, shown=adas)) and not gallery.groups(ignored=True)
