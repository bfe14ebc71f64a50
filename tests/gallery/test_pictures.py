"""One result a picture, a search's filters, getting photos out, and what `index` leaves alone."""

import io
import shutil
import struct
from pathlib import Path

import av
import pytest
from PIL import ExifTags, Image, ImageEnhance

import faceverify
from faceverify.gallery.photos.survey import survey
from faceverify.media import headers
from faceverify.media.metadata import read_metadata
from faceverify.media.samples import group_photo
from forms import as_dng, write_clip
from helpers import cli, face_ids, stems, takeout_json

pytestmark = pytest.mark.both_databases


def files_under(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def names_of(paths):
    return sorted(Path(path).name for path in paths)


def brightened(source, target):
    ImageEnhance.Brightness(Image.open(source)).enhance(1.1).save(target)


def live_photo(portrait, photo, clip, identifier, clips_identifier=None):
    note = (
        b"Apple iOS\0\0\1MM"
        + struct.pack(">HHHIII", 1, 0x11, 2, len(identifier) + 1, 32, 0)
        + identifier.encode()
        + b"\0"
    )
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.MakerNote: note}
    Image.open(portrait).save(photo, quality=95, exif=exif)
    write_clip(clip, [portrait])
    with (
        av.open(io.BytesIO(clip.read_bytes())) as plain,
        av.open(clip, "w", options={"movflags": "use_metadata_tags"}) as tagged,
    ):
        tagged.metadata["com.apple.quicktime.content.identifier"] = clips_identifier or identifier
        stream = tagged.add_stream_from_template(plain.streams.video[0])
        for packet in (packet for packet in plain.demux(video=0) if packet.size):
            packet.stream = stream
            tagged.mux(packet)


@pytest.fixture
def stack(tmp_path, ada):
    """One picture of Ada in five files."""
    (folder := tmp_path / "in" / "Album").mkdir(parents=True)
    Image.open(ada[0]).save(folder.parent / "IMG.jpg", quality=95)
    shutil.copy(folder.parent / "IMG.jpg", folder)
    brightened(ada[0], folder.parent / "IMG-edited.jpg")
    write_clip(folder.parent / "IMG.mp4", ada[:1])
    (folder.parent / "IMG.NEF").write_bytes(b"never opened")
    return folder.parent


def test_a_pictures_files_are_one_result_and_naming_one_names_all(gallery, stack, ada, tmp_path):
    gallery.index(stack)
    (match,) = gallery.search(ada[1])
    assert (match.photo, names_of(match.copies)) == (
        str(stack / "IMG.jpg"),
        ["IMG-edited.jpg", "IMG.NEF", "IMG.jpg", "IMG.mp4"],
    )
    gallery.name_faces([gallery.faces_in(stack / "IMG-edited.jpg")[0].face], "Ada")
    assert [(face.person, face.inferred) for face in gallery.faces()] == [("Ada", False)] * 3
    gallery.reject(match.face)
    assert len(gallery.faces(unnamed=True)) == 3
    gallery.undo()
    gallery.export_to(tmp_path / "all.zip")
    with faceverify.Gallery(tmp_path / "copy.db") as copy:
        copy.import_from(tmp_path / "all.zip")
        assert [one.copies for one in copy.search(person="Ada")] == [match.copies]


def test_an_edit_that_comes_later_takes_the_name_and_gives_it_up_with_an_undo(gallery, library):
    gallery.index(library)
    gallery.name_faces(face_ids(gallery, library, "a0"), "Ada")
    brightened(library / "a0.png", library / "a0-bearbeitet.png")
    gallery.index()
    assert stems(gallery.faces_of("Ada")) == ["a0", "a0-bearbeitet"] and len(gallery.search(person="Ada")) == 5
    gallery.undo()
    assert gallery.people() == []


def test_a_listed_name_and_its_date_reach_every_file(gallery, stack):
    (stack / "IMG.jpg.json").write_text(takeout_json(1e9, "Ada"))
    assert gallery.index(stack).inferred == 3
    assert [match.taken for match in gallery.search(person="Ada", after="2001")] == ["2001-09-09T01:46:40"]


def test_live_photos_pair_by_their_identifier_and_a_long_video_is_no_clip(gallery, tmp_path, ada):
    (folder := tmp_path / "in").mkdir()
    live_photo(ada[0], folder / "renamed.jpg", folder / "IMG_1.mov", "AAAA-1111")
    live_photo(ada[1], folder / "IMG_2.jpg", folder / "IMG_2.mov", "BBBB-2222", "CCCC-3333")
    shutil.copy(ada[2], folder / "long.png")
    write_clip(folder / "long.mp4", ada[2:3] * 4)
    gallery.index(folder)
    found = {Path(match.photo).name: names_of(match.copies) for match in gallery.search(ada[3])}
    assert found == {"renamed.jpg": ["IMG_1.mov"], "IMG_2.jpg": [], "IMG_2.mov": [], "long.png": [], "long.mp4": []}


def test_a_picture_is_copied_once_with_its_sidecar_and_forget_reaches_the_copy(gallery, stack, ada, tmp_path):
    gallery.index(stack)
    gallery.name_faces([gallery.search(ada[1])[0].face], "Ada")
    gallery.write_xmp()
    for _ in range(2):
        gallery.search(person="Ada", copy_to=tmp_path / "out")
        assert files_under(tmp_path / "out") == ["IMG.jpg", "IMG.xmp"]
    assert b"Ada" in (tmp_path / "out/IMG.xmp").read_bytes()
    (stack / "IMG.jpg").unlink()
    assert gallery.search(person="Ada", copy_to=tmp_path / "other")[0].copy == str(tmp_path / "other/IMG.jpg")
    gallery.forget("Ada")
    assert b"Ada" not in (tmp_path / "out/IMG.xmp").read_bytes()


@pytest.fixture
def years(gallery, tmp_path, samples, ada, bob):
    (folder := tmp_path / "in").mkdir()
    for name, people in {
        "IMG-20190704-WA0033.jpg": [(5, 1)],
        "with_bob.png": [(5, 2), (13, 2)],
        "Screenshot_20210101-101010.png": [(5, 3), (6, 0)],
        "nodate.png": [(5, 4)],
    }.items():
        group_photo([samples[person][shot] for person, shot in people]).save(folder / name, quality=95)
    (folder / "with_bob.png.json").write_text(takeout_json(1e9))
    gallery.enroll("Ada", ada[5:8])
    gallery.enroll("Bob", bob[5:8])
    gallery.index(folder)
    return folder


def test_searches_filter_by_company_and_sort_by_date(gallery, years):
    def found(**options):
        return [Path(match.photo).stem[:4] for match in gallery.search(**{"person": "Ada", "sort": "date"} | options)]

    assert found() == ["with", "IMG-", "Scre", "noda"] and found(limit=1) == ["with"]
    assert found(alone=True) == ["IMG-", "noda"] and found(alone=True, person=["Ada", "Bob"]) == ["with"]
    assert found(without="Bob") == ["IMG-", "Scre", "noda"] and found(confirmed=True) == []
    assert [match.present for match in gallery.search(person="Ada", sort="date", limit=2)] == [("Ada", "Bob"), ("Ada",)]
    gallery.name_faces([gallery.faces_in(years / "nodate.png")[0].face], "Ada")
    assert found(confirmed=True) == ["noda"] and gallery.search(person="Bob", after="2000").undated == 0
    outcome = cli("search", "--person", "Ada", "--after", "2019", "--json", "--gallery", gallery.path)
    assert len(outcome.rows) == 2 and "1 undated picture left out" in outcome.err
    assert cli("search", "--person", "Ada", "--without", "Eve", "--gallery", gallery.path).is_refusal("Eve")
    assert cli("search", "--person", "Ada", "--by", "year", "--gallery", gallery.path).is_refusal("folder to copy to")


def test_one_command_makes_folders_by_year(gallery, years, tmp_path):
    for _ in range(2):
        options = "--copy-to", (out := tmp_path / "Gran"), "--by", "year", "--jpeg", "--gallery", gallery.path
        assert cli("search", "--person", "Ada", *options).code == 0
        assert files_under(out) == [
            *("2001/with_bob.jpg", "2019/IMG-20190704-WA0033.jpg"),
            *("2021/Screenshot_20210101-101010.jpg", "undated/nodate.jpg"),
        ]
    assert (out / "2019/IMG-20190704-WA0033.jpg").read_bytes() == (years / "IMG-20190704-WA0033.jpg").read_bytes()
    assert read_metadata(out / "2001/with_bob.jpg").taken == "2001-09-09T01:46:40"
    assert faceverify.verify(out / "undated/nodate.jpg", years / "nodate.png").similarity > 0.95


def test_every_face_can_be_reached(gallery, years):
    rows = cli("gallery", "faces", years / "Screenshot_20210101-101010.png", "--json", "--gallery", gallery.path).rows
    (lone,) = (row["face"] for row in rows if not row["guess"])
    assert (
        len(rows) == 2
        and rows[0].keys() == cli("people", "show", "Ada", "--json", "--gallery", gallery.path).rows[0].keys()
    )
    assert (len(gallery.faces()), len(gallery.faces(unnamed=True)), len(gallery.faces(offset=10, limit=5))) == (
        12,
        6,
        2,
    )
    gallery.name_faces([lone], "Cy")
    assert f"face {lone} " not in cli("gallery", "faces", "--unnamed", "--gallery", gallery.path).out
    assert cli("gallery", "faces", "nowhere.jpg", "--gallery", gallery.path).is_refusal("not an indexed photo")


def test_previews_and_folders_that_opt_out_are_skipped_and_no_bundle_is_written(gallery, library):
    folders = (
        "Cat Previews.lrdata/0",
        "P.photoslibrary/resources/derivatives",
        "P.photoslibrary/originals/0",
        "Sent/old",
    )
    for number, folder in enumerate(folders):
        (library / folder).mkdir(parents=True)
        (library / f"a{number}.png").rename(library / folder / f"a{number}.png")
    assert gallery.index(library).added == 13
    (library / "Sent/.nomedia").touch()
    result = gallery.index()
    assert (result.removed, result.skipped, names_of(result.left_out)) == (
        1,
        (),
        ["Cat Previews.lrdata", "Sent", "derivatives"],
    )
    gallery.name_faces([match.face for match in gallery.search(library / "a4.png")], "Ada")
    before = files_under(library)
    lines = cli("gallery", "write-xmp", "--dry-run", "--gallery", gallery.path).out.splitlines()
    assert "belongs to another program" in lines[0] and lines[1] == f"{library}/a4.png.xmp: would write Ada"
    assert files_under(library) == before and [one.written for one in gallery.write_xmp()] == [False, True]
    assert set(files_under(library)) - set(before) == {"a4.png.xmp"}
    assert [one.changed for one in gallery.write_xmp(dry_run=True)] == [False, False]


@pytest.mark.parametrize(
    ("pattern", "left_out"),
    [
        ("a*.png", ["a.png"]),
        *((pattern, ["album/b.png"]) for pattern in ("album/*", "*/album/*", "**/b.png", "in/album/*.png")),
        ("Trip [2019]", ["Trip [2019]"]),
        ("in", []),
    ],
)
def test_what_a_pattern_matches(pattern, left_out, gallery, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.png", "album/b.png", "Trip [2019]/c.png"):
        (tmp_path / "in" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "in" / name).touch()
    plan = survey(gallery._store, gallery.pipeline, ["in"], False, False, [pattern])
    assert plan.left_out == [str(tmp_path / "in" / name) for name in left_out]


def test_exclusions_are_remembered_exported_and_taken_back(gallery, library, tmp_path):
    (library / "x/Junk").mkdir(parents=True)
    (library / "a0.png").rename(library / "x/Junk/a0.png")
    assert gallery.index(library, exclude="B?.PNG").added == 10
    assert cli("index", "--exclude", "junk/", "--json", "--gallery", gallery.path).rows[0]["removed"] == 1
    assert gallery.index(exclude=str(library / "s0.png")).removed == 1 and gallery.index(library / "x").added == 0
    gallery.remove_folder(library)
    gallery.undo()
    gallery.export_to(tmp_path / "all.zip")
    with faceverify.Gallery(tmp_path / "copy.db") as copy:
        copy.import_from(tmp_path / "all.zip")
        assert copy.index().added == 0 and len(copy.folders()[0].exclude) == 3
    assert gallery.index(include="B?.PNG").added == 5
    assert cli("index", "--include", "B?.PNG", "--gallery", gallery.path).is_refusal("is not excluded")


@pytest.mark.parametrize(
    ("pattern", "old", "new", "given"),
    [
        ("b.png", "in", "moved", "moved"),
        ("in/Trip/b.png", "in", "moved", "moved"),
        ("b.png", "in", "all/moved", "all"),
        ("b.png", "in", "moved", "moved/Trip"),
        ("Trip/b*", "in/Trip", "in/Italy", "in"),
    ],
)
def test_exclusions_follow_a_moved_folder(gallery, tmp_path, ada, bob, monkeypatch, pattern, old, new, given):
    monkeypatch.chdir(tmp_path)
    Path("in/Trip").mkdir(parents=True)
    Path("all").mkdir()
    shutil.copy(ada[0], "in/Trip/a.png")
    shutil.copy(bob[0], "in/Trip/b.png")
    assert gallery.index("in", exclude=pattern).added == 1
    Path(old).rename(new)
    result = gallery.index(given)
    assert (result.added, result.removed, names_of(result.left_out)) == (1, 1, ["b.png"])
    assert gallery.index().added == 0 and gallery.search(bob[1]) == []


def test_exclusions_reach_neither_photos_of_the_same_names_nor_a_folder_with_others(gallery, tmp_path, ada, bob):
    files = {"old/a.png": ada[0], "other/a.png": ada[1], "other/b.png": bob[0], "large/b.png": bob[1]}
    for name, portrait in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(portrait, tmp_path / name)
    gallery.index(tmp_path / "large")
    gallery.index(tmp_path / "old", exclude="b.png")
    (tmp_path / "old/a.png").rename(tmp_path / "large/a.png")
    assert gallery.index(tmp_path / "other").added == 2
    assert gallery.index(tmp_path / "large").left_out == () and gallery.info().photos == 4


def test_a_raw_file_from_another_day_is_a_photo_of_its_own(gallery, tmp_path, ada, bob, monkeypatch):
    def save_raw(name, portrait, year):
        (folder / name).write_bytes(as_dng(Image.open(portrait), taken=f"{year}:07:04 12:00:00"))

    (folder := tmp_path / "in").mkdir()
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: "2015:07:04 12:00:00"}
    for name, portrait in zip(("1.JPG", "2.JPG"), ada, strict=False):
        Image.open(portrait).save(folder / name, quality=95, exif=exif)
        gallery.enroll("Ada", folder / name)
    save_raw("1.DNG", bob[0], 2021)
    save_raw("2.DNG", ada[1], 2015)
    assert gallery.index(folder).added == 3
    with monkeypatch.context() as patch:
        patch.setattr(headers, "read_header", lambda *_: pytest.fail("a header was read"))
        assert gallery.index().unchanged == 3
    copies = {Path(match.photo).name: names_of(match.copies) for match in gallery.search(person="Ada")}
    assert copies == {"1.JPG": [], "2.JPG": ["2.DNG"]}
    assert names_of(match.photo for match in gallery.search(bob[1])) == ["1.DNG"]
    assert names_of(result.sidecar for result in gallery.write_xmp()) == ["1.JPG.xmp", "2.xmp"]
    save_raw("2.DNG", bob[2], 2021)
    assert gallery.index().added == 1


def test_a_face_that_is_only_listed_is_not_alone_among_others(gallery, tmp_path, samples):
    (folder := tmp_path / "in").mkdir()
    group_photo([samples[5][1], samples[13][2]]).save(folder / "two.png")
    (folder / "two.png.json").write_text(takeout_json(1e9, "Ada"))
    gallery.index(folder)
    assert len(gallery.search(person="Ada", maybe=True)) == 1
    assert gallery.search(person="Ada", maybe=True, alone=True) == []


def test_a_namesake_with_other_people_or_from_another_day_is_another_picture(gallery, tmp_path, ada, bob):
    (folder := tmp_path / "in").mkdir()
    for name, portrait, year in (("IMG_0001", ada[0], 2015), ("IMG_E0001", ada[1], 2021), ("IMG_0002", ada[2], 2015)):
        exif = Image.Exif()
        exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: f"{year}:07:04 12:00:00"}
        Image.open(portrait).save(folder / f"{name}.jpg", quality=95, exif=exif)
    write_clip(folder / "IMG_0002.mov", bob[:1])
    brightened(bob[1], folder / "IMG_0002-edited.jpg")
    gallery.index(folder)
    assert [match.copies for match in gallery.search(ada[3])] == [()] * 3
    assert [match.copies for match in gallery.search(bob[3])] == [()] * 2


def test_copies_of_two_pictures_never_share_a_stem_or_take_an_unrelated_sidecar(gallery, tmp_path, ada):
    for portrait, name in zip(ada, ("a/IMG.jpg", "b/IMG.png", "c/Other.png"), strict=False):
        (tmp_path / "in" / name).parent.mkdir(parents=True)
        Image.open(portrait).save(tmp_path / "in" / name)
    (out := tmp_path / "out").mkdir()
    (out / "Other.png.xmp").write_text("of a photo that was deleted")
    gallery.index(tmp_path / "in")
    for _ in range(2):
        gallery.search(ada[3], sort="date", copy_to=out)
        assert files_under(out) == ["IMG (2).png", "IMG.jpg", "Other (2).png", "Other.png.xmp"]


def test_an_imported_date_cannot_lead_a_copy_out_of_its_folder(gallery, tmp_path, ada):
    (folder := tmp_path / "in").mkdir()
    Image.open(ada[0]).save(folder / "IMG.png")
    gallery.index(folder)
    with gallery._store.writing() as tx:
        tx.photos.put(tx.photos.at(str(folder / "IMG.png"))._replace(taken="../x"), fresh=False)
    gallery.export_to(tmp_path / "all.zip")
    with faceverify.Gallery(tmp_path / "copy.db") as copy:
        copy.import_from(tmp_path / "all.zip")
        (match,) = copy.search(ada[1], copy_to=tmp_path / "out", by="year")
    assert match.copy == str(tmp_path / "out/undated/IMG.png")


def test_write_xmp_says_why_it_writes_no_inferred_name(gallery, tmp_path, ada):
    (folder := tmp_path / "in").mkdir()
    Image.open(ada[0]).save(folder / "IMG.png")
    (folder / "IMG.png.json").write_text(takeout_json(1e9, "Ada"))
    assert gallery.index(folder).inferred == 1
    outcome = cli("gallery", "write-xmp", "--gallery", gallery.path)
    assert (outcome.code, outcome.out) == (0, "") and "inferred names are not written" in outcome.err
