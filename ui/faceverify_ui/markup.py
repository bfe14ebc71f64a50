"""Everything that shows a user's text. Streamlit's labels and messages render Markdown, so names never go there."""

import base64
import html
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import cv2
import streamlit as st
from faceverify.faces.finder import Box

from faceverify.media.photos import PhotoSource, as_jpeg, read_photo
from faceverify.system.text import printable

Tone = Literal["good", "bad", "unsure", "plain"]

_SHOWN_SIDE = 900
_STYLES = """<style>
.block-container { padding-top: 4.5rem }
.fv-notice { padding: .75rem 1rem; border-radius: .5rem; overflow-wrap: anywhere; background: #8080801f }
.fv-notice b { display: block; font-size: 1.5rem }
.fv-good { background: #21a36633 } .fv-bad { background: #e5484d33 } .fv-unsure { background: #f5a52433 }
.fv-photo { position: relative; display: inline-block; max-width: 100% }
.fv-photo img { display: block; max-width: 100%; max-height: 26rem; border-radius: .4rem }
.fv-box { position: absolute; border: 2px solid #2ee6a8; border-radius: 4px; box-shadow: 0 0 0 1px #0008 }
.fv-box span { position: absolute; top: 100%; left: 50%; transform: translateX(-50%); padding: 0 .3rem; max-width: 9rem;
  background: #000c; color: #fff; font-size: .85rem; border-radius: 4px;
  white-space: nowrap; overflow: hidden; text-overflow: ellipsis }
.fv-face { width: 112px; font-size: .8rem; line-height: 1.35 }
.fv-face img { display: block; width: 112px; height: 112px; border-radius: .4rem; background: #8080801f }
.fv-face div { white-space: nowrap; overflow: hidden; text-overflow: ellipsis }
</style>"""


def add_styles() -> None:
    st.html(_STYLES)


def notice(text: str, tone: Tone = "plain", heading: str = "") -> None:
    title = f"<b>{_escaped(heading)}</b>" if heading else ""
    st.html(f'<div class="fv-notice fv-{tone}" role="status">{title}{_escaped(text)}</div>')


@dataclass(frozen=True)
class Preview:
    """A small copy of a photo, with the photo's own size."""

    jpeg: bytes
    width: int
    height: int

    @classmethod
    def of(cls, source: PhotoSource) -> Self:
        photo = read_photo(source, _SHOWN_SIDE)
        ratio = min(1, _SHOWN_SIDE / max(photo.width, photo.height))
        size = [max(1, round(side * ratio)) for side in (photo.width, photo.height)]
        rgb = photo.overview(_SHOWN_SIDE).rgb
        return cls(as_jpeg(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)), photo.width, photo.height)


def photo_with_boxes(preview: Preview, boxes: Sequence[tuple[Box, str]]) -> None:
    """The browser draws the labels, so that names appear in any script."""
    parts = [_image(preview.jpeg, "The photo")]
    for (x1, y1, x2, y2), label in boxes:
        across, down = 100 / preview.width, 100 / preview.height
        place = f"left:{x1 * across:.2f}%;top:{y1 * down:.2f}%;"
        place += f"width:{(x2 - x1) * across:.2f}%;height:{(y2 - y1) * down:.2f}%"
        caption = f'<span dir="auto">{_escaped(label)}</span>' if label else ""
        parts.append(f'<div class="fv-box" style="{place}">{caption}</div>')
    st.html(f'<div class="fv-photo">{"".join(parts)}</div>')


def face_card(jpeg: bytes | None, *lines: str, hover: str = "") -> None:
    captions = "".join(f'<div dir="auto">{_escaped(line)}</div>' for line in lines)
    title = _escaped(hover or " ".join(lines))
    st.html(f'<div class="fv-face" title="{title}">{_image(jpeg or b"", "A face")}{captions}</div>', width="content")


def chart(svg: str) -> None:
    """For our own charts, which hold no user's text. st.html would strip them."""
    st.markdown(svg, unsafe_allow_html=True)


def sentence(reason: str) -> str:
    return f"{reason[:1].upper()}{reason[1:]}."


def _image(jpeg: bytes, description: str) -> str:
    # Inline rather than through Streamlit's media server, which would keep faces at URLs that need no secret.
    return f'<img alt="{description}" src="data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}">'


def _escaped(text: str) -> str:
    return html.escape(printable(text))
