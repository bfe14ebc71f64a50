"""Changes to the gallery, and the bar that says what happened and offers Undo.

A change is a button's callback. It holds the IDs that were on screen when the button was drawn, and the button's key
is made of the same IDs, so a click can never reach something that has since taken their place.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import streamlit as st

from faceverify import FaceVerifyError, Reason
from faceverify.gallery.results import Step
from faceverify_ui import markup, state
from faceverify_ui.site import Site
from faceverify_ui.wording import FORCEABLE, explain, what_was_done


@dataclass(frozen=True)
class Message:
    """What a change says. `undo` is for a change that is taken back in another way than as the latest step."""

    text: str
    tone: markup.Tone = "good"
    undo: Callable[[], object] | None = None
    insist: Callable[[], None] | None = None


Change = Callable[..., str | Message | None]


def button(site: Site, label: str, change: Change, *shown: object, forceable: bool = False, **details: Any) -> None:
    """Calls `change(*shown)` when pressed."""
    key = f"{label} {hash(shown)}"
    st.button(label, key, on_click=perform, args=(site, partial(change, *shown), forceable), **details)


def perform(site: Site, change: Change, forceable: bool = False) -> None:
    """A `forceable` change takes `force=True`, which is offered if the faces look wrong to the gallery."""
    place, held = state.address(), state.visit().get("held", ())
    try:
        with site.changing:
            before = site.gallery.last_step()
            said = change()
            after = site.gallery.last_step()
    except Exception as error:
        if forceable and isinstance(error, FaceVerifyError) and error.code in FORCEABLE:
            said = Message(explain(error), "unsure", insist=partial(perform, site, partial(change, force=True)))
        else:
            said = Message(explain(error), "bad")
    else:
        if isinstance(said, str):
            undo = partial(_undo_steps, site, before, after, place, held) if after and after != before else None
            said = Message(said, undo=undo)
    state.visit().update({"message": said, "said at": state.address()})


def _undo_steps(site: Site, before: Step | None, after: Step, place: state.Address, held: object) -> None:
    if site.gallery.last_step() != after:
        raise FaceVerifyError("that can no longer be undone here, since the gallery was changed again", Reason.STALE)
    while (step := site.gallery.last_step()) and step.step > (before.step if before else 0):
        site.gallery.undo(step.step)
    state.return_to(place)
    state.visit()["held"] = held


def _undo(message: Message) -> Message:
    if message.undo:
        message.undo()
    return Message("Undone.", "plain")


def offer_last_step(site: Site) -> None:
    """From the gallery's journal, so that it is there after a reload, and for a change that was made elsewhere."""
    message: Message | None = state.visit().get("message")
    if not (message and message.undo) and (step := site.gallery.last_step()):
        with st.container(horizontal=True, vertical_alignment="center"):
            markup.lines(f"Last change: {what_was_done(step)}")
            button(site, "Undo this change", partial(_undo_step, site), step, type="tertiary")


def _undo_step(site: Site, step: Step) -> Message:
    return Message(f"Undone: {what_was_done(site.gallery.undo(step.step))}", "plain")


def drop_refusal() -> None:
    """A refusal, and its offer to insist, are about what was on the screen. Call this when that changes."""
    message: Message | None = state.visit().get("message")
    if message and message.tone in ("bad", "unsure") and not message.undo:
        del state.visit()["message"]


def show_message(site: Site) -> None:
    """Fixed to the foot of the window, so that it is seen wherever the page is scrolled to."""
    if state.visit().get("said at") != state.address():
        drop_refusal()
    message: Message | None = state.visit().get("message")
    if message is None:
        return
    with st.container(key="message", horizontal=True, vertical_alignment="center"):
        markup.notice(message.text, message.tone)
        if message.undo:
            button(site, "Undo", _undo, message, shortcut="U")
        if message.insist:
            st.button("Do it anyway", f"insist {hash(message)}", on_click=message.insist)
        st.button("Close", on_click=state.visit().pop, args=("message", None), type="tertiary")
