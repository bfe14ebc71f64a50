import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageFilter

from faceverify import FaceVerifyError
from faceverify.gallery.grouping import cluster
from faceverify.media.samples import group_photo


def grouped(gallery):
    """Each group, keyed by its photos' names."""
    return {
        " ".join(sorted(Path(face.photo).stem for face in gallery.faces(group.faces))): group
        for group in gallery.groups()
    }


def face_in(gallery, group, stem):
    return next(face.face for face in gallery.faces(group.faces) if Path(face.photo).stem == stem)


def photos_of(gallery, name):
    return sorted(Path(face.photo or "gone").stem for face in gallery.faces_of(name))


A, B, S = (" ".join(f"{letter}{number}" for number in range(5)) for letter in "abs")


def test_each_person_makes_one_group_and_poor_faces_join_none(gallery, library, samples):
    for number, pictures in enumerate(samples[:6]):
        pictures[0].filter(ImageFilter.GaussianBlur(5)).save(library / f"blurred{number}.png")
        pictures[0].resize((16, 20)).save(library / f"tiny{number}.png")
    gallery.index(library)
    assert set(grouped(gallery)) == {A, B, S}


def test_two_faces_in_one_photo_never_share_a_group(gallery, library, ada):
    group_photo([Image.open(ada[5]), Image.open(ada[6])]).save(library / "twins.png")
    gallery.index(library)
    assert not any("twins twins" in stems for stems in grouped(gallery))


def test_a_chain_of_lookalikes_does_not_join_its_ends():
    angles = np.radians([0, 1, 2, 30, 58, 59, 60])
    points = np.stack([np.cos(angles), np.sin(angles)], axis=1).astype(np.float32)
    found = cluster(points, [bytes([row]) for row in range(7)], [{}] * 7, np.cos(np.radians(35)))
    assert len(found) == 2 and not any({0, 6} <= set(rows) for rows in found)


def test_corrections_outlive_indexing_regrouping_and_a_new_model(gallery, library, other_model, ada, tmp_path):
    gallery.index(library)
    groups = grouped(gallery)
    assert gallery.name_group(groups[A].group, "Ada") == 5
    gallery.reject(face_in(gallery, groups[A], "a4"))
    gallery.split_group(groups[B].group, [face_in(gallery, groups[B], stem) for stem in ("b3", "b4")])
    gallery.reject(face_in(gallery, groups[S], "s0"))
    with pytest.raises(FaceVerifyError, match="no group"):
        gallery.name_group(groups[A].group, "Eve")

    moved = library.rename(tmp_path / "moved")
    gallery.index(library, prune=True)
    gallery.index(moved)
    gallery.migrate(other_model)
    assert set(grouped(gallery)) == {"b0 b1 b2", "b3 b4", "s1 s2 s3 s4"}
    assert photos_of(gallery, "Ada") == ["a0", "a1", "a2", "a3"]
    assert sorted(Path(match.photo).stem for match in gallery.search(person="Ada")) == ["a0", "a1", "a2", "a3"]
    assert gallery.identify(moved / "a4.png").faces[0].person is None
    assert gallery.identify(ada[5]).faces[0].person == "Ada"
    assert [person.person for person in gallery.people()] == ["Ada"]


def test_a_name_follows_a_photo_that_is_edited_but_not_one_that_is_replaced(gallery, library, bob):
    gallery.index(library)
    gallery.name_group(grouped(gallery)[A].group, "Ada")
    Image.open(library / "a0.png").convert("RGB").save(library / "a0.png")
    shutil.copy(bob[5], library / "a1.png")
    assert gallery.index(library).changed == 2
    assert photos_of(gallery, "Ada") == ["a0", "a2", "a3", "a4", "gone"]


def test_an_original_kept_beside_its_edited_version_keeps_its_name(gallery, library):
    gallery.index(library)
    gallery.name_group(grouped(gallery)[A].group, "Ada")
    shutil.copy(library / "a0.png", library / "original.png")
    Image.open(library / "a0.png").convert("RGB").save(library / "a0.png")
    gallery.index(library)
    assert photos_of(gallery, "Ada") == ["a0", "a1", "a2", "a3", "a4", "original"]


def test_what_the_user_said_outranks_the_score(gallery, library, ada):
    gallery.index(library)
    gallery.enroll("Ada", ada[5:])
    gallery.name_faces([face_in(gallery, grouped(gallery)[B], "b0")], "Ada")
    assert gallery.identify(library / "b0.png").faces[0].person == "Ada"
    assert [Path(match.photo).stem for match in gallery.search(person="Ada") if match.confirmed] == ["b0"]
