"""Names, tags and the marks of forgotten faces on files that were edited or replaced."""

import shutil

import pytest
from PIL import Image, ImageEnhance, ImageOps

from faceverify import FaceVerifyError
from faceverify.media.samples import group_photo
from forms import as_video, write_clip
from helpers import cli, exiftool, face_ids, query, roll, stems, tagged, takeout_json

pytestmark = pytest.mark.both_databases
EDITS = {
    "brightened": lambda image: ImageEnhance.Brightness(image).enhance(1.5),
    "turned": lambda image: image.rotate(90, expand=True),
    "mirrored": ImageOps.mirror,
    "cropped": lambda image: image.crop((4, 6, image.width, image.height)),
}


def change(path, edit):
    with Image.open(path) as image:
        edit(image).save(path)


def names(gallery, path):
    return [face.person for face in sorted(gallery.faces_in(path), key=lambda face: (face.time or 0, face.box))]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_portrait_keeps_its_name_and_a_forgotten_one_stays_out(edit, gallery, samples, folder):
    for number in range(12):
        samples[number][0].save(folder / f"{number}.png")
    gallery.index(folder)
    for number in range(12):
        gallery.name_faces(face_ids(gallery, folder, number), f"P{number}", force=True)
    for number in range(8, 12):
        gallery.forget(f"P{number}")
    for path in folder.iterdir():
        change(path, EDITS[edit])
    assert gallery.index(folder).lost == ()
    expected = [[f"P{number}"] for number in range(8)] + [[]] * 4
    assert [names(gallery, folder / f"{number}.png") for number in range(12)] == expected


def test_another_photo_at_the_path_gets_neither_the_name_nor_the_mark(gallery, library, ada, stranger):
    gallery.enroll("Ada", ada[5:])
    (library / "b1.xmp").write_bytes(tagged("Bob"))
    gallery.index(library)
    gallery.name_faces(face_ids(gallery, library, "b0"), "Bob")
    gallery.forget("Ada")
    for name, photo in zip(("a0", "b0", "b1"), stranger[5:], strict=False):
        shutil.copy(photo, library / f"{name}.png")
    outcome = cli("index", "--gallery", gallery.path)
    assert [names(gallery, library / f"{name}.png") for name in ("a0", "b0", "b1")] == [[None]] * 3
    assert outcome.out.count("lost the name Bob") == 2 and "2 names lost" in outcome.out


def test_a_deleted_photos_name_passes_to_its_renamed_edit_and_not_to_a_similar_photo(gallery, folder, ada):
    for path in ada[:2]:
        shutil.copy(path, folder)
    gallery.index(folder)
    gallery.name_faces(face_ids(gallery, folder, "0", "1"), "Ada")
    (folder / "0.png").unlink()
    shutil.copy(ada[2], folder / "similar.png")
    change((folder / "1.png").rename(folder / "renamed.png"), lambda image: image.convert("RGB"))
    gallery.index(folder)
    assert [names(gallery, folder / f"{name}.png") for name in ("similar", "renamed")] == [[None], ["Ada"]]


def test_a_cut_video_keeps_out_the_forgotten_and_nobody_else(gallery, folder, ada, bob, stranger):
    write_clip(clip := folder / "clip.mp4", [stranger[0], ada[0], bob[0]])
    gallery.enroll("Ada", ada[1:4])
    gallery.index(folder)
    gallery.forget("Ada")
    write_clip(clip, [ada[0], bob[0]])
    gallery.index(folder)
    assert len(gallery.faces_in(clip)) == 1 and gallery.search(ada[5]) == []
    write_clip(clip, [bob[0]])
    gallery.index(folder)
    assert stems(gallery.search(bob[5])) == ["clip"]


def test_a_forgotten_track_is_known_when_a_cut_changes_which_frames_are_sampled(gallery, folder, samples, ada):
    frames = [Image.new("RGB", (320, 240), "gray") for _ in range(33)]
    for frame, portrait in zip(frames, [samples[6][0]] * 13 + samples[5][:10] * 2, strict=True):
        frame.paste(portrait.resize((138, 168)), (90, 30))
    (clip := folder / "clip.mp4").write_bytes(as_video(frames))
    gallery.enroll("Ada", ada[:4])
    gallery.index(folder)
    gallery.forget("Ada")
    assert len(gallery.faces_in(clip)) == 1
    clip.write_bytes(as_video(frames[13:]))
    assert gallery.index(folder).changed == 1 and gallery.faces_in(clip) == []


def test_an_edit_of_a_forgotten_face_stays_if_the_user_has_enrolled_it_since(gallery, folder, ada):
    shutil.copy(ada[0], photo := folder / "a.png")
    gallery.enroll("Ada", photo), gallery.index(folder), gallery.forget("Ada")
    change(photo, EDITS["brightened"])
    gallery.enroll("Eve", photo), gallery.index()
    assert names(gallery, photo) == ["Eve"]


def test_a_forgotten_name_in_a_photos_list_stays_out_after_an_edit(gallery, folder, group):
    shutil.copy(group, photo := folder / "party.png")
    (folder / "party.png.json").write_text(takeout_json(1562270700, "Eve", title="party.png"))
    gallery.index(folder), gallery.forget("Eve")
    change(photo, EDITS["brightened"])
    assert gallery.index().changed == 1 and roll(gallery) == {}


def test_a_face_that_an_earlier_release_forgot_stays_out_of_an_edit_after_one_index(gallery, folder, ada):
    shutil.copy(ada[0], photo := folder / "a.png")
    gallery.enroll("Ada", photo), gallery.index(folder), gallery.forget("Ada")
    for as_upgraded in ("UPDATE forgotten SET signature = NULL", "UPDATE contents SET detector = NULL"):
        query(gallery.path, as_upgraded)
    gallery.index(), change(photo, EDITS["brightened"])
    assert gallery.index().changed == 1 and names(gallery, photo) == []


def test_only_restore_brings_a_forgotten_face_back(gallery, library, ada, tmp_path):
    gallery.enroll("Ada", ada[5:])
    gallery.index(library)
    gallery.forget("Ada")
    gallery.export_to(tmp_path / "older.zip")
    assert gallery.index(again=True).faces == 0 and gallery.search(ada[5]) == []
    assert cli("index", "--restore", library / "a1.png", "--gallery", gallery.path, "--json").rows[0]["faces"] == 1
    gallery.import_from(tmp_path / "older.zip")
    gallery.index(again=True)
    assert stems(gallery.search(ada[5])) == ["a1"] and gallery.people() == []
    with pytest.raises(FaceVerifyError, match="not an indexed photo"):
        gallery.index(restore=ada[0])


@pytest.fixture
def three(samples, folder):
    """Ada, Eve and Bob from the left, as another program tagged them."""
    (photo := group_photo([samples[5][3], samples[6][0], samples[13][3]])).save(folder / "three.png")
    areas = [((column + 0.25) / 3, 0.25, (column + 0.75) / 3, 0.85) for column in range(3)]
    (folder / "three.xmp").write_bytes(tagged("Ada", "Eve", "Bob", areas=areas, size=photo.size))
    return folder / "three.png"


def without_the_first(image):
    return image.crop((image.width // 3, 0, image.width, image.height))


@pytest.mark.parametrize(
    ("edits", "expected", "lost"),
    [
        ([ImageOps.mirror], ["Bob", "Eve", "Ada"], []),
        ([ImageOps.mirror, ImageOps.mirror], ["Ada", "Eve", "Bob"], []),
        ([without_the_first], ["Eve", "Bob"], ["Ada"]),
        ([lambda image: ImageOps.pad(without_the_first(image), image.size, centering=(0, 0))], ["Eve", "Bob"], ["Ada"]),
        ([lambda image: image.resize((630, 240))], ["Ada", "Eve", "Bob"], []),
    ],
)
def test_tags_stay_with_their_faces_when_the_pixels_move(edits, expected, lost, gallery, three):
    assert gallery.index(three.parent).tagged == 3
    for edit in edits:
        change(three, edit)
        assert [name.person for name in gallery.index().lost] == lost
    exiftool("-overwrite_original", "-XMP:Rating=3", three.with_suffix(".xmp"))
    gallery.index(again=True)
    assert names(gallery, three) == expected and all(result.written for result in gallery.write_xmp())


def test_tags_that_no_longer_fit_the_picture_name_nobody(gallery, three):
    change(three, without_the_first)
    assert gallery.index(three.parent).tagged == 0 and roll(gallery) == {}


def test_a_forgotten_persons_tag_does_not_pass_to_whoever_an_edit_puts_under_it(gallery, three):
    gallery.index(three.parent)
    gallery.forget("Ada")
    change(three, ImageOps.mirror)
    gallery.index()
    assert names(gallery, three) == ["Bob", "Eve"] and roll(gallery) == {"Bob": 1, "Eve": 1}
