"""A grid of photos or faces, with selection, actions on it, and a viewer. The browser draws only the rows in view."""

import itertools
import os
import uuid
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

from faceverify import FaceVerifyError, Reason
from faceverify.gallery.results import Person
from faceverify.system.text import printable
from faceverify_ui import actions, controls, corrections, downloads, state
from faceverify_ui.components import Component
from faceverify_ui.site import Site
from faceverify_ui.tiles import Tile
from faceverify_ui.who import Who

Kind = Literal["photos", "faces", "people"]
"""Whole photos; faces; or faces with two lines under each."""

_GRID = Component("grid", "faces_on_photo", "name_box", "viewer")
_FIRST_LIMIT = 500


class Action(NamedTuple):
    """A button of a grid. `run` gets the selected tiles, or all. Without `changes`, it may give a download link.

    A `shortcut` works in the prompt's name box, and is never a bare letter.
    """

    label: str
    run: Callable[..., Any]
    on: Literal["selection", "all"] = "selection"
    changes: bool = True
    forceable: bool = False
    primary: bool = False
    shortcut: str = ""


class Prompt(NamedTuple):
    """A name box for all the faces, which keeps the keyboard's focus. `face` is the picture of whom it asks about."""

    question: str
    face: str | None = None


def show(
    site: Site,
    key: str,
    tiles: Sequence[Tile],
    kind: Kind,
    offered: Sequence[Action] = (),
    *,
    summary: str = "",
    subject: object = None,
    prompt: Prompt | None = None,
    on_open: Callable[[Tile], object] | None = None,
    short: bool = False,
    has_more: bool = False,
) -> None:
    """Draw a grid. A click opens the viewer, or calls `on_open`. A `short` grid has its own scroll bar.

    A new `subject` clears the selection, and a request that was made about another one is refused.
    With `has_more`, scrolling to the end raises the `limit`.
    """
    keyed, about = site.tiles.offer(tiles), str(hash(subject))
    sections = itertools.groupby(tile.section for tile in keyed.values())
    data = {
        "tiles": [[key, _title(tile), tile.label, tile.note] for key, tile in keyed.items()],
        "sections": [[title, len(list(members))] for title, members in sections],
        "kind": kind,
        "short": short,
        "hasMore": has_more,
        "summary": printable(summary),
        "subject": about,
        "actions": [[action.label, action.on, action.primary, action.shortcut] for action in offered],
        "prompt": prompt and prompt._asdict(),
        "names": [] if on_open else list(map(str, controls.some_people(site))),
        "canName": bool(offered) and all(tile.face for tile in tiles),
        "hasViewer": on_open is None,
        "visit": state.visit().setdefault("id", uuid.uuid4().hex),
        "reply": state.visit().get("reply"),
        "step": actions.latest_step(site),  # After an undo the tiles may be the same, but the viewer's names are not.
    }
    _GRID.show(key, data, request=partial(_handle, site, keyed, about, offered, on_open))


def limit() -> int:
    """How many items to fetch of a long list. It doubles when the visitor scrolls to the end."""
    return state.visit().get("limit", _FIRST_LIMIT)


def _title(tile: Tile) -> str:
    return printable(tile.photo.rpartition(os.sep)[2]) if tile.photo else ""


def _handle(
    site: Site,
    keyed: dict[str, Tile],
    subject: str,
    offered: Sequence[Action],
    on_open: Callable[[Tile], object] | None,
    request: dict[str, Any],
) -> None:
    """Carry out one request from the grid. The browser waits for the `reply` before it sends the next."""
    reply = state.visit()["reply"] = {"to": request["id"], "done": True}
    if request["do"] == "more":
        state.visit()["limit"] = 2 * limit()
    if request["do"] in ("more", "renew"):  # Drawing the page again does the rest.
        return
    if face := request.get("face"):
        who, owner = (Who(*face[part]) if face[part] else None for part in ("who", "owner"))
        tiles, offered = [Tile(None, face["face"], who, owner)], corrections_of(site, ())
    else:
        tiles = [keyed[key] for key in request["keys"] if key in keyed]
    action = next((one for one in offered if [one.label, one.on] == request["do"]), None)
    if not face and (len(tiles) < len(request["keys"]) or request["subject"] != subject):
        reply["done"] = actions.perform(site, _refuse)
    elif request["do"] == "name":
        reply["done"] = actions.perform(site, partial(corrections.name, site, tiles, request["name"]), forceable=True)
    elif request["do"] == "open" and on_open:
        on_open(tiles[0])
    elif action and action.changes:
        reply["done"] = actions.perform(site, partial(action.run, tiles), action.forceable)
    elif action:
        reply["download"] = action.run(tiles)


def _refuse() -> None:
    raise FaceVerifyError("the page has changed", Reason.STALE)


def corrections_of(site: Site, people: Sequence[Person]) -> list[Action]:
    """The actions that confirm or reject a face's shown name. `people` are those whom the page is about."""
    return [
        Action("It is them", partial(corrections.confirm, site, people), forceable=True),
        Action("Not them", partial(corrections.reject, site, people)),
    ]


def downloads_of(site: Site, spared: Sequence[Who] = ()) -> list[Action]:
    """The download actions. With people to be `spared`, one more blurs everyone but them."""
    blurred = partial(downloads.blurred, site.gallery)
    offered = [
        download(site, "Download", downloads.originals),
        download(site, "Download blurred", partial(blurred, spared=())),
    ]
    return offered + [download(site, "Blur the others", partial(blurred, spared=spared))] * bool(spared)


def download(
    site: Site,
    label: str,
    answer: Callable[[Sequence[str]], Any],
    of: Sequence[Tile] | None = None,
) -> Action:
    """An action that downloads the selected tiles' files, or those of the tiles in `of`."""

    def link(selected: Sequence[Tile]) -> str:
        paths = list(dict.fromkeys(tile.photo for tile in of or selected if tile.photo))
        return site.downloads.link(partial(answer, paths))

    return Action(label, link, "selection" if of is None else "all", changes=False)
