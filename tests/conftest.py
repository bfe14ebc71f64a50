import itertools
import os
import shutil
import signal
from importlib.util import find_spec
from pathlib import Path

import pytest

import faceverify
from cameras import LIVENESS_MODEL
from faceverify.gallery.store import location_of
from faceverify.media.samples import group_photo, sample_people
from forms import FORMS, UNREADABLE
from helpers import blank, tinted, write_wider_model
from made_up import Maker
from postgres_cluster import PASSWORD, Cluster, programs

_SCHEMAS = itertools.count()


def pytest_configure():
    """A shell's background job ignores Ctrl-C, and so would every process that a test starts and then interrupts."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True, scope="session")
def own_models_and_their_makers_are_out_of_reach(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for variable in ("FACEVERIFY_MODELS", "FACEVERIFY_MODEL_SOURCE"):
            patch.setenv(variable, str(tmp_path_factory.mktemp("empty")))
        yield


@pytest.fixture(autouse=True)
def own_gallery_is_out_of_reach(tmp_path, monkeypatch):
    monkeypatch.setenv("FACEVERIFY_MODELS", str(tmp_path / "installed"))
    monkeypatch.setenv("FACEVERIFY_GALLERY", str(tmp_path / "default.db"))
    monkeypatch.delenv("FACEVERIFY_SECRET", raising=False)
    monkeypatch.delenv("FACEVERIFY_COLLECTIONS", raising=False)
    monkeypatch.delenv("FACEVERIFY_LIVENESS_MODEL", raising=False)


@pytest.fixture
def liveness_model(own_gallery_is_out_of_reach, monkeypatch):
    monkeypatch.setenv("FACEVERIFY_LIVENESS_MODEL", str(LIVENESS_MODEL))


@pytest.fixture(scope="session")
def shared():
    if not (folder := os.environ.get("FACEVERIFY_TEST_DATA")):
        pytest.skip("needs third-party photos: set FACEVERIFY_TEST_DATA to a folder with photos/ and formats/")
    return Path(folder)


@pytest.fixture(scope="session")
def samples():
    """Grey portraits of 26 people whom the models never saw."""
    return sample_people()


@pytest.fixture(scope="session")
def people_folder(samples, tmp_path_factory):
    root = tmp_path_factory.mktemp("people")
    for person, pictures in enumerate(samples):
        (root / f"p{person:02}").mkdir()
        for number, picture in enumerate(pictures):
            picture.save(root / f"p{person:02}" / f"{number}.png")
    return root


@pytest.fixture(scope="session")
def ada(people_folder):
    return sorted(map(str, (people_folder / "p05").iterdir()))


@pytest.fixture(scope="session")
def bob(people_folder):
    return sorted(map(str, (people_folder / "p13").iterdir()))


@pytest.fixture(scope="session")
def stranger(people_folder):
    return sorted(map(str, (people_folder / "p06").iterdir()))


@pytest.fixture(scope="session")
def portrait(samples):
    """Ada's first photo, in colour and twice the size."""
    return tinted(samples[5][0]).resize((184, 224))


@pytest.fixture(scope="session")
def saved_forms(portrait, tmp_path_factory):
    """That portrait in every form, under awkward names whose extension says nothing."""
    folder = tmp_path_factory.mktemp("forms")
    for name, save in FORMS.items():
        (folder / f"{name} é写😀.JPG").write_bytes(save(portrait))
    return sorted(folder.iterdir())


@pytest.fixture(scope="session")
def unreadable(tmp_path_factory):
    """Paths, each with what its refusal must say."""
    folder = tmp_path_factory.mktemp("unreadable")
    for number, (content, _) in enumerate(UNREADABLE):
        (folder / f"{number}.jpg").write_bytes(content)
    return {folder / f"{number}.jpg": cause for number, (_, cause) in enumerate(UNREADABLE)}


@pytest.fixture(scope="session")
def group(samples, tmp_path_factory):
    """Ada, a stranger and Bob, from the left."""
    path = tmp_path_factory.mktemp("group") / "group.png"
    group_photo([samples[5][3], samples[6][0], samples[13][3]]).save(path)
    return str(path)


@pytest.fixture(scope="session")
def no_face(tmp_path_factory):
    path = tmp_path_factory.mktemp("blank") / "sky.png"
    blank().save(path)
    return str(path)


def pytest_generate_tests(metafunc):
    marks = {mark.name for mark in metafunc.definition.iter_markers()}
    if "both_databases" in marks and "sqlite_only" not in marks and "location" in metafunc.fixturenames:
        metafunc.parametrize("location", ["sqlite", "postgres"], indirect=True)


@pytest.fixture(scope="session")
def postgres():
    """One server for each worker. Tests keep apart by schema."""
    if not (programs() and find_spec("psycopg")):
        missing = pytest.fail if os.environ.get("FACEVERIFY_TEST_POSTGRES") else pytest.skip
        missing("needs PostgreSQL's server programs, and the postgres extra")
    # Each gallery is a hundred files, which a disk takes up to half a second to delete.
    in_memory = Path("/dev/shm").is_dir() and shutil.disk_usage("/dev/shm").free > 2**32
    with Cluster("/dev/shm" if in_memory else None, fsync="off", autovacuum="off", max_wal_size="128MB") as cluster:
        yield cluster


@pytest.fixture(autouse=True, scope="session")
def password_for_commands():
    """As text, an address has none. The UI's processes keep the environment of the first test that started one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PGPASSWORD", PASSWORD)
        yield


@pytest.fixture
def address(postgres):
    """Of a gallery that does not exist yet."""
    return location_of(postgres.url(f"test{next(_SCHEMAS)}"))


@pytest.fixture
def location(request, tmp_path):
    if getattr(request, "param", "sqlite") == "postgres":
        return request.getfixturevalue("address")
    (tmp_path / "home").mkdir()
    return tmp_path / "home" / "gallery.db"


@pytest.fixture
def gallery(location):
    with faceverify.Gallery(location) as opened:
        yield opened


@pytest.fixture(scope="session")
def real_face(ada):
    return faceverify.Pipeline().analyse(ada[0])


@pytest.fixture
def make(gallery, real_face):
    return Maker(gallery, real_face)


@pytest.fixture
def library(tmp_path, ada, bob, stranger):
    """A folder to index, with five photos each of three people."""
    root = tmp_path / "library"
    root.mkdir()
    for letter, paths in zip("abs", (ada, bob, stranger), strict=True):
        for number, path in enumerate(paths[:5]):
            shutil.copy(path, root / f"{letter}{number}.png")
    return root


@pytest.fixture(scope="session")
def other_model(tmp_path_factory):
    return write_wider_model(tmp_path_factory.mktemp("model"))
