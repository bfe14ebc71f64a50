"""Files that release 0.3.0 wrote. tests/fixtures/README.md says what is in them."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

from faceverify import Gallery
from faceverify.models.model import Model
from helpers import embedding_size, exported, grouped, is_sound, query, roll, stems

WRITTEN = Path(__file__).parent.parent / "fixtures" / "b5fc2f7"


@pytest.fixture
def old(tmp_path):
    return Path(shutil.copy(WRITTEN / "gallery.db", tmp_path))


def assert_whole(gallery, ada, bob, size):
    assert [gallery.identify(photo).faces[0].person for photo in (ada[6], bob[6])] == ["Ada 名", "Bob"]
    assert query(gallery.path, "SELECT DISTINCT length(embedding) / 4 FROM faces") == [(size,)]
    assert query(gallery.path, "SELECT DISTINCT length(template) / 4 FROM people") == [(size,)]
    assert roll(gallery) == {"Ada 名": 2, "Bob": 2} and gallery.person(id="zQ7").metadata == {"team": ["red"]}
    assert (gallery.info().photos, gallery.info().faces) == (12, 13) and stems(gallery.faces_of("Bob")) == ["b0", "b1"]
    assert stems(gallery.search(id="zQ7")) == ["a0", "a1"]
    assert "s0 s1" in grouped(gallery) and list(grouped(gallery, ignored=True)) == ["s2 s3"]
    counted = ("names WHERE from_tag", "forgotten", "regions")
    assert [query(gallery.path, f"SELECT count(*) FROM {rows}")[0][0] for rows in counted] == [1, 2, 2]
    assert [folder.folder for folder in gallery.folders()] == ["/photos"] and is_sound(gallery.path)


def test_a_gallery_follows_the_shipped_model_with_every_name_and_its_history(old, ada, bob):
    query(old, "UPDATE state SET model = 'an earlier model'")
    with Gallery(old) as opened:
        assert_whole(opened, ada, bob, embedding_size())
        assert opened.info().fingerprint == Model().fingerprint
        assert opened.undo().action == "rename" and roll(opened) == {"Ada 名": 2, "Robert": 2}


def test_a_gallery_moves_to_embeddings_of_another_size(old, other_model, ada, bob):
    with Gallery(old) as opened:
        opened.migrate(other_model)
        assert_whole(opened, ada, bob, 2 * embedding_size())


def test_an_export_opens_whole(gallery, ada, bob):
    for _ in range(2):
        gallery.import_from(WRITTEN / "export.zip")
        assert_whole(gallery, ada, bob, embedding_size())


def test_a_new_export_says_what_that_release_said(old, tmp_path, monkeypatch):
    monkeypatch.setattr("time.time", lambda: 4e9)

    def records(files):
        return {name: list(map(json.loads, lines.splitlines())) for name, lines in files.items()}

    with Gallery(old) as opened, zipfile.ZipFile(WRITTEN / "export.zip") as earlier:
        theirs = {name: earlier.read(name) for name in earlier.namelist()}
        added = {
            "format.jsonl": {"faceverify_gallery": 3, "model": None},
            "people.jsonl": {"enrolled_at": 4e9, "matched_at": None},
            "folders.jsonl": {"exclusions": []},
            "photos.jsonl": {"misplaced_tags": [], "listed": [], "picture": None},
            "forgotten.jsonl": {"signature": None},
        }
        expected = {name: [one | added.get(name, {}) for one in some] for name, some in records(theirs).items()}
        expected["people.jsonl"][0]["former_names"], expected["people.jsonl"][1]["former_names"] = [], ["Robert"]
        for photo in expected["photos.jsonl"]:
            if any(mark["hash"] == photo["hash"] for mark in expected["forgotten.jsonl"]):
                photo["detector"] = None  # The next index looks again, to give the mark its signature.
        assert records(exported(opened, tmp_path / "new.zip")) == expected | {"audit.jsonl": []}


def test_its_sidecars_are_known_as_ours_and_cleaned(old, samples, tmp_path):
    photos = shutil.copytree(WRITTEN / "sidecars", tmp_path / "photos/2019")
    for name, (person, number) in {"a0": (5, 0), "b0": (13, 0), "b1": (13, 1)}.items():
        samples[person][number].save(photos / f"{name}.pgm")
    with Gallery(old) as opened:
        assert opened.index(photos).tagged == 0 and roll(opened) == {"Ada 名": 2, "Bob": 2}
        opened.remove_folder("/photos")
        opened.forget(id="zQ7")
    assert "Ada" not in (photos / "a0.pgm.xmp").read_text()
