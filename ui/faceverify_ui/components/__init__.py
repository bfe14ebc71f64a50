"""The parts of a page that the browser draws. Each is NAME.js and NAME.css, with NAME.py to put it on a page.

A script's default export is called again whenever its data changes. It shows a user's text only as `textContent`.
"""

import hashlib
from collections.abc import Callable
from functools import cached_property, partial
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import streamlit as st

if TYPE_CHECKING:
    from streamlit.components.v2.types import ComponentRenderer


class Component:
    """`shared` names further scripts, each with its style sheet, whose functions this one calls."""

    def __init__(self, name: str, *shared: str) -> None:
        self._name, self._parts = name, (*shared, name)

    @cached_property
    def _renderer(self) -> "ComponentRenderer":
        js, css = (
            "\n".join((files(__name__) / f"{part}.{kind}").read_text("utf-8") for part in self._parts)
            for kind in ("js", "css")
        )
        return st.components.v2.component(f"faceverify-{self._name}", js=js, css=css, isolate_styles=False)

    def show(self, key: str, data: object, **handlers: Callable[[Any], object] | None) -> None:
        """When the script calls `setTriggerValue("pick", value)`, `pick(value)` runs before the page is redrawn."""
        key = f"{self._name}-{hashlib.sha256(ascii(key).encode()).hexdigest()[:16]}"  # Streamlit forbids "__" in a key.

        def handle(event: str, handler: Callable[[Any], object]) -> None:
            handler(st.session_state[key][event])

        callbacks: dict[str, Any] = {
            f"on_{event}_change": partial(handle, event, handler) for event, handler in handlers.items() if handler
        }
        self._renderer(key=key, data=data, **callbacks)
