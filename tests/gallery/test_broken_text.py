"""Text that no database or file system takes: a NUL, or half of a surrogate pair."""

import pytest

from faceverify import FaceVerifyError, Gallery
from faceverify.gallery.results import Erasure

pytestmark = pytest.mark.both_databases

UNDECODABLE = "a\udc80"  # Python's stand-in for a byte that is not UTF-8, which a file's name may hold
IN_NO_PATH = ("a\ud800", "a\0b")


def test_broken_text_is_refused_before_it_reaches_the_database(gallery, ada, tmp_path):
    gallery.enroll("Ada", ada[0])
    for text in (UNDECODABLE, *IN_NO_PATH):
        for call in (
            gallery.people,
            gallery.person,
            gallery.forget,
            lambda text: gallery.person(id=text),
            lambda text: gallery.rename("Ada", text),
            lambda text: gallery.update("Ada", new_id=text),
            lambda text: gallery.search(person="Ada", without=text),
            lambda text: gallery.index(tmp_path, exclude=text),
            lambda text: gallery.apply_erasures([Erasure(text)]),
        ):
            with pytest.raises(FaceVerifyError, match="broken text"):
                call(text)
    assert [step.action for step in gallery.steps()] == ["enroll"] and not gallery.folders()


def test_a_path_that_no_file_can_have_is_refused(gallery, ada, tmp_path):
    gallery.enroll("Ada", ada[0])
    for path in (tmp_path / name for name in IN_NO_PATH):
        for call in (
            Gallery,
            *(gallery.enroll_folders, gallery.index, gallery.remove_folder, gallery.faces_in, gallery.thumbnail),
            *(gallery.erasures, gallery.apply_erasures, gallery.export_to, gallery.import_from, gallery.migrate),
            lambda path: gallery.index(restore=path),
            lambda path: gallery.faces(photo=path),
            lambda path: gallery.search(person="Ada", copy_to=path),
            lambda path: gallery.blur(ada[0], path),
        ):
            with pytest.raises(FaceVerifyError, match="no file's name"):
                call(path)
