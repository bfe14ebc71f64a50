import io
import shutil

import pytest
from PIL import ExifTags, Image

from faceverify import FaceVerifyError, PhotoError
from faceverify.gallery.photos import browsing
from faceverify.media.samples import group_photo
from forms import as_video
from helpers import query, stored_bytes, takeout_json

pytestmark = pytest.mark.both_databases


def dated(picture, path, day):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"{day} 12:00:00"
    picture.save(path, exif=exif)
    return str(path)


def kept(gallery):
    return {jpeg for (jpeg,) in query(gallery.path, "SELECT jpeg FROM thumbnails")}


def test_each_picture_is_listed_once_and_the_newest_first(gallery, portrait, tmp_path):
    (folder := tmp_path / "photos" / "album").mkdir(parents=True)
    old = dated(portrait, folder.parent / "old.jpg", "2019:07:04")
    edit = dated(portrait.rotate(2), folder.parent / "old-edited.jpg", "2019:07:04")
    new = dated(portrait.rotate(4), folder.parent / "new.jpg", "2021:01:01")
    copy = shutil.copy(new, folder)
    Image.new("RGB", (64, 64)).save(faceless := folder / "a.png")
    gallery.index(folder.parent)
    listed = [(one.photo, one.copies) for one in gallery.pictures()]
    assert listed == [(new, (copy,)), (old, (edit,)), (str(faceless), ())]
    assert [one.photo for one in gallery.pictures(after="2019-07", before="2021")] == [old]


def test_a_thumbnail_is_kept_until_its_photo_goes(gallery, library, portrait):
    portrait.resize((920, 1120)).save(large := library / "large.jpg")
    (library / "clip.mp4").write_bytes(as_video([portrait] * 10))
    gallery.index(library)
    gallery.name_faces([gallery.faces_in(large)[0].face], "Ada")
    assert Image.open(io.BytesIO(jpeg := gallery.thumbnail(large))).size == (315, 384)
    assert Image.open(io.BytesIO(frame := gallery.thumbnail(library / "clip.mp4"))).size == portrait.size
    large.unlink()
    assert gallery.thumbnail(large) == jpeg
    gallery.index()
    assert kept(gallery) == {frame}
    with pytest.raises(FaceVerifyError, match="not an indexed photo"):
        gallery.thumbnail(large)

    shutil.copy(library / "b0.png", library / "a0.png")
    gallery.thumbnail(library / "a0.png")  # It shows another photo than the one that was indexed there.
    assert kept(gallery) == {frame}
    (library / "a1.png").unlink()
    with pytest.raises(PhotoError, match="cannot be opened"):
        gallery.thumbnail(library / "a1.png")


def test_no_thumbnail_of_a_forgotten_person_stays_or_comes_back(gallery, library, ada, group):
    shutil.copy(group, library)
    gallery.index(library)
    gallery.enroll("Ada", ada[:2])
    jpegs = {one.photo: gallery.thumbnail(one.photo) for one in gallery.pictures()}
    hers = {match.photo for match in gallery.search(person="Ada")}
    assert len(hers) == 6 and len(kept(gallery)) == 16
    gallery.forget("Ada")
    assert {photo: gallery.thumbnail(photo) for photo in jpegs} == jpegs
    assert kept(gallery) == {jpeg for photo, jpeg in jpegs.items() if photo not in hers}
    gallery.close()
    assert not any(jpegs[photo][-300:] in stored_bytes(gallery.path) for photo in hers)


def test_nor_does_one_of_a_photo_that_lists_them_with_no_face(gallery, group, tmp_path):
    (folder := tmp_path / "takeout").mkdir()
    photo = shutil.copy(group, folder / "party.png")
    (folder / "party.png.json").write_text(takeout_json(1562270700, "Ada", title="party.png"))
    gallery.index(folder)
    assert {jpeg := gallery.thumbnail(photo)} == kept(gallery)
    assert gallery.forget("Ada") == 0 and not kept(gallery)
    gallery.index(again=True)
    assert gallery.thumbnail(photo) == jpeg and not kept(gallery)


def test_a_folder_is_unfinished_until_all_of_it_was_indexed(gallery, library, ada, tmp_path):
    def stop(done, total):
        raise KeyboardInterrupt

    (library / "inner").mkdir()
    (other := tmp_path / "other").mkdir()
    shutil.copy(ada[6], other)
    with pytest.raises(KeyboardInterrupt):
        gallery.index(library, progress=stop)
    gallery.index(other)
    gallery.index(library / "inner")
    gallery.remove_folder(library)
    gallery.undo()
    assert {one.folder: one.finished for one in gallery.folders()} == {str(library): False, str(other): True}
    gallery.index(library)
    shutil.copy(ada[7], library / "inner")
    gallery.index(library / "inner")
    assert [one.finished for one in gallery.folders()] == [True, True]


def test_people_in_a_video_are_together_only_if_they_share_a_frame(gallery, samples, ada, bob, tmp_path):
    both = group_photo([samples[5][3], samples[13][3]]).convert("RGB")
    both = both.crop((0, 0, both.width // 2 * 2, both.height // 2 * 2))
    alone = [both.copy(), both.copy()]
    alone[0].paste("gray", (both.width // 2, 0, *both.size))
    alone[1].paste("gray", (0, 0, both.width // 2, both.height))
    (folder := tmp_path / "clips").mkdir()
    (folder / "in turn.mp4").write_bytes(as_video([alone[0]] * 30 + [alone[1]] * 30))
    (folder / "meeting.mp4").write_bytes(as_video([alone[0]] * 20 + [both] * 20 + [alone[1]] * 20))
    gallery.index(folder)
    gallery.enroll("Ada", ada[:3])
    gallery.enroll("Bob", bob[:3])
    assert len(gallery.search(person=["Ada", "Bob"], any=True)) == 4
    assert [match.photo for match in gallery.search(person=["Ada", "Bob"])] == [str(folder / "meeting.mp4")]


def test_the_journal_lists_what_undo_would_take_back_in_turn(gallery, ada):
    gallery.enroll("Ada", ada[:2])
    gallery.remove_faces(1)
    gallery.update("Ada", new_id="7")
    steps = gallery.steps()
    assert [step.action for step in steps] == ["update", "remove", "enroll"]
    assert gallery.steps(1) == [gallery.last_step()]
    assert [gallery.undo().step for _ in steps] == [step.step for step in steps]


def test_no_thumbnail_is_kept_of_a_photo_whose_folder_was_removed_while_it_was_made(gallery, library, monkeypatch):
    def slowly(*arguments, real=browsing.read_photo):
        gallery.remove_folder(library)
        return real(*arguments)

    gallery.index(library)
    monkeypatch.setattr(browsing, "read_photo", slowly)
    assert gallery.thumbnail(library / "a0.png") and kept(gallery) == set()
