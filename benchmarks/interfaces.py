"""Every command, endpoint and page, on small and on large inputs.

Small is 92x112 portraits and a gallery of four. Large is 12-megapixel photos and a gallery of 10,000 people
and 100,000 synthetic faces. It needs Chromium on the PATH, and `faceverify model get minifasnet`.
"""

import itertools
import shutil
import sys
import tempfile
import time
from pathlib import Path

import httpx
import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

import faceverify
from common import FACEVERIFY, timed
from faceverify.media.photos import as_jpeg
from faceverify.media.samples import sample_people
from synthetic import synthetic_gallery

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from helpers import serving

IDLE = """document.querySelector("[data-test-script-state=notRunning]") && !document.querySelector("[data-testid=stFileChip]")"""


def milliseconds(action, rounds=30):
    action()
    seconds = []
    for _ in range(rounds):
        started = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - started)
    return 1000 * np.median(seconds)


def as_from_a_camera(portrait):
    photo = Image.new("RGB", (4000, 3000), "gray")
    photo.paste(portrait.resize((920, 1120)), (1500, 900))
    return Image.blend(photo, Image.effect_noise(photo.size, 40).convert("RGB"), 0.1)


def commands(gallery, a, b):
    export = gallery.path.with_suffix(".zip")
    for arguments in (
        ["detect", a],
        ["embed", a, "--out", gallery.path.with_suffix(".npz")],
        ["enroll", "Ada", b],
        ["verify", b, "--person", "Ada"],
        ["identify", b],
        ["liveness", b],
        ["blur", b, "--except", "Ada", "--out", gallery.path.with_suffix(".blurred")],
        ["search", "--person", "Ada"],
        ["search", "--person", "Ada", "--maybe"],
        ["audit", "Ada"],
        ["people", "expire", "--unused-for", "1", "--dry-run"],
        ["gallery", "erasures"],
        ["people", "list"],
        ["gallery", "info"],
        ["groups"],
        ["gallery", "write-xmp"],
        ["gallery", "export", export],
        ["gallery", "import", export],
        ["people", "rename", "Ada", "ADA"],
        ["undo"],
        ["people", "forget", "Ada", "--yes"],
    ):
        words = " ".join(
            word for word in arguments if isinstance(word, str) and word not in ("Ada", "ADA", "1", "--out", "--yes")
        )
        yield f"`{words}`", 1000 * timed(*FACEVERIFY, *arguments, "--gallery", gallery.path).seconds


def endpoints(gallery, a, b):
    a, b = a.read_bytes(), b.read_bytes()
    expiry = {"unused_for": 1, "dry_run": True}
    enrolment = {"data": {"person": "Ada"}, "files": {"photos": a}}
    with serving("serve", "--gallery", gallery.path) as url, httpx.Client(base_url=url, trust_env=False) as api:
        for name, direct, request in (
            ("verify", lambda: faceverify.verify(a, b), lambda: api.post("/verify", files={"a": a, "b": b})),
            ("detect", lambda: faceverify.detect(b), lambda: api.post("/detect", files={"photo": b})),
            ("embed", lambda: faceverify.embed(b), lambda: api.post("/embed", files={"photo": b})),
            ("enroll", lambda: gallery.enroll("Ada", a), lambda: api.post("/enroll", **enrolment)),
            ("identify", lambda: gallery.identify(b), lambda: api.post("/identify", files={"photo": b})),
            ("search", lambda: gallery.search(b), lambda: api.post("/search", files={"photo": b})),
            ("liveness", lambda: faceverify.liveness(b), lambda: api.post("/liveness", files={"photo": b})),
            ("people", gallery.people, lambda: api.get("/people")),
            ("audit", lambda: gallery.audit("Ada"), lambda: api.get("/audit", params={"person": "Ada"})),
            ("people/expire", lambda: gallery.expire(**expiry), lambda: api.post("/people/expire", data=expiry)),
            ("erasures", gallery.erasures, lambda: api.get("/erasures")),
        ):
            yield f"Library `{name}`", milliseconds(direct)
            yield f"HTTP `/{name}`", milliseconds(lambda request=request: request().raise_for_status())
    watcher, tenths = gallery.watcher(), itertools.count()
    yield "Library `watcher`, a frame", milliseconds(lambda: watcher.update(next(tenths) / 10, b))
    out = gallery.path.with_suffix(".copies")
    yield "Library `blur`", milliseconds(lambda: gallery.blur(b, out, except_="Ada"), 10)


def pages(gallery, a, b):
    with serving("ui", "--gallery", gallery.path) as url, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(90_000)

        def click(target, answer):
            page.wait_for_timeout(700)
            page.wait_for_function(IDLE)
            started = time.perf_counter()
            target() if callable(target) else target.dispatch_event("click")
            page.wait_for_function("text => document.body.innerText.includes(text)", arg=answer)
            return 1000 * (time.perf_counter() - started)

        def link(name):
            return page.get_by_role("link", name=name, exact=True)

        def choice(name):
            return page.get_by_role("radiogroup").get_by_text(name, exact=True)

        def upload(path):
            return lambda: page.locator("input[type=file]").first.set_input_files(path)

        for _ in range(2):  # The first round fills the browser's cache and the server's.
            page.goto(url)
            times = {"People": click(link("People"), "Ada"), "Model": click(link("Model"), "How often is it wrong")}
            times["Verify"] = click(link("Verify"), "the answer appears")
            click(upload(a), a.name)
            times["Verify, an upload to its verdict"] = click(upload(b), "Same person")
            page.get_by_text("Advanced").click()
            times["Verify, a click"] = click(choice("1 in 100"), "1 in 100 ")
            times["Identify"] = click(link("Identify"), "gets their name")
            times["Identify, an upload to its names"] = click(upload(b), "Ada")
            click(link("Enrol"), "Type a name")
            page.get_by_role("textbox", name="Name").fill("Ada")
            page.keyboard.press("Enter")
            click(upload([a, b]), b.name)
            times["Enrol, a click"] = click(page.get_by_role("button", name="Enrol", exact=True), "Ada now has")
            times["Gallery, photos"] = click(link("Gallery"), "pictures")
            times["Gallery, search"] = click(page.get_by_role("tab", name="Search").click, "Say whom")
            times["Gallery, groups"] = click(page.get_by_role("tab", name="Groups").click, "largest first")
        yield from ((f"Page {name}", value) for name, value in times.items())


if __name__ == "__main__":
    portraits, columns = sample_people()[5], []
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name, "photos")).mkdir()
        for letter, portrait in zip("abcd", portraits, strict=False):
            portrait.save(folder / f"{letter}.png")
        jpeg = as_jpeg(np.asarray(portraits[0].convert("RGB").resize((112, 112))))
        for letter, portrait in zip("ab", portraits, strict=False):
            as_from_a_camera(portrait).save(Path(name, f"{letter}.jpg"), quality=92)
        for count, a, b in (
            (0, folder / "a.png", folder / "b.png"),
            (100_000, Path(name, "a.jpg"), Path(name, "b.jpg")),
        ):
            with synthetic_gallery(Path(name, f"{count}.db"), count, count // 10, jpeg) as gallery:
                gallery.enroll("Ada", folder / "a.png", force=True)
                gallery.index(folder)
                gallery.groups()
                given = (gallery, a, b)
                columns.append(dict([*endpoints(*given), *pages(*given), *commands(*given)]))
    print("| Milliseconds | Small | Large |\n| --- | --- | --- |")
    for title in columns[0]:
        print(f"| {title} |", *(f"{column[title]:,.{int(column[title] < 20)}f} |" for column in columns))
