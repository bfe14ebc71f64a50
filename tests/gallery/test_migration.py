import json
import shutil
from dataclasses import asdict, replace

import pytest

from faceverify import Gallery, GalleryError, ModelError, verify
from faceverify.evaluation.calibrate import calibrate
from faceverify.gallery.store import model as model_tables
from faceverify.models.model import SHIPPED_MODEL, Model, write_model
from helpers import cli, embedding_size, kill_at, query

pytestmark = pytest.mark.both_databases


@pytest.fixture
def filled(gallery, library, ada):
    gallery.enroll("Ada", ada[5:])
    gallery.index(library)
    return gallery


def as_if_shipped_earlier(gallery, model):
    gallery.migrate(model)
    query(gallery.path, "UPDATE state SET model_folder = NULL")


def sizes(gallery):
    return {size for (size,) in query(gallery.path, "SELECT length(embedding) / 4 FROM faces")}


def test_models_never_mix_and_migration_needs_no_originals(filled, other_model, library, ada):
    with Gallery(filled.path, model=other_model) as mixed, pytest.raises(GalleryError, match="migrate"):
        mixed.enroll("Ada", ada[0])
    people, found = filled.people(), {match.face for match in filled.search(person="Ada")}
    shutil.rmtree(library)
    with Gallery(filled.path) as elsewhere:
        assert elsewhere.search(ada[1]) and elsewhere.identify(ada[1]).faces[0].person
        assert filled.migrate(other_model) == filled.info().faces and sizes(filled) == {2 * embedding_size()}
        assert elsewhere.identify(ada[1]).faces[0].person and elsewhere.search(ada[1])
    assert (filled.people(), {match.face for match in filled.search(person="Ada")}) == (people, found)


def test_the_target_is_the_model_given_and_a_bare_migrate_keeps_a_custom_one(filled, other_model):
    with Gallery(filled.path, model=other_model) as opened:
        opened.migrate()
    migrate = ["gallery", "migrate", "--gallery", filled.path, "--json"]
    assert cli(*migrate).rows[0]["model"] == "wider"
    assert cli(*migrate, "--model", "vgg16-face").rows[0]["model"] == "vgg16-face"


def test_a_gallery_whose_model_is_gone_says_so_and_can_still_be_moved(filled, other_model, ada, tmp_path):
    filled.migrate(shutil.copytree(other_model, tmp_path / "model"))
    shutil.rmtree(tmp_path / "model")
    where = ["--gallery", filled.path]
    assert cli("identify", ada[0], *where).is_refusal("--model vgg16-face")
    assert cli("gallery", "migrate", *where).is_refusal("not a model folder") and cli("people", "list", *where).out
    assert cli("gallery", "migrate", "--model", "vgg16-face", *where).code == 0 and filled.verify(ada[0], "Ada")


def test_a_gallery_is_not_moved_to_a_damaged_copy_of_its_model(filled, ada, tmp_path):
    copy = shutil.copytree(SHIPPED_MODEL, tmp_path / "copy")
    (copy / "model.onnx").write_bytes(b"cut short")
    with pytest.raises(ModelError, match="damaged"):
        filled.migrate(copy)
    assert Gallery(filled.path).verify(ada[1], "Ada")


def test_a_gallery_keeps_to_the_calibration_that_it_was_moved_to(filled, people_folder, ada, tmp_path):
    calibrate(people_folder, tmp_path / "model", far=0.01)
    filled.migrate(tmp_path / "model")
    with Gallery(filled.path) as reopened:
        assert reopened.pipeline.model.calibration == Model(tmp_path / "model").calibration
        assert reopened.identify(ada[0]).estimated  # The shipped calibration reaches the rate, and this one does not.


@pytest.fixture
def strict(filled, tmp_path):
    """The shipped network with higher thresholds, which the gallery was moved to."""
    shipped = Model()
    calibration = replace(shipped.calibration, thresholds=[0.99] * len(shipped.calibration.rates))
    folder, network = tmp_path / "strict", shipped.card.network
    write_model(folder, network, shipped.preprocessing, calibration, shipped.card.fields, shipped.cohort)
    filled.migrate(folder)
    return folder


def test_the_thresholds_stay_when_their_folder_is_moved_and_through_an_export(filled, strict, ada, tmp_path):
    strict.rename(tmp_path / "elsewhere")
    filled.export_to(tmp_path / "all.zip")
    with Gallery(tmp_path / "copy.db") as copy:
        copy.import_from(tmp_path / "all.zip")
    for path in (filled.path, tmp_path / "copy.db"):
        with Gallery(path) as reopened:
            assert reopened.verify(ada[0], "Ada").decision == "undecided"
    assert verify(ada[0], ada[5]).decision == "same"


def test_a_gallery_of_format_2_whose_calibration_is_gone_refuses(filled, strict, ada, tmp_path):
    query(filled.path, "UPDATE state SET calibration = NULL")
    moved = strict.rename(tmp_path / "elsewhere")
    verifying = "verify", ada[0], "--person", "Ada", "--json", "--gallery", filled.path
    assert cli(*verifying).is_refusal(f"no longer in {strict}")
    assert cli(*verifying, "--model", moved).rows[0]["decision"] == cli(*verifying).rows[0]["decision"] == "undecided"


def test_an_export_brings_its_model_to_a_new_gallery_or_says_which_it_needs(filled, other_model, tmp_path):
    filled.migrate(folder := shutil.copytree(other_model, tmp_path / "model"))
    filled.export_to(tmp_path / "all.zip")

    def imported(name, *options):
        return cli("gallery", "import", tmp_path / "all.zip", "--gallery", tmp_path / name, "--json", *options)

    assert imported("one.db").rows[0]["model"] == "wider"
    moved = folder.rename(tmp_path / "moved")
    assert imported("two.db").is_refusal('needs the model "wider"') and not (tmp_path / "two.db").exists()
    assert imported("two.db", "--model", moved).rows[0]["model"] == "wider"
    assert imported("three.db", "--model", "vgg16-face").rows[0]["model"] == "vgg16-face"


@pytest.mark.sqlite_only
def test_the_move_to_a_new_release_shows_progress_and_lets_readers_in(filled, other_model, ada, monkeypatch):
    as_if_shipped_earlier(filled, other_model)
    monkeypatch.setattr(model_tables, "_STAGED_AT_ONCE", 5)
    seen = []
    with Gallery(
        filled.path, on_migration=lambda done, total: seen.append((done / total, len(upgraded.people())))
    ) as upgraded:
        assert upgraded.pipeline.model.is_shipped and seen == [] and sizes(upgraded) == {2 * embedding_size()}
        assert upgraded.verify(ada[1], "Ada") and upgraded.info().fingerprint == Model().fingerprint
    assert len(seen) > 3 and seen == sorted(seen) and seen[-1] == (1, 1) and sizes(filled) == {embedding_size()}


def test_a_shared_gallery_moves_to_a_new_release_only_when_it_is_told_to(address, other_model, ada):
    with Gallery(address) as gallery:
        gallery.enroll("Ada", ada[:3])
        as_if_shipped_earlier(gallery, other_model)
    for command in (["serve"], ["identify", ada[3]], ["enroll", "Ada", ada[3]]):
        assert cli(*command, "--gallery", address).is_refusal("faceverify gallery migrate")
    assert sizes(gallery) == {2 * embedding_size()} and cli("gallery", "migrate", "--gallery", address).code == 0
    assert sizes(gallery) == {embedding_size()} and Gallery(address).verify(ada[3], "Ada")


def test_a_shared_gallery_keeps_the_thresholds_of_the_release_that_made_it(address, ada):
    Gallery(address).enroll("Ada", ada[:3])
    shipped = Model().calibration
    earlier = json.dumps(asdict(replace(shipped, thresholds=[0.99] * len(shipped.rates))))
    query(address, "UPDATE state SET calibration = ?", earlier)
    assert Gallery(address).verify(ada[3], "Ada").decision == "undecided"
    assert query(address, "SELECT calibration FROM state") == [(earlier,)]
    Gallery(address).migrate()
    assert Gallery(address).verify(ada[3], "Ada").decision == "same"


def test_a_killed_migration_resumes_and_takes_in_new_faces(filled, other_model, ada):
    kill_at("UPDATE faces SET embedding", "gallery", "migrate", "--model", other_model, "--gallery", filled.path)
    assert sizes(filled) == {embedding_size()} and filled.enroll("Ada", ada[0])[0].enrolled
    shares = []
    filled.migrate(other_model, lambda done, total: shares.append(done / total))
    assert shares[0] > 0.9 and sizes(filled) == {2 * embedding_size()} and filled.verify(ada[1], "Ada")
