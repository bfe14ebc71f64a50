"""The compressed search index, reached with synthetic embeddings by lowering the size at which it starts."""

import numpy as np
import pytest

from faceverify import Face, Gallery
from faceverify.gallery.store import NewFace, roster, vectors
from faceverify.models.embedder import unit_length
from helpers import embedding_size, grouped, query

pytestmark = pytest.mark.both_databases


@pytest.fixture
def large(gallery, library, monkeypatch):
    monkeypatch.setattr(vectors, "EXACT_UP_TO", 1000)
    monkeypatch.setattr(vectors, "_UNSAVED_FACES", 100)
    gallery.index(library)
    face = Face((0, 0, 9, 9), ((0, 0),) * 5, 1, None)
    with gallery._store.writing() as tx:
        for row, embedding in enumerate(unit_length(np.random.default_rng(0).normal(size=(4000, embedding_size())))):
            tx.faces.add(row.to_bytes(4), [NewFace(face, embedding, b"")])
    return gallery


def test_the_faces_found_agree_with_exact_search(large):
    with large._store.reading() as tx:
        ids, unit_embeddings = tx.faces.searchable_after(0)
        for probe in unit_embeddings[::200]:
            exact = ids[unit_embeddings @ probe >= (least := 2.8 / len(probe) ** 0.5)]
            assert len(exact) > 1 and set(tx.index.above(probe, least)[0]) == set(exact)
        assert tx.index.estimate_people(lambda faces: 0.6) == pytest.approx(4003, rel=0.05)


def test_a_saved_index_takes_new_faces_without_a_rebuild(large, library, ada, samples, monkeypatch):
    assert len(large.search(ada[0])) >= 4
    monkeypatch.setattr(vectors, "_compressed", None)
    samples[9][0].save(library / "new.png")
    large.index(library)
    with Gallery(large.path) as cold:
        assert cold.search(samples[9][0])[0].photo == str(library / "new.png")


@pytest.mark.parametrize("damage", ["codes = zeroblob(length(codes))", "faces = x'00'", "codes = 7"])
@pytest.mark.sqlite_only
def test_a_damaged_index_is_rebuilt(large, ada, damage):
    expected = large.search(ada[0])
    (saved,) = query(large.path, "SELECT faces, codes FROM search_cache")
    query(large.path, f"UPDATE search_cache SET {damage}")
    with Gallery(large.path) as cold:
        assert cold.search(ada[0]) == expected
    assert query(large.path, "SELECT faces, codes FROM search_cache") == [saved]


def test_forgetting_drops_the_saved_index(large, ada):
    large.enroll("Ada", ada[5:])
    large.search(ada[0])
    large.forget("Ada")
    assert query(large.path, "SELECT * FROM search_cache") == []


def test_forgetting_compresses_no_index_only_to_drop_it(large, ada, monkeypatch):
    monkeypatch.setattr(vectors, "EXACT_UP_TO", 2000)
    monkeypatch.setattr(vectors, "_compressed", None)
    large.enroll("Ada", ada[5:])
    assert large.forget("Ada") >= 9


@pytest.mark.parametrize("count", [1, 3, 9, 40])
def test_the_best_columns_are_those_of_a_full_sort(count):
    scores = np.random.default_rng(0).normal(size=(7, 40)).astype(np.float32)
    assert np.array_equal(roster._best_columns(scores.copy(), count), np.argsort(-scores)[:, :count])


def test_an_index_that_passes_the_limit_saves_the_compressed_form(large, library, samples):
    samples[9][0].save(library / "new.png")
    large.index(library)
    assert query(large.path, "SELECT length(faces) / 8 FROM search_cache") == [(4016,)]


@pytest.mark.parametrize("limit", [1000, 20])
def test_groups_are_the_same_through_the_compressed_index_and_through_cells(limit, large, monkeypatch):
    monkeypatch.setattr(vectors, "EXACT_UP_TO", limit)
    assert sorted(map(len, grouped(large))) == [len("a0 a1 a2 a3 a4")] * 3
