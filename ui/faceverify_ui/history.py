"""The gallery's journal, from which changes can be undone after a reload, whoever made them."""

from functools import partial

import streamlit as st

from faceverify.gallery.results import Step
from faceverify.system.text import counted
from faceverify_ui import actions, markup
from faceverify_ui.site import Site
from faceverify_ui.wording import what_was_done

_MOST_LISTED = 20


def show(site: Site) -> None:
    panel = st.popover("History", icon=":material/history:", type="tertiary", key="history", on_change="rerun")
    if not panel.open:
        return
    with panel.container(width=420, gap="xsmall"):
        if not (steps := site.gallery.steps(_MOST_LISTED)):
            st.write("Changes that can be undone are listed here.")
        for count, step in enumerate(steps, 1):
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                markup.lines(what_was_done(step))
                label = "Undo this" if count == 1 else "Undo to here"
                actions.button(site, label, partial(_undo, site), tuple(steps[:count]), width=120)


def _undo(site: Site, steps: tuple[Step, ...]) -> actions.Message:
    for step in steps:
        site.gallery.undo(step.step)
    later = f" So {'was' if len(steps) == 2 else 'were'} {counted(len(steps) - 1, 'later change')}."
    return actions.Message(f"Undone: {what_was_done(steps[-1])}" + later * (len(steps) > 1), "plain")
