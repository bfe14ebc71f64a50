"""What is particular to a gallery in PostgreSQL. test_database.py has what it shares with SQLite."""

import os
import subprocess
import traceback

import pytest

from faceverify import FaceVerifyError, Gallery
from faceverify.gallery.store.roster import RosterCache
from helpers import cli, exported, face_ids, free_port, query, roll, stored_bytes
from postgres_cluster import PASSWORD, programs

NAME = "Adalberta Quixote"


@pytest.fixture
def shared_gallery(address):
    return Gallery(address)


def test_both_databases_have_the_same_tables_columns_and_indexes(gallery, shared_gallery, address, ada):
    for one in (gallery, shared_gallery):
        one.enroll("Ada", ada[0])
    tables = "sqlite_schema AS own, pragma_table_info(own.name) AS one WHERE own.type = 'table'"
    in_file = query(gallery.path, f"SELECT own.name, one.name FROM {tables} AND own.name != 'sqlite_sequence'")
    columns = "SELECT table_name::text, column_name::text FROM information_schema.columns"
    shared = query(address, f"{columns} WHERE table_schema = current_schema")
    assert set(in_file) == {column for column in shared if column[0] not in ("api_keys", "gallery_format")}
    indexes = query(gallery.path, "SELECT name FROM sqlite_schema WHERE type = 'index' AND sql IS NOT NULL")
    assert set(indexes) <= set(
        query(address, "SELECT indexname::text FROM pg_indexes WHERE schemaname = current_schema")
    )


def test_an_export_moves_a_gallery_either_way_whole(gallery, shared_gallery, library, ada, bob, stranger, tmp_path):
    gallery.enroll("Åda 名", [ada[0], ada[6]], id="u1", metadata={"nul": "\0"})
    gallery.enroll("Bob", bob[5:])
    gallery.enroll("Gone", stranger[5:])
    gallery.index(library, exclude="*.gif")
    gallery.name_faces(face_ids(gallery, library, "b0"), "Bob")
    gallery.reject(face_ids(gallery, library, "b1"), "Bob")
    gallery.rename("Bob", "Robert")
    gallery.write_xmp()
    gallery.forget("Gone")
    first = exported(gallery, tmp_path / "first.zip")
    shared_gallery.import_from(tmp_path / "first.zip")
    assert exported(shared_gallery, tmp_path / "second.zip") == first
    with Gallery(tmp_path / "back.db") as back:
        back.import_from(tmp_path / "second.zip")
        assert exported(back, tmp_path / "third.zip") == first
    assert shared_gallery.verify(ada[3], id="u1") and len(shared_gallery.search(person="Robert")) == 4


@pytest.mark.parametrize(
    "address_with",
    [
        "postgresql://app:{secret}@127.0.0.1:{port}/faces",
        "postgres://app@127.0.0.1:{port}/faces?password={secret}&sslpassword={secret}",
        "postgresql://app:{secret}@127.0.0.1:{closed}/faces",
        "postgresql://app:one@{secret}@127.0.0.1:{port}/faces",
        "postgresql://app:1/{secret}@127.0.0.1:{port}/faces",
        "postgresql://app:%zz{secret}@127.0.0.1:{port}/faces",
        "postgresql://app:%ff{secret}@127.0.0.1:{port}/faces",
        "postgresql://app:?{secret}#@127.0.0.1:{port}/faces",
        "postgresql://app@127.0.0.1:{port}/faces?password=one&{secret}",
        "postgresql://app:{secret}",
        "postgresql:/app:{secret}@127.0.0.1:{port}/faces",
        "postgresql+psycopg://app:{secret}@127.0.0.1:{port}/faces",
        "postgresql://app:{secret}@127.0.0.1:{port}/faces?schema=A'B",
        "postgresql://127.0.0.1:{port}/faces&password={secret}",
        "postgresql://127.0.0.1:{port}?password={secret}@127.0.0.1",
        '"postgresql://app:{secret}@127.0.0.1:{port}/faces"',
        "postgresql//app:{secret}@127.0.0.1:{port}/faces",
        "app:{secret}@127.0.0.1:{port}/faces",
        "postgresql://app:{secret}@127.0.0.1:{port}/faces?connect_timeout=x",
        "host=127.0.0.1 port={port} password={secret}",
    ],
)
def test_a_wrong_address_is_refused_with_no_password_and_no_folder(address_with, postgres, ada, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    secret, before = "".join(["swords", "fish"]), [*tmp_path.iterdir()]
    given = address_with.format(secret=secret, port=postgres.port, closed=free_port())
    outcome = cli("enroll", "Ada", ada[0], "--gallery", given)
    assert outcome.is_refusal("") and "damaged" not in outcome.err
    assert secret not in outcome.err and [*tmp_path.iterdir()] == before
    with pytest.raises(FaceVerifyError) as raised:
        Gallery(given)
    assert secret not in "".join(traceback.format_exception(raised.value))


def test_no_message_shows_the_password(postgres, address, ada, monkeypatch):
    monkeypatch.delenv("PGPASSWORD")
    monkeypatch.setenv("FACEVERIFY_GALLERY", url := postgres.url(address.schema))
    commands = ["people", "list"], ["gallery", "info"], ["enroll", "Ada", ada[0]], ["gallery", "info"]
    misplaced = ["gallery", "info", url], ["gallery", "import", url], ["index", url]
    outcomes = [cli(*command) for command in (*commands, *misplaced)]
    assert [outcome.code for outcome in outcomes] == [0, 2, 0, 0, 2, 2, 2]
    assert PASSWORD not in repr(outcomes) + repr(Gallery().path) and str(address) in outcomes[3].out


def test_another_programs_schema_and_a_newer_gallery_are_left_alone(postgres, address, ada):
    with postgres.connect() as db:
        db.execute(f"CREATE SCHEMA {address.schema}; CREATE TABLE {address.schema}.orders ()")
        assert cli("enroll", "Ada", ada[0], "--gallery", address).is_refusal("another program's tables")
        db.execute(f"DROP TABLE {address.schema}.orders")
    assert cli("enroll", "Ada", ada[0], "--gallery", address).code == 0
    query(address, "UPDATE gallery_format SET version = version + 1")
    assert cli("people", "list", "--gallery", address).is_refusal("newer faceverify")


def test_a_role_that_may_only_read_can_match(postgres, shared_gallery, address, ada):
    shared_gallery.enroll("Ada", ada[:2])
    with postgres.connect("admin") as db:
        db.execute(f"CREATE ROLE reader LOGIN PASSWORD '{PASSWORD}' IN ROLE pg_read_all_data")
    reader = Gallery(postgres.url(address.schema, "reader"))
    assert reader.verify(ada[2], "Ada") and reader.identify(ada[2]).faces[0].person == "Ada"
    with pytest.raises(FaceVerifyError) as raised:
        reader.rename("Ada", "Eve")
    assert raised.value.code == "read_only"


def test_text_that_postgresql_cannot_hold_is_the_callers_fault(shared_gallery, ada):
    shared_gallery.enroll("Ada", ada[0])
    with pytest.raises(FaceVerifyError, match="NUL") as raised:
        shared_gallery.people("\0")
    assert raised.value.code == "invalid" and shared_gallery.people("%") == []


def test_what_forget_erases_and_what_it_cannot(postgres, shared_gallery, address, ada, bob):
    """docs/privacy.md makes these claims."""

    def is_in(folder):
        db.execute("CHECKPOINT")
        return any(NAME.encode() in file.read_bytes() for file in (postgres.data / folder).rglob("*") if file.is_file())

    shared_gallery.enroll("Bob", bob[0])
    shared_gallery.enroll(NAME, ada[0], id="account-of-hers")
    with postgres.connect("admin") as db:
        db.execute("ANALYZE")
        assert NAME.encode() in stored_bytes(address)
        shared_gallery.forget(NAME)
        dump = [programs() / "pg_dump", "--schema", address.schema, address.url]
        for found in (stored_bytes(address), subprocess.run(dump, capture_output=True, check=True).stdout):
            assert b"Bob" in found and b"quixote" not in found.lower() and b"of-hers" not in found
        db.execute(f"VACUUM FULL {address.schema}.people")
        ((table,),) = db.execute(f"SELECT pg_relation_filepath('{address.schema}.people')")
        assert is_in("pg_wal") and NAME.encode() not in (postgres.data / table).read_bytes()


def test_forgetting_frees_the_space_of_the_deleted_rows(shared_gallery, address, ada):
    shared_gallery.enroll(NAME, ada[0])
    size = "SELECT sum(reltuples) FROM pg_class WHERE oid IN ('people'::regclass, 'faces'::regclass, 'crops'::regclass)"
    query(address, "ANALYZE people, faces, crops")
    assert query(address, size) == [(3,)]
    shared_gallery.forget(NAME)
    assert query(address, size) == [(0,)]  # Only a vacuum has counted them again.


def test_a_restored_backup_is_seen_by_a_server_that_keeps_running(
    postgres, shared_gallery, address, ada, bob, tmp_path
):
    def run(program, *arguments):
        subprocess.run([programs() / program, "--dbname", address.url, *arguments], check=True)

    shared_gallery.enroll("Eve", ada[0])
    run("pg_dump", "--schema", address.schema, "--format=custom", "--file", tmp_path / "dump")
    shared_gallery.enroll("Twice", ada[1], force=True)
    shared_gallery.enroll("Thrice", ada[2], force=True)
    shared_gallery.identify(ada[3])
    run("pg_restore", "--clean", "--single-transaction", tmp_path / "dump")
    for name in ("Twice", "Thrice"):  # to the revision that the first has in memory
        Gallery(address).enroll(f"Bob {name}", bob[len(name) - 5], force=True)
    assert roll(shared_gallery).keys() == {"Eve", "Bob Twice", "Bob Thrice"}
    assert shared_gallery.identify(bob[3], top=1).faces[0].candidates[0].person.startswith("Bob")


@pytest.mark.both_databases
def test_a_reader_that_began_earlier_neither_sees_a_newcomer_nor_empties_the_cache(gallery, ada, monkeypatch):
    gallery.enroll("Ada", ada[0])
    embedding = gallery.pipeline.analyse(ada[1]).embeddings
    gallery.identify(ada[1])
    with gallery._store.reading(long=True) as tx:
        assert tx.people.count() == 1
        for number in range(4):
            gallery.enroll(f"Closer {number}", ada[1], force=True)
        gallery.identify(ada[1])
        monkeypatch.setattr(RosterCache, "reset", None)
        assert [[person for person, _ in best] for best in tx.roster.nearest(embedding, 1)] == [[1]]


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_a_fork_leaves_its_parents_connections_alone(shared_gallery, address, ada):
    shared_gallery.enroll("Ada", ada[0])
    parents = query(address, "SELECT pg_backend_pid()")
    if (child := os.fork()) == 0:
        os._exit(query(address, "SELECT pg_backend_pid()") == parents)
    assert os.waitpid(child, 0)[1] == 0 and query(address, "SELECT pg_backend_pid()") == parents
