"""Where a visitor is. The URL holds it, so that Back, Reload and bookmarks work; controls only mirror the URL."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import streamlit as st

Value = TypeVar("Value")
Address = Mapping[str, str | Sequence[str] | None]


def arrive(page: str) -> None:
    """On coming from another page, drop that one's drafts and return to where this one was left."""
    left_at: dict[str, Address] = st.session_state.setdefault("left at", {})
    if st.session_state.get("page shown") != page:
        st.session_state["page shown"] = page
        st.session_state["visit"] = {}
        if not st.query_params and left_at.get(page):
            return_to(left_at[page])
    left_at[page] = address()


def visit() -> dict[str, Any]:
    """What lasts only until the visitor leaves this page."""
    return st.session_state.setdefault("visit", {})


def address() -> Address:
    return {name: st.query_params.get_all(name) for name in st.query_params}


def return_to(earlier: Address) -> None:
    if earlier != address():
        st.query_params.from_dict({name: value for name, value in earlier.items() if value})


def go(**changes: str | Sequence[str] | None) -> None:
    """Change some of the URL's parameters, as one entry of the browser's history. An empty one is left out."""
    return_to({**address(), **changes})


def get(name: str) -> str:
    return st.query_params.get(name, "")


def number(name: str) -> int:
    """A page or a position, counted from 1."""
    text = get(name)
    return max(1, int(text)) if text.isdecimal() and len(text) < 10 else 1


def mirror(key: str, value: Value, on_change: Callable[[Value], None]) -> dict[str, Any]:
    """The arguments that make a control show `value`, and hand the visitor's changes to `on_change`.

    Give the control `value` as its default too. Streamlit sends a new value only once, and a browser that is still
    loading can miss it, then report the default as the visitor's choice.
    """
    if key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value
    return {"key": key, "on_change": lambda: on_change(st.session_state[key])}


def choice(label: str, name: str, options: Mapping[str, str], hide_label: bool = False, resets: str = "page") -> str:
    """One of the keys of `options`, by default the first. A change turns the list called `resets` back to its start."""
    default = next(iter(options))
    chosen = get(name) if get(name) in options else default
    mirrored = mirror(f"url {name}", chosen, lambda new: go(**{name: None if new == default else new, resets: None}))
    visibility: Any = "collapsed" if hide_label else "visible"
    position = list(options).index(chosen)
    st.radio(label, options, position, options.__getitem__, horizontal=True, label_visibility=visibility, **mirrored)
    return chosen


def text(label: str, name: str, **details: Any) -> str:
    mirrored = mirror(f"url {name}", get(name), lambda new: go(**{name: new, "page": None}))
    st.text_input(label, get(name), **mirrored, **details)
    return get(name).strip()


def flag(label: str, name: str, **details: Any) -> bool:
    mirrored = mirror(f"url {name}", bool(get(name)), lambda new: go(**{name: "1" if new else None, "page": None}))
    st.checkbox(label, bool(get(name)), **mirrored, **details)
    return bool(get(name))
