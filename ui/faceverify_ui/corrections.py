"""Naming and rejecting the faces that a grid or the viewer shows. Each is refused if those have changed since."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from faceverify import FaceVerifyError, Reason
from faceverify.gallery.results import GalleryFace, Person
from faceverify.system.text import counted
from faceverify_ui.controls import exact_id, person_meant
from faceverify_ui.site import Site
from faceverify_ui.tiles import Tile
from faceverify_ui.who import Who


def name(site: Site, tiles: Sequence[Tile], typed: str, force: bool = False) -> str:
    """Name the tiles' faces. `typed` is a name, or a person as the name box offers them."""
    who, shown = person_meant(site, typed), as_shown(site, tiles)
    their_id = exact_id(site, who)
    named = site.gallery.name_faces([face.face for face in shown], who.name, id=their_id, force=force, shown=shown)
    return f"Named {counted(named, 'face')} {Who.of(site.gallery.person(who.name, id=their_id))}."


def confirm(site: Site, people: Sequence[Person], tiles: Sequence[Tile], force: bool = False) -> str:
    """Give each face the name that it is shown under. `people` are as they were when the page was drawn."""
    said = []
    for who, theirs in _by_person(tiles).items():
        if who:
            faces = as_shown(site, theirs)
            shown: list[Person | GalleryFace] = [*faces, *(one for one in people if Who.of(one) == who)]
            named = site.gallery.name_faces([one.face for one in faces], who.name, id=who.id, force=force, shown=shown)
            said.append(f"{counted(named, 'face')} {who}")
    if not said:
        raise FaceVerifyError("no name is suggested for these faces; type one")
    return f"Named {', '.join(said)}."


def reject(site: Site, people: Sequence[Person], tiles: Sequence[Tile]) -> str:
    """Reject each face for the name that it is shown under. A face shown under no name leaves its group."""
    said = []
    for who, theirs in _by_person(tiles).items():
        faces = as_shown(site, theirs)
        shown: list[Person | GalleryFace] = [*faces, *(one for one in people if Who.of(one) == who)]
        site.gallery.reject([face.face for face in faces], who and who.name, id=who and who.id, shown=shown)
        outcome = f"will not be taken for {who} again" if who else "left the group"
        said.append(f"{counted(len(faces), 'face')} {outcome}.")
    return " ".join(said)


def _by_person(tiles: Sequence[Tile]) -> dict[Who | None, list[Tile]]:
    by_person = defaultdict(list)
    for tile in tiles:
        by_person[tile.who].append(tile)
    return by_person


def as_shown(site: Site, tiles: Sequence[Tile]) -> list[GalleryFace]:
    """The tiles' faces, with the names that they had on the screen."""
    owners = {tile.face: tile.owner or Who("", "") for tile in tiles if tile.face}
    if len(faces := site.gallery.faces(owners)) < len(owners):
        raise FaceVerifyError("a face has been erased since it was shown", Reason.STALE)
    return [replace(face, person=owners[face.face].name or None, id=owners[face.face].id or None) for face in faces]
