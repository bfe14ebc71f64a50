"""The contract of `Database`, which SQLite and PostgreSQL must both keep."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from faceverify import GalleryError
from faceverify.gallery.names import unaccented
from faceverify.gallery.store import sql
from faceverify.gallery.store.transaction import database_at
from helpers import delete_gallery

pytestmark = pytest.mark.both_databases
ADD_FACE = "INSERT INTO faces (hash, geometry, embedding) VALUES (?1, ?2, ?1) RETURNING id"


@pytest.fixture
def database(location):
    with (opened := database_at(location)).transaction("create"):
        pass
    yield opened
    opened.close()


def ask(database, statement, *values, access="read", **options):
    with database.transaction(access, **options) as db:
        return db.execute(statement, values).fetchall()


def revision(db):
    return db.execute("SELECT revision FROM state").fetchall()[0][0]


def refusal(call, *arguments, **options):
    with pytest.raises(GalleryError) as raised:
        call(*arguments, **options)
    return raised.value.code


def test_only_creating_makes_a_gallery(location):
    strict, lenient = database_at(location), database_at(location, missing_ok=True)
    for access in ("read", "write", "derive"):
        assert refusal(ask, strict, "SELECT 1", access=access) == "no_gallery"
        assert ask(lenient, "SELECT count(*) FROM people", access=access) == [(0,)]
    assert not strict.exists()
    ask(lenient, ADD_FACE, b"", "{}", access="create")
    assert strict.exists() and ask(strict, "SELECT count(*) FROM faces") == [(1,)]


def test_a_deleted_gallery_is_missing_and_its_successor_has_another_origin(database, location, tmp_path):
    origin = database.origin
    with location.open() if not database.is_shared else tmp_path.joinpath("x").open("w"):  # keeps the inode in use
        delete_gallery(location)
        assert refusal(ask, database, "SELECT 1") == "no_gallery" and not database.exists()
        ask(database, "SELECT 1", access="create")
    assert database.origin != origin


def test_several_may_create_one_gallery_at_once(location):
    with ThreadPoolExecutor(4) as pool:
        ids = pool.map(lambda _: ask(database_at(location), ADD_FACE, b"", "{}", access="create")[0][0], range(4))
        assert sorted(ids) == [1, 2, 3, 4]


def test_a_transaction_that_fails_leaves_nothing(database):
    with pytest.raises(KeyError), database.transaction("write") as db:
        db.execute("UPDATE state SET revision = 7")
        raise KeyError
    assert refusal(ask, database, "UPDATE state SET revision = NULL", access="write") == "bad_gallery"
    assert ask(database, "SELECT revision FROM state") == [(0,)]


def test_writers_take_turns_and_each_sees_the_one_before(database, location):
    def count_up(opened):
        for _ in range(10):
            with opened.transaction("write") as db:
                db.execute("UPDATE state SET revision = ?", [revision(db) + 1])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count_up, [database, database, database_at(location), database_at(location)]))
    assert ask(database, "SELECT revision FROM state") == [(40,)]


def test_a_writer_who_cannot_have_a_turn_is_refused_and_a_reader_needs_none(database, location):
    with database.transaction("write", long=True) as db:
        db.execute("UPDATE state SET revision = 7")
        for other in (database, database_at(location)):
            assert refusal(ask, other, "SELECT 1", access="write", wait=False) == "busy"
            assert ask(other, "SELECT revision FROM state") == [(0,)]


def test_a_reader_sees_one_state_throughout(database, location):
    with database.transaction("read", long=True) as db:
        assert revision(db) == 0
        ask(database_at(location), "UPDATE state SET revision = 7 RETURNING 1", access="write")
        assert revision(db) == 0
    assert ask(database, "SELECT revision FROM state") == [(7,)]


def test_values_come_back_as_they_were_given(database):
    values = "'?%s $1 é😀\\", 2**62, 0.1 + 0.2, bytes(range(256)), True, None
    columns = "name, revision, quality, template, stale, metadata"
    with database.transaction("write") as db:
        db.executemany(f"INSERT INTO people ({columns}, key) VALUES (?, ?, ?, ?, ?, ?, '')", iter([values]))
        db.executemany("DELETE FROM people WHERE id = ?", [])
        assert list(db.execute(f"SELECT {columns} FROM people")) == [values]
        assert db.execute("UPDATE people SET photos = ?2 WHERE name = ?1", [values[0], 3]).rowcount == 1


@pytest.mark.parametrize(("numbers", "found"), [([], []), ([2, 2, 2**62], [2]), (range(2, 100_000), [2, 3])])
def test_a_list_of_any_length_is_one_value(database, numbers, found):
    for _ in range(3):
        ask(database, ADD_FACE, b"", "{}", access="write")
    rows = ask(database, f"SELECT id FROM faces WHERE id {sql.AMONG} ORDER BY id", sql.as_json(numbers))
    assert rows == [(number,) for number in found]


def test_the_number_of_a_deleted_face_is_not_given_again(database):
    assert ask(database, sql.LAST_FACE) in ([], [(0,)])
    assert ask(database, ADD_FACE, b"", "{}", access="write") == [(1,)]
    ask(database, "DELETE FROM faces RETURNING id", access="write")
    database.purge(wait=True)
    assert ask(database, sql.LAST_FACE) == [(1,)] and ask(database, ADD_FACE, b"", "{}", access="write") == [(2,)]


def test_text_is_sorted_and_stripped_of_accents_as_python_does(database):
    keys = ["b", "B", "a b", "ab", "a-c", "é", "nguyễn", "مُحَمَّد", "한글", "が", "😀"]
    with database.transaction("write") as db:
        db.executemany("INSERT INTO people (name, key) VALUES ('', ?)", [[key] for key in keys])
    rows = ask(database, f"SELECT key, unaccented(key), {sql.KEY_IS_NOT_ASCII} FROM people ORDER BY key")
    assert rows == [(key, unaccented(key), not key.isascii()) for key in sorted(keys)]


def test_it_can_be_used_again_after_closing_and_from_another_thread(database):
    database.close()
    answers = []
    (thread := threading.Thread(target=lambda: answers.append(ask(database, "SELECT 1")))).start()
    thread.join()
    assert answers == [[(1,)]]
