import json
import zipfile
from pathlib import Path

import pytest

from clock import pass_days, set_clock
from faceverify import AuditTrail, FaceVerifyError, Gallery, limits
from faceverify.gallery.store import Store
from helpers import cli, exported, query, stored_bytes, wait_until

pytestmark = pytest.mark.both_databases


@pytest.fixture
def trail():
    with AuditTrail(days=10) as opened:
        yield opened


@pytest.fixture
def door(gallery, trail, ada, bob):
    gallery.enroll("Ada", ada[:2], id="zQ7")
    gallery.enroll("Bob", bob[:2])
    return gallery.audited(trail, key="kiosk")


def told(gallery, **which):
    return [(one.action, one.id or one.person, one.decision, one.code) for one in gallery.audit(**which)]


def test_each_decision_is_recorded_with_its_person_and_key(door, gallery, ada, bob, group, no_face):
    gallery.verify(ada[2], "Ada")  # This object keeps no trail.
    door.verify(ada[2], "Ada"), door.verify(bob[2], id="zQ7"), door.verify(no_face, "Bob")
    for photo, name in ((b"no photo", "Bob"), (ada[2], "Eve")):
        with pytest.raises(FaceVerifyError):
            door.verify(photo, name)
    assert told(door) == [
        ("verify", "zQ7", "same", None),
        ("verify", "zQ7", "different", None),
        ("verify", "Bob", "undecided", "no_face"),
        ("verify", "Bob", "refused", "unreadable"),
        ("verify", None, "refused", "unknown_person"),
    ]
    door.identify(group)
    assert sorted((str(who), decision) for _, who, decision, _ in told(door, offset=5)) == [
        *(("Bob", "same"), ("None", "different"), ("zQ7", "same"))
    ]
    assert {record.key for record in door.audit()} == {"kiosk"} and len(door.audit("Bob")) == 3


def test_changes_are_recorded_unless_they_fail(door, ada, stranger, no_face):
    added, _ = door.enroll("Ada", [ada[2], stranger[0]])
    door.enroll("Bob", no_face)
    door.remove_faces(added.face), door.rename("Bob", "Rob"), door.undo(), door.update("Ada", metadata=1)
    with pytest.raises(FaceVerifyError):
        door.update("Bob", new_id="zQ7")
    assert told(door) == [
        ("enroll", "zQ7", "enrolled", None),
        ("enroll", "zQ7", "refused", "unlike_person"),
        ("enroll", "Bob", "refused", "no_face"),
        ("remove", "zQ7", "done", None),
        ("rename", "Bob", "done", None),
        ("undo", "Bob", "done", None),
        ("update", "zQ7", "done", None),
    ]


def test_records_follow_a_merge_and_its_undoing(door, gallery, bob):
    door.verify(bob[2], "Bob")
    gallery.merge("Bob", "Ada", force=True)
    assert told(door) == [("verify", "zQ7", "same", None)]
    gallery.undo()
    assert told(door) == [("verify", "Bob", "same", None)]


def test_the_one_who_stays_in_a_merge_keeps_the_records_made_since(door, gallery, ada):
    for gone, stays in (("Bob", "Ada"), ("Ada", "Bob")):  # One of the two has the lower uid.
        gallery.merge(gone, stays, force=True), door.verify(ada[2], stays), gallery.undo()
        assert door.audit()[-1].person == stays


def test_forget_takes_the_person_out_even_of_waiting_records_and_is_itself_recorded(door, gallery, trail, ada, bob):
    door.verify(ada[2], "Ada"), door.verify(bob[2], "Bob"), door.audit()
    with trail._writing:  # The next record is still in memory while she is forgotten.
        door.verify(ada[3], "Ada")
        gallery.forget("Ada")
    assert told(door) == [
        *(("verify", None, "same", None), ("verify", "Bob", "same", None), ("verify", None, "same", None)),
        ("forget", None, "erased", None),
    ]
    assert query(gallery.path, "SELECT count(uid) FROM audit") == [(1,)]
    assert not [trace for trace in (b"Ada", b"zQ7") if trace in stored_bytes(gallery.path)]


def test_a_decision_is_given_while_the_gallery_is_locked_and_recorded_afterwards(door, gallery, ada):
    with Store(gallery.path).writing(long=True):
        assert door.verify(ada[2], "Ada") and gallery.verify(ada[2], "Ada") and door.audit() == []
    wait_until(gallery.audit)
    assert told(gallery) == [("verify", "zQ7", "same", None)] and gallery.person("Ada").matched_on


def test_records_that_find_no_room_are_counted_in_the_log(door, gallery, trail, ada, monkeypatch, caplog):
    monkeypatch.setattr(limits, "AUDIT_RECORDS_WAITING", 2)
    with trail._writing:
        assert all(door.verify(ada[2], "Ada") for _ in range(5))
    trail.close()
    assert len(gallery.audit()) == 2 and "lost 3 records" in caplog.text


def test_a_record_leaves_the_file_after_the_days_that_were_stated(door, gallery, ada, monkeypatch):
    door.verify(ada[2], "Ada")
    for days in (20, 0):
        with AuditTrail(days) as other:
            gallery.audited(other).identify(ada[2])
    pass_days(monkeypatch, 9)
    assert [record.action for record in door.audit()] == ["verify", "identify"]
    pass_days(monkeypatch, 2)
    assert [record.action for record in door.audit()] == ["identify"]
    Gallery(gallery.path).close()
    assert query(gallery.path, "SELECT action FROM audit") == [("identify",)]


def test_the_command_lists_by_person_and_by_time(door, ada, bob, monkeypatch):
    def listed(*options):
        return cli("audit", "--gallery", door.path, *options)

    assert "no records" in listed().err
    set_clock(monkeypatch, 4_102_444_800)
    door.verify(ada[2], "Ada")
    pass_days(monkeypatch, 1)
    door.verify(ada[2], "Bob"), door.audit()
    first, second = listed("--json").rows
    assert first.pop("time").startswith("2100-01-01T00:00:")
    assert first == {"action": "verify", "person": "Ada", "id": "zQ7", "decision": "same", "code": None, "key": "kiosk"}
    assert listed("--json", "--after", "2100-01-02").rows == listed("Bob", "--json").rows == [second]
    assert listed("--before", "2100-01-02").out.endswith("+00:00 verify Ada (ID zQ7): same, key kiosk\n")
    assert listed("Eve").is_refusal("Eve") and listed("--after", "May").is_refusal("May")


def test_an_export_moves_the_trail_once_and_brings_no_forgotten_person_into_it(door, ada, bob, tmp_path):
    door.verify(ada[2], "Ada"), door.verify(bob[2], "Bob")
    records = door.audit()
    door.export_to(backup := tmp_path / "backup.zip")
    with Gallery(tmp_path / "copy.db") as copy:
        copy.import_from(backup), copy.import_from(backup)
        assert copy.audit() == records and len(records) == 2
        copy.forget("Ada")
        query(copy.path, "DELETE FROM audit")
        copy.import_from(backup)
        assert [record.person for record in copy.audit()] == [None, "Bob"]


@pytest.mark.sqlite_only
@pytest.mark.parametrize("damage", [{"time": 10**30}, {"code": "unheard of"}, {"decision": None}, {"uid": [1]}])
def test_a_damaged_record_refuses_the_import(door, ada, tmp_path, damage):
    door.verify(ada[2], "Ada"), door.audit()
    files = exported(door, backup := tmp_path / "backup.zip")
    with zipfile.ZipFile(backup, "w") as archive:
        for name, content in (files | {"audit.jsonl": json.dumps(json.loads(files["audit.jsonl"]) | damage)}).items():
            archive.writestr(name, content)
    assert cli("gallery", "import", backup).is_refusal("damaged") and not (tmp_path / "default.db").exists()


@pytest.mark.sqlite_only
@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="only Linux lists a process's open files")
def test_the_trail_does_not_keep_a_gallery_open_so_that_it_can_be_deleted_for_good(gallery, ada):
    gallery.enroll("Ada", ada[0])
    with AuditTrail() as trail, trail._writing:  # so that its record waits
        gallery.audited(trail).verify(ada[1], "Ada"), gallery.close()
    assert gallery.path.resolve() not in [link.resolve() for link in Path("/proc/self/fd").iterdir()]
    assert [record.action for record in gallery.audit()] == ["verify"]
