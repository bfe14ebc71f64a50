"""The web UI's grids in Chromium, on a gallery of 20,000 pictures of 12 megapixels. docs/performance.md has the results.

    python benchmarks/grid.py [--pictures 20000]

Each time is from a click until every picture in the window is drawn. The embeddings are synthetic.
"""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

from common import FACEVERIFY, options, print_table
from faceverify.gallery.photos.survey import stamp_of
from faceverify.gallery.store import IndexedPhoto
from faceverify.media.photos import as_jpeg
from faceverify.media.samples import sample_people
from synthetic import with_faces_found

DRAWN = """(kind) => {
    const inView = (image) => image.getBoundingClientRect().bottom > 0 && image.getBoundingClientRect().top < innerHeight;
    const images = [...document.querySelectorAll(`.fv-of-${kind} .fv-tile img`)].filter(inView);
    return images.length > 5 && images.every((image) => image.naturalWidth);
}"""


def make_gallery(scratch, count):
    """The files are links to one JPEG of about 3 MB, but the gallery takes each for another photo, with one face."""
    portrait = sample_people()[5][0].convert("RGB")
    grain = np.random.default_rng(0).integers(0, 16, (3000, 4000, 3), np.uint8)
    Image.fromarray(np.asarray(portrait.resize((4000, 3000))) // 2 + grain).save(photo := scratch / "a.jpg", quality=90)
    (folder := scratch / "photos").mkdir()
    for number in range(count):
        os.link(photo, folder / f"IMG_{number:05}.jpg")
    pictures = [([number.to_bytes(32)], [number % (count // 20)]) for number in range(count)]
    crop = as_jpeg(np.asarray(portrait.resize((112, 112))))
    with with_faces_found(scratch / "gallery.db", pictures, count // 20, crop) as gallery:
        with gallery._store.writing() as tx:
            tx.folders.add(str(folder))
            for number, path in enumerate(sorted(folder.iterdir())):
                taken = f"{2010 + number % 15}-{1 + number // 15 % 12:02}-01T12:00:00"
                tx.photos.put(IndexedPhoto(str(path), number.to_bytes(32), stamp_of(path.stat()), taken), fresh=False)
        for number, group in enumerate(gallery.groups(limit=20)):
            gallery.name_faces(group.faces[:3], f"Person {number}", force=True)
        return gallery.path


def processor_seconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def measured(page, server):
    def timed(title, act, kind="photos"):
        page.wait_for_timeout(6000)  # The rows just out of view are still being fetched.
        start, used = time.perf_counter(), processor_seconds(server.pid)
        act()
        page.wait_for_function(DRAWN, arg=kind)
        return title, f"{time.perf_counter() - start:.2f}", f"{processor_seconds(server.pid) - used:.2f}"

    def link(name):
        return page.get_by_role("link", name=name, exact=True).click

    def scroll():
        page.locator(".fv-sheet").evaluate("sheet => sheet.scrollIntoView({block: 'center'})")

    for title in ("Photos, the first time", "Photos, again"):
        timed("", link("People"), "people")
        yield timed(title, link("Gallery"))
    yield timed("A jump to photos that have no thumbnail yet", scroll)
    yield timed("Unnamed faces", page.get_by_role("tab", name="Unnamed").click, "faces")


def main():
    count = options(__doc__, pictures=20_000).pictures
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        gallery = make_gallery(Path(scratch), count)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        command = [*FACEVERIFY, "ui", "--gallery", gallery, "--port", str(port)]
        with subprocess.Popen(command) as server:
            try:
                while server.poll() is None and not is_listening(port):
                    time.sleep(0.2)
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 1366, "height": 768})
                page.set_default_timeout(120_000)
                page.goto(f"http://127.0.0.1:{port}")
                print_table(["Screen", "Seconds", "The server's processor seconds"], list(measured(page, server)))
            finally:
                server.kill()


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


if __name__ == "__main__":
    main()
