"""Review of the faces that have no name: one group at a time, and the next ones in bulk."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import streamlit as st

from faceverify import FaceVerifyError
from faceverify.gallery.results import GalleryFace, Group, Person
from faceverify.system.text import counted
from faceverify_ui import actions, controls, markup, state, viewer
from faceverify_ui.controls import Who
from faceverify_ui.jobs import show_progress
from faceverify_ui.site import Site
from faceverify_ui.wording import FORCEABLE

Faces = tuple[int, ...]
Seen = list[Person | GalleryFace | Group]

_LISTS = {"unnamed": "To name", "ignored": "Ignored", "disputed": "Doubtful tags"}
_NEXT_GROUPS, _SAMPLE = 6, 5
_QUICK_GROUPING = 0.1  # seconds worth waiting for, to spare drawing the page twice


class Shown(NamedTuple):
    """A group as it was on screen. One face that was split off has no `number`."""

    number: int | None
    faces: Faces
    suggestion: Who | None = None

    @classmethod
    def of(cls, group: Group) -> "Shown":
        return cls(group.group, group.faces, Who.of(group.suggestion) if group.suggestion else None)

    def unnamed(self) -> Group:
        """For a change that must be refused if another tab has named any of the faces."""
        return Group(self.number or 0, self.faces, None)


def show(site: Site) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        listing = state.choice("Show", "list", _LISTS, hide_label=True)
        again = st.button("Look for new groups", type="tertiary", icon=":material/refresh:")
    if again or not state.visit().get("grouped"):
        state.visit()["grouped"] = True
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
    elif listing == "unnamed" and (halves := _halves(site)):
        st.write("You split this group. Name each part, or leave them for later.")
        for half in halves:
            _review(site, half, leads=half is halves[0])
        st.button("Leave them for later", on_click=state.visit().pop, args=("held", None), shortcut="Right")
    else:
        _queue(site, listing == "ignored", grouping)


def _halves(site: Site) -> list[Shown]:
    """What is left of the parts of a split. The list is ordered by size, so it would carry them out of sight."""
    halves = []
    for half in state.visit().get("held", ()):
        if unnamed := tuple(face.face for face in site.gallery.faces(half.faces) if face.person is None):
            halves.append(half._replace(faces=unnamed))
    return halves


def _queue(site: Site, ignored: bool, grouping: bool) -> None:
    position = state.number("page")
    listed = partial(site.gallery.groups, False, ignored=ignored, limit=_NEXT_GROUPS + 1)
    if not (groups := listed(offset=position - 1)) and position > 1:  # The last ones were dealt with.
        groups = listed(offset=(position := position - 1) - 1) or listed(offset=(position := 1) - 1)
    if not groups:
        if not grouping:
            st.info("No group is ignored." if ignored else "No groups are waiting for a name. Index more photos.")
        return
    current, *following = map(Shown.of, groups)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**Group {position:,}**, largest first", width="content")
        st.button("Previous", on_click=_go, args=(position - 1,), shortcut="Left", disabled=position == 1)
        st.button("Next", on_click=_go, args=(position + 1,), shortcut="Right", disabled=not following)
    _review(site, current, leads=True, ignored=ignored)
    if following:
        _in_bulk(site, following, position + 1, ignored)


def _go(position: int) -> None:
    state.go(page=str(position), faces=None)


def _review(site: Site, group: Shown, leads: bool, ignored: bool = False) -> None:
    """The group that `leads` has the keyboard."""
    # Kept apart from the boxes themselves, whose state Streamlit drops when their page is turned.
    ticked: set[int] = state.visit().setdefault("ticked", set())
    with st.container(border=True):
        top = st.container()
        shown = tuple(controls.paged(group.faces, name="faces" if leads else f"faces{group.number}"))
        for face in controls.grid(site.gallery.faces(shown)):
            markup.face(markup.card(site.gallery.crop(face.face), hover=face.photo or ""))
            mirrored = state.mirror(f"wrong {face.face}", face.face in ticked, partial(_tick, ticked, face.face))
            st.checkbox("Not them", face.face in ticked, **mirrored)
            viewer.open_button(site, face.face, face.photo)
        with top:
            _choices(site, group, shown, tuple(sorted(ticked.intersection(group.faces))), leads, ignored)


def _tick(ticked: set[int], face: int, on: bool) -> None:
    (ticked.add if on else ticked.discard)(face)


def _choices(site: Site, group: Shown, shown: Faces, wrong: Faces, leads: bool, ignored: bool) -> None:
    st.write(f"{counted(len(group.faces), 'face')}, seemingly of one person. Tick any that are someone else.")
    if unseen := len(group.faces) - len(shown):
        everyone = st.checkbox(f"Also name the {unseen:,} on the other pages", key=f"all {hash(group.faces)}")
        shown = group.faces if everyone else shown
    right = tuple(face for face in shown if face not in wrong)
    if group.suggestion:
        seen: Seen = [group.unnamed(), *controls.as_shown(site, group.suggestion)]
        name = partial(_name, site, seen)
        with st.container(horizontal=True, vertical_alignment="center"):
            markup.notice(f"Is this {group.suggestion}?")
            keys = ("Y", "N") if leads else (None, None)
            details = {"forceable": True, "disabled": not right, "type": "primary", "shortcut": keys[0]}
            actions.button(site, "Yes", name, right, wrong, group.suggestion, **details)  # type: ignore[arg-type]
            actions.button(site, "No", partial(_reject, site, seen), shown, group.suggestion, shortcut=keys[1])
    options, key = controls.listed_people(site, f"group {group.faces[0]}"), f"name {hash((right, wrong))}"

    def name_typed() -> None:
        if typed := st.session_state[key]:
            st.session_state[key] = None
            actions.perform(site, partial(_name, site, [group.unnamed()], right, wrong, typed), forceable=True)

    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.selectbox(
            "Name",
            options,
            None,
            key=key,
            on_change=name_typed,
            placeholder="Type a name and press Enter",
            accept_new_options=True,
            filter_mode="contains",
            disabled=not right,
            width=320,
        )
        if group.number is not None:
            can_split = 0 < len(wrong) < len(group.faces)
            actions.button(site, "Split off the ticked", partial(_split, site), group, wrong, disabled=not can_split)
            label, key_press = "Show again" if ignored else "Ignore", "I" if leads else None
            actions.button(site, label, partial(_set_ignored, site), (group,), not ignored, shortcut=key_press)


def _name(site: Site, seen: Seen, right: Faces, wrong: Faces, who: Who | str, force: bool = False) -> str:
    name, exact_id = (who, None) if isinstance(who, str) else who
    named = site.gallery.name_faces(right, name, id=exact_id, force=force, shown=seen)
    if wrong:
        site.gallery.reject(wrong, name, id=exact_id)
    state.visit().pop("ticked", None)
    return f"Named {counted(named, 'face')} {who}."


def _reject(site: Site, seen: Seen, faces: Faces, who: Who) -> str:
    site.gallery.reject(faces, who.name, id=who.id, shown=seen)
    site.start_grouping()
    return f"{counted(len(faces), 'face')} will not be taken for {who} again."


def _split(site: Site, group: Shown, wrong: Faces) -> str:
    number = site.gallery.split_group(group.number or 0, wrong, shown=group.unnamed())
    rest = Shown(group.number, tuple(face for face in group.faces if face not in wrong))
    state.visit()["held"] = (rest, Shown(number, wrong), *_held_besides([group]))
    state.visit().pop("ticked", None)
    return f"Split off {counted(len(wrong), 'face')}."


def _held_besides(groups: list[Shown] | tuple[Shown, ...]) -> tuple[Shown, ...]:
    numbers = {group.number for group in groups}
    return tuple(half for half in state.visit().get("held", ()) if half.number not in numbers)


def _set_ignored(site: Site, groups: tuple[Shown, ...], ignored: bool) -> str:
    state.visit()["held"] = _held_besides(groups)  # Even if refused, since a held part is never read afresh.
    ignore = partial(site.gallery.ignore_groups, shown=[group.unnamed() for group in groups])
    change = ignore if ignored else site.gallery.restore_groups
    faces = counted(change(group.number for group in groups if group.number), "face")
    return f"Ignored {faces}. They are under Ignored." if ignored else f"{faces} can be named again."


def _in_bulk(site: Site, groups: list[Shown], first_position: int, ignored: bool) -> None:
    st.subheader("Next groups", anchor=False)
    ticked = []
    for position, group in enumerate(groups, first_position):
        with st.container(horizontal=True, vertical_alignment="center"):
            if st.checkbox(counted(len(group.faces), "face"), key=f"bulk {hash(group)}", width=110):
                ticked.append(group)
            sample = group.faces[:: max(1, len(group.faces) // _SAMPLE)][:_SAMPLE]
            markup.faces((markup.card(site.gallery.crop(face), small=True) for face in sample), fill=False)
            st.button("Review", f"review {group.number}", on_click=_go, args=(position,))
            if group.suggestion:
                markup.lines(f"Looks like {group.suggestion}")
    suggested = tuple(group for group in ticked if group.suggestion)
    with st.container(horizontal=True):
        people = {Who.of(one): [one] for one in controls.as_shown(site, *(group.suggestion for group in suggested))}
        actions.button(
            site, "Accept the ticked suggestions", partial(_accept, site, people), suggested, disabled=not suggested
        )
        label, hide = f"{'Show' if ignored else 'Ignore'} the ticked groups", partial(_set_ignored, site)
        actions.button(site, label, hide, tuple(ticked), not ignored, disabled=not ticked)


def _accept(site: Site, people: dict[Who, list[Person]], groups: tuple[Shown, ...]) -> str:
    named = left = 0
    for group, who in ((group, group.suggestion) for group in groups if group.suggestion):
        try:
            seen: Seen = [group.unnamed(), *people.pop(who, ())]  # Their first group changes them.
            named += site.gallery.name_faces(group.faces, who.name, id=who.id, shown=seen)
        except FaceVerifyError as error:
            if error.code not in FORCEABLE:
                raise
            left += 1
    return f"Named {counted(named, 'face')}." + f" Left {counted(left, 'group')} that need a closer look." * bool(left)


def _disputed(site: Site) -> None:
    if not (faces := site.gallery.disputed()):
        st.info("No tag in your files disagrees with the gallery.")
        return
    st.write("A tag in each of these files names the face, but it is unlike that person's other faces.")
    for face in controls.grid(controls.paged(faces)):
        who, one = Who.of(face), (face.face,)
        markup.face(markup.card(site.gallery.crop(face.face), str(who), Path(face.photo or "").name))
        viewer.open_button(site, face.face, face.photo)
        actions.button(site, "It is them", partial(_name, site, [face], force=True), one, (), who, width="stretch")
        actions.button(site, "Not them", partial(_reject, site, [face]), one, who, width="stretch")
