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
from faceverify_ui import markup, state
from faceverify_ui.site import Site
from faceverify_ui.wording import FORCEABLE, explain


@dataclass(frozen=True)
class Message:
    """The message after a change. `undo` takes the change back, and `insist` repeats a refused one with force."""

    text: str
    tone: markup.Tone = "good"
    undo: Callable[[], object] | None = None
    insist: Callable[[], Any] | None = None


Change = Callable[..., str | Message | None]


def button(site: Site, label: str, change: Change, *shown: object, forceable: bool = False, **details: Any) -> None:
    """Calls `change(*shown)` when pressed."""
    key = f"{label} {hash(shown)}"
    st.button(label, key, on_click=callback(site, partial(change, *shown), forceable), **details)


def callback(site: Site, change: Change, forceable: bool = False) -> Callable[[], Any]:
    return partial(perform, site, change, forceable)


def perform(site: Site, change: Change, forceable: bool = False) -> bool:
    """Run a change, keep its message, and give whether it was done.

    A `forceable` change takes `force=True`, which the message offers if the faces look wrong.
    """
    place, held, after = state.address(), state.visit().get("held"), 0
    try:
        with site.changing:
            before = latest_step(site)
            said = change()
            after = latest_step(site)
    except Exception as error:
        done = False
        if forceable and isinstance(error, FaceVerifyError) and error.code in FORCEABLE:
            said = Message(explain(error), "unsure", insist=callback(site, partial(change, force=True)))
        else:
            said = Message(explain(error), "bad")
    else:
        done = True
        if isinstance(said, str):
            undo = partial(_undo_since, site, before, after, place, held) if after > before else None
            said = Message(said, undo=undo)
    state.visit().update({"message": said, "said at": state.address(), "said after": after})
    return done


def latest_step(site: Site) -> int:
    """The number of the journal's latest step, or 0 if there is none."""
    return step.step if (step := site.gallery.last_step()) else 0


def _undo_since(site: Site, before: int, after: int, place: state.Address, held: object) -> None:
    if latest_step(site) != after:
        raise FaceVerifyError("the gallery was changed again", Reason.STALE)
    while (step := latest_step(site)) > before:
        site.gallery.undo(step)
    state.return_to(place)
    state.visit()["held"] = held


def _undo(message: Message) -> Message:
    if message.undo:
        message.undo()
    return Message(f"Undone: {message.text}", "plain")


def drop_refusal() -> None:
    """Remove a refusal and its offer to insist. Call this when the choice that it was about changes."""
    message: Message | None = state.visit().get("message")
    if message and message.tone in ("bad", "unsure") and not message.undo:
        del state.visit()["message"]


def show_message(site: Site) -> None:
    """Draw the message bar, until the visitor moves on or the change is no longer the latest."""
    visit = state.visit()
    message: Message | None = visit.get("message")
    if message is None:
        return
    if visit["said at"] != state.address() or (message.undo and visit["said after"] != latest_step(site)):
        del visit["message"]
        return
    with st.container(key="message", horizontal=True, vertical_alignment="center"):
        markup.notice(message.text, message.tone)
        if message.undo:
            button(site, "Undo", _undo, message)
        if message.insist:
            st.button("Do it anyway", f"insist {hash(message)}", on_click=message.insist)
        st.button("Close", on_click=visit.pop, args=("message", None), type="tertiary")
