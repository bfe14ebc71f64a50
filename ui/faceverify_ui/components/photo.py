"""A photo with its faces, each of which can carry a name and be clicked."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from faceverify.faces.results import Box
from faceverify.system.text import printable
from faceverify_ui.components import Component
from faceverify_ui.markup import Picture, Tone

Size = Literal["small", "medium", "large"]

_PHOTO = Component("photo", "faces_on_photo")


class Mark(NamedTuple):
    """What is drawn on one face. Keep "good" for a face that has a name, since a green box reads as a match."""

    box: Box
    label: str = ""
    tone: Tone = "plain"

    def as_data(self) -> dict[str, object]:
        return {"box": list(self.box), "label": printable(self.label), "tone": self.tone}


def show(
    key: str,
    picture: Picture,
    marks: Sequence[Mark],
    chosen: int | None = None,
    on_pick: Callable[[int], object] | None = None,
    size: Size = "medium",
) -> None:
    """Draw a photo with its marks. `chosen`, and the argument of `on_pick`, are positions in `marks`."""
    faces = [mark.as_data() for mark in marks]
    view = {"chosen": chosen, "pickable": on_pick is not None, "size": size}
    _PHOTO.show(key, vars(picture) | view | {"faces": faces}, pick=on_pick)
