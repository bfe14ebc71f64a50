"""Where a visitor is. The URL holds it, so that Back, Reload and bookmarks work; controls only mirror the URL."""

import datetime
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import streamlit as st

from faceverify import FaceVerifyError
from faceverify.gallery.photos.search import moment

Value = TypeVar("Value")
Address = Mapping[str, str | Sequence[str] | None]

_FIRST_DAY, _LAST_DAY = datetime.date(1850, 1, 1), datetime.date(datetime.date.today().year + 1, 12, 31)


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
    """A dictionary of state that lasts only until the visitor leaves this page."""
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
    """A URL parameter as a page or a position, counted from 1."""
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


def choice(label: str, name: str, options: Mapping[str, str], hide_label: bool = False) -> str:
    """Draw radio buttons for a URL parameter, and give the chosen key of `options`; by default the first."""
    chosen = _chosen(name, options)
    mirrored = mirror(f"url {name}", chosen, lambda new: _choose(name, options, new))
    visibility: Any = "collapsed" if hide_label else "visible"
    position = list(options).index(chosen)
    st.radio(label, options, position, options.__getitem__, horizontal=True, label_visibility=visibility, **mirrored)
    return chosen


@contextmanager
def tabs(name: str, options: Mapping[str, str]) -> Iterator[str]:
    """Like `choice`. Only the open tab is drawn, inside the `with` block.

    The tabs get no default: Streamlit would take each for another control, and bring back its old choice.
    """
    chosen, keys = _chosen(name, options), {label: key for key, label in options.items()}
    mirrored = mirror(f"url {name}", options[chosen], lambda label: _choose(name, options, keys[label]))
    with st.tabs(list(keys), **mirrored)[list(options).index(chosen)]:
        yield chosen


def _chosen(name: str, options: Mapping[str, str]) -> str:
    return get(name) if get(name) in options else next(iter(options))


def _choose(name: str, options: Mapping[str, str], key: str) -> None:
    """Put a choice in the URL, and go back to the first page, since the choice has other lists."""
    go(**{name: None if key == next(iter(options)) else key, "page": None})


def text(label: str, name: str, **details: Any) -> str:
    st.text_input(label, get(name), **mirror(f"url {name}", get(name), lambda new: go(**{name: new})), **details)
    return get(name).strip()


def flag(label: str, name: str, **details: Any) -> bool:
    mirrored = mirror(f"url {name}", bool(get(name)), lambda new: go(**{name: "1" if new else None}))
    st.checkbox(label, bool(get(name)), **mirrored, **details)
    return bool(get(name))


def date(label: str, name: str) -> datetime.date | None:
    """Draw a date box for a URL parameter. A year or a month in the URL stands for its first day."""
    day = None
    with suppress(FaceVerifyError):
        if start := moment(get(name) or None):
            day = min(max(datetime.datetime.fromisoformat(start).date(), _FIRST_DAY), _LAST_DAY)
    mirrored = mirror(f"url {name}", day, lambda new: go(**{name: new.isoformat() if new else None}))
    st.date_input(label, day, _FIRST_DAY, _LAST_DAY, format="YYYY-MM-DD", **mirrored)
    return day
