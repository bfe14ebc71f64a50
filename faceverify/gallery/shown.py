"""Acting on what was shown: a change is refused as `stale` if the results that it was decided on no longer hold."""

from collections.abc import Iterable

from faceverify.errors import FaceVerifyError
from faceverify.gallery.lookup import located
from faceverify.gallery.results import Forgetting, GalleryFace, Group, Person
from faceverify.gallery.store import Transaction
from faceverify.reasons import Reason

Shown = Person | GalleryFace | Group | Iterable[Person | GalleryFace | Group]
Plans = Iterable[Forgetting | str]  # the results of a dry run, or their tokens


def stale(what: str) -> FaceVerifyError:
    return FaceVerifyError(f"{what} since it was shown, so nothing was done; look at it again", Reason.STALE)


def listed_results(shown: Shown) -> list[Person | GalleryFace | Group]:
    return list(shown) if isinstance(shown, Iterable) else [shown]


def require_unchanged(tx: Transaction, shown: Shown) -> None:
    """Refuse the change if anything that was shown has changed.

    A person must have the same name, ID and number of photos, a face the same person, and a group's faces no person.
    """
    owners: dict[int, tuple[str | None, str | None]] = {}
    for one in listed_results(shown):
        if isinstance(one, Person):
            now = tx.people.by_row([one.number]).get(one.number)
            if not now or (now.name, now.id, now.photos) != (one.person, one.id, one.photos):
                raise stale(f'"{one.person}" has changed')
        elif isinstance(one, Group):
            owners |= dict.fromkeys(one.faces, (None, None))
        else:
            owners[one.face] = one.person, one.id
    present = {face.face: (face.person, face.id) for face in located(tx, list(tx.faces.by_id(owners).values()))}
    if changed := [face_id for face_id, owner in owners.items() if present.get(face_id) != owner]:
        raise stale(f"face {min(changed)} has been named, removed or erased")


def require_same_members(shown: Shown, group: int, members: list[int]) -> None:
    """For a change to a whole group, which may have taken in faces since."""
    if any(
        isinstance(one, Group) and one.group == group and set(one.faces) != set(members)
        for one in listed_results(shown)
    ):
        raise stale(f"group {group} has changed")
