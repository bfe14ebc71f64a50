"""Using the web UI as a visitor does."""

import re
from pathlib import Path

from playwright.sync_api import expect

from helpers import cli

AWKWARD = '<b>Zoë</b> **"O\'Neil"** :smile: [x](http://a.example) 李 مريم'


def settle(page, pause=200):
    """Wait until the server has answered the last change."""
    page.wait_for_timeout(pause)
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")


def visit(page, title):
    page.get_by_role("link", name=title, exact=True).click()
    expect(page.get_by_role("heading", name=title, exact=True)).to_be_visible()
    settle(page)


def type_in(page, label, text):
    box = page.get_by_label(label).and_(page.locator("input:not([type=radio])")).first
    box.fill(str(text))
    box.press("Enter")
    settle(page)


def choose(page, text, which=0):
    page.get_by_text(text, exact=True).filter(visible=True).nth(which).click()
    settle(page)


def button(page, name):
    """A button's name may end in its keyboard shortcut."""
    named = page.get_by_role("button", name=re.compile(rf"(^|\s){re.escape(name)}( ?Shortcut \S+)?$"))
    return named.and_(page.locator(":not([aria-haspopup])"))


def press(page, name, which=0):
    button(page, name).nth(which).click()
    settle(page)


def slow_double_click(page, target):
    """The second click comes after the page has been drawn again."""
    target.hover()
    for count in (1, 2):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        settle(page)


def select(page, name):
    page.get_by_role("combobox").click()
    page.get_by_role("option", name=name, exact=True).click()
    settle(page)


def upload(page, files):
    page.locator("input[type=file]").first.set_input_files(files)
    expect(page.get_by_text(Path(files[-1] if isinstance(files, list) else files).name).first).to_be_visible()
    expect(page.get_by_test_id("stFileChip")).to_have_count(0)
    settle(page)


def says(page, text):
    notice = page.locator(".fv-notice", has_text=text).first
    expect(notice).to_be_visible()
    settle(page, 0)
    return notice


def shows(page, text):
    expect(page.get_by_text(text).first).to_be_visible()
    settle(page, 0)


def roll(gallery):
    return {row["person"]: row["photos"] for row in cli("people", "list", "--json", "--gallery", gallery.path).rows}


def stems(faces):
    return sorted(Path(face.photo).stem for face in faces)
