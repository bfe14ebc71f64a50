"""Controls that several pages share: choosing people and folders, and laying out long lists."""

import datetime
import math
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar

import streamlit as st

from faceverify import UnknownPersonError
from faceverify.gallery.results import Person
from faceverify.system.text import printable
from faceverify_ui import markup, state
from faceverify_ui.components import folders
from faceverify_ui.site import Site
from faceverify_ui.who import Who

Item = TypeVar("Item")

NOBODY = "Nobody is enrolled yet. Add someone on the Enrol page."
_MOST_LISTED, _MOST_LINES = 500, 2000
_WITH_ID = re.compile(r"(.+?) \(ID (.+)\)")


def look_up(site: Site, who: Who) -> Person | None:
    try:
        return site.gallery.person(None if who.id else who.name, id=who.id)
    except UnknownPersonError:
        return None


def person_meant(site: Site, text: str) -> Who:
    """The person in "Ada" or "Ada (ID 7)". If the whole text is someone's name, it means that person."""
    with_id, as_name = _WITH_ID.fullmatch(text), Who(text, "")
    return Who(with_id[1], with_id[2]) if with_id and exact_id(site, as_name) is None else as_name


def exact_id(site: Site, who: Who) -> str | None:
    """The `id` to pass on. For a bare name it is "" if a person with no ID has that name, or else None."""
    return who.id or ("" if look_up(site, who) else None)


def as_shown(site: Site, *people: Who | None) -> list[Person]:
    """The people as they are while the page is drawn. Pass them as `shown`, so that a stale change is refused."""
    return [person for who in people if who and (person := look_up(site, who))]


def people_in_url(site: Site) -> list[Person]:
    """The people whom the URL names, and who are still in the gallery."""
    named = [Who(name, "") for name in st.query_params.get_all("person") if name.strip()]
    with_ids = [Who("", given) for given in st.query_params.get_all("id") if given]
    return [person for who in dict.fromkeys(named + with_ids) if (person := look_up(site, who))]


def go_to_people(people: Iterable[Who | None], **more: str | None) -> None:
    chosen = [who for who in people if who]
    state.go(person=[who.name for who in chosen if not who.id], id=[who.id for who in chosen if who.id], **more)


def some_people(site: Site) -> list[Who]:
    """The people whom a name box offers. Anyone else's name can still be typed."""
    return list(map(Who.of, site.gallery.people(limit=_MOST_LISTED)))


def listed_people(site: Site, key: str, including: Sequence[Who] = ()) -> list[Who]:
    """The options for a list of people. Where there are too many to send, a box above the list narrows them."""
    people = site.gallery.people(limit=_MOST_LISTED + 1)
    if len(people) > _MOST_LISTED:
        label = f"The list below holds only {_MOST_LISTED} people. Narrow it"
        if part := st.text_input(label, key=f"narrow {key}", placeholder="Part of a name, or an ID", live=True):
            people = site.gallery.people(part, limit=_MOST_LISTED)
    return list(dict.fromkeys([*map(Who.of, people), *including]))


def people_input(site: Site, label: str, several: bool = False) -> list[Person]:
    """Draw a list to choose people from, and give the choice, which is kept in the URL."""
    people = people_in_url(site)[: None if several else 1]
    chosen, hint = [Who.of(person) for person in people], "Type or choose a name"
    if not (options := listed_people(site, label, chosen)):
        st.info(NOBODY)
    elif several:
        mirrored = state.mirror("people", chosen, go_to_people)
        st.multiselect(label, options, chosen, placeholder=hint, **mirrored)
    else:
        mirrored = state.mirror("person", next(iter(chosen), None), lambda new: go_to_people([new]))
        st.selectbox(label, options, options.index(chosen[0]) if chosen else None, placeholder=hint, **mirrored)
    return people


def folder_form(site: Site, label: str, verb: str, disabled: bool) -> Path | None:
    """Draw a form for a folder, and give it once submitted. A shared server offers only those named at launch."""
    if site.folders == []:
        st.info("This server offers no folders. To offer one, start it with `--folder DIR`.")
        return None
    key = f"path {verb}"
    row = st.container(horizontal=True, vertical_alignment="bottom")
    with row.form(verb, border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        if site.folders is None:
            folder = typed_folder(st.text_input(label, key=key, placeholder="~/Pictures", persist_state="session"))
        else:
            folder = st.selectbox(label, site.folders, format_func=lambda folder: printable(str(folder)))
        submitted = st.form_submit_button(verb, type="primary", disabled=disabled)
    # Outside the form, since Enter could press a second button in it.
    if site.folders is None and row.button("Browse", f"browse {verb}", icon=":material/folder_open:"):
        folders.browse(folder, lambda chosen: st.session_state.update({key: str(chosen)}))
    if not submitted:
        return None
    if folder is None or not site.allows(folder):
        st.warning("Type the path of a folder first, or browse for one.")
        return None
    return folder


def typed_folder(text: str) -> Path | None:
    text = text.strip().strip('"')
    return Path(os.path.expanduser(text)) if text else None  # noqa: PTH111 (pathlib raises on ~nobody)


def period_input() -> dict[str, datetime.date | None]:
    """The `after` and `before` of a search."""
    with st.container(horizontal=True, wrap=False):
        return {"after": state.date("From", "after"), "before": state.date("Before", "before")}


def long_list(title: str, texts: Sequence[str], expanded: bool = False) -> None:
    """Draw a list in an expander, unless it is empty. `title` is Markdown, so it must hold no user's text."""
    if texts:
        with st.expander(title, expanded), st.container(height=240 if len(texts) > 8 else "content", border=False):
            more = [f"And {len(texts) - _MOST_LINES:,} more."] * (len(texts) > _MOST_LINES)
            markup.lines(*texts[:_MOST_LINES], *more)


def paged(items: Sequence[Item], size: int) -> Sequence[Item]:
    """The part of a list that the URL asks for, under controls that turn the page."""
    pages = max(1, math.ceil(len(items) / size))
    page = min(state.number("page"), pages)
    if pages > 1:
        mirrored = state.mirror("url page", page, lambda new: state.go(page=str(new) if new > 1 else None))
        st.pagination(pages, default=page, **mirrored)
    return items[(page - 1) * size : page * size]
