"""Using a grid of photos or faces, and its viewer, as a visitor does."""

import io
import re
import zipfile

from playwright.sync_api import expect

from browsing import button, settle


def tab(page, title):
    (chosen := page.get_by_role("tab", name=title, exact=True)).click()
    expect(chosen).to_have_attribute("aria-selected", "true")
    settle(page)


def tiles(page):
    return page.locator(".fv-tile")


def tile(page, start):
    """By the start of its file's name, or of its person's."""
    return page.get_by_role("option", name=re.compile(f"^{re.escape(start)}")).and_(tiles(page))


def tick(page, *starts):
    for start in starts:
        tile(page, start).locator(".fv-tick").click()
        expect(tile(page, start)).to_have_attribute("aria-selected", "true")


def viewer(page):
    return page.get_by_role("dialog", name="Photo")


def type_name(page, name):
    """Into whatever has the focus, at a good typist's speed."""
    page.keyboard.type(name, delay=40)
    page.keyboard.press("Enter")


def saved(page, control):
    with page.expect_download() as download:
        (button(page, control) if isinstance(control, str) else control).click()
    return download.value.path().read_bytes()


def unzipped(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}
