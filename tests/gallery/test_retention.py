"""People's dates, `people expire`, the journal's 30 days, and the list of erasures."""

import json
import shutil
from pathlib import Path

import click
import pytest

from clock import pass_days, set_clock
from faceverify import AuditTrail, FaceVerifyError, Gallery
from faceverify.gallery.exchange import mentions
from faceverify.gallery.people import forgetting
from faceverify.gallery.store import Store
from helpers import cli, face_ids, is_sound, query, roll, stored_bytes, takeout_json, wait_until

pytestmark = pytest.mark.both_databases
NOON = 4_102_488_000  # of 1 January 2100


@pytest.fixture
def office(gallery, ada, bob, monkeypatch):
    set_clock(monkeypatch, NOON)
    gallery.enroll("Ada", ada[5:7], id="zQ7")
    gallery.enroll("Bob", bob[5:7])
    return gallery


def dates(gallery):
    return {person.person: (person.enrolled_on, person.matched_on) for person in gallery.people()}


def idle(gallery, days=30):
    return [plan.person for plan in gallery.expire(days, dry_run=True)]


def test_only_a_match_or_a_new_photo_moves_the_date_and_an_export_keeps_it(office, ada, bob, tmp_path, monkeypatch):
    office.verify(ada[2], "Bob"), office.enroll("Ada", ada[0])
    assert dates(office) == {"Ada": ("2100-01-01", None), "Bob": ("2100-01-01", None)}
    for use, day in [
        (lambda: office.verify(ada[2], "Ada"), "02"),
        (lambda: office.identify(ada[2]), "03"),
        (lambda: office.enroll("Ada", ada[1]), "04"),
        (lambda: office.enroll("Ada", [ada[1], bob[0]]), "04"),
    ]:
        pass_days(monkeypatch, 1)
        use()
        assert dates(office) == {"Ada": ("2100-01-01", f"2100-01-{day}"), "Bob": ("2100-01-01", None)}
    office.export_to(tmp_path / "backup.zip")
    with Gallery(tmp_path / "copy.db") as copy:
        copy.import_from(tmp_path / "backup.zip")
        assert dates(copy) == dates(office)
        copy.verify(ada[2], "Ada"), copy.import_from(tmp_path / "backup.zip")
        assert copy.person("Ada").matched_on == "2100-01-05"


@pytest.mark.sqlite_only
def test_a_second_match_in_one_day_writes_nothing(office, ada):
    office.verify(ada[2], "Ada")
    before = office.path.read_bytes()
    assert office.verify(ada[3], "Ada") and office.path.read_bytes() == before


def test_a_match_while_the_gallery_is_locked_counts_afterwards(office, ada, monkeypatch):
    pass_days(monkeypatch, 40)
    with Store(office.path).writing(long=True):
        assert office.verify(ada[2], "Ada")
    wait_until(lambda: office.person("Ada").matched_on)
    assert idle(office) == ["Bob"]


def test_expire_erases_only_those_idle_for_whole_days_and_leaves_no_trace(office, bob, monkeypatch):
    pass_days(monkeypatch, 1)
    office.verify(bob[2], "Bob")
    pass_days(monkeypatch, 29.4)
    assert idle(office) == []
    pass_days(monkeypatch, 0.2)
    assert idle(office) == ["Ada"] and roll(office) == {"Ada": 2, "Bob": 2}
    assert [(gone.id, len(gone.faces)) for gone in office.expire(30)] == [("zQ7", 2)]
    assert roll(office) == {"Bob": 2} and office.expire(30) == [] and is_sound(office.path)
    assert [(record.action, record.decision) for record in office.audit()] == [("expire", "erased")]
    assert not [trace for trace in (b"Ada", b"zQ7") if trace in stored_bytes(office.path)]
    for days in (0, -1, 1.5, 10**9):
        with pytest.raises(FaceVerifyError, match="whole number of days"):
            office.expire(days)


@pytest.mark.parametrize("as_shown", [lambda plan: plan, lambda plan: plan.token])
def test_expire_spares_whoever_was_not_shown_or_has_been_matched_since(office, samples, ada, monkeypatch, as_shown):
    monkeypatch.setattr(forgetting, "_PEOPLE_A_TRANSACTION", 2)
    for name, theirs in zip(("Cy", "Di", "Ed"), samples, strict=False):
        office.enroll(name, theirs[0], force=True)
    pass_days(monkeypatch, 40)
    *shown, _ = map(as_shown, office.expire(30, dry_run=True))
    office.verify(ada[2], "Ada"), office.rename("Cy", "Cyril")
    assert office.expire(30, shown=[]) == []
    assert [gone.person for gone in office.expire(30, shown=shown)] == ["Bob", "Di"]
    assert list(roll(office)) == ["Ada", "Cyril", "Ed"]


def test_anyone_named_in_an_indexed_photo_is_never_idle(office, library, group, stranger, monkeypatch):
    shutil.copy(group, library / "party.png")
    (library / "party.png.json").write_text(takeout_json(1562270700, "Listed", title="party.png"))
    office.enroll("Enrolled from it", library / "s0.png", force=True)
    office.index(library)
    office.name_faces(face_ids(office, library, "b0"), "Bob")
    pass_days(monkeypatch, 400)
    assert len(roll(office)) == 4 and idle(office) == ["Ada"]  # Her faces there are only guessed.


def test_a_photo_with_a_named_face_outlasts_its_folder_until_the_person_is_forgotten(office, library, monkeypatch):
    def indexed_faces():
        return query(office.path, "SELECT count(*) FROM faces WHERE enrolled_from IS NULL")[0][0]

    office.index(library), office.name_faces(face_ids(office, library, "b0"), "Bob"), office.remove_folder(library)
    pass_days(monkeypatch, 40)
    office.tidy()
    assert indexed_faces() == 1 and idle(office) == ["Ada"]
    office.forget("Bob")
    assert indexed_faces() == 0


def test_neither_a_merge_nor_its_undoing_makes_someone_idle(office, bob, stranger, monkeypatch):
    pass_days(monkeypatch, 40)
    office.verify(bob[2], "Bob"), office.merge("Bob", "Ada", force=True)
    assert idle(office) == []
    office.undo()
    assert "Bob" not in idle(office)
    pass_days(monkeypatch, 40)
    office.enroll("New", stranger[0]), office.merge("New", "Bob", force=True)
    assert idle(office) == ["Ada"]


def test_someone_who_was_enrolled_lately_in_an_imported_gallery_is_not_idle(office, ada, tmp_path, monkeypatch):
    pass_days(monkeypatch, 40)
    with Gallery(tmp_path / "branch.db") as branch:
        branch.enroll("Ada", ada[0], id="zQ7"), branch.export_to(tmp_path / "branch.zip")
    office.import_from(tmp_path / "branch.zip")
    assert idle(office) == ["Bob"]


def test_many_people_expire_with_no_more_reading_of_the_folders_than_one(office, library, ada, monkeypatch):
    office.index(library)
    tagged = '<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:subject><rdf:Bag><rdf:li>{}</rdf:li>'
    start = f'<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">{tagged}'
    for name in ("Ada", "Bob", "Cy"):
        (library / f"{name}.xmp").write_text(f"{start.format(name)}</rdf:Bag></dc:subject></rdf:Description></rdf:RDF>")
    pass_days(monkeypatch, 40)
    read, captions_of = [], mentions.captions_of
    monkeypatch.setattr(mentions, "captions_of", lambda path: read.append(path) or captions_of(path))
    assert [gone.named_in for gone in office.expire(30)] == [(str(library / f"{one}.xmp"),) for one in ("Ada", "Bob")]
    assert len(read) == len(set(read)) == 15


@pytest.mark.parametrize("file", ["b5fc2f7/gallery.db", "e499983/gallery.db", "e499983/export.zip"])
def test_people_from_an_earlier_release_count_from_the_day_of_the_upgrade(file, tmp_path, monkeypatch):
    set_clock(monkeypatch, NOON)
    old = Path(__file__).parents[1] / "fixtures" / file
    with Gallery(shutil.copy(old, tmp_path) if old.suffix == ".db" else None, model="vgg16-face") as upgraded:
        if old.suffix == ".zip":
            upgraded.import_from(old)
        assert set(dates(upgraded).values()) == {("2100-01-01", None)}


def test_the_command_previews_and_erases_only_what_it_showed(office, bob, monkeypatch):
    def expire(*options):
        return cli("people", "expire", "--gallery", office.path, "--unused-for", 30, *options)

    assert "nobody has been idle" in expire("--yes").err
    pass_days(monkeypatch, 40)
    assert expire().is_refusal("--yes") and "forget Ada (ID zQ7)\n  erase face" in expire("--dry-run").out
    assert [len(row["faces"]) for row in expire("--dry-run", "--json").rows] == [2, 2] and len(roll(office)) == 2
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr(click, "confirm", lambda *_, **__: office.verify(bob[2], "Bob"))
    done = expire("--json")
    assert [(row["id"], row["faces"]) for row in done.rows] == [("zQ7", 2)] and "passed over 1 person" in done.err


@pytest.mark.parametrize("occasion", ["opening", "tidy", "change"])
def test_removed_faces_leave_the_file_after_30_days(office, library, ada, monkeypatch, occasion):
    office.index(library), office.remove_folder(library)
    crop = office.crop(face := office.person("Ada").face)
    office.remove_faces(face)
    pass_days(monkeypatch, 29.9)
    office.tidy()
    assert office.last_step().action == "remove" and crop[-200:] in stored_bytes(office.path)
    pass_days(monkeypatch, 0.2)
    occasions = {"opening": lambda: Gallery(office.path).close(), "tidy": office.tidy}
    occasions.get(occasion, lambda: (office.rename("Bob", "Rob"), office.undo()))()
    assert office.last_step() is None and crop[-200:] not in stored_bytes(office.path)
    assert query(office.path, "SELECT count(*) FROM faces WHERE length(embedding) > 0") == [(3,)]
    assert [path.encode() in stored_bytes(office.path) for path in ada[5:7]] == [False, True]


def test_a_list_of_erasures_forgets_again_whom_a_backup_brought_back(office, library, tmp_path):
    office.index(library), office.export_to(backup := tmp_path / "backup.zip")
    office.rename("Ada", "Eve"), office.forget("Eve")
    cli("gallery", "erasures", "--gallery", office.path, "--out", kept := tmp_path / "erased.jsonl")
    assert [json.loads(line) for line in kept.read_text().splitlines()] == [{"uid": office.erasures()[0].uid}]

    assert cli("gallery", "apply-erasures", kept, "--yes").is_refusal("no gallery")
    cli("gallery", "import", backup), cli("gallery", "erasures", "--out", kept)  # which must not empty the list
    with Gallery() as restored:
        assert len(cli("gallery", "apply-erasures", kept, "--dry-run", "--json").rows) == 1 and "Ada" in roll(restored)
        assert cli("gallery", "apply-erasures", kept, "--yes").out == "forgot Ada and 7 faces\n"
        assert "nobody on the list" in cli("gallery", "apply-erasures", kept, "--yes").err
        restored.import_from(backup), restored.index()
        assert restored.info() == office.info() and restored.erasures() == office.erasures()


def test_applied_erasures_keep_their_people_out_of_a_later_import(office, stranger, tmp_path):
    office.export_to(backup := tmp_path / "backup.zip"), office.forget("Ada")
    with Gallery(tmp_path / "other.db") as other:
        other.enroll("Cy", stranger[0])
        assert other.apply_erasures(office.erasures(), dry_run=True) == other.erasures() == []
        with pytest.raises(FaceVerifyError, match="expected the uids"):
            other.apply_erasures(["zQ7"])
        other.apply_erasures(office.erasures()), other.import_from(backup)
        assert list(roll(other)) == ["Bob", "Cy"]


@pytest.mark.sqlite_only
@pytest.mark.parametrize("content", [b"notes\n", b'{"person": "Ada"}\n', b'{"uid": 7}', b"\xff\xd8", b"[" * 9999])
def test_a_file_that_is_no_list_of_erasures_is_neither_applied_nor_overwritten(office, tmp_path, content):
    (file := tmp_path / "other").write_bytes(content)
    for command in (("apply-erasures", file, "--yes"), ("erasures", "--out", file)):
        assert cli("gallery", *command, "--gallery", office.path).is_refusal("not a list of erasures")
    assert file.read_bytes() == content


def test_expire_takes_the_name_out_of_the_sidecars_too(office, library, monkeypatch):
    office.index(library), office.name_faces(faces := face_ids(office, library, "b0"), "Bob"), office.write_xmp()
    office.remove_faces(faces)
    pass_days(monkeypatch, 40)
    assert "Bob" in (library / "b0.png.xmp").read_text()
    assert len(office.expire(30)) == 2 and "Bob" not in (library / "b0.png.xmp").read_text()


def test_a_match_that_waits_to_be_written_keeps_someone_from_expiring(office, ada, bob, monkeypatch):
    monkeypatch.setattr("faceverify.gallery.people.audit_trail._PAUSE_SECONDS", 60)
    pass_days(monkeypatch, 40)
    with AuditTrail() as trail:
        (audited := office.audited(trail)).verify(bob[2], "Bob")
        wait_until(lambda: office.person("Bob").matched_on)
        assert audited.verify(ada[2], "Ada") and audited.expire(30) == []


def test_the_command_spares_someone_who_became_idle_while_it_asked(office, bob, monkeypatch):
    pass_days(monkeypatch, 20), office.verify(bob[2], "Bob"), pass_days(monkeypatch, 20)
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr(click, "confirm", lambda *_, **__: pass_days(monkeypatch, 20))
    assert cli("people", "expire", "--gallery", office.path, "--unused-for", 30).code == 0
    assert roll(office) == {"Bob": 2}


def test_a_deleted_photo_keeps_nobody_whom_it_listed_from_expiring(gallery, library, no_face, monkeypatch):
    shutil.copy(no_face, library / "sky.png")
    (library / "sky.png.json").write_text(takeout_json(1562270700, "Cy", "Eve", title="sky.png"))
    gallery.index(library), gallery.forget("Eve")
    pass_days(monkeypatch, 40)
    assert idle(gallery) == []
    (library / "sky.png").unlink(), gallery.index()
    assert idle(gallery) == ["Cy"]
