import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageFilter

from faceverify import FaceVerifyError
from faceverify.gallery.matching.rules import Rules
from faceverify.gallery.photos.clustering import Cluster, Clusters
from faceverify.media.samples import group_photo
from faceverify.models.calibration import Threshold
from faceverify.models.model import Model
from helpers import edit, face_ids, grouped, roll, stems

pytestmark = pytest.mark.both_databases


def face_in(gallery, group, stem):
    return next(face.face for face in gallery.faces(group.faces) if Path(face.photo).stem == stem)


def photos_of(gallery, name):
    return stems(gallery.faces_of(name))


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
    clusters = Clusters(points, [Cluster([row], {row}) for row in range(7)])
    threshold = Threshold(np.cos(np.radians(35)), 1e-3, False)
    clusters.link(np.transpose(np.triu_indices(7, 1)), Rules(Model().calibration), threshold, 0)
    found = clusters.rows()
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
    gallery.name_faces([face_in(gallery, grouped(gallery)[B], "b0")], "Ada", force=True)
    assert gallery.identify(library / "b0.png").faces[0].person == "Ada"
    assert [Path(match.photo).stem for match in gallery.search(person="Ada") if match.confirmed] == ["b0"]


def test_new_faces_join_their_group_and_it_keeps_its_number(gallery, library, ada, samples):
    first = (library / "a0.png").rename(library.parent / "a0.png")
    gallery.index(library)
    before = grouped(gallery)
    gallery.reject(face_ids(gallery, library, "a1"))
    first.rename(library / "a0.png")
    samples[9][0].save(library / "n0.png")
    gallery.index(library)
    assert set(grouped(gallery, refresh=False)) == {"a2 a3 a4", B, S}
    samples[9][1].save(library / "n1.png")
    gallery.index(library)
    after = grouped(gallery)
    (adas,) = (group for names, group in after.items() if "a2" in names)
    assert (adas.group, after[B].group) == (before["a1 a2 a3 a4"].group, before[B].group)
    assert after["n0 n1"].group not in {group.group for group in before.values()}
    assert any("a0" in names for names in after) and not any("a1" in names and "a2" in names for names in after)


def test_a_group_like_someone_enrolled_says_so_and_leaves_out_their_enrolled_photos(gallery, library):
    gallery.index(library)
    gallery.groups()
    gallery.enroll("Ada", [library / "a0.png", library / "a1.png"], id="u1")
    groups = grouped(gallery)
    assert {names: group.suggestion and group.suggestion.id for names, group in groups.items()} == {
        "a2 a3 a4": "u1",
        B: None,
        S: None,
    }
    gallery.reject(groups["a2 a3 a4"].faces, "Ada")
    assert grouped(gallery)["a2 a3 a4"].suggestion is None


def test_an_ignored_group_stays_hidden_as_it_grows(gallery, library, stranger):
    gallery.index(library)
    number = grouped(gallery)[S].group
    gallery.ignore_groups([number])
    shutil.copy(stranger[5], library / "s5.png")
    gallery.index(library)
    assert (set(grouped(gallery)), set(grouped(gallery, ignored=True))) == ({A, B}, {f"{S} s5"})
    gallery.restore_groups(number)
    assert len(gallery.groups()) == 3 and len(gallery.groups(offset=1, limit=1)) == 1


def test_every_way_of_naming_checks_the_faces(gallery, library, ada, bob):
    gallery.enroll("Ada", ada[5:])
    gallery.enroll("Bob", bob[5:])
    gallery.index(library)
    groups = grouped(gallery)
    for attempt, code in (
        (lambda: gallery.name_group(groups[A].group, "Bob"), "duplicate"),
        (lambda: gallery.name_group(groups[A].group, "Somebody New"), "duplicate"),
        (lambda: gallery.name_group(groups[S].group, "Bob"), "unlike_person"),
        (lambda: gallery.name_faces([*groups[B].faces, groups[S].faces[-1]], "Bob"), "unlike_person"),
        (lambda: gallery.name_faces([gallery.faces_of("Ada")[0].face], "Bob"), "duplicate"),
        (lambda: gallery.merge("Ada", "Bob"), "unlike_person"),
    ):
        before = roll(gallery), gallery.last_step()
        with pytest.raises(FaceVerifyError, match="force") as refusal:
            attempt()
        assert (refusal.value.code, roll(gallery), gallery.last_step()) == (code, *before)
    assert not gallery.verify(ada[0], "Bob")
    assert gallery.name_group(groups[S].group, "Bob", force=True) == 5


def test_naming_faces_respects_a_rejection_unless_forced(gallery, library, ada):
    gallery.enroll("Ada", ada[5:])
    gallery.index(library)
    faces = grouped(gallery)[A].faces
    gallery.reject(faces[0], "Ada")
    assert gallery.name_faces(faces, "Ada") == 4 and len(gallery.search(person="Ada")) == 4
    with pytest.raises(FaceVerifyError, match="you said"):
        gallery.name_faces(faces[:1], "Ada")
    assert gallery.name_faces(faces[:1], "Ada", force=True) == 1 and len(gallery.search(person="Ada")) == 5


def test_names_outlive_an_edit_a_half_written_file_and_a_rename_with_an_edit(gallery, library):
    gallery.enroll("Ada", [library / "a0.png", library / "a4.png"])
    gallery.index(library)
    gallery.name_faces(face_ids(gallery, library, "a1", "a2"), "Ada")
    gallery.reject(face_ids(gallery, library, "a3"), "Ada")
    whole = (library / "a1.png").read_bytes()
    (library / "a0.png").write_bytes((library / "a0.png").read_bytes() + b"x")
    (library / "a1.png").write_bytes(whole[:900])
    for old, new in (("a2", "renamed"), ("a3", "rejected")):
        edit((library / f"{old}.png").rename(library / f"{new}.png"))
    assert stems(gallery.index(library).skipped) == ["a1"]
    (library / "a1.png").write_bytes(whole + b"x")
    gallery.index(library)
    matches = gallery.search(person="Ada")
    assert stems(matches) == ["a0", "a1", "a4", "renamed"] and all(match.confirmed for match in matches)
    assert roll(gallery) == {"Ada": 4}


def test_what_is_said_of_an_indexed_face_holds_for_its_enrolled_duplicate(gallery, library):
    gallery.enroll("Ada", [library / "a0.png", library / "a1.png"])
    gallery.enroll("Ada", library / "b0.png", force=True)
    gallery.index(library)
    gallery.reject(face_ids(gallery, library, "b0"))
    assert roll(gallery) == {"Ada": 2} and gallery.identify(library / "b0.png").faces[0].person is None
    assert gallery.enroll("Ada", library / "b0.png", force=True)[0].code is None
    assert "b0" in stems(gallery.search(person="Ada"))
