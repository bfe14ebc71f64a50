import shutil

from PIL import Image

from faceverify import Gallery
from faceverify.gallery.store.database import Database
from helpers import is_sound, query

NAME = "Adalberta Quixote"


def stored_bytes(gallery):
    return b"".join(path.read_bytes() for path in gallery.path.parent.iterdir())


def test_forgetting_leaves_no_name_path_embedding_or_crop(gallery, library, ada, bob, group, tmp_path):
    shutil.copy(group, library)
    private = shutil.copy(ada[5], tmp_path / "private-source.png")
    gallery.enroll(NAME, [private, ada[6], ada[7]])
    gallery.enroll("Bob", bob[5:])
    gallery.index(library)
    gallery.groups()
    theirs = [match.face for match in gallery.search(person=NAME)] + [face.face for face in gallery.faces_of(NAME)]
    traces = [NAME.encode(), NAME.lower().encode(), b"private-source"]
    traces += [template[:32] for (template,) in query(gallery.path, "SELECT template FROM people WHERE name = ?", NAME)]
    for face in theirs:
        traces += [
            gallery.crop(face)[700:732],
            query(gallery.path, "SELECT embedding FROM faces WHERE id = ?", face)[0][0][:32],
        ]
    assert len(theirs) == 9 and all(trace in stored_bytes(gallery) for trace in traces)

    with Gallery(gallery.path) as elsewhere:
        assert elsewhere.search(ada[0])
        assert gallery.forget(NAME) == 9
        assert elsewhere.search(ada[0]) == [] and elsewhere.identify(ada[0]).faces[0].person is None
    assert not any(trace in stored_bytes(gallery) for trace in traces)
    assert is_sound(gallery.path) and len(gallery.search(person="Bob")) == 6


def test_a_forgotten_face_does_not_return_with_its_photo(gallery, library, ada, tmp_path):
    gallery.enroll(NAME, ada[5:])
    gallery.index(library)
    gallery.forget(NAME)
    assert gallery.index(library).unchanged == 15
    Image.open(library / "a0.png").convert("RGB").save(library / "a0.png")
    assert gallery.index(library).changed == 1
    moved = library.rename(tmp_path / "moved")
    gallery.index(library, prune=True)
    assert gallery.index(moved).faces == 10
    assert gallery.search(ada[0]) == []


def test_an_interrupted_forget_is_finished_on_the_next_opening(gallery, ada, monkeypatch):
    gallery.enroll(NAME, ada)
    with monkeypatch.context() as patch:
        patch.setattr(Database, "scrub", lambda self: None)
        gallery.forget(NAME)
    assert query(gallery.path, "PRAGMA freelist_count") != [(0,)]
    Gallery(gallery.path).close()
    assert query(gallery.path, "PRAGMA freelist_count") == [(0,)]
