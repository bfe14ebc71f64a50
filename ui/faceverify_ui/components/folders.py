"""Browsing the folders of the server's machine, for a visitor who is sitting at it."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import streamlit as st

from faceverify.system.text import printable
from faceverify_ui import markup, state
from faceverify_ui.components import Component

_FOLDERS = Component("folders")


def browse(start: Path | None, on_choice: Callable[[Path], None]) -> None:
    """Open the dialog at `start`, or at its nearest parent that exists."""
    nearest = (start, *start.parents) if start and start.is_absolute() else ()
    _enter(next(filter(os.path.isdir, nearest), Path.home()))
    _dialog(on_choice)


def _enter(folder: Path) -> None:
    state.visit()["browsing"] = folder


@st.dialog("Choose a folder")
def _dialog(on_choice: Callable[[Path], None]) -> None:
    folder: Path = state.visit()["browsing"]
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.button("Up", icon=":material/arrow_upward:", on_click=_enter, args=(folder.parent,))
        markup.lines(str(folder))
    _FOLDERS.show("folders", _subfolders(folder), enter=lambda name: _enter(folder / name))
    if st.button("Choose this folder", type="primary", on_click=on_choice, args=(folder,)):
        st.rerun()


def _subfolders(folder: Path) -> list[str]:
    """The names of the subfolders, except hidden ones and those that a text box cannot hold."""
    with suppress(OSError), os.scandir(folder) as entries:
        names = [entry.name for entry in entries if os.path.isdir(entry)]  # noqa: PTH112 (it raises for no entry)
        return sorted((name for name in names if name[0] != "." and printable(name) == name), key=str.casefold)
    return []
