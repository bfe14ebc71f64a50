import zipfile

import pytest

from faceverify import FaceVerifyError, Gallery
from helpers import edit, exported, face_ids, grouped, roll, stems, tagged

pytestmark = pytest.mark.both_databases


@pytest.fixture
def full(gallery, library, ada, samples):
    """A gallery with something in every table."""
    samples[9][0].save(library / "forgotten.png")
    (library / "s4.xmp").write_bytes(tagged("Tagged"))
    removed, *_ = gallery.enroll("Ada", [*ada[5:], library / "a4.png"], id="1", metadata={"名": [1]})
    gallery.enroll("Eve", samples[9][:3])
    gallery.index(library)
    gallery.forget("Eve")
    adas, bobs, strangers = (group for _, group in sorted(grouped(gallery).items()))
    gallery.reject(adas.faces[0], "Ada")
    gallery.split_group(adas.group, adas.faces[:2])
    gallery.name_group(bobs.group, "Bob 李")
    gallery.ignore_groups(strangers.group)
    gallery.remove_faces(removed.face)
    gallery.write_xmp()
    return gallery


def test_export_then_import_changes_nothing(full, library, tmp_path):
    original = exported(full, tmp_path / "one.zip")
    assert all(original.values())
    with Gallery(tmp_path / "copy.db") as copy:
        copy.import_from(tmp_path / "one.zip")
        assert exported(copy, tmp_path / "two.zip") == original
        assert (copy.info(), copy.index().unchanged) == (full.info(), 16)
        assert stems(copy.search(person="Ada")) == stems(full.search(person="Ada")) == ["a1", "a2", "a3", "a4"]
        assert set(grouped(copy, ignored=True)) == {"s0 s1 s2 s3"}
    full.import_from(tmp_path / "one.zip")
    assert exported(full, tmp_path / "three.zip") == original


def test_an_older_export_undoes_nothing_that_was_said_since(full, library, tmp_path):
    full.export_to(tmp_path / "older.zip")
    first, second, *_ = full.faces_of("Ada")
    full.reject([first.face, *face_ids(full, library, "b0", "b3")])
    full.remove_faces([second.face, *face_ids(full, library, "b1")])
    full.name_faces(face_ids(full, library, "b2"), "Moved", force=True)
    full.rename("Bob 李", "Robert")
    edit(library / "b3.png")
    full.index(library.rename(tmp_path / "moved"))
    before = full.people(), full.info(), full.folders()
    full.import_from(tmp_path / "older.zip")
    assert (full.people(), full.info(), full.folders()) == before


def test_two_galleries_are_joined_by_id_or_else_by_name(gallery, ada, bob, stranger, tmp_path):
    with Gallery(tmp_path / "other.db") as other:
        other.enroll("ada", ada[2])
        other.enroll("Old name", bob[2], id="7")
        other.enroll("Bob", stranger[0], id="8")
        other.export_to(tmp_path / "other.zip")
    gallery.enroll("Ada", ada[:2])
    gallery.enroll("Bob", bob[:2], id="7")
    gallery.import_from(tmp_path / "other.zip")
    assert [(one.person, one.id, one.photos) for one in gallery.people()] == [
        ("Ada", None, 3),
        ("Bob", "7", 3),
        ("Bob", "8", 1),
    ]


@pytest.mark.parametrize("table", ["forgotten", "faces"])
def test_a_damaged_export_imports_nothing(table, full, bob, tmp_path):
    parts = exported(full, tmp_path / "good.zip")
    with zipfile.ZipFile(tmp_path / "bad.zip", "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content + b"{" * (name == f"{table}.jsonl"))
    with Gallery(tmp_path / "other.db") as other:
        with pytest.raises(FaceVerifyError, match="nothing was imported"):
            other.import_from(tmp_path / "bad.zip")
        assert not other.path.exists()
        other.enroll("Bob", bob[0])
        with pytest.raises(FaceVerifyError, match="nothing was imported"):
            other.import_from(tmp_path / "bad.zip")
        assert (other.info().faces, roll(other)) == (1, {"Bob": 1})


@pytest.mark.parametrize("removed", [False, True])
def test_a_forgotten_accounts_photo_is_not_taken_for_another_accounts(removed, gallery, ada, tmp_path):
    gallery.enroll("Ada", ada[0])
    (result,) = gallery.enroll("Eve", ada[0], force=True)
    gallery.export_to(tmp_path / "older.zip")
    gallery.forget("Ada")
    if removed:
        gallery.remove_faces(result.face)
    before = gallery.faces_of("Eve")
    gallery.import_from(tmp_path / "older.zip")
    assert gallery.faces_of("Eve") == before and list(roll(gallery)) == ["Eve"]
