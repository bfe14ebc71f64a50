"""Enrolling the person whom a visitor means, saying what that did, and taking it back."""

from collections.abc import Sequence
from functools import partial

from faceverify import EmbeddedFaces
from faceverify.gallery.results import Enrolment
from faceverify.system.text import counted
from faceverify_ui.actions import Message
from faceverify_ui.controls import exact_id, look_up
from faceverify_ui.site import Site
from faceverify_ui.who import Who


def enrol(site: Site, who: Who, faces: Sequence[EmbeddedFaces], force: bool = False) -> list[Enrolment]:
    return site.gallery.enroll(who.name or None, faces, id=exact_id(site, who), force=force)


def newly_stored(results: Sequence[Enrolment]) -> list[Enrolment]:
    return [result for result in results if result.enrolled and result.code is None]


def report(site: Site, results: Sequence[Enrolment], remark: str = "") -> Message:
    """The message that says what became of one person's photos."""
    added, accepted = newly_stored(results), [result for result in results if result.enrolled]
    if not (person := look_up(site, Who.of(accepted[0])) if accepted else None):
        return Message(f"Nothing was enrolled.{remark}", "unsure")
    who, total = Who.of(person), counted(person.photos, "photo")
    if len(added) == person.photos:
        text = f"{who} is enrolled with {total}."
    else:
        text = f"Added {counted(len(added), 'photo')}. {who} now has {total}."
    if repeats := len(accepted) - len(added):
        text += f" Left out {counted(repeats, 'repeat')} of a photo that they have."
    undo = partial(site.gallery.unenroll, added) if added else None
    return Message(text + remark, "good" if added and not remark else "unsure", undo)
