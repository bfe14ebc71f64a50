import contextlib
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from faceverify.server import Service, create_app


@pytest.fixture
def start(gallery):
    """Starts an application on the `gallery` fixture's file, and gives a client that sends its secret."""
    with contextlib.ExitStack() as stack:

        def started(**settings):
            headers = {"Authorization": f"Bearer {settings['secret']}"} if "secret" in settings else {}
            app = create_app(Service(gallery.path, **settings))
            return stack.enter_context(TestClient(app, base_url="http://127.0.0.1", headers=headers))

        yield started


@pytest.fixture
def api(start):
    return start()


@pytest.fixture(scope="session")
def uploads():
    """Each is named by its whole path, so that answers can be compared with the CLI's."""
    return lambda **fields: [
        (field, (str(path), Path(path).read_bytes()))
        for field, paths in fields.items()
        for path in (paths if isinstance(paths, list) else [paths])
    ]


@pytest.fixture(scope="session")
def secret():
    return "correct horse battery staple"
