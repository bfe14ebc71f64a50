"""A search's matches as a grid, for the Search tab and a person's page."""

from collections.abc import Sequence

from faceverify.gallery.results import Match, Matches, Person
from faceverify.system.text import counted
from faceverify_ui import dates, downloads, wording
from faceverify_ui.components import grid
from faceverify_ui.site import Site
from faceverify_ui.tiles import Tile
from faceverify_ui.who import Who

_NEAR = "Near matches"


def show(site: Site, matches: Matches, people: Sequence[Person], kind: grid.Kind, subject: object) -> None:
    """Draw the matches. `people` were searched for; the tiles show names unless there is just one."""
    tiles = tiles_of(site, matches)
    tiles = tiles if len(people) == 1 else [tile.named() for tile in tiles]
    sure = [tile for tile in tiles if tile.section != _NEAR]
    offered = [*grid.corrections_of(site, people), *grid.downloads_of(site, list(map(Who.of, people)))]
    if sure:
        offered += [
            grid.download(site, "Download all", downloads.originals, sure),
            grid.download(site, "List of paths", downloads.path_list, sure),
        ]
    grid.show(site, "results", tiles, kind, offered, summary=_summary(matches), subject=subject)


def tiles_of(site: Site, matches: Sequence[Match]) -> list[Tile]:
    """A tile for each match: the newest first, and then the near matches, the best first."""
    sure = sorted((match for match in matches if not match.maybe), key=lambda match: (match.photo, match.start or 0))
    sure.sort(key=lambda match: match.taken or "", reverse=True)
    unconfirmed = [match.face for match in matches if not match.confirmed]
    owners = {face.face: Who.of(face) for face in site.gallery.faces(unconfirmed) if face.person}
    guesses = site.gallery.guesses(match.face for match in matches if not match.person)
    tiles, heading = [], dates.headings(match.taken for match in sure)
    for match in (*sure, *(match for match in matches if match.maybe)):
        owner = Who.of(match) if match.confirmed else owners.get(match.face)
        guess = guesses.get(match.face)
        who = Who.of(match) if match.person else owner or (Who.of(guess) if guess else None)
        note = "" if match.start is None else f"Video, {wording.clock(match.start)}"
        section = _NEAR if match.maybe else heading(match.taken)
        tiles.append(
            Tile(match.photo, match.face, who, owner, "", note, section, match.taken, match.start, match.copies)
        )
    return tiles


def _summary(matches: Matches) -> str:
    text = f"{counted(len({match.photo for match in matches if not match.maybe}), 'photo')} found"
    if near := sum(match.maybe for match in matches):
        text += f", then {counted(near, 'near match', 'near matches')}"
    return f"{text}." + f" {counted(matches.undated, 'photo')} with no date left out." * bool(matches.undated)
