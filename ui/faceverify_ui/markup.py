"""Everything that shows a user's text. Streamlit's labels and messages render Markdown, so names never go there."""

import base64
import html
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Literal

import streamlit as st

from faceverify.faces.results import Box
from faceverify.system.text import printable

Tone = Literal["good", "bad", "unsure", "plain"]
Size = Literal["usual", "medium", "large", "actual"]

_STYLE, _GUARD = ((files("faceverify_ui") / name).read_text() for name in ("style.css", "guard.js"))


def add_style_and_guard() -> None:
    st.html(f"<style>{_STYLE}</style>")
    st.html(f'<span class="fv-script"></span><script>{_GUARD}</script>', unsafe_allow_javascript=True)


def notice(text: str, tone: Tone = "plain", heading: str = "") -> None:
    title = f"<b>{_escaped(heading)}</b>" if heading else ""
    st.html(f'<div class="fv-notice fv-{tone}" role="status">{title}{_escaped(text)}</div>')


def lines(*texts: str) -> None:
    st.html("".join(f'<div class="fv-text" dir="auto">{_escaped(text)}</div>' for text in texts))


@dataclass(frozen=True)
class Picture:
    """Where the browser gets a photo, and the size of the photo that its boxes refer to."""

    url: str
    width: int
    height: int


def inline(jpeg: bytes) -> str:
    # Not through Streamlit's media server, which would keep faces at URLs that need no secret.
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"


def photo(picture: Picture, boxes: Sequence[Box], chosen: int | None = None, size: Size = "usual") -> None:
    """Several boxes are numbered from 1. Names would cover each other, so they go on cards with the same numbers."""
    parts = [f'<img alt="The photo" src="{picture.url}">']
    across, down = 100 / picture.width, 100 / picture.height
    for row, (x1, y1, x2, y2) in enumerate(boxes):
        place = f"left:{x1 * across:.2f}%;top:{y1 * down:.2f}%;"
        place += f"width:{(x2 - x1) * across:.2f}%;height:{(y2 - y1) * down:.2f}%"
        number = f"<span>{row + 1}</span>" if len(boxes) > 1 else ""
        parts.append(f'<div class="fv-box{" fv-chosen" * (row == chosen)}" style="{place}">{number}</div>')
    st.html(f'<div class="fv-{size}"><div class="fv-photo">{"".join(parts)}</div></div>')


def video(url: str, start: float) -> None:
    st.html(f'<video class="fv-video" controls preload="auto" src="{url}#t={start:.2f}"></video>')


def card(jpeg: bytes | None, *captions: str, hover: str = "", chosen: bool = False, small: bool = False) -> str:
    """A face and its captions, for `face` or `faces` to show."""
    below = "".join(f'<div dir="auto">{_escaped(caption)}</div>' for caption in captions if caption)
    kind, title = f"fv-face{' fv-chosen' * chosen}{' fv-small' * small}", _escaped(hover or " ".join(captions))
    image = f'<img alt="A face" src="{inline(jpeg)}">' if jpeg else '<img alt="No photo">'
    return f'<div class="{kind}" title="{title}">{image}{below}</div>'


def face(one_card: str) -> None:
    st.html(one_card, width="content")


def faces(cards: Iterable[str], fill: bool = True) -> None:
    st.html(f'<div class="fv-faces">{"".join(cards)}</div>', width="stretch" if fill else "content")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """For our own words and figures only."""
    st.markdown("\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)))


def chart(svg: str) -> None:
    """For our own charts, which hold no user's text. st.html would strip them."""
    st.markdown(svg, unsafe_allow_html=True)


def _escaped(text: str) -> str:
    return html.escape(printable(text))
