"""Any sequence of operations agrees with a model of the gallery made of two dicts."""

import contextlib
import random
import shutil
from pathlib import Path

import pytest

from faceverify import FaceVerifyError, Gallery
from helpers import is_sound


@pytest.mark.parametrize("seed", range(6))
def test_random_operations_agree_with_a_simple_model(seed, ada, bob, stranger, other_model, tmp_path):
    rng, folder, gallery = random.Random(seed), tmp_path / "photos", Gallery(tmp_path / "0.db")
    folder.mkdir()
    people, on_disk, indexed = {}, {}, {}
    # Enrolled and indexed photos show different people, so that forgetting leaves the index alone.
    portraits, pictures = ada[:4] + bob[:4], stranger[:4]
    gallery.index(folder)
    for step in range(1, 50):
        name, other = rng.choices("ABC", k=2)
        path, other_path = (folder / f"{number}.png" for number in rng.choices(range(4), k=2))
        match rng.choice(
            ["enroll", "write", "index"] * 3 + ["rename", "merge", "forget", "move", "delete", "migrate", "copy"]
        ):
            case "enroll":
                gallery.enroll(rng.choice([name, f" {name.lower()}"]), photo := rng.choice(portraits), force=True)
                people.setdefault(name, set()).add(photo)
            case "rename":
                with expecting(name in people and (other == name or other not in people)):
                    gallery.rename(name, other)
                    people[other] = people.pop(name)
            case "merge":
                with expecting(name in people and other in people and name != other):
                    gallery.merge(name, other)
                    people[other] |= people.pop(name)
            case "forget":
                with expecting(name in people):
                    gallery.forget(name)
                    del people[name]
            case "write":
                on_disk[path] = rng.choice(pictures)
                shutil.copy(on_disk[path], path)
            case "move" if path in on_disk:
                on_disk[path.replace(other_path)] = on_disk.pop(path)
            case "delete" if on_disk.pop(path, None):
                path.unlink()
            case "index":
                result, kept = gallery.index(folder, prune=True), on_disk.keys() & indexed.keys()
                assert (result.added, result.removed) == (len(on_disk) - len(kept), len(indexed) - len(kept))
                assert result.changed == sum(on_disk[path] != indexed[path] for path in kept)
                indexed = dict(on_disk)
            case "migrate":
                gallery.migrate(rng.choice([None, other_model]))
            case "copy":
                with gallery:
                    gallery.export_to(tmp_path / "export.zip")
                gallery = Gallery(tmp_path / f"{step}.db")
                gallery.import_from(tmp_path / "export.zip")
        assert {person.person.upper(): person.photos for person in gallery.people()} == {
            n: len(p) for n, p in people.items()
        }
        assert gallery.info().faces == sum(map(len, people.values())) + len(set(indexed.values()))
        copies = {Path(match.photo) for match in gallery.search(pictures[0]) if match.similarity > 0.98}
        assert copies == {path for path, source in indexed.items() if source == pictures[0]}
    gallery.close()
    assert is_sound(gallery.path)


def expecting(success):
    return contextlib.nullcontext() if success else pytest.raises(FaceVerifyError)
