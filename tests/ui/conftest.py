import multiprocessing
import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from cameras import before_camera, write_film
from faceverify.cli import run
from helpers import free_port, is_listening, wait_until

PATIENCE_MS = 40_000

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def camera_file(ada, tmp_path_factory):
    """What the browser's camera shows, in a loop. It is read whenever the camera is opened."""
    return write_film(tmp_path_factory.mktemp("camera") / "camera.y4m", [before_camera(ada[0])])


@pytest.fixture(scope="module")
def browser(camera_file):
    """One Chromium window, so that the scripts stay cached. It can look up no host."""
    if not (chromium := os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium or Chrome on the PATH, or its path in CHROMIUM")
    flags = [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={camera_file}",
    ]
    flags += ["--disable-quic", "--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        window = playwright.chromium.launch(executable_path=chromium, args=flags)
        context = window.new_context(viewport={"width": 1366, "height": 768}, reduced_motion="reduce")
        context.set_default_timeout(PATIENCE_MS)
        yield context


@pytest.fixture
def page(browser):
    """A fresh visitor. The test fails if the page asks anything of another host."""
    tab, asked = browser.new_page(), []
    tab.on("request", lambda request: asked.append(request.url))
    yield tab
    tab.close()
    assert [url for url in asked if not url.startswith(("http://127.0.0.1:", "data:", "blob:"))] == []


@pytest.fixture(scope="module")
def port():
    return free_port()


@pytest.fixture
def options():
    """More of them for `faceverify ui`; a test overrides this by a parameter."""
    return []


@pytest.fixture
def restart(gallery, port, options):
    """Starts `faceverify ui`, in place of any that it started before. It forks a process that has done the imports."""
    processes, servers = multiprocessing.get_context("forkserver"), []
    processes.set_forkserver_preload(["faceverify.cli", "faceverify_ui.launch"])

    def stop():
        for server in servers:
            server.kill()
            server.join()

    def start():
        stop()
        command = ["ui", "--port", str(port), "--gallery", str(gallery.path), *options]
        servers.append(server := processes.Process(target=run, args=(command,)))
        server.start()
        wait_until(lambda: not server.is_alive() or is_listening(port))
        assert server.is_alive()

    yield start
    stop()


@pytest.fixture
def url(restart, port):
    restart()
    return f"http://127.0.0.1:{port}"
