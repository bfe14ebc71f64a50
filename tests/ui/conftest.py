import os
import shutil

import numpy as np
import pytest
from PIL import ImageOps
from playwright.sync_api import expect, sync_playwright

from helpers import serving

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser(samples, tmp_path_factory):
    """Chromium, with a camera that shows Ada."""
    if not (chromium := os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium or Chrome on the PATH, or its path in CHROMIUM")
    video = tmp_path_factory.mktemp("camera") / "ada.y4m"
    frame = np.asarray(ImageOps.pad(samples[5][0], (320, 240), color="gray")).tobytes() + b"\x80" * (320 * 240 // 2)
    video.write_bytes(b"YUV4MPEG2 W320 H240 F10:1 Ip A1:1 C420jpeg\n" + b"FRAME\n" + frame)
    flags = [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={video}",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*flags, "--disable-quic"])


@pytest.fixture
def page(browser):
    """A fresh visitor. The test fails if the page asks anything of another host."""
    context, elsewhere = browser.new_context(viewport={"width": 1100, "height": 1400}), []

    def is_elsewhere(url):
        return not url.startswith(("http://127.0.0.1:", "data:", "blob:"))

    context.route(is_elsewhere, lambda route: (elsewhere.append(route.request.url), route.abort()))
    yield context.new_page()
    context.close()
    assert elsewhere == []


@pytest.fixture
def url(gallery):
    with serving("ui", "--gallery", gallery.path) as address:
        yield address
