"""Everything that shows a user's text. Streamlit's labels and messages render Markdown, so names never go there."""

import base64
import html
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Literal

import streamlit as st

from faceverify.system.text import printable

Tone = Literal["good", "bad", "unsure", "plain"]

_STYLE = "\n".join((files("faceverify_ui") / name).read_text("utf-8") for name in ("style.css", "answers.css"))
_GUARD = (files("faceverify_ui") / "guard.js").read_text("utf-8")


def add_style_and_guard() -> None:
    # The browser loads the code for st.html late, and would first show the page unstyled.
    st.markdown(f'<style>{_STYLE}</style><span class="fv-script"></span>', unsafe_allow_html=True)
    st.html(f'<span class="fv-script"></span><script>{_GUARD}</script>', unsafe_allow_javascript=True)


def notice(text: str, tone: Tone = "plain", heading: str = "") -> None:
    title = f"<b>{escaped(heading)}</b>" if heading else ""
    st.html(f'<div class="fv-notice fv-{tone}" role="status">{title}{escaped(text)}</div>')


def lines(*texts: str) -> None:
    st.html("".join(f'<div class="fv-text" dir="auto">{escaped(text)}</div>' for text in texts))


@dataclass(frozen=True)
class Picture:
    """Where the browser gets a photo, and the size of the photo that its boxes refer to."""

    url: str
    width: int
    height: int


def inline(jpeg: bytes) -> str:
    # Not through Streamlit's media server, which would keep faces at URLs that need no secret.
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"


def card(jpeg: bytes | None, small: bool = False) -> str:
    """The HTML of one face, for `face` or `faces` to show."""
    image = f'<img alt="A face" src="{inline(jpeg)}">' if jpeg else '<img alt="No photo">'
    return f'<div class="fv-face{" fv-small" * small}">{image}</div>'


def face(one_card: str) -> None:
    st.html(one_card, width="content")


def faces(cards: Iterable[str], fill: bool = True) -> None:
    st.html(f'<div class="fv-faces">{"".join(cards)}</div>', width="stretch" if fill else "content")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    def row(cells: Sequence[str], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{escaped(cell)}</{tag}>' for cell in cells)}</tr>"

    st.html(f'<table class="fv-table">{row(header, "th")}{"".join(row(cells, "td") for cells in rows)}</table>')


def chart(svg: str) -> None:
    """Draw one of our own SVG charts, which hold no user's text. st.html would strip the SVG."""
    st.markdown(svg, unsafe_allow_html=True)


def escaped(text: str) -> str:
    return html.escape(printable(text))
