"""Review of the faces that have no name: one group at a time, and the next ones in bulk."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import streamlit as st

from faceverify import FaceVerifyError
from faceverify.gallery.results import GalleryFace, Group, Person
from faceverify.system.text import counted
from faceverify_ui import actions, controls, corrections, markup, state
from faceverify_ui.components import grid
from faceverify_ui.components.grid import Action
from faceverify_ui.jobs import show_progress
from faceverify_ui.site import Site
from faceverify_ui.tiles import Tile
from faceverify_ui.who import Who
from faceverify_ui.wording import FORCEABLE

_LISTS = {"unnamed": "To name", "ignored": "Ignored", "disputed": "Doubtful tags"}
_NEXT_GROUPS, _SAMPLE, _MOST_LISTED_NAMES = 6, 5, 3
_QUICK_GROUPING = 0.1  # seconds worth waiting for, to spare drawing the page twice


class Held(NamedTuple):
    """The group on show, and any split from it. They are kept in place, since the list is re-sorted by size."""

    place: tuple[bool, int]
    numbers: tuple[int, ...]


def show(site: Site) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        listing = state.choice("Show", "list", _LISTS, hide_label=True)
        again = st.button("Look for new groups", type="tertiary", icon=":material/refresh:")
    if again or not state.visit().get("grouped"):
        state.visit().update({"grouped": True, "held": None})
        site.start_grouping()
        if site.grouping:
            site.grouping.join(_QUICK_GROUPING)
    grouping = site.grouping is not None and site.grouping.is_alive()
    with st.container():
        if site.grouping and grouping:
            show_progress(site.grouping, "Grouping new faces")
        elif site.grouping and site.grouping.error:
            markup.notice(site.grouping.error, "bad")
    if listing == "disputed":
        _disputed(site)
    else:
        _queue(site, listing == "ignored", grouping)


def _queue(site: Site, ignored: bool, grouping: bool) -> None:
    numbers = [group.group for group in site.gallery.groups(False, ignored=ignored, suggest=False)]
    if not numbers:
        if not grouping:
            st.info("No group is ignored." if ignored else "No groups are waiting for a name. Index more photos.")
        return
    position, place = min(state.number("page"), len(numbers)), (ignored, state.number("page"))
    earlier: Held | None = state.visit().get("held")
    held = (
        tuple(number for number in earlier.numbers if number in numbers) if earlier and earlier.place == place else ()
    )
    held = held or (numbers[position - 1],)
    state.visit()["held"] = Held(place, held)
    listed = partial(site.gallery.groups, False, ignored=ignored)
    window = enumerate(listed(offset=position - 1, limit=_NEXT_GROUPS + 1), position)
    following = {at: group for at, group in window if group.group != held[0]}
    if not (current := listed(offset=numbers.index(held[0]), limit=1)):  # Another tab has just dealt with it.
        st.rerun()

    moves = [Action("Previous", lambda _: _go(position - 1), "all", False, shortcut="PageUp")] * (position > 1)
    if held[1:]:
        moves.append(Action("Next", lambda _: _hold(*held[1:]), "all", False, shortcut="PageDown"))
    elif following:
        moves.append(Action("Next", lambda _: _go(min(following)), "all", False, shortcut="PageDown"))
    with st.container(border=True, gap="xsmall"):
        left = counted(len(numbers), "group") + (" ignored" if ignored else " left")
        st.caption(f"{left}, largest first. Number {position:,} has {counted(len(current[0].faces), 'face')}.")
        _review(site, current[0], ignored, moves)
    if following:
        _in_bulk(site, dict(list(following.items())[:_NEXT_GROUPS]), ignored)


def _go(position: int) -> None:
    state.visit()["held"] = None
    state.go(page=str(position))


def _hold(*numbers: int) -> None:
    state.visit()["held"] = state.visit()["held"]._replace(numbers=numbers)


def _review(site: Site, group: Group, ignored: bool, moves: list[Action]) -> None:
    who = Who.of(group.suggestion) if group.suggestion else None
    people = controls.as_shown(site, who)
    tiles = [Tile.of_face(face)._replace(who=who, owner=None) for face in site.gallery.faces(group.faces)]
    if who:
        crop = site.gallery.crop(people[0].face or 0) if people else None
        prompt = grid.Prompt(f"Is this {who}?", markup.inline(crop) if crop else None)
        confirm = partial(corrections.confirm, site, people)
        offered = [
            Action("Yes", confirm, "all", forceable=True, primary=True, shortcut="Ctrl+Enter"),
            Action("No", partial(_reject, site, people), "all"),
        ]
    else:
        prompt, offered = grid.Prompt("Who is this?"), []
    for name in group.listed[:_MOST_LISTED_NAMES]:
        offered.append(Action(f"It is {name}", partial(corrections.name, site, typed=name), "all", forceable=True))
    hide = partial(_set_ignored_as_shown, site, group, not ignored)
    offered += [
        Action("Show again" if ignored else "Ignore", hide, "all", shortcut="Ctrl+I"),
        *moves,
        Action("Not in this group", partial(_leave, site, people)),
        Action("Split off", partial(_split, site, group)),
    ]
    grid.show(site, "group", tiles, "faces", offered, subject=(group.group, who), prompt=prompt, short=True)


def _reject(site: Site, people: list[Person], tiles: Sequence[Tile]) -> str:
    said = corrections.reject(site, people, tiles)
    site.start_grouping()
    return said


def _leave(site: Site, people: list[Person], tiles: Sequence[Tile]) -> str:
    return _reject(site, people, [tile._replace(who=None) for tile in tiles])


def _split(site: Site, group: Group, tiles: Sequence[Tile]) -> str:
    number = site.gallery.split_group(group.group, [tile.face or 0 for tile in tiles], shown=group)
    if number is None:
        return "Split off 1 face. It is under Unnamed."
    _hold(group.group, number, *state.visit()["held"].numbers[1:])
    return f"Split off {counted(len(tiles), 'face')}. They come next."


def _set_ignored_as_shown(site: Site, group: Group, ignored: bool, tiles: Sequence[Tile]) -> str:
    return _set_ignored(site, (Group(group.group, tuple(tile.face or 0 for tile in tiles), None),), ignored)


def _set_ignored(site: Site, groups: tuple[Group, ...], ignored: bool) -> str:
    change = partial(site.gallery.ignore_groups, shown=groups) if ignored else site.gallery.restore_groups
    faces = counted(change(group.group for group in groups), "face")
    return f"Ignored {faces}. They are under Ignored." if ignored else f"{faces} can be named again."


def _in_bulk(site: Site, by_position: dict[int, Group], ignored: bool) -> None:
    st.subheader("Next groups", anchor=False)
    ticked: dict[Group, Who | None] = {}
    for position, listed in by_position.items():
        # A suggestion holds its person's metadata, which need not be hashable.
        group, who = Group(listed.group, listed.faces, None), Who.of(listed.suggestion) if listed.suggestion else None
        with st.container(horizontal=True, vertical_alignment="center"):
            if st.checkbox(counted(len(group.faces), "face"), key=f"bulk {hash((group, who))}", width=110):
                ticked[group] = who
            sample = group.faces[:: max(1, len(group.faces) // _SAMPLE)][:_SAMPLE]
            markup.faces((markup.card(site.gallery.crop(face), small=True) for face in sample), fill=False)
            st.button("Review", f"review {group.group}", on_click=_go, args=(position,), type="tertiary")
            if who:
                markup.lines(f"Looks like {who}")
    suggested = tuple((group, who) for group, who in ticked.items() if who)
    with st.container(horizontal=True):
        people = {Who.of(one): [one] for one in controls.as_shown(site, *(who for _, who in suggested))}
        actions.button(
            site, "Accept the ticked suggestions", partial(_accept, site, people), suggested, disabled=not suggested
        )
        label, hide = f"{'Show' if ignored else 'Ignore'} the ticked groups", partial(_set_ignored, site)
        actions.button(site, label, hide, tuple(ticked), not ignored, disabled=not ticked)


def _accept(site: Site, people: dict[Who, list[Person]], suggested: tuple[tuple[Group, Who], ...]) -> str:
    named = left = 0
    for group, who in suggested:
        try:
            seen: list[Person | GalleryFace | Group] = [
                group,
                *people.pop(who, ()),
            ]  # Checked once: naming changes them.
            named += site.gallery.name_faces(group.faces, who.name, id=who.id, shown=seen)
        except FaceVerifyError as error:
            if error.code not in FORCEABLE:
                raise
            left += 1
    return f"Named {counted(named, 'face')}." + f" Left {counted(left, 'group')} for a closer look." * bool(left)


def _disputed(site: Site) -> None:
    if not (faces := site.gallery.disputed()):
        st.info("No tag in your files disagrees with the gallery.")
        return
    tiles = sorted((Tile.of_face(face, f"Tagged {Who.of(face)}") for face in faces), key=lambda tile: tile.section)
    offered = [
        Action("It is them", partial(corrections.confirm, site, (), force=True)),
        Action("Not them", partial(corrections.reject, site, ())),
    ]
    summary = "A tag in each file names the face, but it is unlike that person's others. Select some to settle them."
    grid.show(site, "disputed", tiles, "faces", offered, summary=summary)
