"""Galleries, exports and model folders that releases 0.3.0 and 0.4.1 wrote, with one step of every kind."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from faceverify import Gallery
from faceverify.models.model import Model
from helpers import is_sound, kill_at, query, stems

FIXTURES = Path(__file__).parent.parent / "fixtures"


@pytest.fixture(params=["b393bd9", "e499983"])
def written_by(request):
    return FIXTURES / request.param


@pytest.fixture
def old(written_by, tmp_path):
    return Path(shutil.copy(written_by / "gallery.db", tmp_path))


@pytest.fixture
def steps(written_by):
    """Each with what that release listed before it; the last stands for the end."""
    return json.loads((written_by / "states.json").read_text())


def state(gallery):
    groups, ignored = (
        [stems(gallery.faces(one.faces)) for one in gallery.groups(ignored=way)] for way in (False, True)
    )
    people = [[one.person, one.id, one.metadata, stems(gallery.faces_of(one.person))] for one in gallery.people()]
    return {"people": people, "groups": sorted(group for group in groups if group[0][0] == "s"), "ignored": ignored}


def test_every_step_of_that_release_is_taken_back_to_what_it_listed(old, steps):
    with Gallery(old) as upgraded:
        assert state(upgraded) == steps.pop()["before"]
        for step in reversed(steps):
            assert (upgraded.undo().action, state(upgraded)) == (step["action"], step["before"])
        assert upgraded.last_step() is None and is_sound(old)
    owners = "SELECT name, count(*) FROM regions JOIN people ON id = person GROUP BY name"
    assert query(old, owners) == [("A. L.", 1), ("Ada 名", 1), ("Robert", 1)]


def test_a_kill_during_the_upgrade_loses_no_step(old, steps):
    kill_at("DROP TABLE history_people", "people", "list", "--gallery", old)
    with Gallery(old) as upgraded:
        assert (upgraded.undo().action, state(upgraded)) == ("rename", steps[-2]["before"])


def test_forgetting_reaches_the_names_in_the_old_steps(old, steps):
    with Gallery(old) as upgraded:
        upgraded.remove_folder("/photos")
        upgraded.forget("Ada 名")
    assert not [trace for trace in (b"Ada", b"A. L.", b".ada", b"zQ7") if trace in old.read_bytes()]


def test_an_export_opens_whole(written_by, steps, gallery, ada):
    gallery.import_from(written_by / "export.zip")
    assert state(gallery) == steps[-1]["before"] and gallery.verify(ada[6], id="zQ7")
    assert (gallery.info().photos, gallery.info().faces) == (11, 13)


@pytest.mark.parametrize("written_by", [FIXTURES / commit for commit in ("b393bd9", "e499983", "1e99c1a")])
def test_a_model_folder_gives_the_embedding_that_it_gave(written_by, samples):
    model, crop = Model(written_by / "model"), np.asarray(samples[0][0].convert("RGB").resize((112, 112)))
    expected = json.loads((written_by / "model/embedding.json").read_text())
    assert model.embed([crop])[0, :8] == pytest.approx(expected, abs=1e-4)
    assert model.calibration.thresholds == model.card.fields["calibration"]["thresholds"]
